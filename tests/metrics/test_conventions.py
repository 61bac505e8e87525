"""What holds for every metric."""

import copy
import subprocess
import sys

import numpy as np
import pytest

from musicality import MusicalityError
from musicality.metrics.confusion import confusion_half_cycle_rate
from musicality.metrics.f_measure import beat_f_measure, downbeat_f_measures
from musicality.metrics.position_accuracy import position_accuracy

pytestmark = pytest.mark.filterwarnings("error")
bar_metrics = pytest.mark.parametrize(
    "metric", [downbeat_f_measures, confusion_half_cycle_rate, position_accuracy]
)
TIMES = [6.0, 6.5, 7.0, 7.5, 8.0, 8.5]
POSITIONS = [1, 2, 3, 4, 1, 2]


def predictions(shift=0):
    labels = [1, 2, 1, 4, 3, None]
    return [{"time": t + shift, "beat_in_bar": n} for t, n in zip(TIMES, labels, strict=True)]


@bar_metrics
def test_any_array_like_in_any_order_and_inputs_stay_as_they_were(metric):
    times, positions, guesses = np.array(TIMES[::-1]), tuple(POSITIONS[::-1]), predictions()[::-1]
    untouched = copy.deepcopy(guesses)
    assert metric(times, positions, guesses) == metric(TIMES, POSITIONS, predictions())
    assert (times.tolist(), guesses) == (TIMES[::-1], untouched)


@bar_metrics
def test_empty_input_is_quiet(metric):
    nothing = (0, 0) if metric is downbeat_f_measures else None
    assert metric([], [], []) == metric([], [], predictions()) == nothing
    assert metric(TIMES, POSITIONS, []) == nothing


@bar_metrics
def test_no_limit_at_thirty_thousand(metric):
    late = metric(np.add(TIMES, 1e6), POSITIONS, predictions(1e6))
    assert late == metric(TIMES, POSITIONS, predictions())


@bar_metrics
@pytest.mark.parametrize(
    "bad",
    [
        {"ref_times": [np.nan, *TIMES[1:]]},
        {"ref_times": [TIMES]},
        {"ref_positions": POSITIONS[1:]},
        {"ref_positions": [1.5, *POSITIONS[1:]]},
        {"pred_events": [{"time": np.nan, "beat_in_bar": None}]},
        {"pred_events": [6.0]},
        {"tolerance": -0.01},
        {"tolerance": np.nan},
        {"group_size": 0},
    ],
)
def test_a_bad_argument_is_named(metric, bad):
    good = {"ref_times": TIMES, "ref_positions": POSITIONS, "pred_events": predictions()}
    with pytest.raises(ValueError, match=next(iter(bad))) as caught:
        metric(**good | bad)
    assert isinstance(caught.value, MusicalityError)


@pytest.mark.parametrize(
    "bad", [{"ref_times": [np.nan]}, {"est_times": [np.nan]}, {"tolerance": -1}]
)
def test_beat_f_names_a_bad_argument_even_beside_an_empty_side(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        beat_f_measure(**{"ref_times": [], "est_times": []} | bad)


def test_beat_f_on_empty_and_very_late_events():
    assert beat_f_measure([], TIMES) == beat_f_measure(TIMES, []) == 0
    assert beat_f_measure([40_000, 40_001], range(40_000, 40_002)) == 1


def test_every_module_imports_without_pytorch():
    program = """
import importlib, pkgutil, sys
sys.modules["torch"] = None
import musicality.metrics as metrics
for module in pkgutil.iter_modules(metrics.__path__):
    imported = importlib.import_module(f"musicality.metrics.{module.name}")
    assert getattr(metrics, module.name) is imported
metrics.frame_accuracy.frame_accuracy([[1]], [[1]])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "needs the 'train' extra" in result.stderr.splitlines()[-1]
