"""One track of a dataset. Its files are read only when they are asked for."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from musicality.datasets.meta import Meta, read_meta
from musicality.errors import MusicalityError, MusicalityWarning
from musicality.formats import read_beats
from musicality.rhythm import Rhythm
from musicality.rhythm.counts import positions_from_counts
from musicality.rhythm.tempo import nearest_beats

COUNTS_SUFFIX = ".counts"
# Wide enough for a beat nudged in another program, and under half a beat at any tempo.
_SAME_BEAT_SECONDS = 0.05


@dataclass(frozen=True)
class Track:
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
        metas = [read_meta(path) for path in self._metas]
        own = metas[0] if metas else Meta()
        if metas and self.annotation and self._metas[0].parent != self.annotation.parent:
            own = replace(own, annotator="", notes="", state="checked")
        for other in metas[1:]:
            own = replace(
                own,
                artist=own.artist or other.artist,
                song=own.song or other.song,
                tags=own.tags or other.tags,
            )
        return own

    @property
    def group(self) -> str:
        """What a split keeps together: the artist, else the song, else this track alone."""
        return self.meta.artist or self.meta.song or self.id

    def read(self, **options: Any) -> Rhythm:
        """The annotation, with its counts. `options` are those of `read_beats`."""
        if self.annotation is None:
            raise MusicalityError(f"{self.audio or self.id}: has no annotation")
        if self._rival is not None:
            raise MusicalityError(
                f"{self.annotation} and {self._rival} both annotate '{self.id}': move or rename one"
            )
        if self._counts is not None:
            return _with_counts(read_beats(self.annotation, **options), self._counts)
        if self._column == "counts":
            options = {"column": "counts", **options}
        return read_beats(self.annotation, **options)


def _with_counts(rhythm: Rhythm, path: Path) -> Rhythm:
    """Counts are matched by time, since the beats may have been edited without them."""
    counted = read_beats(path, column="counts")
    if not len(counted.beats) or not len(rhythm.beats):
        return rhythm
    nearest = nearest_beats(counted.beats, rhythm.beats)
    matched = np.abs(counted.beats[nearest] - rhythm.beats) <= _SAME_BEAT_SECONDS
    if strays := len(counted.beats) - len(np.unique(nearest[matched])):
        message = f"{path}: left out {strays} of {len(counted.beats)} counts that are on no beat"
        warnings.warn(message, MusicalityWarning, stacklevel=3)
    counts = np.where(matched, counted.counts[nearest], 0)
    positions = rhythm.positions if rhythm.positions.any() else positions_from_counts(counts)
    return rhythm.replace(positions=positions, counts=counts)
