"""Bringing back what runs replaced: the kept versions of files, and songs' tags."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from musicality import files
from musicality.datasets.layout import is_recording, list_files
from musicality.datasets.saving import SUFFIXES
from musicality.errors import MusicalityError, warn
from musicality.files import ANNOTATION_FILES, ANY_KIND, KEPT, kept_versions, mark_of, owner_of
from musicality.formats.dj.serato import restore_grid
from musicality.ledger import listings


def restore_work(paths: Iterable[Path], faults: list[str]) -> Iterator[Path]:
    """Yields each file that is restored, and adds to `faults` for each that cannot be."""
    for path in paths:
        found = set(map(path.with_suffix, SUFFIXES)) if path.suffix == ".beats" else {path}
        if is_folder := path.is_dir():
            found = {path / name for name in list_files(path, [])}
            found |= {kept.parents[2] / kept.name for kept in path.rglob(f"{KEPT}/*")}
        elif not (path.exists() or kept_versions(path)):
            faults.append(f"{path}: No such file or directory")
        for file, versions in [(file, kept_versions(file)) for file in sorted(found)]:
            try:
                if versions and is_folder and owner_of(file, kind=ANY_KIND) == "person":
                    warn(f"{file}: holds newer work of yours; name the file to swap in the older")
                elif versions:
                    _swap(file, versions[-1])
                    yield file
                elif is_recording(file.name) and file.is_file() and restore_grid(file):
                    yield file
            except (MusicalityError, OSError) as error:
                faults.append(str(error))


def _swap(file: Path, version: Path | None) -> None:
    """With no version, the file goes."""
    if owner_of(file, kind=ANY_KIND) != "us" and mark_of(file) != mark_of(version):
        files.keep(file, as_oldest=True)
    files.record(file, {})
    if version:
        with files.updating(file) as scratch:
            shutil.copyfile(version, scratch)
    (version or file).unlink()
    # Counts and sections that were converted along with other beats must not be read with these.
    for sidecar in map(file.with_suffix, ANNOTATION_FILES[1:]) if file.suffix == ".beats" else ():
        is_converted = any("recipe" not in entry for _, entry in listings(sidecar))
        is_ours = sidecar.is_file() and owner_of(sidecar, kind=ANY_KIND) != "person"
        if is_converted and is_ours and not kept_versions(sidecar):
            _swap(sidecar, None)
