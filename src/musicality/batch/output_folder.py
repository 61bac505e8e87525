"""The folder of a library's results, and which song each of them belongs to.

A song's files share a stem, and the ledger has an entry for the song under `STEM/`. They belong to
its sound, so they follow it through new tags and names, and never pass to other audio.
"""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from musicality import files
from musicality.batch.inputs import RESULT_SUFFIXES, Input, assign_stems
from musicality.batch.job import ACTIVATIONS_SUFFIX
from musicality.batch.outcomes import details_of
from musicality.datasets.layout import is_recording
from musicality.datasets.stored import read_stored
from musicality.errors import MusicalityError, warn
from musicality.files import ANNOTATION_FILES, MARK_LENGTH, folded, mark_of, naming_errors
from musicality.formats.registry import DOUBLE_SUFFIXES, FORMATS
from musicality.ledger import PRIVATE, Entry, ledger_of, listings


@contextmanager
def open_output(path: Path) -> Iterator["OutputFolder"]:
    """The folder, once no other run writes to it. The system frees the lock if a run dies."""
    from filelock import FileLock, Timeout  # Slow to import, and `convert` takes no lock.

    work, lock = path.absolute() / PRIVATE / "work", FileLock(path / PRIVATE / "lock")
    with files.unwinding_on_signals(), ExitStack() as cleanup:
        with naming_errors(path):
            work.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                warn(f"{path}: another run is writing here; waiting for it to end")
                lock.acquire(poll_interval=0.2)
            except PermissionError:
                raise
            except (OSError, NotImplementedError) as error:  # Some network disks have no locks.
                warn(f"{path}: cannot lock it ({error}), so start no second run on this folder")
            cleanup.callback(lock.release)
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir(exist_ok=True)
            cleanup.callback(shutil.rmtree, work, ignore_errors=True)
            folder = OutputFolder(path, work)
        yield folder
        folder.ledger.tidy()


