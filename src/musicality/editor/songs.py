"""The songs of the folder that is being annotated, and the rule that no path leaves it."""

import hashlib
import os
from pathlib import Path

from musicality.datasets import Track, open_dataset
from musicality.errors import MusicalityError
from musicality.files import folded

OWN_FOLDER = ".musicality"
"""Earlier versions, caches and unfinished uploads. Hidden, so no dataset search looks in it."""


class UnknownSongError(MusicalityError):
    """The page asked for a song that the folder does not hold."""


def key_of(name: str) -> str:
    """What the page calls a song. Requests name songs by key, so they never carry a path."""
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:16]


class Songs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.people: tuple[str, ...] = ()
        self.subfolders: set[str] = set()
        self._tracks: dict[str, Track] = {}

    def scan(self, person: str | None = None) -> dict[str, Track]:
        """The tracks with audio as the folder holds them now, by key."""
        dataset = open_dataset(self.folder, person=person)
        tracks = {key_of(track.id): track for track in dataset.tracks if track.audio}
        self.people = dataset.people
        self.subfolders = {folded(t.id.partition("/")[0]) for t in tracks.values() if "/" in t.id}
        self._tracks = tracks
        return tracks

    def find(self, key: str) -> Track:
        """A track as last scanned: enough for its id and its audio."""
        return _known(self._tracks if key in self._tracks else self.scan(), key)

    def fresh(self, key: str, person: str | None) -> Track:
        """A track with its annotation as it is now."""
        track = _known(self.scan(person), key)
        self.inside(track.annotation or self.folder)
        return track

    def audio(self, key: str) -> Path:
        audio = self.find(key).audio
        assert audio is not None
        return self.inside(audio)

    def own(self, *parts: str) -> Path:
        return self.inside(self.folder.joinpath(OWN_FOLDER, *parts))

    def versions(self, id: str, person: str | None) -> Path:
        """The folder for the earlier versions of one annotation."""
        return self.own("versions", key_of(f"{person or ''}/{id}"))

    def inside(self, path: Path) -> Path:
        """`path`, unless a link takes it out of the folder."""
        if not Path(os.path.realpath(path)).is_relative_to(self.folder):
            raise MusicalityError(f"{path}: is reached by a link that leads out of the folder")
        return path

    def describe(self, error: Exception) -> str:
        """An error's message, with paths given from the folder."""
        return str(error).replace(f"{self.folder}{os.sep}", "")


def _known(tracks: dict[str, Track], key: str) -> Track:
    if key not in tracks:
        raise UnknownSongError("this song is no longer in the folder")
    return tracks[key]
