"""Traktor's NML: a track's grid and cues, and whole collections."""

import hashlib
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Comment, Element, SubElement

from musicality.errors import InvalidValueError, UnreadableError, quoted, warn
from musicality.formats.annotations.table import number
from musicality.formats.dj.cues import Cue, hot_cues, memory_cues
from musicality.formats.dj.delays import (
    migrate_times,
    program_delay,
    set_times_version,
    times_version,
    without_delay,
)
from musicality.formats.dj.merging import LOCKED_PLAYLIST, merge
from musicality.formats.dj.tracks import (
    BPM_LIMITS,
    audio_of,
    bounded_rhythm,
    chosen_track,
    length_of,
    number_in,
    warn_of_no_audio,
)
from musicality.formats.options import DEFAULT_MAX_ERROR, DjOptions, Merged, ReadOptions
from musicality.formats.song import as_text, describe_song
from musicality.formats.text_files import MAX_DOCUMENT_MEGABYTES, read_bytes
from musicality.formats.times import MAX_SECONDS, delayed, require_grid_beats, warn_unless_in_four
from musicality.formats.xml_file import child_of, document_bytes, parse_xml
from musicality.rhythm import Rhythm
from musicality.rhythm.segments import Segment, fit_bar_grid

_CUE, _GRID = "0", "4"
_MOST_CUES = 32
_NO_PAD = -1

FLEXIBLE_GRIDS = 20
"""The version that Traktor Pro 4 writes, in which each grid marker has a tempo."""
PLAYLIST = "musicality"
MARKER_NAME = re.compile(r"Beat ([1-9][0-9]?) of ([1-9][0-9]?)")
"""Traktor has no field for a marker's place in the bar, so ours have it in their names."""
_OURS = " musicality wrote this file, version 1 "
_MOUNTS = "/Volumes"
_USUAL_DISK = "Macintosh HD"
_DRIVE = re.compile("[A-Za-z]:")
_ATTRIBUTE = re.compile(rb'="[^"<]*"')


def read(path: Path, options: ReadOptions) -> Rhythm:
    tracks = tracks_of(parse_document(path))
    names = [(str(i), track.get("TITLE", ""), path_of(track)) for i, track in enumerate(tracks, 1)]
    index = chosen_track(names, [bool(grid_markers(track)) for track in tracks], options.track)
    if index is None or not grid_markers(track := tracks[index]):
        return Rhythm()
    audio = audio_of(path_of(track), path.parent)
    try:
        end = _playtime(track) or length_of(audio, options.duration, "PLAYTIME")
        segments = sorted((_segment(track, each) for each in grid_markers(track)), key=_start)
        rhythm = bounded_rhythm([_from_the_start(segments[0]), *segments[1:]], end)
    except UnreadableError as error:
        raise UnreadableError(f"track {quoted(track.get('TITLE', ''))}: {error}") from error
    rhythm = without_delay(rhythm, program_delay("traktor", audio, times_version(track)))
    return Rhythm(rhythm.beats) if options.column == "ignore" else rhythm


def write(rhythm: Rhythm, options: DjOptions) -> bytes:
    name = options.audio or Path(options.title or "untitled")
    track = new_track(rhythm, name, options.title, startup_disk([]))
    if options.artist:
        track.set("ARTIST", as_text(options.artist))
    set_rhythm(track, rhythm, name, options)
    if options.audio is None:
        warn_of_no_audio(name, "Traktor")
    root = new_document()
    add_tracks(root, [track])
    return document_bytes(root, end_tags=True)


def new_track(rhythm: Rhythm, audio: Path, title: str | None, startup_disk: str) -> Element:
    song = describe_song(rhythm, audio, title)
    # Past the last grid line, so that every beat reads back.
    seconds = max(song.seconds, rhythm.beats.max(initial=-1) + 0.13)
    track = Element("ENTRY", TITLE=song.title, ARTIST=song.artist)
    track.append(location_of(audio, startup_disk))
    SubElement(track, "INFO", PLAYTIME=str(math.ceil(seconds)), PLAYTIME_FLOAT=f"{seconds:.6f}")
    return track


