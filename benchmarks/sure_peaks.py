"""What the decoder gives back from peaks on people's annotated beats, as in docs/accuracy.md.

    python benchmarks/sure_peaks.py FOLDER... [--most N]

Each FOLDER is one set, with its .beats files at any depth. Pieces under 40 BPM are left out.
"""

import argparse
from pathlib import Path

import numpy as np

from musicality import Activations, Rhythm, Tracker
from musicality.metrics.f_measure import beat_f_measure

FPS = 50
SIGMA_FRAMES = 1.5
SURE, WEAKENED = 0.95, (0.2, 0.9)
SPOILT_SHARE = 0.1
SLOWEST_BPM = 40
FAULTS = {
    "sure": (),
    "a tenth dropped": ("dropped",),
    "a tenth added": ("added",),
    "weakened": ("weakened",),
    "all three": ("dropped", "added", "weakened"),
}


def draw_curve(times: np.ndarray, heights: np.ndarray, length: int) -> np.ndarray:
    frames = np.rint(times * FPS).astype(int)[:, None] + np.arange(-6, 7)
    bumps = heights[:, None] * np.exp(-0.5 * ((frames - times[:, None] * FPS) / SIGMA_FRAMES) ** 2)
    curve = np.zeros(length)
    np.maximum.at(curve, frames.clip(0, length - 1), bumps)
    return curve


def draw_peaks(truth: Rhythm, faults: tuple[str, ...], random: np.random.Generator) -> Activations:
    """The curves of a network that is right but for these faults."""
    count, length = len(truth.beats), int((truth.beats[-1] + 1) * FPS)
    strays = random.uniform(0, truth.beats[-1], int(SPOILT_SHARE * count) * ("added" in faults))
    times = np.append(truth.beats, strays)
    heights = random.uniform(*(WEAKENED if "weakened" in faults else (SURE, SURE)), len(times))
    heights[:count] *= random.random(count) >= SPOILT_SHARE * ("dropped" in faults)
    ones = np.flatnonzero(truth.positions == 1)
    downbeat = draw_curve(times[ones], heights[ones], length) if len(ones) else None
    return Activations.from_probabilities(draw_curve(times, heights, length), downbeat, fps=FPS)


def is_fast_enough(truth: Rhythm) -> bool:
    return len(truth.beats) > 8 and 60 / np.median(np.diff(truth.beats)) >= SLOWEST_BPM


def read_annotation(path: Path) -> Rhythm:
    rows = np.loadtxt(path, ndmin=2)
    rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
    rows = rows[rows[:, 0] >= 0]
    return Rhythm(rows[:, 0], rows[:, 1] if rows.shape[1] > 1 else None)


def score_set(tracker: Tracker, truths: list[Rhythm], faults: tuple[str, ...]) -> str:
    random, beats, downbeats = np.random.default_rng(0), [], []
    for truth in truths:
        found = tracker.decode(draw_peaks(truth, faults, random))
        beats.append(beat_f_measure(truth.beats, found.beats))
        if len(truth.downbeats):
            downbeats.append(beat_f_measure(truth.downbeats, found.downbeats))
    return " / ".join(f"{np.mean(scores):.3f}" for scores in (beats, downbeats) if scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--most", type=int, default=80, help="pieces from each set, evenly spread")
    options, tracker = parser.parse_args(), Tracker()
    print(f"| Beat F / downbeat F | {' | '.join(FAULTS)} |\n|{'---|' * (len(FAULTS) + 1)}")
    for folder in options.folders:
        paths = sorted(folder.rglob("*.beats"))
        chosen = paths[:: -(-len(paths) // options.most)]
        truths = list(filter(is_fast_enough, map(read_annotation, chosen)))
        cells = (score_set(tracker, truths, faults) for faults in FAULTS.values())
        print(f"| {folder.name} ({len(truths)}) | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
