"""How much later than ours a DJ program's times are in an MP3, by the file's first frame.

The figures are those that Mixxx and dj-data-converter apply; docs/dj.md has the table.
"""

import os
import re
from pathlib import Path

import numpy as np

from musicality.formats.tags.id3 import tag_length
from musicality.rhythm import Rhythm

_FRAME_SAMPLES = 1152
# MPEG-1 layer III at 44.1 or 48 kHz. Those sources have no figures for other rates.
_RATES = {0: 44_100, 1: 48_000}
_FRAME = re.compile(rb"\0*(\xff[\xfa\xfb].{200})", re.DOTALL)
_SEARCHED_BYTES = 1 << 16
_XING_FIELD_BYTES = (4, 4, 100, 4)
_LAME_TAG_BYTES = 34
_ONE_FRAME_LATE = {
    "rekordbox": {"lame"},
    "traktor": {"xing", "lame"},
    "serato": {"bare", "xing", "lame"},
}


def program_delay(program: str, audio: Path | None) -> float:
    """Seconds to add to our times, to the millisecond. 0 unless `audio` is an MP3 at hand."""
    frame = _first_frame(audio) if audio and os.path.isfile(audio) else None
    rate = frame and _RATES.get(frame[2] >> 2 & 3)
    if not frame or not rate or _kind(frame) not in _ONE_FRAME_LATE[program]:
        return 0.0
    return round(_FRAME_SAMPLES / rate, 3)


def without_delay(rhythm: Rhythm, delay: float) -> Rhythm:
    """A program's grid in our times. A beat within the delay goes to 0, and not before it."""
    if not delay:
        return rhythm
    return rhythm.replace(beats=np.maximum(rhythm.beats - delay, np.minimum(rhythm.beats, 0)))


def _first_frame(audio: Path) -> bytes | None:
    try:
        with audio.open("rb") as file:
            start = 0
            while length := tag_length(file, start):
                start += length
            file.seek(start)
            match = _FRAME.match(file.read(_SEARCHED_BYTES))
    except OSError:
        return None
    return match[1] if match else None


def _kind(frame: bytes) -> str:
    """One of "bare", "xing", and "lame" for a Xing frame with a LAME tag whose checksum holds."""
    is_mono = frame[3] >> 6 == 3
    at = 21 if is_mono else 36
    if frame[at : at + 4] not in (b"Xing", b"Info"):
        return "bare"
    at += 8 + sum(size for bit, size in enumerate(_XING_FIELD_BYTES) if frame[at + 7] >> bit & 1)
    end = at + _LAME_TAG_BYTES
    is_intact = _crc16(frame[:end]) == int.from_bytes(frame[end : end + 2])
    return "lame" if frame.startswith(b"LAME", at) and is_intact else "xing"


def _crc16(content: bytes) -> int:
    crc = 0
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc
