"""What reading a track's grid takes in any DJ program's collection."""

import os
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from musicality.errors import GRID_KEPT, UnreadableError, quoted, warn
from musicality.files import folded
from musicality.formats.annotations.table import number
from musicality.formats.song import read_header
from musicality.formats.text_files import MAX_BEATS
from musicality.rhythm import Rhythm
from musicality.rhythm.segments import Segment, segment_beats

BPM_LIMITS = (1, 2000)

Names = tuple[str, str, str]
"""A track's ID, title and path."""


def chosen_track(tracks: list[Names], has_grid: list[bool], choice: int | str | None) -> int | None:
    """The index of the track that `choice` names, or else of the only one with a grid."""
    if choice is None:
        found = [index for index in range(len(tracks)) if has_grid[index]]
        if len(found) <= 1:
            return next(iter(found), None)
        problem = f"{len(found)} tracks have a grid"
    else:
        wanted = folded(str(choice).strip().replace("\\", "/"))
        found = [index for index, names in enumerate(tracks) if names[0] == wanted]
        found = found or [index for index, names in enumerate(tracks) if wanted in _aliases(names)]
        if len(found) == 1:
            return found[0]
        problem = f"{len(found) or 'no'} tracks match {quoted(choice)}"
    shown = [tracks[index] for index in found] or tracks
    examples = ", ".join(map(describe_track, shown[:3]))
    raise UnreadableError(
        f"{problem}; choose one with --track, by ID, title or file name: {examples or 'none'}"
        + (", ..." if len(shown) > 3 else "")
    )


def describe_track(names: Names) -> str:
    return f"{quoted(names[0])[1:-1]} {quoted(names[1])}"


def audio_of(listed: str, folder: Path) -> Path | None:
    """The song, if it is where the collection says or in `folder`."""
    return next(filter(os.path.isfile, (Path(listed), folder / Path(listed).name)), None)


def length_of(audio: Path | None, duration: float | None, missing_field: str) -> float:
    if end := duration or (audio and read_header(audio)[1]):
        return end
    raise UnreadableError(
        f"has no {missing_field} and its audio was not found, so the grid has no end; "
        "give the song's length with --duration"
    )


def bounded_rhythm(listed: list[Segment], end: float) -> Rhythm:
    """The beats of a grid whose segments may be in any order, unless they are too many."""
    by_start = {segment.start: segment for segment in listed}
    segments = [by_start[start] for start in sorted(by_start)]
    stops = [*(segment.start for segment in segments[1:]), end]
    beats = (
        1 + max(0, stop - segment.start) * segment.bpm / 60
        for segment, stop in zip(segments, stops, strict=True)
    )
    if sum(beats) > MAX_BEATS:
        raise UnreadableError(f"more than the limit of {MAX_BEATS:,} beats")
    return Rhythm(*segment_beats(segments, end))


def number_in(element: Element, name: str, low: float, high: float) -> float:
    text = element.get(name, "")
    value = number(text.strip())
    if value is None or not low <= value <= high:
        raise UnreadableError(f"{name} must be a number from {low} to {high}, not {quoted(text)}")
    return value


def warn_of_no_audio(name: Path, program: str) -> None:
    warn(f"{name}: no audio file, so {program} will list the track as missing; see --audio")


def grid_kept(audio: Path, reason: str, *, is_locked: bool) -> str:
    advice = "unlock it" if is_locked else "export this song alone with --replace-grids"
    return f"{audio}: {GRID_KEPT}, which {reason}; to replace it, {advice}"


def _aliases(names: Names) -> set[str]:
    path = PurePosixPath(names[2])
    return set(
        map(folded, (names[1], str(path), str(path).replace("//", "/"), path.name, path.stem))
    )
