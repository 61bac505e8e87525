"""From the pulse of the recent past to a clock that never takes a beat back."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from musicality.live.history import History
from musicality.live.numbering import Numbering
from musicality.live.pulse import Pulse
from musicality.model_file import Model
from musicality.postprocess.constants import SAME_TEMPO
from musicality.postprocess.constraints import Limits
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.level import Beats
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Rhythm
from musicality.rhythm.grids import Grid
from musicality.rhythm.tempo import BPM_LIMITS, LONGEST_BEAT, fit_tempo

_WAIT_SECONDS, _LOCKED_WAIT_SECONDS = 0.3, 0.8  # The least between two runs of the network.
_PRESENT = 0.3
_SECONDS_TO_START = 0.9
"""Of certain music. Doubtful music takes longer, and speech only flickers over `_PRESENT`."""
_CLEAR, _CLEAR_AT_NEW_TEMPO, _CLEAR_WITHOUT_NOTES = 0.2, 0.8, 0.77
_HELD_BARS, _HELD_EXTRA_SECONDS = 2, 0.5  # The seconds are to notice that the music is back.
_WEAKENED, _FADING_SECONDS = 0.85, 16.0  # Of the best clarity, and how soon that fades.
_FAINT = 0.7  # Of the best clarity. Fainter beats do not move a clock that has settled.
_STEADY_CORRECTION = 0.003  # Of a period: the most that a locked clock corrects in a beat.
_LOCKED_BEATS = 0.08  # A larger error is no longer paid off slowly.
_FREE_CORRECTION = 0.01  # The same for a clock in free time, while it is near the beats.
_FREE_SLACK = (0.6, 0.8), (0, 0.03)
"""A clarity, and the seconds within which the clock then counts as near. Faint beats are mostly
rubato, which must be followed at once."""
_TEMPO_MEMORY_BEATS = 12
_TEMPO_JUMP = 0.06
_ONE_WAY = 0.8
_SAME_GAP = 0.33  # In the log of the time between two taps.
_TAP_PATIENCE_SECONDS = 3.0


@dataclass(frozen=True)
class LiveBeat:
    """One beat, announced ahead of its time."""

    time: float
    """Seconds from the first sample fed."""
    position: int
    """Its place in the bar: 1 is the downbeat, 0 unknown."""
    count: int
    """The dancer's count; 0 is unknown."""
    meter: int
    """The beats in its bar; 0 is unknown."""
    tempo: float
    """In BPM."""
    confidence: float
    """From 0 to 1. It falls towards 0 while the clock runs on through a break."""


def as_rhythm(beats: list[LiveBeat], start: float = 0.0) -> Rhythm:
    """The beats as a record whose time 0 is `start`."""
    times = [beat.time - start for beat in beats]
    return Rhythm(times, [beat.position for beat in beats], [beat.count for beat in beats])


