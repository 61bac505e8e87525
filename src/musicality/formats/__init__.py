"""Reading and writing rhythms, one module for each format. See docs/formats.md."""

from typing import TYPE_CHECKING, Any

from musicality.formats.reading import ANNOTATION_SUFFIXES, read_beats
from musicality.formats.writing import FORMATS, format_rhythm, write_beats

if TYPE_CHECKING:
    from musicality.formats.collection import write_rekordbox

__all__ = [
    "ANNOTATION_SUFFIXES",
    "FORMATS",
    "format_rhythm",
    "read_beats",
    "write_beats",
    "write_rekordbox",
]


def __getattr__(name: str) -> Any:
    if name != "write_rekordbox":
        raise AttributeError(f"module 'musicality.formats' has no attribute {name!r}")
    from musicality.formats.collection import write_rekordbox  # Loads the XML parser.

    return write_rekordbox
