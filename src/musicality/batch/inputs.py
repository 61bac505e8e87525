"""Finding the files to track, and giving each an output name of its own."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from musicality.batch.job import ACTIVATIONS_SUFFIX
from musicality.batch.outcomes import Outcome
from musicality.datasets.layout import is_recording, list_files, suffix_of, without_suffix
from musicality.errors import MusicalityError
from musicality.files import folded
from musicality.formats import FORMATS

_OUR_SUFFIXES = (ACTIVATIONS_SUFFIX, *(each.suffix for each in FORMATS.values() if each.suffix))


@dataclass(frozen=True)
class Input:
    path: Path
    root: Path
    """The folder that was searched, or that the file is in."""
    within: str
    """The path from `root`."""
    stem: str = ""
    """The outputs' path from the output folder, less a suffix."""


@dataclass(frozen=True)
class FoundInputs:
    inputs: list[Input] = field(default_factory=list)
    """Each file once, not yet named."""
    failures: list[Outcome] = field(default_factory=list)
    """One for each folder that is unreadable or has no audio."""
    skipped: dict[Path, str] = field(default_factory=dict)


def find_inputs(paths: Iterable[Path]) -> FoundInputs:
    search = FoundInputs()
    inputs: dict[str, Input] = {}
    for path in paths:
        faults: list[MusicalityError] = []
        if os.path.isdir(path):
            found = [Input(path / file, path, file) for file in _songs_in(path, faults, search)]
        else:
            found = [Input(path, path.parent, path.name)]
        if not found and not faults:
            faults.append(MusicalityError(f"{path}: has no audio files"))
        search.failures.extend(Outcome(path, None, "failed", error=str(fault)) for fault in faults)
        for each in found:
            inputs.setdefault(os.path.abspath(each.path), each)
    search.inputs.extend(inputs.values())
    return search


def _songs_in(folder: Path, faults: list[MusicalityError], search: FoundInputs) -> list[str]:
    """Recordings or, if there are none, saved activations."""
    hidden: list[str] = []
    files = list_files(folder, faults, hidden)
    songs = [file for file in files if is_recording(file, folder)]
    others = sorted(file for file in {*files} - {*songs} if not file.endswith(_OUR_SUFFIXES))
    search.skipped.update((folder / name, "hidden") for name in sorted(hidden))
    search.skipped.update((folder / name, "not audio") for name in others)
    return songs or [file for file in files if suffix_of(file) == ACTIVATIONS_SUFFIX]


def assign_stems(inputs: list[Input], sources_of: Callable[[str], set[str]]) -> list[Input]:
    """The inputs with their stems. `sources_of(stem)` are the songs that have results under it.

    A song keeps the stem that it has, so a corrected result stays its result as others come and go.
    Names are compared without letter case, since the outputs may move to a disk that does.
    """
    stems = _earlier_stems(inputs, sources_of)
    taken = set(map(folded, stems.values()))
    sharing: dict[str, list[Input]] = defaultdict(list)
    for each in inputs:
        if each not in stems:
            sharing[folded(_plain(each))].append(each)
    crowded = [group for name, group in sharing.items() if len(group) > 1 or name in taken]
    stems |= {each: _plain(each) for group in sharing.values() for each in group}
    taken.update(sharing)
    for group in crowded:
        for longer_name in _LONGER_NAMES:
            names = {folded(longer_name(each)) for each in group}
            if len(names) == len(group) and taken.isdisjoint(names):
                break
        taken |= names
        stems |= {each: longer_name(each) for each in group}
    return [replace(each, stem=stems[each]) for each in inputs]


def _earlier_stems(inputs: list[Input], sources_of: Callable[[str], set[str]]) -> dict[Input, str]:
    claims = {
        each: claim for each in inputs if (claim := min(_claims(each, sources_of), default=()))
    }
    best: dict[str, bool] = {}
    for has_moved, _, stem in claims.values():
        best[folded(stem)] = has_moved and best.get(folded(stem), True)
    stems = {each: stem for each, (moved, _, stem) in claims.items() if moved == best[folded(stem)]}
    rivals = Counter(map(folded, stems.values()))
    return {each: stem for each, stem in stems.items() if rivals[folded(stem)] == 1}


def _claims(each: Input, sources_of: Callable[[str], set[str]]) -> Iterator[tuple[bool, int, str]]:
    """Each stem with this song's results: whether the song has moved, and the name's rank."""
    for rank, name in enumerate((_plain, *_LONGER_NAMES)):
        for source in sources_of(stem := name(each)):
            if source == os.path.abspath(each.path):
                yield False, rank, stem
            elif Path(source).name == each.path.name and not os.path.exists(source):
                yield True, rank, stem


def _plain(each: Input) -> str:
    return without_suffix(each.within)


def _under_root(each: Input) -> str:
    return (Path(Path(os.path.abspath(each.root)).name) / each.within).as_posix()


def _with_digest(each: Input) -> str:
    digest = hashlib.sha256(os.fsencode(os.path.abspath(each.path))).hexdigest()
    return f"{_plain(each)}.{digest[:12]}"


_LONGER_NAMES: tuple[Callable[[Input], str], ...] = (
    lambda each: each.within,
    lambda each: without_suffix(_under_root(each)),
    _under_root,
    _with_digest,
)
