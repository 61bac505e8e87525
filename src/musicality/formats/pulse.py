"""An unbroken pulse, for formats that cannot say "no beat here"."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Floats, Ints
from musicality.formats.faults import UnwritableError
from musicality.formats.times import require_nonnegative
from musicality.rhythm import Rhythm

MAX_HOURS = 24
SHORTEST_BEAT = 0.06
_LONGEST_BEAT = 3.0
_SHORTEST_PAUSE = 1.5
_PAUSE_IN_BEATS = 1.8


def require_pulse(rhythm: Rhythm, holder: str) -> None:
    beats = rhythm.beats
    if len(beats) < 2:
        raise UnwritableError(f"{holder} needs two beats or more, and there are {len(beats)}")
    require_nonnegative(rhythm, holder)
    if beats[-1] > MAX_HOURS * 3600:
        raise UnwritableError(f"{holder} is limited to {MAX_HOURS} hours")
    if len(close := np.flatnonzero(np.diff(beats) < SHORTEST_BEAT)):
        raise UnwritableError(
            f"{holder} cannot hold a tempo over {60 / SHORTEST_BEAT:g} BPM; "
            f"is the beat at {beats[close[0]]:.3f} s doubled?"
        )


def local_periods(beats: Floats) -> Floats:
    """For each interval, the usual length of a beat in the four intervals before it."""
    intervals = np.diff(beats)
    # The first intervals have few before them, so they borrow from those that follow.
    opening = np.sort(intervals[:5])[(min(len(intervals), 5) - 1) // 2]
    windows = sliding_window_view(np.concatenate([np.full(4, opening), intervals]), 5)
    return np.minimum(np.median(windows, axis=1), _LONGEST_BEAT)


def beats_spanned(beats: Floats) -> Ints:
    """For each interval, 1; or for a pause, the number of beats that it would hold."""
    intervals, periods = np.diff(beats), local_periods(beats)
    following = np.minimum(np.append(intervals[1:], 0), _LONGEST_BEAT)
    is_pause = intervals > np.maximum(
        _SHORTEST_PAUSE, _PAUSE_IN_BEATS * np.maximum(periods, following)
    )
    return np.where(is_pause, np.round(intervals / periods), 1).astype(np.int64)
