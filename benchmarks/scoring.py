"""Time `evaluate` against a loop of `mir_eval.beat.evaluate`, on made-up 30 s tracks.

    python benchmarks/scoring.py [TRACKS...]

Ours is the whole job: finding and reading the files, every metric, the diagnosis and the bootstrap.
mir_eval is given arrays that are already in memory, and is timed on the first size only.
"""

import argparse
import platform
import tempfile
import time
from pathlib import Path

import mir_eval
import numpy as np

from musicality import Rhythm
from musicality.evaluation import evaluate
from musicality.formats import write_beats

SECONDS = 30


def make_pair(generator):
    """A reference, and an estimate that is right about half the time, as real trackers are."""
    period = 60 / generator.uniform(70, 170)
    start = generator.uniform(0.1, period)
    step = generator.choice([1, 0.5, 2, 1.03], p=[0.7, 0.1, 0.1, 0.1])
    turn = generator.choice([0, 1, 2], p=[0.7, 0.1, 0.2])
    beats, guesses = np.arange(start, SECONDS, period), np.arange(start, SECONDS, period * step)
    guesses += generator.normal(0, 0.012, len(guesses))
    return (
        Rhythm(beats, np.arange(len(beats)) % 4 + 1),
        Rhythm(guesses, (np.arange(len(guesses)) + turn) % 4 + 1),
    )


def time_ours(pairs):
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch, "reference"), Path(scratch, "estimate")
        for number, pair in enumerate(pairs):
            for folder, rhythm in zip(folders, pair, strict=True):
                write_beats(rhythm, folder / f"{number:06}.beats")
        start = time.process_time()
        result = evaluate(*folders)
        return time.process_time() - start, result.systems["estimate"]["mean"]["beat_f"]


def time_mir_eval(pairs):
    start = time.process_time()
    scores = [mir_eval.beat.evaluate(truth.beats, guess.beats) for truth, guess in pairs]
    return time.process_time() - start, np.mean([each["F-measure"] for each in scores])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", metavar="TRACKS", type=int, nargs="*", default=[1000, 10_000])
    sizes = parser.parse_args().sizes
    generator = np.random.default_rng(0)
    pairs = [make_pair(generator) for _ in range(max(sizes))]

    print(
        f"{platform.machine()}, Python {platform.python_version()}, mir_eval {mir_eval.__version__}"
    )
    print("| Scorer | Tracks | CPU seconds | ms a track | Mean beat F |\n|---|---|---|---|---|")
    runs = [("mir_eval.beat.evaluate", time_mir_eval, sizes[0])]
    runs += [("musicality evaluate", time_ours, size) for size in sizes]
    for name, timer, size in runs:
        seconds, beat_f = timer(pairs[:size])
        print(
            f"| `{name}` | {size:,} | {seconds:.1f} | {1000 * seconds / size:.1f} | {beat_f:.3f} |"
        )


if __name__ == "__main__":
    main()
