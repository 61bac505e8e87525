"""What a user knows about one piece, for the decoder to obey."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from musicality.errors import InvalidValueError
from musicality.rhythm.bars import check_meter
from musicality.rhythm.sections import Section, in_order
from musicality.rhythm.tempo import check_bpm

_TEMPI = ("bpm", "exact_bpm", "min_bpm", "max_bpm")
_TIMES = ("beats", "downbeats", "count_ones")


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What you know about one piece. The tracker obeys each hint, even against its own limits.

    An exact tempo, a meter and one downbeat are enough for any song that was made to a click.

    Example:
        >>> Hints(exact_bpm=128, meter=4, downbeats=[12.4]).to_dict()
        {'exact_bpm': 128, 'meter': 4, 'downbeats': [12.4]}
    """

    bpm: float | None = None
    """The tempo, to within 10%."""
    exact_bpm: float | None = None
    """The beats are an even grid at just this tempo."""
    min_bpm: float | None = None
    """The slowest that the tempo may be. Slower music is counted at double its tempo."""
    max_bpm: float | None = None
    """The fastest. Faster music is counted at half its tempo."""
    meter: int | None = None
    """Beats in every bar."""
    steady: bool = False
    """One tempo from start to end: the beats are an even grid."""
    loop: bool = False
    """The file is a loop: it starts on a 1, and holds whole bars at one tempo."""
    piece_bpms: Sequence[tuple[float, float]] = ()
    """Pairs of a time in seconds and a tempo. Each is `bpm` for the piece that plays then."""
    beats: Sequence[float] = ()
    """Times in seconds. A beat falls at each, to within a tap's error."""
    downbeats: Sequence[float] = ()
    """Times in seconds. The beat nearest each is a 1 of the bar."""
    count_ones: Sequence[float] = ()
    """Times in seconds. The beat nearest each is a 1 of the dancer's count, and so of the bar."""
    sections: Sequence[Section] = ()
    """The song's sections. The beat nearest the start of each is a 1 of the count."""

    def __post_init__(self) -> None:
        for name in _TEMPI:
            if (bpm := getattr(self, name)) is not None:
                check_bpm(name, bpm)
        for name in ("bpm", "exact_bpm"):
            given = [b for b in (self.min_bpm, getattr(self, name), self.max_bpm) if b is not None]
            if given != sorted(given):
                raise InvalidValueError(f"min_bpm, {name} and max_bpm must be in that order")
        if self.meter is not None:
            check_meter(self.meter)
        for name in _TIMES:
            times = tuple(sorted(float(time) for time in getattr(self, name)))
            if not all(math.isfinite(time) and time >= 0 for time in times):
                raise InvalidValueError(f"{name} must be times in seconds, 0 or more")
            object.__setattr__(self, name, times)
        pairs = tuple(sorted((float(time), float(bpm)) for time, bpm in self.piece_bpms))
        for time, bpm in pairs:
            check_bpm("a piece's tempo", bpm)
            if not 0 <= time < math.inf:
                raise InvalidValueError("a piece's tempo needs a time in seconds, 0 or more")
        object.__setattr__(self, "piece_bpms", pairs)
        object.__setattr__(self, "sections", in_order(self.sections))

    def to_dict(self) -> dict[str, Any]:
        """The hints that are set, as JSON holds them."""
        return {name: _as_lists(value) for name, value in asdict(self).items() if value}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Hints":
        """The reverse of `to_dict`. Keys from a later release are passed over."""
        try:
            known = {f.name: content[f.name] for f in fields(cls) if f.name in content}
            known["sections"] = [Section(**entry) for entry in known.get("sections", ())]
            return cls(**known)
        except InvalidValueError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidValueError("hints must hold tempi, a meter and lists of times") from error


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, tuple) else value
