"""Editing audio by its beats: straightening a played take, and cutting loops of whole bars."""

from collections.abc import Iterator

import numpy as np

from musicality.arrays import Floats
from musicality.audio import Block
from musicality.audio.sound import Sound
from musicality.errors import MusicalityError
from musicality.playback.stretch import stretch
from musicality.rhythm import Rhythm
from musicality.rhythm.pauses import beat_ends, beats_spanned, pauses

_MOST_STRETCH = 4.0

_SHORTFALL_SECONDS = 0.02  # A last bar that lacks this much of its end is still whole.


def straightened(tracks: list[Sound], rhythm: Rhythm, bpm: float) -> list[Sound]:
    """The tracks of one take, each on an even grid.

    Those of one rate are stretched as the channels of one sound, so that they stay in phase.
    """
    times = time_map(rhythm, bpm, max(track.seconds for track in tracks))
    results = {}
    for rate in {track.rate for track in tracks}:
        group = [track for track in tracks if track.rate == rate]
        whole = Sound((block, rate) for block in stretch(_stacked(group), *times))
        first = 0
        for track in group:
            own = slice(first, first := first + track.channels)
            results[track] = Sound(((block[own], rate) for block, _ in whole.blocks()), track.bits)
    return [results[track] for track in tracks]


def _stacked(tracks: list[Sound]) -> Sound:
    length = max(track.length for track in tracks)
    rows = zip(*(track.blocks(0, length) for track in tracks), strict=True)
    return Sound((np.vstack([samples for samples, _ in row]), tracks[0].rate) for row in rows)


def time_map(rhythm: Rhythm, bpm: float, seconds: float) -> tuple[Floats, Floats]:
    """Times in a take that lasts `seconds`, and where each falls once it is straight.

    The first downbeat goes to a bar line of a project that starts at 0, so the file can be dropped
    there. What comes before the first beat and after the last keeps its speed.
    """
    beats, period = rhythm.beats, 60 / bpm
    places = _places(rhythm)
    speeds = np.diff(beats) / np.diff(places) / period
    if not 1 / _MOST_STRETCH <= np.median(speeds) <= _MOST_STRETCH or speeds.max() > 20:
        raise MusicalityError(f"the take, at {rhythm.tempo:.0f} BPM, is too far from {bpm:g}")
    meter, one = rhythm.meter or 1, places[np.argmax(rhythm.positions == 1)]
    # A first beat that was detected a moment late needs no whole bar of silence before it.
    bars = np.ceil((one + (beats[0] - 0.02) / period) / meter)
    grid = (places - one + max(bars, np.ceil(one / meter)) * meter) * period
    after = max(seconds - beats[-1], 1e-3)
    source = np.concatenate([[beats[0] - grid[0]], beats, [beats[-1] + after]])
    target = np.concatenate([[0], grid, [grid[-1] + after]])
    return (source, target) if grid[0] else (source[1:], target[1:])


def _places(rhythm: Rhythm) -> Floats:
    """Each beat's place on the grid, in beats from the first.

    A pause is lengthened or shortened, so that the bars after it start on bar lines.
    """
    spans, meter = beats_spanned(rhythm.beats).astype(np.float64), rhythm.meter
    if meter:
        one = np.argmax(rhythm.positions == 1)
        gaps = np.flatnonzero(pauses(rhythm.beats) & (rhythm.positions[1:] > 0))
        for gap in gaps[gaps >= one]:
            over = (spans[one : gap + 1].sum() - rhythm.positions[gap + 1] + 1) % meter
            spans[gap] += -over if 2 * over < min(meter, spans[gap]) else meter - over
    return np.append(0, np.cumsum(spans))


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
