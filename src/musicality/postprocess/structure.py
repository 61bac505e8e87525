"""Signs in the sound that a bar opens a section: an instrument enters, or a cymbal crashes."""

import numpy as np

from musicality.arrays import Floats
from musicality.network.beat_features import means_between

_RANGE = 14.0  # Log power, about 60 dB.
_SLICES = 4
_BANDS_PER_REGION = 8
_BLOCK_BARS = 256  # About ten minutes at a time, so that memory stays flat.
_CLEAR_ENTRY = 2.0  # Log power, summed over regions.
_SMALLEST_ENTRY = 0.25  # Of a clear one.
_SMALLEST_CRASH = 0.3  # Log power.


def bar_sounds(spectrum: Floats, edges: Floats) -> Floats:
    """(bars, slices of a bar, regions of bands). `edges` are fractional rows of `spectrum`."""
    bars, blocks = len(edges) - 1, []
    cuts = np.interp(np.arange(bars * _SLICES + 1) / _SLICES, np.arange(bars + 1), edges)
    for start in range(0, bars * _SLICES, _BLOCK_BARS * _SLICES):
        block = cuts[start : start + _BLOCK_BARS * _SLICES + 1]
        first = min(int(block[0]), len(spectrum) - 1)
        rows = spectrum[first : int(block[-1]) + 1].astype(np.float32)
        rows = np.maximum(rows, rows.max() - _RANGE).reshape(len(rows), -1, _BANDS_PER_REGION)
        blocks.append(means_between(rows.mean(axis=2), block - first))
    return np.concatenate(blocks).reshape(bars, _SLICES, -1)


def entries(sounds: Floats) -> Floats:
    """From 0 to 1: a bar at which some register gets clearly louder or quieter, and stays so."""
    regions = np.median(sounds, axis=1)
    index = np.arange(len(sounds))[:, None]
    before, after = (
        regions.take(index + steps, axis=0, mode="clip")
        for steps in (-np.arange(1, 4), np.arange(3))
    )
    # The gap between the three bars before and the three after, which chord changes seldom open.
    gap = np.maximum(after.min(axis=1) - before.max(axis=1), before.min(axis=1) - after.max(axis=1))
    change = np.maximum(gap, 0).sum(axis=1)
    change[:2] = change[-2:] = 0
    lead = change - np.maximum(np.roll(change, 1), np.roll(change, -1))
    return np.clip(lead / _CLEAR_ENTRY - _SMALLEST_ENTRY, 0, 1)


def crashes(sounds: Floats) -> Floats:
    """From 0 to 1: a bar that opens with a wash of treble that the bars around it lack."""
    wash = sounds[:, : _SLICES // 2, -2:].mean(axis=(1, 2))
    padded = np.pad(wash, 2, constant_values=-np.inf)
    around = np.max([padded[shift : shift + len(wash)] for shift in (0, 1, 3, 4)], axis=0)
    return np.clip(wash - around - _SMALLEST_CRASH, 0, 1)
