"""What the page offers to download: every format, and a practice track."""

import tempfile
from pathlib import Path

import numpy as np

from musicality.audio.sound import Sound
from musicality.editor.wire import Json, rhythm_from_json, understood
from musicality.errors import InvalidValueError
from musicality.formats import FORMATS, format_rhythm
from musicality.playback.practice import Drill, write_practice_track

_PRACTICE = "practice"
SUFFIXES = {name: each.suffix for name, each in FORMATS.items() if each.suffix}
SUFFIXES[_PRACTICE] = ".practice.mp3"


def export(audio: Path, request: Json) -> bytes:
    rhythm, format = rhythm_from_json(request), str(request.get("format"))
    if format != _PRACTICE:
        named = ("numbering", "fps", "artist", "title")
        options = {name: str(request[name]) for name in named if request.get(name)}
        return format_rhythm(rhythm, format, audio=audio, **options)
    with understood():
        drill = Drill(speed=float(np.clip(request.get("speed", 1), 0.25, 2)))
        span = np.array(request.get("part") or [], float) - 0.001
        part = slice(*rhythm.beats.searchsorted(span).tolist()) if span.size else None
    if not rhythm.counts[part or slice(None)].any():
        raise InvalidValueError("a practice track needs counts; mark a 1 of the 8 first")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "song" + SUFFIXES[_PRACTICE])
        write_practice_track(path, Sound.read(audio), rhythm, drill, part)
        return path.read_bytes()
