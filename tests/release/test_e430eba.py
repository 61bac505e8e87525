"""What release e430eba stored still opens."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from musicality import Activations, Rhythm, Tracker, read_beats
from musicality.audio import write_audio
from musicality.batch import track_library
from musicality.cli import main
from musicality.datasets import Meta, open_dataset
from musicality.demo import groove
from musicality.model_file import Model

RELEASE = Path(__file__).with_name("e430eba")
TEMPI = (100, 110, 120)


def stored(name):
    return json.loads((RELEASE / name).read_text("utf-8"))


def run(line):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def lost_keys(old, new, path=""):
    if isinstance(old, dict) and isinstance(new, dict):
        inner = (lost_keys(old[key], new[key], f"{path}/{key}") for key in old.keys() & new.keys())
        return {f"{path}/{key}" for key in old.keys() - new.keys()}.union(*inner)
    return set()


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The test runs in a copy of the stored files, with the dataset's audio."""
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for bpm in TEMPI:
        write_audio(f"dataset/tracks/{bpm}.wav", [(groove(bpm=bpm, bars=4)[0][None], 22_050)])


@pytest.mark.parametrize("name", ["song.json", "song.jams"])
def test_json_and_jams(name):
    old = stored("song.json")
    expected = Rhythm(old["beats"], old["positions"], old["counts"], old["confidence"])
    assert read_beats(RELEASE / name) == Rhythm.from_dict(old) == expected
    assert expected.counts.any() and not lost_keys(old, expected.to_dict())


def test_activations_decode_to_their_beats(tracker):
    rhythm = tracker.decode(Activations.load(RELEASE / "song.npz"))
    assert rhythm.beats == pytest.approx(stored("song.json")["beats"], abs=0.03)


def test_a_model_gives_the_activations_that_it_gave_and_decodes():
    tracker = Tracker(RELEASE / "tiny.onnx")
    activations = tracker.activations(groove(bpm=120, bars=4)[0], 22_050)
    np.testing.assert_allclose(activations.beat[:100], stored("tiny.curve.json"), atol=1e-3)
    # It had two steps of training, so its decoder is tried on the shipped model's activations.
    rhythm = tracker.decode(Activations.load(RELEASE / "song.npz"))
    assert rhythm.beats == pytest.approx(stored("song.json")["beats"], abs=0.03)


def test_a_model_can_be_copied_with_tuned_settings(copy):
    Model("tiny.onnx").save_copy("copy.onnx", {"beat_bonus": 2})
    assert Model("copy.onnx").decoder == {"beat_bonus": 2}


@pytest.mark.slow
def test_a_model_can_be_fine_tuned(copy):
    settings = "start_from=tiny.onnx steps=1 batch_size=2 clip_seconds=4 learning_rate=1e-6"
    settings += " beat_steps=0 generated_pieces=1"
    run("train dataset -o tuned.onnx " + " ".join(f"--set {each}" for each in settings.split()))
    curve = Tracker("tuned.onnx").activations("dataset/tracks/120.wav").beat[:100]
    np.testing.assert_allclose(curve, stored("tiny.curve.json"), atol=0.01)


def test_a_dataset_with_its_metadata_people_and_splits(copy):
    for bpm, track in zip(TEMPI, open_dataset("dataset").tracks, strict=True):
        assert track.meta == Meta(artist=f"Band {bpm}", tags=("rock",), extra={"year": 1999})
        assert track.read().tempo == pytest.approx(bpm)
        assert track.read().counts.tolist() == [*range(1, 9)] * 2
    assert open_dataset("dataset", person="ana").tracks[-1].meta.state == "suggested"
    parts = stored("dataset/splits.json")["parts"]
    run("data split dataset")
    for part, ids in parts.items():
        assert [track.id for track in open_dataset("dataset", split=part).tracks] == ids


def test_a_library_knows_its_own_results_from_edited_ones(copy):
    Path("library/110.beats").write_text("1.0\t1\n")
    outcomes = track_library("dataset/tracks", "library", summary="new.json")
    assert [outcome.status for outcome in outcomes] == ["tracked", "kept", "tracked"]
    assert Path("library/110.beats").read_text() == "1.0\t1\n"
    old, new = stored("summary.json"), json.loads(Path("new.json").read_text())
    assert new["version"] == old["version"]
    assert not lost_keys(old, new) | lost_keys(old["files"][0], new["files"][0])
    track_library("dataset/tracks", "library", summary="new.csv")
    was, now = (
        next(csv.reader(Path(n).read_text().splitlines())) for n in ("summary.csv", "new.csv")
    )
    assert now[: len(was)] == was


@pytest.mark.parametrize("name", ["summary.csv", "summary.json"])
def test_its_summary_is_no_obstacle(copy, name):
    run(f"track dataset/tracks -o library --summary {name}")
    assert "duration" in Path(name).read_text()


def test_evaluate_gives_the_scores_and_keys_that_it_gave(copy):
    old, new = stored("evaluate.json"), json.loads(run("evaluate dataset library --json"))
    assert new["version"] == old["version"] and not lost_keys(old, new)
    was, now = (result["systems"]["library"]["mean"] for result in (old, new))
    assert {name: now[name] for name in was} == pytest.approx(was)


def test_calibrate_gives_the_keys_that_it_gave(copy):
    old = stored("calibrate.json")
    new = json.loads(run("calibrate dataset --model tiny.onnx --json"))
    assert (new["version"], new["tracks"]) == (old["version"], old["tracks"])
    assert not lost_keys(old, new)
