"""Audacity's label tracks: `start TAB end TAB text`. They are read as beat lists."""

from musicality.formats.options import WriteOptions
from musicality.formats.times import time_texts
from musicality.rhythm import Rhythm


def write(rhythm: Rhythm, options: WriteOptions) -> bytes:
    rows = zip(time_texts(rhythm.beats), options.labels(rhythm).tolist(), strict=True)
    return "".join(f"{time}\t{time}\t{label or ''}\n" for time, label in rows).encode()
