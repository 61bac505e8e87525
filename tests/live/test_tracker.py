import gc
import itertools
import shutil
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from synth import RATE, curve, drums, hiss, place, rhythm_of, silence, tone

from musicality import Activations, LiveTracker, MusicalityError
from musicality.audio import read_mono
from musicality.demo import groove, play
from musicality.live.follower import Follower
from musicality.live.pulse import Pulse
from musicality.model_file import Model
from musicality.network.heads import TEMPO_BPMS
from musicality.postprocess.constraints import Limits
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.grids import Grid


def feed(tracker, samples, sizes=(441,)):
    """The beats, and when each was announced."""
    beats, announced, start = [], [], 0
    for size in itertools.cycle(sizes):
        if start >= len(samples):
            return beats, np.array(announced)
        fresh = tracker.feed(samples[start : start + size])
        beats += fresh
        announced += [tracker.time] * len(fresh)
        start += size


def times(beats):
    return np.array([beat.time for beat in beats])


def assert_follows(beats, truth, start, stop=np.inf, positions=True):
    """Every true beat between the two times is there, and no other."""
    wanted = (truth.beats >= start) & (truth.beats <= stop)
    first, last = truth.beats[wanted][[0, -1]]
    found = [beat for beat in beats if first - 0.05 < beat.time < last + 0.05]
    np.testing.assert_allclose(times(found), truth.beats[wanted], atol=0.035, rtol=0)
    if positions:
        assert [beat.position for beat in found] == truth.positions[wanted].tolist()


