"""A reading depends on the music, and not on the file's cut or on priors against sure peaks."""

import numpy as np
import pytest
from synth import RATE, assert_same, curve, drums, rhythm_of

from musicality import Activations, Hints, Rhythm, Tracker
from musicality.demo import groove, play
from musicality.metrics.f_measure import beat_f_measure

SEEDS = range(4)


@pytest.fixture(scope="module")
def long_groove():
    truth = rhythm_of([4] * 40, 120, start=0)
    return play(truth, RATE), truth


def excerpt(long_groove, start, seconds):
    samples, truth = long_groove
    kept = (truth.beats >= start) & (truth.beats < start + seconds - 0.05)
    cut = samples[round(start * RATE) :][: round(seconds * RATE)]
    return cut, Rhythm(truth.beats[kept] - start, truth.positions[kept])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("beat", [0.5, 1, 1.5, 2, 3, 3.5])
def test_an_excerpt_of_whole_bars_is_read_as_the_song_wherever_it_is_cut(
    tracker, long_groove, beat, seed
):
    random = np.random.default_rng([seed, int(2 * beat)])
    seconds = (10, 20, 32, 2 * random.integers(5, 20))[seed]
    samples, truth = excerpt(long_groove, 2 * random.integers(16) + beat / 2, seconds)
    assert_same(tracker(samples, RATE), truth)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("snare", [[4, 12], []], ids=["backbeat", "no snare"])
def test_a_file_that_is_said_to_be_a_loop_is_numbered_from_one(tracker, snare, seed):
    random = np.random.default_rng(seed)
    bars, bpm = (
        (8, 120),
        (16, 128),
        *zip(random.integers(1, 24, 2), random.uniform(90, 150, 2), strict=True),
    )[seed]
    samples = drums([{"kick": [0, 8, 10], "snare": snare, "hat": range(0, 16, 2)}] * bars, bpm)
    found = tracker(samples, RATE, hints=Hints(loop=True))
    assert_same(found, rhythm_of([4] * bars, bpm, start=0))
    assert found.tempo == pytest.approx(bpm, abs=0.02 if bars > 3 else 1)


def test_a_loop_in_three_keeps_its_meter_and_obeys_a_tempo_hint(tracker):
    truth = rhythm_of([3] * 8, 132, start=0)
    activations = tracker.activations(play(truth, RATE), RATE)
    assert_same(tracker.decode(activations, Hints(loop=True)), truth)
    assert len(tracker.decode(activations, Hints(loop=True, bpm=260)).beats) == 48


def peaks_on(truth, height=0.95):
    seconds = truth.beats[-1] + 1
    beat, one = (curve(times, seconds, height=height) for times in (truth.beats, truth.downbeats))
    return Activations.from_probabilities(beat, one, fps=50)


def perform(kind, random):
    bars = [random.choice([2, 3, 4])] * 30
    if kind == "odd bars":
        bars = [
            n
            for odd in random.permutation([2, 3, 5, 6, 7])
            for n in [odd] + [4] * random.integers(2, 6)
        ]
    count = sum(bars)
    bpms = np.full(
        count, {"slow": random.uniform(41, 50), "fast": random.uniform(250, 310)}.get(kind, 96.0)
    )
    if kind == "rubato":
        bpms *= np.exp(0.3 * np.sin(np.arange(count) / 2.5) + random.normal(0, 0.12, count))
    if kind == "fermatas":
        bpms[random.integers(8, count - 8, 3)] /= random.integers(1, 4, 3) + random.uniform(
            0.3, 0.7, 3
        )
    if kind == "double time":
        bpms += 3 * np.sin(np.arange(count) / 9)
        bpms[count // 3 : count // 2] *= 2
    return rhythm_of(bars, bpms)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["rubato", "fermatas", "odd bars", "slow", "fast", "double time"])
def test_sure_peaks_give_their_beats_and_bars(tracker, kind, seed):
    truth = perform(kind, np.random.default_rng(seed))
    assert_same(tracker.decode(peaks_on(truth)), truth)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("height", [0.6, 0.95])
def test_a_few_dropped_and_added_peaks_are_mended(tracker, height, seed):
    random = np.random.default_rng(seed)
    truth = rhythm_of([4] * 40, 110 + 3 * np.sin(np.arange(160) / 15))
    kept = np.delete(truth.beats, random.choice(np.arange(4, 156, 4), 8) + 1)
    heard = np.append(kept, random.choice(truth.beats[4:-4], 8) + random.uniform(0.15, 0.4, 8))
    beat, one = (
        curve(times, truth.beats[-1] + 1, height=height) for times in (heard, truth.downbeats)
    )
    assert_same(tracker.decode(Activations(50, beat, one)), truth)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("change", ["slowed verse", "speeding up"])
def test_busy_music_keeps_its_beats_through_a_change_of_tempo(tracker, change, seed):
    random = np.random.default_rng(seed)
    metal = {
        "kick": [0, 2, 8, 10],
        "snare": [4, 12],
        "open hat": [2, 6, 10, 14],
        "bass": range(0, 16, 2),
    }
    bars = random.integers(44, 60)
    samples, straight = drums([metal] * bars, 140, chords=True), rhythm_of([4] * bars, 140, 0).beats
    speeds = np.linspace(119, 182, len(straight)) / 140
    if change == "slowed verse":
        first = 4 * random.integers(8, 24)
        speeds = np.where(np.isin(np.arange(len(straight)), range(first, first + 64)), 0.78, 1)
    beats = np.append(0, np.cumsum(np.diff(straight) / speeds[:-1]))
    places = np.interp(np.arange(round(beats[-1] * RATE)) / RATE, beats, straight) * RATE
    found = tracker(np.interp(places, np.arange(len(samples)), samples), RATE)
    assert beat_f_measure(beats, found.beats) > 0.95


@pytest.mark.parametrize(("bpm", "low", "high"), [(157, 78, 155), (95, 100, 200), (120, 60, 130)])
@pytest.mark.parametrize("seed", range(2))
def test_a_range_or_a_true_hint_never_lowers_the_confidence(tracker, bpm, low, high, seed):
    samples, truth = groove(bpm, bars=np.random.default_rng(seed).integers(8, 24))
    activations = tracker.activations(samples, RATE)
    free = tracker.decode(activations).confidence
    ranged = Tracker(min_bpm=low, max_bpm=high).decode(activations)
    assert low <= ranged.tempo <= high
    assert ranged.confidence >= free
    for hints in (
        Hints(bpm=bpm),
        Hints(exact_bpm=bpm),
        Hints(steady=True),
        Hints(meter=4),
        Hints(downbeats=truth.downbeats[2:3]),
    ):
        assert tracker.decode(activations, hints).confidence >= free
