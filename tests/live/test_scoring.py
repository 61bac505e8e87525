import shutil

import pytest
from synth import RATE, write_grooves

from musicality import LiveTracker, MusicalityError
from musicality.demo import groove
from musicality.evaluation import evaluate
from musicality.live import replay
from musicality.model_file import DEFAULT_MODEL


def test_evaluate_scores_live_tracking(tmp_path):
    write_grooves(tmp_path / "set", [120])
    mine = f"live:{shutil.copy(DEFAULT_MODEL, tmp_path / 'mine.onnx')}"
    systems = evaluate(tmp_path / "set", ["live", mine, "default"], trim=False).systems
    live, again, offline = (systems[name]["mean"]["beat_f"] for name in ("live", mine, "default"))
    assert 0.8 < live == again < offline  # It misses the beats before it locks.
    with pytest.raises(MusicalityError, match="missing"):
        evaluate(tmp_path / "set", "live:missing.onnx")


@pytest.mark.parametrize(("block_seconds", "all_in_time"), [(0.02, True), (1.0, False)])
def test_a_beat_that_is_announced_late_is_not_scored(monkeypatch, block_seconds, all_in_time):
    monkeypatch.setattr(replay, "BLOCK_SECONDS", block_seconds)
    samples = groove(137, 5)[0]
    announced = [beat.time for beat in LiveTracker(RATE).feed(samples)]
    scored = replay.replay([(samples[None], RATE)]).beats.tolist()
    assert scored == announced if all_in_time else len(scored) < len(announced) / 2
