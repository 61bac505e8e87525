"""Bars: where they start, how long they are, and how their beats are numbered."""

from collections.abc import Iterable

import numpy as np

from musicality.arrays import Ints
from musicality.errors import InvalidValueError

METER_LIMITS = (2, 16)


def check_meter(meter: int) -> None:
    low, high = METER_LIMITS
    if meter not in range(low, high + 1):
        raise InvalidValueError(f"a meter must be from {low} to {high} beats, not {meter}")


def bar_starts(positions: Ints) -> Ints:
    """The index of the first beat of each bar (or count cycle), a pickup included."""
    return np.flatnonzero(np.diff(positions, prepend=positions[:1]) <= 0)


def bar_lengths(positions: Ints) -> Ints:
    """For each beat, the length of the bar (or count cycle) it is in; 0 where it has no label.

    The last bar may be cut off by the end, so it is taken to be no shorter than the one before.
    """
    if len(positions) == 0:
        return np.zeros(0, np.int64)
    starts = bar_starts(positions)
    lengths = np.maximum.reduceat(positions, starts)
    lengths[-1] = lengths[-2:].max()
    return np.where(positions > 0, np.repeat(lengths, np.diff(starts, append=len(positions))), 0)


def prevailing_meter(positions: Ints) -> int | None:
    """The bar length that most beats are in, or `None` where no bar has two numbered beats."""
    lengths = bar_lengths(positions)
    meters, beats = np.unique(lengths[lengths > 1], return_counts=True)
    return int(meters[beats.argmax()]) if len(meters) else None


def number_beats(lengths: Iterable[int]) -> Ints:
    """The positions of whole bars of these lengths."""
    return np.concatenate([np.arange(1, length + 1) for length in lengths])
