import copy

import numpy as np
import pytest

from musicality import Rhythm
from musicality.rhythm.bars import bar_lengths


def test_a_rhythm_and_its_copies_cannot_be_changed():
    source = np.array([0.5, 1.0])
    rhythm = Rhythm(source, [4, 1])
    source[0] = 0
    assert rhythm.beats[0] == 0.5
    for each in (rhythm, copy.deepcopy(rhythm)):
        with pytest.raises(ValueError, match="read-only"):
            each.positions[0] = 1
        with pytest.raises(AttributeError):
            each.confidence = 1


def test_events_give_positions_or_counts():
    rhythm = Rhythm([1, 2, 3], [0, 4, 1], [0, 4, 5])
    assert [event["beat_in_bar"] for event in rhythm.events()] == [None, 4, 1]
    assert rhythm.events(8)[2] == {"time": 3.0, "beat_in_bar": 5}
    assert rhythm.downbeats.tolist() == [3.0]


def test_tempo_sees_through_frame_rounding_and_a_pause():
    run = np.arange(100) * 60 / 127.35
    beats = np.round(np.concatenate([run, run + 61.23]) * 50) / 50
    assert Rhythm(beats).tempo == pytest.approx(127.35, abs=0.01)
    assert Rhythm([1.0]).tempo is None


@pytest.mark.parametrize(
    "arguments",
    [([2, 1],), ([1, np.nan],), ([1, 2], [1]), ([1], [-1]), ([1], [1.5]), ([1], [1], [1], 2)],
)
def test_inconsistent_values_are_refused(arguments):
    with pytest.raises(ValueError, match="must"):
        Rhythm(*arguments)


def test_bar_lengths_with_a_pickup_a_short_bar_and_a_cut_ending():
    assert bar_lengths(np.array([0, 4, 1, 2, 1, 2, 3, 1])).tolist() == [0, 4, 2, 2, 3, 3, 3, 3]
