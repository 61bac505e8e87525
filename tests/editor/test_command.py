"""`musicality annotate` itself, with the shipped model."""

import json
import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest
from click.testing import CliRunner
from editor.support import PATIENCE_SECONDS

from musicality.audio import write_audio
from musicality.cli import main
from musicality.datasets import open_dataset
from musicality.demo import groove


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--token", "short"], "16 or more"), (["--key", __file__], "--key needs --cert")],
)
def test_wrong_usage(tmp_path, options, message):
    result = CliRunner().invoke(main, ["annotate", str(tmp_path), *options])
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_port_in_use_and_a_bad_certificate_get_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for options, cause in [(["--port", port], "in use"), (["--cert", __file__], "not a PEM")]:
            result = CliRunner().invoke(main, ["annotate", str(tmp_path / "new"), *options])
            assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
            assert cause in result.stderr
    assert not (tmp_path / "new").exists()


def test_annotate_then_fine_tune_then_evaluate(tmp_path):
    folder, model, estimates = (tmp_path / name for name in ("songs", "mine.onnx", "estimates"))
    truths = {}
    for bpm in (96, 108, 120, 132):
        samples, truths[f"groove {bpm}"] = groove(bpm, bars=6)
        write_audio(tmp_path / f"groove {bpm}.wav", [(np.atleast_2d(samples), 22_050)])
    unchecked = "groove 132"

    command = [
        sys.executable,
        "-m",
        "musicality",
        "annotate",
        folder,
        "--port",
        "0",
        "--no-browser",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, timeout=PATIENCE_SECONDS, trust_env=False) as page:
                for name, truth in truths.items():
                    annotate(page, tmp_path / f"{name}.wav", None if name == unchecked else truth)
        finally:
            server.kill()
    states = {track.id: track.meta.state for track in open_dataset(folder).tracks}
    assert states == dict.fromkeys(truths, "checked") | {unchecked: "suggested"}

    run("train", folder, "-o", model, "--set", "steps=2", "--set", "beat_steps=2")
    run("track", folder / "tracks", "-o", estimates, "--model", model, "--jobs", "1")
    scores = json.loads(run("evaluate", folder, estimates, "--json"))["systems"]["estimates"]
    assert scores["tracks"].keys() >= truths.keys() - {unchecked}
    assert scores["mean"]["beat_f"] > 0.5


def annotate(page, audio, correction):
    """What the page does: add a song, take the model's suggestion, and perhaps correct it."""
    key = page.post("/api/songs", params={"name": audio.name}, content=audio.read_bytes()).json()[
        "key"
    ]
    song = page.get(f"/api/songs/{key}").json()
    content = song["content"] | page.post(f"/api/songs/{key}/suggestion", json={}).json()
    content["state"] = "checked" if correction else "suggested"
    if correction:
        content |= {
            name: getattr(correction, name).tolist() for name in ("beats", "positions", "counts")
        }
    body = {"content": content, "revision": song["revision"], "writer": "test", "serial": 1}
    page.put(f"/api/songs/{key}", json=body).raise_for_status()


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
