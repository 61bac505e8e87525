"""Dancers' counts against the baseline of counting from the first downbeat.

    python benchmarks/counts.py DATASET [--split PART] [--model FILE]

Scores each song that has counts twice: whole, and cut to start at a random bar of its first half.
The baseline counts on our own beats and bars, so only the choice of the 1 differs.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from musicality import Rhythm, Tracker
from musicality.audio import SAMPLE_RATE, read_mono
from musicality.datasets import open_dataset
from musicality.metrics.confusion import confusion_half_cycle_rate
from musicality.metrics.position_accuracy import position_accuracy


def from_first_downbeat(rhythm: Rhythm) -> Rhythm:
    second_bar = np.cumsum(rhythm.positions == 1) % 2 == 0
    return Rhythm(rhythm.beats, rhythm.positions, rhythm.positions + 4 * second_bar)


def scores(reference: Rhythm, estimate: Rhythm) -> tuple[float, float]:
    arguments = (reference.beats, reference.counts, estimate.events(8))
    accuracy = position_accuracy(*arguments, group_size=8)
    swaps = confusion_half_cycle_rate(*arguments, group_size=8)
    return accuracy["position_acc"] if accuracy else 0, np.nan if swaps is None else swaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    tracker, random = Tracker(options.model), np.random.default_rng(0)
    results = defaultdict(list)
    for track in open_dataset(options.dataset, split=options.split).tracks:
        whole = track.read()
        if track.audio is None or not whole.counts.any():
            continue
        samples = read_mono(track.audio)
        bar = random.choice(whole.downbeats[1 : len(whole.downbeats) // 2])
        for name, start in (("whole", 0), ("cut", bar - 0.05)):
            kept = whole.beats >= start
            reference = Rhythm(whole.beats[kept] - start, whole.positions[kept], whole.counts[kept])
            ours = tracker(samples[round(start * SAMPLE_RATE) :], SAMPLE_RATE)
            results[name].append([scores(reference, e) for e in (ours, from_first_downbeat(ours))])
    for name, rows in results.items():
        (accuracy, swaps), (baseline, baseline_swaps) = np.nanmean(rows, axis=0)
        gains = np.array([ours[0] - base[0] for ours, base in rows])
        low, high = np.percentile(
            random.choice(gains, (2000, len(gains))).mean(axis=1), [2.5, 97.5]
        )
        print(
            f"{len(rows)} songs, {name}: position_acc {accuracy:.3f}, baseline {baseline:.3f}, "
            f"gain {gains.mean():+.3f} ({low:+.2f}, {high:+.2f}); "
            f"half-cycle rate {swaps:.3f}, baseline {baseline_swaps:.3f}"
        )


if __name__ == "__main__":
    main()
