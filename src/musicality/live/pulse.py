"""The even grid that best explains the last few seconds of the beat curve."""

from dataclasses import dataclass

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.network.activations import Activations
from musicality.network.features import FPS
from musicality.network.heads import TEMPO_BPMS

_FRAMES = 400
_BPM_STEP = 0.01
_CURVE_RENEWAL = 0.5
_TEMPO_RENEWAL = 0.2
_TEMPO_STEPS = 16
_MEMORY_SECONDS = 2.0
_EDGE_SECONDS = 0.1
# Scores are in natural-log units.
_BEAT_BONUS = 1.5
_TEMPO_WEIGHT = 2.0
_SAME_TEMPO_BONUS = 2.0
_SAME_PHASE_BONUS = 2.0
_INSISTENCE = 1000.0

_SAME_TEMPO = 0.08  # In the log of the period.
_SAME_PHASE = 0.15  # In beats.
_FIT_MEMORIES = (5.0, 2.0, 1.0)
_STEADY_ERROR = 0.008
_PERIOD_PRIOR = 0.1


@dataclass(frozen=True)
class LiveGrid:
    """Beats `period` seconds apart, one of them at `anchor`."""

    anchor: float
    period: float

    def nearest(self, time: float) -> float:
        return self.anchor + round((time - self.anchor) / self.period) * self.period

    def continues(self, other: "LiveGrid", time: float) -> bool:
        """Whether the two are the same pulse around `time`."""
        beat = self.nearest(time)
        return bool(
            abs(np.log(self.period / other.period)) < 2 * _SAME_TEMPO
            and abs(other.nearest(beat) - beat) < 2 * _SAME_PHASE * self.period
        )


