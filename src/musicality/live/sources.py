"""Sound from a file or a pipe, in blocks, each with the moment that it arrived."""

import itertools
import os
import time
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from musicality.arrays import Floats
from musicality.audio import as_floats, decode_file, to_mono
from musicality.errors import MusicalityError
from musicality.files import StrPath

BLOCK_SECONDS = 0.02
SAMPLE_FORMATS = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}

Arrival = tuple[Floats, float]
"""Samples of shape (n, channels), and when the last of them came, by `time.perf_counter`."""


class SoundSource(Protocol):
    sample_rate: int

    def __iter__(self) -> Iterator[Arrival]: ...


class PlayedFile:
    """A file, handed over at the pace at which it would sound."""

    def __init__(self, path: StrPath) -> None:
        blocks = decode_file(path)
        if (first := next(blocks, None)) is None:
            raise MusicalityError(f"{path}: has no sound")
        self.sample_rate = first[1]
        self._mono = to_mono(itertools.chain([first], blocks), self.sample_rate)

    def __iter__(self) -> Iterator[Arrival]:
        size, due = round(BLOCK_SECONDS * self.sample_rate), time.perf_counter()
        for samples in self._mono:
            for start in range(0, len(samples), size):
                block = samples[start : start + size, None]
                due += len(block) / self.sample_rate
                time.sleep(max(0, due - time.perf_counter()))
                yield block, due


class RawSamples:
    """Interleaved samples with no header, as `arecord -t raw` and `ffmpeg -f s16le` write them."""

    def __init__(
        self, descriptor: int, sample_rate: int, channels: int, sample_format: str
    ) -> None:
        self.sample_rate = sample_rate
        self._descriptor, self._channels, self._format = descriptor, channels, sample_format

    def __iter__(self) -> Iterator[Arrival]:
        dtype = np.dtype(SAMPLE_FORMATS[self._format])
        frame, pending = dtype.itemsize * self._channels, b""
        while data := os.read(self._descriptor, frame * self.sample_rate // 10):
            arrival = time.perf_counter()
            pending += data
            whole = len(pending) - len(pending) % frame
            samples = as_floats(np.frombuffer(pending[:whole], dtype))
            pending = pending[whole:]
            if not (np.abs(samples) < 1e6).all():
                raise MusicalityError(f"standard input: these are not {self._format} samples")
            if whole:
                yield samples.reshape(-1, self._channels), arrival
