"""How long an audio file plays."""

from pathlib import Path

from musicality.audio import decode_file, stated_length


def declared_seconds(path: Path) -> float:
    """Quick, but a file that is cut short may play for less."""
    return stated_length(path)


def decoded_seconds(path: Path) -> float:
    return sum(samples.shape[1] / rate for samples, rate in decode_file(path))
