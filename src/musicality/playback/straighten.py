"""Warping a played take onto an even grid."""

import numpy as np

from musicality.arrays import Floats
from musicality.errors import MusicalityError
from musicality.rhythm import Rhythm
from musicality.rhythm.pauses import beats_spanned

_MOST_STRETCH = 4.0


def time_map(rhythm: Rhythm, bpm: float, seconds: float) -> tuple[Floats, Floats]:
    """Times in a take that lasts `seconds`, and where each falls once it is straight.

    The first downbeat goes to a bar line of a project that starts at 0, so the file can be dropped
    there. What comes before the first beat and after the last keeps its speed.
    """
    beats, period = rhythm.beats, 60 / bpm
    places = np.append(0, np.cumsum(beats_spanned(beats)))
    speeds = np.diff(beats) / np.diff(places) / period
    if not 1 / _MOST_STRETCH <= np.median(speeds) <= _MOST_STRETCH or speeds.max() > 20:
        raise MusicalityError(f"the take, at {rhythm.tempo:.0f} BPM, is too far from {bpm:g}")
    meter, one = rhythm.meter or 1, places[np.argmax(rhythm.positions == 1)]
    # A first beat that was heard a moment late needs no whole bar of silence before it.
    bars = np.ceil((one + (beats[0] - 0.02) / period) / meter)
    grid = (places - one + max(bars, np.ceil(one / meter)) * meter) * period
    after = max(seconds - beats[-1], 1e-3)
    source = np.concatenate([[beats[0] - grid[0]], beats, [beats[-1] + after]])
    target = np.concatenate([[0], grid, [grid[-1] + after]])
    return (source, target) if grid[0] else (source[1:], target[1:])
