"""Sound from a file or a pipe, in blocks, each with the moment that it arrived."""

import itertools
import os
import struct
import sys
import time
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from musicality.arrays import Floats
from musicality.audio import as_floats, decode_file, to_mono
from musicality.errors import MusicalityError
from musicality.files import StrPath
from musicality.live.tracker import MAX_CHANNELS
from musicality.samples import why_unusable

BLOCK_SECONDS = 0.02
_SAMPLE_TYPES = {"u8": "u1", "s16le": "<i2", "s32le": "<i4", "f32le": "<f4", "f64le": "<f8"}

_WAV_PCM, _WAV_FLOAT, _WAV_EXTENSIBLE = 1, 3, 0xFFFE
# By a sample's kind, its bits and the bytes that it takes.
_WAV_FORMATS = {
    (_WAV_PCM, 8, 1): "u8",
    (_WAV_PCM, 16, 2): "s16le",
    (_WAV_PCM, 24, 3): "s24le",
    (_WAV_PCM, 24, 4): "s24le in 32",  # ALSA's S24_LE, in the low three bytes.
    (_WAV_PCM, 32, 4): "s32le",
    (_WAV_FLOAT, 32, 4): "f32le",
    (_WAV_FLOAT, 64, 8): "f64le",
}
_SAMPLE_BYTES = {name: size for (_, _, size), name in _WAV_FORMATS.items()}
_WAV_FIELDS = struct.Struct("<HHI4xHH8xH")
_ENDLESS = 0x7FFF_0000  # A recorder that cannot know the length states about 2 or 4 GiB, or 0.
_MAX_CHUNK_BYTES = 16 << 20
_OTHER_FILES = (b"fLaC", b"OggS", b"FORM", b"ID3\3", b"ID3\4")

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


class PipedSamples:
    """A WAV, or interleaved samples with no header, as `arecord -t raw` writes them.

    A WAV's header overrules the rate, channels and format that are given.
    """

    def __init__(
        self, descriptor: int, sample_rate: int, channels: int, sample_format: str
    ) -> None:
        self.sample_rate = sample_rate
        self._descriptor, self._channels, self._format = descriptor, channels, sample_format
        self._pending, self._left = self._read(12), sys.maxsize
        if self._pending[:4] in (b"RIFF", b"RF64") and self._pending[8:] == b"WAVE":
            self._pending = b""
            self._read_wav_header()
        elif self._pending.startswith(_OTHER_FILES):
            raise MusicalityError("standard input: takes a WAV or raw samples; give a file by name")

    def __iter__(self) -> Iterator[Arrival]:
        frame, pending = _SAMPLE_BYTES[self._format] * self._channels, self._pending
        while data := os.read(self._descriptor, min(self._left, frame * self.sample_rate // 10)):
            arrival = time.perf_counter()
            self._left -= len(data)
            pending += data
            whole = len(pending) - len(pending) % frame
            samples, pending = self._decoded(pending[:whole]), pending[whole:]
            if not (np.abs(samples) < 1e6).all():
                raise MusicalityError(f"standard input: these are not {self._format} samples")
            if whole:
                yield samples.reshape(-1, self._channels), arrival

    def _decoded(self, content: bytes) -> Floats:
        if self._format in _SAMPLE_TYPES:
            return as_floats(np.frombuffer(content, _SAMPLE_TYPES[self._format]))
        samples = np.frombuffer(content, np.uint8).reshape(-1, _SAMPLE_BYTES[self._format])
        return as_floats(np.pad(samples[:, :3], ((0, 0), (1, 0))).view("<i4"))

    def _read_wav_header(self) -> None:
        fields = b""
        while not (header := self._read(8)).startswith(b"data"):
            if len(header) < 8 or (size := int.from_bytes(header[4:], "little")) > _MAX_CHUNK_BYTES:
                raise MusicalityError("standard input: the WAV's header is damaged or cut short")
            body = self._read(size + size % 2)
            fields = body if header.startswith(b"fmt ") else fields
        if 0 < (size := int.from_bytes(header[4:], "little")) < _ENDLESS:
            self._left = size  # Tags may follow the sound.
        kind, self._channels, self.sample_rate, frame, bits, subkind = _WAV_FIELDS.unpack_from(
            fields.ljust(_WAV_FIELDS.size, b"\0")
        )
        kind = subkind if kind == _WAV_EXTENSIBLE else kind
        self._format = _WAV_FORMATS.get((kind, bits, frame // max(1, self._channels)), "")
        cause = why_unusable(np.zeros(0), self.sample_rate, 0)
        if not self._format or not 1 <= self._channels <= MAX_CHANNELS:
            cause = f"the WAV must hold plain samples, in at most {MAX_CHANNELS} channels"
        if cause:
            raise MusicalityError(f"standard input: {cause}")

    def _read(self, size: int) -> bytes:
        content = b""
        while len(content) < size and (more := os.read(self._descriptor, size - len(content))):
            content += more
        return content
