"""Putting songs' grids into a DJ program's collection, around what a person has done there.

A collection does not say whether a person edited a grid. So each collection that we write ends in a
comment with digests of the grids that we wrote and of those that they replaced. If a later export
has any other grid for such a track, a person has edited it.
"""

import hashlib
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Protocol
from xml.etree.ElementTree import Comment, Element

from musicality.errors import MusicalityError, UnreadableError, UnwritableError, warn
from musicality.files import folded, keep, same_file, write_atomically
from musicality.formats.dj.cues import Cue
from musicality.formats.dj.delays import set_times_version, times_version
from musicality.formats.dj.tracks import grid_kept, warn_of_no_audio
from musicality.formats.options import DjOptions, Merged
from musicality.formats.song import read_header, sound_digest
from musicality.formats.text_files import MAX_DOCUMENT_MEGABYTES, read_bytes
from musicality.rhythm import Rhythm
from musicality.rhythm.segments import Segment

LOCKED_PLAYLIST = "locked"
_LENGTH_SLACK = 2.0
"""Seconds. Rekordbox lists whole seconds, and programs count an MP3's padding differently."""
_WAY_BACK = "'musicality restore' on the copy gives the old grids"
_SAME_BPM, _SAME_PHASE_SECONDS = 0.05, 0.04

Grid = list[list[float | None]]
"""The figures of each marker."""
_HEADING = " musicality grids, version 1: "
_COMMENT = re.compile(f"<!--{_HEADING}([0-9a-f: ]*)-->".encode())


class GridHistory:
    def __init__(self, root: Element, previous: Path | None) -> None:
        """Takes our comment out of `root`. `previous` is an earlier output, which may be gone."""
        texts = []
        for child in list(root):
            if not isinstance(child.tag, str) and (child.text or "").startswith(_HEADING):
                texts.append((child.text or "").removeprefix(_HEADING))
                root.remove(child)
        if previous is not None and previous.is_file():
            with suppress(UnreadableError):
                content = read_bytes(previous, MAX_DOCUMENT_MEGABYTES)
                texts += [text.decode() for text in _COMMENT.findall(content)]
        self._grids: dict[str, set[str]] = defaultdict(set)
        for entry in " ".join(texts).split():
            track, *grids = entry.split(":")
            self._grids[track].update(grids)

    def why_keep(self, path: str, grid: Grid) -> str | None:
        """What shows that the grid of the track at `path` is a person's, if anything does."""
        if not grid:
            return None
        if known := self._grids.get(_digest(folded(path))):
            return None if _digest(grid) in known else "has changed since the last run"
        return "has several markers, which may be a person's" if len(grid) > 1 else None

    def knows(self, path: str, grid: Grid) -> bool:
        return _digest(grid) in self._grids.get(_digest(folded(path)), ())

    def note(self, path: str, *grids: Grid) -> None:
        """Remember that these grids of the track may be replaced."""
        self._grids[_digest(folded(path))].update(map(_digest, grids))

    def append_to(self, root: Element) -> None:
        entries = (":".join([track, *sorted(grids)]) for track, grids in self._grids.items())
        root.append(Comment(f"{_HEADING}{' '.join(sorted(entries))} "))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


class DjCollection(Protocol):
    program: str
    rhythm_tags: tuple[str, ...]
    """Of the elements that hold a track's grid and cues."""
    root: Element
    tracks: list[Element]

    def path_of(self, track: Element) -> str: ...
    def grid_of(self, track: Element) -> Grid: ...
    def segments_of(self, track: Element) -> list[Segment]: ...
    def cues_of(self, track: Element) -> set[Cue]: ...
    def length_of(self, track: Element) -> float | None: ...
    def lock_of(self, track: Element) -> str | None:
        """How a person has locked the track's grid, if so."""

    def new_track(self, rhythm: Rhythm, audio: Path) -> Element: ...
    def set_rhythm(
        self, track: Element, rhythm: Rhythm, audio: Path, options: DjOptions
    ) -> None: ...
    def add_tracks(self, tracks: list[Element]) -> None: ...
    def to_bytes(self) -> bytes: ...


def merge(
    open_collection: Callable[[Path | None], DjCollection],
    songs: Mapping[Path, Rhythm],
    path: Path,
    options: DjOptions,
    original: Path | None,
) -> Merged:
    try:
        collection = open_collection(original)
    except UnreadableError as error:
        raise MusicalityError(f"{original}: {error}") from error
    matches = _matches(songs, collection)
    history, merged = GridHistory(collection.root, path), Merged()
    added: list[Element] = []
    takes_work = False
    visited: set[str] = set()
    for audio, rhythm in songs.items():
        try:
            is_new = audio not in matches
            if (track := collection.new_track(rhythm, audio) if is_new else matches[audio]) is None:
                raise UnwritableError(
                    "cannot tell which track of the collection this is, because several songs "
                    "have its name; use the audio files where the collection has them"
                )
            listed, grid = collection.path_of(track), collection.grid_of(track)
            visited.add(listed)
            lock = collection.lock_of(track)
            reason = lock or history.why_keep(listed, grid)
            if reason and not (options.replace_locked if lock else options.replace_grids):
                merged.kept[audio] = grid_kept(audio, reason, is_locked=bool(lock))
            elif len(rhythm.beats):
                old = _first_segment(collection, track)
                collection.set_rhythm(track, rhythm, audio, options)
                history.note(listed, grid, collection.grid_of(track))
                change = _change(old, _first_segment(collection, track))
                if reason and collection.grid_of(track) != grid:
                    change, takes_work = f"replaced its grid, which {reason}; {_WAY_BACK}", True
                if change:
                    merged.changed[audio] = f"{audio}: {change}"
            if is_new:
                added.append(track)
                if not os.path.exists(audio):
                    warn_of_no_audio(audio, collection.program)
        except UnwritableError as error:
            merged.failed[audio] = f"{audio}: {error}"
    carried = []
    if original and path.is_file():
        with suppress(UnreadableError):  # Then it is not a copy of ours.
            carried = _carry_over(open_collection(path), collection, history, visited)
    if added or carried or not original:
        collection.add_tracks(carried + added)
    if added and original:
        warn(
            f"{original}: lacked {len(added)} of the songs; "
            "the copy has them added, in the playlist 'musicality'"
        )
    history.append_to(collection.root)
    signature = b'<!-- musicality |<PRODUCT Name="musicality"'
    write_atomically(path, collection.to_bytes(), overwrite=options.overwrite, signature=signature)
    if takes_work:  # The DJ's next export will not have those grids.
        keep(path, original)
    return merged


