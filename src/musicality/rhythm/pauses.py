"""Where the beat stops. Three questions, each with one rule.

silence   the sound gives no pulse for so long that nobody taps on
pause     a gap between two beats is a stop, and not one slow beat
restart   a gap is so long that the bars after it are numbered afresh
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats, Ints
from musicality.rhythm.tempo import LONGEST_BEAT, local_periods

SILENCE_SECONDS = 2.0

_PAUSE_SECONDS = 1.5
_PAUSE_BEATS = 1.8  # A ritardando stays under this.
RESTART_BEATS = 4.5
"""A shorter gap is within a bar, so it is more likely beats that somebody missed."""
_NEIGHBOURS = 5


def pauses(beats: Floats) -> Bools:
    """For each interval, whether it is a pause."""
    intervals = np.diff(beats)
    following = np.minimum(np.append(intervals[1:], 0), LONGEST_BEAT)[: len(intervals)]
    usual = np.maximum(local_periods(beats), following)
    return intervals > np.maximum(_PAUSE_SECONDS, _PAUSE_BEATS * usual)


def beats_spanned(beats: Floats) -> Ints:
    """For each interval, 1; or for a pause, the number of beats that it would hold."""
    held = np.round(np.diff(beats) / local_periods(beats))
    return np.where(pauses(beats), held, 1).astype(np.intp)


def beat_ends(beats: Floats) -> Floats:
    """Where each beat gives way to the next. Before a pause, or last, it has the usual length."""
    if len(beats) < 2:
        return beats + 0.5
    usual = local_periods(beats)
    return np.append(np.where(pauses(beats), beats[:-1] + usual, beats[1:]), beats[-1] + usual[-1])


def restarts(beats: Floats) -> Bools:
    """For each interval, whether the numbering may start afresh after it."""
    return relative_intervals(beats) > RESTART_BEATS


def relative_intervals(beats: Floats) -> Floats:
    """Each interval over the tempo before it or after it, whichever is nearer.

    So a lasting change of tempo measures 1 throughout, and only a slip stands out.
    """
    intervals = np.diff(beats)
    if len(intervals) < 3:
        return np.ones(len(intervals))
    padded = np.pad(intervals, _NEIGHBOURS, mode="median", stat_length=2 * _NEIGHBOURS - 1)
    medians = np.median(sliding_window_view(padded, _NEIGHBOURS), axis=1)
    sides = medians[: len(intervals)], medians[_NEIGHBOURS + 1 :]
    return intervals / np.clip(intervals, np.minimum(*sides), np.maximum(*sides))
