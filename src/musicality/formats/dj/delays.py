"""How much later than ours a DJ program's times are in an MP3 or an M4A.

Our time 0 is the first sample that FFmpeg plays. It skips a header's frame and the encoder's delay,
which the programs count. docs/reference/dj.md has the table.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Comment, Element

import numpy as np

from musicality.audio.decoding import priming_of
from musicality.audio.mp3 import FirstFrame, read_first_frame
from musicality.rhythm import Rhythm

TIMES_VERSION = 4
"""Version 1 made no allowance, 2 allowed an MP3's frame alone, and 3 made none for an M4A."""
_TIMES = " musicality times, version "
_USUAL_RATES = (44_100, 48_000)


def program_delay(program: str, audio: Path | None, version: int | None = None) -> float:
    """Seconds to add to our times, to the millisecond. 0 unless `audio` is at hand."""
    if version == 1 or not (audio and os.path.isfile(audio)):
        return 0.0
    if not (frame := read_first_frame(audio)):
        # Rekordbox alone ignores what an M4A says of its encoder's delay.
        is_late = program == "rekordbox" and version not in (2, 3)
        return round(priming_of(audio), 3) if is_late else 0.0
    samples = _version_2_delay(program, frame) if version == 2 else _delay(program, frame)
    return round(samples / frame.rate, 3)


def mixxx_start(audio: Path) -> float:
    """The seconds that Mixxx takes off the times in Serato's tags."""
    frame = read_first_frame(audio)
    return round(frame.samples / frame.rate, 3) if frame and frame.rate in _USUAL_RATES else 0.0


def _delay(program: str, frame: FirstFrame) -> int:
    if program == "rekordbox" and frame.skipped and not frame.is_lame:
        return frame.skipped - frame.samples  # It skips such a header too.
    if program == "serato" and frame.rate not in _USUAL_RATES:
        # Mixxx never plays the first frame, and allows for that only at the usual rates.
        return frame.skipped - frame.samples
    return frame.skipped


def _version_2_delay(program: str, frame: FirstFrame) -> int:
    is_late = frame.is_lame if program == "rekordbox" else frame.header == "Xing"
    return frame.samples * (is_late and frame.rate in _USUAL_RATES and not any(frame.junk))


def without_delay(rhythm: Rhythm, delay: float) -> Rhythm:
    """A program's grid in our times. A beat within the delay goes to 0, and not before it."""
    if not delay:
        return rhythm
    return rhythm.replace(beats=np.maximum(rhythm.beats - delay, np.minimum(rhythm.beats, 0)))


def times_version(element: Element) -> int | None:
    """From the comment in a collection, or in one of its tracks."""
    return next((int(_version_text(comment)) for comment in _comments(element)), None)


def set_times_version(element: Element, version: int | None) -> None:
    for comment in _comments(element):
        element.remove(comment)
    if version:
        element.append(Comment(f"{_TIMES}{version} "))


def migrate_times(root: Element, earlier: Iterable[tuple[Element, int]]) -> None:
    """Bring a collection up to date, given each track that an earlier release wrote.

    Their audio may not be at hand, so they keep their times, and each is marked with its version.
    """
    if times_version(root) != TIMES_VERSION:
        for track, version in earlier:
            set_times_version(track, times_version(track) or version)
        set_times_version(root, TIMES_VERSION)


def _comments(element: Element) -> list[Element]:
    comments = (child for child in element if not isinstance(child.tag, str))
    return [comment for comment in comments if _version_text(comment) in ("1", "2", "3", "4")]


def _version_text(comment: Element) -> str:
    return (comment.text or "").partition(_TIMES)[2][:1]
