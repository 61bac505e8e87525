"""Copying several datasets into one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from musicality.datasets.adding import add_annotation, add_audio
from musicality.datasets.dataset import Dataset, open_dataset
from musicality.datasets.splits import extend, read_splits, write_splits
from musicality.datasets.track import Track
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import folded


def merge(
    sources: Sequence[Path], folder: Path, *, link: bool = False, column: str | None = None
) -> Iterator[str | None]:
    """Add each source's tracks to `folder` as `NAME_ID`, tagged `NAME`, with their splits.

    Yields, for each track, why it failed or `None`.
    """
    datasets = [open_dataset(source, column=column) for source in sources]
    _check_room(datasets, folder)
    for dataset in datasets:
        for person in (None, *dataset.people):
            for track in open_dataset(dataset.folder, person=person, column=column).tracks:
                try:
                    _add(dataset, track, person, folder, link)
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


def _add(dataset: Dataset, track: Track, person: str | None, folder: Path, link: bool) -> None:
    id = _new_id(dataset, track.id)
    if track.audio is not None and person is None:
        add_audio(folder, id, track.audio, link=link)
    if track.annotation is not None:
        tags = tuple(dict.fromkeys([*track.meta.tags, dataset.name]))
        add_annotation(folder, id, track.read(), replace(track.meta, tags=tags), person)


def _merge_splits(datasets: Sequence[Dataset], folder: Path) -> None:
    """A track that was held out stays held out."""
    merged = read_splits(folder)
    for dataset in datasets:
        if (splits := read_splits(dataset.folder)) is None:
            continue
        merged = merged or replace(splits, parts={})
        parts = dict(merged.parts)
        placed = {id for ids in parts.values() for id in ids}
        for part, ids in splits.parts.items():
            new = {_new_id(dataset, id) for id in ids} - placed
            parts[part] = [*parts.get(part, []), *new]
        merged = replace(merged, parts=parts)
    if merged is not None:
        write_splits(folder, extend(merged, open_dataset(folder).tracks))
