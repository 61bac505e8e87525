import json
import shutil

import pytest
from click.testing import CliRunner
from synth import write_grooves

from musicality.cli import main
from musicality.network.model import Model
from musicality.postprocess.settings import DecoderSettings


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder = write_grooves(tmp_path_factory.mktemp("songs"), [100, 110, 120, 130])
    parts = {"validation": ["groove100", "groove120"], "test": ["groove110", "groove130"]}
    (folder / "splits.json").write_text(json.dumps({"version": 1, "parts": parts}))
    return folder


def test_tuning_mends_a_bad_setting_in_a_copy(songs, tmp_path):
    bad = DecoderSettings(beat_bonus=6.5, tempo_weight=0.01, level_weight=0.01)
    Model().save_copy(tmp_path / "bad.onnx", vars(bad))
    result = run("tune", songs, "--model", tmp_path / "bad.onnx", "-o", tmp_path / "good.onnx")
    row = next(line for line in result.stdout.splitlines() if line.startswith("beat_f"))
    before, after = map(float, row.split()[1:])
    assert before < 0.8 < 0.95 < after
    assert DecoderSettings.of(Model(tmp_path / "bad.onnx")) == bad
    assert Model(tmp_path / "good.onnx").decoder["beat_bonus"] < 6.5


def test_it_refuses_to_report_on_the_tracks_that_it_tuned_on(songs, tmp_path):
    for suffix, folder in ((".wav", "tracks"), (".beats", "annotations")):
        shutil.copy(songs / folder / f"groove100{suffix}", tmp_path / f"renamed{suffix}")
    for arguments in (["--report-on", "validation"], [tmp_path]):
        result = run("tune", songs, *arguments, "-o", tmp_path / "a.onnx")
        assert result.exit_code == 1
        assert "refusing to report" in result.stderr
        assert not (tmp_path / "a.onnx").exists()


def test_calibration_shows_frame_accuracy_flattering_a_model_that_never_fires(songs):
    usual, silent = (
        json.loads(run("calibrate", songs, "--json", "--threshold", threshold).stdout)["curves"]
        for threshold in (0.5, 0.995)
    )
    assert list(usual) == ["beat", "one", "last"]
    assert min(usual["beat"].values()) > 0.8
    assert silent["one"]["frame_accuracy"] > 0.95
    assert silent["one"]["true_positive_rate"] < 0.5
