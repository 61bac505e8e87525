"""The list of songs. Tempos and confidences are worked out in the background, and remembered."""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from musicality.datasets import Track
from musicality.datasets.stored import read_stored, write_stored
from musicality.editor.songs import Songs, key_of
from musicality.editor.suggester import Suggester, file_stamp
from musicality.editor.wire import Json
from musicality.errors import MusicalityError

_CACHE = "list.json"
_CACHE_EVERY_SECONDS = 20
_FIGURES_VERSION = 2
"""Raised when rows gain a figure, so that the cached ones are worked out again."""


@dataclass(frozen=True)
class _Reading:
    """One file whose reading fills in a row: the annotation, or the audio through the model."""

    row: Json
    track: Track
    file: Path
    cache_key: str


class Survey:
    def __init__(self, songs: Songs, model: Suggester) -> None:
        self._songs, self._model = songs, model
        self._rows: list[Json] = []
        self._readings: deque[_Reading] = deque()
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
            self._readings.clear()
            worker = self._worker
        if worker:
            worker.join()

    def _rescan(self) -> None:
        rows, readings = [], []
        for key, track in self._songs.scan().items():
            row: Json = {"key": key, "id": track.id, "state": "new"}
            rows.append(row)
            try:
                meta = track.meta
                row |= {"artist": meta.artist, "song": meta.song, "tags": meta.tags}
                row["state"] = meta.state if track.annotation else "new"
                files = filter(None, (track.annotation, track.audio))
                readings += [_Reading(row, track, f, self._cache_key(track, f)) for f in files]
            except (MusicalityError, OSError) as error:
                row["problem"] = self._songs.describe(error)
        with self._lock:
            known = [each for each in readings if each.cache_key in self._answers]
            for reading in known:
                reading.row.update(self._answers[reading.cache_key])
            unknown = [each for each in readings if each.cache_key not in self._answers]
            self._answers = {each.cache_key: self._answers[each.cache_key] for each in known}
            self._rows, self._readings = rows, deque(sorted(unknown, key=_urgency))
            if unknown and self._worker is None:
                self._worker = threading.Thread(target=self._work, daemon=True)
                self._worker.start()

    def _cache_key(self, track: Track, file: Path) -> str:
        model = self._model.stamp if file is track.audio else ""
        return key_of(f"{track.id} {file_stamp(file)} {model} {_FIGURES_VERSION}")

    def _work(self) -> None:
        stored_at = time.monotonic()
        while reading := self._next_reading():
            answer = self._answers.get(reading.cache_key) or self._answer(reading)
            with self._lock:
                reading.row.update(answer)
                if "problem" not in answer:
                    self._answers[reading.cache_key] = answer
            if not self._readings or time.monotonic() - stored_at > _CACHE_EVERY_SECONDS:
                stored_at = time.monotonic()
                with suppress(MusicalityError):
                    write_stored(self._songs.own(_CACHE), dict(self._answers))

    def _next_reading(self) -> _Reading | None:
        with self._lock:
            if self._readings:
                return self._readings.popleft()
            self._worker = None
            return None

    def _answer(self, reading: _Reading) -> Json:
        try:
            if self._songs.inside(reading.file) is reading.track.annotation:
                return {"tempo": reading.track.read().tempo}
            rhythm = self._model.suggest_once(reading.file)
            return {
                "modelTempo": rhythm.tempo,
                "confidence": rhythm.confidence,
                "doubts": len(rhythm.doubts),
                "doubtSeconds": sum(doubt.end - doubt.start for doubt in rhythm.doubts),
            }
        except Exception as error:  # One song must not stop the survey of the rest.
            return {"problem": self._songs.describe(error)}


def _urgency(reading: _Reading) -> tuple[bool, bool]:
    """Annotations are quick to read. Then the model, first on the songs that need checking."""
    return reading.file is reading.track.audio, reading.row["state"] == "checked"
