"""MP3 and raw AAC: their tags, their first frame, and a count of their frames.

They have no container, so no timestamps and often no stated length.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import av

from musicality.audio.source import Source, open_source
from musicality.errors import MusicalityError

ID3_HEADER_BYTES = 10

_ID3_HEADER = re.compile(rb"ID3([\x02-\x04])\0(.)([\0-\x7f]{4})", re.DOTALL)
_ID3_FOOTER_FLAG = 0x10
# Layer III of MPEG 2.5, 2 or 1, with a bit rate and a sample rate that exist.
_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb](?=[\0-\xef].)", re.DOTALL)
_MPEG_1_RATES = (44_100, 48_000, 32_000)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # By the two version bits.
_SEARCHED_BYTES = 4096
_XING_FIELD_BYTES = (4, 4, 100, 4)
_VBRI_AT, _VBRI_COUNT_AT = 36, 50
_LAME_CHECKSUM_AT = 34

BARE_FORMATS = ("mp3", "aac")

_SPARE_BYTES = 2048  # The header's own frame, and a tag at the end.
TAGS = (b"TAG", b"APETAGEX", b"LYRICS", b"ID3")
# If the missing frames are this many times too many for the lost bytes, the end is missing too.
_MOST_DENSITY = 3


@dataclass(frozen=True)
class FirstFrame:
    rate: int
    samples: int
    """The number of samples in each frame."""
    junk: bytes
    """What lies between the tags and this frame."""
    header: Literal["Xing", "VBRI"] | None = None
    stated_frames: int | None = None
    """Without a header's count, FFmpeg guesses the length from the first frames."""
    is_lame: bool = False
    """Whether the header has LAME's own tag, with a right checksum."""
    skipped: int = 0
    """The samples that FFmpeg does not play: a header's frame, and the encoder's delay."""


def id3_length(header: bytes) -> int:
    """The bytes of the ID3v2 tag that starts with `header`, or 0 if none does."""
    if not (match := _ID3_HEADER.match(header)):
        return 0
    has_footer = match[1] == b"\4" and match[2][0] & _ID3_FOOTER_FLAG
    return from_seven_bits(match[3]) + ID3_HEADER_BYTES * (2 if has_footer else 1)


def from_seven_bits(field: bytes) -> int:
    """A number stored in the low seven bits of each byte."""
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(field)))


def after_tags(source: Source) -> int:
    start = 0
    while length := id3_length(source.read(start, ID3_HEADER_BYTES)):
        start += length
    return start


def read_first_frame(path: Path) -> FirstFrame | None:
    """The first frame, with the samples that FFmpeg skips. `None` unless it is a readable MP3."""
    if not os.path.isfile(path):
        return None
    with (
        suppress(MusicalityError, av.FFmpegError),
        open_source(path) as source,
        source.open() as container,
    ):
        if container.format.name == "mp3" and (frame := first_frame(source)):
            # After junk, FFmpeg may play a header's frame, so it is asked.
            packet = next(container.demux(audio=0))
            skips_frame = frame.header and (packet.pos or 0) > after_tags(source) + len(frame.junk)
            delay = (packet.stream.start_time or 0) * (packet.time_base or 0) * frame.rate
            return replace(frame, skipped=frame.samples + round(delay) if skips_frame else 0)
    return None


def first_frame(source: Source) -> FirstFrame | None:
    """`source` must be an MP3, since the bytes of any file may look like a frame."""
    content = source.read(after_tags(source), _SEARCHED_BYTES)
    frames = [
        _parsed(content[match.start() :], junk=content[: match.start()])
        for match in _FRAME.finditer(content)
        if content[match.end()] >> 2 & 3 < len(_MPEG_1_RATES)
    ]
    # Junk before the first frame may look like a frame, but not like one with a header.
    return max(frames, key=lambda frame: bool(frame.header), default=None)


def _parsed(frame: bytes, junk: bytes) -> FirstFrame:
    divisor, is_mono = _RATE_DIVISORS[frame[1] >> 3 & 3], frame[3] >> 6 == 3
    rate, samples = _MPEG_1_RATES[frame[2] >> 2 & 3] // divisor, 1152 if divisor == 1 else 576
    if frame.startswith(b"VBRI", _VBRI_AT):
        return FirstFrame(rate, samples, junk, "VBRI", int.from_bytes(frame[_VBRI_COUNT_AT:][:4]))
    at = ((36, 21) if divisor == 1 else (21, 13))[is_mono]  # Past the side information.
    if not frame.startswith((b"Xing", b"Info"), at):
        return FirstFrame(rate, samples, junk)
    fields = int.from_bytes(frame[at + 4 : at + 8])
    stated = int.from_bytes(frame[at + 8 : at + 12]) if fields & 1 else None
    at += 8 + sum(size for bit, size in enumerate(_XING_FIELD_BYTES) if fields >> bit & 1)
    tag, end = frame[at:], at + _LAME_CHECKSUM_AT
    is_lame = tag.startswith(b"LAME") and _crc16(frame[:end]) == int.from_bytes(frame[end:][:2])
    return FirstFrame(rate, samples, junk, "Xing", stated, is_lame)


def _crc16(content: bytes) -> int:
    crc = 0
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc


@dataclass(frozen=True)
class FrameCount:
    """What a pass over the frames finds, without decoding them."""

    seconds: float
    is_whole: bool
    frames_per_lost_byte: float | None
    """If the header tells how many frames are missing."""


def is_frame(packet: "av.Packet[Any]") -> bool:
    """FFmpeg hands over bytes that are no frame together with the frame after them."""
    head = bytes(memoryview(packet)[:2])
    return head >= b"\xff\xe0"


def is_tag(packet: "av.Packet[Any]") -> bool:
    return bytes(packet).startswith(TAGS)


def stated_frames(source: Source) -> int | None:
    frame = first_frame(source)
    return frame.stated_frames if frame else None


def count_frames(source: Source) -> FrameCount:
    frames = frame_bytes = lost_bytes = ticks = 0
    with source.open() as container, suppress(av.FFmpegError):
        stream = container.streams.audio[0]
        tick = float(stream.time_base or 0)
        for packet in container.demux(stream):
            if packet.size and is_frame(packet):
                frames += 1
                frame_bytes += packet.size
                ticks += packet.duration or 0
            elif packet.size and not is_tag(packet):
                lost_bytes += packet.size
    is_whole = not lost_bytes and source.size - after_tags(source) - frame_bytes < _SPARE_BYTES
    missing = (stated_frames(source) or -1) - frames
    is_told = lost_bytes and 0 <= missing * frame_bytes <= _MOST_DENSITY * frames * lost_bytes
    return FrameCount(ticks * tick, is_whole, missing / lost_bytes if is_told else None)
