"""Copies of an annotation's files from before each save."""

import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path

from musicality.errors import MusicalityError
from musicality.files import write_atomically

RECENT = 10
SETTLED_SECONDS = 300
"""A version that stood this long was the end of somebody's work, and is never dropped."""


def keep(folder: Path, files: Sequence[Path]) -> None:
    """Copy those of `files` that exist into `folder/MICROSECONDS/`, by when they were written."""
    present = [file for file in files if file.is_file()]
    if not present:
        return
    written = max(file.stat().st_mtime_ns for file in present) // 1000
    # Some file systems tell time in whole seconds, and a version must not replace another.
    stamp = max(written, max(stamps(folder), default=0) + 1)
    for file in present:
        write_atomically(folder / str(stamp) / file.name, file.read_bytes())
    for old, successor in itertools.pairwise(stamps(folder)[1 : 1 - RECENT]):
        if successor - old < SETTLED_SECONDS * 10**6:
            shutil.rmtree(folder / str(old), ignore_errors=True)


def stamps(folder: Path) -> list[int]:
    """The versions in `folder`, oldest first."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def locate(folder: Path, stamp: int) -> Path:
    if stamp not in stamps(folder):
        raise MusicalityError("that version is no longer kept")
    return folder / str(stamp)
