"""Bars: where they start, how long they are, and how their beats are numbered."""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.errors import InvalidValueError
from musicality.rhythm.tempo import local_periods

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
        return np.zeros(0, np.intp)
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


def numbered_beats(positions: Ints, spans: Ints) -> tuple[Ints, Ints]:
    """A meter and a position for every beat. Unknown ones carry on the count of known ones."""
    edges = [0, *(np.flatnonzero(spans > 1) + 1), len(positions)]
    meters = np.concatenate([bar_lengths(positions[a:b]) for a, b in pairwise(edges)])
    known = np.flatnonzero(positions)
    steps = np.concatenate([[0], np.cumsum(spans)])
    if len(known) == 0:
        return np.full(len(steps), 4), steps % 4 + 1
    source = known[np.maximum(np.searchsorted(known, np.arange(len(steps)), "right") - 1, 0)]
    meters = meters[source]
    return meters, (positions[source] - 1 + steps - steps[source]) % meters + 1


class BarClock:
    """Seconds to bars and beats, and back, each by a binary search. See `Rhythm.bar_at`."""

    def __init__(self, beats: Floats, positions: Ints) -> None:
        if len(beats) < 2 or 1 not in positions:
            raise InvalidValueError("bars cannot be counted without two beats and a downbeat")
        self._beats, self._periods = beats, local_periods(beats)
        self._meters, self._positions = numbered_beats(positions, np.ones(len(beats) - 1, np.intp))
        opened = np.searchsorted(bar_starts(self._positions), np.arange(len(beats)), "right")
        self._bars = opened - opened[np.argmax(positions == 1)] + 1

    def bar_at(self, seconds: float) -> tuple[int, float]:
        if not math.isfinite(seconds):
            raise InvalidValueError(f"seconds must be a finite number, not {seconds}")
        index = max(0, int(np.searchsorted(self._beats, seconds, "right")) - 1)
        elapsed = seconds - self._beats[index]
        # Rounded, so that a time that was worked out for a downbeat does not fall just before it.
        beat = round(float(self._positions[index] + elapsed / self._period(index, elapsed)), 9)
        if elapsed >= 0 and index < len(self._beats) - 1:
            if beat == self._positions[index] + 1:
                index, beat = index + 1, float(self._positions[index + 1])
            return int(self._bars[index]), beat
        bars, within = divmod(beat - 1, int(self._meters[index]))
        return int(self._bars[index] + bars), within + 1

    def time_of(self, bar: int, beat: float) -> float:
        if not (math.isfinite(bar) and bar % 1 == 0 and 1 <= beat < math.inf):
            raise InvalidValueError(
                f"a bar is a whole number and a beat is from 1, not {bar}, {beat}"
            )
        first, stop = np.searchsorted(self._bars, [bar, bar + 1])
        reached = first + np.searchsorted(self._positions[first:stop], beat, "right") - 1
        index = min(max(first, reached), len(self._beats) - 1)
        ahead = (bar - self._bars[index]) * self._meters[index] + beat - self._positions[index]
        if ahead >= 1:  # Past the end of its bar, so count on.
            whole = min(int(ahead), len(self._beats) - 1 - index)
            index, ahead = index + whole, ahead - whole
        return float(self._beats[index] + ahead * self._period(index, ahead))

    def _period(self, index: int, direction: float) -> float:
        if index == len(self._beats) - 1:
            return self._periods[-1]
        if direction < 0:
            return self._periods[index]
        return self._beats[index + 1] - self._beats[index]
