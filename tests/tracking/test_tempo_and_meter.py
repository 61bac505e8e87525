"""Ranges and hints at another level than is heard, drifting clicks, endings and loops."""

from itertools import combinations

import numpy as np
import pytest
from synth import RATE, assert_same, drums, place, rhythm_of, silence, tone

from musicality import Hints, Tracker
from musicality.demo import groove, play

HALF_TIME = {"kick": [0], "snare": [8], "hat": range(0, 16, 4), "bass": [0]}
ROCK = {"kick": [0, 8, 10], "snare": [4, 12], "hat": range(0, 16, 2)}


@pytest.fixture(scope="module")
def heard_at_82(tracker):
    activations = tracker.activations(drums([HALF_TIME] * 48, 164, chords=True), RATE)
    assert tracker.decode(activations).tempo == pytest.approx(82)
    return activations


def is_even(rhythm):
    return np.ptp(np.diff(rhythm.beats)) < 1e-9


def test_a_tempo_just_under_the_range_is_doubled(heard_at_82):
    found = Tracker(min_bpm=85, max_bpm=175).decode(heard_at_82)
    assert found.tempo == pytest.approx(164)
    assert is_even(found)


def test_a_tempo_just_over_the_range_is_halved():
    found = Tracker(min_bpm=78, max_bpm=155)(groove(156, 32)[0], RATE)
    assert found.tempo == pytest.approx(78)
    assert is_even(found)


def test_a_true_hint_does_not_lower_the_confidence(tracker, heard_at_82):
    hinted = tracker.decode(heard_at_82, Hints(bpm=164))
    assert hinted.confidence >= tracker.decode(heard_at_82).confidence - 0.01
    assert "level" not in [doubt.kind for doubt in hinted.doubts]


def test_a_song_that_is_half_in_half_time_names_its_other_level(tracker):
    found = tracker(drums([ROCK] * 16 + [HALF_TIME] * 20, 160, chords=True), RATE)
    (doubt,) = (doubt for doubt in found.doubts if doubt.kind == "level")
    assert {round(found.tempo), int(doubt.alternative.split()[1])} == {80, 160}


def test_doubts_do_not_overlap(tracker):
    bpms = 120 * np.exp(np.random.default_rng(1).normal(0, 0.18, 126))
    doubts = tracker(play(rhythm_of([4] * 15 + [3] * 2 + [4] * 15, bpms), RATE), RATE).doubts
    assert len(doubts) > 1
    assert all(a.end <= b.start or b.end <= a.start for a, b in combinations(doubts, 2))


def test_a_vinyl_rip_is_followed_and_stays_steady(tracker):
    truth = rhythm_of([4] * 62, 124 * np.linspace(1, 1.003, 248))
    found = tracker(play(truth, RATE), RATE)
    assert_same(found, truth, tolerance=0.025)
    assert np.abs(np.diff(found.beats, 2)).max() < 0.001


@pytest.mark.parametrize("seconds", [30, 60])
def test_a_wandering_speed_keeps_the_beat_through_a_passage_on_the_off_beat(tracker, seconds):
    pushed = {"kick": [2, 10, 12], "snare": [6, 14], "hat": range(0, 16, 2)}
    samples = drums([ROCK] * 24 + [pushed] * 12 + [ROCK] * 24, 140)
    time = np.arange(len(samples)) / RATE

    def warped(at):
        return at + 0.003 * seconds / (2 * np.pi) * np.sin(2 * np.pi * at / seconds)

    found = tracker(np.interp(time, warped(time), samples), RATE)
    np.testing.assert_allclose(found.beats, warped(rhythm_of([4] * 60, 140, 0).beats), atol=0.025)


@pytest.mark.parametrize(("outer", "middle"), [(174, 116), (128, 85.3)])
def test_a_middle_at_two_thirds_of_the_tempo_has_its_own(tracker, outer, middle):
    truth = rhythm_of([4] * 64, np.repeat([outer, middle, outer], [96, 64, 96]))
    assert_same(tracker(play(truth, RATE), RATE), truth)


def test_beats_run_to_the_end_of_a_fade_out(tracker):
    truth = rhythm_of([4] * 30, 120 + 2 * np.sin(np.arange(120) / 9))
    samples = play(truth, RATE)
    decibels = np.interp(np.arange(len(samples)) / RATE, [40, 60], [0, -60])
    assert_same(tracker(samples * 10 ** (decibels / 20), RATE), truth)


@pytest.mark.parametrize("bars", [2, 4])
@pytest.mark.parametrize("name", ["bpm", "exact_bpm"])
def test_a_syncopated_loop_with_its_tempo_and_downbeat_has_every_beat(tracker, name, bars):
    samples = silence(bars * 4 * 60 / 124)
    steps = (16 * np.arange(bars)[:, None] + [0, 3, 6, 10, 13]).ravel()
    for step, hertz in zip(steps, np.resize([220, 262, 330, 294], len(steps)), strict=True):
        place(samples, [step * 15 / 124], 0.4 * tone([hertz, 2 * hertz, 3 * hertz], 0.2, 0.1))
    found = tracker(samples, RATE, hints=Hints(downbeats=[0], **{name: 124}))
    assert_same(found, rhythm_of([4] * bars, 124, start=0))


@pytest.mark.parametrize("bpm", [92, 100, 118, 135, 150])
@pytest.mark.parametrize("snare", [[4, 12], []], ids=["backbeat", "no snare"])
def test_a_drum_loop_is_in_bars_of_four(tracker, bpm, snare):
    # With no snare, the two halves of a bar sound alike, and only the user knows where it starts.
    hints = Hints(loop=not snare)
    found = tracker(drums([ROCK | {"snare": snare}] * 4, bpm), RATE, hints=hints)
    assert_same(found, rhythm_of([4] * 4, bpm, start=0))


@pytest.mark.parametrize("bpm", [96, 120, 128])
def test_a_30_s_preview_that_is_cut_on_an_off_beat_is_no_loop(tracker, bpm):
    cut = round(5.5 * 60 / bpm * RATE)
    found = tracker(drums([ROCK] * 20, bpm, chords=True)[cut : cut + 30 * RATE], RATE)
    np.testing.assert_allclose(found.beats[:8], (np.arange(8) + 0.5) * 60 / bpm, atol=0.03)
