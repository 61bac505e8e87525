import numpy as np
import pytest

from musicality import Rhythm, read_beats
from musicality.audio import write_audio


@pytest.fixture
def read(tmp_path):
    """Read `content` as a file of the given name."""

    def read(content, name="song.beats", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_beats(path, **options)

    return read


@pytest.fixture
def steady():
    """Four bars at 120 BPM, after a pickup."""
    index = np.arange(17)
    return Rhythm(0.3 + index / 2, (index + 3) % 4 + 1, (index + 7) % 8 + 1, 0.75)


@pytest.fixture
def make_song():
    """Write a quiet low hum, against which clicks are easy to find."""

    def make_song(path, seconds=9, rate=22050, channels=1):
        hum = 0.05 * np.sin(2 * np.pi * 110 * np.arange(seconds * rate) / rate)
        write_audio(path, [(np.tile(hum, (channels, 1)).astype(np.float32), rate)])
        return path

    return make_song
