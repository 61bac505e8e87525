"""Finding the files to track, and giving each an output name of its own."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from musicality.batch.outcome import Outcome
from musicality.batch.source import ACTIVATIONS_SUFFIX
from musicality.datasets.walk import is_recording, list_files, suffix_of, without_suffix
from musicality.errors import MusicalityError
from musicality.files import folded


@dataclass(frozen=True)
class Input:
    path: Path
    root: Path
    """The folder that was searched, or that the file is in."""
    within: str
    """The path from `root`."""
    stem: str = ""
    """The outputs' path from the output folder, less a suffix."""


def find_inputs(paths: Iterable[Path]) -> tuple[list[Input], list[Outcome]]:
    """The files, each once, and a failure for each folder that is unreadable or has no audio."""
    inputs: dict[str, Input] = {}
    failures = []
    for path in paths:
        faults: list[MusicalityError] = []
        if os.path.isdir(path):
            found = [Input(path / file, path, file) for file in _search(path, faults)]
        else:
            found = [Input(path, path.parent, path.name)]
        if not found and not faults:
            faults.append(MusicalityError(f"{path}: has no audio files"))
        failures += [Outcome(path, None, "failed", error=str(fault)) for fault in faults]
        for each in found:
            inputs.setdefault(os.path.abspath(each.path), each)
    return _named(list(inputs.values())), failures


def _search(folder: Path, faults: list[MusicalityError]) -> list[str]:
    """Recordings or, if there are none, saved activations."""
    files = list_files(folder, faults)
    songs = list(filter(is_recording, files))
    return songs or [file for file in files if suffix_of(file) == ACTIVATIONS_SUFFIX]


def _named(inputs: list[Input]) -> list[Input]:
    """Names are compared without letter case, since the outputs may move to a disk that does."""
    sharing: dict[str, list[Input]] = defaultdict(list)
    for each in inputs:
        sharing[folded(without_suffix(each.within))].append(each)
    taken = set(sharing)
    stems = {each: without_suffix(each.within) for each in inputs}
    for group in (group for group in sharing.values() if len(group) > 1):
        for longer_name in _LONGER_NAMES:
            names = {folded(longer_name(each)) for each in group}
            if len(names) == len(group) and taken.isdisjoint(names):
                break
        taken |= names
        stems |= {each: longer_name(each) for each in group}
    return [replace(each, stem=stems[each]) for each in inputs]


def _under_root(each: Input) -> str:
    return (Path(Path(os.path.abspath(each.root)).name) / each.within).as_posix()


def _with_digest(each: Input) -> str:
    digest = hashlib.sha256(os.fsencode(os.path.abspath(each.path))).hexdigest()
    return f"{without_suffix(each.within)}.{digest[:12]}"


_LONGER_NAMES: tuple[Callable[[Input], str], ...] = (
    lambda each: each.within,
    lambda each: without_suffix(_under_root(each)),
    _under_root,
    _with_digest,
)
