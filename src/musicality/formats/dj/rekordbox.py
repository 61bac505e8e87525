"""Rekordbox XML: a track's grid and cues, and whole collections."""

import copy
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from musicality import __version__
from musicality.errors import InvalidValueError, UnreadableError, quoted, warn
from musicality.formats.annotations.labels import MAX_POSITION
from musicality.formats.annotations.table import number
from musicality.formats.dj.cues import Cue, hot_cues, memory_cues
from musicality.formats.dj.delays import (
    migrate_times,
    program_delay,
    set_times_version,
    times_version,
    without_delay,
)
from musicality.formats.dj.merging import LOCKED_PLAYLIST, Grid, GridHistory, merge
from musicality.formats.dj.tracks import (
    BPM_LIMITS,
    audio_of,
    bounded_rhythm,
    chosen_track,
    describe_track,
    length_of,
    number_in,
    warn_of_no_audio,
)
from musicality.formats.options import DEFAULT_MAX_ERROR, DjOptions, Merged, ReadOptions
from musicality.formats.song import as_text, describe_song
from musicality.formats.text_files import MAX_DOCUMENT_MEGABYTES, read_bytes
from musicality.formats.times import MAX_SECONDS, delayed, require_grid_beats
from musicality.formats.xml_file import child_of, document_bytes, parse_xml
from musicality.rhythm import Rhythm
from musicality.rhythm.segments import Segment, fit_grid

_MOST_MEMORY_CUES = 10

_PREFIX = "file://localhost/"
_PLAYLIST = "musicality"


def read(path: Path, options: ReadOptions) -> Rhythm:
    _, collection = parse_document(path)
    tracks = collection.findall("TRACK")
    names = [(track.get("TrackID", ""), track.get("Name", ""), path_of(track)) for track in tracks]
    index = chosen_track(names, [each.find("TEMPO") is not None for each in tracks], options.track)
    if index is None or (track := tracks[index]).find("TEMPO") is None:
        return Rhythm()
    audio = audio_of(path_of(track), path.parent)
    try:
        end = _total_time(track) or length_of(audio, options.duration, "TotalTime")
        rhythm = bounded_rhythm(list(map(_segment, track.findall("TEMPO"))), end)
    except UnreadableError as error:
        raise UnreadableError(f"track {describe_track(names[index])}: {error}") from error
    rhythm = without_delay(rhythm, program_delay("rekordbox", audio, times_version(track)))
    return Rhythm(rhythm.beats) if options.column == "ignore" else rhythm


def write(rhythm: Rhythm, options: DjOptions) -> bytes:
    name = options.audio or Path(options.title or "untitled")
    track = new_track(rhythm, name, options.title)
    if options.artist:
        track.set("Artist", as_text(options.artist))
    set_rhythm(track, rhythm, name, options)
    if options.audio is None:
        warn_of_no_audio(name, "Rekordbox")
    root, _ = new_document()
    add_tracks(root, [track])
    return document_bytes(root)


def new_track(rhythm: Rhythm, audio: Path, title: str | None) -> Element:
    song = describe_song(rhythm, audio, title)
    # Rounded up, and past the last grid line, so that every beat reads back.
    seconds = math.ceil(max(song.seconds, rhythm.beats.max(initial=-1) + 0.13))
    return Element(
        "TRACK",
        TrackID="",
        Name=song.title,
        Artist=song.artist,
        TotalTime=str(seconds),
        AverageBpm="0.00",
        Location=location_of(audio),
    )


def set_rhythm(track: Element, rhythm: Rhythm, audio: Path, options: DjOptions) -> None:
    """Replace the track's grid and BPM, and add cues. With no beats, it stays as it is."""
    if len(rhythm.beats) == 0:
        return
    require_grid_beats(rhythm, "a Rekordbox grid")
    delay = program_delay("rekordbox", audio if audio.is_file() else Path(path_of(track)))
    rhythm = delayed(rhythm, delay)
    segments = fit_grid(rhythm, options.max_error or DEFAULT_MAX_ERROR)
    if not rhythm.positions.any():
        warn(f"{audio}: no bar positions, so the grid counts 4/4 from the first beat")
    track[:] = [*map(_tempo_element, segments), *(child for child in track if child.tag != "TEMPO")]
    set_times_version(track, None)
    track.set("AverageBpm", f"{segments[0].bpm if len(segments) == 1 else rhythm.tempo:.2f}")
    if options.cues != "none":
        _add_cues(track, rhythm, options.cues == "hot")


