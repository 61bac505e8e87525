"""Writing audio files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import cast

import av
import numpy as np

from musicality.audio.samples import Bits, Block, frame_of
from musicality.errors import InvalidValueError
from musicality.files import StrPath, updating

_FORMATS = {".wav": "wav", ".flac": "flac", ".mp3": "mp3"}
_WAV_CODECS = {16: "pcm_s16le", 24: "pcm_s24le", 32: "pcm_f32le"}
_CODECS = {"flac": "flac", "mp3": "libmp3lame"}
# At lower rates, FFmpeg 9 understates the encoder's delay, so that the sound plays 24 ms late.
_MP3_RATES = (32_000, 44_100, 48_000)
WRITTEN_SUFFIXES = tuple(_FORMATS)


def write_audio(
    path: StrPath,
    blocks: Iterable[Block],
    *,
    tags: Mapping[str, str] | None = None,
    bits: Bits = 16,
) -> None:
    """Encode mono or stereo blocks as WAV, FLAC or MP3, by the suffix of `path`.

    FLAC holds at most 24 bits, and MP3 32 to 48 kHz. A WAV over 4 GiB becomes an RF64.
    Whatever is at `path` is replaced, so a user's output is first given a scratch path.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise InvalidValueError(f"{path}: audio is written as {', '.join(_FORMATS)}")
    format = _FORMATS[suffix]
    codec = _CODECS.get(format) or _WAV_CODECS[bits]
    limit = np.inf if codec == "pcm_f32le" else 1
    options = {"rf64": "auto"} if format == "wav" else {}
    with (
        updating(path) as scratch,
        # FFmpeg writes the file itself: PyAV prints the errors of a Python file as tracebacks.
        av.open(f"file:{scratch}", "w", format=format, options=options) as container,
    ):
        container.metadata.update(tags or {})
        stream: av.AudioStream | None = None
        for samples, rate in blocks:
            if not samples.size:
                continue
            frame = frame_of(np.clip(samples, -limit, limit), rate)
            if stream is None:
                supported = _MP3_RATES if format == "mp3" else [rate]
                nearest = 44_100 if rate % 48_000 else 48_000
                added = container.add_stream(codec, rate if rate in supported else nearest)
                stream = cast(av.AudioStream, added)
                stream.codec_context.layout = frame.layout
                stream.codec_context.bit_rate = 192_000
                if codec == "flac" and bits > 16:
                    stream.codec_context.format = av.AudioFormat("s32")
            container.mux(stream.encode(frame))
        if stream is None:
            raise InvalidValueError(f"{path}: there is no audio to write")
        container.mux(stream.encode(None))