@pytest.mark.parametrize(
    ("bpm", "meter", "rate"), [(120, 4, 44_100), (96, 4, 11_025), (150, 3, 48_000)]
)
def test_it_locks_within_four_seconds_and_announces_ahead(bpm, meter, rate):
    samples, truth = groove(bpm, 6 if meter == 4 else 12, meter, rate)
    beats, announced = feed(LiveTracker(rate), samples, [rate // 50])
    assert_follows(beats, truth, 4, positions=False)
    assert_follows(beats, truth, 8)
    assert (times(beats) - announced > 0.05)[times(beats) > 4].all()
    assert (beats[-1].meter, beats[-1].tempo) == (meter, pytest.approx(bpm, abs=0.5))
    assert beats[-1].confidence > 0.5
    assert all((beat.count - 1) % beat.meter + 1 == beat.position for beat in beats)
    assert max(beat.count for beat in beats) >= 2 * meter


def test_no_result_depends_on_the_blocks_or_on_later_sound():
    mono = groove(bars=4, sample_rate=44_100)[0]
    samples = np.column_stack([mono, -0.5 * mono])
    whole = LiveTracker(44_100).feed(samples)
    assert len(whole) > 8
    assert feed(LiveTracker(44_100), samples, [1, 0, 63, 882, 10_007])[0] == whole

    cut = 5 * 44_100 + 123
    changed = np.concatenate([samples[:cut], samples[cut:][::-1]])
    before = LiveTracker(44_100).feed(samples[:cut])
    after = LiveTracker(44_100).feed(changed)
    assert before == whole[: len(before)] == after[: len(before)]
    assert after != whole


def test_it_follows_a_new_song_within_six_seconds_on_a_smooth_clock():
    first = groove(100, 5)[0]
    second, truth = groove(137, 8)
    tracker = LiveTracker(RATE)
    beats = tracker.feed(np.concatenate([first, second]))
    truth = truth.replace(beats=truth.beats + len(first) / RATE)
    assert_follows(beats, truth, len(first) / RATE + 6)
    steps = np.diff(times(beats)) * [beat.tempo / 60 for beat in beats[1:]]
    assert steps.min() >= 0.5 and steps.max() <= 1.5


def test_it_follows_a_band_that_speeds_up():
    truth = rhythm_of([4] * 8, np.linspace(110, 125, 32))
    assert_follows(LiveTracker(RATE).feed(play(truth, RATE)), truth, 5, positions=False)


@pytest.mark.parametrize("bpm", [90, 140])
def test_it_holds_through_a_break_of_two_bars(bpm):
    samples, truth = groove(bpm, 10)
    start, stop = truth.downbeats[[5, 7]] - 0.01
    samples[round(start * RATE) : round(stop * RATE)] = 0
    beats = LiveTracker(RATE).feed(samples)
    assert_follows(beats, truth, start - 1)
    held = [beat for beat in beats if beat.time < stop][-1]
    assert held.confidence < 0.5 * beats[-1].confidence


def test_it_stops_in_silence_and_starts_again():
    samples, truth = groove(120, 4)
    tracker = LiveTracker(RATE)
    assert tracker.feed(silence(3)) == []
    beats = tracker.feed(np.concatenate([samples, silence(9)]))
    assert beats[-1].time < 3 + truth.beats[-1] + 6
    truth = truth.replace(beats=truth.beats + tracker.time)
    assert_follows(tracker.feed(samples), truth, truth.beats[0] + 4, positions=False)


def test_noise_has_no_beat():
    assert LiveTracker(RATE).feed(np.random.default_rng(0).normal(0, 0.01, 8 * RATE)) == []


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_speech_has_no_beat_even_after_music(tmp_path):
    words = (
        "Thank you all for coming tonight. Before the next song, whoever parked a green van across "
        "the entrance should move it, since the caterers cannot get in. The bar closes at eleven, "
        "and there are still a few tickets left for Saturday."
    )
    subprocess.run(["espeak-ng", "-w", tmp_path / "speech.wav", words], check=True)
    speech, music = read_mono(tmp_path / "speech.wav"), groove(120, 4)[0]
    assert LiveTracker(RATE).feed(speech) == []
    assert LiveTracker(RATE).feed(np.concatenate([music, speech]))[-1].time < len(music) / RATE + 7


@pytest.fixture
def running():
    """A tracker 6 s into a groove at 120 BPM, the rest of the sound, and the truth."""
    samples, truth = groove(120, 8)
    tracker = LiveTracker(RATE)
    tracker.feed(samples[: 6 * RATE])
    return tracker, samples[6 * RATE :], truth


def test_a_tap_between_the_beats_moves_them_there_until_the_song_changes(running):
    tracker, rest, truth = running
    tracker.tap(6.02)
    between = truth.replace(beats=truth.beats + 0.25)
    assert_follows(tracker.feed(rest), between, 7.5, 15.6, positions=False)
    samples, truth = groove(97, 6)
    truth = truth.replace(beats=truth.beats + tracker.time)
    assert_follows(tracker.feed(samples), truth, truth.beats[0] + 9, positions=False)


def test_taps_set_the_tempo(running):
    tracker, rest, _ = running
    for time in 3.76, 4.73, 5.77:
        tracker.tap(time)
    np.testing.assert_allclose(times(tracker.feed(rest))[-6:], np.arange(10.75, 16), atol=0.035)


def test_taps_count_in_before_the_music():
    tracker = LiveTracker(RATE)
    for _ in range(4):
        tracker.tap()
        beats = tracker.feed(silence(0.6))
    beats += tracker.feed(silence(1))
    assert times(beats).tolist() == pytest.approx([2.4, 3.0])


def test_a_marked_one_stays_the_one(running):
    tracker, rest, truth = running
    tracker.mark_one(5.8)
    beats = tracker.feed(rest)
    assert [beat.count for beat in beats] == [(n + 1) % 8 + 1 for n in range(len(beats))]
    assert_follows(beats, truth, 6, positions=False)


@pytest.mark.parametrize(("low", "high", "bpm"), [(45, 80, 60), (180, 300, 240)])
def test_a_tempo_range_applies_at_once(running, low, high, bpm):
    tracker, rest, _ = running
    tracker.set_tempo_range(low, high)
    beats = tracker.feed(rest)
    assert all(low <= beat.tempo <= high for beat in beats)
    np.testing.assert_allclose(np.diff(times(beats))[-5:], 60 / bpm, atol=0.02)


def test_integers_and_a_change_of_channels_are_taken():
    samples, truth = groove(bars=4)
    whole = (samples * 30_000).astype(np.int16)
    tracker = LiveTracker(RATE)
    beats = tracker.feed(whole[:50_001]) + tracker.feed(np.column_stack([whole[50_001:]] * 2))
    assert_follows(beats, truth, 4, positions=False)


def test_a_model_from_the_first_release_runs():
    model = Path(__file__).parents[1] / "release" / "e430eba" / "tiny.onnx"
    tracker = LiveTracker(RATE, model=model)
    for time in -1.0, -0.5, 0.0:
        tracker.tap(time)
    assert tracker.feed(groove(bars=2)[0])


def test_memory_does_not_grow():
    bar = groove(120, 3)[0][2 * RATE : 4 * RATE]
    tracker = LiveTracker(RATE)
    tracemalloc.start()
    try:
        held = []
        for _ in range(3):  # The first 36 s fill the tracker's history.
            for _ in range(18):
                tracker.feed(bar)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    # One of the interpreter's own tables may double once, but a leak shows in every round.
    assert min(np.diff(held)) < 100_000  # The frames of 36 s would take 691,200.


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: LiveTracker(0), "sample_rate"),
        (lambda: LiveTracker(float("nan")), "sample_rate"),
        (lambda: LiveTracker(lead=-1), "lead"),
        (lambda: LiveTracker(min_bpm=200, max_bpm=100), "min_bpm"),
        (lambda: LiveTracker().feed(np.zeros((2, 882))), "channels"),
        (lambda: LiveTracker().feed([0.0, np.nan]), "NaN"),
        (lambda: LiveTracker().feed(b"\0\0"), "array of numbers"),
        (lambda: LiveTracker().tap(1.7e9), "time"),
        (lambda: LiveTracker().set_tempo_range(0, 100), "min_bpm"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(MusicalityError, match=cause):
        call()


def ticking(seconds, rate, seed=0):
    """Hiss with ticks at random, as a worn record has."""
    random = np.random.default_rng(seed)
    samples = random.normal(0, 0.003, seconds * RATE).astype(np.float32)
    for time in random.uniform(0, seconds, seconds * rate):
        place(samples, [time], random.uniform(0.1, 0.6) * hiss(0.004, 0.001))
    return samples


NO_MUSIC = {
    **{f"{rate} ticks a second": ticking(20, rate) for rate in (1, 3, 8, 20)},
    "hum": 0.1 * tone([50, 100, 150, 250], 20, 1e9) + ticking(20, 0),
}


@pytest.mark.parametrize("name", NO_MUSIC)
def test_crackle_and_hum_start_no_clock_and_keep_none_running(name):
    assert LiveTracker(RATE).feed(NO_MUSIC[name]) == []
    music = groove(120, 6)[0]
    beats = LiveTracker(RATE).feed(np.concatenate([music, NO_MUSIC[name]]))
    assert beats[-1].time < len(music) / RATE + 8


def test_a_half_time_passage_keeps_the_level_and_a_loose_band_a_steady_clock():
    full = {"kick": [0, 10], "snare": [4, 12], "hat": range(0, 16, 2)}
    half = {"kick": [0], "snare": [8], "hat": range(0, 16, 4)}
    samples = drums([full] * 18 + [half] * 12 + [full] * 4, 150, chords=True)
    # The players lag and lead the click by up to 12 ms.
    time = np.arange(len(samples)) / RATE
    lag = np.interp(time, np.arange(60), np.random.default_rng(0).uniform(-0.012, 0.012, 60))
    beats = [b for b in LiveTracker(RATE).feed(np.interp(time + lag, time, samples)) if b.time > 20]
    assert all(abs(beat.tempo / 150 - 1) < 0.005 for beat in beats)
    assert np.mean(np.abs(np.diff(times(beats)) / 0.4 - 1) < 0.005) >= 0.95


def test_players_who_wander_around_a_tempo_do_not_make_the_clock_lurch():
    samples = drums([{"kick": [0, 8], "snare": [4, 12], "hat": range(0, 16, 2)}] * 16, 170, True)
    time = np.arange(len(samples)) / RATE
    lag = 0.025 * np.sin(2 * np.pi * time / 4.5)
    beats = times(LiveTracker(RATE).feed(np.interp(time - lag, time, samples)))
    intervals = np.diff(beats[beats > 6]) * 170 / 60
    assert len(intervals) > 40 and np.mean(np.abs(intervals - 1) > 0.02) <= 0.05
    assert np.abs((beats[beats > 6] * 170 / 60 + 0.5) % 1 - 0.5).max() * 60 / 170 < 0.05


def test_channels_in_opposite_phase_do_not_cancel():
    samples, truth = groove(bars=4)
    beats = LiveTracker(RATE).feed(np.column_stack([samples, -samples]))
    assert_follows(beats, truth, 4, positions=False)


def test_only_a_tempo_that_a_song_has_held_can_be_strayed_from():
    pulse, grid = Pulse(Limits(), DecoderSettings()), Grid(0, 60 / 140)
    pulse.beats = np.arange(8) * 60 / 115
    for _ in range(5):
        pulse.vote_on_level(grid, 1)
    assert not pulse.strays_from(grid)
    for _ in range(10):
        pulse.vote_on_level(grid, 1)
    assert pulse.strays_from(grid)
    assert not pulse.strays_from(Grid(0, 60 / 115))  # The clock has already moved there.
    pulse.beats = np.arange(8) * 60 / 142
    assert not pulse.strays_from(grid)


class ScriptedHistory:
    """Has 30 s of clear beats at 120 BPM, and then these peaks at this tempo."""

    presence, has_notes, start = 1.0, True, 0.0

    def __init__(self, bpm, peaks):
        held = curve(np.arange(0.5, 30.1, 0.5), 40, height=0.9)
        self.beat = held + sum(curve(at, 40, height=height) for height, at in peaks.items())
        bpms = np.where(np.arange(250) < 190, 120, bpm)
        nearest = np.abs(np.log(TEMPO_BPMS / bpms[:, None])).argmin(axis=1)
        self.tempo = np.eye(len(TEMPO_BPMS) + 1, dtype=np.float32)[nearest]

    def infer(self):
        return Activations(50, self.beat[: 8 * self.steps], tempo=self.tempo[: self.steps])

    def has_new_song(self, bpm):
        return self.steps < 214  # As a last chord can seem to be.

    def forget_song(self):
        self.beat[: 30 * 50 + 10] = 0


def clock_after_a_click(bpm, peaks):
    """The beats from 25 s on, less the nearest beat at 120 BPM."""
    follower, beats = Follower(Model(), Limits(), 0.1), []
    follower.history = history = ScriptedHistory(bpm, peaks)
    for history.steps in range(20, 250, 2):
        follower.update(history.steps * 0.16)
        beats += follower.announce(history.steps * 0.16 + 0.25)
    return (times(beats)[times(beats) > 25] + 0.25) % 0.5 - 0.25


def test_a_held_click_is_moved_by_a_clear_pulse_but_not_by_a_faint_one():
    other = np.arange(30.6, 40, 60 / 113)
    assert np.abs(clock_after_a_click(113, {0.15: other})).max() < 0.01
    assert np.abs(clock_after_a_click(113, {0.9: other})).max() > 0.1


@pytest.mark.parametrize(("late", "followed"), [(0.015, 0), (0.06, 0.06)])
def test_the_clock_leaves_a_click_for_beats_that_lag_it_clearly(late, followed):
    offsets = clock_after_a_click(120, {0.9: np.arange(30.5, 40, 0.5) + late})
    assert offsets[-8] == pytest.approx(followed, abs=0.012)


@pytest.mark.parametrize(("held_seconds", "phase"), [(5, 0.25), (20, 0)])
def test_slightly_stronger_off_beats_win_only_before_a_song_has_held(held_seconds, phase):
    beats = np.arange(30.5, 40, 0.5)
    history = ScriptedHistory(120, {0.7: beats, 0.8: beats - 0.25})
    history.steps, history.beat[: 30 * 50 + 5] = 250, 0
    pulse = Pulse(Limits(), DecoderSettings())
    pulse.beats, pulse._strengths = beats, np.ones(len(beats))
    for _ in range(held_seconds):
        pulse.vote_on_level(Grid(0, 0.5), 1)
    pulse.decode(Evidence(history.infer()), 0, None)
    assert abs((pulse.beats[-3] - phase + 0.25) % 0.5 - 0.25) < 0.02
