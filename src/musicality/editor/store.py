"""Reading and saving annotations, so that no save is torn and none silently replaces another."""

import hashlib
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from musicality.datasets import Track, open_dataset, save_annotation
from musicality.datasets.layout import ANNOTATIONS, BEAT_THIS
from musicality.datasets.meta import META_SUFFIX
from musicality.datasets.settings import stored_column
from musicality.datasets.stored import read_stored, write_stored
from musicality.datasets.track import COUNTS_SUFFIX
from musicality.editor import versions
from musicality.editor.songs import Songs, key_of
from musicality.editor.wire import Json, annotation_from_json, annotation_to_json, understood
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import folded
from musicality.rhythm import Rhythm

_JOURNAL = "saving.json"
_FOLDER_NAME = re.compile(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]{0,59}")


class ConflictError(MusicalityError):
    """The annotation changed after the page read it."""


class UnreadableError(MusicalityError):
    """The song has an annotation that cannot be read. It may be lyrics, or have one bad line."""


@dataclass(frozen=True)
class Writer:
    """One visit to a song in one tab. It numbers its saves, which may arrive in any order."""

    name: str
    serial: int


class Store:
    def __init__(self, songs: Songs) -> None:
        self._songs = songs
        self._lock = threading.Lock()
        self._last_saves: dict[tuple[str, str | None], tuple[Writer, str]] = {}
        self._ids: dict[tuple[str, str | None], str] = {}
        # An annotation is three files. A kill between them leaves the journal, which has them all.
        if unfinished := read_stored(songs.own(_JOURNAL)):
            with understood():
                self._write(unfinished["id"], unfinished["person"], unfinished["content"])

    def read(self, key: str, person: str | None, *, afresh: bool = False) -> Json:
        """The annotation (`afresh`: an empty one) and the `revision` that a save must quote."""
        with self._lock:
            content = self._content(key, person, afresh=afresh)
            revision = self._revision(self._id(key, person), person)
        return {"content": content, "revision": revision}

    def save(
        self, key: str, person: str | None, content: Json, revision: str, writer: Writer
    ) -> str:
        """Save `content`, which was made from `revision`, and return the new revision."""
        content = annotation_to_json(*annotation_from_json(content))
        id = self._id(key, person)
        with self._lock:
            current = self._revision(id, person)
            last_writer, last_revision = self._last_saves.get((id, person), (writer, None))
            # A closing tab cannot wait for the answer to its previous save.
            follows_itself = last_writer.name == writer.name and last_revision == current
            if follows_itself and writer.serial <= last_writer.serial:
                return current
            if revision != current and not follows_itself:
                with suppress(UnreadableError):
                    if content == self._content(key, person):
                        return current
                raise ConflictError("this song was changed in another tab or program")
            versions.keep(self._versions(id, person), self._files(id, person))
            try:
                self._write(id, person, content)
            finally:  # After a failure too, so that the retry is not taken for a conflict.
                current = self._revision(id, person)
                self._last_saves[id, person] = (writer, current)
            return current

    def earlier(self, key: str, person: str | None) -> list[int]:
        """When each kept version was saved, in microseconds since 1970."""
        return versions.stamps(self._versions(self._id(key, person), person))

    def read_earlier(self, key: str, person: str | None, stamp: int) -> Json:
        folder = versions.locate(self._versions(self._id(key, person), person), stamp)
        for track in open_dataset(folder, column=stored_column(self._songs.folder)).tracks:
            return annotation_to_json(track.read(), track.meta)
        raise MusicalityError("that version has no beats")

    def _content(self, key: str, person: str | None, *, afresh: bool = False) -> Json:
        track = self._look_up(key, person)
        meta = track.meta
        if track.annotation and not afresh:
            try:
                return annotation_to_json(track.read(), meta)
            except MusicalityError as error:
                raise UnreadableError(str(error)) from error
        if person:
            meta = replace(meta, annotator=person, notes="", extra={})
        return annotation_to_json(Rhythm(), meta) | {"state": "new"}

    def _id(self, key: str, person: str | None) -> str:
        """The name that the annotation is saved under."""
        if (key, person) not in self._ids:
            self._look_up(key, person)
        return self._ids[key, person]

    def _look_up(self, key: str, person: str | None) -> Track:
        self._check(person)
        track = self._songs.fresh(key, person)
        id, file = track.id, track.annotation
        # If the audio was moved or renamed, a file under its new id would rival the old one.
        home = self._songs.folder / ANNOTATIONS / (person or "")
        ours = file and file.suffix == ".beats" and not file.is_relative_to(home / BEAT_THIS)
        if file and ours and file.is_relative_to(home):
            id = file.relative_to(home).with_suffix("").as_posix()
        self._ids[key, person] = id
        return track

    def _write(self, id: str, person: str | None, content: Json) -> None:
        self._files(id, person)
        journal = self._songs.own(_JOURNAL)
        write_stored(journal, {"id": id, "person": person, "content": content})
        try:
            save_annotation(self._songs.folder, id, *annotation_from_json(content), person=person)
        finally:
            journal.unlink()

    def _revision(self, id: str, person: str | None) -> str:
        """A digest of the files, so that it also notices other programs and outlives the server."""
        digest = hashlib.sha256()
        for file in self._files(id, person):
            digest.update(file.read_bytes() + b"\0" if file.is_file() else b"\1")
        return digest.hexdigest()[:16]

    def _files(self, id: str, person: str | None) -> list[Path]:
        """Where a save goes. Refuses a place outside the folder."""
        self._check(person)
        stem = self._songs.folder / ANNOTATIONS / (person or "") / id
        suffixes = (".beats", COUNTS_SUFFIX, META_SUFFIX)
        return [self._songs.inside(Path(f"{stem}{suffix}")) for suffix in suffixes]

    def _versions(self, id: str, person: str | None) -> Path:
        return self._songs.own("versions", key_of(f"{person or ''}/{id}"))

    def _check(self, person: str | None) -> None:
        if person is None:
            return
        if not _FOLDER_NAME.fullmatch(person):
            raise InvalidValueError(f"{person!r} cannot name a folder: use letters and spaces")
        if folded(person) in {BEAT_THIS, *self._songs.subfolders}:
            raise InvalidValueError(
                f"{person!r} is taken by a folder of songs: choose another name"
            )
