"""Music whose loudest pattern is not its beat, in sounds that training does not use."""

import shutil
import subprocess

import numpy as np
import pytest
from synth import RATE, assert_same, drums, place, rhythm_of, silence, tone

from musicality.audio import read_mono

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


def assert_on(found, times, tolerance=0.05):
    """Nearly each of `times` has a beat, and nearly each beat is on one of them."""
    distances = np.abs(found.beats[:, None] - times)
    assert np.mean(distances.min(axis=0, initial=1) < tolerance) >= 0.9
    assert np.mean(distances.min(axis=1) < tolerance) >= 0.9


def pluck(hertz, seconds):
    return sum(tone(n * hertz, seconds, seconds / (1 + n)) / n for n in (1, 2, 3, 5))


@pytest.mark.parametrize("bpm", [50, 55, 61, 66])
@pytest.mark.parametrize("weak", [0.5, 0.7])
def test_broken_triads_in_twelve_eight_have_the_beat_or_its_eighths(tracker, bpm, weak):
    eighths = 0.3 + np.arange(8 * 12) * 20 / bpm
    samples = silence(eighths[-1] + 1)
    for number, time in enumerate(eighths):
        root = (220, 174.6, 261.6, 196)[number // 12 % 4]
        note = pluck(root * (1, 1.26, 1.5)[number % 3], 0.9)
        place(samples, [time], 0.3 * note * (weak if number % 3 else 1))
    found = tracker(samples, RATE)
    assert_on(found, eighths if found.tempo > 2 * bpm else eighths[::3])


@pytest.mark.parametrize("bpm", [60, 67, 75, 83, 90])
def test_six_eight_before_four_four_has_its_snare_on_a_beat(tracker, bpm):
    six = {"kick": [0], "snare": [6], "hat": range(0, 12, 2), "bass": [0]}
    four = {"kick": [0, 8], "snare": [4, 12], "hat": EIGHTHS, "bass": [0]}
    first = drums([six] * 16, 1.5 * bpm, chords=True, sixteenths=12)
    found = tracker(np.concatenate([first, drums([four] * 16, 1.5 * bpm, chords=True)]), RATE)
    snares = np.r_[6 + 12 * np.arange(16), 16 * 12 + 4 + 8 * np.arange(32)] * 10 / bpm
    assert np.sum(np.abs(found.beats[:, None] - snares).min(axis=0) > 0.04) <= 1


@pytest.mark.parametrize("bpm", [84, 88, 93])
@pytest.mark.parametrize(
    "lead", [range(0, 16, 2), [0, 3, 6, 8, 10, 12, 14]], ids=["even", "uneven"]
)
def test_reggaeton_with_a_lead_and_no_hats_is_not_doubled(tracker, bpm, lead):
    samples = drums([{"kick": BEATS, "snare": [3, 6, 11, 14], "bass": [0, 8]}] * 12, bpm)
    times = (16 * np.arange(12)[:, None] + lead).ravel() * 15 / bpm
    for time, hertz in zip(times, np.resize([440, 523, 659, 587, 523], len(times)), strict=True):
        place(samples, [time], 0.2 * pluck(hertz, 0.3))
    assert_on(tracker(samples, RATE), truth(12, bpm).beats)


@pytest.mark.parametrize("wave_seconds", [3.3, 5, 8])
@pytest.mark.parametrize("slope", [0.5, 1])
def test_surf_before_a_song_has_no_beats(tracker, wave_seconds, slope):
    song = drums([{"kick": [0, 8], "snare": [4, 12], "hat": EIGHTHS, "bass": [0]}] * 16, 112, True)
    spectrum = np.fft.rfft(np.random.default_rng(2).standard_normal(20 * RATE))
    surf = np.fft.irfft(spectrum / (np.arange(len(spectrum)) + 400) ** slope)
    surf *= 0.15 + np.sin(np.pi * np.arange(len(surf)) / RATE / wave_seconds) ** 2
    surf *= song.std() / surf.std() * 10 ** (-10 / 20)
    found = tracker(np.concatenate([surf, song], dtype=np.float32), RATE)
    assert_same(found, truth(16, 112, start=20))


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs the espeak-ng program")
@pytest.mark.parametrize(("bpm", "to_a_beat"), [(86, 2), (97, 2), (104, 1), (124, 1)])
def test_syllables_rapped_on_a_grid_have_the_grid(tracker, tmp_path, bpm, to_a_beat):
    words = []
    for word in "take back the top down beat kid get paid good day keep time big talk".split():
        voice = ["-v", "en-gb-scotland+m7", "-s", "240"]
        subprocess.run(["espeak-ng", *voice, "-w", tmp_path / "word.wav", word], check=True)
        words.append(np.trim_zeros(read_mono(tmp_path / "word.wav")))
    times = 0.5 + np.arange(48 * to_a_beat) * 60 / bpm / to_a_beat
    samples, random = silence(times[-1] + 1), np.random.default_rng(0)
    for number, time in enumerate(times):
        place(samples, [time], words[random.integers(15)] * (0.6 if number % to_a_beat else 1))
    found = tracker(samples, RATE)
    # The beat of a syllable is at its vowel, a little after its start.
    assert_on(found, 0.03 + (times if found.tempo > 1.5 * bpm else times[::to_a_beat]), 0.07)