def set_rhythm(track: Element, rhythm: Rhythm, audio: Path, options: DjOptions) -> None:
    """Replace the track's grid and BPM, and add cues. With no beats, it stays as it is."""
    if len(rhythm.beats) == 0:
        return
    require_grid_beats(rhythm, "a Traktor grid")
    delay = program_delay("traktor", audio if audio.is_file() else Path(path_of(track)))
    rhythm = delayed(rhythm, delay)
    segments = fit_bar_grid(rhythm, options.max_error or DEFAULT_MAX_ERROR)
    warn_unless_in_four(rhythm, audio, "Traktor")
    set_times_version(track, None)
    for marker in grid_markers(track):
        if cue_of(marker).pad is None:
            track.remove(marker)
        else:  # A DJ plays from that pad, so it stays, as a plain cue.
            marker.set("TYPE", _CUE)
            marker[:] = [child for child in marker if child.tag != "GRID"]
    existing = list(map(cue_of, track.findall("CUE_V2")))
    if (tempo := track.find("TEMPO")) is None:
        tempo = SubElement(track, "TEMPO")
    bpm = segments[0].bpm if len(segments) == 1 else rhythm.tempo
    tempo.attrib.update(BPM=f"{bpm:.6f}", BPM_QUALITY="100.000000")
    for segment in segments:
        name = f"Beat {segment.position} of {segment.meter}"
        SubElement(_add(track, Cue(segment.start, name), _GRID), "GRID", BPM=f"{segment.bpm:.6f}")
    if options.cues == "hot":
        existing += (hot := hot_cues(rhythm, existing))
        for cue in hot:
            _add(track, cue, _CUE).set("COLOR", f"#{cue.colour:06X}")
    if options.cues != "none":  # Traktor lists hot cues with the others, so one at a place will do.
        for cue in memory_cues(rhythm, [replace(each, pad=None) for each in existing], _MOST_CUES):
            _add(track, cue, _CUE)


def grid_markers(track: Element) -> list[Element]:
    return [cue for cue in track.findall("CUE_V2") if cue.get("TYPE", "").strip() == _GRID]


def tempo_of(track: Element, marker: Element) -> Element | None:
    """The element whose BPM holds from this marker on. Older grids have one for the whole track."""
    own = marker.find("GRID")
    return track.find("TEMPO") if own is None else own


def _add(track: Element, cue: Cue, kind: str) -> Element:
    return SubElement(
        track,
        "CUE_V2",
        NAME=cue.name or "n.n.",
        DISPL_ORDER="0",
        TYPE=kind,
        START=f"{cue.time * 1000:z.6f}",
        LEN="0.000000",
        REPEATS="-1",
        HOTCUE=str(_NO_PAD if cue.pad is None else cue.pad),
    )


def cue_of(element: Element) -> Cue:
    pad = element.get("HOTCUE", "").strip()
    time = (number(element.get("START", "").strip()) or 0) / 1000
    return Cue(time, pad=int(pad) if pad.isdecimal() and len(pad) < 4 else None)


def _playtime(track: Element) -> float:
    for name in ("PLAYTIME_FLOAT", "PLAYTIME"):
        if (info := track.find("INFO")) is not None and info.get(name, "").strip():
            return number_in(info, name, 0, MAX_SECONDS)
    return 0.0


def _segment(track: Element, marker: Element) -> Segment:
    if (tempo := tempo_of(track, marker)) is None:
        raise UnreadableError("has a grid marker, but no TEMPO")
    named = MARKER_NAME.fullmatch(marker.get("NAME", ""))
    return Segment(
        start=number_in(marker, "START", -60_000, MAX_SECONDS * 1000) / 1000,
        bpm=number_in(tempo, "BPM", *BPM_LIMITS),
        meter=int(named[2]) if named else 4,
        position=int(named[1]) if named else 1,
    )


def _start(segment: Segment) -> float:
    return segment.start


