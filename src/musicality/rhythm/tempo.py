"""Tempo: its limits, and how it is measured from beats."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from musicality.arrays import Floats, Ints
from musicality.errors import InvalidValueError

BPM_LIMITS = (20.0, 500.0)
LONGEST_BEAT = 60 / BPM_LIMITS[0]

_SAME_TEMPO = 0.15  # In the log of an interval: more than players drift, less than a slip.


def check_bpm(name: str, bpm: float) -> None:
    low, high = BPM_LIMITS
    if not low <= bpm <= high:
        raise InvalidValueError(f"{name} must be from {low:g} to {high:g}, not {bpm}")


def fit_tempo(beats: Floats) -> float | None:
    """BPM from one slope, fitted through every run of beats near the median interval.

    Runs are fitted apart, so that a pause or a passage at another tempo does not pull the line.
    """
    if len(beats) < 2:
        return None
    intervals = np.diff(beats)
    typical = np.sort(intervals)[len(intervals) // 2]
    run = np.concatenate([[0], np.cumsum(np.abs(np.log(intervals / typical)) > _SAME_TEMPO)])
    index = np.arange(len(beats), dtype=np.float64)
    index -= (np.bincount(run, index) / np.bincount(run))[run]
    return float(60 * np.sum(index * index) / np.sum(index * beats))


def local_periods(beats: Floats) -> Floats:
    """For each interval, the usual length of a beat in it and the four intervals before it."""
    intervals = np.diff(beats)
    if not len(intervals):
        return intervals
    # The first intervals have few before them, so they borrow from those that follow.
    opening = np.sort(intervals[:5])[(min(len(intervals), 5) - 1) // 2]
    windows = sliding_window_view(np.concatenate([np.full(4, opening), intervals]), 5)
    return np.minimum(np.median(windows, axis=1), LONGEST_BEAT)


def measure_unevenness(beats: Floats) -> float:
    """Give the median change from one interval to the next, in per cent. A grid has none."""
    changes = np.abs(np.diff(np.log(np.diff(beats))))
    return 100 * float(np.median(changes)) if len(changes) else 0.0


def with_next(times: Floats) -> Floats:
    """Two or more times and the one after them, at the last interval."""
    return np.append(times, 2 * times[-1] - times[-2])


def nearest_beats(beats: Floats | Ints, times: ArrayLike) -> Ints:
    """The index of the beat nearest each time; the earlier on a tie."""
    return np.searchsorted((beats[1:] + beats[:-1]) / 2, np.asarray(times))
