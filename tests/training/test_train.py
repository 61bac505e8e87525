import csv
import importlib.util
import re
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from click.testing import CliRunner
from synth import RATE, place, write_grooves, write_midi
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from musicality import MusicalityError, Rhythm, Tracker
from musicality.audio import write_audio
from musicality.cli import main
from musicality.corpus import build
from musicality.datasets import save_annotation
from musicality.demo import groove
from musicality.metrics.f_measure import beat_f_measure
from musicality.model_file import DEFAULT_MODEL, Model, write_model
from musicality.network.beat_features import FEATURE_COUNT
from musicality.network.heads import BAR_CLASSES
from musicality.network.targets import bar_classes
from musicality.training.beat_examples import UNKNOWN, BeatBatches, Shard
from musicality.training.config import Config, load_config
from musicality.training.export import rebuild
from musicality.training.lightning_module import Training
from musicality.training.networks import average, starting_networks
from musicality.training.trainer import train

TINY = Config(
    start_from="scratch",
    beat_steps=0,
    width=32,
    blocks=4,
    attention_blocks=1,
    batch_size=4,
    clip_seconds=6,
    learning_rate=0.01,
    freeze_statistics=False,
)


def command(*arguments):
    return CliRunner().invoke(main, ["train", *map(str, arguments)])


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    return write_grooves(tmp_path_factory.mktemp("songs"), range(100, 140, 5))


def test_a_network_learns_from_a_rendered_corpus(tmp_path):
    for bpm in range(90, 150, 5):
        write_midi(tmp_path / f"midi/{bpm}.mid", bpm)
    recipe = build.Recipe(tmp_path / "corpus", seconds=12)
    assert not any(build.render(recipe, build.midi_jobs(tmp_path / "midi", 24)))
    config = replace(TINY, datasets={str(recipe.folder): 0}, steps=200, validate_every=100)
    outcome = train(config, tmp_path / "tiny.onnx")
    samples, truth = groove(118)
    assert beat_f_measure(truth.beats, Tracker(tmp_path / "tiny.onnx")(samples, RATE).beats) > 0.9
    *_, last = csv.DictReader(next(outcome.logs.rglob("metrics.csv")).read_text().splitlines())
    assert {"frame_acc_one", "frame_acc_last", "beat_f", "position_acc"} <= set(last)
    assert float(last["peak_f"]) > 0.6


def test_a_killed_run_resumes_to_the_same_model(songs, tmp_path, monkeypatch, weights):
    config = replace(TINY, datasets={str(songs): 0}, steps=9, beat_steps=6, validate_every=3)
    config = replace(config, batch_size=1)
    train(config, tmp_path / "whole/a.onnx")
    steps, training_step = [], Training.training_step

    def dying_in_each_network(self, batch, index):
        steps.append(self.global_step)
        if len(steps) in (5, 16):
            raise MemoryError
        return training_step(self, batch, index)

    monkeypatch.setattr(Training, "training_step", dying_in_each_network)
    for _ in range(2):
        with pytest.raises(MemoryError):
            train(config, tmp_path / "killed/a.onnx")
    assert not (tmp_path / "killed/a.onnx").exists()
    train(config, tmp_path / "killed/a.onnx")
    assert steps == [0, 1, 2, 3, 4, 3, 4, 5, 6, 7, 8, 0, 1, 2, 3, 4, 3, 4, 5]
    for name in ("frames", "beats"):
        whole, resumed = (getattr(model, name).state_dict() for model in weights)
        torch.testing.assert_close(whole, resumed, rtol=0, atol=0)


