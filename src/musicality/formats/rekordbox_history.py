"""Telling a person's Rekordbox grids from a program's, which the XML itself does not say.

Each collection that we write ends in a comment with a digest of the grids that we wrote into it
and of those that they replaced. A later export that has any other grid for such a track was edited.
"""

import hashlib
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Comment, Element

from musicality.files import folded
from musicality.formats.faults import UnreadableError
from musicality.formats.rekordbox_xml import path_of
from musicality.formats.source import MAX_DOCUMENT_MEGABYTES, read_bytes
from musicality.formats.table import number

LOCKED_PLAYLIST = "locked"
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
        self._locked = {
            entry.get("Key")
            for node in root.iter("NODE")
            if node.get("Name", "").strip().lower() == LOCKED_PLAYLIST
            for entry in node.iter("TRACK")
        }

    def why_keep(self, track: Element) -> str | None:
        """What shows that the track's grid is a person's, if anything does."""
        markers = track.findall("TEMPO")
        if not markers:
            return None
        if {track.get("TrackID", ""), track.get("Location", "")} & self._locked:
            return f"is in the playlist '{LOCKED_PLAYLIST}'"
        if known := self._grids.get(_track_key(track)):
            return None if _grid_key(track) in known else "has changed since the last run"
        return "has several markers, which may be a person's" if len(markers) > 1 else None

    def note(self, track: Element) -> None:
        """Remember that the grid which the track has now may be replaced."""
        self._grids[_track_key(track)].add(_grid_key(track))

    def append_to(self, root: Element) -> None:
        entries = (":".join([track, *sorted(grids)]) for track, grids in self._grids.items())
        root.append(Comment(f"{_HEADING}{' '.join(sorted(entries))} "))


def _track_key(track: Element) -> str:
    return _digest(folded(path_of(track)))


def _grid_key(track: Element) -> str:
    names = ("Inizio", "Bpm", "Battito")
    return _digest([[number(t.get(name, "")) for name in names] for t in track.findall("TEMPO")])


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
