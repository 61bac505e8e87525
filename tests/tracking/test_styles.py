"""Dance music whose loudest pattern is not its beat, in sounds that training does not use."""

import numpy as np
import pytest
from synth import RATE, assert_same, drums, place, rhythm_of, silence, tone

BEATS, EIGHTHS = [0, 4, 8, 12], range(0, 16, 2)


def truth(bars, bpm, start=0):
    return rhythm_of([4] * bars, bpm, start)


@pytest.mark.parametrize("bpm", [88, 96, 105])
def test_reggaeton_is_not_doubled(tracker, bpm):
    dembow = {"kick": BEATS, "snare": [3, 6, 11, 14], "hat": EIGHTHS, "bass": [0, 8]}
    assert_same(tracker(drums([dembow] * 12, bpm, chords=True), RATE), truth(12, bpm))


@pytest.mark.parametrize("bpm", [138, 143, 148])
def test_trance_has_its_beats_on_the_kicks(tracker, bpm):
    rolling = [step for step in range(16) if step % 4]
    pattern = {"kick": BEATS, "bass": rolling, "open hat": [2, 6, 10, 14]}
    assert_same(tracker(drums([pattern] * 16, bpm), RATE), truth(16, bpm), positions=False)


@pytest.mark.parametrize("bpm", [60, 100, 140])
@pytest.mark.parametrize("first", [0, 2])
def test_a_metronomes_accent_is_the_one(tracker, bpm, first):
    beats = truth(8, bpm, start=0.4).beats
    accented = np.arange(32) % 4 == first
    samples = place(silence(beats[-1] + 0.4), beats[accented], 0.9 * tone(1500, 0.04, 0.01))
    place(samples, beats[~accented], 0.5 * tone(1000, 0.04, 0.01))
    found = tracker(samples, RATE)
    np.testing.assert_allclose(found.downbeats, beats[accented], atol=0.03)


def test_drum_and_bass_has_its_one_where_the_bass_changes(tracker):
    pattern = {"kick": [0, 10], "snare": [4, 12], "hat": EIGHTHS, "bass": [0]}
    cut = 2 * 60 / 174
    found = tracker(drums([pattern] * 20, 174)[round(cut * RATE) :], RATE)
    assert found.tempo == pytest.approx(174)
    np.testing.assert_allclose(found.downbeats + cut, truth(20, 174).downbeats[1:], atol=0.03)


@pytest.mark.parametrize("bpm", [92, 110, 126])
def test_a_drum_loop_is_numbered_from_one(tracker, bpm):
    pattern = {"kick": [0, 8, 10], "snare": [4, 12], "hat": EIGHTHS}
    assert_same(tracker(drums([pattern] * 4, bpm), RATE), truth(4, bpm))


def test_a_drumless_loop_has_its_beats(tracker):
    samples, loop = silence(16 * 60 / 128), truth(4, 128)
    for beat, hertz in zip(loop.beats, np.resize([220, 262, 330, 294, 196], 16), strict=True):
        place(samples, [beat], 0.4 * tone([hertz, 2 * hertz, 3 * hertz], 0.4, 0.3))
    assert_same(tracker(samples, RATE), loop, positions=False)
