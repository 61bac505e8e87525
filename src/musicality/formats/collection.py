"""Many songs' grids in one Rekordbox XML file, new or a copy of the user's own collection."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from musicality.errors import InvalidValueError, MusicalityError, MusicalityWarning
from musicality.files import StrPath, folded, write_atomically
from musicality.formats.faults import UnreadableError, UnwritableError
from musicality.formats.options import DEFAULT_MAX_ERROR, WriteOptions
from musicality.formats.rekordbox import new_track, set_grid, warn_of_no_audio
from musicality.formats.rekordbox_xml import (
    document_bytes,
    new_document,
    parse_document,
    path_of,
)
from musicality.formats.times import shifted
from musicality.formats.writing import protect_collection, same_file
from musicality.rhythm import Rhythm


def write_rekordbox(
    songs: Mapping[Path, Rhythm] | Mapping[str, Rhythm] | Iterable[tuple[StrPath, Rhythm]],
    path: StrPath,
    *,
    collection: StrPath | None = None,
    offset: float | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
) -> dict[Path, str]:
    """Write the grid of each song, given as its audio file's path and its rhythm, to `path`.

    With `collection`, an export from Rekordbox, `path` is a copy of that with new grids. Songs that
    it lacks are added. `offset` and `max_error` are as for `write_beats`.

    Returns a one-line message for each song that was left out. The others are still written.
    """
    options = WriteOptions(offset=offset, max_error=max_error)
    pairs = songs.items() if isinstance(songs, Mapping) else songs
    rhythms = {Path(audio): shifted(rhythm, offset) for audio, rhythm in pairs}
    if collection is None:
        protect_collection(Path(path))
        added, failures = _set_grids(rhythms, [], options)
        root = new_document(added)
    else:
        if same_file(path, collection):
            raise InvalidValueError(f"{path}: is the collection itself; name a copy to write")
        try:
            root, listing = parse_document(Path(collection))
        except UnreadableError as error:
            raise MusicalityError(f"{collection}: {error}") from error
        added, failures = _set_grids(rhythms, listing.findall("TRACK"), options)
        if added:
            listing.extend(added)
            listing.set("Entries", str(len(listing.findall("TRACK"))))
            message = f"{collection}: lacked {len(added)} of the songs; the copy has them added"
            warnings.warn(message, MusicalityWarning, stacklevel=2)
    write_atomically(path, document_bytes(root))
    return failures


def _set_grids(
    rhythms: dict[Path, Rhythm], tracks: list[Element], options: WriteOptions
) -> tuple[list[Element], dict[Path, str]]:
    """Updates `tracks`. Returns the new tracks, and the songs that failed."""
    matches = _matches(list(rhythms), tracks)
    ids = [track.get("TrackID", "") for track in tracks]
    first_id = 1 + max(
        (int(text) for text in ids if text.isdecimal() and len(text) < 19), default=0
    )
    added: list[Element] = []
    failures = {}
    for audio, rhythm in rhythms.items():
        try:
            if audio in matches:
                set_grid(_only(matches[audio]), rhythm, audio, options.max_error)
            else:
                track = new_track(first_id + len(added), rhythm, audio, None)
                set_grid(track, rhythm, audio, options.max_error)
                added.append(track)
                if not os.path.exists(audio):
                    warn_of_no_audio(audio)
        except UnwritableError as error:
            failures[audio] = f"{audio}: {error}"
    return added, failures


def _only(candidates: list[Element]) -> Element:
    if len(candidates) != 1:
        raise UnwritableError(
            "cannot tell which track of the collection this is, because several songs have its "
            "name; use the audio files where the collection has them"
        )
    return candidates[0]


def _matches(songs: list[Path], tracks: list[Element]) -> dict[Path, list[Element]]:
    """The tracks that each song may be. An empty list: another song has an equal claim."""
    by_stem = defaultdict(list)
    for track in tracks:
        by_stem[folded(PurePosixPath(path_of(track)).stem)].append(track)
    matches = {}
    claims: dict[Element, list[tuple[float, Path]]] = defaultdict(list)
    for song in songs:
        scores = {track: _likeness(song, track) for track in by_stem[folded(song.stem)]}
        if best := max(scores.values(), default=0):
            matches[song] = [track for track, score in scores.items() if score == best]
            for track in matches[song]:
                claims[track].append((best, song))
    for track, claimants in claims.items():
        best = max(score for score, _ in claimants)
        tied = sum(score == best for score, _ in claimants) > 1
        for score, song in claimants:
            if score < best and matches.get(song) == [track]:
                del matches[song]
            elif tied:
                matches[song] = []
    return matches


def _likeness(song: Path, track: Element) -> float:
    """How many names their paths end in together, since the files may be on another computer."""
    listed = PurePosixPath(path_of(track))
    if os.path.exists(song):
        if os.path.exists(listed):
            return float("inf") if os.path.samefile(song, listed) else 0
        if folded(song.suffix) != folded(listed.suffix):
            return 0
    ours, theirs = (
        [folded(part) for part in reversed(folder.parts)]
        for folder in (Path(os.path.abspath(song)).parent, listed.parent)
    )
    shared = sum(takewhile(bool, map(str.__eq__, ours, theirs)))
    return 1 + shared + 0.5 * (folded(song.suffix) == folded(listed.suffix))
