"""Reading and saving annotations, so that no save is torn and none silently replaces another.

The beats, with their sections, marks and state, are saved as a whole and have versions. The
details, such as the artist and the notes, are saved one by one, so only two edits of one detail
conflict.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from musicality.datasets import Track, open_dataset
from musicality.datasets.layout import ANNOTATIONS, BEAT_THIS
from musicality.datasets.meta import CLEARED, META_SUFFIX, SHARED_KEYS, read_meta
from musicality.datasets.saving import (
    SUFFIXES,
    Contents,
    annotation_files,
    read_files,
    replace_together,
)
from musicality.datasets.stored import read_stored, stored_column, write_stored
from musicality.editor import history
from musicality.editor.songs import Songs, key_of
from musicality.editor.wire import (
    Json,
    Save,
    annotation_from_json,
    annotation_to_json,
    details_to_json,
)
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import folded
from musicality.formats.reading import SECTIONS_SUFFIX
from musicality.rhythm import Rhythm

_JOURNAL = "saving.json"
_FOLDER_NAME = re.compile(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]{0,59}")


class ConflictError(MusicalityError):
    """The annotation changed after the page read it."""


class BrokenAnnotationError(MusicalityError):
    """The song has an annotation that cannot be read. It may be lyrics, or have one bad line."""


@dataclass(frozen=True)
class _Annotation:
    """One person's annotation of one song: where it is read from, and where it is saved."""

    track: Track
    person: str | None
    identity: str
    id: str
    """The name that it is saved under."""
    files: dict[str, Path]
    """Where it is saved, by suffix."""

    @property
    def lies_elsewhere(self) -> bool:
        """Such as beside the audio. We never write to that file."""
        return self.track.annotation not in (None, self.files[".beats"])

    def content(self, *, afresh: bool = False) -> Json:
        meta = self.track.meta
        if afresh or not self.track.annotation:
            return annotation_to_json(Rhythm(), replace(meta, extra={})) | {"state": "new"}
        try:
            return annotation_to_json(self.track.read(), meta)
        except MusicalityError as error:
            raise BrokenAnnotationError(str(error)) from error

    def readable_content(self) -> Json:
        try:
            return self.content()
        except BrokenAnnotationError:
            return self.content(afresh=True)

    def details(self) -> Json:
        meta, own = self.track.meta, self.files[META_SUFFIX]
        if own.is_file():
            stored = read_meta(own)
            meta = replace(meta, annotator=stored.annotator, notes=stored.notes)
        elif self.person and not self.track.annotation:
            meta = replace(meta, annotator=self.person, notes="")
        return details_to_json(meta)

    def with_cleared(self, details: Json) -> Json:
        """`details`, with the names of those that are empty though they had a value."""
        had = {name for name, value in self.details().items() if value}
        had.update(self.track.meta.extra.get(CLEARED, ()))
        cleared = sorted(name for name in had.intersection(SHARED_KEYS) if not details[name])
        return details | ({CLEARED: cleared} if cleared or CLEARED in self.track.meta.extra else {})

    def files_digest(self) -> str:
        """The revision that drafts from 6cce688 quote, which covers the details too."""
        digest = hashlib.sha256()
        for suffix, file in self.files.items():
            if file.is_file():
                digest.update(file.read_bytes() + b"\0")
            elif suffix != SECTIONS_SUFFIX:
                digest.update(b"\1")
        return digest.hexdigest()[:16]


