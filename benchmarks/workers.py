"""How much faster is `musicality track FOLDER --jobs 2` than `--jobs 1`?

    python benchmarks/workers.py [--files 60] [--seconds 240] [--rounds 3]

Times the whole command, start-up included, on generated stereo MP3 files. Run it on a machine
that is otherwise idle.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from musicality.audio import write_audio
from musicality.demo import groove

SAMPLE_RATE = 44_100


def make_library(folder: Path, files: int, seconds: float) -> None:
    samples, _ = groove(bpm=120, bars=16, sample_rate=SAMPLE_RATE)
    mono = np.resize(samples, round(seconds * SAMPLE_RATE))
    stereo = np.stack([mono, np.roll(mono, 20)])
    first = folder / "0.mp3"
    write_audio(first, ((block, SAMPLE_RATE) for block in np.array_split(stereo, 100, axis=1)))
    for number in range(1, files):
        shutil.copyfile(first, folder / f"{number}.mp3")


def wall_seconds(music: Path, output: Path, jobs: int) -> float:
    command = ["track", str(music), "-o", str(output), "--jobs", str(jobs), "--quiet"]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "musicality", *command], check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=240, help="the length of each file")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    times: dict[int, list[float]] = {1: [], 2: []}
    with tempfile.TemporaryDirectory() as scratch:
        music = Path(scratch, "music")
        make_library(music, options.files, options.seconds)
        for round_ in range(options.rounds):
            for jobs, taken in times.items():  # In turn, so that a slow spell falls on both.
                output = Path(scratch, f"beats-{round_}-{jobs}")
                taken.append(wall_seconds(music, output, jobs))
                assert len(list(output.glob("*.beats"))) == options.files
        again = wall_seconds(music, output, 2)
    one, two = map(statistics.median, times.values())
    print(f"{options.files} MP3 files of {options.seconds:g} s on {os.cpu_count()} cores,", end=" ")
    print(f"median of {options.rounds} rounds")
    print(f"one worker   {one:7.2f} s")
    print(f"two workers  {two:7.2f} s   {one / two:.2f} times as fast")
    print(f"second run   {again:7.2f} s   with nothing left to do")


if __name__ == "__main__":
    main()
