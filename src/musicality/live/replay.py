"""Playing a recording to a `LiveTracker` as fast as it will go, to score it."""

import itertools
from collections.abc import Iterable, Iterator

from musicality.audio import Block, decode_file, to_mono
from musicality.files import StrPath
from musicality.live.follower import LiveBeat, as_rhythm
from musicality.live.outputs import LATE_SECONDS
from musicality.live.sources import BLOCK_SECONDS
from musicality.live.tracker import LiveTracker
from musicality.network.model import Model
from musicality.rhythm import Rhythm


class FileReplay:
    """Called on a file, as a `Tracker` is. Each file starts afresh."""

    def __init__(self, model: StrPath | None) -> None:
        self._model = Model(model).path  # A bad model fails here, and not once for each file.

    def __call__(self, path: StrPath) -> Rhythm:
        return replay(decode_file(path), self._model)


def replay(blocks: Iterable[Block], model: StrPath | None = None) -> Rhythm:
    """The beats that are announced in time when the sound comes in 20 ms blocks."""
    return as_rhythm(
        [
            beat
            for beat, announced in _announcements(iter(blocks), model)
            if announced - beat.time <= LATE_SECONDS
        ]
    )


def _announcements(
    blocks: Iterator[Block], model: StrPath | None
) -> Iterator[tuple[LiveBeat, float]]:
    if (first := next(blocks, None)) is None:
        return
    rate = first[1]
    tracker, size = LiveTracker(rate, model=model), round(BLOCK_SECONDS * rate)
    for samples in to_mono(itertools.chain([first], blocks), rate):
        for start in range(0, len(samples), size):
            for beat in tracker.feed(samples[start : start + size]):
                yield beat, tracker.time
