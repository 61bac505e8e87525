"""One reading from start to end: exact grids, hints that mend them, and doubts."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synth import RATE, assert_same, curve, drums, place, rhythm_of, silence, tone

from musicality import Activations, Hints, MusicalityWarning, Rhythm, Section
from musicality.demo import groove, play
from musicality.metrics.f_measure import beat_f_measure


def is_even(rhythm):
    return np.ptp(np.diff(rhythm.beats)) < 1e-9


def curves(beats, seconds=None, downbeats=None, height=0.9):
    seconds = seconds or beats[-1] + 0.4
    downbeats = beats[::4] if downbeats is None else downbeats
    return Activations(50, *(curve(t, seconds, height=height) for t in (beats, downbeats)))


@pytest.mark.parametrize("bpm", [174, 140])
def test_a_half_time_chorus_keeps_the_grid(tracker, bpm):
    full = {"kick": [0, 10], "snare": [4, 12], "hat": range(0, 16, 2)}
    half = {"kick": [0], "snare": [8], "hat": range(0, 16, 2)}
    found = tracker(drums([full] * 16 + [half] * 32 + [full] * 16, bpm, chords=True), RATE)
    assert is_even(found)
    assert found.tempo in (pytest.approx(bpm), pytest.approx(bpm / 2))
    assert set(np.diff(np.flatnonzero(found.positions == 1))) == {4}


def test_a_slowing_tremolo_in_a_break_leaves_the_grid_alone(tracker):
    house = {"kick": [0, 4, 8, 12], "snare": [4, 12], "hat": [2, 6, 10, 14]}
    samples = drums([house] * 16 + [{}] * 16 + [house] * 16, 128)
    cycles = np.cumsum(np.linspace(8, 1, 30 * RATE)) / RATE
    place(samples, [30], 0.3 * tone([220, 277, 330], 30, 1e9) * np.sin(np.pi * cycles) ** 2)
    found = tracker(samples, RATE)
    assert found.tempo == pytest.approx(128, abs=0.005)
    assert np.abs((found.beats * 128 / 60 + 0.5) % 1 - 0.5).max() < 0.03


@pytest.mark.parametrize("bpm", [124, 127.35, 93.5])
def test_music_made_to_a_click_gets_an_even_grid(tracker, bpm):
    found = tracker(groove(bpm, bars=32)[0], RATE)
    assert is_even(found)
    assert found.tempo == pytest.approx(bpm, abs=0.01 if bpm % 0.5 else 1e-6)


def test_a_passage_heard_on_the_off_beat_is_held_and_doubted(tracker):
    truth = rhythm_of([4] * 60, 120)
    heard = truth.beats + 0.25 * ((truth.beats > 40) & (truth.beats < 70))
    found = tracker.decode(curves(heard))
    assert_same(found, truth, tolerance=0.005)
    doubt = next(doubt for doubt in found.doubts if doubt.kind == "phase")
    assert (doubt.start, doubt.end) == pytest.approx((40, 70), abs=3)
    other = tracker.decode(curves(heard), doubt.hints)
    assert np.abs(other.beats - heard[100]).min() < 0.01
    assert found.confidence < tracker.decode(curves(truth.beats)).confidence - 0.1


def test_an_edit_of_half_a_beat_is_followed(tracker):
    beats = rhythm_of([4] * 60, 120).beats
    beats = beats + 0.25 * (beats > 70)
    assert_same(tracker.decode(curves(beats)), Rhythm(beats), 0.005, positions=False)


def test_each_song_of_a_mix_gets_its_own_exact_tempo(tracker):
    truth = rhythm_of([4] * 96, np.repeat([122, 128, 140], 128))
    found = tracker.decode(curves(truth.beats))
    assert_same(found, truth, tolerance=0.005)
    assert set(np.round(60 / np.diff(found.beats), 6)) >= {122, 128, 140}
    assert np.sum(np.abs(np.diff(found.beats, 2)) > 1e-9) <= 4


def test_a_tempo_that_leaves_and_comes_back_in_phase_is_followed(tracker):
    truth = rhythm_of([4] * 80, np.repeat([120, 160, 120], [128, 64, 128]))
    assert_same(tracker.decode(curves(truth.beats)), truth)


def test_played_time_is_not_forced_onto_a_grid(tracker):
    truth = rhythm_of([4] * 60, 110 + 2 * np.sin(np.arange(240) / 20))
    assert_same(tracker.decode(curves(truth.beats)), truth, tolerance=0.005)


def test_a_played_song_keeps_one_level_where_the_network_is_not_sure(tracker):
    truth = rhythm_of([4] * 60, 130 + 3 * np.sin(np.arange(240) / 20))
    heard = np.delete(truth.beats, np.arange(101, 160, 2))
    found = tracker.decode(curves(heard, downbeats=truth.downbeats, height=0.65))
    assert_same(found, truth)


def test_steady_does_not_fit_through_a_slip_and_obeys_the_range(tracker):
    truth = rhythm_of([4] * 40, 150)
    slipped = curves(truth.beats + 0.2 * (truth.beats > 50))
    assert tracker.decode(slipped, Hints(steady=True)).tempo == pytest.approx(150)
    with pytest.warns(MusicalityWarning, match="no single tempo fits"):
        found = tracker.decode(slipped, Hints(steady=True, min_bpm=152, max_bpm=153))
    assert is_even(found)
    assert 152 - 1e-9 <= found.tempo <= 153 + 1e-9


def test_steady_warns_of_a_tempo_that_changes(tracker):
    ramp = rhythm_of([4] * 30, np.linspace(100, 130, 120))
    with pytest.warns(MusicalityWarning, match="no single tempo fits"):
        assert is_even(tracker.decode(curves(ramp.beats), Hints(steady=True)))


@pytest.mark.parametrize("wander", [0, 3], ids=["exact", "played"])
@pytest.mark.parametrize("name", ["beats", "downbeats"])
@pytest.mark.parametrize("tap_error", [-0.04, 0.05])
def test_a_hint_moves_a_grid_that_is_half_a_beat_off(tracker, wander, name, tap_error):
    heard = rhythm_of([4] * 20, 120 + wander * np.sin(np.arange(80) / 9)).beats
    true = (heard[1:] + heard[:-1]) / 2
    found = tracker.decode(curves(heard), Hints(**{name: [true[30] + tap_error]}))
    assert beat_f_measure(true, found.beats, tolerance=0.01) > 0.98
    assert "phase" not in [doubt.kind for doubt in found.doubts]
    assert name == "beats" or np.abs(found.downbeats - true[30]).min() < 0.01


def test_a_loose_tap_on_a_right_beat_moves_nothing(tracker):
    activations = curves(rhythm_of([4] * 20, 120).beats)
    found = tracker.decode(activations, Hints(beats=[10.05, 19.94]))
    assert found.beats.tolist() == tracker.decode(activations).beats.tolist()


@pytest.mark.parametrize(("bpm", "shift"), [(120, 0.25), (120, 0.125), (90, 0.4), (240, 0)])
def test_an_exact_tempo_a_meter_and_a_downbeat_settle_everything(tracker, bpm, shift):
    activations = tracker.activations(groove(120, bars=12)[0], RATE)
    found = tracker.decode(activations, Hints(exact_bpm=bpm, meter=3, downbeats=[10.25 + shift]))
    assert is_even(found)
    assert found.tempo == pytest.approx(bpm)
    assert np.abs(found.downbeats - 10.25 - shift).min() < 0.07
    assert (found.positions[1:] == found.positions[:-1] % 3 + 1).all()
    assert np.ptp(found.beats) > 20


@pytest.mark.parametrize("name", ["bpm", "exact_bpm"])
@pytest.mark.parametrize("bars", [2, 4])
def test_a_short_loop_with_its_tempo_given_has_its_beats(tracker, name, bars):
    truth = rhythm_of([4] * bars, 128, start=0)
    samples = silence(bars * 4 * 60 / 128)
    for beat, hertz in zip(truth.beats, np.resize([220, 262, 330, 294], 16), strict=False):
        place(samples, [beat], 0.4 * tone([hertz, 2 * hertz, 3 * hertz], 0.4, 0.3))
    activations = tracker.activations(samples, RATE)
    beatless = np.zeros_like(activations.tempo)
    beatless[:, -1] = 1
    found = tracker.decode(replace(activations, tempo=beatless), Hints(**{name: 128}))
    assert_same(found, truth, positions=False)


def test_a_tempo_hint_finds_no_beats_in_silence(tracker):
    assert len(tracker(silence(8), RATE, hints=Hints(exact_bpm=120)).beats) == 0


def test_a_passage_heard_half_a_bar_out_is_held_and_doubted(tracker):
    truth = rhythm_of([4] * 60, 120)
    misheard = (truth.beats > 48) & (truth.beats < 72)
    ones = truth.beats[np.where(misheard, truth.positions == 3, truth.positions == 1)]
    activations = curves(truth.beats, downbeats=ones, height=0.65)
    found = tracker.decode(activations)
    assert_same(found, truth)
    doubt = next(doubt for doubt in found.doubts if doubt.kind == "bar")
    assert (doubt.start, doubt.end) == pytest.approx((48, 72), abs=5)
    assert np.abs(tracker.decode(activations, doubt.hints).downbeats - ones[30]).min() < 0.01


def test_a_clear_song_has_no_doubts_and_a_short_bar_is_one(tracker):
    assert tracker(groove(120, bars=16)[0], RATE).doubts == ()
    samples = play(rhythm_of([4] * 8 + [2] + [4] * 8, 120), RATE)
    doubt = tracker(samples, RATE).doubts[0]
    assert (doubt.kind, doubt.hints) == ("meter", Hints(meter=4))
    assert doubt.start == pytest.approx(16.5, abs=0.1)


@pytest.fixture(scope="module")
def patchwork(tracker):
    """Two tempi, a silence and a waltz, so that any cut of it is awkward."""
    pieces = [groove(120, 6)[0], silence(3), groove(150, 6)[0], groove(96, 6, 3)[0]]
    return np.concatenate(pieces)


TIMES = st.lists(st.floats(0, 45), max_size=3)
TEMPI = st.none() | st.floats(20, 500)


@given(
    st.floats(0, 36),
    st.sampled_from([0.05, 0.4, 1, 2.5, 6, 40]),
    st.one_of(
        st.builds(Hints, bpm=TEMPI, steady=st.booleans(), beats=TIMES, downbeats=TIMES),
        st.builds(Hints, exact_bpm=TEMPI, meter=st.none() | st.integers(2, 16), count_ones=TIMES),
        st.builds(Hints, sections=st.floats(0, 45).map(lambda at: [Section(at, at + 4)])),
    ),
)
@pytest.mark.filterwarnings("ignore::musicality.MusicalityWarning", "error::RuntimeWarning")
def test_any_cut_and_any_hints_give_a_well_formed_rhythm(tracker, patchwork, start, length, hints):
    samples = patchwork[round(start * RATE) :][: round(length * RATE)]
    activations = tracker.activations(samples, RATE)
    found = tracker.decode(activations, hints)
    assert ((found.beats >= 0) & (found.beats <= len(samples) / RATE + 0.05)).all()
    assert Rhythm.from_dict(found.to_dict()) == found
    running = (np.diff(found.beats) < 2) & (found.counts[1:] > 0)
    assert ((np.diff(found.counts) == 1) | (found.counts[1:] == 1))[running].all()
    assert hints.sections or {s.start for s in found.sections} <= set(found.downbeats)
    for doubt in found.doubts[:1]:
        assert doubt.start < doubt.end
        tracker.decode(activations, doubt.hints)
