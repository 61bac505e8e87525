"""A song on a DAW's timeline: each beat is a quarter note, and each downbeat is on a bar line.

Every bar is a whole number of quarters, and every tempo starts on one. Ardour misplaces all that
follows a bar of eighths or shorter notes, or a bar that the next time signature cuts short.
"""

import math
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import TypeVar

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.errors import warn
from musicality.formats.options import BAR_LINE_ERROR, DEFAULT_MAX_ERROR, TimelineOptions
from musicality.formats.song import as_text
from musicality.formats.times import shifted
from musicality.rhythm import Rhythm
from musicality.rhythm.bars import METER_LIMITS
from musicality.rhythm.pauses import beats_spanned
from musicality.rhythm.segments import TEMPO_MAP_ERROR
from musicality.rhythm.tempo import local_periods

# A shorter lead-in would need over 1,000 BPM. MuseScore plays no faster, so all its bars would be
# late. The first beat goes to the very start instead, and only that one is early.
_SHORTEST_LEAD_IN = 0.06
# A tempo change within a bar counts as this many on bar lines, where they are easier to edit.
_MID_BAR_COST = 4
# The search looks this many beats ahead, so that its time grows only as the song does.
_LONGEST_TEMPO = 1024
# The rest of the allowed error is for rounding the periods to microseconds.
_SEARCHED_ERROR = 0.95

_Value = TypeVar("_Value", int, float)


@dataclass(frozen=True)
class Project:
    """Places are in quarters from the start of the project."""

    beats: Ints
    meters: dict[int, int]
    """The quarters in a bar, from each place where that changes."""
    periods: dict[int, float]
    """The seconds in a quarter, to the microsecond, from each place where that changes."""
    markers: list[tuple[int, str]]
    """The place and the name of each section."""
    audio_start: float
    """The project's time, in seconds, at which the audio starts."""

    def places_at(self, seconds: list[float]) -> list[float]:
        """The places of times in the audio."""
        (places, periods), times = np.transpose(list(self.periods.items())), self.change_times()
        tempo = np.maximum(np.searchsorted(times, seconds, "right") - 1, 0)
        return (places[tempo] + (seconds - times[tempo]) / periods[tempo]).tolist()

    def change_times(self) -> Floats:
        """The time in the audio at which each tempo starts."""
        lengths = np.diff(list(self.periods)) * list(self.periods.values())[:-1]
        return np.append(0, np.cumsum(lengths)) - self.audio_start


def lay_out(rhythm: Rhythm, max_error: float | None, title: str, *, holds_audio: bool) -> Project:
    """The fewest tempi that keep each beat within `max_error`, or by default musically in place.

    A project that `holds_audio` can start it late, so it opens with whole bars at the music's
    tempo. In any other the audio starts at 0, and the lead-in has a tempo of its own.
    """
    if 1 not in rhythm.positions:
        warn(f"{title or 'tempo map'}: no downbeats, so the bars are 4/4 from the first beat")
    steps, is_downbeat = _steps_and_downbeats(rhythm)
    times, lead_in, audio_start = rhythm.beats.copy(), _lead_in(rhythm.beats), 0.0
    if not lead_in and not holds_audio:
        times[0] = 0
    knots, times = _fit_knots(steps, times, is_downbeat, max_error)
    if holds_audio:
        first = (times[1] - times[0]) / knots[1]
        lead_in = whole_bar_lead_in(times[0] / first, int(steps[is_downbeat][0]), usual_bar(rhythm))
        audio_start = max(0, lead_in * first - times[0])
    # Where the music's own tempo reaches every beat in time, the lead-in needs no other.
    period = round(float(np.polyfit(steps, rhythm.beats, 1)[0]), 6)
    slack = max_error or (TEMPO_MAP_ERROR if lead_in else BAR_LINE_ERROR)
    if np.abs((lead_in + steps) * period - audio_start - rhythm.beats).max() <= slack:
        periods = {0: period}
    else:
        periods = _periods_through(lead_in + knots, audio_start + times)
    lines = _bar_lines(rhythm, lead_in + steps, is_downbeat)
    meters = dict(zip(lines.tolist(), np.diff(lines).tolist(), strict=False))
    project = Project(lead_in + steps, _changes(meters), _changes(periods), [], audio_start)
    places = project.places_at([section.start for section in rhythm.sections])
    names = (" ".join(as_text(section.text).split()) or "section" for section in rhythm.sections)
    markers = [(max(0, round(place)), name) for place, name in zip(places, names, strict=True)]
    return replace(project, markers=markers)


def as_imported(rhythm: Rhythm, options: TimelineOptions) -> Rhythm:
    """The rhythm in the project's time. With no lead-in, that starts on the first downbeat."""
    if options.lead_in != "none" or not len(rhythm.beats):
        return rhythm
    if start := float(rhythm.beats[np.argmax(rhythm.positions == 1)]):
        warn(
            f"{options.audio or options.title or 'tempo map'}: bar 1 is at {start:.3f} s, so cut "
            "the audio there, or place it that long before the project's start"
        )
    return shifted(rhythm, -start)