def _from_the_start(first: Segment) -> Segment:
    """Traktor draws the grid before the first marker too."""
    return first.moved(-math.floor(first.start * first.bpm / 60 + 1e-9))


def write_collection(
    songs: Mapping[Path, Rhythm], path: Path, options: DjOptions, original: Path | None
) -> Merged:
    return merge(_Collection, songs, path, options, original)


class _Collection:
    program = "Traktor"
    rhythm_tags: tuple[str, ...] = ("TEMPO", "CUE_V2")

    def __init__(self, original: Path | None) -> None:
        self.root = parse_document(original) if original else new_document()
        self.tracks = tracks_of(self.root)
        self._disk = startup_disk(self.tracks)
        self._locked = {
            entry.get("KEY")
            for node in self.root.iter("NODE")
            if node.get("NAME", "").strip().lower() == LOCKED_PLAYLIST
            for entry in node.iter("PRIMARYKEY")
        }

    def path_of(self, track: Element) -> str:
        return path_of(track)

    def grid_of(self, track: Element) -> list[list[float | None]]:
        """Traktor stores what it imports less precisely, so the figures are rounded."""
        return [
            [_rounded(marker, "START", 0), _rounded(tempo_of(track, marker), "BPM", 2)]
            for marker in grid_markers(track)
        ]

    def segments_of(self, track: Element) -> list[Segment]:
        return [_segment(track, marker) for marker in grid_markers(track)]

    def cues_of(self, track: Element) -> set[Cue]:
        markers = grid_markers(track)
        cues = {each: cue_of(each) for each in track.findall("CUE_V2")}
        return {cue for each, cue in cues.items() if each not in markers or cue.pad is not None}

    def length_of(self, track: Element) -> float | None:
        info = track.find("INFO")
        return _rounded(info, "PLAYTIME_FLOAT", 3) or _rounded(info, "PLAYTIME", 0)

    def lock_of(self, track: Element) -> str | None:
        if track.get("LOCK", "").strip() == "1":
            return "is locked"
        is_listed = key_of(track) in self._locked and grid_markers(track)
        return f"is in the playlist '{LOCKED_PLAYLIST}'" if is_listed else None

    def new_track(self, rhythm: Rhythm, audio: Path) -> Element:
        return new_track(rhythm, audio, None, self._disk)

    def set_rhythm(self, track: Element, rhythm: Rhythm, audio: Path, options: DjOptions) -> None:
        set_rhythm(track, rhythm, audio, options)
        is_older = (number(self.root.get("VERSION", "")) or 0) < FLEXIBLE_GRIDS
        if is_older and len({bpm for _, bpm in self.grid_of(track)}) > 1:
            warn(f"{audio}: its tempo changes, which Traktor may not follow before Pro 4")

    def add_tracks(self, tracks: list[Element]) -> None:
        add_tracks(self.root, tracks)

    def to_bytes(self) -> bytes:
        return document_bytes(self.root, end_tags=True)


def _rounded(element: Element | None, name: str, digits: int) -> float | None:
    value = None if element is None else number(element.get(name, "").strip())
    return value and round(value, digits)


def parse_document(path: Path) -> Element:
    content = read_bytes(path, MAX_DOCUMENT_MEGABYTES)
    # Traktor leaves line breaks bare in comments and lyrics, and XML would read them as spaces.
    root = parse_xml(content if b"\0" in content else _ATTRIBUTE.sub(_with_references, content))
    if root.tag != "NML" or root.find("COLLECTION") is None:
        raise UnreadableError("not Traktor NML: expected NML with a COLLECTION")
    migrate_times(root, ((track, times_version(root) or 2) for track in _written_by_us(root)))
    return root


def _written_by_us(root: Element) -> list[Element]:
    """Traktor drops our comments when it saves, and from then on the times are its own."""
    if not any((child.text or "").startswith(" musicality ") for child in root):
        return []
    return [
        track
        for track in tracks_of(root)
        if any(MARKER_NAME.fullmatch(cue.get("NAME", "")) for cue in track.findall("CUE_V2[GRID]"))
    ]


