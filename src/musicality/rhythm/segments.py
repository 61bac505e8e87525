"""Tempo maps and DJs' grids: few segments of constant tempo that pass close to every beat.

There are two fits. `_fit_periods` makes each tempo last as long as it can, in one pass. `fit_grid`
searches for the fewest segments, and DJ programs get it. `tempo_map` takes the better of the two.

In the search, a segment starts on a whole millisecond and has its tempo in hundredths of a BPM, so
it is over exactly the values that get written. A segment's next beat never falls before the start
of the segment that follows, where a player would show two beats for one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.errors import InvalidValueError, UnwritableError
from musicality.rhythm.bars import numbered_beats
from musicality.rhythm.pauses import beats_spanned
from musicality.rhythm.tempo import BPM_LIMITS, local_periods

if TYPE_CHECKING:
    from musicality.rhythm.record import Rhythm

TEMPO_MAP_ERROR = 0.002
"""Seconds, for a tempo map that is to be exact, such as a game's."""

_CLEARANCE = 0.25
"""A grid line within this share of a beat before the next segment is that segment's first beat."""
_PERIOD_TIMES_CENTI_BPM = 6e6
_ALWAYS_TRIED = 32
_FREE_KNOTS_TRIED = 4
# Past these a tempo map is not searched, which would take longer than tracking the piece did.
_MOST_SEARCHED_SEGMENTS, _MOST_SEARCHED_BEATS = 64, 2000


@dataclass(frozen=True)
class Segment:
    """A stretch of one tempo and meter, which lasts until the next segment starts.

    Example:
        >>> Segment(start=0.5, bpm=120.0, meter=4, position=1).moved(6)
        Segment(start=3.5, bpm=120.0, meter=4, position=3)
    """

    start: float
    """The time of its first beat, in seconds."""
    bpm: float
    meter: int
    """Beats in a bar."""
    position: int
    """The place in the bar of the beat at `start`."""

    def moved(self, beats: int) -> "Segment":
        """The same grid, starting this many beats later."""
        position = (self.position - 1 + beats) % self.meter + 1
        return Segment(self.start + beats * 60 / self.bpm, self.bpm, self.meter, position)

    def beats_before(self, time: float) -> int:
        """How many beats it has, if the next segment starts at `time`."""
        return max(1, int((time - self.start) * self.bpm / 60 - _CLEARANCE + 1e-9) + 1)


def segment_beats(segments: list[Segment], end: float) -> tuple[Floats, Ints]:
    """The beats and positions of a grid, from its first segment to `end` seconds."""
    beats, positions = [], []
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        period = 60 / segment.bpm
        stop = following.start if following else end + _CLEARANCE * period
        steps = np.arange(segment.beats_before(stop))
        beats.append(segment.start + steps * period)
        positions.append((segment.position - 1 + steps) % segment.meter + 1)
    return np.concatenate(beats), np.concatenate(positions)


def tempo_map(rhythm: "Rhythm", max_error: float) -> list[Segment]:
    """See `Rhythm.tempo_map`."""
    if not 0 < max_error < np.inf:
        raise InvalidValueError(f"max_error must be a positive number of seconds, not {max_error}")
    beats = rhythm.beats
    if len(beats) < 2:
        return []
    steps, meters, positions, must_start = _numbering(rhythm)
    forced = np.flatnonzero(must_start).tolist()

    def segment(beat: int, start: float, period: float) -> Segment:
        bpm = round(60 / float(period), 9)
        return Segment(round(float(start), 9), bpm, int(meters[beat]), int(positions[beat]))

    period, start = np.polyfit(steps, beats, 1)
    errors = beats - (start + period * steps)
    if np.ptp(errors) < 2 * max_error and period > 4 * max_error:
        start += (errors.min() + errors.max()) / 2
        return [segment(beat, start + period * steps[beat], period) for beat in forced]

    # The margin is for rounding, and the limit keeps a segment from starting on another beat.
    slack = min(0.999 * max_error, np.diff(beats).min() / 5)
    segments = [
        segment(first + index, start, period)
        for first, stop in pairwise([*forced, len(beats) - 1])
        for index, start, period in _fit_periods(
            steps[first : stop + 1].tolist(), beats[first : stop + 1].tolist(), slack
        )
    ]
    if must_start[-1]:
        segments.append(segment(len(beats) - 1, beats[-1], 60 / segments[-1].bpm))
    if (
        len(forced) < len(segments)
        and len(segments) <= _MOST_SEARCHED_SEGMENTS
        and len(beats) <= _MOST_SEARCHED_BEATS
        and np.diff(beats).min() >= 60 / BPM_LIMITS[1]
    ):
        search = _Search(rhythm, max_error, by_bars=False)
        if knots := search.fewest(len(segments) - 1):
            return search.segments(knots)
    return segments


