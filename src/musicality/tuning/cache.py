"""Annotated tracks with a model's activations, computed once and kept on disk."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from musicality.audio import decode_file, to_mono
from musicality.datasets import Track, open_dataset
from musicality.errors import MusicalityError
from musicality.network.activations import Activations
from musicality.network.features import stream_log_mel
from musicality.network.model import Model
from musicality.rhythm import Rhythm


@dataclass(frozen=True)
class Case:
    reference: Rhythm
    path: Path

    def activations(self) -> Activations:
        return Activations.load(self.path)


def annotated_tracks(folder: Path, split: str | None) -> dict[str, Track]:
    """The tracks with audio and a trusted annotation, by the digest of their audio."""
    tracks = {
        _digest(track.audio): track
        for track in open_dataset(folder, split=split).tracks
        if track.audio and track.annotation and track.meta.state != "suggested"
    }
    if not tracks:
        part = f"the part '{split}' " if split else ""
        raise MusicalityError(f"{folder}: {part}has no track with audio and a checked annotation")
    return tracks


def prepare(model: Model, tracks: Iterable[tuple[str, Track]], cache: Path) -> list[Case]:
    folder = cache / _digest(model.path)
    cases = []
    for digest, track in tracks:
        assert track.audio is not None
        case = Case(track.read(), folder / f"{digest}.npz")
        if not case.path.exists():
            model(stream_log_mel(to_mono(decode_file(track.audio)))).save(case.path)
        cases.append(case)
    return cases


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error
