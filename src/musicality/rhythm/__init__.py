"""The records that the rest of the package passes around, and each musical rule once."""

from musicality.rhythm.hints import Hints
from musicality.rhythm.record import Doubt, Event, Rhythm
from musicality.rhythm.sections import Section

__all__ = ["Doubt", "Event", "Hints", "Rhythm", "Section"]
