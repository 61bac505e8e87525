"""The grid that the next beat is expected on, from the offline decoder's beats and grids."""

import math
from dataclasses import replace

import numpy as np

from musicality.arrays import Floats
from musicality.network.features import FPS
from musicality.network.heads import POOLING
from musicality.postprocess.beats import find_beats
from musicality.postprocess.constants import SAME_TEMPO
from musicality.postprocess.constraints import Limits
from musicality.postprocess.evidence import Evidence, tempo_scores
from musicality.postprocess.grids import ON_GRID_SECONDS, explain_beats, find_stretches
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.grids import Grid, fit_grid

_DECODED_STEPS, _TEMPO_STEPS = 100, 16  # 16 s and 2.5 s.
_TEMPO_RANGE = 1.35  # Either way. It is under half an octave, so that the beats keep one level.
_LEVEL_SECONDS = 12.0, 60.0  # From when a song's level is held, and for how long without it.
_LOYALTY, _LOYALTY_ONCE_HELD = 0.05, 0.25
"""The share of its activation that an off-beat loses: enough to break a tie, and more once the
song's tempo has held."""
_RECENT_BEATS, _CLICK_BEATS, _KEPT_BEATS = 8, 16, 192
_FADING = 0.7  # A played beat's weight in the tempo, against that of the next.
_CLARITY_SECONDS = 2.0  # How soon a beat stops counting towards the clarity.
_NEAR_SECONDS = 0.08  # How far players stray from their click.
_MOST_MISSES = 2.5  # Clear beats, of the recent ones.
_CLICK_CREDIT = (0, 36), (-4, 5)
"""Seconds for which a click has held, and the log odds that this adds in its favour."""
_CLICK_SLACK = (10, 60), (0.01, 0.06)
"""The same, and the seconds by which beats may then lead or lag it before the clock follows them.
A band can pass for a click for a while."""


