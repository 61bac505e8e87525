"""Odd meters, extreme tempi and lone players, in sounds that training does not use."""

import numpy as np
import pytest
from synth import RATE, drums, hiss, place, rhythm_of, silence, tone

from musicality.metrics.f_measure import beat_f_measure

ROOTS = (55, 43.65, 65.41, 49)


@pytest.mark.parametrize("eighths_a_minute", [200, 240, 280])
def test_seven_eight_has_every_bar_line(tracker, eighths_a_minute):
    bar = {"kick": [0, 8], "snare": [4, 12], "hat": range(0, 14, 2), "bass": [0, 4, 8]}
    samples = drums([bar] * 20, eighths_a_minute / 2, chords=True, sixteenths=14)
    bar_lines = np.arange(20) * 7 * 60 / eighths_a_minute
    np.testing.assert_allclose(tracker(samples, RATE).downbeats, bar_lines, atol=0.04)


@pytest.mark.parametrize("bpm", [200, 240, 280])
def test_hardcore_is_not_halved(tracker, bpm):
    between = [2, 6, 10, 14]
    kicks = np.tanh(8 * drums([{"kick": [0, 4, 8, 12]}] * 32, bpm))
    samples = 0.5 * kicks + 0.6 * drums([{"bass": between, "open hat": between}] * 32, bpm)
    found = tracker(samples, RATE)
    assert found.tempo == pytest.approx(bpm, abs=0.1)
    assert beat_f_measure(rhythm_of([4] * 32, bpm, 0).beats, found.beats, 0.04) > 0.98


@pytest.mark.parametrize("bpm", [108, 120, 142])
def test_medium_swing_under_a_double_time_solo_has_the_basss_tempo(tracker, bpm):
    random, beats, period = np.random.default_rng(bpm), rhythm_of([4] * 16, bpm).beats, 60 / bpm
    samples = silence(beats[-1] + 1)
    for number, beat in enumerate(beats):
        hertz = ROOTS[number // 4 % 4] * (1, 1.125, 1.25, 1.5)[number % 4]
        place(samples, [beat], 0.5 * tone(hertz * np.arange(1, 4), 0.95 * period, 0.3))
        place(samples, [beat, beat + period * 2 / 3][: 1 + number % 2], 0.02 * hiss(0.4, 0.12))
        for start in beat + period * np.arange(4 * (number % 16 < 12)) / 4:
            hertz = 8 * ROOTS[number // 4 % 4] * random.choice([0.75, 1, 1.125, 1.25, 1.5])
            place(samples, [start + 0.015], 0.2 * tone(hertz * np.arange(1, 6), period / 4, 1))
    assert tracker(samples, RATE).tempo == pytest.approx(bpm, rel=0.01)


@pytest.mark.parametrize("bpm", [112, 126, 138])
def test_a_lone_guitars_eighths_are_not_taken_for_sixteenths(tracker, bpm):
    samples = silence(16 * 240 / bpm + 2)
    for eighth in range(16 * 8):
        hertz = 2 * ROOTS[eighth // 8 % 4] * (1, 1.5, 2, 2.5, 3, 2.5, 2, 1.5)[eighth % 8]
        string = sum(tone(n * hertz, 1.2, 0.7 / n) / n for n in range(1, 9))
        place(samples, [0.5 + eighth * 30 / bpm], 0.15 * string)
    assert tracker(samples, RATE).tempo == pytest.approx(bpm, rel=0.01)