def bar_numbers(rhythm: Rhythm) -> Ints:
    """Each beat's bar as a DAW numbers it under our MIDI tempo map, where a lead-in is bar 1."""
    steps, is_downbeat = _steps_and_downbeats(rhythm)
    places = _lead_in(rhythm.beats) + steps
    return np.searchsorted(_bar_lines(rhythm, places, is_downbeat), places, "right")


def whole_bar_lead_in(least: float, pickup: int, meter: int) -> int:
    """The fewest beats, from `least`, that make whole bars with a pickup."""
    return math.ceil((max(0, least) + pickup) / meter - 1e-6) * meter - pickup


def _steps_and_downbeats(rhythm: Rhythm) -> tuple[Ints, Bools]:
    """Each beat's quarters from the first, counted through pauses, and whether it opens a bar."""
    steps = np.append(0, np.cumsum(beats_spanned(rhythm.beats)))
    return steps, rhythm.positions == 1 if 1 in rhythm.positions else steps % 4 == 0


def _lead_in(beats: Floats) -> int:
    """The quarters before the first beat, at a tempo as near the music's as can be."""
    if beats[0] < _SHORTEST_LEAD_IN:
        return 0
    return max(1, round(beats[0] / local_periods(beats)[0])) if len(beats) > 1 else 1


def usual_bar(rhythm: Rhythm) -> int:
    meter = rhythm.meter or 4
    return meter if meter <= METER_LIMITS[1] else 4


def _bar_lines(rhythm: Rhythm, places: Ints, is_downbeat: Bools) -> Ints:
    """From 0 to the end of the last bar. A lead-in or a pause is filled with ordinary bars."""
    starts, usual, end = places[is_downbeat].tolist(), usual_bar(rhythm), int(places[-1]) + 1
    # The odd part of a lead-in comes first, so that whole bars count in to the music.
    lines = sorted({0, *range(starts[0] % usual, starts[0], usual)} - {starts[0]})
    has_pause = np.diff(np.searchsorted(places[:-1][np.diff(places) > 1], [*starts, end])) > 0
    for (start, stop), paused in zip(pairwise([*starts, end]), has_pause, strict=True):
        if paused or stop - start > METER_LIMITS[1]:
            lines += range(start, max(start, stop - usual) + 1, usual)
        else:
            lines.append(start)
            usual = stop - start if stop < end else usual
    return np.array([*lines, max(end, lines[-1] + usual)])


def _periods_through(places: Ints, times: Floats) -> dict[int, float]:
    """Each starts from the time that the rounded ones before it reach, so errors cannot add up."""
    periods, start, reached = {}, 0, 0.0
    for place, time in zip(places.tolist(), times.tolist(), strict=True):
        if place:
            periods[start] = round((time - reached) / (place - start), 6)
            start, reached = place, reached + periods[start] * (place - start)
    return periods


def _fit_knots(
    steps: Ints, times: Floats, is_downbeat: Bools, max_error: float | None
) -> tuple[Ints, Floats]:
    """The steps and times at which a tempo starts or ends. Even beats get their exact tempo."""
    period, start = np.polyfit(steps, times, 1)
    even = start + steps * round(period, 6)
    if times[0] and np.abs(even - times).max() <= TEMPO_MAP_ERROR:
        return steps[[0, -1]], even[[0, -1]]
    errors = np.where(is_downbeat, max_error or BAR_LINE_ERROR, max_error or DEFAULT_MAX_ERROR)
    chosen = _fewest_knots(steps, times, errors, is_downbeat)
    return steps[chosen], times[chosen]


def _fewest_knots(steps: Ints, times: Floats, errors: Floats, is_downbeat: Bools) -> list[int]:
    """The beats to join by straight lines, so that every other is within its error.

    This is the cheapest path from the first beat to the last. The squared error settles ties.
    """
    prices = np.where(is_downbeat, 1, _MID_BAR_COST)
    costs, previous = np.append(0, np.full(len(steps) - 1, np.inf)), np.zeros(len(steps), np.intp)
    for first in range(len(steps) - 1):
        ahead = slice(first + 1, first + 1 + _LONGEST_TEMPO)
        beats, seconds = steps[ahead] - steps[first], times[ahead] - times[first]
        periods, slack = seconds / beats, _SEARCHED_ERROR * errors[ahead] / beats
        fits = periods >= np.maximum.accumulate(periods - slack)
        fits &= periods <= np.minimum.accumulate(periods + slack)
        squared_errors = np.cumsum(seconds**2) + periods * (
            periods * np.cumsum(beats**2.0) - 2 * np.cumsum(beats * seconds)
        )
        offers = costs[first] + prices[ahead] + squared_errors
        better = fits & (offers < costs[ahead])
        costs[ahead][better], previous[ahead][better] = offers[better], first
    knots = [len(steps) - 1]
    while knots[-1]:
        knots.append(int(previous[knots[-1]]))
    return knots[::-1]


def _changes(values: dict[int, _Value]) -> dict[int, _Value]:
    """Without the values that repeat the one before."""
    return dict(next(run) for _, run in groupby(values.items(), key=lambda item: item[1]))
