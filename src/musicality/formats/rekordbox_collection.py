"""Many songs' grids in one Rekordbox XML file, new or a copy of the user's own collection."""

import os
from collections import defaultdict
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from musicality.errors import MusicalityError, warn
from musicality.files import folded, write_atomically
from musicality.formats.collection import Merged, Merging
from musicality.formats.faults import UnreadableError, UnwritableError
from musicality.formats.options import WriteOptions
from musicality.formats.rekordbox import new_track, set_grid, warn_of_no_audio
from musicality.formats.rekordbox_history import GridHistory
from musicality.formats.rekordbox_xml import (
    add_tracks,
    document_bytes,
    new_document,
    parse_document,
    path_of,
)
from musicality.rhythm import Rhythm


def write(
    songs: Mapping[Path, Rhythm], path: Path, options: WriteOptions, merging: Merging
) -> Merged:
    try:
        root, listing = parse_document(merging.original) if merging.original else new_document()
    except UnreadableError as error:
        raise MusicalityError(f"{merging.original}: {error}") from error
    tracks = listing.findall("TRACK")
    matches, first_id = _matches(list(songs), tracks), _free_id(tracks)
    history, merged = GridHistory(root, merging.previous), Merged()
    added: list[Element] = []
    for audio, rhythm in songs.items():
        try:
            is_new = audio not in matches
            if is_new:
                track = new_track(first_id + len(added), rhythm, audio, None)
            else:
                track = _single_match(matches[audio])
            if not merging.overwrite and (reason := history.why_keep(track)):
                merged.kept[audio] = f"{audio}: kept its grid, which {reason}; see --overwrite"
            elif len(rhythm.beats):
                history.note(track)
                set_grid(track, rhythm, audio, options.max_error)
                history.note(track)
            if is_new:
                added.append(track)
                if not os.path.exists(audio):
                    warn_of_no_audio(audio)
        except UnwritableError as error:
            merged.failed[audio] = f"{audio}: {error}"
    if added or not merging.original:
        add_tracks(root, added)
    if added and merging.original:
        warn(
            f"{merging.original}: lacked {len(added)} of the songs; "
            "the copy has them added, in the playlist 'musicality'"
        )
    history.append_to(root)
    write_atomically(path, document_bytes(root))
    return merged


def _free_id(tracks: list[Element]) -> int:
    ids = (track.get("TrackID", "") for track in tracks)
    return 1 + max((int(text) for text in ids if text.isdecimal() and len(text) < 19), default=0)


def _single_match(candidates: list[Element]) -> Element:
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
        scores = {track: _path_agreement(song, track) for track in by_stem[folded(song.stem)]}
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


def _path_agreement(song: Path, track: Element) -> float:
    """How well the song's path agrees with the track's: 0 if they are different files.

    The collection may come from another computer, so matching folder names count, from the last.
    """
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
