"""The one log-mel spectrogram, shared by training and inference."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Floats, Ints

SAMPLE_RATE = 22_050
FFT_SIZE = 1024
HOP = 441
FPS = SAMPLE_RATE / HOP
BANDS = 96
MAX_HZ = 10_000
POWER_FLOOR = 1e-13
SILENCE = float(np.log(POWER_FLOOR))

SETTINGS = {
    "sample_rate": SAMPLE_RATE,
    "fft_size": FFT_SIZE,
    "hop": HOP,
    "bands": BANDS,
    "max_hz": MAX_HZ,
}
"""Stored in each model, which is refused if it was trained on other features."""

REGISTER_HERTZ = (0, 100, 200, 400, 800, 1600, 3200, 6400)
"""Where each register starts. Eight octaves are enough to tell a kick, a snare and a hat apart."""

_BANDS_PER_GROUP = 8
_FRAMES_PER_PASS = 128


def stream_log_mel(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Natural log of mel power, (frames, BANDS), from mono blocks of any sizes.

    Frame `i` is centred on sample `i * HOP`. Nothing is normalised here: the network does that,
    so it cannot differ between a training clip and a whole track.
    """
    padding = np.zeros(FFT_SIZE // 2, np.float32)
    pending = padding
    for block in blocks:
        pending = np.concatenate([pending, block], dtype=np.float32)
        while len(pending) >= FFT_SIZE:
            frames = _log_mel(pending[: FFT_SIZE + (_FRAMES_PER_PASS - 1) * HOP])
            pending = pending[len(frames) * HOP :]
            yield frames
    if len(pending) > len(padding):
        yield _log_mel(np.concatenate([pending, padding]))


def log_mel(blocks: Iterable[Floats]) -> Floats:
    """`stream_log_mel` as one array."""
    return np.concatenate([np.zeros((0, BANDS), np.float32), *stream_log_mel(blocks)])


def band_frequencies() -> Floats:
    """The centre of each band, in Hz."""
    return _corner_bins()[1:-1] * (SAMPLE_RATE / FFT_SIZE)


def register_levels(log_mel: Floats) -> Floats:
    """(frames, registers) of log power."""
    starts = np.searchsorted(band_frequencies(), REGISTER_HERTZ)
    return np.log(np.add.reduceat(np.exp(log_mel), starts, axis=1))


def _log_mel(samples: Floats) -> Floats:
    frames = sliding_window_view(samples, FFT_SIZE)[::HOP] * _window()
    spectrum = np.fft.rfft(frames, norm="forward")  # Unscaled, NumPy works in double precision.
    power = np.square(np.abs(spectrum))
    mel = np.concatenate([power[:, bins] @ weights for bins, weights in _filter_groups()], axis=1)
    return np.log(mel + np.float32(POWER_FLOOR))


@cache
def _window() -> Floats:
    return (np.hanning(FFT_SIZE + 1)[:-1] * 4).astype(np.float32)


@cache
def _corner_bins() -> Ints:
    """Mel-spaced FFT bins, at least one apart so that no band is empty."""
    hertz = np.geomspace(700 + 20, 700 + MAX_HZ, BANDS + 2) - 700
    bins = np.round(hertz * FFT_SIZE / SAMPLE_RATE).astype(np.intp)
    steps = np.arange(BANDS + 2)
    return np.maximum.accumulate(bins - steps) + steps


@cache
def _filter_groups() -> list[tuple[slice, Floats]]:
    """The triangular filters, a few neighbours at a time.

    That skips the zeros, and keeps each product too small for BLAS to wake its spinning threads.
    """
    corners = _corner_bins()
    groups = []
    for first in range(0, BANDS, _BANDS_PER_GROUP):
        bins = np.arange(corners[first], corners[first + _BANDS_PER_GROUP + 1])
        filters = [
            np.interp(bins, corners[band : band + 3], [0, 1, 0])
            for band in range(first, first + _BANDS_PER_GROUP)
        ]
        groups.append((slice(bins[0], bins[-1] + 1), np.stack(filters, axis=1).astype(np.float32)))
    return groups