class Follower:
    """Stopped until it hears a beat; then running, until it has heard none for two bars."""

    def __init__(self, model: Model, limits: Limits, lead: float) -> None:
        self._network, self._lead = model.beat_network, lead
        self._settings = DecoderSettings.of(model)
        self.history, self._pulse = History(model), Pulse(limits, self._settings)
        self._grid: Grid | None = None
        """Where the beats are thought to be. Those that are announced move towards it smoothly."""
        self._now = 0.0
        """When the grid was last set. No beat is placed before it."""
        self._numbering = self._announced = Numbering()
        self._last_beat = -math.inf
        self._periods: deque[float] = deque(maxlen=_TEMPO_MEMORY_BEATS)
        """The grid's period at each of the last beats, since the tempo last jumped."""
        self._stop_time = self._tapped_until = 0.0
        self._music_seconds = self._confidence = self._best_clarity = 0.0
        self._is_settled = False
        """Whether the grid was set while the song had both a click and a held level."""
        self._is_marked = False
        """Whether the user has said which beat is the 1."""
        self._taps: list[float] = []

    def is_due(self, now: float, next_chance: float) -> bool:
        """Whether to run the network: as late as can be before a beat is announced."""
        waited = now - self._now
        if not self._grid:  # A short window is cheap, and the music may be about to start.
            return waited > min(_WAIT_SECONDS, (now - self.history.start) / 30)
        is_locked = self._pulse.is_locked and self._confidence > _WEAKENED * self._best_clarity
        least = _LOCKED_WAIT_SECONDS if is_locked else _WAIT_SECONDS
        is_last_chance = self._next_beat(self._grid) - self._lead < next_chance
        return waited > (least if is_last_chance else least + 2 * _WAIT_SECONDS)

    def update(self, now: float) -> None:
        """Take in the sound that was added to the history."""
        seconds, self._now = min(now - self._now, 1), now
        evidence = Evidence(self.history.infer(), self._network)
        tapped = self._grid if now < self._tapped_until else None
        presence, clarity = self.history.presence, 0.0
        if presence > _PRESENT:
            clarity = self._pulse.decode(evidence, self.history.start, tapped)
        # The network hears a faint pulse in a last chord that rings out, and in crackle too.
        least = _CLEAR_AT_NEW_TEMPO if self._pulse.strays_from(self._grid) else _CLEAR
        presence *= clarity > (least if self.history.has_notes else _CLEAR_WITHOUT_NOTES)
        gain = seconds * (presence - _PRESENT) / (1 - _PRESENT)
        self._music_seconds = min(max(self._music_seconds + gain, 0), _SECONDS_TO_START)
        if presence and (self._grid or self._music_seconds >= _SECONDS_TO_START):
            self._confidence, self._stop_time = clarity, math.inf
            if not (self._is_settled and clarity < _FAINT * self._best_clarity):
                self._follow(evidence, tapped)
        elif self._grid:
            self._run_on(self._grid, seconds)
        self._pulse.vote_on_level(self._grid, seconds)

        self._best_clarity = max(clarity, self._best_clarity * (1 - seconds / _FADING_SECONDS))
        has_weakened = clarity < _WEAKENED * self._best_clarity
        if self._grid and has_weakened and self.history.has_new_song(self._grid.bpm):
            self._forget_song()

    def announce(self, now: float) -> list[LiveBeat]:
        """The beats that are due within the lead."""
        beats = []
        while (grid := self._grid) and (time := self._next_beat(grid)) <= now + self._lead:
            self._numbering = self._numbering.at(grid.nearest(time), grid)
            self._announced = numbers = self._numbering.after(self._announced)
            labels = numbers.position, numbers.count, numbers.meter
            beats.append(LiveBeat(time, *labels, grid.bpm, self._confidence))
            self._last_beat = time
            self._periods.append(grid.period)
        return beats

    def tap(self, time: float, now: float) -> None:
        gaps = np.diff([-math.inf, *self._taps, time])
        if abs(gaps[-1]) < 60 / BPM_LIMITS[1]:
            return  # A key that bounced.
        if not 0 < gaps[-1] <= LONGEST_BEAT:
            self._taps = []
        elif abs(math.log(gaps[-2] / gaps[-1])) > _SAME_GAP:
            self._taps = self._taps[-1:]
        self._taps = [*self._taps[-7:], time]
        running = self._grid.bpm if self._grid else None
        if bpm := fit_tempo(np.array(self._taps)) if len(self._taps) > 2 else running:
            self._now, self._stop_time = now, math.inf
            self._tapped_until = now + _TAP_PATIENCE_SECONDS
            self._move(Grid(time, 60 / bpm))

    def mark_one(self, time: float) -> None:
        if self._grid:
            self._numbering = Numbering(self._grid.nearest(time), 1, self._meter)
            self._announced, self._is_marked = Numbering(), True

    def set_range(self, min_bpm: float, max_bpm: float, now: float) -> None:
        limits = replace(self._pulse.limits, min_bpm=min_bpm, max_bpm=max_bpm)
        self._pulse, self._now, self._tapped_until = Pulse(limits, self._settings), now, 0.0
        if (grid := self._grid) and not min_bpm <= grid.bpm <= max_bpm:
            octaves = round(math.log2(math.sqrt(min_bpm * max_bpm) / grid.bpm))
            self._move(self._within_range(Grid(grid.nearest(now), grid.period / 2**octaves)))

    @property
    def _meter(self) -> int:
        meters = self._pulse.limits.meters
        return self._numbering.meter or (4 if 4 in meters else meters[0])

    def _follow(self, evidence: Evidence, tapped: Grid | None) -> None:
        grid, start = self._pulse.fit(), self.history.start
        grid = self._as_tapped(grid, tapped) if tapped else self._within_range(grid)
        self._move(grid)
        self._is_settled = bool(self._pulse.click) and self._pulse.has_held
        if not self._is_marked:
            is_even, end = bool(tapped or self._pulse.click), start + evidence.seconds
            times = (grid.between(start, end) if is_even else self._pulse.beats) - start
            beats = Beats(times, np.full(len(times), True), np.full(len(times), is_even))
            last = self._numbering.at(start + times.max(initial=0), grid)
            # A beat on the first frames would be taken for the start of a song.
            self._numbering = last.decode(
                evidence, beats[times > 0.1], self._pulse.limits.meters, self._settings
            )

    def _as_tapped(self, grid: Grid, tapped: Grid) -> Grid:
        """The music's grid at the level and phase of the taps; or theirs, if it does not fit."""
        period = grid.period * 2 ** round(math.log2(tapped.period / grid.period))
        if abs(period / tapped.period - 1) > SAME_TEMPO:
            return tapped
        self._tapped_until = self._now + _TAP_PATIENCE_SECONDS
        off_beats = Grid(grid.origin, min(period, grid.period / 2))
        return Grid(off_beats.nearest(tapped.nearest(self._now)), period)

    def _within_range(self, grid: Grid) -> Grid:
        bpm = min(max(grid.bpm, self._pulse.limits.min_bpm), self._pulse.limits.max_bpm)
        return Grid(grid.nearest(self._now), 60 / bpm)

    def _move(self, grid: Grid) -> None:
        """A 1 that the user marked holds until the pulse jumps."""
        old, self._grid, beat = self._grid, grid, grid.nearest(self._now)
        self._is_settled = False
        if self._periods and abs(np.mean(self._periods) / grid.period - 1) > _TEMPO_JUMP:
            self._periods.clear()
        is_near = old and abs(old.nearest(beat) - beat) < grid.period / 4
        if not (old and is_near and abs(old.period / grid.period - 1) < 2 * SAME_TEMPO):
            self._is_marked = False

    def _run_on(self, grid: Grid, seconds: float) -> None:
        self._confidence *= math.exp(-seconds)
        held_seconds = _HELD_BARS * max(self._meter, 4) * grid.period + _HELD_EXTRA_SECONDS
        self._stop_time = min(self._stop_time, self._now + held_seconds)
        if self._now > self._stop_time:
            self._grid, self._numbering, self._last_beat = None, Numbering(), -math.inf
            self._is_settled = False
            self._forget_song()

    def _forget_song(self) -> None:
        self.history.forget_song()
        self._pulse.forget_beats()

    def _next_beat(self, grid: Grid) -> float:
        last, period = self._last_beat, grid.period
        if self._now - last > 2 * period:
            return grid.nearest(self._now + period / 2)
        target = grid.nearest(last + period)
        if self._pulse.is_locked:
            is_near = abs(target - last - period) < _LOCKED_BEATS * period
            correction, slack = _STEADY_CORRECTION, math.inf if is_near else 0.0
        elif self._now < self._tapped_until or _is_a_ramp([*self._periods, period]):
            correction = slack = 0.0
        else:  # Players wander around their tempo, and a clock that follows each beat lurches.
            period = float(np.mean([*self._periods, period]))
            correction, slack = _FREE_CORRECTION, float(np.interp(self._confidence, *_FREE_SLACK))
        smooth = last + np.clip(target - last, (1 - correction) * period, (1 + correction) * period)
        return max(self._now, float(np.clip(smooth, target - slack, target + slack)))


def _is_a_ramp(periods: list[float]) -> bool:
    """Whether the tempo has moved one way, and not to and fro."""
    steps = np.diff(periods)
    return bool(abs(steps.sum()) >= _ONE_WAY * np.abs(steps).sum())
