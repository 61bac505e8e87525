"""Listing a folder, and working out from file names which audio and annotations go together."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from musicality.audio import AUDIO_SUFFIXES, has_sound
from musicality.datasets.meta import META_SUFFIX
from musicality.datasets.track import Track
from musicality.errors import MusicalityError, warn
from musicality.files import folded
from musicality.formats import ANNOTATION_SUFFIXES, FORMATS
from musicality.formats.reading import COUNTS_SUFFIX
from musicality.formats.registry import COLLECTIONS, DOUBLE_SUFFIXES
from musicality.ledger import PRIVATE, ledger_of

ANNOTATIONS = "annotations"
BEAT_THIS = "beats"
_AUDIO_FOLDER = re.compile(r"^(tracks|audio)/", re.IGNORECASE)
_PAPERWORK = re.compile(
    "|".join(["readme|licen[cs]e|copying|dataset|splits|info|summary", *COLLECTIONS]), re.IGNORECASE
)
# Files with the other suffixes, such as .txt, are as likely to be lyrics or a track list.
_CERTAIN_SUFFIXES = (".beats", ".jams")
# Where an annotation can lie, best claim first. The editor saves to the first.
_IN_ANNOTATIONS, _IN_BEAT_THIS, _BESIDE_AUDIO = range(3)

# A dot and a name, as in .git and ._song.mp3; but "...And More" and ".38 Special" are music.
_DOT_FILE = re.compile(r"\.(?![.0-9 ])|\.\.$")
# What Windows, macOS archives and NAS boxes keep beside a user's files.
_SYSTEM_FOLDERS = frozenset({"$RECYCLE.BIN", "System Volume Information", "__MACOSX", "@eaDir"})
_AUDIO_EXPORTS = tuple(each.suffix for each in FORMATS.values() if each.file_writer and each.suffix)
# FFmpeg finds the songs inside an archive, and those in a backup or an unfinished download.
_NOT_RECORDINGS = {
    *ANNOTATION_SUFFIXES,
    *(os.path.splitext(f"a{each.suffix}")[1] for each in FORMATS.values() if each.suffix),
    *".7z .bak .crdownload .iso .jpeg .jpg .npy .npz .part .rar .tar .tmp .zip".split(),
}


@dataclass(frozen=True)
class _Found:
    """An annotation or a metadata file."""

    place: int
    file: str
    name: str
    """The id that it claims."""
    person: str | None = None


class _Ids:
    """Finds the id that a name stands for: exactly, else in any letter case, else in any folder."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._exact = set(ids)
        self._folded: dict[str, list[str]] = defaultdict(list)
        self._last_part: dict[str, list[str]] = defaultdict(list)
        for id in self._exact:
            self._folded[folded(id)].append(id)
            self._last_part[folded(id.rpartition("/")[2])].append(id)

    def find(self, name: str, *, anywhere: bool = False) -> str | None:
        if name in self._exact:
            return name
        matches = self._folded.get(folded(name), [])
        if anywhere and not matches:
            matches = self._last_part.get(folded(name), [])
        return matches[0] if len(matches) == 1 else None


