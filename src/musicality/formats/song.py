"""What an export needs to know of the song itself."""

from pathlib import Path

from musicality.rhythm import Rhythm


def song_seconds(rhythm: Rhythm, audio: Path | None) -> float:
    """The song's length, and no less than the time of its last beat."""
    return float(rhythm.beats.max(initial=0.0))
