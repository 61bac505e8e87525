"""The result of tracking, or an annotation: beats with their bar positions and counts."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from musicality.arrays import Floats, Ints
from musicality.errors import InvalidValueError


class Event(TypedDict):
    time: float
    beat_in_bar: int | None


@dataclass(frozen=True, init=False, eq=False)
class Rhythm:
    """Beat times in seconds, each with its place in the bar and its dancer's count (0: unknown)."""

    beats: Floats
    positions: Ints
    counts: Ints
    confidence: float | None

    def __init__(
        self,
        beats: ArrayLike = (),
        positions: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        confidence: float | None = None,
    ) -> None:
        times = np.array(beats, dtype=np.float64)
        if times.ndim != 1 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
            raise InvalidValueError("beats must be a list of finite, increasing times")
        if confidence is not None and not 0 <= confidence <= 1:
            raise InvalidValueError("confidence must be between 0 and 1")
        object.__setattr__(self, "beats", _read_only(times))
        object.__setattr__(self, "positions", _labels("positions", positions, len(times)))
        object.__setattr__(self, "counts", _labels("counts", counts, len(times)))
        object.__setattr__(self, "confidence", None if confidence is None else float(confidence))

    @property
    def downbeats(self) -> Floats:
        """The beats at position 1."""
        return _read_only(self.beats[self.positions == 1])

    @property
    def tempo(self) -> float | None:
        """The prevailing tempo in BPM, or `None` with fewer than two beats."""
        return fit_tempo(self.beats)

    def events(self, group_size: int = 4) -> list[Event]:
        """An event list, labelled by bar position, or by count if `group_size` is 8."""
        labels = self.counts if group_size == 8 else self.positions
        return [
            {"time": time, "beat_in_bar": label or None}
            for time, label in zip(self.beats.tolist(), labels.tolist(), strict=True)
        ]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rhythm):
            return NotImplemented
        return (
            np.array_equal(self.beats, other.beats)
            and np.array_equal(self.positions, other.positions)
            and np.array_equal(self.counts, other.counts)
            and self.confidence == other.confidence
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a copy from a worker process is read-only too.
        return Rhythm, (self.beats, self.positions, self.counts, self.confidence)


def fit_tempo(beats: Floats) -> float | None:
    """BPM from one slope, fitted through every run of beats near the median interval.

    Runs are fitted apart, so that a pause or a passage at another tempo does not pull the line.
    """
    if len(beats) < 2:
        return None
    intervals = np.diff(beats)
    typical = np.sort(intervals)[len(intervals) // 2]
    run = np.concatenate([[0], np.cumsum(np.abs(np.log(intervals / typical)) > 0.15)])
    index = np.arange(len(beats), dtype=np.float64)
    index -= (np.bincount(run, index) / np.bincount(run))[run]
    return float(60 * np.sum(index * index) / np.sum(index * beats))


def bar_lengths(positions: Ints) -> Ints:
    """For each beat, the length of the bar (or count cycle) it is in; 0 where it has no label.

    The last bar may be cut off by the end, so it is taken to be no shorter than the one before.
    """
    if len(positions) == 0:
        return np.zeros(0, np.int64)
    starts = np.flatnonzero(np.concatenate([[True], np.diff(positions) <= 0]))
    lengths = np.maximum.reduceat(positions, starts)
    lengths[-1] = lengths[-2:].max()
    return np.where(positions > 0, np.repeat(lengths, np.diff(starts, append=len(positions))), 0)


def positions_from_counts(counts: Ints) -> Ints:
    """Bar positions implied by dancers' counts: bars of 3 under a count to 6, else bars of 4."""
    meter = 3 if len(counts) and counts.max() == 6 else 4
    return np.where(counts > 0, (counts - 1) % meter + 1, 0)


def _labels(name: str, values: ArrayLike | None, length: int) -> Ints:
    given = np.zeros(length) if values is None else np.asarray(values, dtype=np.float64)
    if given.shape != (length,):
        raise InvalidValueError(f"{name} must have one value for each of the {length} beats")
    if not ((given >= 0) & (given < 2**31) & (given == np.round(given))).all():
        raise InvalidValueError(f"{name} must be whole numbers, 0 or more")
    return _read_only(given.astype(np.int64))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
