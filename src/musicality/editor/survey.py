"""The list of songs. Tempos and confidences are worked out in the background, and remembered."""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from musicality.datasets import Track
from musicality.datasets.stored import read_stored, write_stored
from musicality.editor.model import Model, file_stamp
from musicality.editor.songs import Songs, key_of
from musicality.editor.wire import Json
from musicality.errors import MusicalityError

_CACHE = "list.json"
_CACHE_EVERY_SECONDS = 20


@dataclass(frozen=True)
class _Question:
    """One file whose reading fills in a row: the annotation, or the audio through the model."""

    row: Json
    track: Track
    file: Path
    cache_key: str


class Survey:
    def __init__(self, songs: Songs, model: Model) -> None:
        self._songs, self._model = songs, model
        self._rows: list[Json] = []
        self._questions: deque[_Question] = deque()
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
            self._questions.clear()
            worker = self._worker
        if worker:
            worker.join()

    def _rescan(self) -> None:
        rows, questions = [], []
        for key, track in self._songs.scan().items():
            row: Json = {"key": key, "id": track.id, "state": "new"}
            rows.append(row)
            try:
                meta = track.meta
                row |= {"artist": meta.artist, "song": meta.song, "tags": meta.tags}
                row["state"] = meta.state if track.annotation else "new"
                files = filter(None, (track.annotation, track.audio))
                questions += [_Question(row, track, f, self._cache_key(track, f)) for f in files]
            except (MusicalityError, OSError) as error:
                row["problem"] = self._songs.describe(error)
        with self._lock:
            known = [each for each in questions if each.cache_key in self._answers]
            for question in known:
                question.row.update(self._answers[question.cache_key])
            unknown = [each for each in questions if each.cache_key not in self._answers]
            self._answers = {each.cache_key: self._answers[each.cache_key] for each in known}
            self._rows, self._questions = rows, deque(sorted(unknown, key=_urgency))
            if unknown and self._worker is None:
                self._worker = threading.Thread(target=self._work, daemon=True)
                self._worker.start()

    def _cache_key(self, track: Track, file: Path) -> str:
        model = self._model.stamp if file is track.audio else ""
        return key_of(f"{track.id} {file_stamp(file)} {model}")

    def _work(self) -> None:
        stored_at = time.monotonic()
        while question := self._next_question():
            answer = self._answers.get(question.cache_key) or self._answer(question)
            with self._lock:
                question.row.update(answer)
                if "problem" not in answer:
                    self._answers[question.cache_key] = answer
            if not self._questions or time.monotonic() - stored_at > _CACHE_EVERY_SECONDS:
                stored_at = time.monotonic()
                with suppress(MusicalityError):
                    write_stored(self._songs.own(_CACHE), dict(self._answers))

    def _next_question(self) -> _Question | None:
        with self._lock:
            if self._questions:
                return self._questions.popleft()
            self._worker = None
            return None

    def _answer(self, question: _Question) -> Json:
        try:
            if self._songs.inside(question.file) is question.track.annotation:
                return {"tempo": question.track.read().tempo}
            rhythm = self._model.glance(question.file)
            return {"modelTempo": rhythm.tempo, "confidence": rhythm.confidence}
        except Exception as error:  # One song must not stop the survey of the rest.
            return {"problem": self._songs.describe(error)}


def _urgency(question: _Question) -> tuple[bool, bool]:
    """Annotations are quick to read. Then the model, first on the songs that need checking."""
    return question.file is question.track.audio, question.row["state"] == "checked"
