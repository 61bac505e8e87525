"""Times `musicality train` with its defaults on the first twenty songs of a dataset.

python benchmarks/fine_tuning.py DATASET
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from musicality.audio import length_of
from musicality.datasets import open_dataset, save_annotation

SONGS = 20


def main(dataset: Path) -> None:
    tracks = [track for track in open_dataset(dataset).tracks if track.audio][:SONGS]
    print(f"{len(tracks)} songs, {sum(length_of(t.audio) for t in tracks) / 60:.0f} minutes in all")
    with tempfile.TemporaryDirectory() as scratch:
        songs = Path(scratch, "songs")
        (songs / "tracks").mkdir(parents=True)
        for number, track in enumerate(tracks):
            save_annotation(songs, f"song{number}", track.read())
            (songs / "tracks" / f"song{number}{track.audio.suffix}").symlink_to(
                track.audio.resolve()
            )
        command = [sys.executable, "-m", "musicality", "train", songs, "-o", f"{scratch}/mine.onnx"]
        start = time.monotonic()
        print(subprocess.run(command, check=True, capture_output=True, text=True).stdout, end="")
        print(f"That took {time.monotonic() - start:.0f} s.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
