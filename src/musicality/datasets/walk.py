"""Searching a folder and its sub-folders."""

import os
from pathlib import Path

from musicality.audio import AUDIO_SUFFIXES
from musicality.errors import MusicalityError
from musicality.formats import FORMATS

# What Windows, macOS archives and NAS boxes keep beside a user's files.
_SYSTEM_FOLDERS = frozenset({"$RECYCLE.BIN", "System Volume Information", "__MACOSX", "@eaDir"})
_CLICK_TRACKS = (FORMATS["click-wav"].suffix, FORMATS["click-mp3"].suffix)


def list_files(folder: Path, faults: list[MusicalityError]) -> list[str]:
    """Sorted, /-separated paths within `folder`. Follows links and leaves out what is hidden.

    Folders that cannot be read are added to `faults`.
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
                if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                    continue
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", ancestors | {identity}))
                else:
                    found.append(prefix + entry.name)
        except OSError as error:
            faults.append(MusicalityError(f"{folder / prefix}: {error.strerror}"))
    return sorted(found)


def is_recording(name: str) -> bool:
    """Audio or video, but not a click track that we made from one."""
    return suffix_of(name) in AUDIO_SUFFIXES and not name.endswith(_CLICK_TRACKS)


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def without_suffix(name: str) -> str:
    return os.path.splitext(name)[0]