class AnnotationStore:
    def __init__(self, songs: Songs) -> None:
        self._songs = songs
        self._serials: dict[tuple[str, str], int] = {}
        self._last_saves: dict[tuple[str, str | None], tuple[str, str]] = {}
        """The writer and the revision of each annotation's last save."""
        self._found: dict[tuple[str, str | None], tuple[_Annotation, list[bool]]] = {}
        self._finish_journal()

    def read(self, key: str, person: str | None, *, afresh: bool = False) -> Json:
        """The annotation (`afresh`: an empty one) and the `revision` that a save must quote."""
        with self._songs.lock:
            self._finish_journal()
            self._found.pop((key, person), None)
            annotation = self._find(key, person)
            return {
                "id": annotation.track.id,
                "content": annotation.content(afresh=afresh),
                "details": annotation.details(),
                "revision": _revision(annotation.readable_content()),
                "filesDigest": annotation.files_digest(),
            }

    def save(self, key: str, person: str | None, save: Save) -> Json:
        """Returns the song's `id` and `details`, and the `revision` for the writer's next save.

        A detail that somebody else has changed is not saved, and is listed as `disputed`.
        """
        with self._songs.lock:
            self._finish_journal()
            annotation = self._find(key, person)
            held = annotation.readable_content()
            # A closing tab cannot wait for the answer to its previous save.
            follows_itself = self._last_saves.get((key, person)) == (save.writer, _revision(held))
            is_current = follows_itself or save.revision == _revision(held) or save.content == held
            details = annotation.details()
            disputed = [
                name
                for name, (value, replaces) in save.details.items()
                if details[name] and details[name] not in (value, *replaces)
            ]
            if save.serial > self._serials.get((key, save.writer), 0):
                details |= {n: typed[0] for n, typed in save.details.items() if n not in disputed}
                stored = annotation.with_cleared(details)
                if save.content and save.content != held and is_current:
                    reason = "conflict" if save.overrules else "" if follows_itself else "opened"
                    self._replace(annotation, save.content | {"details": stored}, reason)
                elif details != annotation.details():
                    self._describe(annotation, held, stored)
                self._serials[key, save.writer] = save.serial
            if save.content and not is_current:
                raise ConflictError("this song was changed in another tab or program")
            annotation = self._find(key, person)
            revision = _revision(annotation.readable_content()) if is_current else save.revision
            if is_current and (save.content or revision != _revision(held)):
                self._last_saves[key, person] = (save.writer, revision)
            return {
                "id": annotation.track.id,
                "details": annotation.details(),
                "revision": revision,
                "disputed": disputed,
            }

    def list_versions(self, key: str, person: str | None) -> list[Json]:
        """What each kept version holds. Its `stamp` is its time, in microseconds since 1970."""
        with self._songs.lock:
            kept = self._versions(self._find(key, person))
            return [self._summary(kept / str(stamp)) for stamp in history.stamps(kept)]

    def read_version(self, key: str, person: str | None, stamp: int) -> Json:
        with self._songs.lock:
            kept = self._versions(self._find(key, person))
            track = self._track_in(history.find_version(kept, stamp))
            details = details_to_json(track.meta)
            return annotation_to_json(track.read(), track.meta) | {"details": details}

    @contextmanager
    def moving(self) -> Iterator[None]:
        """Hold saves back while songs change their names."""
        with self._songs.lock:
            self._finish_journal()
            self._found.clear()
            yield

    def _summary(self, version: Path) -> Json:
        summary: Json = {"stamp": int(version.name), "reason": history.reason_of(version)}
        try:
            track = self._track_in(version)
            rhythm, meta = track.read(), track.meta
        except MusicalityError as error:
            return summary | {"problem": self._songs.describe(error)}
        figures = {"beats": len(rhythm.beats), "tempo": rhythm.tempo, "meter": rhythm.meter}
        return summary | figures | {"state": meta.state, "annotator": meta.annotator}

    def _track_in(self, version: Path) -> Track:
        for track in open_dataset(version, column=stored_column(self._songs.folder)).tracks:
            return track
        raise MusicalityError("that version has no beats")

    def _find(self, key: str, person: str | None) -> _Annotation:
        """A large folder is slow to scan, so that is done only when the song's files come or go."""
        annotation, present = self._found.get((key, person), (None, []))
        if annotation and _present(annotation) == present:
            return replace(annotation, track=replace(annotation.track))  # With its files unread.
        self._check(person)
        track = self._songs.fresh(key, person)
        id, file = track.id, track.annotation
        # If the audio was moved, a file under its new id would rival the old one.
        home = self._songs.folder / ANNOTATIONS / (person or "")
        ours = file and file.suffix == ".beats" and not file.is_relative_to(home / BEAT_THIS)
        if file and ours and file.is_relative_to(home):
            id = file.relative_to(home).with_suffix("").as_posix()
        annotation = _Annotation(
            track, person, self._songs.identity(key), id, self._files(id, person)
        )
        self._found[key, person] = (annotation, _present(annotation))
        return annotation

    def _versions(self, annotation: _Annotation) -> Path:
        kept = self._songs.versions(annotation.identity, annotation.person)
        # 6cce688 kept them under the annotation's name, which is not always the song's.
        former = self._songs.versions(annotation.id, annotation.person)
        if former.exists() and not kept.exists() and not self._songs.is_identity(annotation.id):
            former.rename(kept)
        return kept

    def _describe(self, annotation: _Annotation, held: Json, details: Json) -> None:
        if annotation.lies_elsewhere and held["state"] != "new":
            # A dataset takes notes only from the metadata that lies beside the beats.
            self._replace(annotation, held | {"details": details}, "")
        else:
            file = annotation.files[META_SUFFIX]
            write_stored(file, read_stored(file) | details)

    def _replace(self, annotation: _Annotation, content: Json, reason: str) -> None:
        """Keep what is there as a version, then write `content`."""
        id, person, kept = annotation.id, annotation.person, self._versions(annotation)
        if annotation.lies_elsewhere and annotation.track.annotation:
            with suppress(BrokenAnnotationError):
                original = annotation.content() | {"details": annotation.details()}
                files = _by_name(self._as_files(id, person, original))
                written = annotation.track.annotation.stat().st_mtime
                history.keep_version(kept, files, written, history.ORIGINAL)
        self._keep_files(kept, id, person, reason)
        before = annotation.files_digest()
        try:
            self._write(history.JournalEntry(id, person, content, identity=annotation.identity))
        except MusicalityError:
            if annotation.files_digest() == before:  # Else it is torn, and is finished later.
                self._journal.unlink(missing_ok=True)
            raise

    @property
    def _journal(self) -> Path:
        return self._songs.own(_JOURNAL)

    def _write(self, entry: history.JournalEntry) -> None:
        files = self._as_files(entry.id, entry.person, entry.content)
        history.write_journal(self._journal, entry, files)
        replace_together(files)
        self._journal.unlink()

    def _finish_journal(self) -> None:
        """Finish a save that was cut off. If its files were edited since, keep it as a version."""
        if not (entry := history.read_journal(self._journal)):
            return
        kept = self._songs.versions(entry.identity or entry.id, entry.person)
        if entry.explains(self._files(entry.id, entry.person).values()):
            if not entry.digests:
                self._keep_files(kept, entry.id, entry.person, "opened")
            self._write(entry)
            return
        # Made apart from the song's metadata, which the edit may have left unreadable.
        files = annotation_files(kept, entry.id, *annotation_from_json(entry.content), None)
        history.keep_version(kept, _by_name(files), time.time(), "interrupted")
        self._journal.unlink()

    def _as_files(self, id: str, person: str | None, content: Json) -> Contents:
        self._files(id, person)
        return annotation_files(self._songs.folder, id, *annotation_from_json(content), person)

    def _keep_files(self, kept: Path, id: str, person: str | None, reason: str) -> None:
        files = self._files(id, person)
        if files[".beats"].is_file():
            contents = _by_name(read_files(files.values()))
            history.keep_version(kept, contents, files[".beats"].stat().st_mtime, reason)

    def _files(self, id: str, person: str | None) -> dict[str, Path]:
        """Where a save goes, by suffix. Refuses a place outside the folder."""
        self._check(person)
        stem = self._songs.folder / ANNOTATIONS / (person or "") / id
        return {suffix: self._songs.inside(Path(f"{stem}{suffix}")) for suffix in SUFFIXES}

    def _check(self, person: str | None) -> None:
        if person is None:
            return
        if not _FOLDER_NAME.fullmatch(person):
            raise InvalidValueError(f"{person!r} cannot name a folder: use letters and spaces")
        if folded(person) in {BEAT_THIS, *self._songs.subfolders}:
            raise InvalidValueError(
                f"{person!r} is taken by a folder of songs: choose another name"
            )


def _revision(content: Json) -> str:
    """A digest, so that it also notices other programs and outlives the server."""
    return key_of(json.dumps(content))


def _present(annotation: _Annotation) -> list[bool]:
    files = (annotation.track.audio, annotation.track.annotation, *annotation.files.values())
    return [bool(file and file.exists()) for file in files]


def _by_name(files: Contents) -> dict[str, bytes]:
    return {file.name: content for file, content in files.items() if content is not None}
