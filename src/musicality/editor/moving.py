"""Renaming a song, or putting it in the bin, with every file that belongs to it."""

import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from musicality.datasets.saving import SUFFIXES
from musicality.datasets.splits import read_splits, write_splits
from musicality.datasets.walk import without_suffix
from musicality.editor.songs import Songs, key_of
from musicality.editor.uploads import split_name
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import folded
from musicality.formats import ANNOTATION_SUFFIXES

BIN = ".musicality-bin"
"""Apart from the editor's own folder, which users are told that they may delete."""


def rename(songs: Songs, key: str, name: str) -> str:
    """Give the song a new name in the folder that it is in, and return its new key."""
    if not name.strip(". "):
        raise InvalidValueError("a song needs a name")
    audio, old_id = songs.audio(key), songs.find(key).id
    stem, _ = split_name(name.replace("/", "-").replace("\\", "-") + audio.suffix)
    parent, slash, _ = old_id.rpartition("/")
    id = parent + slash + stem
    others = [track.id for track in songs.scan().values() if track.id != old_id]
    if folded(id) in {folded(each) for other in others for each in (other, without_suffix(other))}:
        raise InvalidValueError(f"another song is called {id} already")
    moves = {file: file.with_name(stem + suffix) for file, suffix in _files(songs, key).items()}
    for person in (None, *songs.people):
        if (kept := songs.versions(old_id, person)).exists():
            moves[kept] = songs.versions(id, person)
    splits = read_splits(songs.folder)
    _move_together(moves)
    if splits:  # Or a song held out for testing could be dealt to training under its new name.
        parts = {p: [id if i == old_id else i for i in ids] for p, ids in splits.parts.items()}
        write_splits(songs.folder, replace(splits, parts=parts))
    return key_of(id)


def remove(songs: Songs, key: str) -> int:
    """Move the song to `BIN/NUMBER/`, in the folders that it was in, and return that number."""
    number = time.time_ns() // 1000
    place = songs.inside(songs.folder / BIN / str(number))
    _move_together({file: place / file.relative_to(songs.folder) for file in _files(songs, key)})
    return number


def put_back(songs: Songs, number: int) -> None:
    place = songs.inside(songs.folder / BIN / str(number))
    files = [file for file in place.rglob("*") if not file.is_dir()]
    if not files:
        raise MusicalityError("that song is no longer in the bin")
    _move_together({file: songs.inside(songs.folder / file.relative_to(place)) for file in files})
    shutil.rmtree(place, ignore_errors=True)


def _files(songs: Songs, key: str) -> dict[Path, str]:
    """The audio, and everybody's annotations and sidecars, each with its suffix."""
    audio = songs.audio(key)
    stems = {audio.with_name(songs.find(key).id.rpartition("/")[2])}
    for person in (*songs.people, None):
        if annotation := songs.fresh(key, person).annotation:
            stems.add(annotation.with_suffix(""))
    suffixes = {*SUFFIXES, *ANNOTATION_SUFFIXES}
    return {audio: audio.suffix} | {
        file: suffix
        for stem in stems
        for file in stem.parent.iterdir()
        if file.name.startswith(stem.name)
        and (suffix := file.name.removeprefix(stem.name)).lower() in suffixes
    }


def _move_together(moves: Mapping[Path, Path]) -> None:
    for source, target in moves.items():
        # Where names ignore letter case, a file may be in the way of its own new name.
        if target.exists() and not target.samefile(source):
            raise InvalidValueError(f"{target}: is in the way")
    done = []
    try:
        for source, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            done.append(source)
    except OSError:
        for source in done:
            with suppress(OSError):
                moves[source].rename(source)
        raise
