"""What a user knows about one piece, for the decoder to obey."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from musicality.errors import InvalidValueError

BPM_LIMITS = (20.0, 500.0)
METER_LIMITS = (2, 16)


@dataclass(frozen=True, kw_only=True)
class Hints:
    """Facts about one piece. Each overrides the tracker's own setting."""

    bpm: float | None = None
    """The tempo, to within 10%."""
    min_bpm: float | None = None
    max_bpm: float | None = None
    meter: int | None = None
    """Beats in every bar."""
    steady: bool = False
    """One tempo from start to end: the beats are an even grid."""
    downbeats: Sequence[float] = ()
    """Times in seconds. The beat nearest each is a 1 of the bar."""
    count_ones: Sequence[float] = ()
    """Times in seconds. The beat nearest each is a 1 of the dancer's count, and so of the bar."""

    def __post_init__(self) -> None:
        for name in ("bpm", "min_bpm", "max_bpm"):
            if (bpm := getattr(self, name)) is not None:
                check_bpm(name, bpm)
        given = [bpm for bpm in (self.min_bpm, self.bpm, self.max_bpm) if bpm is not None]
        if given != sorted(given):
            raise InvalidValueError("min_bpm, bpm and max_bpm must be in that order")
        if self.meter is not None:
            check_meter(self.meter)
        for name in ("downbeats", "count_ones"):
            times = tuple(sorted(float(time) for time in getattr(self, name)))
            if not all(math.isfinite(time) and time >= 0 for time in times):
                raise InvalidValueError(f"{name} must be times in seconds, 0 or more")
            object.__setattr__(self, name, times)


def check_bpm(name: str, bpm: float) -> None:
    low, high = BPM_LIMITS
    if not low <= bpm <= high:
        raise InvalidValueError(f"{name} must be from {low:g} to {high:g}, not {bpm}")


def check_meter(meter: int) -> None:
    low, high = METER_LIMITS
    if meter not in range(low, high + 1):
        raise InvalidValueError(f"a meter must be from {low} to {high} beats, not {meter}")
