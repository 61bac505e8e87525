"""Which pitch classes sound, in the bass and above it.

The log-mel window is too short to tell low notes apart, so this has a longer one of its own.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Floats
from musicality.network.features import HOP, SAMPLE_RATE

CHROMA_POOLING = 4
"""Log-mel frames to one chroma frame."""
CHROMA_SIZE = 24
PITCHES = np.arange(28, 92)
"""MIDI note numbers, from a bass guitar's lowest string."""

_DECIMATION = CHROMA_POOLING  # So that the hop, in samples, is that of the log-mel.
_FFT_SIZE = 1024
_BIN_HZ = SAMPLE_RATE / _DECIMATION / _FFT_SIZE
_BINS = slice(4, 298)
_SKIRT = 3  # Bins from a partial's peak to where its window has fallen away.
_PHASES = 4
_ROWS_PER_PRODUCT = 8192
_SAMPLES_PER_PASS = 64 * HOP * _DECIMATION


class Chromagram:
    """Listens to mono blocks on their way to the log-mel, so that audio is decoded once."""

    def __init__(self) -> None:
        # Frame `i` is centred on log-mel frame `i * CHROMA_POOLING`.
        self._pending = [np.zeros(_FFT_SIZE * _DECIMATION // 2, np.float32)]
        self._held = 0
        self._frames = [np.zeros((0, CHROMA_SIZE), np.float16)]

    def passing(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        for block in blocks:
            for start in range(0, len(block), _SAMPLES_PER_PASS):
                self._pending.append(block[start : start + _SAMPLES_PER_PASS])
                self._held += len(self._pending[-1])
                if self._held >= _SAMPLES_PER_PASS:
                    self._analyse()
            yield block

    def finish(self, log_mel_frames: int) -> Floats:
        """(log_mel_frames / CHROMA_POOLING, CHROMA_SIZE): the bass from C, then the treble."""
        self._pending.append(np.zeros((_FFT_SIZE + HOP) * _DECIMATION, np.float32))
        self._analyse()
        return np.concatenate(self._frames)[: -(-log_mel_frames // CHROMA_POOLING)]

    def _analyse(self) -> None:
        samples = np.concatenate(self._pending, dtype=np.float32)
        frames = sliding_window_view(_decimated(samples), _FFT_SIZE)[::HOP]
        self._frames.append(fold(_partials(frames)).astype(np.float16))
        self._pending, self._held = [samples[len(frames) * HOP * _DECIMATION :]], 0


def fold(strengths: Floats) -> Floats:
    """From (frames, PITCHES) to (frames, CHROMA_SIZE)."""
    return strengths @ _classes()


def _decimated(samples: Floats) -> Floats:
    taps = np.hanning(_PHASES * _DECIMATION + 2)[1:-1].astype(np.float32)
    rows = samples[: len(samples) // _DECIMATION * _DECIMATION].reshape(-1, _DECIMATION)
    length = len(rows) - _PHASES + 1
    weights = taps.reshape(_PHASES, -1) / taps.sum()
    # In passes, so that each product is too small for BLAS to wake its spinning threads.
    starts = range(0, len(rows), _ROWS_PER_PRODUCT)
    phases = np.hstack([weights @ rows[start : start + _ROWS_PER_PRODUCT].T for start in starts])
    low = phases[0, :length]
    for shift in range(1, _PHASES):
        low += phases[shift, shift : shift + length]
    return low


def _partials(frames: Floats) -> Floats:
    """(frames, PITCHES): how far spectral peaks stand out, as the square root of amplitude."""
    spectrum = np.fft.rfft(frames * _window(), norm="forward")
    level = np.sqrt(np.abs(spectrum[:, _BINS]))
    middle = level[:, _SKIRT:-_SKIRT]
    below, above = level[:, _SKIRT - 1 : -_SKIRT - 1], level[:, _SKIRT + 1 : 1 - _SKIRT]
    # Flat indices are several times as quick as pairs.
    found = np.flatnonzero((middle > below) & (middle >= above))
    frame = found // middle.shape[1]
    index = found - frame * middle.shape[1] + _SKIRT
    places = frame * level.shape[1] + index
    before, peak, after = (level.take(places + step) for step in (-1, 0, 1))
    skirt = (level.take(places - _SKIRT) + level.take(places + _SKIRT)) / 2
    bend = (peak - before) + (peak - after)
    hertz = (_BINS.start + index + (after - before) / (2 * bend)) * _BIN_HZ
    pitch = np.rint(69 + 12 * np.log2(hertz / 440)).astype(np.intp) - PITCHES[0]
    cells = frame * len(PITCHES) + np.clip(pitch, 0, len(PITCHES) - 1)
    sums = np.bincount(cells, np.maximum(peak - skirt, 0), len(frames) * len(PITCHES))
    return sums.reshape(len(frames), -1).astype(np.float32)


@cache
def _window() -> Floats:
    return (np.hanning(_FFT_SIZE + 1)[:-1] * 4).astype(np.float32)


@cache
def _classes() -> Floats:
    of_class = PITCHES[:, None] % 12 == np.arange(12)
    bass = np.interp(PITCHES, [28, 29, 45, 56], [0, 1, 1, 0])
    treble = np.interp(PITCHES, [44, 55, 80, 91], [0, 1, 1, 0])
    return np.hstack([of_class * bass[:, None], of_class * treble[:, None]]).astype(np.float32)
