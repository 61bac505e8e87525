"""Taking a new song into the dataset."""

import itertools
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from musicality.audio import AUDIO_SUFFIXES, decode_file
from musicality.datasets import open_dataset
from musicality.datasets.walk import suffix_of, without_suffix
from musicality.editor.songs import Songs, key_of
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import folded

MAX_MEGABYTES = 500
_MAX_NAME_BYTES = 150
_UNFIT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"|?*]')
_naming = threading.Lock()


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
    return stem or "song", suffix_of(name)


def adopt(songs: Songs, landed: Path, stem: str, suffix: str) -> str:
    """Move a file that decodes into `tracks/`, under a name of its own, and return its key."""
    try:
        if not sum(samples.size for samples, _ in decode_file(landed)):
            raise MusicalityError(f"{landed}: has no sound")
    except MusicalityError as error:
        raise InvalidValueError(str(error).replace(str(landed), stem + suffix)) from error
    with _naming:
        # Sharing a stem with any track would change that track's id, or take its annotation.
        tracks = open_dataset(songs.folder).tracks
        taken = {folded(name) for t in tracks for name in (t.id, without_suffix(t.id))}
        folder = songs.inside(songs.folder / "tracks")
        names = itertools.chain([stem], (f"{stem} ({number})" for number in itertools.count(2)))
        id = next(
            n for n in names if folded(n) not in taken and not (folder / (n + suffix)).exists()
        )
        folder.mkdir(exist_ok=True)
        landed.rename(folder / (id + suffix))
    return key_of(id)
