"""Audio for the page, from our own decoder: browsers disagree on where a compressed file starts."""

from pathlib import Path

import numpy as np

from musicality.audio import decode_file, to_mono
from musicality.errors import MusicalityError

RATE = 32_000
MAX_MINUTES = 120
"""The page holds the whole song, at 4 MB a minute."""


def playable(path: Path) -> bytearray:
    """One channel of little-endian 16-bit samples at `RATE`."""
    samples = bytearray()
    for block in to_mono(decode_file(path), RATE):
        samples += np.clip(np.round(block * 32768), -32768, 32767).astype("<i2").tobytes()
        if len(samples) > 2 * RATE * 60 * MAX_MINUTES:
            raise MusicalityError(
                f"{path}: longer than the editor's limit of {MAX_MINUTES} minutes"
            )
    if not samples:
        raise MusicalityError(f"{path}: has no sound")
    return samples
