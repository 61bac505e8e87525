"""The songs of the folder that is being annotated: their identities, their files and their sound.

A track's id changes with its name, and even with its neighbours: `a.mp3` is `a` until `a.wav`
arrives. So each song has an identity, which is the id that it had when the editor first saw it,
made unique. Addresses, earlier versions and the browser's drafts all go by that.
"""

import hashlib
import itertools
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from musicality.audio import decode_file, to_mono
from musicality.datasets import Track, open_dataset
from musicality.datasets.layout import ANNOTATIONS, is_recording, list_files, without_suffix
from musicality.datasets.saving import SUFFIXES
from musicality.datasets.splits import read_our_splits, write_splits
from musicality.datasets.stored import read_stored, write_stored
from musicality.errors import MusicalityError
from musicality.files import folded

OWN_FOLDER = ".musicality"
"""Earlier versions, caches and unfinished uploads. Hidden, so no dataset search looks in it."""
BIN = ".musicality-bin"
"""Apart from the editor's own folder, which users are told that they may delete."""
PLAYBACK_RATE = 32_000
MAX_MINUTES = 120
"""The page holds the whole song, at 4 MB a minute."""

_REGISTER = "songs.json"


class UnknownSongError(MusicalityError):
    """The page asked for a song that the folder does not hold."""


def key_of(name: str) -> str:
    """What the page calls a song. Requests name songs by key, so they never carry a path."""
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:16]