def _fit_periods(
    steps: Sequence[float], times: Sequence[float], max_error: float
) -> Iterator[tuple[int, float, float]]:
    """The index, start and period of each tempo, which lasts while it keeps within the error.

    `steps` are the places of `times` in beats.
    """
    first, start = 0, times[0]
    while first < len(times) - 1:
        shortest, longest, last, period = -np.inf, np.inf, first, 0.0
        while last < len(times) - 1:
            beats = steps[last + 1] - steps[first]
            exact, slack = (times[last + 1] - start) / beats, max_error / beats
            shortest, longest = max(shortest, exact - slack), min(longest, exact + slack)
            if last > first and not shortest <= exact <= longest:
                break
            period, last = exact, last + 1
        yield first, start, period
        first, start = last, start + period * (steps[last] - steps[first])


def _numbering(rhythm: "Rhythm") -> tuple[Ints, Ints, Ints, Bools]:
    """Each beat's step (counting through pauses), meter and position, and whether bars break."""
    spans = beats_spanned(rhythm.beats)
    meters, positions = numbered_beats(rhythm.positions, spans)
    carried_on = (positions[:-1] - 1 + spans) % meters[:-1] + 1
    breaks = (positions[1:] != carried_on) | (np.diff(meters) != 0)
    return np.concatenate([[0], np.cumsum(spans)]), meters, positions, np.append(True, breaks)


def fit_grid(rhythm: "Rhythm", max_error: float) -> list[Segment]:
    """Segments within `max_error` seconds of each beat, and right about each known position."""
    if segments := _fitted(rhythm, max_error, by_bars=False):
        return segments
    raise UnwritableError(f"no grid comes within {max_error} s of the beats; raise --max-error")


def _fitted(rhythm: "Rhythm", max_error: float, by_bars: bool) -> list[Segment] | None:
    search = _Search(rhythm, max_error, by_bars)
    knots = search.fewest(len(rhythm.beats))
    if knots is None:
        return None
    # With spare tolerance, a segment runs on past a tempo change. So use the smallest tolerance
    # that needs no more segments.
    for share in (1 / 16, 1 / 4, 1 / 2) if len(knots) > 1 else ():
        tighter = _Search(rhythm, max_error * share, by_bars)
        if same_number := tighter.fewest(len(knots)):
            return tighter.segments(same_number)
    return search.segments(knots)


def fit_bar_grid(rhythm: "Rhythm", max_error: float) -> list[Segment]:
    """A grid for a program that takes each marker for a downbeat."""
    return marked_on_downbeats(
        _fitted(rhythm, max_error, by_bars=True) or fit_grid(rhythm, max_error)
    )


def marked_on_downbeats(segments: list[Segment]) -> list[Segment]:
    """A segment that starts within a bar gets another marker on its first downbeat.

    The first needs only that one, since programs draw the grid backwards too.
    """
    marked: list[Segment] = []
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        downbeat = segment.moved((1 - segment.position) % segment.meter)
        end = following.start - _CLEARANCE * 60 / segment.bpm if following else np.inf
        if segment.position == 1 or downbeat.start >= end:
            marked.append(segment)
        else:
            marked += [segment, downbeat] if marked else [downbeat]
    return marked


@dataclass(frozen=True)
class _Knot:
    """A beat on which a segment can start, no later than `latest` ms."""

    beat: int
    latest: float
    previous: "_Knot | None"


@dataclass(frozen=True)
class _Lines:
    """The tempi that fit so far, as periods, each with its earliest and latest start."""

    periods: Floats
    earliest: Floats
    latest: Floats


