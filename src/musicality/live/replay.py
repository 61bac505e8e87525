"""Playing a recording to a `LiveTracker` as fast as it will go, to score it."""

import itertools
from collections.abc import Iterable

from musicality.audio import Block, decode_file, to_mono
from musicality.files import StrPath
from musicality.live.follower import as_rhythm
from musicality.live.outputs import LATE_SECONDS
from musicality.live.sources import BLOCK_SECONDS
from musicality.live.tracker import LiveTracker
from musicality.model_file import Model
from musicality.rhythm import Rhythm


class FileReplay:
    """Called on a file, as a `Tracker` is. Each file starts afresh."""

    def __init__(self, model: StrPath | None) -> None:
        self._model = Model(model).path  # A bad model fails here, and not once for each file.

    def __call__(self, path: StrPath) -> Rhythm:
        return replay(decode_file(path), self._model)


def replay(blocks: Iterable[Block], model: StrPath | None = None) -> Rhythm:
    """The beats that are announced in time when the sound comes in 20 ms blocks."""
    blocks, beats = iter(blocks), []
    if (first := next(blocks, None)) is None:
        return Rhythm()
    rate = first[1]
    tracker, size = LiveTracker(rate, model=model), round(BLOCK_SECONDS * rate)
    for samples in to_mono(itertools.chain([first], blocks), rate):
        for start in range(0, len(samples), size):
            announced = tracker.feed(samples[start : start + size])
            beats += [beat for beat in announced if tracker.time - beat.time <= LATE_SECONDS]
    return as_rhythm(beats)
