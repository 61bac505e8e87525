"""One input: audio, or activations that were saved from it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from musicality.errors import MusicalityError
from musicality.network.activations import Activations

if TYPE_CHECKING:
    from musicality.tracker import Tracker

ACTIVATIONS_SUFFIX = ".npz"


def is_saved_activations(source: Path) -> bool:
    return source.suffix.lower() == ACTIVATIONS_SUFFIX


def activations_of(tracker: "Tracker", source: Path) -> Activations:
    return Activations.load(source) if is_saved_activations(source) else tracker.activations(source)


def song_options(source: Path, activations: Activations, format: str) -> dict[str, Any]:
    """What the writer of `format` can be told about this input."""
    if is_saved_activations(source) and format.startswith(("click-", "rekordbox")):
        raise MusicalityError(f"{source}: {format} needs the song itself, not its activations")
    song = {"title": source.stem} if is_saved_activations(source) else {"audio": source}
    return {**song, "activations": activations}