def _with_references(match: re.Match[bytes]) -> bytes:
    return match[0].replace(b"\r", b"&#13;").replace(b"\n", b"&#10;").replace(b"\t", b"&#9;")


def protect_collection(path: Path) -> None:
    """Refuse to put bare grids in place of a DJ's own collection, with its cues and playlists."""
    with suppress(OSError):
        if not path.is_file():
            return
        with path.open("rb") as file:
            start = file.read(1000)
        if b"<NML" in start and _OURS.encode() not in start:
            raise InvalidValueError(
                f"{path}: is a Traktor collection, whose cues would be lost; "
                "give it as --collection, and write a copy under another name"
            )


def new_document() -> Element:
    root = Element("NML", VERSION=str(FLEXIBLE_GRIDS))
    SubElement(root, "HEAD", COMPANY="www.native-instruments.com", PROGRAM="Traktor")
    root.append(Comment(_OURS))
    SubElement(root, "COLLECTION")
    migrate_times(root, [])
    return root


def tracks_of(root: Element) -> list[Element]:
    return root.findall("COLLECTION/ENTRY")


def add_tracks(root: Element, tracks: list[Element]) -> None:
    """Add them to the collection, and to a playlist through which to import them."""
    listing = child_of(root, "COLLECTION")
    listing.extend(tracks)
    listing.set("ENTRIES", str(len(tracks_of(root))))
    folder = child_of(child_of(root, "PLAYLISTS"), "NODE", TYPE="FOLDER", NAME="$ROOT")
    nodes = child_of(folder, "SUBNODES")
    playlist = child_of(child_of(nodes, "NODE", TYPE="PLAYLIST", NAME=PLAYLIST), "PLAYLIST")
    for track in tracks:
        SubElement(SubElement(playlist, "ENTRY"), "PRIMARYKEY", TYPE="TRACK", KEY=key_of(track))
    playlist.attrib.update(ENTRIES=str(len(playlist.findall("ENTRY"))), TYPE="LIST")
    identity = hashlib.sha256(ascii(list(map(key_of, tracks))).encode()).hexdigest()[:32]
    playlist.attrib.setdefault("UUID", identity)
    nodes.set("COUNT", str(len(nodes.findall("NODE"))))


def location_of(audio: Path, startup_disk: str) -> Element:
    absolute = Path(os.path.abspath(audio))
    volume, folders = absolute.drive or startup_disk, absolute.parent.parts[1:]
    if not absolute.drive and len(folders) > 1 and f"/{folders[0]}" == _MOUNTS:
        volume, folders = folders[1], folders[2:]
    directory = "".join(f"/:{folder}" for folder in folders) + "/:"
    attributes = {"DIR": directory, "FILE": audio.name, "VOLUME": volume, "VOLUMEID": volume}
    return Element("LOCATION", {name: as_text(text) for name, text in attributes.items()})


def startup_disk(tracks: list[Element]) -> str:
    """The name of a Mac's own disk, which no path on it shows."""
    with suppress(OSError):
        for mount in sorted(Path(_MOUNTS).iterdir()):
            if os.path.realpath(mount) == "/":
                return mount.name
    for volume, directory, _ in map(_location, tracks):
        if directory.startswith("/:Users/:") and volume and not _DRIVE.fullmatch(volume):
            return volume
    return _USUAL_DISK


def key_of(track: Element) -> str:
    """How a playlist names the track."""
    return "".join(_location(track))


def path_of(track: Element) -> str:
    """The track's file, with forward slashes."""
    volume, directory, name = _location(track)
    path = directory.replace("/:", "/") + name
    if _DRIVE.fullmatch(volume) or volume.startswith("\\\\"):
        return volume.replace("\\", "/") + path
    mount = str(PurePosixPath(_MOUNTS, volume))
    return mount + path if volume and os.path.ismount(mount) else path


def _location(track: Element) -> tuple[str, str, str]:
    location = track.find("LOCATION")
    get = (track if location is None else location).attrib.get
    return get("VOLUME", ""), get("DIR", ""), get("FILE", "")
