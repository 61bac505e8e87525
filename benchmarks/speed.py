"""Speed, start-up, memory and install size, beside librosa's. CPU time counts every thread.

pip install librosa && python benchmarks/speed.py [--long] [--install]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import venv
from collections import deque
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

import musicality
from musicality.audio import decode_file, to_mono, write_audio
from musicality.demo import groove

RATE = 44_100
SONG_SECONDS = 240
LIBROSA_JOB = (
    "import sys, librosa; y, sr = librosa.load(sys.argv[1]); librosa.beat.beat_track(y=y, sr=sr)"
)


def write_song(path: Path) -> None:
    """Noise fills the spectrum as a record does; a sparse one would decode too quickly."""
    samples = groove(120, bars=SONG_SECONDS // 2, sample_rate=RATE)[0][: SONG_SECONDS * RATE]
    stereo = samples + np.random.default_rng(0).normal(0, 0.01, (2, len(samples)))
    write_audio(path, [(block, RATE) for block in np.array_split(stereo, 100, axis=1)])


def warm_seconds(jobs: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Medians of seven turns each, after one that is not counted."""
    spent: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(8):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            time.sleep(0.2)  # Threads that a job leaves spinning count against that job.
            spent[name].append(time.process_time() - start)
    return {name: median(times[1:]) for name, times in spent.items()}


def run(*arguments: str | Path) -> tuple[float, str]:
    """CPU seconds of a new Python process, and the last line of its output."""
    before = sum(os.times()[2:4])
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    return sum(os.times()[2:4]) - before, done.stdout.strip().rpartition("\n")[2]


def compare_speed(song: Path) -> None:
    import librosa

    def with_librosa() -> object:
        samples, rate = librosa.load(song)
        return librosa.beat.beat_track(y=samples, sr=rate)

    tracker = musicality.Tracker()
    spent = warm_seconds(
        {
            "musicality": lambda: tracker(song),
            "librosa": with_librosa,
            "decoding": lambda: deque(to_mono(decode_file(song)), 0),
        }
    )
    ours, theirs = SONG_SECONDS / spent["musicality"], SONG_SECONDS / spent["librosa"]
    print(f"Warm, audio s per CPU s: {ours:.0f}; librosa {theirs:.0f}; ratio {ours / theirs:.2f}")
    print(f"Decoding and resampling: {spent['decoding'] / spent['musicality']:.0%} of our time")
    ours = median(run("-m", "musicality", "track", song)[0] for _ in range(5))
    theirs = median(run("-c", LIBROSA_JOB, song)[0] for _ in range(5))
    print(f"Cold, CPU s: {ours:.2f}; librosa {theirs:.2f}; ratio {ours / theirs:.2f}")


def measure_long(song: Path) -> None:
    # Linux only. A child's own rusage would include the memory of the process that started it.
    job = (
        "import sys, musicality; last = musicality.track(sys.argv[1]).beats[-1];"
        "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0];"
        "print(f'{int(peak) * 1024 / 1e6:.0f} MB at most; last beat at {last:.0f} s')"
    )
    for hours in (1, 3):
        long = song.with_name("long.mp3")
        long.write_bytes(song.read_bytes() * (hours * 3600 // SONG_SECONDS))
        seconds, result = run("-c", job, long)
        print(f"{hours} h: {seconds:.1f} CPU s; {result}")


def measure_install(folder: Path) -> None:
    for name, requirement in (("musicality", Path(__file__).parents[1]), ("librosa", "librosa")):
        venv.create(folder / name)
        run("-m", "pip", "--python", folder / name, "install", requirement)
        size = sum(path.lstat().st_size for path in (folder / name).rglob("*"))
        print(f"Installed, {name}: {size / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="also one and three hours of audio")
    parser.add_argument("--install", action="store_true", help="also the size of a plain install")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        song = Path(folder, "song.mp3")
        write_song(song)
        compare_speed(song)
        if options.long:
            measure_long(song)
        if options.install:
            measure_install(Path(folder))


if __name__ == "__main__":
    main()
