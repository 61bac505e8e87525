"""Bringing back what runs replaced: the kept versions of files, and songs' tags."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from musicality.datasets.layout import is_recording, list_files
from musicality.datasets.saving import SUFFIXES
from musicality.errors import MusicalityError, warn
from musicality.files import (
    ANNOTATION_FILES,
    KEPT,
    keep,
    kept_versions,
    mark_of,
    owner_of,
    record,
    updating,
)
from musicality.formats.dj.serato import restore_grid
from musicality.ledger import Entry, listings


def restore_work(paths: Iterable[Path], faults: list[str]) -> Iterator[Path]:
    """Yields each file that is restored, and adds to `faults` for each that cannot be."""
    for path in paths:
        files = {path, *map(path.with_suffix, SUFFIXES * (path.suffix == SUFFIXES[0]))}
        if is_folder := path.is_dir():
            files = {path / name for name in list_files(path, [])}
            files |= {kept.parents[2] / kept.name for kept in path.rglob(f"{KEPT}/*")}
        elif not (path.exists() or kept_versions(path)):
            faults.append(f"{path}: No such file or directory")
        for file, versions in [(file, kept_versions(file)) for file in sorted(files)]:
            try:
                if not versions:
                    if is_recording(file.name) and file.is_file() and restore_grid(file):
                        yield file
                elif is_folder and _owner(file) == "person":
                    warn(f"{file}: holds newer work of yours; name the file to swap in the older")
                else:
                    _swap(file, versions[-1])
                    yield file
            except MusicalityError as error:
                faults.append(str(error))


def _swap(file: Path, version: Path | None) -> None:
    """With no version, the file goes."""
    if _owner(file) != "us" and mark_of(file) != mark_of(version):
        keep(file, as_oldest=True)
    record(file, {})
    if version is None:
        return file.unlink()
    with updating(file) as scratch:
        shutil.copyfile(version, scratch)
    version.unlink()
    # Counts and sections that came with other beats must not be read with these.
    for sidecar in map(file.with_suffix, ANNOTATION_FILES[1:] * (file.suffix == SUFFIXES[0])):
        is_stale = _owner(sidecar) != "person" and "recipe" not in _entry(sidecar)
        if is_stale and sidecar.is_file() and not kept_versions(sidecar):
            _swap(sidecar, None)


def _entry(file: Path) -> Entry:
    return next((ledger.entries[name] for ledger, name in listings(file)), {})


def _owner(file: Path) -> str:
    return owner_of(file, kind=_entry(file).get("kind"))
