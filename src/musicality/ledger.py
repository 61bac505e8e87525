"""The ledger: a hidden file, beside our outputs, that lists what we wrote there.

Each line is a name and its entry, in JSON, and a later line overrules an earlier one. So a change
is one appended line, a kill can damage only that line, and git can merge two ledgers.
"""

import json
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from musicality.errors import MusicalityError

PRIVATE = ".musicality"
"""Our own hidden folder."""
VERSION = 1
_FILE = f"{PRIVATE}/ledger.jsonl"
_SPARE_LINES = 100

Entry = dict[str, Any]


class Ledger:
    """Entries go by a /-separated path within `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._file, self._lock = folder, folder / _FILE, threading.RLock()
        self.entries: dict[str, Entry] = {}
        self._offset, self._lines, self._last = 0, 0, b""

    def note(self, name: str, entry: Entry | None) -> None:
        """With `None`, drop the entry."""
        with self._lock:
            if self.entries.get(name) == entry:
                return
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab") as file:
                start = b"" if file.tell() else _line("", {"version": VERSION})
                is_torn = file.tell() > self.refresh()._offset
                file.write(start + b"\n" * is_torn + _line(name, entry))
            self.tidy(len(self.entries) + _SPARE_LINES)

    def tidy(self, spare_lines: int = 0) -> None:
        """Drop the lines that were overruled, if there are more than so many."""
        scratch = self._file.with_name(secrets.token_hex(8))
        with self._lock, suppress(OSError):  # An untidy ledger is still right.
            if self.refresh()._lines > len(self.entries) + spare_lines:
                try:
                    with scratch.open("wb") as file:
                        file.writelines(_line(*each) for each in sorted(self.entries.items()))
                        file.flush()
                        os.fsync(file.fileno())
                    os.replace(scratch, self._file)
                finally:
                    scratch.unlink(missing_ok=True)

    def refresh(self) -> "Ledger":
        """Take in the lines that any process has added since we last looked."""
        with self._lock:
            try:
                with self._file.open("rb") as file:
                    file.seek(self._offset - len(self._last))
                    if file.read(len(self._last)) != self._last:  # It was tidied or replaced.
                        self._forget()
                        file.seek(0)
                    for line in filter(lambda line: line.endswith(b"\n"), file):
                        self._take(line)
            except OSError:  # Without a ledger, every file is a person's.
                self._forget()
        if (version := self.entries.get("", {}).get("version", VERSION)) != VERSION:
            raise MusicalityError(f"{self._file}: has version {version}, from a later release")
        return self

    def _take(self, line: bytes) -> None:
        self._offset += len(line)
        self._last, self._lines = line, self._lines + 1
        with suppress(ValueError, TypeError, RecursionError):
            name, entry = json.loads(line.decode())
            if not isinstance(entry, dict):
                self.entries.pop(name, None)
            elif not os.path.isabs(name) and ".." not in name.split("/"):
                self.entries[name] = entry

    def _forget(self) -> None:
        self.entries, self._offset, self._lines, self._last = {}, 0, 0, b""


_cached = lru_cache(maxsize=16)(Ledger)


def ledger_of(folder: Path) -> Ledger:
    return _cached(Path(os.path.abspath(folder))).refresh()


def listings(path: Path) -> Iterator[tuple[Ledger, Entry]]:
    """The ledgers that list a file, the nearest first, each with its entry there."""
    path = Path(os.path.abspath(path))
    for folder in path.parents:
        if os.path.isfile(folder / _FILE):
            ledger, name = ledger_of(folder), path.relative_to(folder).as_posix()
            if name in ledger.entries:
                yield ledger, ledger.entries[name]


def _line(name: str, entry: Entry | None) -> bytes:
    return json.dumps([name, entry], separators=(",", ":")).encode() + b"\n"
