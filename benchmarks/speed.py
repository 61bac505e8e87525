"""The figures in docs/speed.md, beside librosa's. CPU time counts every thread. Linux only.

pip install librosa && python benchmarks/speed.py [--song FILE] [--against CHECKOUT]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import venv
from collections import deque
from collections.abc import Callable
from pathlib import Path
from statistics import median
from unittest import mock

import av
import numpy as np

import musicality
from musicality.audio import read_mono, write_audio
from musicality.demo import groove
from musicality.model_file import Model
from musicality.network.beat_network import BeatNetwork
from musicality.postprocess import sections

RATE = 44_100
SONG_SECONDS = 240
TURNS = 5
PARTS = ("warm", "shares", "cold", "cores", "long", "install")
LIBROSA_JOB = (
    "import sys, librosa; y, sr = librosa.load(sys.argv[1]); librosa.beat.beat_track(y=y, sr=sr)"
)
TRACK_ON_REQUEST = """
import sys, time, musicality
while sys.stdin.readline():
    start = time.process_time()
    musicality.track(sys.argv[1])
    print(time.process_time() - start, flush=True)
"""
# A child's own rusage would include the memory of the process that started it.
LONG_JOB = """
import sys, time, musicality
tracker, start = musicality.Tracker(), time.process_time()
last = tracker(sys.argv[1]).beats[-1]
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
print(f"{time.process_time() - start:.1f} CPU s; {peak:.0f} MB at most; last beat at {last:.0f} s")
"""


def write_song(path: Path, recording: Path | None = None) -> Path:
    """Noise fills the spectrum as a record does; a sparse one would decode too quickly."""
    if recording:
        samples = np.resize(read_mono(recording, RATE), SONG_SECONDS * RATE)
        stereo = np.stack([samples, 0.8 * samples + 0.2 * np.roll(samples, 300)])
    else:
        samples = groove(120, bars=SONG_SECONDS // 2, sample_rate=RATE)[0][: SONG_SECONDS * RATE]
        stereo = samples + np.random.default_rng(0).normal(0, 0.01, (2, len(samples)))
    write_audio(path, [(block, RATE) for block in np.array_split(stereo, 100, axis=1)])
    return path


def in_turns(jobs: dict[str, Callable[[], float]], turns: int = TURNS) -> dict[str, float]:
    """The median of what each job returns, after a turn that is not counted."""
    spent = [{name: job() for name, job in jobs.items()} for _ in range(turns + 1)]
    return {name: median(turn[name] for turn in spent[1:]) for name in jobs}


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    time.sleep(0.1)  # Threads that a job leaves spinning count against that job.
    return time.process_time() - start


def clock_seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def run(*arguments: str | Path) -> tuple[float, str]:
    """CPU seconds of a new Python process, and the last line of its output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return spent, done.stdout.strip().rpartition("\n")[2]


def compare_warm(song: Path) -> None:
    import librosa

    def with_librosa() -> object:
        samples, rate = librosa.load(song)
        return librosa.beat.beat_track(y=samples, sr=rate)

    def only_decode() -> None:
        with av.open(song) as container:
            deque(container.decode(audio=0), 0)

    tracker = musicality.Tracker()
    jobs = {"ours": lambda: tracker(song), "librosa": with_librosa, "decoder": only_decode}
    spent = in_turns({name: lambda job=job: cpu_seconds(job) for name, job in jobs.items()})
    ours, theirs, limit = (SONG_SECONDS / seconds for seconds in spent.values())
    print(
        f"Warm, {song.stem}, audio s per CPU s: {ours:.0f}; librosa {theirs:.0f}; "
        f"ratio {ours / theirs:.2f}. FFmpeg alone: {limit:.0f}; ratio {limit / theirs:.2f}; "
        f"{ours / limit:.0%} of our time"
    )


