"""The tracker as the editor uses it: for the open song, and in the background for the list."""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from musicality.datasets import Track
from musicality.datasets.stored import read_stored, write_stored
from musicality.editor.songs import Songs, file_stamp, key_of
from musicality.editor.wire import Json, marks_of
from musicality.errors import MusicalityError
from musicality.formats.song import read_header
from musicality.rhythm import Hints, Rhythm

if TYPE_CHECKING:
    from musicality.network.activations import Activations

_CACHE = "list.json"
_CACHE_EVERY_SECONDS = 20
_FIGURES_VERSION = 4
"""Raised when the figures change, so that the cached ones are worked out again."""


class Suggester:
    """Runs the network once for a song, and the decoder for each set of hints."""

    def __init__(self, path: Path | None = None) -> None:
        from musicality.model_file import DEFAULT_MODEL
        from musicality.tracker import Tracker

        self._tracker = Tracker(path)
        self.stamp = file_stamp(path or DEFAULT_MODEL)
        self._activations = lru_cache(maxsize=16)(self._run_network)

    def suggest(self, audio: Path, hints: Hints | None = None) -> Rhythm:
        return self._tracker.decode(self._activations(audio, file_stamp(audio)), hints)

    def suggest_once(self, audio: Path) -> Rhythm:
        """`suggest` for a song that nobody has open, which must not push out those that are."""
        return self._tracker(audio)

    def _run_network(self, audio: Path, _stamp: str) -> "Activations":
        return self._tracker.activations(audio)


@dataclass(frozen=True)
class _Job:
    """One file that fills in a row: the annotation, or the audio through the model."""

    row: Json
    track: Track
    file: Path
    cache_key: str


class Listing:
    """The list of songs. Its figures are worked out in the background, and cached."""

    def __init__(self, songs: Songs, model: Suggester) -> None:
        self._songs, self._model = songs, model
        self._rows: list[Json] = []
        self._jobs: deque[_Job] = deque()
        self._answers: dict[str, Json] = {}
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        with suppress(MusicalityError):  # Only a cache.
            answers = read_stored(songs.own(_CACHE))
            self._answers = {key: each for key, each in answers.items() if isinstance(each, dict)}

    def rows(self, *, rescan: bool) -> Json:
        """A row for each song, and whether more figures are still to come."""
        if rescan or not self._rows:
            self._rescan()
        with self._lock:
            return {"songs": [dict(row) for row in self._rows], "busy": self._worker is not None}

    def close(self) -> None:
        with self._lock:
            self._jobs.clear()
            worker = self._worker
        if worker:
            worker.join()

    def _rescan(self) -> None:
        rows, jobs = [], []
        for key, track in self._songs.scan().items():
            row: Json = {"key": key, "id": track.id, "state": "new"}
            rows.append(row)
            try:
                meta = track.meta
                row |= {"artist": meta.artist, "song": meta.song, "tags": meta.tags}
                row["confirmed"] = marks_of(meta).get("confirmed", [])
                row["state"] = meta.state if track.annotation else "new"
                files = filter(None, (track.annotation, track.audio))
                jobs += [_Job(row, track, f, self._cache_key(track, f)) for f in files]
            except (MusicalityError, OSError) as error:
                row["problem"] = self._songs.describe(error)
        with self._lock:
            known = [each for each in jobs if each.cache_key in self._answers]
            for job in known:
                job.row.update(self._answers[job.cache_key])
            unknown = [each for each in jobs if each.cache_key not in self._answers]
            self._answers = {each.cache_key: self._answers[each.cache_key] for each in known}
            self._rows, self._jobs = rows, deque(sorted(unknown, key=_urgency))
            if unknown and self._worker is None:
                self._worker = threading.Thread(target=self._work, daemon=True)
                self._worker.start()

    def _cache_key(self, track: Track, file: Path) -> str:
        model = self._model.stamp if file is track.audio else ""
        return key_of(f"{track.id} {file_stamp(file)} {model} {_FIGURES_VERSION}")

    def _work(self) -> None:
        stored_at = time.monotonic()
        while job := self._next_job():
            answer = self._answers.get(job.cache_key) or self._answer(job)
            with self._lock:
                job.row.update(answer)
                if "problem" not in answer:
                    self._answers[job.cache_key] = answer
            if not self._jobs or time.monotonic() - stored_at > _CACHE_EVERY_SECONDS:
                stored_at = time.monotonic()
                with suppress(MusicalityError):
                    write_stored(self._songs.own(_CACHE), dict(self._answers))

    def _next_job(self) -> _Job | None:
        with self._lock:
            if self._jobs:
                return self._jobs.popleft()
            self._worker = None
            return None

    def _answer(self, job: _Job) -> Json:
        try:
            if self._songs.inside(job.file) is job.track.annotation:
                return {"tempo": job.track.read().tempo}
            rhythm, (tags, _) = self._model.suggest_once(job.file), read_header(job.file)
            return {
                "modelTempo": rhythm.tempo,
                "confidence": rhythm.confidence,
                "doubts": [{"start": d.start, "end": d.end, "kind": d.kind} for d in rhythm.doubts],
                "fileTags": [tags[name] for name in ("artist", "title") if name in tags],
            }
        except Exception as error:  # One song must not hold up the rest.
            unread = {"state": "new"} if job.file is job.track.annotation else {}
            return {"problem": self._songs.describe(error)} | unread


def _urgency(job: _Job) -> tuple[bool, bool]:
    """Annotations are quick to read. Then the model, first on the songs that need checking."""
    return job.file is job.track.audio, job.row["state"] == "checked"
