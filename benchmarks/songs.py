"""Scores on whole songs, and how many need no correction, as the tables in docs/accuracy.md.

    python benchmarks/songs.py FOLDER... [--model FILE | --results FOLDER] [--peers]

A folder may have a `grids.tsv` whose `is_downbeat` column is 0 where the bars' phase is unknown.
`--peers` adds librosa and Essentia, which must be installed.
"""

import argparse
import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
from accuracy import COLUMNS
from correction import judge
from played_songs import add_source_options, is_at_level, print_levels_and_confidence, source_of

from musicality import Rhythm
from musicality.audio import SAMPLE_RATE, read_mono
from musicality.datasets import open_dataset
from musicality.evaluation.scores import score_track


def librosa_beats(path: Path) -> Rhythm:
    import librosa

    return Rhythm(librosa.beat.beat_track(y=read_mono(path), sr=SAMPLE_RATE, units="time")[1])


def essentia_beats(path: Path) -> Rhythm:
    from essentia.standard import BeatTrackerDegara

    return Rhythm(np.unique(BeatTrackerDegara()(read_mono(path, 44_100))))


def unknown_phases(folder: Path) -> set[str]:
    if not (folder / "grids.tsv").exists():
        return set()
    rows = csv.DictReader((folder / "grids.tsv").read_text().splitlines(), delimiter="\t")
    return {row["name"] for row in rows if row["is_downbeat"] == "0"}


def table_row(folder: Path, track: Callable[[Path], Rhythm], pairs: list) -> list[str]:
    """Adds each song's truth and result to `pairs`."""
    scores, verdicts, unknown, has_bars = [], [], unknown_phases(folder), False
    strict = 0
    for song in open_dataset(folder).tracks:
        truth, found = song.read(), track(song.audio)
        seconds = len(read_mono(song.audio)) / SAMPLE_RATE
        scores.append(score_track(truth, found))
        verdicts.append(judge(truth, found, seconds, known_phase=song.id not in unknown))
        pairs.append((truth.replace(positions=None) if song.id in unknown else truth, found))
        strict += verdicts[-1].bars and is_at_level(truth, found)
        has_bars |= found.positions.any()
    means = [f"{np.mean([s[k] for s in scores if s[k] is not None]):.3f}" for k in COLUMNS]
    counts = [str(sum(getattr(v, name) for v in verdicts)) for name in ("tempo", "beats", "bars")]
    return [*means, *counts, str(strict)] if has_bars else [*means[:3], "", "", *counts[:2], "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    add_source_options(parser)
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    peers = {"librosa": librosa_beats, "Essentia": essentia_beats} if options.peers else {}
    heading, pairs = [*COLUMNS.values(), "Tempo", "Beats", "Bars", "At that level"], []
    for folder in options.folders:
        songs = len(open_dataset(folder).tracks)
        print(f"\n| {songs} of {folder.name} | {' | '.join(heading)} |\n|{'---|' * 10}")
        print(f"| musicality | {' | '.join(table_row(folder, source_of(options), pairs))} |")
        for name, track in peers.items():
            print(f"| {name} | {' | '.join(table_row(folder, track, []))} |", flush=True)
    print_levels_and_confidence(pairs)


if __name__ == "__main__":
    main()
