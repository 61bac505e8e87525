"""Annotated tracks as training examples, split by song, with their features cached on disk."""

import hashlib
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from musicality.arrays import Floats
from musicality.audio import decode_file, to_mono
from musicality.datasets import Track, open_dataset
from musicality.datasets.meta import MODEL_LABELLED, UNCHECKED
from musicality.datasets.splits import assign, in_part, read_splits
from musicality.errors import MusicalityError, MusicalityWarning
from musicality.files import updating
from musicality.network.chroma import Chromagram
from musicality.network.features import SETTINGS, log_mel
from musicality.rhythm import Rhythm
from musicality.rhythm.record import as_bars_and_counts
from musicality.training.config import NO_FOLD, Config

_MEMORY_BYTES = 4 << 30  # About 120 hours.
_FEW_SONGS = 100

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Example:
    id: str
    audio: Path
    features_path: Path
    rhythm: Rhythm
    weight: float
    """How often it is drawn, against the others."""
    held: Floats | None = None
    group: str = ""
    """Examples of one group are held out together."""
    is_model_labelled: bool = False

    def features(self) -> Floats:
        return np.load(self.features_path, mmap_mode="r") if self.held is None else self.held

    def chroma(self) -> Floats:
        """Made on first use, since the frame network does without."""
        path = self.features_path.with_suffix(".chroma.npy")
        if not path.exists():
            chromagram = Chromagram()
            deque(chromagram.passing(to_mono(decode_file(self.audio))), maxlen=0)
            _store(path, chromagram.finish(len(self.features())))
        return np.load(path)


