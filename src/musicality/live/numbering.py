"""The bar position and count of the beat to come, from evidence gathered over many windows."""

from collections.abc import Iterable

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.live.pulse import Grid
from musicality.network.activations import Activations
from musicality.network.heads import BAR_CLASSES
from musicality.rhythm.counts import count_length

_SPAN_SECONDS = 8.0
_MEMORY_SECONDS = 6.0
_EDGE_SECONDS = 0.3
_BAR_RENEWAL = 0.03
_COUNT_RENEWAL = 0.02
# Scores are natural-log probabilities for each beat.
_FLOOR = 0.02
_RARITY = {4: 0.0, 3: 0.05}
_RARE = 0.25
_METER_WEIGHT = 0.15
_BAR_MARGIN = 0.02
_COUNT_MARGIN = 0.1

_CLASS_METER, _CLASS_POSITION = np.array(BAR_CLASSES).T


class Numbering:
    """A state is a meter with a count, which implies a position."""

    def __init__(self, meters: Iterable[int]) -> None:
        states = [(m, c) for m in sorted(set(meters)) for c in range(int(count_length(m)))]
        self._meter, self._count = np.array(states).T
        self._position = self._count % self._meter
        self._rarity = np.array([_RARITY.get(meter, _RARE) for meter, _ in states])
        self.forget()

    def forget(self) -> None:
        self._scores = np.zeros((2, len(self._meter)))
        """Of bars, and of counts."""
        self._state: int | None = None
        self._marked = False
        self._beat = 0.0
        """The time of the beat that the scores and the state are about."""

    def move_to(self, beat: float, grid: Grid) -> None:
        """Count on to the beat at this time."""
        origins = self._after(round((self._beat - beat) / grid.period))
        self._scores = self._scores[:, origins]
        if self._state is not None:
            self._state = int(np.flatnonzero(origins == self._state)[0])
        self._beat = beat

    def release(self) -> None:
        """The pulse is another, so what was known of its bars is worth little."""
        self._scores *= 0.3
        self._marked = False

    def mark_one(self, beat: float, grid: Grid) -> None:
        """Make this beat the 1 of the bar and of the count, whatever is heard."""
        self.move_to(beat, grid)
        meter = self._meter[self._rarity.argmin() if self._state is None else self._state]
        self._state = int(np.flatnonzero(self._meter == meter)[0])
        self._marked = True

    def hear(self, activations: Activations, end: float, grid: Grid) -> None:
        """Take in a window whose last frame is at `end`."""
        self.move_to(grid.nearest(end), grid)
        steps = -np.arange(int(_SPAN_SECONDS / grid.period))
        ages = end - self._beat - steps * grid.period
        frames = len(activations.beat) - 1 - np.rint(ages * activations.fps).astype(np.int64)
        heard = (ages > 0) & (frames >= 0)
        if activations.downbeat is None or not heard.any():
            return
        ages, frames, states = ages[heard], frames[heard], self._after(steps[heard, None])
        weights = np.exp(-ages / _MEMORY_SECONDS) * (1 - np.exp(-ages / _EDGE_SECONDS))
        evidence = (
            self._bar_evidence(activations, frames),
            self._count_evidence(activations, frames),
        )
        renewals = _BAR_RENEWAL, _COUNT_RENEWAL
        for scores, by_beat, renewal in zip(self._scores, evidence, renewals, strict=True):
            fresh = np.average(np.take_along_axis(by_beat, states, 1), axis=0, weights=weights)
            scores += renewal * (fresh - scores)
        if not self._marked:
            self._choose()

    def label(self) -> tuple[int, int, int]:
        """The position, count and meter of the beat that was moved to; 0 where unknown."""
        if (state := self._state) is None:
            return 0, 0, 0
        return int(self._position[state]) + 1, int(self._count[state]) + 1, int(self._meter[state])

    def _after(self, beats: int | Ints) -> Ints:
        """What each state turns into in so many beats."""
        first = np.arange(len(self._count)) - self._count
        return first + (self._count + beats) % count_length(self._meter)

    def _choose(self) -> None:
        """The running numbering stays unless another is clearly better."""
        bars, counts = self._scores.copy()
        if self._state is not None:
            bars[self._state] += _BAR_MARGIN
            counts[self._state] += _COUNT_MARGIN
        best = bars.argmax()
        same_bar = (self._meter == self._meter[best]) & (self._position == self._position[best])
        self._state = int(np.where(same_bar, counts, -np.inf).argmax())

    def _bar_evidence(self, activations: Activations, frames: Ints) -> Floats:
        """(beats, states): whether each is a 1, and which place it has in a bar of each length."""
        assert activations.downbeat is not None
        ones = activations.downbeat[frames] / (activations.beat[frames] + 1e-9)
        evidence = _either(ones, self._position == 0) - self._rarity
        if activations.bar is not None:
            classes = activations.bar[frames] + _FLOOR / 4
            in_meter = _CLASS_METER[:, None] == self._meter
            meter = classes @ in_meter + 1e-3
            place = classes @ (in_meter & (_CLASS_POSITION[:, None] == self._position + 1))
            evidence += np.log(self._meter * place / meter + _FLOOR) + _METER_WEIGHT * np.log(meter)
        return evidence

    def _count_evidence(self, activations: Activations, frames: Ints) -> Floats:
        if activations.first_bar is not None:
            return _either(activations.first_bar[frames], self._count < self._meter)
        return np.zeros((len(frames), len(self._count)))


def _either(chances: Floats, marked: np.ndarray) -> Floats:
    return np.log(np.where(marked, chances[:, None], 1 - chances[:, None]) + _FLOOR)
