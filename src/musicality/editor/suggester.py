"""The tracker as the editor uses it: the network runs once a song, the decoder at each hint."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from musicality.rhythm import Hints, Rhythm

if TYPE_CHECKING:
    from musicality.network.activations import Activations


def file_stamp(path: Path) -> str:
    """Changes when the file does."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


class Suggester:
    def __init__(self, path: Path | None = None) -> None:
        from musicality.network.model import DEFAULT_MODEL
        from musicality.tracker import Tracker

        self._tracker = Tracker(path)
        self.stamp = file_stamp(path or DEFAULT_MODEL)
        self._activations = lru_cache(maxsize=16)(self._run_network)

    def suggest(self, audio: Path, hints: Hints | None = None) -> Rhythm:
        return self._tracker.decode(self._activations(audio, file_stamp(audio)), hints)

    def suggest_once(self, audio: Path) -> Rhythm:
        """`suggest` for a song that nobody has open, which must not push out those that are."""
        return self._tracker(audio)

    def _run_network(self, audio: Path, _stamp: str) -> "Activations":
        return self._tracker.activations(audio)