class OutputFolder:
    """An output is named by its /-separated path within the folder, and so is a song."""

    def __init__(self, path: Path, work: Path) -> None:
        self.path, self.work, self.ledger = path, work, ledger_of(path)
        self._upgrade()

    def entry(self, name: str) -> Entry:
        return self.ledger.entries.get(name, {})

    def note(self, name: str, entry: Entry | None) -> None:
        if self.ledger.entries.get(name) != entry:
            with naming_errors(self.path / name):
                self.ledger.note(name, entry)

    def source_of(self, song: Input) -> str:
        folder, name = os.path.split(song.absolute)
        return _relative(folder, self.ledger.folder) + name

    def edit_in(self, name: str) -> str | None:
        """The file's mark; "" if it is just as a library run wrote it; `None` if it is gone."""
        entry = self.entry(name)
        if not (stamp := files.stamp_of(path := f"{self.path}/{name}")):
            return None
        if "recipe" not in entry:
            return mark_of(path)
        if stamp != entry.get("stamp"):
            if (mark := mark_of(path)) not in (entry.get("mark"), entry.get("was")):
                return mark
            self.note(name, entry | {"stamp": stamp})
        return ""

    def place(self, songs: Sequence[Input], *, overwrite: bool) -> dict[Input, str | Exception]:
        """Give each song its stem, with its earlier results under it, or else the error."""
        placed: dict[Input, str | Exception] = {s: error for s in songs if (error := s.fault())}
        songs = [song for song in songs if song not in placed]
        known = {name[:-1]: e for name, e in self.ledger.entries.items() if name.endswith("/")}
        sources = {song: self.source_of(song) for song in songs}
        held = self._match(sources, known)
        stems = assign_stems(songs, {song: s for song, s in held.items() if song.may_keep(s)})
        others = {folded(stem): stem for stem in known.keys() - held.values()}
        placed |= stems
        # Files move in two steps, since songs may have swapped their names.
        for song, stem in stems.items():
            try:
                if other := others.pop(folded(stem), None):
                    self._displace(other, song, overwrite=overwrite)
                if held.get(song, stem) != stem:
                    held[song] = self._move(held[song])
            except (MusicalityError, OSError) as error:
                placed[song] = error
        for song, stem in held.items():
            try:
                if stem != placed[song] == stems[song]:
                    stem = self._move(stem, stems[song])
                self._note_changes(song, stem, sources[song])
            except (MusicalityError, OSError) as error:
                placed[song] = error
        self._report_orphans({song.root for song in songs if song.is_found}, others.values())
        return placed

    def _match(self, sources: dict[Input, str], known: dict[str, Entry]) -> dict[Input, str]:
        """The stem under which each song has results. The likeliest places are tried first."""
        held: dict[Input, str] = {}
        by_source, strays = defaultdict(list), defaultdict(list)
        # Earlier releases gave a song that was named alone a second stem, without its folders.
        free = dict(sorted(known.items(), key=lambda each: -each[0].count("/")))

        def take(song: Input, stems: Iterable[str]) -> None:
            for stem in stems:
                if song not in held and stem in free and song.is_described_by(free[stem]):
                    held[song] = stem
                    del free[stem]

        for stem, entry in free.items():
            by_source[entry.get("source")].append(stem)
            by_source[stem + ACTIVATIONS_SUFFIX].append(stem)
        for song, source in sources.items():
            take(song, by_source.get(source, ()))
        rest = [song for song in sources if free and song not in held]
        for song in rest:
            take(song, (stem for stem in song.names() if song.is_namesake(free.get(stem, {}))))
        for song in rest:
            take(song, song.names())
        for stem, entry in free.items() if len(held) < len(sources) else ():
            if self.song_of(entry).stamp != entry.get("stamp"):
                strays[entry.get("sound") or entry.get("digest")].append(stem)
        for song in (song for song in rest if strays and song not in held and song.sound):
            found = strays[song.sound] + strays[song.digest]
            found.sort(key=lambda stem: not song.is_namesake(known[stem]))
            take(song, (stem for stem in found if not self._is_song_still_there(known[stem])))
        return held

    def song_of(self, entry: Entry) -> Input:
        return Input.named(Path(os.path.normpath(self.ledger.folder / entry.get("source", ""))))

    def _is_song_still_there(self, entry: Entry) -> bool:
        return bool((song := self.song_of(entry)).sound) and song.is_described_by(entry)

    def _note_changes(self, song: Input, stem: str, source: str) -> None:
        """Note that the song has been touched, moved, copied or tagged."""
        entry = self.entry(f"{stem}/")
        if (entry.get("source"), entry.get("stamp")) != (source, song.stamp) and song.sound:
            if entry.get("digest") != song.digest:
                entry = entry | {"digest": song.digest, "edition": song.digest}
            findings = {**entry.get("findings", {}), **details_of(song.path)}
            now = {"source": source, "stamp": song.stamp, "sound": song.sound, "findings": findings}
            self.note(f"{stem}/", entry | now)

    def _displace(self, stem: str, song: Input, *, overwrite: bool) -> None:
        """Give the stem to other audio. What a person said of the old audio waits for that."""
        if self._is_song_still_there(old := self.entry(f"{stem}/")) and not overwrite:
            raise MusicalityError(
                f"{song.path}: {self.path / stem}.beats holds the result for "
                f"{self.song_of(old).path}; track the two in one run, or choose another folder"
            )
        for name in _names(stem, old):
            if (edit := self.edit_in(name)) == "":
                (self.path / name).unlink()
            is_edit = edit and name.endswith(ANNOTATION_FILES)
            self.note(name, {"sound": old.get("sound")} | self.entry(name) if is_edit else None)
        if old.get("hints"):
            song.notes.append(f"{song.path}: the hints kept under this name are for other audio")
        self._move(stem)

    def _move(self, stem: str, new_stem: str = "") -> str:
        """Give a song's files another stem, by default a hidden one. A kill only delays that."""
        song = self.entry(f"{stem}/")
        new_stem = new_stem or _waiting_stem(stem, song)
        for name, new_name in zip(_names(stem, song), _names(new_stem, song), strict=True):
            entry, path, target = self.entry(name), self.path / name, self.path / new_name
            for version in files.kept_versions(path):
                files.keep(target, version)
                version.unlink()
            if "sound" in entry or not (entry or name.endswith(ANNOTATION_FILES)):
                continue
            if self.edit_in(name) or (path.is_file() and not target.exists()):
                files.make_way(target, overwrite=True)
                target.parent.mkdir(parents=True, exist_ok=True)
                self.note(new_name, entry or None)
                shutil.move(path, target)
            elif entry and not self.entry(new_name):  # A person may have renamed this file too.
                self.note(new_name, entry)
            path.unlink(missing_ok=True)
            self.note(name, None)
        self.note(f"{new_stem}/", song)
        self.note(f"{stem}/", None)
        return new_stem

    def _upgrade(self) -> None:
        """Take in the records and hints of releases 0.1.0 and 0.2.0. They go only after that."""
        records, hints = self.path / PRIVATE / "records", self.path / PRIVATE / "hints.json"
        found: dict[str, Entry] = {}
        for path in sorted(records.glob("*.record")):
            with suppress(MusicalityError, KeyError):  # Its file then counts as a person's.
                name = (old := read_stored(path))["output"]
                suffix = next(filter(name.endswith, DOUBLE_SUFFIXES), os.path.splitext(name)[1])
                found[name] = {"mark": old["content"][:MARK_LENGTH], "recipe": ""}
                kind = FORMATS["serato"].kind if is_recording(name) else None
                found[name] |= {"offset": old.get("offset"), "kind": kind}
                key = name.removeprefix(f"{PRIVATE}/grids/").removesuffix(suffix) + "/"
                # An edit's record names the audio that it was made for, which may have changed.
                if old["source"] and (key not in found or suffix == ANNOTATION_FILES[0]):
                    song = {"source": old["source"], "sound": old.get("sound", "")}
                    found[key] = song | {"digest": old["source_digest"]}
        keys = {found[key].get("source"): key for key in sorted(found, key=len)}
        for source, old in read_stored(hints).get("songs", {}).items():
            song = found.get(keys.get(source, ""), {})
            if not song or old.get("sound", song["sound"]) != song["sound"]:
                song = {"source": source, "sound": old.get("sound"), "digest": old.get("digest")}
                found[f"{_waiting_stem(source, old)}/"] = song
            song["hints"] = old["hints"]
        for name in sorted(found.keys() - self.ledger.entries.keys()):
            self.note(name, found[name])
        hints.unlink(missing_ok=True)
        shutil.rmtree(records, ignore_errors=True)

    def _report_orphans(self, searched: set[Path], stems: Iterable[str]) -> None:
        roots = {Path(os.path.abspath(root)) for root in searched}
        for stem in sorted(stems) if roots else ():
            song = self.song_of(entry := self.entry(f"{stem}/")).path
            is_gone = not os.path.exists(song) and roots.intersection(song.parents)
            for name in _names(stem, entry) if is_gone and not stem.startswith(PRIVATE) else ():
                if self.entry(name) and (self.path / name).exists() and PRIVATE not in name:
                    warn(f"{self.path / name}: matches none of these songs, and was {song.name}'s")
                    break


