"""One track's grid in Rekordbox XML."""

import math
import os
import re
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from musicality.errors import warn
from musicality.files import folded
from musicality.formats.faults import UnreadableError, quoted
from musicality.formats.grid import Segment, fit_grid, grid_rhythm
from musicality.formats.labels import MAX_POSITION
from musicality.formats.options import DEFAULT_MAX_ERROR, ReadOptions, WriteOptions
from musicality.formats.pulse import require_pulse
from musicality.formats.rekordbox_xml import (
    add_tracks,
    document_bytes,
    location_of,
    new_document,
    parse_document,
    path_of,
)
from musicality.formats.song import describe_song
from musicality.formats.source import MAX_BEATS
from musicality.formats.table import number
from musicality.formats.times import MAX_SECONDS
from musicality.rhythm import Rhythm

_BPM_LIMITS = (1, 2000)


def read(path: Path, options: ReadOptions) -> Rhythm:
    _, collection = parse_document(path)
    track = _chosen_track(collection.findall("TRACK"), options.track)
    if track is None or track.find("TEMPO") is None:
        return Rhythm()
    try:
        rhythm = _read_grid(track, _length(track, path.parent, options.duration))
    except UnreadableError as error:
        raise UnreadableError(f"track {_name(track)}: {error}") from error
    return Rhythm(rhythm.beats) if options.column == "ignore" else rhythm


def write(rhythm: Rhythm, options: WriteOptions) -> bytes:
    name = options.audio or Path(options.title or "untitled")
    track = new_track(1, rhythm, name, options.title)
    set_grid(track, rhythm, name, options.max_error)
    if options.audio is None:
        warn_of_no_audio(name)
    root, _ = new_document()
    add_tracks(root, [track])
    return document_bytes(root)


def new_track(track_id: int, rhythm: Rhythm, audio: Path, title: str | None) -> Element:
    song = describe_song(rhythm, audio, title)
    # Rounded up, and past the last grid line, so that every beat reads back.
    seconds = math.ceil(max(song.seconds, rhythm.beats.max(initial=-1) + 0.1))
    return Element(
        "TRACK",
        TrackID=str(track_id),
        Name=song.title,
        Artist=song.artist,
        TotalTime=str(seconds),
        AverageBpm="0.00",
        Location=location_of(audio),
    )


def set_grid(track: Element, rhythm: Rhythm, audio: Path, max_error: float | None) -> None:
    """Replace the track's TEMPO elements and its BPM. With no beats, it stays as it is."""
    if len(rhythm.beats) == 0:
        return
    require_pulse(rhythm, "a Rekordbox grid")
    segments = fit_grid(rhythm, max_error or DEFAULT_MAX_ERROR)
    if not rhythm.positions.any():
        warn(f"{audio}: no bar positions, so the grid counts 4/4 from the first beat")
    track[:] = [*map(_tempo_element, segments), *(child for child in track if child.tag != "TEMPO")]
    track.set("AverageBpm", f"{segments[0].bpm if len(segments) == 1 else rhythm.tempo:.2f}")


def warn_of_no_audio(name: Path) -> None:
    warn(f"{name}: no audio file, so Rekordbox will list the track as missing; see --audio")


def _tempo_element(segment: Segment) -> Element:
    return Element(
        "TEMPO",
        Inizio=f"{segment.start:z.3f}",
        Bpm=f"{segment.bpm:.2f}",
        Metro=f"{segment.meter}/4",
        Battito=str(segment.position),
    )


def _chosen_track(tracks: list[Element], choice: int | str | None) -> Element | None:
    if choice is None:
        found = [track for track in tracks if track.find("TEMPO") is not None]
        if len(found) <= 1:
            return next(iter(found), None)
        problem = f"{len(found)} tracks have a grid"
    else:
        wanted = folded(str(choice).strip().replace("\\", "/"))
        found = [track for track in tracks if track.get("TrackID") == wanted]
        found = found or [track for track in tracks if wanted in _aliases(track)]
        if len(found) == 1:
            return found[0]
        problem = f"{len(found) or 'no'} tracks match {quoted(choice)}"
    examples = ", ".join(map(_name, (found or tracks)[:3]))
    raise UnreadableError(
        f"{problem}; choose one with --track, by ID, title or file name: {examples or 'none'}"
        + (", ..." if len(found or tracks) > 3 else "")
    )


def _aliases(track: Element) -> set[str]:
    path = PurePosixPath(path_of(track))
    aliases = (track.get("Name", ""), str(path), str(path).replace("//", "/"), path.name, path.stem)
    return set(map(folded, aliases))


def _name(track: Element) -> str:
    return f"{quoted(track.get('TrackID', ''))[1:-1]} {quoted(track.get('Name', ''))}"


def _length(track: Element, folder: Path, duration: float | None) -> float:
    """TotalTime is optional. Without it, the song may be at its Location or in `folder`."""
    if track.get("TotalTime", "").strip() and (end := _number(track, "TotalTime", 0, MAX_SECONDS)):
        return end
    if duration is not None:
        return duration
    location = Path(path_of(track))
    for audio in (location, folder / location.name):
        if os.path.isfile(audio) and (end := describe_song(Rhythm(), audio, None).seconds):
            return end
    raise UnreadableError(
        "has no TotalTime and its audio was not found, so the grid has no end; "
        "give the song's length with --duration"
    )


def _read_grid(track: Element, end: float) -> Rhythm:
    by_start = {segment.start: segment for segment in map(_segment, track.findall("TEMPO"))}
    segments = [by_start[start] for start in sorted(by_start)]
    stops = [*(segment.start for segment in segments[1:]), end]
    beats = (
        1 + max(0, stop - segment.start) * segment.bpm / 60
        for segment, stop in zip(segments, stops, strict=True)
    )
    if sum(beats) > MAX_BEATS:
        raise UnreadableError(f"more than the limit of {MAX_BEATS:,} beats")
    return grid_rhythm(segments, end)


def _segment(tempo: Element) -> Segment:
    metro = tempo.get("Metro", "4/4")
    match = re.fullmatch(r"([0-9]{1,3})/[0-9]{1,3}", metro.strip())
    if not match or not 1 <= int(match[1]) <= MAX_POSITION:
        raise UnreadableError(f"Metro must be a meter such as 4/4, not {quoted(metro)}")
    return Segment(
        start=_number(tempo, "Inizio", -60, MAX_SECONDS),
        bpm=_number(tempo, "Bpm", *_BPM_LIMITS),
        meter=int(match[1]),
        position=int(_number(tempo, "Battito", 1, MAX_POSITION)),
    )


def _number(element: Element, name: str, low: float, high: float) -> float:
    text = element.get(name, "")
    value = number(text.strip())
    if value is None or not low <= value <= high:
        raise UnreadableError(f"{name} must be a number from {low} to {high}, not {quoted(text)}")
    return value
