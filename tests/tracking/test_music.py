"""Music that trips trackers up."""

import shutil
import subprocess

import numpy as np
import pytest
from synth import RATE, assert_same, clicks, hiss, place, rhythm_of, silence, tone

from musicality import Rhythm
from musicality.demo import groove, play
from musicality.metrics.f_measure import beat_f_measure


@pytest.mark.parametrize(
    "samples",
    [
        silence(20),
        np.random.default_rng(0).normal(0, 0.1, 20 * RATE),
        tone([220, 277.2, 329.6], 20, decay=1e9),
        np.concatenate([silence(3), tone([130.8, 261.6, 311.1, 392], 12, decay=8)]),
    ],
    ids=["silence", "noise", "held chord", "struck chord"],
)
def test_sound_with_no_beat_gives_none(tracker, samples):
    found = tracker(samples, RATE)
    assert len(found.beats) == 0
    assert found.tempo is None


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs the espeak-ng program")
def test_speech_has_no_beat(tracker, tmp_path):
    text = (
        "The ferry leaves at a quarter past nine, unless the harbour is frozen. Passengers with "
        "bicycles should wait beside the green gate. We are sorry that the kitchen is closed this "
        "week, but tea and sandwiches are sold on the upper deck."
    )
    subprocess.run(["espeak-ng", "-w", tmp_path / "speech.wav", text], check=True)
    assert len(tracker(tmp_path / "speech.wav").beats) == 0


def test_no_beats_in_a_silent_opening(tracker):
    truth = rhythm_of([4] * 10, 112, start=10)
    assert_same(tracker(play(truth, RATE), RATE), truth)


def test_no_beats_in_a_silent_break(tracker):
    half, rhythm = groove(120, bars=8)
    again = rhythm.beats + len(half) / RATE + 12
    truth = Rhythm([*rhythm.beats, *again], np.tile(rhythm.positions, 2))
    assert_same(tracker(np.concatenate([half, silence(12), half]), RATE), truth)


@pytest.mark.parametrize("first", [0, 0.5])
def test_the_first_and_last_of_eight_clicks_are_kept(tracker, first):
    times = first + 0.6 * np.arange(8)
    assert_same(tracker(clicks(times), RATE), Rhythm(times), positions=False)


@pytest.mark.parametrize("bpm", [88, 101.5, 117.3, 128, 174])
def test_a_loop_has_no_beat_at_its_very_end(tracker, bpm):
    truth = rhythm_of([4] * 4, bpm, start=0)
    assert_same(tracker(play(truth, RATE), RATE), truth)


def test_beats_are_neither_early_nor_late(tracker):
    truth = rhythm_of([4] * 10, 117.3)
    for samples in (clicks(truth.beats), play(truth, RATE)):
        assert abs(np.median(tracker(samples, RATE).beats - truth.beats)) < 0.005


@pytest.mark.parametrize("bpm", [124.0, 127.35])
def test_tempo_is_exact(tracker, bpm):
    assert tracker(groove(bpm, bars=62)[0], RATE).tempo == pytest.approx(bpm, abs=0.02)


@pytest.mark.parametrize("bpm", [70, 100, 140, 180])
def test_a_rock_groove_is_in_four_at_its_own_tempo(tracker, bpm):
    samples, truth = groove(bpm, bars=12)
    assert_same(tracker(samples, RATE), truth)


def test_fast_swing_is_not_halved(tracker):
    beats = rhythm_of([4] * 24, 240).beats
    samples = place(silence(25), beats, 0.1 * hiss(0.4, 0.1))
    place(samples, beats[1::2] + 0.25 * 2 / 3, 0.06 * hiss(0.3, 0.08))
    place(samples, beats[1::2], 0.1 * hiss(0.05, 0.01))
    walk = [36, 40, 43, 45, 41, 45, 48, 44, 43, 47, 50, 47, 48, 43, 40, 38]
    for index, beat in enumerate(beats):
        hertz = 440 * 2 ** ((walk[index % 16] - 69) / 12)
        place(samples, [beat], 0.6 * tone([hertz, 2 * hertz], 0.24, 0.2))
    assert tracker(samples, RATE).tempo == pytest.approx(240, abs=1)


def test_busier_hi_hats_do_not_double_the_tempo(tracker):
    samples, truth = groove(90, bars=16)
    place(samples, truth.beats[32:] + 1 / 3, 0.15 * hiss(0.08, 0.02))
    assert_same(tracker(samples, RATE), truth)


def test_loud_off_beat_chords_do_not_take_the_beat(tracker):
    samples, truth = groove(80, bars=12)
    place(samples, truth.beats + 0.375, 0.9 * tone([440, 523.3, 659.3, 880], 0.15, 0.08))
    assert_same(tracker(samples, RATE), truth)


@pytest.mark.parametrize(
    "bpms", [[150] * 76 + [200] * 100, np.linspace(80, 160, 120)], ids=["jump", "ramp"]
)
def test_a_change_of_tempo_is_followed(tracker, bpms):
    truth = rhythm_of([4] * (len(bpms) // 4), bpms)
    assert beat_f_measure(truth.beats, tracker(play(truth, RATE), RATE).beats, trim=False) > 0.98


def test_a_pickup_keeps_its_position(tracker):
    whole = rhythm_of([4] * 10, 120, start=-1.25)
    truth = Rhythm(whole.beats[3:], whole.positions[3:])
    assert_same(tracker(play(truth, RATE), RATE), truth)


@pytest.mark.parametrize(
    "bars", [[3] * 16, [5] * 10, [7] * 8, [4] * 8 + [2] + [4] * 8], ids=["3", "5", "7", "short bar"]
)
def test_meters(tracker, bars):
    truth = rhythm_of(bars, 120)
    assert_same(tracker(play(truth, RATE), RATE), truth)


@pytest.mark.parametrize("sections", [(8, 9, 8, 8), (8, 8, 9, 8)])
@pytest.mark.parametrize("cues", [["crash"], ["new part"], ["crash", "new part"]], ids=", ".join)
def test_counts_restart_after_a_section_of_nine_bars(tracker, sections, cues):
    pieces = []
    for number, bars in enumerate(sections):
        rhythm = rhythm_of([4] * bars, 120, start=0)
        piece = play(rhythm, RATE)
        if "crash" in cues:
            place(piece, [0], 0.15 * hiss(1.5, 0.5))
        if "new part" in cues and number % 2:
            place(piece, np.arange(bars * 8) / 4, 0.25 * tone([880, 1319, 1760], 0.2, 0.1))
        pieces.append(piece)
    counts = np.concatenate([np.arange(bars * 4) % 8 + 1 for bars in sections])
    assert tracker(np.concatenate([silence(0.5), *pieces]), RATE).counts.tolist() == counts.tolist()


def test_a_waltz_counts_to_six(tracker):
    assert tracker(groove(130, 16, 3)[0], RATE).counts.tolist() == [1, 2, 3, 4, 5, 6] * 8


def test_a_tracker_keeps_nothing_between_calls(tracker):
    first, second, third = (tracker(groove(bpm)[0], RATE) for bpm in (100, 140, 100))
    assert [round(rhythm.tempo) for rhythm in (first, second, third)] == [100, 140, 100]
    assert first == third


def test_confidence_falls_when_the_playing_is_erratic(tracker):
    erratic = rhythm_of([4] * 10, 120 * np.exp(np.random.default_rng(0).normal(0, 0.25, 40)))
    steady = tracker(groove(120, bars=10)[0], RATE).confidence
    assert 0 <= tracker(play(erratic, RATE), RATE).confidence < steady - 0.1 <= 0.9
