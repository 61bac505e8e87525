"""Cutting a song into loops of whole bars."""

from collections.abc import Iterator

import numpy as np

from musicality.audio import Block
from musicality.audio.sound import Sound
from musicality.rhythm import Rhythm
from musicality.rhythm.pauses import beat_ends, pauses

_SHORTFALL_SECONDS = 0.02  # A last bar that lacks this much of its end is still whole.


def cut_loops(sound: Sound, rhythm: Rhythm, bars: int) -> Iterator[tuple[int, Iterator[Block]]]:
    """The number of each loop's first bar, and its samples. One ends where the next starts.

    A pause or a bar of another length is passed over, and the next loop starts after it. No
    loop spans two pieces, and each piece has its own meter.
    """
    before = 0
    for piece in rhythm.split():
        yield from ((before + bar, loop) for bar, loop in _cut_piece(sound, piece, bars))
        before += len(piece.downbeats)


def _cut_piece(sound: Sound, rhythm: Rhythm, bars: int) -> Iterator[tuple[int, Iterator[Block]]]:
    ones, ends = np.flatnonzero(rhythm.positions == 1), beat_ends(rhythm.beats)
    stops = np.append(ones, len(ends))[1:]
    paused = np.append(pauses(rhythm.beats), False)
    run = 0
    for bar, (first, stop) in enumerate(zip(ones, stops, strict=True)):
        whole = stop - first == rhythm.meter and not paused[first : stop - 1].any()
        run = run + 1 if whole and ends[stop - 1] <= sound.seconds + _SHORTFALL_SECONDS else 0
        if run == bars:
            edges = rhythm.beats[ones[bar - bars + 1]], ends[stop - 1]
            yield bar - bars + 2, sound.blocks(*(round(time * sound.rate) for time in edges))
        if run == bars or paused[stop - 1]:
            run = 0