class Pulse:
    """Remembers a song's beats, its metrical level, and the click that it keeps to, if any."""

    def __init__(self, limits: Limits, settings: DecoderSettings) -> None:
        self.limits, self._settings = limits, settings
        # A clock must predict the next beat, so it follows no rubato.
        self._steady = settings.for_one_pass().replace(sure_beat_weight=0, rubato_weight=0)
        self._level = self._level_seconds = 0.0
        """The song's tempo, and for how much longer it has had that tempo than not."""
        self.forget_beats()

    @property
    def has_held(self) -> bool:
        """Whether the song has kept one tempo for long enough to be believed."""
        return self._level_seconds > _LEVEL_SECONDS[0]

    def forget_beats(self) -> None:
        self.beats: Floats = np.zeros(0)
        self._strengths: Floats = np.zeros(0)
        self.click: Grid | None = None
        self._click_start = 0.0
        self.is_locked = False
        """Whether `fit` last gave the click itself."""

    def decode(self, evidence: Evidence, start: float, tapped: Grid | None) -> float:
        """Find the latest beats, in evidence that begins at `start`. Returns how clear they are."""
        curve = evidence.activations.beat
        if len(self.beats):
            times = start + np.arange(len(curve)) / FPS
            places = np.interp(times, self.beats, np.arange(len(self.beats)))
            loyalty = _LOYALTY_ONCE_HELD if self.has_held else _LOYALTY
            curve = curve * (1 - loyalty * np.sin(np.pi * places) ** 2)
        steered = Evidence(replace(evidence.activations, beat=curve))
        span = slice(max(0, len(curve) - _DECODED_STEPS * POOLING), len(curve))
        bpms = self._tempo_range(evidence, tapped)
        if len(beats := find_beats(steered, [span], bpms, self._steady)[0]) < 2:
            return 0.0
        kept = self.beats < start + min(span.start / FPS, beats[0] - 30 / bpms[0])
        self.beats = np.append(self.beats[kept], start + beats)[-_KEPT_BEATS:]
        self._strengths = np.append(self._strengths[kept], evidence.beat(beats))[-_KEPT_BEATS:]
        recent = beats[-_RECENT_BEATS:]
        agreement = sum(evidence.tempo_agreement(recent, speed) for speed in (0.5, 1, 2))
        weights = np.exp((recent - recent[-1]) / _CLARITY_SECONDS)
        return math.sqrt(np.average(evidence.beat(recent) * agreement, weights=weights))

    def fit(self) -> Grid:
        """The song's click while the last few beats keep to it, or else a line through them."""
        self._update_click()
        places = np.arange(-len(self.beats), 0)[-_RECENT_BEATS:]
        beats, weights = self.beats[places], _FADING**-places * (self._strengths[places] + 0.01)
        if click := self.click:
            errors = ((2 * click.places(beats) + 0.5) % 1 - 0.5) * click.period / 2
            allowed = np.interp(beats[-1] - self._click_start, *_CLICK_SLACK)
            self.is_locked = bool(abs(np.average(errors, weights=weights)) < allowed)
            if self.is_locked:
                return click
            # The click still says which are beats and which are off-beats.
            beats = click.nearest(beats[-1]) + (places + 1) * click.period + errors
        self.is_locked = False
        return fit_grid(places.astype(np.float64), beats, weights)

    def _update_click(self) -> None:
        beats, strengths = self.beats, self._strengths
        if not self.click:
            searched = slice(-3 * _CLICK_BEATS, None)
            last = find_stretches(beats[searched], strengths[searched], self._settings)[-1]
            if last.stop - last.first >= _CLICK_BEATS:
                self.click, self._click_start = last.grid, beats[searched][last.first]
        since = beats >= self._click_start
        self.click = self.click and refit_click(
            self.click, beats[since], strengths[since], self._settings
        )

    def strays_from(self, grid: Grid | None) -> bool:
        """Whether the clock has the tempo that this song has held, and the last beats do not."""
        if not grid or not self.has_held or len(self.beats) < 3:
            return False
        recent = 60 / np.diff(self.beats[-3:]).mean()
        return bool(abs(self._level / grid.bpm - 1) < SAME_TEMPO < abs(self._level / recent - 1))

    def vote_on_level(self, grid: Grid | None, seconds: float) -> None:
        """The clock has run on this grid for so long, or has stood still."""
        agrees = grid is not None and abs(self._level / grid.bpm - 1) < SAME_TEMPO
        votes = self._level_seconds + (seconds if agrees else -seconds)
        self._level_seconds = min(max(votes, 0), _LEVEL_SECONDS[1])
        if grid and (agrees or votes < 0):
            self._level = grid.bpm

    def _tempo_range(self, evidence: Evidence, tapped: Grid | None) -> tuple[float, float]:
        """The last seconds give the tempo, or taps do. The song gives its octave."""
        low, high, tempo = self.limits.min_bpm, self.limits.max_bpm, evidence.activations.tempo
        assert tempo is not None
        if tapped:  # Taps outrank the range.
            low, high = min(low, tapped.bpm / 1.1), max(high, tapped.bpm * 1.1)
        bpms = np.geomspace(low, high, 100)
        means = [tempo[-steps:].mean(axis=0) for steps in (_TEMPO_STEPS, _DECODED_STEPS)]
        recent, song = tempo_scores(np.array(means), bpms)
        if self.has_held:
            song += np.ptp(song) * (np.abs(self._level / bpms - 1) < SAME_TEMPO)
        octaves = np.log2(bpms / (tapped.bpm if tapped else bpms[recent.argmax()]))
        is_octave = np.abs(octaves - np.rint(octaves)) < SAME_TEMPO
        bpm = bpms[np.where(is_octave, song, -np.inf).argmax()]
        return max(low, bpm / _TEMPO_RANGE), min(high, bpm * _TEMPO_RANGE)


def refit_click(
    click: Grid, beats: Floats, strengths: Floats, settings: DecoderSettings
) -> Grid | None:
    """The click, fitted to the beats since it began; or `None` if the music has left it.

    Off-beats count as on it, so that a syncopated passage does not move the clock.
    """
    places = np.rint(2 * click.places(beats)) / 2
    is_off_beat = places % 1 > 0
    errors = np.abs(click.places(beats) - places) * click.period
    on = errors < np.where(is_off_beat, ON_GRID_SECONDS, _NEAR_SECONDS)
    misses = (strengths**3 * ~on)[-_RECENT_BEATS:].sum()
    if on.sum() < _RECENT_BEATS or misses > _MOST_MISSES or np.median(np.diff(places)) != 1:
        return None
    places -= 0.5 * (strengths @ (is_off_beat - 0.5) > 0)
    segment, odds = explain_beats(beats, strengths**2, np.where(on, places, np.nan), settings)
    return segment.grid if odds + np.interp(np.ptp(beats), *_CLICK_CREDIT) > 0 else None