class _Search:
    """Breadth-first search over the beats where segments start. Times are in milliseconds."""

    def __init__(self, rhythm: "Rhythm", max_error: float, by_bars: bool) -> None:
        self.times = rhythm.beats * 1000
        self.steps, self.meters, self.positions, self.must_start = _numbering(rhythm)
        self.after_pause = np.diff(self.steps, prepend=0) > 1
        self.periods = local_periods(rhythm.beats) * 1000
        self.may_start = (self.positions == 1) | self.must_start | self.after_pause | (not by_bars)
        intervals = np.diff(self.times, prepend=-np.inf, append=np.inf)
        nearest = np.minimum(intervals[:-1], intervals[1:])
        error = np.minimum(max_error * 1000, nearest / 5) - 1e-3
        self.low, self.high = np.maximum(self.times - error, 0), self.times + error

    def fewest(self, most: int) -> list[_Knot] | None:
        """The start of each segment, or `None` if it takes more than `most`."""
        frontier = [_Knot(0, np.floor(self.high[0]), None)]
        for _ in range(most):
            reached: dict[int, _Knot] = {}
            for knot in frontier:
                for beat, latest in self._ends(knot):
                    if beat == len(self.times):
                        return _path_to(knot)
                    if beat not in reached or latest > reached[beat].latest:
                        reached[beat] = _Knot(beat, latest, knot)
            if not reached or max(reached) <= frontier[0].beat:
                break
            frontier = self._promising(reached)
        return None

    def segments(self, knots: list[_Knot]) -> list[Segment]:
        segments, stop, next_start = [], len(self.times), 0.0
        for knot in reversed(knots):
            next_start, period = self._best_line(knot, stop, next_start)
            bpm = round(_PERIOD_TIMES_CENTI_BPM / period) / 100
            meter, position = int(self.meters[knot.beat]), int(self.positions[knot.beat])
            segments.append(Segment(next_start / 1000, bpm, meter, position))
            stop = knot.beat
        return segments[::-1]

    def _promising(self, reached: dict[int, _Knot]) -> list[_Knot]:
        """The furthest knots, back to a few that are free to start anywhere.

        A knot is free if the segment before it does not limit how late it starts. With exact
        times the furthest free knot would be enough, but starts are rounded to milliseconds, so a
        few are kept. Trying every other knot would take quadratic time, so only a sample is.
        """
        chosen, free = [], 0
        for rank, beat in enumerate(sorted(reached, reverse=True)):
            is_free = bool(reached[beat].latest >= np.floor(self.high[beat]))
            if is_free or rank < _ALWAYS_TRIED or rank.bit_count() == 1:
                chosen.append(reached[beat])
            free += is_free
            if free == _FREE_KNOTS_TRIED:
                break
        return chosen

    def _ends(self, knot: _Knot) -> Iterator[tuple[int, float]]:
        """Each beat where the next segment could start, and how late."""
        lines = self._first_lines(knot)
        for beat in range(knot.beat + 1, len(self.times)):
            if len(lines.periods) == 0:
                return
            latest = np.floor(self.high[beat])
            if not self.after_pause[beat]:
                arrivals = lines.latest + self._steps(knot, beat) * lines.periods
                latest = min(latest, np.floor(arrivals[self._clear(lines, beat)].max(initial=-1)))
            if latest >= self.low[beat] and self.may_start[beat]:
                yield beat, latest
            if self.must_start[beat]:
                return
            lines = self._narrowed(lines, knot, beat)
        if len(lines.periods):
            yield len(self.times), 0.0

    def _first_lines(self, knot: _Knot) -> _Lines:
        beat = knot.beat
        if beat + 1 < len(self.times) and not self.after_pause[beat + 1]:
            shortest = self.low[beat + 1] - self.high[beat]
            longest = self.high[beat + 1] - self.low[beat]
        else:
            shortest, longest = self._usual_period(beat) * np.array([0.98, 1.02])
        slowest, fastest = _PERIOD_TIMES_CENTI_BPM / np.array([longest, shortest])
        periods = _PERIOD_TIMES_CENTI_BPM / np.arange(np.floor(slowest), np.ceil(fastest) + 1)
        bounds = (np.full(len(periods), bound) for bound in (np.ceil(self.low[beat]), knot.latest))
        return _Lines(periods, *bounds)

    def _narrowed(self, lines: _Lines, knot: _Knot, beat: int) -> _Lines:
        travelled = self._steps(knot, beat) * lines.periods
        earliest = np.maximum(lines.earliest, np.ceil(self.low[beat] - travelled))
        latest = np.minimum(lines.latest, np.floor(self.high[beat] - travelled))
        fits = earliest <= latest
        return _Lines(lines.periods[fits], earliest[fits], latest[fits])

    def _clear(self, lines: _Lines, beat: int) -> Bools:
        """The lines whose last beat keeps its distance from a segment that starts at `beat`."""
        return _CLEARANCE * lines.periods < self.low[beat] - self.high[beat - 1]

    def _best_line(self, knot: _Knot, stop: int, next_start: float) -> tuple[float, float]:
        """The start and period with the least squared error. A whole BPM wins a near tie."""
        lines = self._first_lines(knot)
        for beat in range(knot.beat + 1, stop):
            lines = self._narrowed(lines, knot, beat)
        periods, earliest, fits = lines.periods, lines.earliest, lines.periods > 0
        if stop < len(self.times) and not self.after_pause[stop]:
            needed = np.ceil(next_start - self._steps(knot, stop) * periods - 1e-6)
            earliest = np.maximum(earliest, needed)
            fits = (earliest <= lines.latest) & self._clear(lines, stop)
        times = self.times[knot.beat : stop]
        steps = self.steps[knot.beat : stop] - self.steps[knot.beat]
        ideal_starts = times.mean() - steps.mean() * periods
        starts = np.clip(np.round(ideal_starts), earliest, lines.latest)
        if len(times) > 1:
            slope = np.mean((steps - steps.mean()) * (times - times.mean())) / steps.var()
            scatter = np.var(times - steps * slope) + steps.var() * (periods - slope) ** 2
        else:
            scatter = 1e-4 * (periods - self._usual_period(knot.beat)) ** 2
        is_whole = np.round(_PERIOD_TIMES_CENTI_BPM / periods) % 100 == 0
        errors = np.sqrt(scatter + (starts - ideal_starts) ** 2) - 0.25 * is_whole
        best = np.where(fits, errors, np.inf).argmin()
        return float(starts[best]), float(periods[best])

    def _steps(self, knot: _Knot, beat: int) -> int:
        return self.steps[beat] - self.steps[knot.beat]

    def _usual_period(self, beat: int) -> float:
        return self.periods[min(beat, len(self.periods) - 1)]


def _path_to(knot: _Knot) -> list[_Knot]:
    path = [knot]
    while path[-1].previous:
        path.append(path[-1].previous)
    return path[::-1]
