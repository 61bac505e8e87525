"""Blocks of samples: taken from an array, mixed down and resampled."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import Literal

import av
import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Floats
from musicality.errors import InvalidValueError
from musicality.network.features import SAMPLE_RATE as SAMPLE_RATE
from musicality.samples import BLOCK_SAMPLES, as_floats, downmix, why_unusable

Block = tuple[Floats, int]
"""Float32 samples of shape (channels, samples), and their sample rate."""
Bits = Literal[16, 24, 32]
"""The depth of a file's samples. With 32 they are floats, which may pass full scale."""

_FILTER = {"filter_size": "16"}  # Half of FFmpeg's default, and ample for wide mel bands.
_REACH = 16  # Input samples on each side of the centre of that filter, when it halves a rate.
_ROW = 64
# Products are kept small, so that BLAS does not start its busy-waiting threads.
_ROWS_PER_PRODUCT = 32


def split_samples(
    samples: ArrayLike, sample_rate: float, progress: Callable[[float], None] | None = None
) -> Generator[Block, None, None]:
    """Blocks of an array: mono, or with its channels along the shorter axis."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise InvalidValueError("samples: must be an array of numbers with one or two dimensions")
    array = np.atleast_2d(array)
    if array.shape[0] > array.shape[1]:
        array = array.T
    for start in range(0, array.shape[1] if array.size else 0, BLOCK_SAMPLES):
        block = as_floats(array[:, start : start + BLOCK_SAMPLES])
        if cause := why_unusable(block, sample_rate, array.shape[1] / (sample_rate or 1)):
            raise InvalidValueError(f"samples: {cause}")
        if progress:
            progress(start / array.shape[1])
        yield block, round(sample_rate)


def to_mono(blocks: Iterable[Block], sample_rate: int = SAMPLE_RATE) -> Iterator[Floats]:
    """One channel at `sample_rate`, in blocks."""
    for rate, run in groupby(blocks, key=lambda block: block[1]):
        mixed = (downmix(samples) for samples, _ in run)
        if rate == sample_rate:
            yield from mixed
            continue
        resampler = resampler_for(rate, sample_rate)
        for mono in mixed:
            yield from resampler.feed(mono)
        yield from resampler.finish()


def uniform(blocks: Iterable[Block]) -> Iterator[Block]:
    """Blocks with the rate and channels of the first; in mono if it has more than two."""
    channels = rate = 0
    for samples, block_rate in blocks:
        if not rate:
            channels, rate = 2 if len(samples) == 2 else 1, block_rate
        if (len(samples), block_rate) == (channels, rate):
            yield samples, rate
        else:
            for mono in to_mono([(samples, block_rate)], rate):
                yield np.tile(mono, (channels, 1)), rate


def samples_of(frame: av.AudioFrame) -> Floats:
    samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(frame.samples, -1).T
    return as_floats(samples)


def frame_of(samples: Floats, rate: int) -> av.AudioFrame:
    layout = "mono" if len(samples) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32), "fltp", layout)
    frame.sample_rate = rate
    return frame


class Resampler:
    """FFmpeg's resampler, for any two rates."""

    def __init__(self, source_rate: int, rate: int) -> None:
        self._source_rate = source_rate
        self._resampler = av.AudioResampler("flt", "mono", rate, options=_FILTER, threads=1)

    def feed(self, samples: Floats) -> list[Floats]:
        frame = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(samples[None], np.float32), "fltp", "mono"
        )
        frame.sample_rate = self._source_rate
        return [each.to_ndarray()[0] for each in self._resampler.resample(frame)]

    def finish(self) -> list[Floats]:
        return [each.to_ndarray()[0] for each in self._resampler.resample(None)]


class Halver:
    """The same filter from 44.1 to 22.05 kHz, the usual case, as a far quicker matrix product."""

    def __init__(self) -> None:
        self._pending: Floats = np.zeros(0, np.float32)
        self._has_started = False

    def feed(self, samples: Floats) -> list[Floats]:
        held = np.concatenate([self._pending, samples], dtype=np.float32)
        if not self._has_started and len(held) > 2 * _REACH:
            held, self._has_started = np.concatenate([held[_REACH:0:-1], held]), True
        count = max(0, len(held) - 2 * _REACH + 1) // 2
        self._pending = held[2 * count :]
        if not count:
            return []
        size = _ROW * _ROWS_PER_PRODUCT
        padded = np.zeros(-(-2 * count // size) * size + _ROW, np.float32)
        padded[: len(held)] = held
        shape, weights = (-1, _ROWS_PER_PRODUCT, _ROW), _halving_weights()
        halved = padded[:-_ROW].reshape(shape) @ weights[:_ROW]
        halved += padded[_ROW:].reshape(shape)[..., : 2 * _REACH] @ weights[_ROW:]
        return [halved.ravel()[:count]]

    def finish(self) -> list[Floats]:
        return self.feed(self._pending[::-1][:_REACH]) if self._has_started else []


def resampler_for(source_rate: int, rate: int) -> Resampler | Halver:
    return Halver() if source_rate == 2 * rate else Resampler(source_rate, rate)


@cache
def _halving_weights() -> Floats:
    """(a row of input and the start of the next, a row of output), from FFmpeg's own response."""
    spacing, inputs = 4 * _ROW, _ROW + 2 * _REACH
    impulses = np.zeros((inputs + 2, spacing), np.float32)
    impulses[1:-1, :inputs] = np.eye(inputs)
    response = np.concatenate(Resampler(2000, 1000).feed(impulses.ravel()))
    starts = (np.arange(1, inputs + 1) * spacing + _REACH) // 2
    return response[starts[:, None] + np.arange(_ROW // 2)]
