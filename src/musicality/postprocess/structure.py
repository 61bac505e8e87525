"""Where phrases begin, from how the bars of a piece change and repeat."""

import numpy as np

from musicality.arrays import Floats

BLOCK_BARS = 256
"""The most bars to compare with each other: about ten minutes, so that the cost stays linear."""

_RANGE = 14.0  # Log power, about 60 dB.
_SLICES = 4
_BANDS_PER_REGION = 8
_REPEATS = 4


def bar_sounds(spectrum: Floats, edges: Floats) -> Floats:
    """(bars, slices of a bar, bands). `edges` are fractional rows of `spectrum`."""
    bars = len(edges) - 1
    first = min(int(edges[0]), len(spectrum) - 1)
    rows = spectrum[first : int(edges[-1]) + 1].astype(np.float64)
    rows = np.maximum(rows, rows.max() - _RANGE)
    # Each slice of a bar is a difference of running sums, read between rows.
    sums = np.vstack([np.zeros(rows.shape[1]), np.cumsum(rows, axis=0)])
    cuts = np.interp(np.arange(bars * _SLICES + 1) / _SLICES, np.arange(bars + 1), edges - first)
    at_cuts = np.stack([np.interp(cuts, np.arange(len(sums)), band) for band in sums.T], axis=1)
    return (np.diff(at_cuts, axis=0) / np.diff(cuts)[:, None]).reshape(bars, _SLICES, -1)


def entries(sounds: Floats) -> Floats:
    """From 0 to 1: a bar at which some register gets clearly louder or quieter, and stays so."""
    regions = np.median(
        sounds.reshape(len(sounds), _SLICES, -1, _BANDS_PER_REGION).mean(axis=3), axis=1
    )
    index = np.arange(len(sounds))[:, None]
    before, after = (
        regions.take(index + steps, axis=0, mode="clip")
        for steps in (-np.arange(1, 4), np.arange(3))
    )
    # The gap between the three bars before and the three after, which chord changes seldom open.
    gap = np.maximum(after.min(axis=1) - before.max(axis=1), before.min(axis=1) - after.max(axis=1))
    change = np.maximum(gap, 0).sum(axis=1)
    change[:2] = change[-2:] = 0
    return np.clip((change - np.maximum(np.roll(change, 1), np.roll(change, -1))) / 2 - 0.25, 0, 1)


def crashes(sounds: Floats) -> Floats:
    """From 0 to 1: a bar that opens with a wash of treble that the bars around it lack."""
    wash = sounds[:, : _SLICES // 2, -2 * _BANDS_PER_REGION :].mean(axis=(1, 2))
    padded = np.pad(wash, 2, constant_values=-np.inf)
    around = np.max([padded[shift : shift + len(wash)] for shift in (0, 1, 3, 4)], axis=0)
    return np.clip(wash - around - 0.3, 0, 1)


def bar_likeness(sounds: Floats) -> Floats:
    """(bars, bars), from 0 to 1, and 0 for neighbours."""
    bars = len(sounds)
    sounds = (sounds - sounds.mean(axis=2, keepdims=True)).reshape(bars, -1)
    sounds -= sounds.mean(axis=0)
    sounds /= np.linalg.norm(sounds, axis=1, keepdims=True) + 1
    apart = np.abs(np.arange(bars)[:, None] - np.arange(bars)) >= 2
    return np.maximum(np.einsum("ik,jk->ij", sounds, sounds), 0) * apart


def openings(likeness: Floats) -> Floats:
    """Of about unit size: high at a bar from which a stretch repeats that did not before it."""
    score = 0.5 * np.sort(likeness, axis=1)[:, -_REPEATS:].mean(axis=1)
    for span in (2, 4):
        after, before = _along(likeness, range(span)), _along(likeness, range(-span, 0))
        score += (after - before).max(axis=1)
    bend = np.pad(-np.diff(score, 2) / 2, 1)
    return bend / (bend.std() + 0.1)


def over_repeats(likeness: Floats, values: Floats) -> Floats:
    """For each bar, the mean of `values` at the bars that it and the next repeat most closely."""
    pairs = _along(likeness, range(2))
    nearest = np.argsort(-pairs, axis=1)[:, :_REPEATS]
    weights = np.take_along_axis(pairs, nearest, axis=1) ** 3
    return np.sum(weights * values[nearest], axis=1) / (weights.sum(axis=1) + 0.3)


def _along(likeness: Floats, steps: range) -> Floats:
    """The mean over these steps along each diagonal."""
    size, padded = len(likeness), np.pad(likeness, 4)
    return np.mean([padded[4 + s : 4 + s + size, 4 + s : 4 + s + size] for s in steps], axis=0)
