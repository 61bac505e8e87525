"""What a large library costs apart from tracking: a run with nothing to do, and the records.

    python benchmarks/library.py FOLDER [--songs 20000] [--formats beats json csv]

The songs are tiny files, and a stand-in tracker gives each four minutes of beats. FOLDER is kept,
so a second call only measures. To measure another release, put its source on PYTHONPATH.
"""

import argparse
import os
import subprocess
import sys
import time
import wave
from pathlib import Path

import numpy as np

from musicality import Activations, Hints, Rhythm, Section
from musicality.batch import job, planning, track_library
from musicality.rhythm import Doubt

SONGS_IN_AN_ALBUM = 12


class StandIn:
    def activations(self, source):
        return Activations(50, np.zeros(1))

    def decode(self, activations, hints):
        beat = np.arange(480)
        sections = [Section(0.5 + 16 * n, 16.5 + 16 * n, "ABC"[n % 3]) for n in range(14)]
        doubts = [Doubt(60, 75, "bar", Hints(downbeats=[62]))]
        return Rhythm(
            0.5 + beat / 2, beat % 4 + 1, beat % 8 + 1, 0.9, doubts=doubts, sections=sections
        )


def make_library(count, formats):
    for number in range(count):
        album = Path(f"music/Artist {number // 48}/Album {number // SONGS_IN_AN_ALBUM}")
        album.mkdir(parents=True, exist_ok=True)
        with wave.open(str(album / f"The title of song {number}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(number.to_bytes(4) * 100)
    job._load = lambda setup: StandIn()
    planning.run_on_pool = lambda jobs, size: planning.run_here(jobs)
    start, first = time.perf_counter(), []
    track_library(
        "music",
        "beats",
        format=formats,
        progress=lambda *_: first or first.append(time.perf_counter() - start),
    )
    print(f"The first result came after {first[0]:.1f} s.")


def records():
    """The number of files, and the megabytes that they take on the disk."""
    files = [*Path("beats/.musicality").rglob("*"), *Path("state").rglob("*")]
    return sum(map(Path.is_file, files)), round(sum(f.stat().st_blocks for f in files) * 512e-6, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--songs", type=int, default=20_000)
    parser.add_argument("--formats", nargs="+", default=["beats", "json", "csv"])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    os.environ["MUSICALITY_STATE"] = "state"  # Where release 0.2.0 keeps its receipts.
    if not os.path.exists("beats"):
        make_library(options.songs, options.formats)
    command = [sys.executable, "-m", "musicality", "track", "music", "-o", "beats"]
    command += [f"--format={name}" for name in options.formats]
    print("Records: {} files, {} MB.".format(*records()))
    for _ in range(2):
        start, before = time.perf_counter(), os.times()
        subprocess.run(command, check=True)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
        print(f"Nothing to do: {seconds:.1f} s, {cpu:.1f} of CPU.", end=" ")
        print("Records: {} files, {} MB.".format(*records()), flush=True)


if __name__ == "__main__":
    main()