class Pulse:
    """Averages what successive windows say of each moment, and lays a grid on the result."""

    def __init__(self, min_bpm: float, max_bpm: float) -> None:
        self._curve = np.zeros(_FRAMES)
        """The beat curve by age: the latest frame is first."""
        self._tempo = np.zeros(len(TEMPO_BPMS))
        self._end = 0.0
        ages = np.arange(_FRAMES) / FPS
        # The network is least sure of its last frames, where it cannot hear what follows.
        self._trust = 1 - np.exp(-(ages + 0.5 / FPS) / _EDGE_SECONDS)
        self._weights = self._trust * np.exp(-ages / _MEMORY_SECONDS)
        self.set_range(min_bpm, max_bpm)

    def set_range(self, min_bpm: float, max_bpm: float) -> None:
        """List every grid in the range: a period, and the age of its latest beat."""
        self._limits = 60 / max_bpm, 60 / min_bpm
        self._periods = np.geomspace(*self._limits, 2 + int(np.log(max_bpm / min_bpm) / _BPM_STEP))
        phases = np.ceil(self._periods * FPS).astype(np.int64)
        self._period_of = np.repeat(np.arange(len(phases)), phases)
        self._age_of = np.concatenate([np.arange(count) for count in phases])
        back = np.arange(_FRAMES / FPS / self._limits[0] + 1)
        frames = np.rint(
            self._age_of[:, None] + np.outer(self._periods[self._period_of] * FPS, back)
        )
        inside = frames < _FRAMES
        self._teeth: Ints = frames[inside].astype(np.int64)
        self._first_teeth = np.cumsum(inside.sum(axis=1)) - inside.sum(axis=1)

    def admit(self, period: float) -> float:
        """Widen the range, if need be, to hold a tapped period."""
        shortest, longest = self._limits
        if not shortest <= period <= longest:
            self.set_range(60 / max(longest, 1.1 * period), 60 / min(shortest, period / 1.1))
        return period

    def hear(self, activations: Activations, end: float) -> None:
        """Take in a window whose last frame is at `end`."""
        fresh = activations.beat[::-1][:_FRAMES]
        moved = min(round((end - self._end) * FPS), len(fresh))
        curve = np.zeros(_FRAMES)
        curve[: len(fresh)] = fresh
        overlap = curve[moved : len(fresh)]
        kept = (1 - _CURVE_RENEWAL) * self._trust[: len(overlap)]
        overlap += kept * (self._curve[: len(overlap)] - overlap)
        self._curve, self._end = curve, end
        if activations.tempo is not None:
            tempo = activations.tempo[-_TEMPO_STEPS:, :-1].mean(axis=0)
            self._tempo += _TEMPO_RENEWAL * (tempo - self._tempo)

    def best(self, current: LiveGrid | None) -> LiveGrid:
        """The best grid. One that continues `current` is favoured."""
        return self._search(self._curve, current, 1.0)

    def following(self, tapped: LiveGrid) -> LiveGrid:
        """The best grid that continues a tapped one, be it on the beats heard or between them."""
        return self._search(self._either_phase(tapped), tapped, _INSISTENCE)

    def support(self, grid: LiveGrid, *, either_phase: bool = False) -> float:
        """The mean height of the curve at the grid's recent beats."""
        frames, heights = self._peaks(
            self._either_phase(grid) if either_phase else self._curve, grid
        )
        return float(np.average(heights, weights=self._weights[frames]))

    def tempo_agreement(self, grid: LiveGrid) -> float:
        """The share of the network's belief about tempo that is near the grid's."""
        near = np.abs(np.log(TEMPO_BPMS * grid.period / 60)) < _SAME_TEMPO
        return float(self._tempo[near].sum() / (self._tempo.sum() + 1e-9))

    def _either_phase(self, grid: LiveGrid) -> Floats:
        ages = np.arange(_FRAMES)
        between = np.interp(ages + grid.period * FPS / 2, ages, self._curve, right=0)
        return np.maximum(self._curve, 0.8 * between)

    def _search(self, curve: Floats, current: LiveGrid | None, loyalty: float) -> LiveGrid:
        evidence = self._weights * (np.log((curve + 0.01) / (1.1 - curve)) + _BEAT_BONUS)
        scores = np.add.reduceat(evidence[self._teeth], self._first_teeth)
        scores += self._tempo_scores()[self._period_of]
        if current is not None:
            change = np.log(self._periods / current.period) / _SAME_TEMPO
            same_tempo = np.exp(-0.5 * change**2)[self._period_of]
            beats = (self._end - self._age_of / FPS - current.anchor) / current.period
            same_phase = np.exp(-0.5 * ((beats - np.rint(beats)) / _SAME_PHASE) ** 2)
            scores += loyalty * same_tempo * (_SAME_TEMPO_BONUS + _SAME_PHASE_BONUS * same_phase)
        best = scores.argmax()
        period = float(self._periods[self._period_of[best]])
        return self._fitted(curve, LiveGrid(self._end - float(self._age_of[best]) / FPS, period))

    def _tempo_scores(self) -> Floats:
        """Half and double the tempo heard keep a little credit, for a range that excludes it."""
        bpms = np.log(np.outer([1, 2, 0.5], 60 / self._periods))
        beliefs = np.interp(bpms, np.log(TEMPO_BPMS), self._tempo, 0, 0)
        return _TEMPO_WEIGHT * np.log(beliefs[0] + 0.02 * (beliefs[1] + beliefs[2]) + 0.001)

    def _peaks(self, curve: Floats, grid: LiveGrid) -> tuple[Ints, Floats]:
        """The frame and height of the curve's top around each beat, the latest first."""
        period = grid.period * FPS
        places = np.arange((self._end - grid.anchor) * FPS % period, _FRAMES - 1, period)
        reach = max(1, round(_SAME_PHASE * period))
        around = np.rint(places).astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
        around = around.clip(0, _FRAMES - 1)
        frames = around[np.arange(len(around)), curve[around].argmax(axis=1)]
        return frames, curve[frames]

    def _fitted(self, curve: Floats, grid: LiveGrid) -> LiveGrid:
        """A line through the peaks: a long one where they are steady, else a short one."""
        frames, heights = self._peaks(curve, grid)
        around = frames[:, None] + np.arange(-2, 3)
        mass = curve.take(around, mode="clip") ** 2 + 1e-9
        ages = (around * mass).sum(axis=1) / mass.sum(axis=1) / FPS
        index = np.rint((self._end - ages - grid.anchor) / grid.period)
        errors = self._end - ages - grid.anchor - index * grid.period
        design = np.column_stack([np.ones(len(index)), index])
        # With no peaks to go by, the grid stays as it is.
        prior = np.diag([0.01, _PERIOD_PRIOR])
        for memory in _FIT_MEMORIES:
            weights = heights**2 * self._trust[frames] * np.exp((ages[0] - ages) / memory) + 1e-9
            weighted = design.T * weights
            line = np.linalg.solve(weighted @ design + prior, weighted @ errors)
            if np.average((errors - design @ line) ** 2, weights=weights) < _STEADY_ERROR**2:
                break
        return LiveGrid(
            grid.anchor + float(line[0]), float(np.clip(grid.period + line[1], *self._limits))
        )
