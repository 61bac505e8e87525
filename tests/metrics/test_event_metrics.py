"""The four metrics over events: worked examples, mir_eval, and failures that tell them apart."""

import json

import mir_eval
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from musicality.metrics.confusion import confusion_half_cycle_rate
from musicality.metrics.f_measure import beat_f_measure, downbeat_f_measures
from musicality.metrics.position_accuracy import position_accuracy

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
both_groups = pytest.mark.parametrize("size", [4, 8])
TIMES = 5 + 0.5 * np.arange(32)


def events(times, labels):
    return [{"time": t, "beat_in_bar": label} for t, label in zip(times, labels, strict=True)]


def cycle(size, shift=0):
    return (np.arange(len(TIMES)) + shift) % size + 1


def bar_scores(size, labels):
    arguments = TIMES, cycle(size), events(TIMES, labels)
    return (
        downbeat_f_measures(*arguments, group_size=size),
        confusion_half_cycle_rate(*arguments, group_size=size),
        position_accuracy(*arguments, group_size=size),
    )


def test_beat_f_worked_example():
    # Two hits: precision 2/3, recall 2/4.
    assert beat_f_measure([5, 6, 7, 8], [5.05, 6.2, 8]) == pytest.approx(4 / 7)


def test_one_prediction_cannot_hit_two_beats():
    assert beat_f_measure([6.0, 6.1], [6.05]) == pytest.approx(2 / 3)


def test_trimming_drops_what_is_before_five_seconds_and_keeps_five():
    assert beat_f_measure([1, 2, 5.0], [3, 4.999, 5.0]) == 1
    assert beat_f_measure([1, 2], [1, 2]) == 0
    assert beat_f_measure([1, 2], [1, 2], trim=False) == 1
    short = [1, 2], [1, 4], events([1, 2], [1, 4])
    assert downbeat_f_measures(*short) == (0, 0)
    assert downbeat_f_measures(*short, trim=False) == (1, 1)


grid_times = st.lists(st.integers(500, 800), min_size=1, max_size=40).map(
    lambda ticks: np.sort(ticks) / 100
)


@seeded
@given(grid_times, grid_times, st.sampled_from([0.0, 0.02, 0.07, 0.3]))
def test_beat_f_equals_mir_eval(reference, estimate, tolerance):
    expected = mir_eval.beat.f_measure(reference, estimate, tolerance)
    assert beat_f_measure(reference[::-1], estimate[::-1], tolerance) == expected


@both_groups
def test_perfect_labels(size):
    f_measures, rate, accuracy = bar_scores(size, cycle(size))
    assert (f_measures, rate) == ((1, 1), 0)
    assert accuracy == {
        "n_matched": 32,
        "histogram": [32] + [0] * (size - 1),
        "modal_offset": 0,
        "position_acc": 1,
        "position_acc_best_offset": 1,
        "anchor_error": 0,
    }
    assert json.loads(json.dumps(accuracy)) == accuracy


@both_groups
def test_half_cycle_swap_held_throughout(size):
    f_measures, rate, accuracy = bar_scores(size, cycle(size, size // 2))
    assert (f_measures, rate) == ((0, 0), 1)
    assert accuracy["modal_offset"] == size // 2
    assert (accuracy["position_acc"], accuracy["position_acc_best_offset"]) == (0, 1)
    assert accuracy["anchor_error"] == 1


@both_groups
def test_flip_halfway(size):
    labels = np.concatenate([cycle(size)[:16], cycle(size, size // 2)[16:]])
    f_measures, rate, accuracy = bar_scores(size, labels)
    assert (f_measures, rate) == ((0.5, 0.5), 0.5)
    assert accuracy["modal_offset"] == 0, "the lowest offset wins a tie"
    assert (accuracy["position_acc_best_offset"], accuracy["anchor_error"]) == (0.5, 0)


@both_groups
def test_only_position_accuracy_sees_a_two_labelled_three(size):
    f_measures, rate, accuracy = bar_scores(size, np.where(cycle(size) == 2, 3, cycle(size)))
    assert (f_measures, rate) == ((1, 1), 0)
    assert accuracy["position_acc"] == 1 - 1 / size
    assert accuracy["histogram"][1] == 32 // size


@both_groups
def test_half_cycle_rate_is_blind_to_off_by_one(size):
    _, rate, accuracy = bar_scores(size, cycle(size, 1))
    assert rate is None
    assert accuracy["modal_offset"] == 1


@both_groups
def test_unresolved_labels_score_nothing(size):
    assert bar_scores(size, [None] * 32) == ((0, 0), None, None)


def test_nearest_prediction_is_chosen_before_its_label_is_read():
    near_is_unlabelled = events([1.01, 1.03], [None, 1])
    assert position_accuracy([1.0], [1], near_is_unlabelled) is None
    assert confusion_half_cycle_rate([1.0], [1], near_is_unlabelled) is None
    assert confusion_half_cycle_rate([1.0], [1], events([1.01, 1.03], [2, 3])) is None


@pytest.mark.parametrize(("early", "time", "late"), [(0.9375, 1, 1.0625), (0.28, 0.3, 0.32)])
def test_a_tie_goes_to_the_earlier_prediction(early, time, late):
    assert position_accuracy([time], [1], events([late, early], [1, 2]))["modal_offset"] == 1


@pytest.mark.parametrize(("time", "inside"), [(1.07, True), (0.93, True), (1.0701, False)])
def test_the_window_is_inclusive(time, inside):
    assert (position_accuracy([1.0], [1], events([time], [1])) is not None) == inside


def test_unknown_reference_positions_are_skipped():
    result = position_accuracy([1, 2, 3], [0, 2, None], events([1, 2, 3], [4, 2, 3]))
    assert (result["n_matched"], result["position_acc"]) == (1, 1)


def test_an_odd_group_has_no_half():
    with pytest.raises(ValueError, match="group_size"):
        confusion_half_cycle_rate([], [], [], group_size=3)


@st.composite
def labelled_pairs(draw):
    size = draw(st.sampled_from([3, 4, 8]))
    times = st.integers(0, 200).map(lambda tick: tick / 32)
    beats = st.dictionaries(times, st.integers(0, size), max_size=30)
    return size, draw(beats), draw(beats)


def score(size, reference, predicted):
    guesses = events(predicted, [label or None for label in predicted.values()])
    return position_accuracy([*reference], [*reference.values()], guesses, group_size=size)


@seeded
@given(labelled_pairs())
def test_histogram_equals_a_count_made_beat_by_beat(pair):
    size, reference, predicted = pair
    expected = [0] * size
    for time, position in reference.items():
        closest = min(sorted(predicted), key=lambda other: abs(other - time), default=np.inf)
        if position and abs(closest - time) <= 0.07 and predicted[closest]:
            expected[(predicted[closest] - position) % size] += 1
    result = score(*pair)
    if not any(expected):
        assert result is None
        return
    assert result["histogram"] == expected
    assert sum(result["histogram"]) == result["n_matched"]
    assert result["anchor_error"] >= 0


@seeded
@given(labelled_pairs(), st.integers(1, 7))
def test_rotating_every_label_rotates_the_histogram(pair, turn):
    size, reference, predicted = pair
    rotated = {time: label and (label - 1 + turn) % size + 1 for time, label in predicted.items()}
    before, after = score(*pair), score(size, reference, rotated)
    assert (before is None) == (after is None)
    if before:
        assert after["histogram"] == np.roll(before["histogram"], turn).tolist()
        assert after["position_acc_best_offset"] == before["position_acc_best_offset"]
