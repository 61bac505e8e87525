"""Beats, bar positions, dancers' counts and tempo of recorded music."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from musicality import host

if TYPE_CHECKING:
    from musicality.errors import (
        CancelledError,
        MissingFileError,
        MusicalityError,
        MusicalityWarning,
        NotAudioError,
        ProtectedFileError,
    )
    from musicality.formats import read_beats
    from musicality.live.follower import LiveBeat
    from musicality.live.tracker import LiveTracker
    from musicality.network.activations import Activations
    from musicality.rhythm import Hints, Piece, Rhythm, Section
    from musicality.tracker import Tracker, track

__version__ = "0.3.0"
__all__ = [
    "Activations",
    "CancelledError",
    "Hints",
    "LiveBeat",
    "LiveTracker",
    "MissingFileError",
    "MusicalityError",
    "MusicalityWarning",
    "NotAudioError",
    "Piece",
    "ProtectedFileError",
    "Rhythm",
    "Section",
    "Tracker",
    "read_beats",
    "track",
]

# Imported on first use, so that a program pays only for the parts that it calls.
_HOMES = {
    "Activations": "network.activations",
    "CancelledError": "errors",
    "Hints": "rhythm",
    "LiveBeat": "live.follower",
    "LiveTracker": "live.tracker",
    "MissingFileError": "errors",
    "MusicalityError": "errors",
    "MusicalityWarning": "errors",
    "NotAudioError": "errors",
    "Piece": "rhythm",
    "ProtectedFileError": "errors",
    "Rhythm": "rhythm",
    "Section": "rhythm",
    "Tracker": "tracker",
    "read_beats": "formats",
    "track": "tracker",
}


def _call(module: str, name: str, /, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module(f"musicality.{module}"), name)(*arguments, **options)


host.services.update(
    replacing=partial(_call, "files", "replacing"),
    plot=partial(_call, "formats.media.notebook", "plot"),
    play=partial(_call, "formats.media.notebook", "play"),
)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'musicality' has no attribute {name!r}")
    return getattr(import_module(f"musicality.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