def load_examples(
    config: Config, cache: Path, progress: bool
) -> tuple[list[Example], list[Example]]:
    """The training and the validation examples. No song is in both.

    A few songs to fine-tune on are all kept for training, and are cross-validated.
    """
    training: list[Example] = []
    held_out = (
        usable(Path(config.validation), open_dataset(config.validation).tracks, config)
        if config.validation
        else []
    )
    held_out = spread(
        [t for t in held_out if t.meta.state != MODEL_LABELLED], config.validation_tracks
    )
    # A generated piece is named by its number, so its namesake is another piece.
    held_songs = {t.meta.song for t in held_out if t.meta.song not in ("", t.meta.artist)}
    for folder, share in config.folders.items():
        tracks, spare = _split(Path(folder), config)
        tracks = [track for track in tracks if track.meta.song not in held_songs]
        if not config.validation:
            held_out += spread(spare, config.validation_tracks // len(config.folders) or 1)
        groups = _groups(tracks)
        shown = tqdm(tracks, f"Reading {folder}", unit="track", disable=not progress or None)
        examples = [replace(e, group=groups[e.id]) for e in examples_of(shown, cache)]
        training += _weighted(examples, share, config)
    validation = list(examples_of(held_out, cache))
    can_judge = any(len(example.rhythm.beats) for example in validation) or (
        config.is_fine_tuning and len(folds_of(training, config.cross_validation)) > 1
    )
    needs_songs = config.steps or config.folders or config.is_fine_tuning
    if needs_songs and not (training and can_judge):
        raise MusicalityError(
            f"{', '.join(config.datasets)}: training needs two or more checked songs with "
            "audio and beats (include_suggested=true takes unchecked ones)"
        )
    return _in_memory(training), validation


def folds_of(examples: Sequence[Example], count: int) -> list[set[str]]:
    """Up to `count` sets of groups, about equal in size, of the songs that can judge a model."""
    sizes = Counter(e.group for e in examples if len(e.rhythm.beats) and not e.is_model_labelled)
    folds: list[set[str]] = [set() for _ in range(min(count, len(sizes)))]
    for group, _ in sizes.most_common():
        min(folds, key=lambda fold: sum(sizes[name] for name in fold)).add(group)
    return folds


def _in_memory(examples: list[Example]) -> list[Example]:
    """As many as fit the allowance: reading each clip from disk can take half of a step."""
    sizes = np.cumsum([example.features_path.stat().st_size for example in examples])
    return [
        replace(example, held=np.load(example.features_path)) if size < _MEMORY_BYTES else example
        for example, size in zip(examples, sizes, strict=True)
    ]


def _split(folder: Path, config: Config) -> tuple[list[Track], list[Track]]:
    """A model's own labels cannot judge a model, so they are never held out."""
    tracks, held = _by_part(folder, config)
    by_model = [track for track in held if track.meta.state == MODEL_LABELLED]
    held = [track for track in held if track.meta.state != MODEL_LABELLED]
    groups = {track.group for track in held}
    return tracks + [track for track in by_model if track.group not in groups], held


def _by_part(folder: Path, config: Config) -> tuple[list[Track], list[Track]]:
    """By the dataset's own "train" and "validation" parts if it has them, else by a stable rule."""
    every, fold = open_dataset(folder).tracks, None if config.fold == NO_FOLD else config.fold
    tracks = usable(folder, every, config)
    if splits := read_splits(folder, every, fold):
        placed = {id for ids in splits.parts.values() for id in ids}
        if new := sum(track.id not in placed for track in tracks):
            message = f"{folder}: left out {new} tracks in no part; run 'musicality data split'"
            warnings.warn(message, MusicalityWarning, stacklevel=2)
        train = {track.id for track in in_part(folder, every, "train", fold)}
        if "validation" in splits.parts:
            held = set(splits.parts["validation"])
            return [t for t in tracks if t.id in train], [t for t in tracks if t.id in held]
        tracks = [track for track in tracks if track.id in train]
    if config.is_fine_tuning and config.cross_validation > 1 and len(tracks) < _FEW_SONGS:
        return tracks, []
    group = _groups(tracks)
    groups = set(group.values())
    shares = {"train": 1 - config.validation_share, "validation": config.validation_share}
    held = {name for name in groups if assign(name, shares) == "validation"}
    if len(groups) > 1 and len(held) in (0, len(groups)):
        held = {max(groups)}
    return (
        [t for t in tracks if group[t.id] not in held],
        [t for t in tracks if group[t.id] in held],
    )


def _groups(tracks: list[Track]) -> dict[str, str]:
    """By id. One band's repertoire can only be split by song."""
    by_artist = len({track.group for track in tracks}) > 1
    return {t.id: t.group if by_artist else t.meta.song or t.id for t in tracks}


def usable(folder: Path, tracks: list[Track], config: Config) -> list[Track]:
    tracks = [track for track in tracks if track.audio and track.annotation]
    if config.include_suggested:
        return tracks
    if edited := sum(track.meta.state == "edited" for track in tracks):
        songs = "1 song that is" if edited == 1 else f"{edited} songs that are"
        message = f"{folder}: left out {songs} edited but not checked; C in the editor checks one"
        warnings.warn(message, MusicalityWarning, stacklevel=2)
    return [track for track in tracks if track.meta.state not in UNCHECKED]


def spread(items: list[_Item], most: int) -> list[_Item]:
    """At most so many, evenly spaced."""
    return items[:: -(-len(items) // most) or 1]


def examples_of(tracks: "Sequence[Track] | tqdm[Track]", cache: Path) -> Iterator[Example]:
    for track in tracks:
        assert track.audio is not None
        path = cached_features(track.audio, cache)
        if frames := len(np.load(path, mmap_mode="r")):
            rhythm, by_model = as_bars_and_counts(track.read()), track.meta.state == MODEL_LABELLED
            yield Example(track.id, track.audio, path, rhythm, frames, is_model_labelled=by_model)


def _weighted(examples: list[Example], share: float, config: Config) -> list[Example]:
    if not any(config.datasets.values()):
        return examples
    total = sum(example.weight for example in examples)
    share = share or 1 / len(config.datasets)
    return [replace(e, weight=share * e.weight / total) for e in examples]


def cached_features(audio: Path, cache: Path) -> Path:
    stat = audio.stat()
    key = repr((str(audio.resolve()), stat.st_size, stat.st_mtime_ns, SETTINGS))
    path = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npy"
    if not path.exists():
        _store(path, log_mel(to_mono(decode_file(audio))))
    return path


def _store(path: Path, features: Floats) -> None:
    with updating(path) as scratch, scratch.open("wb") as file:
        np.save(file, features.astype(np.float16))
