"""A song held in memory, at its own rate, to be cut and stretched."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.audio import decode_file, length_of, uniform
from musicality.errors import MusicalityError

MAX_MINUTES = 60


@dataclass(frozen=True)
class Sound:
    samples: Floats
    """(channels, samples), mono or stereo."""
    rate: int

    @classmethod
    def read(cls, path: Path) -> "Sound":
        check_length(path)
        blocks = list(uniform(decode_file(path)))
        if not blocks:
            raise MusicalityError(f"{path}: has no sound")
        return cls(np.concatenate([samples for samples, _ in blocks], axis=1), blocks[0][1])

    @property
    def seconds(self) -> float:
        return self.samples.shape[1] / self.rate

    def between(self, first: int, stop: int) -> Floats:
        """These samples, with silence for any that lie outside the song."""
        piece = np.zeros((len(self.samples), stop - first), np.float32)
        inside = self.samples[:, max(0, first) : max(0, stop)]
        piece[:, max(0, -first) :][:, : inside.shape[1]] = inside
        return piece


def check_length(path: Path) -> None:
    if length_of(path) > 60 * MAX_MINUTES:
        raise MusicalityError(f"{path}: longer than the limit of {MAX_MINUTES} minutes")
