"""Adding tracks to a dataset: from other datasets, or from a local copy that mirdata can load."""

import io
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from musicality.datasets.dataset import Dataset, open_dataset
from musicality.datasets.layout import ANNOTATIONS
from musicality.datasets.meta import Meta
from musicality.datasets.saving import save_annotation
from musicality.datasets.splits import add_folds, extend, published_folds, read_splits, write_splits
from musicality.datasets.stored import SETTINGS_FILE, read_stored, write_stored
from musicality.datasets.track import Track
from musicality.errors import InvalidValueError, MusicalityError, require_extra
from musicality.files import folded, updating
from musicality.formats import read_beats
from musicality.rhythm import Rhythm

# mirdata's loaders give the same things different names.
_BEATS = ("beats", "beat")
_AUDIO = ("audio_path", "audio_mic_path", "audio_stm_path")
_UNUSABLE = {"filosax": "it marks only downbeats and chord changes, and not the beats between"}
# mirdata numbers these sets' pickups from 1, so we read the bar and fraction in their own files.
_IN_BAR_FRACTIONS = ("dagstuhl_choirset",)


def merge(
    sources: Sequence[Path], folder: Path, *, link: bool = False, column: str | None = None
) -> Iterator[str | None]:
    """Add each source's tracks to `folder` as `NAME_ID`, tagged `NAME`, with splits and folds.

    Yields, for each track, why it failed or `None`.
    """
    datasets = [open_dataset(source, column=column) for source in sources]
    _check_room(datasets, folder)
    for dataset in datasets:
        for person in (None, *dataset.people):
            for track in open_dataset(dataset.folder, person=person, column=column).tracks:
                try:
                    _add_merged(dataset, track, person, folder, link)
                except MusicalityError as error:
                    yield str(error)
                else:
                    if person is None:
                        yield None
    _merge_splits(datasets, folder)


def _new_id(dataset: Dataset, id: str) -> str:
    return f"{dataset.name.lstrip('.')}_{id}"


def _check_room(datasets: Sequence[Dataset], folder: Path) -> None:
    owners: dict[str, tuple[Dataset, Track]] = {}
    for dataset in datasets:
        if folder.resolve().is_relative_to(dataset.folder.resolve()):
            raise InvalidValueError(f"{folder}: must lie outside {dataset.folder}")
        if not dataset.tracks:
            raise MusicalityError(f"{dataset.folder}: has no audio or annotations")
        for track in dataset.tracks:
            id = _new_id(dataset, track.id)
            owner, first = owners.setdefault(folded(id), (dataset, track))
            if first is not track:
                raise MusicalityError(
                    f"{owner.folder / first.id} and {dataset.folder / track.id} would both become "
                    f"'{id}': rename one, or its dataset's folder"
                )


def _add_merged(
    dataset: Dataset, track: Track, person: str | None, folder: Path, link: bool
) -> None:
    id = _new_id(dataset, track.id)
    if track.audio is not None and person is None:
        add_audio(folder, id, track.audio, link=link)
    if track.annotation is not None:
        tags = tuple(dict.fromkeys([*track.meta.tags, dataset.name]))
        add_annotation(folder, id, track.read(), replace(track.meta, tags=tags), person)


def _merge_splits(datasets: Sequence[Dataset], folder: Path) -> None:
    """A track that was held out stays held out, and one in a published fold stays in it."""
    tracks = open_dataset(folder).tracks
    add_folds(
        folder,
        tracks,
        {
            _new_id(dataset, id): fold
            for dataset in datasets
            for id, fold in published_folds(dataset.folder, dataset.tracks).items()
        },
    )
    merged = read_splits(folder, tracks)
    for dataset in datasets:
        if (splits := read_splits(dataset.folder, dataset.tracks)) is None:
            continue
        merged = merged or replace(splits, parts={})
        parts = dict(merged.parts)
        placed = {id for ids in parts.values() for id in ids}
        for part, ids in splits.parts.items():
            new = {_new_id(dataset, id) for id in ids} - placed
            parts[part] = [*parts.get(part, []), *new]
        merged = replace(merged, parts=parts)
    if merged is not None:
        write_splits(folder, extend(merged, tracks))


def import_mirdata(
    name: str,
    home: Path,
    folder: Path,
    *,
    version: str = "default",
    index: Path | None = None,
    link: bool = False,
) -> Iterator[str | None]:
    """Add the tracks that have beats to `folder`. Yields, for each, why it failed or `None`."""
    if name in _UNUSABLE:
        raise MusicalityError(f"{name}: cannot be imported: {_UNUSABLE[name]}")
    source = _initialize(name, home, version, has_index=index is not None)
    if index is not None:
        source.index_path = str(index)
    ids, load = _recordings(source)
    _write_credit(source, folder)
    for id in ids:
        try:
            if _add_from_mirdata(
                name, load(id), re.sub(r'^\.|[/\\:*?"<>|]', "_", id), folder, link
            ):
                yield None
        except Exception as error:  # Each loader fails in its own way on a bad or missing file.
            yield f"{name} track {id}: {' '.join(str(error).split())}"


