"""The records that the rest of the package passes around, and each musical rule once."""

from musicality.rhythm.hints import Hints
from musicality.rhythm.pieces import Piece
from musicality.rhythm.record import Doubt, Event, Rhythm
from musicality.rhythm.sections import Section
from musicality.rhythm.segments import Segment

__all__ = ["Doubt", "Event", "Hints", "Piece", "Rhythm", "Section", "Segment"]
