"""Sound of any length that can be read at any place, to be cut, stretched or turned down."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from musicality.arrays import Floats
from musicality.audio.decoding import decode_file, depth_of
from musicality.audio.samples import Bits, Block, frame_of, samples_of, uniform
from musicality.errors import MusicalityError
from musicality.samples import BLOCK_SAMPLES

_HELD_BYTES = 8 << 20
_SAMPLE_BYTES = 4
# An MP3 decodes to higher peaks than went into it.
_CEILING, _MP3_CEILING = 0.99, 0.75
_FILTER = {"filter_size": "128"}  # Long enough to be flat to 20 kHz at 44.1 kHz.


class Sound:
    """Blocks of one rate and number of channels, kept in a temporary file."""

    def __init__(self, blocks: Iterable[Block], bits: Bits = 24) -> None:
        self.bits = bits
        """The depth of the file that it came from."""
        self.channels, self.rate, self.length, self.peak = 1, 1, 0, 0.0
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for samples, self.rate in blocks:
            self.channels, self.length = len(samples), self.length + samples.shape[1]
            self.peak = max(self.peak, float(np.abs(samples).max(initial=0)))
            try:
                self._file.write(samples.astype(np.float32, copy=False).T.tobytes())
                self._file.flush()
            except OSError as error:
                raise MusicalityError(
                    f"{tempfile.gettempdir()}: cannot hold the sound: {error.strerror}; "
                    "set TMPDIR to a folder with more room"
                ) from error

    @classmethod
    def read(cls, path: Path) -> "Sound":
        sound = cls(uniform(decode_file(path)), depth_of(path))
        if not sound.length:
            raise MusicalityError(f"{path}: has no sound")
        return sound

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    @property
    def unclipped_bits(self) -> Bits:
        """A depth that holds every sample. A loud MP3 decodes past full scale."""
        return 32 if self.peak > 1 else self.bits

    def between(self, first: int, stop: int) -> Floats:
        """(channels, samples), with silence for any that lie outside the sound."""
        piece, start = np.zeros((self.channels, stop - first), np.float32), max(0, first)
        self._file.seek(start * self.channels * _SAMPLE_BYTES)
        content = self._file.read(max(0, stop - start) * self.channels * _SAMPLE_BYTES)
        inside = np.frombuffer(content, np.float32).reshape(-1, self.channels).T
        piece[:, start - first :][:, : inside.shape[1]] = inside
        return piece

    def blocks(self, first: int = 0, stop: int | None = None, gain: float = 1) -> Iterator[Block]:
        stop = self.length if stop is None else stop
        for start in range(first, stop, BLOCK_SAMPLES):
            yield self.between(start, min(start + BLOCK_SAMPLES, stop)) * gain, self.rate

    def at_rate(self, rate: int) -> "Sound":
        """The same sound with no delay, in mono or stereo."""
        if rate == self.rate:
            return self
        resampler = av.AudioResampler("fltp", rate=rate, options=_FILTER, threads=1)
        frames = chain((frame_of(*block) for block in self.blocks()), [None])
        resampled = chain.from_iterable(map(resampler.resample, frames))
        # A sound of a few samples gives no frame, but must keep its rate and channels.
        blocks = chain([self.between(0, 0)], map(samples_of, resampled))
        return Sound(((samples, rate) for samples in blocks), self.bits)


def safe_gain(peak: float, output: Path) -> float:
    """The one gain, at most 1, at which sound with this peak does not clip in that file."""
    ceiling = _MP3_CEILING if output.suffix.lower() == ".mp3" else _CEILING
    return ceiling / max(peak, ceiling)
