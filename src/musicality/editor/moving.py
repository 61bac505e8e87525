"""Adding songs, renaming them, and moving them to the bin and back, with all of their files."""

import itertools
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from musicality.audio import AUDIO_SUFFIXES, decode_file
from musicality.datasets import open_dataset
from musicality.datasets.layout import ANNOTATIONS, is_recording, suffix_of, without_suffix
from musicality.datasets.saving import SUFFIXES
from musicality.editor.songs import BIN, Songs
from musicality.errors import InvalidValueError, MusicalityError, MusicalityWarning
from musicality.files import folded
from musicality.formats import ANNOTATION_SUFFIXES

MAX_UPLOAD_MEGABYTES = 500
_MAX_NAME_BYTES = 150
_UNFIT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"|?*]')

Annotations = Mapping[Path, str]
"""Everybody's annotations of one song, with their sidecars, and the suffix of each."""


@contextmanager
def landing_place(songs: Songs) -> Iterator[Path]:
    """A path for a file on its way in. It is alone in its folder, and gone afterwards."""
    own = songs.own()
    own.mkdir(exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="upload-", dir=own) as folder:
            yield Path(folder, "upload")
    finally:
        with suppress(OSError):
            own.rmdir()  # Only if there is nothing else in it.


def split_name(name: str) -> tuple[str, str]:
    """A stem that any file system takes, and the suffix, from the name that the browser gave."""
    name = re.split(r"[/\\]", name)[-1]
    if suffix_of(name) not in AUDIO_SUFFIXES:
        raise InvalidValueError(
            f"{name}: not an audio file; try WAV, MP3, FLAC, M4A, Ogg or a video"
        )
    stem = _UNFIT_IN_A_NAME.sub("_", without_suffix(name))
    stem = stem.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(". ")
    if not is_recording(stem + suffix_of(name)):  # Datasets pass over `NAME.click.mp3`.
        stem = " ".join(stem.rsplit(".", 1))
    return stem or "song", suffix_of(name)


def add(songs: Songs, landed: Path, stem: str, suffix: str) -> str:
    """Move a file that decodes into `tracks/`, under a name of its own, and return its key."""
    try:
        if not sum(samples.size for samples, _ in decode_file(landed)):
            raise MusicalityError(f"{landed}: has no sound")
    except MusicalityError as error:
        raise InvalidValueError(str(error).replace(str(landed), stem + suffix)) from error
    with songs.lock:
        songs.scan()
        folder = songs.inside(songs.folder / "tracks")
        # Sharing a stem with any track would change that track's id, or take its annotation.
        audio = _free_path(folder / (stem + suffix), _taken_names(songs))
        folder.mkdir(exist_ok=True)
        landed.rename(audio)
        songs.note_arrival(audio, audio.stem)
        return songs.key_at(audio)


def rename(songs: Songs, key: str, name: str) -> None:
    """Give the song a new name in the folder that it is in."""
    if not name.strip(". "):
        raise InvalidValueError("a song needs a name")
    audio, old_id = songs.audio(key), songs.find(key).id
    stem, _ = split_name(name.replace("/", "-").replace("\\", "-") + audio.suffix)
    parent, slash, _ = old_id.rpartition("/")
    if stem == audio.stem:
        return
    others = [track.id for track in songs.scan().values() if track.id != old_id]
    id = parent + slash + stem
    if folded(id) in {folded(each) for other in others for each in (other, without_suffix(other))}:
        raise InvalidValueError(f"another song is called {id} already")
    files = _annotations(songs, key)
    with _moving_audio(songs, audio, audio.with_name(stem + audio.suffix)) as undo:
        _follow_id(songs, key, old_id, files, undo)


def move_to_bin(songs: Songs, key: str) -> int:
    """Returns the song's number in the bin."""
    number = time.time_ns() // 1000
    place = songs.inside(songs.folder / BIN / str(number))
    audio, files = songs.audio(key), _annotations(songs, key)
    with _moving_audio(songs, audio, place / audio.relative_to(songs.folder)) as undo:
        for file in files:
            _move(file, place / file.relative_to(songs.folder), undo)
    return number


