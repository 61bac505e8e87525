"""How long an audio file plays."""

from pathlib import Path

from musicality.audio import decode_file, length_of


def declared_seconds(path: Path) -> float:
    """Quick, but a file that is cut short may play for less."""
    return length_of(path)


def decoded_seconds(path: Path) -> float:
    return sum(samples.shape[1] / rate for samples, rate in decode_file(path))
