import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synth import curve

from musicality.postprocess import label_bar_position, pick_peaks


@pytest.mark.parametrize(
    ("probs", "peaks"),
    [
        ([], []),
        ([0.9], [0]),
        ([0, 0.5, 0], []),
        ([0, 1, 1, 1, 0], [2]),
        ([0, 0.7, 0.7, 0.9, 0], [3]),
        ([0.9, 0, 0, 0, 0.8], [0, 4]),
        ([0.8, 0, 0, 0.9], [3]),
        ([0.8, 0, 0, 0.8], [0]),
        ([0.9, 0, 0, 0.8, 0, 0, 0.7], [0, 6]),
    ],
)
def test_worked_peaks(probs, peaks):
    assert pick_peaks(probs).tolist() == peaks


@given(st.lists(st.sampled_from([0, 0.3, 0.6, 0.8, 1]), min_size=1, max_size=60), st.integers(0, 8))
def test_peaks_are_apart_above_the_threshold_and_include_the_highest(probs, distance):
    peaks = pick_peaks(probs, 0.5, distance)
    heights = np.array(probs, float)[peaks]
    assert (np.diff(peaks) >= max(distance, 1)).all()
    assert (heights > 0.5).all()
    assert heights.max(initial=0.5) == max(*probs, 0.5)


@pytest.mark.parametrize("size", [4, 8])
def test_the_count_runs_on_from_each_vote(size):
    beats = np.arange(1, 13) / 2
    labels = label_bar_position(beats, curve([1.5], 7), curve([4.0], 7), 50, group_size=size)
    assert labels == [None, None, *(n % size + 1 for n in range(5)), size, 1, 2, 3, 4]


def test_the_stronger_curve_wins():
    assert label_bar_position([1], curve([1], 2, height=0.6), curve([1], 2), 50) == [4]
    assert label_bar_position([1], curve([1], 2), curve([1], 2, height=0.6), 50) == [1]
