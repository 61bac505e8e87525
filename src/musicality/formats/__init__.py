"""Reading and writing rhythms, one module for each format. See docs/formats.md."""

from musicality.formats.reading import ANNOTATION_SUFFIXES, read_beats
from musicality.formats.writing import FORMATS, format_rhythm, write_beats

__all__ = ["ANNOTATION_SUFFIXES", "FORMATS", "format_rhythm", "read_beats", "write_beats"]
