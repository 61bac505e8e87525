"""From the network's view of each window to a clock that never takes a beat back."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from musicality.live.numbering import Numbering
from musicality.live.pulse import LiveGrid, Pulse
from musicality.live.window import STEP_SECONDS
from musicality.network.activations import Activations
from musicality.rhythm import Rhythm
from musicality.rhythm.tempo import BPM_LIMITS, LONGEST_BEAT, fit_tempo

_PRESENCE_STEPS = 6
_SECONDS_TO_START = 0.8
"""Of certain music. Doubtful music takes longer, and speech only flickers over `_PRESENT`."""
_SUPPORT_TO_START = 0.2
_PRESENT = 0.3
_HELD_BARS = 2
_HELD_EXTRA_SECONDS = 0.8  # To notice that the music is back.
_SHORTEST, _LONGEST = 0.7, 1.35
"""Of an interval, in periods. A larger move of the grid is spread over two beats."""
_TAPS_FOR_TEMPO = 3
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

    def __init__(self, min_bpm: float, max_bpm: float, numbering: Numbering, lead: float) -> None:
        self.pulse = Pulse(min_bpm, max_bpm)
        self.grid: LiveGrid | None = None
        self._numbering = numbering
        self._lead = lead
        self._now = 0.0
        """When the grid was last set. No beat is placed before it."""
        self._last_beat = -math.inf
        self._last_heard = 0.0
        self._music_seconds = 0.0
        self._confidence = 0.0
        self._taps: deque[float] = deque(maxlen=8)
        self._tap_supported: float | None = None
        """When the music last bore out a tapped grid; `None` if the grid is not a tapped one."""

    def hear(self, activations: Activations | None, end: float, now: float) -> None:
        """Take in the window that ends at `end`; `None` is silence."""
        self._now = now
        presence = 0.0 if activations is None else _presence(activations)
        gain = STEP_SECONDS * (presence - _PRESENT) / (1 - _PRESENT)
        self._music_seconds = min(max(self._music_seconds + gain, 0), _SECONDS_TO_START)
        if activations is not None:
            self.pulse.hear(activations, end)
        if self.grid is None:
            if activations is not None and self._music_seconds >= _SECONDS_TO_START:
                grid = self.pulse.best(None)
                if self.pulse.support(grid) > _SUPPORT_TO_START:
                    self._adopt(grid, activations, end)
        elif activations is not None and presence > _PRESENT:
            self._adopt(self._next_grid(self.grid), activations, end)
        else:
            self._hold(self.grid)

    def announce(self, now: float) -> list[LiveBeat]:
        """The beats that are due within the lead."""
        beats = []
        while self.grid and (time := self._next_beat(self.grid)) <= now + self._lead:
            labels = self._numbering.number(time, self.grid)
            beats.append(LiveBeat(time, *labels, 60 / self.grid.period, self._confidence))
            self._last_beat = time
        return beats

    def tap(self, time: float, now: float) -> None:
        gap = time - self._taps[-1] if self._taps else math.inf
        if abs(gap) < 60 / BPM_LIMITS[1]:
            return  # A key that bounced.
        usual = self._taps[-1] - self._taps[-2] if len(self._taps) > 1 else gap
        if not 0 < gap <= LONGEST_BEAT:
            self._taps.clear()
        elif not _SHORTEST < gap / usual < _LONGEST:
            self._taps = deque([self._taps[-1]], self._taps.maxlen)
        self._taps.append(time)
        if len(self._taps) >= _TAPS_FOR_TEMPO and (bpm := fit_tempo(np.array(self._taps))):
            grid = LiveGrid(time, self.pulse.admit(60 / bpm))
        elif self.grid:
            grid = LiveGrid(time, self.grid.period)
        else:
            return
        self._now = self._last_heard = self._tap_supported = now
        self._move(grid)

    def mark_one(self, time: float) -> None:
        if self.grid:
            self._numbering.mark_one(self.grid.nearest(time), self.grid)

    def set_range(self, min_bpm: float, max_bpm: float, now: float) -> None:
        self.pulse.set_range(min_bpm, max_bpm)
        self._now, self._tap_supported = now, None
        if self.grid and not min_bpm <= 60 / self.grid.period <= max_bpm:
            self._move(self.pulse.best(None))

    def _next_grid(self, current: LiveGrid) -> LiveGrid:
        free = self.pulse.best(current)
        if self._tap_supported is None:
            return free
        tapped = self.pulse.following(current)
        if self.pulse.support(tapped, either_phase=True) > 0.3 * self.pulse.support(free):
            self._tap_supported = self._now
        if self._now - self._tap_supported < _TAP_PATIENCE_SECONDS:
            return tapped
        self._tap_supported = None
        return free

    def _adopt(self, grid: LiveGrid, activations: Activations, end: float) -> None:
        self._move(grid)
        self._numbering.hear(activations, end, grid)
        self._last_heard = self._now
        self._confidence = math.sqrt(self.pulse.support(grid) * self.pulse.tempo_agreement(grid))

    def _move(self, grid: LiveGrid) -> None:
        if not (self.grid and grid.continues(self.grid, self._now)):
            self._numbering.release(self._now)
        self.grid = grid

    def _hold(self, grid: LiveGrid) -> None:
        self._confidence *= 0.8
        meter = self._numbering.meter or 4
        if self._now - self._last_heard > _HELD_BARS * meter * grid.period + _HELD_EXTRA_SECONDS:
            self.grid = self._tap_supported = None
            self._last_beat, self._confidence = -math.inf, 0.0
            self._numbering.forget(self._now)

    def _next_beat(self, grid: LiveGrid) -> float:
        last, period = self._last_beat, grid.period
        if self._now - last > 2 * period:
            return grid.nearest(self._now + period / 2)
        time = grid.nearest(last + period)
        return max(self._now, min(max(time, last + _SHORTEST * period), last + _LONGEST * period))


def _presence(activations: Activations) -> float:
    """The chance that the last second has a beat."""
    assert activations.tempo is not None
    return 1 - float(activations.tempo[-_PRESENCE_STEPS:, -1].mean())
