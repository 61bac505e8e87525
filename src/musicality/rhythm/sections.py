"""A section of a song, such as a verse or a drop."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

from musicality.errors import InvalidValueError


@dataclass(frozen=True)
class Section:
    start: float
    end: float
    label: str = ""
    """A letter that repeats when the music does. A person's label may be any text."""
    bars: int = 0
    """0 if unknown."""
    loudness: float | None = None
    """In dB, relative to the whole song."""

    def __post_init__(self) -> None:
        numbers = (self.start, self.end, self.bars, self.loudness or 0)
        if not all(isinstance(n, int | float) and math.isfinite(n) for n in numbers):
            raise InvalidValueError("a section's start, end, bars and loudness must be numbers")
        if not self.start < self.end:
            raise InvalidValueError(f"the section at {self.start:g} s must end after it starts")
        if not isinstance(self.label, str) or self.bars < 0 or self.bars % 1:
            raise InvalidValueError("a section needs text as its label, and a whole number of bars")


def in_order(sections: Iterable[Section]) -> tuple[Section, ...]:
    """Sorted by time, and checked for overlaps."""
    listed = tuple(sections)
    if not all(isinstance(section, Section) for section in listed):
        raise InvalidValueError("sections must be Section objects")
    ordered = tuple(sorted(listed, key=lambda section: section.start))
    for before, after in pairwise(ordered):
        if after.start < before.end:
            raise InvalidValueError(f"two sections overlap at {after.start:g} s")
    return ordered


def letter(number: int) -> str:
    """A for 0, B for 1; after Z comes AA."""
    rounds, place = divmod(number, len(ascii_uppercase))
    return (letter(rounds - 1) if rounds else "") + ascii_uppercase[place]