def restore(songs: Songs, number: int) -> str:
    """Take a song out of the bin, under a new name if another has its own. Returns its key."""
    if not (song := songs.binned().get(number)):
        raise MusicalityError("that song is no longer in the bin")
    audio = songs.inside(songs.folder / song.audio.relative_to(song.place))
    if audio.exists():
        audio = _free_path(audio, _taken_names(songs))
    with _moving_audio(songs, song.audio, audio) as undo:
        key = songs.key_at(audio)
        stem = songs.find(key).id.rpartition("/")[2]
        for file in song.annotations:
            home = songs.inside(songs.folder / file.relative_to(song.place))
            _move(file, home.with_name(stem + file.name.removeprefix(song.stem)), undo)
    shutil.rmtree(song.place, ignore_errors=True)
    return key


@contextmanager
def _moving_audio(songs: Songs, source: Path, target: Path) -> Iterator[ExitStack]:
    """Move a song's audio, and undo that and whatever joins the stack if anything fails.

    A song that shares either stem gets another id, so its annotations are renamed too.
    """
    stems = {folded(source.stem), folded(target.stem)}
    twins = {
        key: (track.id, _annotations(songs, key))
        for key, track in songs.scan().items()
        if track.audio and track.audio != source and folded(track.audio.stem) in stems
    }
    with warnings.catch_warnings(), ExitStack() as undo:
        # Until the annotations have followed the audio, it is unclear which twin they are about.
        warnings.simplefilter("ignore", MusicalityWarning)
        undo.callback(songs.scan)  # Which finds the audio back in its place, by its stamp.
        _move(source, target, undo)
        songs.note_arrival(target, target.stem, source)
        songs.scan()
        for key, (id, files) in twins.items():
            _follow_id(songs, key, id, files, undo)
        yield undo
        undo.pop_all()
    songs.scan()


def _follow_id(songs: Songs, key: str, old_id: str, files: Annotations, undo: ExitStack) -> None:
    """Give a song's annotations, and its place in the splits, the id that it has now."""
    id = songs.find(key).id
    if id == old_id:
        return
    for file, suffix in files.items():
        _move(file, file.with_name(id.rpartition("/")[2] + suffix), undo)
    songs.rename_in_splits(old_id, id)
    undo.callback(songs.rename_in_splits, id, old_id)


def _annotations(songs: Songs, key: str) -> Annotations:
    id = songs.find(key).id
    stems = {songs.audio(key).with_name(id.rpartition("/")[2])}
    for person in (*songs.people, None):
        stems.add(songs.folder / ANNOTATIONS / (person or "") / id)  # It may have details alone.
        if annotation := songs.fresh(key, person).annotation:
            stems.add(annotation.with_suffix(""))
    suffixes = {*SUFFIXES, *ANNOTATION_SUFFIXES}
    return {
        file: suffix
        for stem in stems
        for file in stem.parent.glob("*")
        if file.name.startswith(stem.name)
        and (suffix := file.name.removeprefix(stem.name)).lower() in suffixes
    }


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    # Where names ignore letter case, a file may be in the way of its own new name.
    if target.exists() and not target.samefile(source):
        raise InvalidValueError(f"{target}: is in the way")
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
    undo.callback(target.rename, source)


def _taken_names(songs: Songs) -> set[str]:
    ids = [track.id.rpartition("/")[2] for track in open_dataset(songs.folder).tracks]
    return {folded(name) for id in ids for name in (id, without_suffix(id))}


def _free_path(wanted: Path, taken: set[str]) -> Path:
    numbered = (wanted.with_stem(f"{wanted.stem} ({number})") for number in itertools.count(2))
    paths = itertools.chain([wanted], numbered)
    return next(path for path in paths if folded(path.stem) not in taken and not path.exists())
