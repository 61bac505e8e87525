"""Obeying the times in a user's hints: "a beat falls here", and "this beat is a 1"."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.postprocess.constants import TAP_SECONDS
from musicality.rhythm import Hints
from musicality.rhythm.grids import Grid

_TAP_BEATS = 0.17  # At a fast tempo, a tap is no further out than this.
_HALFWAY = 0.5 - _TAP_BEATS  # A downbeat that is further from the nearest beat cannot mean it.
_SUBDIVISIONS = np.array([-2, -1, 1, 2]) / 4


def localise_hints(hints: Hints, start: float, end: float, offset: float) -> Hints:
    """Keep the hints from `start` to `end`, on a clock whose 0 is at `offset`."""

    def move(times: Sequence[float]) -> list[float]:
        return [time - offset for time in times if start <= time < end]

    if bpms := [bpm for time, bpm in hints.piece_bpms if start <= time < end]:
        hints = replace(hints, bpm=bpms[-1], min_bpm=None, max_bpm=None)
    return replace(
        hints,
        piece_bpms=(),
        beats=move(hints.beats),
        downbeats=move(hints.downbeats),
        count_ones=move(hints.count_ones),
        sections=[
            replace(section, start=section.start - offset, end=section.end - offset)
            for section in hints.sections
            if start <= section.start < end
        ],
    )


def list_count_ones(hints: Hints) -> list[float]:
    """List the times that are said to be a 1 of the count."""
    return sorted([*hints.count_ones, *(section.start for section in hints.sections)])


def move_grid(grid: Grid, hints: Hints, seconds: float) -> Grid:
    """Move the one grid of a piece that lasts so long to where most of the hints put it."""
    # Given an exact tempo, a downbeat is all that is needed, so it must be able to mend any phase.
    sure = [*hints.beats, *(hints.downbeats if hints.exact_bpm else ())]
    beats = grid.between(-grid.period, seconds + 2 * grid.period)
    times, shifts = _find_shifts(beats, hints, sure)
    if not len(times):
        return grid
    turn = np.exp(2j * np.pi * shifts)
    commonest = shifts[np.argmax((turn * turn.sum().conjugate()).real)]
    return replace(grid, origin=grid.origin + commonest * grid.period)


def move_beats(beats: Floats, hints: Hints) -> Floats:
    """Shift the beats so that one falls at each hinted time.

    A hint holds up to the next one, and the first holds from the start. Where beats were tracked
    in played time, a hint holds only as far as they run without a slip.
    """
    if len(beats) < 2:
        return beats
    times, shifts = _find_shifts(beats, hints, list(hints.beats))
    if not shifts.any():
        return beats
    intervals = np.diff(beats)
    slips = np.abs(np.diff(np.log(intervals), prepend=np.log(intervals[0]))) > _TAP_BEATS
    run = np.append(0, np.cumsum(slips))
    hinted = np.minimum(np.searchsorted(beats, times), len(beats) - 1)
    places = np.arange(len(beats), dtype=np.float64)
    for number in np.unique(run[hinted]):
        own, members = run[hinted] == number, np.flatnonzero(run == number)
        latest = np.maximum(np.searchsorted(hinted[own] - 1, members, "right") - 1, 0)
        places[members] += shifts[own][latest]
    places = places[np.diff(places, prepend=-np.inf) > _HALFWAY]
    ends = [beats[0] - intervals[0], *beats, beats[-1] + intervals[-1]]
    return np.interp(places, np.arange(-1, len(beats) + 1), ends)


def _find_shifts(beats: Floats, hints: Hints, sure: list[float]) -> tuple[Floats, Floats]:
    """Find the hinted times among these beats, and the shift in beats that would meet each.

    `sure` times are on a beat. The other downbeats name the nearest beat, if one is clearly so.
    """
    times = np.unique([*sure, *hints.downbeats, *hints.count_ones])
    intervals = np.diff(beats)
    ends = np.array([beats[0] - intervals[0], *beats, beats[-1] + intervals[-1]])
    times = times[(times > ends[0]) & (times < ends[-1])]
    errors = (np.interp(times, ends, np.arange(len(ends))) + 0.5) % 1 - 0.5
    tap = TAP_SECONDS / np.diff(ends)[np.searchsorted(ends, times) - 1]
    missed = np.abs(errors) > np.where(np.isin(times, sure), np.minimum(tap, _TAP_BEATS), _HALFWAY)
    # A tap is loose, and the tracked beats are tight, so a wrong grid moves by a subdivision.
    nearest = _SUBDIVISIONS[np.abs(errors[:, None] - _SUBDIVISIONS).argmin(axis=1)]
    shifts = np.where(np.abs(nearest - errors) < np.maximum(tap, _TAP_BEATS), nearest, errors)
    near_a_beat = np.abs(errors) < np.abs(nearest - errors)
    return times, np.where(shifts == -0.5, 0.5, shifts) * (missed & ~near_a_beat)


def renumber(places: Ints, cycles: Ints, anchors: Ints) -> Ints:
    """Renumber `places`, from 0 in cycles of the given lengths, so that each anchor is a 0.

    An anchor that disagrees is counted on from, up to the next. The first also corrects what led
    up to it, back to the last irregularity: a wrong phase is nearly always wrong from there.
    """
    places = places.copy()
    decoded = places.copy()
    for number, (anchor, stop) in enumerate(
        zip(anchors, [*anchors[1:], len(places)], strict=False)
    ):
        if decoded[anchor] == 0:
            continue
        start = anchor
        if number == 0:
            regular = (decoded[:anchor] + 1) % cycles[:anchor] == decoded[1 : anchor + 1]
            regular &= cycles[:anchor] == cycles[anchor]
            start = np.flatnonzero(~regular).max(initial=-1) + 1
        places[start:stop] = (np.arange(start, stop) - anchor) % cycles[anchor]
    return places