def _first_segment(collection: DjCollection, track: Element) -> Segment | None:
    with suppress(UnreadableError):
        return min(collection.segments_of(track), key=lambda each: each.start, default=None)
    return None


def _change(old: Segment | None, new: Segment | None) -> str | None:
    """How a DJ will find the new grid to differ. One with a single marker may be their work too."""
    if not (old and new):
        return None
    if abs(new.bpm - old.bpm) > _SAME_BPM:
        return f"its tempo changes from {old.bpm:.2f} to {new.bpm:.2f} BPM"
    period = 60 / new.bpm
    moved = new.start - old.start - (new.position - old.position) * period
    moved = math.remainder(moved, new.meter * period)
    return f"its bars move by {1000 * moved:+.0f} ms" if abs(moved) > _SAME_PHASE_SECONDS else None


def _carry_over(
    earlier: DjCollection, collection: DjCollection, history: GridHistory, visited: set[str]
) -> list[Element]:
    """Keep what earlier runs put into the copy for other songs. Returns the tracks to add again."""
    tracks = {collection.path_of(track): track for track in collection.tracks}
    missing = []
    for ours in earlier.tracks:
        listed, grid = earlier.path_of(ours), earlier.grid_of(ours)
        if listed in visited or not history.knows(listed, grid):
            continue
        if (track := tracks.get(listed)) is None:
            if os.path.exists(listed):
                missing.append(ours)
            continue
        current = collection.grid_of(track)
        if current == grid or collection.lock_of(track) or not history.knows(listed, current):
            continue  # The DJ has imported our grid, or has since made or locked another.
        if not collection.cues_of(track) <= earlier.cues_of(ours):
            warn(f"{listed}: has new cues, so the copy has its old grid; give its beats again")
            continue
        tags = collection.rhythm_tags
        track[:] = [*(e for e in track if e.tag not in tags), *(e for e in ours if e.tag in tags)]
        track.attrib.update((name, text) for name, text in ours.items() if name == "AverageBpm")
        set_times_version(track, times_version(ours))
    return missing


def _matches(songs: Mapping[Path, Rhythm], collection: DjCollection) -> dict[Path, Element | None]:
    """The track of each song that has one, or `None` where two songs or tracks fit equally."""
    by_stem = defaultdict(list)
    for track in collection.tracks:
        listed = PurePosixPath(collection.path_of(track))
        by_stem[folded(listed.stem)].append((track, listed, collection.length_of(track)))
    matches: dict[Path, Element | None] = {}
    claims: dict[Element, dict[Path, float]] = defaultdict(dict)
    for song, rhythm in songs.items():
        namesakes = by_stem[folded(song.stem)]
        scores = {track: _likeness(song, rhythm, path, length) for track, path, length in namesakes}
        if best := max(scores.values(), default=0):
            likeliest = [track for track, score in scores.items() if score == best]
            matches[song] = likeliest[0] if len(likeliest) == 1 else None
            for track in likeliest:
                claims[track][song] = best
    for track, claimants in claims.items():
        best = max(claimants.values())
        for song, score in claimants.items():
            if score < best and matches.get(song) is track:
                del matches[song]
            elif list(claimants.values()).count(best) > 1:
                matches[song] = None
    return matches


def _likeness(song: Path, rhythm: Rhythm, listed: PurePosixPath, length: float | None) -> float:
    """How likely the song is to be the track with this path and length: 0 if it cannot be.

    The collection may come from another computer, so matching folder names count, from the last.
    """
    if same_file(song, listed):
        return math.inf
    has_same_suffix = folded(song.suffix) == folded(listed.suffix)
    if not _length_agrees(song, rhythm, length) or (os.path.exists(song) and not has_same_suffix):
        return 0
    if os.path.exists(song) and os.path.exists(listed) and not _is_copy(song, Path(listed)):
        return 0
    ours, theirs = Path(os.path.abspath(song)).parent.parts[::-1], listed.parent.parts[::-1]
    shared = sum(takewhile(bool, map(str.__eq__, map(folded, ours), map(folded, theirs))))
    return 1 + shared + 0.5 * has_same_suffix


def _length_agrees(song: Path, rhythm: Rhythm, listed: float | None) -> bool:
    """Without the audio, the beats must end in the second half of the track."""
    if not listed:
        return True
    if seconds := read_header(song)[1]:
        return abs(seconds - listed) <= _LENGTH_SLACK
    return not len(rhythm.beats) or listed / 2 <= rhythm.beats[-1] <= listed + _LENGTH_SLACK


def _is_copy(song: Path, other: Path) -> bool:
    with suppress(MusicalityError):
        return sound_digest(song) == sound_digest(other)
    return False
