import wave

import pytest
from click.testing import CliRunner

from musicality.cli import main

TWO_BARS = "".join(f"{0.5 + 0.5 * beat}\t{beat % 4 + 1}\n" for beat in range(8))


@pytest.fixture
def make(tmp_path):
    """Makes a folder of files: 5 s of silence for a WAV, else two bars or the text given."""

    def make(*names, folder="set", **texts):
        root = tmp_path / folder
        root.mkdir(parents=True, exist_ok=True)
        for name, text in {**dict.fromkeys(names, TWO_BARS), **texts}.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix.lower() != ".wav":
                path.write_text(text, encoding="utf-8")
                continue
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 2, 1000, 0, "NONE", ""))
                file.writeframes(bytes(10_000))
        return root

    return make


@pytest.fixture
def data():
    return lambda *args: CliRunner().invoke(main, ["data", *map(str, args)], catch_exceptions=False)
