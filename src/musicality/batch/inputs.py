"""Finding the files to track, recognising them again, and giving each an output name of its own."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from musicality.batch.job import ACTIVATIONS_SUFFIX, is_saved_activations
from musicality.batch.outcomes import Outcome, Outcomes
from musicality.datasets.layout import is_recording, list_files, suffix_of, without_suffix
from musicality.errors import MusicalityError
from musicality.files import digest_of, folded, stamp_of
from musicality.formats import FORMATS
from musicality.formats.dj.tags.in_place import mend
from musicality.formats.song import sound_digest
from musicality.ledger import Entry

RESULT_SUFFIXES = (*(each.suffix for each in FORMATS.values() if each.suffix), ACTIVATIONS_SUFFIX)


@dataclass(eq=False)
class Input:
    """A song. It is recognised by its stamp, digest or sound, reading as little as will do."""

    path: Path
    root: Path
    """The folder that was searched, or that the file is in."""
    within: str
    """The path from `root`."""
    is_found: bool = True
    """By a search, and not named itself."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def named(cls, path: Path) -> "Input":
        return cls(path, path.parent, path.name, is_found=False)

    @cached_property
    def absolute(self) -> str:
        return os.path.abspath(self.path)

    @cached_property
    def stamp(self) -> str:
        return stamp_of(self.path)

    @cached_property
    def digest(self) -> str:
        with suppress(MusicalityError):
            return self.stamp and digest_of(self.path)
        return ""

    @cached_property
    def sound(self) -> str:
        return "" if is_saved_activations(self.path) else self.digest and sound_digest(self.path)

    def fault(self) -> MusicalityError | None:
        """Why it cannot be read, even once mended. It must then not be taken for other audio."""
        try:
            mend(self.path)
            if not self.stamp and os.path.exists(self.path):
                return MusicalityError(f"{self.path}: not a regular file")
            if not os.access(self.path, os.R_OK):
                digest_of(self.path)  # It raises, with the cause.
        except MusicalityError as error:
            return error
        return None

    def is_namesake(self, entry: Entry) -> bool:
        return os.path.basename(entry.get("source", "")) == self.path.name

    def is_described_by(self, entry: Entry) -> bool:
        """Saved activations have no sound, and nor have the entries of release 0.1.0."""
        if self.stamp == entry.get("stamp") and self.is_namesake(entry):
            return True
        if is_saved_activations(self.path) or self.digest == entry.get("digest"):
            return True
        if entry.get("sound"):
            return self.sound == entry["sound"]
        return self.is_namesake(entry) or is_saved_activations(Path(entry.get("source", "")))

    def names(self) -> Iterator[str]:
        """The stems that its outputs may have, from the plainest to one that is its alone."""
        yield from (without_suffix(self.within), self.within)
        under_root = (Path(Path(os.path.abspath(self.root)).name) / self.within).as_posix()
        yield from (without_suffix(under_root), under_root)
        digest = hashlib.sha256(os.fsencode(self.absolute)).hexdigest()
        yield f"{without_suffix(self.within)}.{digest[:12]}"

    def may_keep(self, stem: str) -> bool:
        """Named alone, a song keeps the sub-folders that it had when its library was tracked."""
        if stem in self.names():
            return True
        path = self.absolute.replace(os.sep, "/")
        is_ending = any(each.endswith(f"/{stem}") for each in (path, without_suffix(path)))
        return is_ending and stem.count("/") > self.within.count("/")


def find_inputs(paths: Iterable[Path]) -> tuple[list[Input], Outcomes]:
    """Each file once, and a failure for each folder that is unreadable or has no audio."""
    inputs: dict[str, Input] = {}
    outcomes = Outcomes()
    for path in paths:
        faults: list[MusicalityError] = []
        found = [Input.named(path)]
        if os.path.isdir(path):
            found = [Input(path / file, path, file) for file in _songs_in(path, faults, outcomes)]
        if not found and not faults:
            faults.append(MusicalityError(f"{path}: has no audio files"))
        outcomes.extend(Outcome(path, None, "failed", error=str(fault)) for fault in faults)
        for each in found:
            inputs.setdefault(each.absolute, each)
    return list(inputs.values()), outcomes


def _songs_in(folder: Path, faults: list[MusicalityError], outcomes: Outcomes) -> list[str]:
    """Recordings or, if there are none, saved activations."""
    hidden: list[str] = []
    files = list_files(folder, faults, hidden)
    songs = [file for file in files if is_recording(file, folder)]
    others = sorted(file for file in {*files} - {*songs} if not file.endswith(RESULT_SUFFIXES))
    outcomes.skipped.update((folder / name, "hidden") for name in sorted(hidden))
    outcomes.skipped.update((folder / name, "not audio") for name in others)
    return songs or [file for file in files if suffix_of(file) == ACTIVATIONS_SUFFIX]


def assign_stems(songs: Sequence[Input], earlier: Mapping[Input, str]) -> dict[Input, str]:
    """For each song, its outputs' path from the output folder, less a suffix.

    A song keeps an `earlier` stem, so a corrected result stays its own as others come and go.
    Names are compared without letter case, since the outputs may move to a disk that does.
    """
    stems, taken = dict(earlier), set(map(folded, earlier.values()))
    sharing: dict[str, list[Input]] = defaultdict(list)
    for song in (song for song in songs if song not in stems):
        stems[song] = without_suffix(song.within)
        sharing[folded(stems[song])].append(song)
    crowded = [group for name, group in sharing.items() if len(group) > 1 or name in taken]
    taken.update(sharing)
    for group in crowded:
        for names in zip(*(song.names() for song in group), strict=True):
            if len(set(map(folded, names)) - taken) == len(group):
                break
        taken.update(map(folded, names))
        stems.update(zip(group, names, strict=True))
    return {song: stems[song] for song in songs}
