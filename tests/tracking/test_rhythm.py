import copy
import json

import numpy as np
import pytest

from musicality import Hints, MusicalityError, Rhythm, Section
from musicality.rhythm import Doubt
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


@pytest.mark.parametrize(
    ("positions", "meter"),
    [
        ([3, 1, 2, 3, 1, 2, 3, 1], 3),
        ([1, 2, 3, 4, 1, 2, 1, 2, 3, 4], 4),
        ([0, 0], None),
        ([], None),
    ],
)
def test_meter_is_the_prevailing_length_of_a_bar(positions, meter):
    assert Rhythm(np.arange(len(positions)), positions).meter == meter


def test_the_round_trip_through_json_loses_nothing():
    sections = [Section(0.1, 2 / 3, "A", 1, -3.25), Section(2 / 3, 1.7, 'B "é"', 2, 0.5)]
    every_hint = Hints(
        exact_bpm=127.35, meter=3, beats=[0.4], downbeats=[0.1], count_ones=[1], sections=sections
    )
    doubts = [
        Doubt(0.1, 1 / 3, "phase", every_hint),
        Doubt(0.5, 1.5, "level", Hints(bpm=70, steady=True)),
        Doubt(0, 1, "tempo", Hints(min_bpm=60, max_bpm=90)),
    ]
    full = Rhythm(
        np.arange(1, 5) / 3, [0, 1, 2, 3], [0, 4, 5, 6], 0.1, doubts=doubts, sections=sections
    )
    for rhythm in (full, Rhythm(), Rhythm([1.0], confidence=0)):
        assert Rhythm.from_dict(json.loads(json.dumps(rhythm.to_dict()))) == rhythm
    assert full != full.replace(doubts=doubts[::-1])
    assert full != full.replace(sections=sections[:1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({}, "beats"),
        ({"beats": [1], "version": 99}, "newer"),
        ({"beats": [1], "doubts": [1]}, "not a"),
    ],
)
def test_a_dict_that_is_no_rhythm_is_refused(content, cause):
    with pytest.raises(MusicalityError, match=cause):
        Rhythm.from_dict(content)