def compare_checkouts(song: Path, other: Path) -> None:
    def ask(process: subprocess.Popen[str]) -> float:
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    command = [sys.executable, "-c", TRACK_ON_REQUEST, song]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, **pipes) as ours,
        subprocess.Popen(
            command, env=os.environ | {"PYTHONPATH": other / "src"}, **pipes
        ) as theirs,
    ):
        here, there = in_turns({"here": lambda: ask(ours), "there": lambda: ask(theirs)}).values()
    print(f"Warm CPU s, {song.stem}: {here:.3f}; {other} {there:.3f}; ratio {here / there:.2f}")


def measure_shares(song: Path) -> None:
    spent: dict[str, float] = {}

    def timed(name: str, owner: object, attribute: str) -> mock._patch:
        original, spent[name] = getattr(owner, attribute), 0

        def call(*arguments: object) -> object:
            start = time.process_time()
            result = original(*arguments)
            spent[name] += time.process_time() - start
            return result

        return mock.patch.object(owner, attribute, call)

    tracker = musicality.Tracker()
    tracker(song)
    with (
        timed("the frame network", Model, "forward"),
        timed("our decoder", musicality.Tracker, "decode"),
        timed("of which the beat-level network", BeatNetwork, "__call__"),
        timed("and the form", sections, "find_form"),
    ):
        total = sum(cpu_seconds(lambda: tracker(song)) for _ in range(3))
    shares = "; ".join(f"{name} {seconds / total:.1%}" for name, seconds in spent.items())
    print(f"Shares of our time, {song.stem}: {shares}")


def compare_cold(song: Path) -> None:
    commands = {"ours": ("-m", "musicality", "track", song), "librosa": ("-c", LIBROSA_JOB, song)}
    spent = [[run(*command)[0] for command in commands.values()] for _ in range(3)]
    ours, theirs = np.median(spent, axis=0)
    print(f"Cold, CPU s: {ours:.2f}; librosa {theirs:.2f}; ratio {ours / theirs:.2f}")


def compare_cores(song: Path) -> None:
    trackers = {str(threads): musicality.Tracker(threads=threads) for threads in (1, 2)}
    assert trackers["1"](song) == trackers["2"](song)
    jobs = {name: lambda t=t: clock_seconds(lambda: t(song)) for name, t in trackers.items()}
    one, two = in_turns(jobs).values()
    print(
        f"By the clock, {song.stem}: {one:.3f} s; on two cores {two:.3f} s; ratio {one / two:.2f}"
    )


def measure_long(songs: list[Path]) -> None:
    mix = songs[0].with_name("mix.mp3")
    for hours in (1, 3):
        with mix.open("wb") as file:
            for number in range(hours * 3600 // SONG_SECONDS):
                file.write(songs[number % len(songs)].read_bytes())
        print(f"{hours} h: {run('-c', LONG_JOB, mix)[1]}")


def measure_install(folder: Path) -> None:
    wanted = {"musicality": Path(__file__).parents[1], "librosa": "librosa"}
    plain = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    installs = []
    for name, requirement in wanted.items():
        venv.create(folder / name)
        pip = [sys.executable, "-m", "pip", "--python", folder / name, "install", "--quiet"]
        installs.append(subprocess.Popen([*pip, requirement], env=plain))
    if any([install.wait() for install in installs]):  # noqa: C419
        raise SystemExit("an install failed")
    ours, theirs = (sum(p.lstat().st_size for p in (folder / n).rglob("*")) / 1e6 for n in wanted)
    print(f"Installed: {ours:.0f} MB; librosa {theirs:.0f} MB; ratio {ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--song", type=Path, help="a recording, to measure on as well")
    parser.add_argument("--against", type=Path, help="another checkout, to compare warm times with")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        songs = [write_song(folder / "generated.mp3")]
        if options.song:
            songs.append(write_song(folder / "real.mp3", options.song))
        parts = {
            "warm": lambda: [compare_warm(song) for song in songs],
            "shares": lambda: measure_shares(songs[-1]),
            "cold": lambda: compare_cold(songs[0]),
            "cores": lambda: compare_cores(songs[-1]),
            "long": lambda: measure_long(songs),
            "install": lambda: measure_install(folder),
        }
        if options.against:
            compare_checkouts(songs[-1], options.against)
        for name in options.only:
            parts[name]()


if __name__ == "__main__":
    main()