class Layout:
    """The tracks and the annotators among `files`, which are paths within `folder`."""

    def __init__(self, folder: Path, files: list[str], inner: Iterable[Track] = ()) -> None:
        """`inner` are tracks of datasets within this one, which this one may annotate too."""
        self._folder = folder
        self._is_library = (folder / PRIVATE / "records").is_dir() or any(
            name.endswith("/") for name in ledger_of(folder).entries
        )
        self._sidecars = {_lower_suffix(file): file for file in files if _is_sidecar(file)}
        self._audio = _audio_by_id([file for file in files if is_recording(file, folder)]) | {
            track.id: track.audio.relative_to(folder).as_posix() for track in inner if track.audio
        }
        self._audio_ids = _Ids(self._audio)
        self._prefix = re.compile(f"^{re.escape(folder.resolve().name)}_", re.IGNORECASE)
        self._set_names = _set_names(files)
        self._loose_ids: dict[str, list[str]] = defaultdict(list)
        for id in self._audio:
            self._loose_ids[loosely(id.rpartition("/")[2])].append(id)
        found = [self._place(file) for file in files if _is_annotation_or_meta(file)]
        found = [each for each in found if not self._is_lyrics(each)]
        self.people = self._people(found)
        self._found = sorted(map(self._credit, found), key=lambda each: (each.place, each.file))
        self._suffixes_in_use = {
            suffix_of(each.file)
            for each in found
            if not _is_sidecar(each.file) and self._audio_id(each)
        }

    def tracks(self, person: str | None, column: str | None) -> Iterator[Track]:
        annotations: dict[str, list[_Found]] = defaultdict(list)
        metas: dict[str, list[_Found]] = defaultdict(list)
        for found in self._found:
            id = self._audio_id(found)
            if _is_sidecar(found.file):
                if found.person in (person, None):
                    metas[id or found.name].append(found)
            elif found.person == person and (id or self._stands_alone(found)):
                annotations[id or found.name].append(found)
        self._warn_of_twins(annotations)
        for id in sorted(self._audio.keys() | annotations.keys()):
            file, rival = self._choose(annotations.get(id, []))
            own_meta = self._sidecar(file, META_SUFFIX)
            meta_files = sorted(
                (meta.file for meta in metas.get(id, ())), key=lambda f: f != own_meta
            )
            yield Track(
                id,
                self._path(self._audio.get(id)),
                self._path(file),
                self._path(self._sidecar(file, COUNTS_SUFFIX)),
                tuple(self._folder / meta for meta in meta_files),
                self._path(rival),
                column,
            )

    def _place(self, file: str) -> _Found:
        stem = file[: -len(META_SUFFIX)] if _is_sidecar(file) else without_suffix(file)
        top, _, name = stem.partition("/")
        if not name or top.lower() != ANNOTATIONS:
            return _Found(_BESIDE_AUDIO, file, _AUDIO_FOLDER.sub("", stem))
        inner, _, rest = name.partition("/")
        if not rest or inner.lower() != BEAT_THIS or self._audio_ids.find(name):
            return _Found(_IN_ANNOTATIONS, file, name)
        if not self._audio_ids.find(rest, anywhere=True):
            rest = self._prefix.sub("", rest)
        return _Found(_IN_BEAT_THIS, file, rest)

    def _is_lyrics(self, found: _Found) -> bool:
        """A text file beside a song, with no digit on most of its lines, holds no beats."""
        if found.place != _BESIDE_AUDIO or suffix_of(found.file) != ".txt":
            return False
        path = self._folder / found.file
        if not self._audio_id(found) or not (path.is_file() and os.access(path, os.R_OK)):
            return False
        with path.open("rb") as file:
            lines = [line.strip(b" \t\0") for line in file.read(4096).splitlines()]
        digits = [bool(re.search(rb"\d", line)) for line in lines if line and line[:1] != b"#"]
        return sum(digits) < len(digits) / 2

    def _people(self, found: list[_Found]) -> list[str]:
        """A folder in `annotations/` is a person's if it annotates tracks that lie outside it."""
        audio_folders = {folded(id.partition("/")[0]) for id in self._audio if "/" in id}
        ids = _Ids([*self._audio, *(each.name for each in found)])
        split = (each.name.partition("/") for each in found if each.place == _IN_ANNOTATIONS)
        return sorted(
            {
                top
                for top, _, rest in split
                if rest and ids.find(rest) and folded(top) not in audio_folders
            }
        )

    def _credit(self, found: _Found) -> _Found:
        top, _, rest = found.name.partition("/")
        if found.place == _IN_ANNOTATIONS and rest and top in self.people:
            return _Found(found.place, found.file, rest, top)
        return found

    def _audio_id(self, found: _Found) -> str | None:
        if id := self._audio_ids.find(found.name, anywhere=found.place != _BESIDE_AUDIO):
            return id
        # Published annotations respell their audio's names: gtzan_blues_00000 is blues.00000.
        folder, (inner, _, name) = found.file.rpartition("/")[0], found.name.rpartition("/")
        if (found.place == _IN_ANNOTATIONS and inner) or folder not in self._set_names:
            return None
        for spelling in name, name.removeprefix(self._set_names[folder]):
            ids = self._loose_ids.get(loosely(spelling), [])
            if found.place == _BESIDE_AUDIO:
                ids = [id for id in ids if id.rpartition("/")[0] == inner]
            if len(ids) == 1:
                return ids[0]
        return None

    def _stands_alone(self, found: _Found) -> bool:
        """Whether a file that matches no audio is still to be taken for an annotation."""
        if suffix_of(found.file) in _CERTAIN_SUFFIXES:
            return True
        if _PAPERWORK.fullmatch(found.name.rpartition("/")[2]):
            return False
        if found.place != _BESIDE_AUDIO or not self._audio:
            return True
        return suffix_of(found.file) in self._suffixes_in_use

    def _choose(self, claims: list[_Found]) -> tuple[str | None, str | None]:
        """The annotation to use, and its rival if the choice is not clear."""
        files = [claim.file for claim in claims if claim.place == claims[0].place]
        # We save a .beats file with its metadata, and that supersedes the file that was opened.
        # In a library's results, the other files are the same beats in more formats.
        lists = [file for file in files if suffix_of(file) == ".beats"]
        saved = [file for file in lists if self._is_library or self._sidecar(file, META_SUFFIX)]
        first, second, *_ = [*(saved or files), None, None]
        return first, second

    def _warn_of_twins(self, annotations: dict[str, list[_Found]]) -> None:
        twins = {without_suffix(id) for id, file in self._audio.items() if file.endswith(id)}
        for id in sorted(twins & annotations.keys() - self._audio.keys()):
            warn(
                f"{self._path(annotations[id][0].file)}: more than one audio file has this name; "
                f"put the right one's suffix in it, as in {id.rpartition('/')[2]}.mp3.beats"
            )

    def _sidecar(self, annotation: str | None, suffix: str) -> str | None:
        return annotation and self._sidecars.get(without_suffix(annotation) + suffix)

    def _path(self, file: str | None) -> Path | None:
        return None if file is None else self._folder / file


