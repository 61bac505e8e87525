"""One track of a dataset. Its files are read only when they are asked for."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from musicality.datasets.meta import CLEARED, SHARED_KEYS, Meta, read_meta
from musicality.errors import MusicalityError
from musicality.formats.options import ReadOptions
from musicality.formats.reading import read_with_sidecars
from musicality.rhythm import Rhythm


@dataclass(frozen=True)
class Track:
    """One song of a dataset. It may lack its audio or its annotation.

    Example:
        >>> track = open_dataset("tango").tracks[0]
        >>> track.meta.artist, track.read().tempo
    """

    id: str
    """The file's name without its suffix, after any sub-folders: `tango/la cumparsita`."""
    audio: Path | None = None
    annotation: Path | None = None
    _counts: Path | None = field(default=None, repr=False)
    _metas: tuple[Path, ...] = field(default=(), repr=False)
    """The annotation's own metadata first, then any that describes the same recording."""
    _rival: Path | None = field(default=None, repr=False)
    """Another annotation with as good a claim to this id."""
    _column: str | None = field(default=None, repr=False)

    @cached_property
    def meta(self) -> Meta:
        """The artist, tags and state from the track's metadata files, or the defaults."""

        metas = [read_meta(path) for path in self._metas]
        own = metas[0] if metas else Meta()
        if metas and self.annotation and self._metas[0].parent != self.annotation.parent:
            own = replace(own, annotator="", notes="", state="checked")
        for other in metas[1:]:
            lacking = (key for key in SHARED_KEYS if not getattr(own, key))
            taken = (key for key in lacking if key not in str(own.extra.get(CLEARED)))
            own = replace(own, **{key: getattr(other, key) for key in taken})
        return own

    @property
    def group(self) -> str:
        """What a split keeps together: the artist, else the song, else this track alone."""
        return self.meta.artist or self.meta.song or self.id

    def read(self, **options: Any) -> Rhythm:
        """Read the annotation.

        Args:
            **options: Those of `read_beats`.

        Returns:
            The beats, with the counts and sections that lie beside them.
        """
        if self.annotation is None:
            raise MusicalityError(f"{self.audio or self.id}: has no annotation")
        if self._rival is not None:
            raise MusicalityError(
                f"{self.annotation} and {self._rival} both annotate '{self.id}': move or rename one"
            )
        if self._counts is None and self._column == "counts":
            options = {"column": "counts", **options}
        return read_with_sidecars(self.annotation, ReadOptions(**options), self._counts)
