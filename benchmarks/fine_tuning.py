"""Times `musicality train` with its defaults, and measures what it gains and what it forgets.

    python benchmarks/fine_tuning.py DATASET [OTHER_DATASET]

It compares the result with the shipped model on the other dataset: on the genres that it learned
from, and on the rest. A song's genre is the letters that start its name. The model is not kept.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from musicality import Tracker
from musicality.audio import length_of
from musicality.datasets import Track, open_dataset, save_annotation
from musicality.evaluation import statistics
from musicality.evaluation.scores import score_track

METRICS = ("beat_f", "cmlt", "downbeat_f", "position_acc")


def fine_tune(tracks: list[Track], scratch: Path) -> Path:
    print(f"{len(tracks)} songs, {sum(length_of(t.audio) for t in tracks) / 60:.0f} minutes in all")
    songs, model = scratch / "songs", scratch / "mine.onnx"
    (songs / "tracks").mkdir(parents=True)
    for number, track in enumerate(tracks):
        save_annotation(songs, f"song{number}", track.read())
        (songs / "tracks" / f"song{number}{track.audio.suffix}").symlink_to(track.audio.resolve())
    start = time.monotonic()
    subprocess.run([sys.executable, "-m", "musicality", "train", songs, "-o", model], check=True)
    cpu = os.times().children_user + os.times().children_system
    print(f"That took {time.monotonic() - start:.0f} s, and {cpu:.0f} s of CPU time.")
    return model


def compare(model: Path, name: str, tracks: list[Track]) -> None:
    before, after = (
        statistics.score_table(score_track(track.read(), tracker(track.audio)) for track in tracks)
        for tracker in (Tracker(), Tracker(model))
    )
    means, changes = statistics.means(before)["mean"], statistics.compare(after, before)
    print(f"On {len(tracks)} {name}:")
    for metric in METRICS:
        if (change := changes[metric]) and change["interval"]:
            interval = "{:+.3f} to {:+.3f}".format(*change["interval"])
            print(f"{metric:16}{means[metric]:8.3f}{change['difference']:+8.3f}  {interval}")


def genre_of(track: Track) -> str:
    return re.match("[a-z]*", track.id)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("other", type=Path, nargs="?")
    options = parser.parse_args()
    tracks = [track for track in open_dataset(options.dataset).tracks if track.audio]
    with tempfile.TemporaryDirectory() as scratch:
        model = fine_tune(tracks, Path(scratch))
        if options.other:
            genres, others = set(map(genre_of, tracks)), open_dataset(options.other).tracks
            compare(model, "songs of those genres", [t for t in others if genre_of(t) in genres])
            compare(model, "other songs", [t for t in others if genre_of(t) not in genres])


if __name__ == "__main__":
    main()
