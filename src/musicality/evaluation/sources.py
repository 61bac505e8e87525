"""Opening a file or a folder as tracks, and reading references from them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from musicality.audio import AUDIO_SUFFIXES
from musicality.datasets import Track, open_dataset
from musicality.datasets.layout import ANNOTATIONS
from musicality.datasets.splits import read_part
from musicality.datasets.track import COUNTS_SUFFIX, _with_counts
from musicality.errors import InvalidValueError, MusicalityError
from musicality.evaluation.pairing import track_names
from musicality.formats import read_beats
from musicality.rhythm import Rhythm

ReadOptions = Mapping[str, Any]
# Matching compares every pair of events within 70 ms, so its cost is bounded by their density.
MAX_BEATS_PER_SECOND = 120


@dataclass(frozen=True)
class Reference:
    name: str
    track: Track
    rhythm: Rhythm
    dataset: str
    tags: tuple[str, ...]


@dataclass
class Problems:
    errors: list[str]
    """Inputs that could not be used."""
    notes: list[str]
    """What a reader of the scores should know."""


def list_tracks(path: Path) -> list[Track]:
    """The annotations in a folder of any layout, or the one that `path` is."""
    if os.path.isdir(path):
        return [track for track in open_dataset(path).tracks if track.annotation]
    if not os.path.exists(path):
        raise MusicalityError(f"{path}: no such file or folder")
    if path.parent.name == ANNOTATIONS:
        dataset = open_dataset(path.parent.parent)
        if own := [track for track in dataset.tracks if track.annotation == path]:
            return own
    counts = path.with_suffix(COUNTS_SUFFIX)
    return [Track(path.stem, _audio_beside(path), path, counts if os.path.isfile(counts) else None)]


def read_track(track: Track, options: ReadOptions) -> Rhythm:
    rhythm = _read_with(track, options)
    beats, limit = rhythm.beats, MAX_BEATS_PER_SECOND
    if len(crowded := np.flatnonzero(beats[limit:] - beats[:-limit] < 1)):
        raise MusicalityError(
            f"{track.annotation}: more than {limit} beats in the second after "
            f"{beats[crowded[0]]:g} s; the times must be of beats, in seconds"
        )
    return rhythm


def read_references(
    path: Path,
    tracks: list[Track],
    *,
    split: str | None,
    tag_pattern: re.Pattern[str] | None,
    options: ReadOptions,
    problems: Problems,
) -> list[Reference]:
    """Those of `tracks`, which are in `path`, that can serve as a reference."""
    names = track_names(tracks)
    if split is not None:
        if not os.path.isdir(path):
            raise InvalidValueError(f"{path}: is one file, so it has no splits")
        ids = read_part(path, split)
        tracks = [track for track in tracks if track.id in ids]
    if not tracks:
        part = f" in the part '{split}'" if split else ""
        raise MusicalityError(f"{path}: has no annotations{part}")

    own_name = (path if os.path.isdir(path) else path.parent).resolve().name
    references, unchecked = [], []
    for track in tracks:
        name = names[track.id]
        try:
            if track.meta.state == "suggested" and os.path.isdir(path):
                unchecked.append(name)
                continue
            rhythm = read_track(track, options)
        except MusicalityError as error:
            problems.errors.append(str(error))
            continue
        dataset = track.id.partition("/")[0] if "/" in track.id else own_name
        tags = dict.fromkeys([*track.meta.tags, *_tags_in(name, tag_pattern)])
        references.append(Reference(name, track, rhythm, dataset, tuple(tags)))
    if unchecked and len(unchecked) == len(tracks):
        raise MusicalityError(f"{path}: has only suggested annotations, which no person checked")
    if unchecked:
        problems.notes.append(f"left out, as suggested and not checked: {some(unchecked)}")
    return references


def some(names: list[str], limit: int = 20) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def _read_with(track: Track, options: ReadOptions) -> Rhythm:
    """`track.read()`, with the user's options over the dataset's own settings."""
    if not options or track.annotation is None or track._rival:
        return track.read()
    column = "counts" if track._column == "counts" and not track._counts else None
    rhythm = read_beats(track.annotation, **{"column": column, **options})
    return _with_counts(rhythm, track._counts) if track._counts else rhythm


def _tags_in(name: str, pattern: re.Pattern[str] | None) -> list[str]:
    match = pattern and pattern.search(name)
    return [tag for tag in match.groups() or [match[0]] if tag] if match else []


def _audio_beside(annotation: Path) -> Path | None:
    endings = [case(suffix) for suffix in sorted(AUDIO_SUFFIXES) for case in (str.lower, str.upper)]
    candidates = (annotation.with_suffix(ending) for ending in endings)
    return next((file for file in candidates if os.path.isfile(file)), None)