def _add_cues(track: Element, rhythm: Rhythm, with_hot_cues: bool) -> None:
    existing = list(map(cue_of, track.findall("POSITION_MARK")))
    cues = memory_cues(rhythm, existing, _MOST_MEMORY_CUES)
    for cue in [*cues, *(hot_cues(rhythm, existing) if with_hot_cues else [])]:
        mark = SubElement(track, "POSITION_MARK", Name=cue.name, Type="0", Start=f"{cue.time:z.3f}")
        mark.set("Num", str(-1 if cue.pad is None else cue.pad))
        if cue.pad is not None:
            mark.attrib.update(
                zip(("Red", "Green", "Blue"), map(str, cue.colour.to_bytes(3)), strict=True)
            )


def cue_of(mark: Element) -> Cue:
    pad, time = mark.get("Num", "").strip(), number(mark.get("Start", "").strip()) or 0
    return Cue(time, pad=int(pad) if pad.isdecimal() and len(pad) < 4 else None)


def _tempo_element(segment: Segment) -> Element:
    return Element(
        "TEMPO",
        Inizio=f"{segment.start:z.3f}",
        Bpm=f"{segment.bpm:.2f}",
        Metro=f"{segment.meter}/4",
        Battito=str(segment.position),
    )


def _total_time(track: Element) -> float:
    is_given = track.get("TotalTime", "").strip()
    return number_in(track, "TotalTime", 0, MAX_SECONDS) if is_given else 0.0


def _segment(tempo: Element) -> Segment:
    metro = tempo.get("Metro", "4/4")
    match = re.fullmatch(r"([0-9]{1,3})/[0-9]{1,3}", metro.strip())
    if not match or not 1 <= int(match[1]) <= MAX_POSITION:
        raise UnreadableError(f"Metro must be a meter such as 4/4, not {quoted(metro)}")
    return Segment(
        start=number_in(tempo, "Inizio", -60, MAX_SECONDS),
        bpm=number_in(tempo, "Bpm", *BPM_LIMITS),
        meter=int(match[1]),
        position=int(number_in(tempo, "Battito", 1, MAX_POSITION)),
    )


def write_collection(
    songs: Mapping[Path, Rhythm], path: Path, options: DjOptions, original: Path | None
) -> Merged:
    return merge(_Collection, songs, path, options, original)


class _Collection:
    program = "Rekordbox"
    rhythm_tags: tuple[str, ...] = ("TEMPO", "POSITION_MARK")

    def __init__(self, original: Path | None) -> None:
        self.root, listing = parse_document(original) if original else new_document()
        self.tracks = listing.findall("TRACK")
        self._locked = {
            entry.get("Key")
            for node in self.root.iter("NODE")
            if node.get("Name", "").strip().lower() == LOCKED_PLAYLIST
            for entry in node.iter("TRACK")
        }

    def path_of(self, track: Element) -> str:
        return path_of(track)

    def grid_of(self, track: Element) -> list[list[float | None]]:
        return grid_of(track)

    def segments_of(self, track: Element) -> list[Segment]:
        return list(map(_segment, track.findall("TEMPO")))

    def cues_of(self, track: Element) -> set[Cue]:
        return set(map(cue_of, track.findall("POSITION_MARK")))

    def length_of(self, track: Element) -> float | None:
        return number(track.get("TotalTime", "").strip())

    def lock_of(self, track: Element) -> str | None:
        is_listed = {track.get("TrackID", ""), track.get("Location", "")} & self._locked
        return (
            f"is in the playlist '{LOCKED_PLAYLIST}'" if is_listed and self.grid_of(track) else None
        )

    def new_track(self, rhythm: Rhythm, audio: Path) -> Element:
        return new_track(rhythm, audio, None)

    def set_rhythm(self, track: Element, rhythm: Rhythm, audio: Path, options: DjOptions) -> None:
        set_rhythm(track, rhythm, audio, options)

    def add_tracks(self, tracks: list[Element]) -> None:
        add_tracks(self.root, tracks)

    def to_bytes(self) -> bytes:
        return document_bytes(self.root)


