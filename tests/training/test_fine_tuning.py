from dataclasses import replace

import pytest
from click.testing import CliRunner
from synth import RATE, write_grooves

from musicality import Rhythm, Tracker
from musicality.cli import main
from musicality.datasets import open_dataset
from musicality.demo import groove
from musicality.model_file import Model
from musicality.training.config import Config
from musicality.training.export import rebuild_beat_level
from musicality.training.fine_tuning import Report
from musicality.training.lightning_module import Training
from musicality.training.runner import Run
from musicality.training.trainer import train
from musicality.training.validation import Change, Comparison


def fine_tune(folder, settings):
    options = [f"--set={each}" for each in settings.split()]
    arguments = ["train", folder / "songs", "-o", folder / "mine.onnx", *options]
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def runs(monkeypatch):
    """What each fold would have learned from. None learns."""
    made = []
    monkeypatch.setattr(Run, "fit", lambda self: (made.append(self), self.start)[1])
    return made


def ids(examples):
    return {example.id for example in examples}


def test_both_networks_learn_a_users_way_of_counting(tmp_path):
    def from_the_snare(rhythm):
        return Rhythm(rhythm.beats, (rhythm.positions - 2) % 4 + 1)

    write_grooves(tmp_path / "songs", range(100, 140, 5), from_the_snare)
    settings = "steps=30 beat_steps=20 batch_size=2 clip_seconds=8 cross_validation=2"
    result = fine_tune(tmp_path, f"{settings} generated_pieces=3")
    assert "On 8 songs, by 2-fold cross-validation" in result.stdout
    assert "counted in another way" in result.stderr
    assert "On 3 generated pieces" in result.stdout
    row = next(line for line in result.stdout.splitlines() if line.startswith("position_acc"))
    before, after, change, low, high = map(float, row.replace("to ", "").split()[1:])
    assert before < 0.2 < 0.8 < after and 0 < low <= change <= high
    found = Tracker(tmp_path / "mine.onnx")(groove(118)[0], RATE)
    assert found.positions[:5].tolist() == [4, 1, 2, 3, 4]
    old, new = (rebuild_beat_level(Model(name)) for name in (None, tmp_path / "mine.onnx"))
    assert not old.frames[1].weight.equal(new.frames[1].weight)


def test_a_clearly_worse_model_is_written_only_when_asked_for(tmp_path, monkeypatch, weights):
    write_grooves(tmp_path / "songs", [100, 110, 120])
    (tmp_path / "mine.onnx").write_text("an earlier model")
    ruinous = "steps=2 beat_steps=0 batch_size=1 clip_seconds=4 learning_rate=0.2"
    arguments = ["train", str(tmp_path / "songs"), "-o", str(tmp_path / "mine.onnx"), "--overwrite"]
    arguments += [f"--set={each}" for each in (*ruinous.split(), "generated_pieces=0")]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, "clearly worse" in result.stderr) == (1, True)
    assert (tmp_path / "mine.onnx").read_text() == "an earlier model"
    monkeypatch.setattr(Training, "training_step", lambda *_: 1 / 0)
    again = CliRunner().invoke(main, [*arguments, "--set=keep_worse=true"])
    assert (again.exit_code, again.stdout, len(weights)) == (0, result.stdout, 1)


@pytest.mark.parametrize(
    ("on_songs", "spread", "on_pieces", "is_worse"),
    [
        (-0.1, 0.05, 0, True),
        (-0.1, 0.2, 0, False),
        (-0.002, 0.001, 0, False),
        (0.1, 0.2, -0.2, True),
        (0.1, 0.05, -0.2, False),
        (0, 0.05, -0.02, False),
    ],
)
def test_only_a_clear_loss_that_buys_no_clear_gain_is_worse(on_songs, spread, on_pieces, is_worse):
    def comparison(gain, spread):
        return Comparison(
            ["a"], {"beat_f": Change(0.5, 0.5 + gain, [gain - spread, gain + spread])}
        )

    report = Report(comparison(on_songs, spread), comparison(on_pieces, 0.01))
    assert report.is_clearly_worse == is_worse


def test_each_song_is_scored_by_networks_that_never_met_its_artist(tmp_path, runs, weights):
    songs = tmp_path / "songs"
    for artist, tempi in {"a": [100, 105], "b": [110], "c": [115], "d": [120]}.items():
        write_grooves(songs, tempi, meta={"artist": artist})
    write_grooves(songs, [125], meta={"artist": "a", "state": "model-labelled"})
    report = train(Config({str(songs): 0}, generated_pieces=0), tmp_path / "a.onnx").report
    assert sorted(report.songs.tracks) == [f"groove{bpm}" for bpm in range(100, 125, 5)]
    assert ids(runs[0].validation) == {"groove100", "groove105"}
    assert ids(runs[0].training) == {"groove110", "groove115", "groove120"}
    assert [len(run.training) for run in runs] == [3, 4, 5]
    assert not any(ids(run.training) & ids(run.validation) for run in runs)


def test_a_validation_part_is_scored_and_a_test_part_is_left_alone(tmp_path, runs, weights):
    songs = write_grooves(tmp_path / "songs", [100, 110, 120, 130])
    parts = zip([100, 110, 120, 130], ["train", "train", "val", "test"], strict=True)
    (songs / "single.split").write_text("".join(f"groove{bpm}\t{part}\n" for bpm, part in parts))
    config = Config({str(songs): 0}, generated_pieces=0)
    report = train(config, tmp_path / "a.onnx").report
    assert report.songs.tracks == ["groove100", "groove110", "groove120"]
    assert [ids(run.training) for run in runs] == [{"groove110"}, {"groove100"}]
    report = train(replace(config, cross_validation=1), tmp_path / "a.onnx").report
    assert (report.songs.tracks, len(runs[-1].training)) == (["groove120"], 2)


def test_half_of_a_batch_rehearses_other_pieces_than_those_that_are_scored(tmp_path, runs, weights):
    write_grooves(tmp_path / "songs", [100, 120])
    train(Config({str(tmp_path / "songs"): 0}, generated_pieces=1), tmp_path / "songs/a.onnx")
    assert len(open_dataset(tmp_path / "songs").tracks) == 2
    (rehearsed,), pieces = runs[0].rehearsal, sorted(tmp_path.rglob("00000.wav"))
    assert len({piece.read_bytes() for piece in pieces}) == 2 and rehearsed.audio in pieces
    assert (runs[0].config.batch_size, len(runs[0].teachers)) == (4, 1)
