"""One song of a recording that may hold several, such as an album or a DJ's mix."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from musicality.errors import InvalidValueError


@dataclass(frozen=True)
class Piece:
    """One song, from `start` to `end` in seconds. Talk and applause lie between pieces.

    Example:
        >>> for piece in track("mix.mp3").pieces:
        ...     print(piece.start, piece.tempo)
    """

    start: float
    end: float
    tempo: float | None = None
    """Its prevailing tempo in BPM."""
    meter: int | None = None
    """Its prevailing number of beats in a bar."""
    confidence: float | None = None
    """The probability that it needs no major correction."""

    def __post_init__(self) -> None:
        numbers = (self.start, self.end, self.tempo or 0, self.meter or 0, self.confidence or 0)
        if not all(isinstance(n, int | float) and math.isfinite(n) for n in numbers):
            raise InvalidValueError("a piece's times, tempo, meter and confidence must be numbers")
        if not self.start < self.end:
            raise InvalidValueError(f"the piece at {self.start:g} s must end after it starts")


def check_order(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    """Give the pieces as a tuple, if each starts after the one before it has ended."""
    listed = tuple(pieces)
    if not all(isinstance(piece, Piece) for piece in listed):
        raise InvalidValueError("pieces must be Piece objects")
    for before, after in pairwise(listed):
        if after.start < before.end:
            raise InvalidValueError(
                f"two pieces overlap, or are out of order, at {after.start:g} s"
            )
    return listed