def _free_id(tracks: list[Element]) -> int:
    ids = (track.get("TrackID", "") for track in tracks)
    return 1 + max((int(text) for text in ids if text.isdecimal() and len(text) < 19), default=0)


def parse_document(path: Path) -> tuple[Element, Element]:
    """The root and its COLLECTION."""
    root = parse_xml(read_bytes(path, MAX_DOCUMENT_MEGABYTES))
    collection = root.find("COLLECTION")
    if root.tag != "DJ_PLAYLISTS" or collection is None:
        raise UnreadableError("not Rekordbox XML: expected DJ_PLAYLISTS with a COLLECTION")
    migrate_times(root, _written_earlier(root))
    return root, collection


def protect_collection(path: Path) -> None:
    """Refuse to put bare grids in place of a DJ's own export, with its cues and playlists."""
    with suppress(OSError):
        if not path.is_file():
            return
        with path.open("rb") as file:
            if b'<PRODUCT Name="rekordbox"' in file.read(1000):
                raise InvalidValueError(
                    f"{path}: is a Rekordbox collection, whose cues would be lost; "
                    "give it as --collection, and write a copy under another name"
                )


def new_document() -> tuple[Element, Element]:
    """An empty collection: the root and its COLLECTION."""
    root = Element("DJ_PLAYLISTS", Version="1.0.0")
    ElementTree.SubElement(root, "PRODUCT", Name="musicality", Version=__version__, Company="")
    listing = ElementTree.SubElement(root, "COLLECTION")
    ElementTree.SubElement(root, "PLAYLISTS")
    migrate_times(root, [])
    return root, listing


def add_tracks(root: Element, tracks: list[Element]) -> None:
    """Number them, and add them to the collection and to a playlist by which to import them."""
    listing = child_of(root, "COLLECTION")
    for track_id, track in enumerate(tracks, _free_id(listing.findall("TRACK"))):
        track.set("TrackID", str(track_id))
    listing.extend(tracks)
    listing.set("Entries", str(len(listing.findall("TRACK"))))
    folder = child_of(child_of(root, "PLAYLISTS"), "NODE", Type="0")
    folder.attrib.setdefault("Name", "ROOT")
    playlist = child_of(folder, "NODE", Name=_PLAYLIST, Type="1", KeyType="0")
    playlist.extend(Element("TRACK", Key=track.attrib["TrackID"]) for track in tracks)
    playlist.set("Entries", str(len(playlist.findall("TRACK"))))
    folder.set("Count", str(len(folder.findall("NODE"))))


def grid_of(track: Element) -> Grid:
    names = ("Inizio", "Bpm", "Battito")
    return [[number(tempo.get(name, "")) for name in names] for tempo in track.findall("TEMPO")]


def _written_earlier(root: Element) -> Iterator[tuple[Element, int]]:
    """In a copy of a DJ's collection, only the digests show which grids are ours."""
    is_ours = root.find("PRODUCT[@Name='musicality']") is not None
    history, version = GridHistory(copy.copy(root), None), times_version(root) or 1
    for track in root.findall("COLLECTION/TRACK[TEMPO]"):
        if history.knows(path_of(track), grid_of(track)):
            yield track, max(version, 2)
        elif is_ours:
            yield track, version


def location_of(audio: Path) -> str:
    path = Path(os.path.abspath(audio)).as_posix()
    # A network path, //nas/music, keeps both its slashes after the host's name.
    return _PREFIX + quote(os.fsencode(path.removeprefix("/")), safe="/:")


def path_of(track: Element) -> str:
    """The track's file, with forward slashes."""
    path = unquote(track.get("Location", ""), errors="surrogateescape").replace("\\", "/")
    path = path.removeprefix(_PREFIX[:-1]).removeprefix("file:")
    bare = path.lstrip("/")
    if bare[1:2] == ":":
        return bare
    # In file:///music the host is empty; in file://nas/music and file:////nas/music it is not.
    return f"//{bare}" if len(path) - len(bare) in (2, 4) else f"/{bare}"
