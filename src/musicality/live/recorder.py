"""Keeping the sound and its beats, as a dataset that the editor opens."""

import itertools
import queue
import threading
import time
import wave
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.audio import decode_file, write_audio
from musicality.datasets import Meta
from musicality.datasets.saving import annotation_files, replace_together
from musicality.errors import MusicalityError
from musicality.live.follower import LiveBeat, as_rhythm
from musicality.live.outputs import Report
from musicality.rhythm import Rhythm

PART_SECONDS = 600
"""Short enough for the editor."""

_SAVING_SECONDS = 2.0  # The most beats that a crash can lose.
_META = Meta(state="suggested")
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
                self._record_part(self._free_name(), first)
        except MusicalityError as error:
            self._fail(str(error))
        except OSError as error:
            self._fail(f"{self._folder}: cannot write: {error.strerror}")

    def _free_name(self) -> str:
        stem = time.strftime("live-%Y-%m-%d-%H%M%S")
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        return next(name for name in names if not any(self._folder.glob(f"*/{name}.*")))

    def _record_part(self, name: str, item: _Item | None) -> None:
        """It grows as a WAV that is whole after every block, and becomes a FLAC when it is done."""
        path, start, saved = self._folder / "tracks" / f"{name}.wav", self._written, self._written
        with path.open("xb", buffering=0) as file, wave.open(file, "wb") as sound:
            channels = 2 if item and item[0].shape[1] == 2 else 1
            sound.setparams((channels, 2, self._rate, 0, "NONE", ""))
            while item:
                samples, beats = item
                kept = samples if channels == 2 else samples.mean(axis=1)
                sound.writeframes(np.rint(kept * 32768).clip(-32768, 32767).astype("<i2").tobytes())
                self._beats += beats
                self._written += len(samples)
                if self._written - saved >= _SAVING_SECONDS * self._rate:
                    saved = self._written
                    files = annotation_files(self._folder, name, self._rhythm(start), _META, None)
                    replace_together(files)
                if self._written - start >= PART_SECONDS * self._rate:
                    break
                self._ended = (item := self._items.get()) is None
        rhythm = self._rhythm(start)
        del self._beats[: len(rhythm.beats)]
        replace_together(annotation_files(self._folder, name, rhythm, _META, None))
        write_audio(path.with_suffix(".flac"), decode_file(path))
        path.unlink()

    def _rhythm(self, start: int) -> Rhythm:
        beats = [beat for beat in self._beats if beat.time < self._written / self._rate]
        return as_rhythm(beats, start / self._rate)
