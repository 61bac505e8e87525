"""The output folder, with a record of how each of our files in it was made."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from musicality.batch.job import digest_of
from musicality.datasets.stored import read_stored, write_stored
from musicality.errors import MusicalityError
from musicality.files import replacing

PRIVATE = ".musicality"
"""The hidden folder of records and unfinished work."""


@dataclass(frozen=True)
class Record:
    source: str = ""
    source_stamp: str = ""
    source_digest: str = ""
    recipe: str = ""
    """A digest of the release, the model and the settings."""
    findings: Mapping[str, Any] = field(default_factory=dict)
    content: str = ""
    """A digest of the output."""
    replaced: str = ""
    """A digest of the output that it replaces, until it has done so."""


@dataclass(frozen=True)
class Existing:
    """What is at an output's path now."""

    record: Record | None = None
    """Given only if the file is just as the record describes it."""
    is_a_persons: bool = False
    content: str = ""


class Store:
    """Outputs go by their /-separated path within the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._work = folder.absolute() / PRIVATE / "work"
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            self._leftovers = os.listdir(self._work)
        except OSError as error:
            raise MusicalityError(f"{folder}: cannot write: {error.strerror}") from error

    def close(self) -> None:
        """Remove our hidden folders if they are empty."""
        with suppress(OSError):
            self._work.rmdir()
            self._work.parent.rmdir()

    def look(self, name: str, *, forgiving: bool = False) -> Existing:
        """With `forgiving`, a record that cannot be read counts as none."""
        if not os.path.lexists(self.folder / name):
            return Existing()
        content = digest_of(self.folder / name)
        record = self._read(name, forgiving)
        if content == record.content:
            return Existing(record, content=content)
        return Existing(is_a_persons=content != record.replaced, content=content)

    def note(self, name: str, record: Record) -> None:
        write_stored(self._record_path(name), {"output": name, **asdict(record)})

    def put(self, name: str, staged: Path, record: Record, *, overwrite: bool) -> bool:
        """Move `staged` into place. False if that would destroy a person's work."""
        content = digest_of(staged)
        existing = self.look(name, forgiving=overwrite)
        if existing.is_a_persons and not overwrite and content != existing.content:
            return False
        # The record goes first and knows both files, so after a kill neither looks edited.
        record = replace(record, content=content)
        self.note(name, replace(record, replaced=existing.content))
        with replacing(self.folder / name) as scratch:
            shutil.move(staged, scratch)
        if existing.content:
            self.note(name, record)
        return True

    def staging_folder(self, stem: str) -> Path:
        """A new path for one job's files. Clears what a killed run left of the same job."""
        key = _key(stem)
        for leftover in self._leftovers:
            if leftover.startswith(key):
                shutil.rmtree(self._work / leftover, ignore_errors=True)
        return self._work / f"{key}{secrets.token_hex(4)}"

    def _read(self, name: str, forgiving: bool) -> Record:
        try:
            content = read_stored(self._record_path(name))
            content.pop("output", None)
            return Record(**content)
        except (MusicalityError, TypeError) as error:
            if forgiving:
                return Record()
            raise MusicalityError(
                f"{self.folder / name}: cannot tell if it was edited ({error}); "
                "--overwrite replaces it"
            ) from error

    def _record_path(self, name: str) -> Path:
        return self.folder / PRIVATE / "records" / f"{_key(name)}.record"


def stamp_of(path: Path) -> str:
    """Changes whenever the file may have; the time of last change catches a restored `mtime`."""
    try:
        status = path.stat()
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error
    if not path.is_file():
        raise MusicalityError(f"{path}: not a regular file")
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _key(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:32]