def file_stamp(path: Path) -> str:
    """Changes when the file does, but not when it is moved."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


@dataclass(frozen=True)
class Binned:
    """A song in `BIN/NUMBER/`, where its files lie in the folders that they came from."""

    place: Path
    audio: Path
    annotations: list[Path]

    @property
    def stem(self) -> str:
        """What the names of its annotations start with."""
        whole = any(file.name.startswith(self.audio.name + ".") for file in self.annotations)
        return self.audio.name if whole else self.audio.stem

    @property
    def id(self) -> str:
        path = self.audio.with_name(self.stem).relative_to(self.place).as_posix()
        return path.removeprefix("tracks/")


class Songs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.people: tuple[str, ...] = ()
        self.subfolders: set[str] = set()
        self.lock = threading.RLock()
        """Held while the folder is scanned, and by whoever moves its files."""
        self._tracks: dict[str, Track] = {}
        self._identities: dict[str, str] = {}
        self._register: dict[str, tuple[str, str]] = {}
        """For each identity there has been: the path of its audio, and that file's stamp."""
        self._former_paths: dict[str, str] = {}
        """Where each song was that another program has just moved, by where it is now."""

    def scan(self, person: str | None = None) -> dict[str, Track]:
        """The tracks with audio as the folder holds them now, by key."""
        with self.lock:
            dataset = open_dataset(self.folder, person=person)
            found = {self._relative(track.audio): track for track in dataset.tracks if track.audio}
            identities = self._identify({path: track.id for path, track in found.items()})
            if self._bring_annotations(dataset.tracks, found):
                return self.scan(person)
            self._identities = {key_of(identities[path]): identities[path] for path in found}
            self._tracks = dict(zip(self._identities, found.values(), strict=True))
            self.people = dataset.people
            ids = (track.id for track in found.values())
            self.subfolders = {folded(id.partition("/")[0]) for id in ids if "/" in id}
            return self._tracks

    def find(self, key: str) -> Track:
        """A track as last scanned, if its audio is still there: enough for its id and its audio."""
        track = self._tracks.get(key)
        return track if track and track.audio and track.audio.exists() else _known(self.scan(), key)

    def fresh(self, key: str, person: str | None) -> Track:
        """A track with its annotation as it is now."""
        track = _known(self.scan(person), key)
        self.inside(track.annotation or self.folder)
        return track

    def audio(self, key: str) -> Path:
        audio = self.find(key).audio
        assert audio is not None
        return self.inside(audio)

    def identity(self, key: str) -> str:
        return self._identities[key]

    def key_at(self, audio: Path) -> str:
        return next(key for key, track in self.scan().items() if track.audio == audio)

    def binned(self) -> dict[int, Binned]:
        """The songs in the bin, by the time at which each went there, in microseconds."""
        songs = {}
        for place in self.inside(self.folder / BIN).glob("*"):
            files = [place / name for name in list_files(place, [])]
            audio = next((file for file in files if is_recording(file.name, file.parent)), None)
            if audio and place.name.isdecimal():
                songs[int(place.name)] = Binned(place, audio, [f for f in files if f != audio])
        return songs

    def note_arrival(self, audio: Path, id: str, source: Path | None = None) -> None:
        """The file at `audio` is the song that was at `source`, or else a new song called `id`."""
        owners = {path: identity for identity, (path, _) in self._register.items()}
        if former := owners.get(self._relative(audio)):
            self._register[former] = ("", "")
        identity = (source and owners.get(self._relative(source))) or self._new_identity(id)
        self._register[identity] = (self._relative(audio), self._stamp(audio))
        self._write_register()

    def own(self, *parts: str) -> Path:
        return self.inside(self.folder.joinpath(OWN_FOLDER, *parts))

    def versions(self, identity: str, person: str | None) -> Path:
        """The folder for the earlier versions of one annotation."""
        return self.own("versions", key_of(f"{person or ''}/{identity}"))

    def is_identity(self, name: str) -> bool:
        return name in self._register

    def inside(self, path: Path) -> Path:
        """`path`, unless a link takes it out of the folder."""
        if not Path(os.path.realpath(path)).is_relative_to(self.folder):
            raise MusicalityError(f"{path}: is reached by a link that leads out of the folder")
        return path

    def describe(self, error: Exception | str) -> str:
        """An error's message, with paths given from the folder."""
        return str(error).replace(f"{self.folder}{os.sep}", "")

    def _identify(self, ids: dict[str, str]) -> dict[str, str]:
        """The identity at each path of `ids`. Songs that are new to us are registered."""
        with suppress(MusicalityError, ValueError, TypeError, AttributeError):
            stored = read_stored(self.own(_REGISTER)).get("songs", {})
            self._register |= {name: (str(a), str(b)) for name, (a, b) in stored.items()}
        if not self._register:  # An older release may have put songs in the bin.
            with suppress(MusicalityError):
                ids = ids | {self._relative(s.audio): s.id for s in self.binned().values()}
        identities = {path: identity for identity, (path, _) in self._register.items()}
        new = [path for path in ids if path not in identities]
        if not new:
            return identities
        # Another program may have moved a song, or saved it in another format.
        missing = {
            clue: identity
            for identity, (path, stamp) in self._register.items()
            if path not in ids and not (self.folder / path).exists()
            for clue in (stamp, without_suffix(path))
        }
        for path in new:
            stamp = self._stamp(self.folder / path)
            identity = missing.get(stamp) or missing.get(without_suffix(path))
            if identity is None or self._register[identity][0] in ids:
                identity = self._new_identity(ids[path])
            else:
                self._former_paths[path] = self._register[identity][0]
            self._register[identity], identities[path] = (path, stamp), identity
        self._write_register()
        return identities

    def _bring_annotations(self, tracks: list[Track], found: dict[str, Track]) -> bool:
        """Move everybody's annotations after the songs that another program has moved."""
        moves, self._former_paths = self._former_paths, {}
        taken, home, has_moved = {t.id for t in tracks if t.audio}, self.folder / ANNOTATIONS, False
        for path, former in moves.items():
            id, former = found[path].id, former.removeprefix("tracks/")
            for old_id in {former, without_suffix(former)} - taken:
                for place in (home, *filter(Path.is_dir, home.glob("*"))):
                    files = {place / (old_id + s): place / (id + s) for s in SUFFIXES}
                    if not any(map(Path.exists, files.values())):
                        for old in filter(Path.is_file, files):
                            self.inside(files[old]).parent.mkdir(parents=True, exist_ok=True)
                            has_moved = bool(old.rename(files[old]))
                self.rename_in_splits(old_id, id)
        return has_moved

    def rename_in_splits(self, old_id: str, id: str) -> None:
        """Or a song held out for testing could be dealt to training under its new name."""
        splits = read_our_splits(self.folder)
        if splits and any(old_id in ids for ids in splits.parts.values()):
            parts = {
                part: [id if each == old_id else each for each in ids if each != id]
                for part, ids in splits.parts.items()
            }
            write_splits(self.folder, replace(splits, parts=parts))

    def _new_identity(self, id: str) -> str:
        names = itertools.chain([id], (f"{id}#{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in self._register)

    def _write_register(self) -> None:
        with suppress(MusicalityError):  # A folder that cannot be written to can still be heard.
            write_stored(self.own(_REGISTER), {"songs": self._register})

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    @staticmethod
    def _stamp(audio: Path) -> str:
        return file_stamp(audio) if audio.exists() else str(audio)


def playable_samples(path: Path) -> bytearray:
    """One channel of little-endian 16-bit samples at `PLAYBACK_RATE`.

    Our decoder makes them, since browsers disagree on where a compressed file starts.
    """
    samples = bytearray()
    for block in to_mono(decode_file(path), PLAYBACK_RATE):
        samples += np.clip(np.round(block * 32768), -32768, 32767).astype("<i2").tobytes()
        if len(samples) > 2 * PLAYBACK_RATE * 60 * MAX_MINUTES:
            raise MusicalityError(
                f"{path}: longer than the editor's limit of {MAX_MINUTES} minutes"
            )
    if not samples:
        raise MusicalityError(f"{path}: has no sound")
    return samples


def _known(tracks: dict[str, Track], key: str) -> Track:
    if key not in tracks:
        raise UnknownSongError("this song is in the bin, or no longer in the folder")
    return tracks[key]
