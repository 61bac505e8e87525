"""CMLt, AMLt, information gain and tempo accuracy, over increasing times in seconds.

mir_eval compares every beat with every other for the first three, and refuses times past eight
hours. These use a sorted search instead; tests hold them to mir_eval's values.
"""

import numpy as np

from musicality.arrays import Floats
from musicality.metrics.matching import nearest

_CONTINUITY_WINDOW = 0.175
_ERROR_BINS = 41
_TEMPO_TOLERANCE = 0.04


def continuity(reference: Floats, estimate: Floats) -> tuple[float, float]:
    """CMLt and AMLt. The reference needs two beats."""
    if len(estimate) < 2:
        return 0.0, 0.0
    steps = np.arange(len(reference))
    double = np.interp(np.arange(2 * len(reference) - 1) / 2, steps, reference)
    levels = reference, double[1::2], double, reference[::2], reference[1::2]
    shares = [_share_in_step(level, estimate) for level in levels]
    return shares[0], max(shares)


def information_gain(reference: Floats, estimate: Floats) -> float:
    """From 0, for timing errors spread evenly over the beat, to 1, for errors all alike."""
    if len(estimate) < 2:
        return 0.0
    entropy = max(_error_entropy(reference, estimate), _error_entropy(estimate, reference))
    return float(1 - entropy / np.log2(_ERROR_BINS))


def tempo_accuracy(reference_bpm: float, estimate_bpm: float | None) -> tuple[float, float]:
    """Acc1: within 4% of the reference. Acc2: or of 2, 3, 1/2 or 1/3 times it."""
    ratio = (estimate_bpm or 0) / reference_bpm
    hits = [abs(ratio / factor - 1) <= _TEMPO_TOLERANCE for factor in (1, 2, 3, 1 / 2, 1 / 3)]
    return float(hits[0]), float(any(hits))


def _share_in_step(grid: Floats, estimate: Floats) -> float:
    """The share of beats that are near a grid beat, and about a grid interval after the last."""
    if len(grid) < 2:
        return 0.0
    closest, own = nearest(estimate, grid), np.arange(len(estimate))
    looks_back = (own > 0) & (closest > 0)  # A first beat has only the interval after it.
    wanted = np.diff(grid)[np.minimum(closest - looks_back, len(grid) - 2)]
    taken = np.diff(estimate)[np.minimum(own - looks_back, len(estimate) - 2)]
    with np.errstate(all="ignore"):
        phase, period = np.abs(estimate - grid[closest]) / wanted, np.abs(1 - taken / wanted)
    in_step = (phase < _CONTINUITY_WINDOW) & (period < _CONTINUITY_WINDOW)
    return len(np.unique(closest[in_step])) / max(len(grid), len(estimate))


def _error_entropy(grid: Floats, times: Floats) -> float:
    closest = nearest(times, grid)
    error = times - grid[closest]
    # Before the first beat `start` is -1, and the interval wraps round the track, as in mir_eval.
    start = closest - ((error < 0) | (closest == len(grid) - 1))
    phase = np.mod(error / (grid[start + 1] - grid[start]) + 0.5, -1) + 0.5
    counts = np.histogram(phase, np.linspace(-0.5, 0.5, _ERROR_BINS + 1))[0]
    shares = counts[counts > 0] / counts.sum()
    return float(-np.sum(shares * np.log2(shares)))
