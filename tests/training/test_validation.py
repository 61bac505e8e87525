from dataclasses import replace

import pytest
import torch
from synth import RATE, write_grooves

from musicality import Rhythm
from musicality.audio import write_audio
from musicality.datasets import save_annotation
from musicality.demo import groove
from musicality.evaluation import evaluate
from musicality.model_file import Model
from musicality.postprocess.settings import DecoderSettings
from musicality.training.config import Config
from musicality.training.examples import load_examples
from musicality.training.export import rebuild
from musicality.training.lightning_module import moving_average
from musicality.training.validation import validate


def ids(examples):
    return sorted(example.id for example in examples)


def test_validation_scores_a_waltz_counted_in_six_as_evaluate_does(tmp_path):
    samples, rhythm = groove(130, 12, 3)
    for name in "ab":
        write_audio(tmp_path / f"songs/tracks/{name}.wav", [(samples[None], RATE)])
        save_annotation(tmp_path / "songs", name, Rhythm(rhythm.beats, [1, 2, 3, 4, 5, 6] * 6))
    _, held_out = load_examples(
        Config({str(tmp_path / "songs"): 0}, fine_tune=False), tmp_path, False
    )
    validated = validate(rebuild(Model()), held_out, DecoderSettings(), 1.5)
    evaluated = evaluate(tmp_path / "songs", "default", trim=False).systems["default"]["mean"]
    for name in ("beat_f", "position_acc"):
        assert validated[name] == pytest.approx(evaluated[name])


def test_a_models_own_labels_are_trained_on_and_never_validate(tmp_path):
    write_grooves(tmp_path / "real", [100, 110])
    write_grooves(tmp_path / "guessed", [120, 130, 140], meta={"state": "model-labelled"})
    config = Config({str(tmp_path / name): 0 for name in ("real", "guessed")}, fine_tune=False)
    training, validation = load_examples(config, tmp_path, False)
    assert ids(validation) in (["groove100"], ["groove110"])
    assert ids(training)[1:] == ["groove120", "groove130", "groove140"]


def test_a_song_in_the_validation_folder_is_not_trained_on(tmp_path):
    for folder, bpm, song in (("all", 100, "a"), ("all", 110, "b"), ("all", 120, "c")):
        write_grooves(tmp_path / folder, [bpm], meta={"song": song, "state": "model-labelled"})
    write_grooves(tmp_path / "held", [105], meta={"song": "a"})
    config = replace(Config({str(tmp_path / "all"): 0}), validation=str(tmp_path / "held"))
    training, validation = load_examples(config, tmp_path, False)
    assert (ids(training), ids(validation)) == (["groove110", "groove120"], ["groove105"])


@pytest.mark.parametrize(("steps", "expected"), [(0, 8), (4, 2)])
def test_averaged_weights_follow_the_last_steps(steps, expected):
    layer = torch.nn.Linear(1, 1)
    average = moving_average(layer, steps)
    for value in (0, 8):
        torch.nn.init.constant_(layer.weight, value)
        average.update_parameters(layer)
    assert average.module.weight.item() == expected