@pytest.mark.parametrize("head", ["one_last", "positions"])
def test_a_model_for_groups_of_eight_fills_counts_and_positions(tmp_path, head):
    def with_a_whistle_on_each_one(bpm):
        samples, rhythm = groove(bpm, bars=6)
        whistle = 0.2 * np.sin(2 * np.pi * 3000 * np.arange(RATE // 3) / RATE)
        place(samples, rhythm.beats[::8], whistle)
        return samples, Rhythm(rhythm.beats, np.arange(len(rhythm.beats)) % 8 + 1)

    songs = tmp_path / "songs"
    for bpm in range(100, 140, 5):
        samples, rhythm = with_a_whistle_on_each_one(bpm)
        write_audio(songs / f"tracks/{bpm}.wav", [(samples[None], RATE)])
        save_annotation(songs, str(bpm), rhythm)
    config = Config(
        {str(songs): 0}, head=head, group_size=8, steps=80, batch_size=2, clip_seconds=10
    )
    config = replace(config, fine_tune=False, beat_steps=0, learning_rate=0.003, augment=False)
    train(config, tmp_path / "a.onnx")
    found = Tracker(tmp_path / "a.onnx")(with_a_whistle_on_each_one(118)[0], RATE)
    assert found.counts.tolist() == [*range(1, 9)] * 3
    assert found.positions.tolist() == [1, 2, 3, 4] * 6


def test_one_bands_songs_train_and_a_finished_run_is_repeated_from_its_settings(tmp_path, weights):
    write_grooves(tmp_path / "my söngs", [100, 110, 120], meta={"artist": "The band"})
    config = replace(TINY, datasets={str(tmp_path / "my söngs"): 0}, steps=2)
    first = train(config, tmp_path / "a.onnx")
    assert 1 <= len(first.report.songs.tracks) <= 2
    assert train(load_config(first.logs / "settings.toml"), tmp_path / "a.onnx") == first


def test_a_run_can_be_watched_in_a_log_file_and_in_tensorboard(songs, tmp_path, weights):
    config = replace(TINY, steps=4, validate_every=2, tensorboard=True)
    (tmp_path / "run.toml").write_text(config.to_toml())
    result = command(songs, "--config", tmp_path / "run.toml", "-o", tmp_path / "a.onnx")
    assert not set("\r\x1b") & set(result.stderr)
    assert re.findall(r"step (.) of 4: training_loss.*validation_loss", result.stderr) == ["2", "4"]
    rows = list(csv.DictReader(next(tmp_path.rglob("metrics.csv")).read_text().splitlines()))
    rates = [float(row["learning_rate"]) for row in rows]
    assert 0.01 >= rates[0] > rates[1] > 0
    events = EventAccumulator(str(next(tmp_path.rglob("tensorboard")))).Reload()
    for name in ("training_loss", "validation_loss", "learning_rate"):
        expected = [float(row[name]) for row in rows]
        assert [event.value for event in events.Scalars(name)] == pytest.approx(expected)


def test_the_beat_level_network_learns_alone_from_a_file_of_readings(tmp_path, weights):
    random = np.random.default_rng(0)

    def reading():
        """Its first feature marks the downbeats of bars of 4."""
        positions = (np.arange(40) + random.integers(4)) % 4 + 1
        features = np.zeros((40, FEATURE_COUNT), np.float32)
        features[:, 0] = 3 * (positions == 1)
        classes = np.tile([0, 0, UNKNOWN, UNKNOWN], (40, 1))
        classes[:, 0] = bar_classes(positions)
        return features, classes

    Shard.of(reading() for _ in range(20)).save(tmp_path / "a.npz")
    settings = "fine_tune=false steps=0 beat_steps=25 beat_learning_rate=0.01 batch_size=1"
    options = [f"--set={each}" for each in (*settings.split(), "beat_start_from=scratch")]
    result = command(tmp_path / "a.npz", "-o", tmp_path / "a.onnx", *options)
    assert result.exit_code == 0, result.output
    features, classes = reading()
    logits = weights[0].beats(torch.from_numpy(features)[None])[0, :, : len(BAR_CLASSES)]
    assert logits.argmax(1)[4:-4].tolist() == classes[4:-4, 0].tolist()
    torch.testing.assert_close(weights[0].frames.state_dict(), rebuild(Model()).state_dict())


@pytest.mark.parametrize(
    ("lengths", "turns"),
    [([10] * 30 + [300] * 30, [24, 64, 192]), ([40] * 30 + [10, 300], [64] * 3), ([10], [24] * 3)],
)
def test_each_length_of_reading_has_a_turn_if_there_are_enough(lengths, turns):
    shard = Shard.of((np.ones((n, FEATURE_COUNT)), np.zeros((n, 4))) for n in lengths)
    batches = BeatBatches([shard], Config(batch_size=1))
    assert [batches[step]["present"].shape[1] for step in range(3)] == turns


@pytest.mark.parametrize("content", [{}, {"features": [[0]], "classes": [[0]], "lengths": [1]}])
def test_a_file_that_holds_no_readings_gets_a_message(tmp_path, content):
    np.savez(tmp_path / "a.npz", **content)
    with pytest.raises(MusicalityError, match=r"a\.npz: .*readings"):
        Shard.load(tmp_path / "a.npz")


def shifted_copy(path, by):
    """The shipped model, with `by` added to the bias of each network's first output."""
    model, shipped = onnx.load(DEFAULT_MODEL), Model()
    del model.metadata_props[:]
    for weight in model.graph.initializer:
        if weight.name in ("frames.bias", "beat_level.frames.1.bias"):
            bias = onnx.numpy_helper.to_array(weight).copy()
            bias[0] += by
            weight.raw_data = bias.tobytes()
    write_model(path, model.SerializeToString(), shipped.architecture, shipped.decoder)
    return str(path)


def first_biases(networks):
    layers = networks.frames.frames, networks.beats.frames[1]
    return np.array([layer.bias[0].item() for layer in layers])


def test_a_run_starts_from_the_average_of_several_models(tmp_path):
    other = shifted_copy(tmp_path / "other.onnx", 2)
    mean = starting_networks(load_config(None, [f"start_from=['default', '{other}']"]))
    shipped = starting_networks(Config())
    assert first_biases(mean) - first_biases(shipped) == pytest.approx([1, 1], abs=1e-5)
    mixed = starting_networks(Config(beat_start_from=other))
    assert first_biases(mixed) - first_biases(shipped) == pytest.approx([0, 2], abs=1e-5)
    with pytest.raises(MusicalityError, match="one size"):
        average([shipped.frames, starting_networks(TINY).frames])


def test_each_network_follows_its_teacher_and_not_the_labels(songs, tmp_path, weights):
    config = Config({str(songs): 0}, fine_tune=False, steps=4, beat_steps=4, batch_size=1)
    teacher = shifted_copy(tmp_path / "teacher.onnx", 30)
    config = replace(config, teacher=teacher, teacher_share=1, clip_seconds=4, augment=False)
    config = replace(config, learning_rate=3e-4, beat_learning_rate=3e-4)
    logs = train(config, tmp_path / "a.onnx").logs
    assert all(first_biases(weights[0]) > first_biases(starting_networks(Config())) + 5e-4)
    for path in (logs / name / "logs/version_0/metrics.csv" for name in ("frames", "beats")):
        (row,) = csv.DictReader(path.read_text().splitlines())
        assert float(row["training_loss"]) == pytest.approx(float(row["loss_teacher"]))


def test_suggested_beats_are_not_trained_on(tmp_path):
    write_grooves(tmp_path, [100, 110, 120], meta={"state": "suggested"})
    result = command(tmp_path, "-o", tmp_path / "a.onnx")
    assert result.exit_code == 1
    assert "include_suggested" in result.stderr


def test_edited_songs_are_left_out_and_counted(tmp_path):
    write_grooves(tmp_path, [100, 110], meta={"state": "edited"})
    result = command(tmp_path, "-o", tmp_path / "a.onnx")
    assert result.exit_code == 1
    assert "left out 2 songs that are edited but not checked" in result.stderr


@pytest.mark.parametrize(
    "setting",
    [
        "stepz=3",
        "steps=many",
        "steps=-1",
        "steps=2.5",
        "head=tail",
        "steps",
        "teacher_share=2",
        "teacher=[1]",
    ],
)
def test_a_wrong_setting_is_wrong_usage(songs, setting):
    result = command(songs, "--set", setting)
    assert result.exit_code == 2
    assert setting.split("=")[0] in result.stderr


def test_overrides_win_over_a_config_file(tmp_path):
    (path := tmp_path / "run.toml").write_text("steps = 9\n[datasets]\na = 0.25\nb = 0.75\n")
    config = load_config(path, ["steps=7", "augment=False", "precision=32"])
    assert (config.steps, config.augment, config.precision) == (7, False, "32")
    assert config.datasets == {"a": 0.25, "b": 0.75}


def test_without_the_extra_it_says_what_to_install(songs, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    result = command(songs)
    assert result.exit_code == 1
    assert "[train]" in result.stderr