@lru_cache(maxsize=1)
def _relative(folder: str, start: Path) -> str:
    with suppress(ValueError):  # It is on another drive.
        folder = os.path.relpath(folder, start)
    return f"{folder.replace(os.sep, '/')}/".removeprefix("./")


def collection_name(format: str) -> str:
    return format + FORMATS[format].suffix


def grid_name(stem: str) -> str:
    """Of the song's whole result, for a collection or tags, where there is no `.beats` file."""
    return f"{PRIVATE}/grids/{stem}.json"


def _names(stem: str, song: Entry) -> list[str]:
    suffixes = dict.fromkeys([*RESULT_SUFFIXES, os.path.splitext(song.get("source", ""))[1]])
    return [*(stem + suffix for suffix in suffixes), grid_name(stem)]


def _waiting_stem(stem: str, song: Entry) -> str:
    """Where a song's files and hints wait while no song at hand has their sound."""
    return f"{PRIVATE}/unmatched/{recipe_of(stem, song.get('sound'))}"


def recipe_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def is_for_other_audio(result: Path, song: Path) -> bool:
    """Whether a run made `result` from a song of this name that had another sound."""
    for ledger, own in listings(result):
        stem = Path(os.path.abspath(result)).relative_to(ledger.folder).with_suffix("").as_posix()
        entry, given = ledger.entries.get(f"{stem}/", {}), Input.named(song)
        if own.get("sound"):
            return bool(own["sound"] != given.sound)
        return given.is_namesake(entry) and not given.is_described_by(entry)
    return False
