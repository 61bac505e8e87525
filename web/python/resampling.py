"""FFmpeg's resampling filter in NumPy, so that the networks hear what they do in Python."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Floats
from musicality.network.features import SAMPLE_RATE
from musicality.samples import BLOCK_SAMPLES

# These are libswresample's settings, as `musicality.audio` uses it.
_FILTER_SIZE, _CUTOFF, _KAISER_BETA = 16, 0.97, 9


def resample(read: Callable[[int, int], Floats], length: int, rate: int) -> Iterator[Floats]:
    """Give blocks at `SAMPLE_RATE`. `read` gives the mono samples from one index to another."""
    common = math.gcd(rate, SAMPLE_RATE)
    up, down = SAMPLE_RATE // common, rate // common
    filters = _design_filters(up, down)
    taps = filters.shape[1]
    step = down * math.ceil(BLOCK_SAMPLES / down)
    for start in range(0, length, step):
        stop = min(start + step, length)
        if up == down:
            yield read(start, stop)
            continue
        first, last = start - (taps - 1) // 2, stop + taps // 2
        margins = max(0, -first), max(0, last - length)
        samples = np.pad(read(max(0, first), min(last, length)), margins, "reflect")
        windows = sliding_window_view(samples, taps)
        block = np.empty(-((start - stop) * up // down), np.float32)
        # Every `up`th output falls at the same fraction of an input sample, so has the same filter.
        for index in range(min(up, len(block))):
            whole, phase = divmod(index * down, up)
            block[index::up] = np.einsum("ij,j->i", windows[whole::down], filters[phase])
        yield block


def _design_filters(up: int, down: int) -> Floats:
    """Design a Kaiser-windowed sinc for each of `up` fractions of an input sample."""
    band = min(_CUTOFF * up / down, 1)
    taps = 2 * math.ceil(_FILTER_SIZE / band / 2)
    offsets = np.arange(taps) - (taps - 1) // 2 - np.arange(up)[:, None] / up
    window = np.i0(_KAISER_BETA * np.sqrt(np.maximum(1 - (2 * offsets / taps) ** 2, 0)))
    filters = np.sinc(band * offsets) * window
    return (filters / filters[0].sum()).astype(np.float32)
