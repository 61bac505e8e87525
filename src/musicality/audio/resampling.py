"""Changing the sample rate of one channel, a block at a time."""

from functools import cache

import av
import numpy as np

from musicality.arrays import Floats

_FILTER = {"filter_size": "16"}  # Half of FFmpeg's default, and ample for wide mel bands.
_REACH = 16  # Input samples on each side of the centre of that filter, when it halves a rate.
_ROW = 64
_ROWS_PER_PRODUCT = 32  # Too few for BLAS to wake its spinning threads.


class Resampler:
    """FFmpeg's, for any two rates."""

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
