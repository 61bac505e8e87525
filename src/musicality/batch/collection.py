"""The one Rekordbox XML file of a whole library.

Each song's beats are kept as a private JSON result, so that a run resumes like any other.
"""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from musicality.batch.outcome import Outcome
from musicality.batch.run import kept_message
from musicality.batch.source import is_saved_activations
from musicality.batch.store import PRIVATE, Record, Store
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import same_file
from musicality.formats import read_beats
from musicality.formats.collection import write_rekordbox

NAME = "rekordbox.xml"
GRIDS_PREFIX = f"{PRIVATE}/grids/"


@dataclass(frozen=True)
class Collection:
    store: Store
    original: Path | None
    """The user's export, to be copied."""
    options: dict[str, Any]
    overwrite: bool

    def check(self, inputs: list[Path]) -> None:
        """Raise now what would otherwise only be raised after hours of tracking."""
        path = self.store.folder / NAME
        if saved := next(filter(is_saved_activations, inputs), None):
            raise InvalidValueError(f"{saved}: a Rekordbox collection needs the audio itself")
        if self.original is not None and same_file(path, self.original):
            raise InvalidValueError(f"{path}: is the collection itself; choose another folder")
        if not self.overwrite and self.store.look(NAME).is_a_persons:
            raise MusicalityError(kept_message(path))
        self._write([], keep=False)

    def write(self, outcomes: list[Outcome]) -> list[Outcome]:
        """The outcomes again, with this file as their output, or failed if they fit no grid."""
        songs = [outcome for outcome in outcomes if outcome.output]
        failures = self._write(songs, keep=True) if songs else {}
        return [
            replace(outcome, output=None, status="failed", error=failures[outcome.input])
            if outcome.input in failures
            else replace(outcome, output=outcome.output and self.store.folder / NAME)
            for outcome in outcomes
        ]

    def _write(self, songs: list[Outcome], *, keep: bool) -> dict[Path, str]:
        staged = self.store.staging_folder(NAME) / NAME
        rhythms = {song.input: read_beats(song.output) for song in songs if song.output}
        try:
            failures = write_rekordbox(rhythms, staged, collection=self.original, **self.options)
            if keep and not self.store.put(NAME, staged, Record(), overwrite=self.overwrite):
                raise MusicalityError(kept_message(self.store.folder / NAME))
        finally:
            shutil.rmtree(staged.parent, ignore_errors=True)
        return failures
