"""Searching a folder and its sub-folders."""

import os
import re
from pathlib import Path

from musicality.audio import AUDIO_SUFFIXES
from musicality.errors import MusicalityError
from musicality.formats import FORMATS

PRIVATE = ".musicality"
"""Our own hidden folder."""
# A dot and a name, as in .git and ._song.mp3; but "...And More" and ".38 Special" are music.
_DOT_FILE = re.compile(r"\.(?![.0-9 ])|\.\.$")
# What Windows, macOS archives and NAS boxes keep beside a user's files.
_SYSTEM_FOLDERS = frozenset({"$RECYCLE.BIN", "System Volume Information", "__MACOSX", "@eaDir"})
_AUDIO_EXPORTS = tuple(each.suffix for each in FORMATS.values() if each.file_writer and each.suffix)


def is_hidden(name: str) -> bool:
    return bool(_DOT_FILE.match(name)) or name in _SYSTEM_FOLDERS


def list_files(
    folder: Path, faults: list[MusicalityError], hidden: list[str] | None = None
) -> list[str]:
    """Sorted, /-separated paths within `folder`. Follows links and leaves out what is hidden.

    Folders that cannot be read are added to `faults`, and what was left out to `hidden`.
    """
    found: list[str] = []
    pending: list[tuple[str, frozenset[tuple[int, int]]]] = [("", frozenset())]
    while pending:
        prefix, ancestors = pending.pop()
        try:
            status = os.stat(folder / prefix)
            identity = (status.st_dev, status.st_ino)
            if status.st_ino and identity in ancestors:  # A link back to a folder above.
                continue
            for entry in list(os.scandir(folder / prefix)):
                if is_hidden(entry.name):
                    if hidden is not None and entry.name != PRIVATE:
                        hidden.append(prefix + entry.name)
                elif os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", ancestors | {identity}))
                else:
                    found.append(prefix + entry.name)
        except OSError as error:
            faults.append(MusicalityError(f"{folder / prefix}: {error.strerror}"))
    return sorted(found)


def is_recording(name: str) -> bool:
    """Audio or video, but not a copy that we made of one, such as a click track."""
    return suffix_of(name) in AUDIO_SUFFIXES and not name.endswith(_AUDIO_EXPORTS)


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def without_suffix(name: str) -> str:
    return os.path.splitext(name)[0]
