import numpy as np
import pytest
from click.testing import CliRunner

from musicality import Rhythm
from musicality.cli import main


@pytest.fixture
def steady():
    """Makes an even grid that starts on the position `first`."""

    def make(bpm=120, meter=4, beats=64, first=1, start=0.25):
        index = np.arange(beats)
        return Rhythm(start + index * 60 / bpm, (index + first - 1) % meter + 1)

    return make


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a rhythm as a beat list, or text as it is, in the test's own working folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        if isinstance(content, Rhythm):
            rows = zip(content.beats, content.positions, strict=True)
            content = "".join(f"{time:.4f}\t{place or ''}".strip() + "\n" for time, place in rows)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
        return path

    return write


@pytest.fixture
def command():
    return lambda *args: CliRunner().invoke(
        main, ["evaluate", *map(str, args)], catch_exceptions=False
    )
