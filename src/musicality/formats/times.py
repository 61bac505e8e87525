"""Checking, shifting and numbering beat times on their way into and out of a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.errors import Place, UnreadableError, UnwritableError, quoted, warn
from musicality.formats.text_files import MAX_BEATS
from musicality.rhythm import Doubt, Piece, Rhythm, Section
from musicality.rhythm.record import with_beats

MAX_SECONDS = 1_000_000

MAX_HOURS = 24
SHORTEST_BEAT = 0.06


def check_times(times: Floats, place: Place) -> Floats:
    """`times`, if they can be beats."""
    if len(times) > MAX_BEATS:
        raise UnreadableError(f"more than the limit of {MAX_BEATS:,} beats")
    if len(wild := np.flatnonzero(~(np.abs(times) <= MAX_SECONDS))):
        index = int(wild[0])
        raise UnreadableError(
            f"{place(index)}: {times[index]} is not a time within {MAX_SECONDS:,} seconds"
        )
    if len(stalls := np.flatnonzero(times[1:] <= times[:-1])):
        index = int(stalls[0]) + 1
        raise UnreadableError(
            f"{place(index)}: times must increase, but {times[index]} follows {times[index - 1]}"
        )
    return times


def json_times(values: Sequence[object], place: Place) -> Floats:
    for index, value in enumerate(values):
        if not isinstance(value, float):
            raise UnreadableError(f"{place(index)}: {quoted(value)} is not a time in seconds")
    return np.array(values, dtype=np.float64)


def time_texts(beats: Floats) -> list[str]:
    """To the microsecond. Always with decimals, or Sonic Visualiser takes a sample number."""
    rounded = np.round(beats, 6) + 0.0
    if (np.diff(rounded) <= 0).any():
        raise UnwritableError("two beats are less than a microsecond apart")
    return [f"{time:.6f}" for time in rounded.tolist()]


def require_nonnegative(rhythm: Rhythm, holder: str) -> None:
    if len(rhythm.beats) and rhythm.beats[0] < 0:
        raise UnwritableError(
            f"{holder} cannot hold a beat before 0 s, and the first is at {rhythm.beats[0]:.3f} s; "
            "--offset 0 drops such beats, and another offset moves them all"
        )


def shifted(rhythm: Rhythm, offset: float | None) -> Rhythm:
    """The rhythm moved by `offset` seconds, without what is then before 0."""
    if offset is None:
        return rhythm
    moved = rhythm.replace(
        beats=rhythm.beats + offset,
        doubts=_moved(rhythm.doubts, offset),
        sections=_moved(rhythm.sections, offset),
        pieces=_moved(rhythm.pieces, offset),
    )
    return with_beats(moved, moved.beats >= 0)


def delayed(rhythm: Rhythm, delay: float) -> Rhythm:
    return shifted(rhythm, delay or None)


def _moved(
    stretches: Sequence[Doubt | Section | Piece], offset: float
) -> list[Doubt | Section | Piece]:
    return [
        replace(each, start=max(0.0, each.start + offset), end=each.end + offset)
        for each in stretches
        if each.end + offset > 0
    ]


def require_grid_beats(rhythm: Rhythm, holder: str) -> None:
    beats = rhythm.beats
    if len(beats) < 2:
        raise UnwritableError(f"{holder} needs two beats or more, and there are {len(beats)}")
    require_nonnegative(rhythm, holder)
    if beats[-1] > MAX_HOURS * 3600:
        raise UnwritableError(f"{holder} is limited to {MAX_HOURS} hours")
    if len(close := np.flatnonzero(np.diff(beats) < SHORTEST_BEAT)):
        raise UnwritableError(
            f"{holder} cannot hold a tempo over {60 / SHORTEST_BEAT:g} BPM; "
            f"is the beat at {beats[close[0]]:.3f} s doubled?"
        )


def warn_unless_in_four(rhythm: Rhythm, audio: Path, program: str) -> None:
    if not rhythm.positions.any():
        warn(f"{audio}: no bar positions, so the grid counts 4/4 from the first beat")
    elif rhythm.meter not in (None, 2, 4):
        warn(f"{audio}: has bars of {rhythm.meter} beats, and {program} draws bars of 4")
