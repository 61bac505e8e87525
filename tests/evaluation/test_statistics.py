"""Bootstrap intervals and paired differences."""

import json

import numpy as np
import pytest

from musicality.evaluation.scores import METRICS
from musicality.evaluation.statistics import compare, intervals, means

pytestmark = pytest.mark.filterwarnings("error")


def beat_f_table(values):
    table = np.full((len(values), len(METRICS)), np.nan)
    table[:, METRICS.index("beat_f")] = values
    return table


@pytest.mark.parametrize("tracks", [100, 900])
def test_the_interval_is_close_to_the_normal_one_and_repeats(tracks):
    values = np.random.default_rng(1).uniform(size=tracks)
    table = beat_f_table([*values, *[np.nan] * 50])
    half_width = 1.96 * values.std() / np.sqrt(tracks)
    expected = [values.mean() - half_width, values.mean() + half_width]
    assert intervals(table)["beat_f"] == pytest.approx(expected, abs=half_width / 8)
    assert intervals(table) == intervals(table)
    assert means(table)["n"]["beat_f"] == tracks


@pytest.mark.parametrize("values", [[], [0.5], [0.5, np.nan]])
def test_fewer_than_two_scores_have_no_interval(values):
    assert not any(intervals(beat_f_table(values)).values())


def test_pairing_finds_a_small_steady_gain_that_the_intervals_hide():
    values = np.random.default_rng(2).uniform(0, 0.9, size=40)
    before, after = beat_f_table(values), beat_f_table(values + np.tile([0.02, 0.02, 0, -0.01], 10))
    assert intervals(after)["beat_f"][0] < intervals(before)["beat_f"][1]
    result = compare(after, before)
    gain = result["beat_f"]
    assert gain["difference"] == pytest.approx(0.0075)
    assert (gain["clear"], gain["higher"], gain["lower"], gain["n"]) == (True, 20, 10, 40)
    assert result["cmlt"] is None
    assert not compare(before, before[::-1])["beat_f"]["clear"]


@pytest.mark.parametrize("tracks", [1, 2, 5])
def test_a_win_on_each_of_a_few_tracks_is_not_clear(save, steady, command, tracks):
    for number in range(tracks):
        save(f"ref/{number}.beats", steady())
        save(f"est/{number}.beats", steady(240, beats=128))
    (pair,) = json.loads(command("ref", "ref", "est", "--json").stdout)["comparisons"]
    result = pair["metrics"]["beat_f"]
    assert (result["higher"], result["clear"], result["too_few"]) == (tracks, False, True)
    printed = command("ref", "ref", "est").stdout
    assert "*" not in printed and (tracks == 1 or "too few tracks to tell" in printed)


def test_a_win_on_each_of_six_tracks_is_clear(save, steady, command):
    for number in range(6):
        save(f"ref/{number}.beats", steady())
        save(f"est/{number}.beats", steady(240, beats=128))
    (pair,) = json.loads(command("ref", "ref", "est", "--json").stdout)["comparisons"]
    assert pair["metrics"]["beat_f"]["clear"]
    assert "* the 95% interval leaves out 0" in command("ref", "ref", "est").stdout