def _initialize(name: str, home: Path, version: str, has_index: bool) -> Any:
    require_extra("datasets", "mirdata")
    import mirdata

    if name not in mirdata.list_datasets():
        raise MusicalityError(f"mirdata has no dataset '{name}'; see mirdata.list_datasets()")
    try:
        return mirdata.initialize(name, data_home=str(home), version=version)
    except (ValueError, ImportError) as error:
        raise MusicalityError(f"{name}: {error}") from error
    except KeyError as error:  # In mirdata 1.0, simac's default version has no entry.
        if not has_index:
            raise MusicalityError(
                f"mirdata has no index of {name} {error}: give --index"
            ) from error
        source = mirdata.initialize(name, data_home=str(home), version="test")
        source.version = str(error.args[0])
        return source


def _recordings(source: Any) -> tuple[list[str], Callable[[str], Any]]:
    """Where a dataset has both mixes and their stems, the mixes."""
    for ids_name, load in (("mtrack_ids", source.multitrack), ("track_ids", source.track)):
        try:
            ids = getattr(source, ids_name, [])
            if ids and any(hasattr(type(load(ids[0])), name) for name in _BEATS):
                return ids, load
        except AttributeError:  # mirdata's way to say that there is no such kind of track.
            continue
        except (OSError, ValueError, KeyError, TypeError) as error:
            if Path(source.index_path).exists():
                raise MusicalityError(f"{source.index_path}: cannot be used: {error!r}") from error
            raise MusicalityError(
                f"mirdata has no index of {source.name}: give --index, or fetch it with  "
                f"mirdata.initialize('{source.name}').download(['index'])"
            ) from error
    raise MusicalityError(f"{source.name}: has no beat annotations")


def _write_credit(source: Any, folder: Path) -> None:
    with redirect_stdout(io.StringIO()) as terms:  # mirdata only prints them.
        source.license()
    settings = read_stored(folder / SETTINGS_FILE)
    credit = {"version": source.version, "citation": source.bibtex, "license": terms.getvalue()}
    sources = {**settings.get("sources", {}), source.name: credit}
    write_stored(folder / SETTINGS_FILE, {**settings, "sources": sources})


def _add_from_mirdata(dataset: str, track: Any, id: str, folder: Path, link: bool) -> bool:
    beats = next(getattr(track, name) for name in _BEATS if hasattr(type(track), name))
    if beats is None:
        return False
    meta = Meta(
        artist=_text(track, "artist"),
        song=_text(track, "title"),
        tags=tuple(filter(None, [_text(track, "genre")])),
    )
    if dataset in _IN_BAR_FRACTIONS:
        rhythm = read_beats(track.beat_path, column="bar-fraction")
    else:
        rhythm = _rhythm(beats)
    add_annotation(folder, id, rhythm, meta)
    audio = Path(_text(track, *_AUDIO))
    if audio.is_file():  # Many datasets are handed out without their audio.
        add_audio(folder, id, audio, link=link)
    return True


def _rhythm(beats: Any) -> Rhythm:
    if getattr(beats, "time_unit", None) not in ("s", "ms"):
        raise MusicalityError("its beats are not given as times")
    times = np.asarray(beats.times) / (1000 if beats.time_unit == "ms" else 1)
    return Rhythm(times, beats.positions if beats.position_unit == "bar_index" else None)


def _text(track: Any, *names: str) -> str:
    for name in names:
        try:
            value = getattr(track, name)
        except (AttributeError, OSError, KeyError):  # This copy's metadata does not say.
            continue
        if isinstance(value, str):
            return value
    return ""


def add_audio(folder: Path, id: str, source: Path, *, link: bool) -> None:
    """Copy or link `source` into `tracks/`, unless an earlier run did."""
    target = folder / "tracks" / f"{id}{source.suffix.lower()}"
    if not source.is_file():
        raise MusicalityError(f"{source}: no such file")
    if target.exists():
        return
    with updating(target) as scratch:  # Not in the ledger, since it is the user's song.
        if link:
            scratch.symlink_to(source.resolve())
        else:
            shutil.copyfile(source, scratch)


def add_annotation(
    folder: Path, id: str, rhythm: Rhythm, meta: Meta, person: str | None = None
) -> None:
    """An annotation that is there already stays, since it may have been corrected."""
    if not (folder / ANNOTATIONS / (person or "") / f"{id}.beats").exists():
        save_annotation(folder, id, rhythm, meta, person=person)