def loosely(name: str) -> str:
    """The name in any letter case, with dots and spaces as underscores."""
    return re.sub("[. ]", "_", folded(name))


def shared_first_word(names: Iterable[str]) -> str:
    """What opens all the names, as "gtzan_" does a published set's; or ""."""
    words = {name[: name.find("_") + 1] for name in names}
    return min(words) if len(words) == 1 else ""


def _set_names(files: list[str]) -> dict[str, str]:
    """For each folder of beat lists, the first word that they share."""
    names: dict[str, list[str]] = defaultdict(list)
    for file in files:
        if suffix_of(file) == ".beats":
            folder, _, name = file.rpartition("/")
            names[folder].append(name)
    return {folder: shared_first_word(found) for folder, found in names.items()}


def _audio_by_id(files: list[str]) -> dict[str, str]:
    """Files that would share an id, such as `a.mp3` and `a.wav`, go by their whole names."""
    names = [_AUDIO_FOLDER.sub("", file) for file in files]
    uses = Counter([*names, *map(without_suffix, names)])
    return {
        next((id for id in (without_suffix(name), name) if uses[id] == 1), file): file
        for name, file in zip(names, files, strict=True)
    }


def _is_sidecar(file: str) -> bool:
    return file.lower().endswith((META_SUFFIX, COUNTS_SUFFIX))


def _lower_suffix(sidecar: str) -> str:
    suffix = META_SUFFIX if suffix_of(sidecar) == ".json" else COUNTS_SUFFIX
    return sidecar[: -len(suffix)] + suffix


def _is_annotation_or_meta(file: str) -> bool:
    suffix = suffix_of(file)
    if file.lower().endswith(tuple(DOUBLE_SUFFIXES)):
        return False
    return file.lower().endswith(META_SUFFIX) or (
        suffix in ANNOTATION_SUFFIXES and suffix != COUNTS_SUFFIX
    )


def is_hidden(name: str) -> bool:
    return bool(_DOT_FILE.match(name)) or name in _SYSTEM_FOLDERS


def list_files(
    folder: Path, faults: list[MusicalityError], hidden: list[str] | None = None
) -> list[str]:
    """Sorted, /-separated paths within `folder`. Follows links and leaves out what is hidden.

    Folders that cannot be read are added to `faults`, and what was left out to `hidden`.
    """
    found: list[str] = []
    pending: list[tuple[str, frozenset[tuple[int, int]]]] = [("", frozenset())]
    while pending:
        prefix, ancestors = pending.pop()
        try:
            status = os.stat(folder / prefix)
            identity = (status.st_dev, status.st_ino)
            if status.st_ino and identity in ancestors:  # A link back to a folder above.
                continue
            for entry in list(os.scandir(folder / prefix)):
                if is_hidden(entry.name):
                    if hidden is not None and entry.name != PRIVATE:
                        hidden.append(prefix + entry.name)
                elif os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", ancestors | {identity}))
                else:
                    found.append(prefix + entry.name)
        except OSError as error:
            faults.append(MusicalityError(f"{folder / prefix}: {error.strerror}"))
    return sorted(found)


def is_recording(name: str, folder: Path | None = None) -> bool:
    """Audio or video, but not a copy that we made of one, such as a click track.

    Given its `folder`, a file with an unfamiliar suffix is judged by its content.
    """
    if suffix_of(name) in AUDIO_SUFFIXES:
        return not name.endswith(_AUDIO_EXPORTS)
    if folder is None or suffix_of(name) in _NOT_RECORDINGS:
        return False
    return os.path.isfile(folder / name) and has_sound(folder / name)


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def without_suffix(name: str) -> str:
    return os.path.splitext(name)[0]
