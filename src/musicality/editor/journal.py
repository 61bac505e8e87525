"""An annotation is several files. The journal lets a save that was killed among them be settled."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from musicality.datasets.saving import Contents, read_files
from musicality.datasets.stored import read_stored, write_stored
from musicality.editor.wire import Json, understood


@dataclass(frozen=True)
class Entry:
    id: str
    person: str | None
    content: Json
    digests: dict[str, list[str]] = field(default_factory=dict)
    """Of each file, by name, before the save and after it. Older releases wrote none."""

    def explains(self, files: Iterable[Path]) -> bool:
        """Whether nothing but this save has changed `files` since it began."""
        return all(
            _digest(content) in self.digests.get(file.name, [_digest(content)])
            for file, content in read_files(files).items()
        )


def begin(journal: Path, id: str, person: str | None, content: Json, after: Contents) -> None:
    before = read_files(after)
    digests = {file.name: [_digest(before[file]), _digest(after[file])] for file in after}
    write_stored(journal, vars(Entry(id, person, content, digests)))


def unfinished(journal: Path) -> Entry | None:
    stored = read_stored(journal)
    with understood():
        return Entry(**stored) if stored else None


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
