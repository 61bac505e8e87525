"""Keeping the sound and its beats, as a dataset that the editor opens."""

import itertools
import queue
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from musicality.arrays import Floats
from musicality.audio import Block, write_audio
from musicality.datasets import Meta, save_annotation
from musicality.errors import MusicalityError
from musicality.live.follower import LiveBeat, as_rhythm
from musicality.live.reports import Report

PART_SECONDS = 600
"""Short enough for the editor, and the most that a crash can lose."""

_BACKLOG_BLOCKS = 3000

_Item = tuple[Floats, list[LiveBeat]]


class Recorder:
    """Writes from its own thread. If the disk fails, only the recording stops."""

    def __init__(self, folder: Path, sample_rate: int, report: Report) -> None:
        self._folder, self._rate, self._report = folder, sample_rate, report
        try:
            (folder / "tracks").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MusicalityError(f"{folder}: cannot write: {error.strerror}") from error
        self.failed = False
        self._items: queue.Queue[_Item | None] = queue.Queue()
        self._beats: list[LiveBeat] = []
        self._written = 0
        self._ended = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add(self, samples: Floats, beats: list[LiveBeat]) -> None:
        """The next block, (n, channels), with the beats that it brought."""
        if self._items.qsize() > _BACKLOG_BLOCKS:
            self._fail("the disk is too slow")
        if not self.failed:
            self._items.put((samples, beats))

    def close(self) -> None:
        self._items.put(None)
        self._thread.join()

    def _fail(self, cause: str) -> None:
        if not self.failed:
            self._report(f"{cause}; the recording has stopped")
        self.failed = True

    def _run(self) -> None:
        try:
            while not self._ended and (first := self._items.get()):
                name, start = self._free_name(), self._written / self._rate
                write_audio(self._folder / "tracks" / f"{name}.flac", self._part(first))
                self._save_beats(name, start, self._written / self._rate)
        except MusicalityError as error:
            self._fail(str(error))

    def _free_name(self) -> str:
        stem = time.strftime("live-%Y-%m-%d-%H%M%S")
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        return next(name for name in names if not any(self._folder.glob(f"*/{name}.*")))

    def _part(self, first: _Item) -> Iterator[Block]:
        stop = self._written + PART_SECONDS * self._rate
        item: _Item | None = first
        while item:
            samples, beats = item
            self._beats += beats
            self._written += len(samples)
            kept = samples if samples.shape[1] <= 2 else samples.mean(axis=1, keepdims=True)
            yield kept.T, self._rate
            if self._written >= stop:
                return
            item = self._items.get()
        self._ended = True

    def _save_beats(self, name: str, start: float, end: float) -> None:
        beats = [beat for beat in self._beats if beat.time < end]
        del self._beats[: len(beats)]
        save_annotation(self._folder, name, as_rhythm(beats, start), Meta(state="suggested"))
