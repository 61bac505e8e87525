"""Write a small file in each stored format, and a list of the public interface.

Run it with a release's own source, once for each release, and never change what it wrote:

    PYTHONPATH=RELEASE/src python tests/release/write_fixtures.py tests/release/COMMIT
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import interface
from click.testing import CliRunner

from musicality import Rhythm, Tracker
from musicality.audio import write_audio
from musicality.cli import main
from musicality.datasets import Meta, save_annotation
from musicality.demo import groove
from musicality.formats import write_beats

TINY = "start_from=scratch width=8 blocks=2 attention_blocks=1 steps=2 batch_size=2 clip_seconds=4"


def run(line):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_all():
    for bpm in (100, 110, 120):
        samples, truth = groove(bpm=bpm, bars=4)
        truth = Rhythm(truth.beats, truth.positions, [*range(1, 9)] * 2)
        write_audio(f"dataset/tracks/{bpm}.wav", [(samples[None], 22_050)])
        meta = Meta(artist=f"Band {bpm}", tags=("rock",), extra={"year": 1999})
        save_annotation("dataset", str(bpm), truth, meta)
    save_annotation("dataset", "120", truth, Meta(state="suggested"), person="ana")
    Path("dataset/dataset.json").write_text('{"version": 1, "column": "positions"}\n')
    run("data split dataset --part train=0.6 --part validation=0.4")
    run("train dataset -o tiny.onnx " + " ".join(f"--set {each}" for each in TINY.split()))
    tracker = Tracker()
    activations = tracker.activations(samples[: 4 * 22_050], 22_050)
    activations.save("song.npz")
    for suffix in ("json", "jams"):
        write_beats(tracker.decode(activations), f"song.{suffix}")
    Path("tiny.curve.json").write_text(
        json.dumps(Tracker("tiny.onnx").activations(samples, 22_050).beat[:100].tolist())
    )
    run("track dataset/tracks -o library --summary summary.json")
    run("track dataset/tracks -o library --summary summary.csv")
    Path("evaluate.json").write_text(run("evaluate dataset library --json"))
    Path("calibrate.json").write_text(run("calibrate dataset --model tiny.onnx --json"))
    public = {"names": interface.names(), "options": interface.options()}
    lines = {part: [json.dumps({k: v})[1:-1] for k, v in public[part].items()] for part in public}
    parts = (f'"{part}": {{\n' + ",\n".join(lines[part]) + "\n}" for part in public)
    Path("interface.json").write_text("{" + ",\n".join(parts) + "}\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_all()
        shutil.copytree(scratch, target, ignore=shutil.ignore_patterns("tracks", "runs"))
