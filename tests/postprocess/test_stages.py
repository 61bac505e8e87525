"""Each stage of the decoder alone, on small made-up curves."""

import numpy as np
import pytest
from synth import curve, rhythm_of

from musicality import Activations
from musicality.model_file import Model
from musicality.network.heads import TEMPO_BPMS
from musicality.postprocess import priors
from musicality.postprocess.bars import Bars, find_bars
from musicality.postprocess.beats import find_beats, fit_tempo_curve
from musicality.postprocess.counts import find_counts
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.grids import find_stretches
from musicality.postprocess.level import AS_DETECTED, Beats, Candidate
from musicality.postprocess.pieces import Excerpt, match_beats
from musicality.postprocess.presence import find_presence
from musicality.postprocess.pulse import find_pulse
from musicality.postprocess.settings import DecoderSettings

SETTINGS = DecoderSettings()
EVEN = 0.5 + np.arange(240) / 2


def evidence_of(beats, downbeats=()):
    """The peaks are not sure, so the priors have their say."""
    seconds = beats[-1] + 0.5
    return Evidence(Activations(50, *(curve(t, seconds, height=0.65) for t in (beats, downbeats))))


def segments_of(beats):
    heard = beats + np.random.default_rng(0).normal(0, 0.004, len(beats))
    return find_stretches(heard, np.full(len(beats), 0.9), SETTINGS)


def test_the_tempo_curve_keeps_the_longer_level_and_follows_a_true_change():
    half_time = np.delete(EVEN, np.arange(101, 160, 2))
    np.testing.assert_allclose(fit_tempo_curve(half_time), 0.5)
    faster = rhythm_of([4] * 40, np.repeat([120, 160], 80)).beats
    np.testing.assert_allclose(fit_tempo_curve(faster), np.diff(faster))


def test_the_second_pass_holds_the_tempo_through_a_cross_rhythm():
    heard = np.concatenate([EVEN[:100], EVEN[100] + 0.625 * np.arange(8), EVEN[110:]])
    evidence = evidence_of(heard)

    def found(weight):
        spans = [slice(0, len(evidence.activations.beat))]
        return find_beats(evidence, spans, (40, 320), DecoderSettings(deviation_weight=weight))[0]

    assert len(found(0)) == len(heard)
    assert len(found(1)) == len(EVEN)


def test_a_click_gets_an_exact_grid():
    (segment,) = segments_of(EVEN)
    assert (segment.grid.bpm, segment.drift) == (pytest.approx(120), None)


@pytest.mark.parametrize("speeding", [0.003, -0.006])
def test_a_vinyl_rip_gets_a_grid_that_drifts_with_it(speeding):
    beats = rhythm_of([4] * 60, 120 * np.linspace(1, 1 + speeding, 240)).beats
    (segment,) = segments_of(beats)
    placed = segment.grid_beats(0.3, beats[-1] + 0.2)
    assert np.abs(placed - beats).max() < 0.012
    assert np.abs(np.diff(placed, 2)).max() < 0.001


@pytest.mark.parametrize("seed", range(5))
def test_a_tight_band_stays_in_free_time(seed):
    periods = 0.5 + np.cumsum(np.random.default_rng(seed).normal(0, 0.001, 240))
    assert [segment.grid for segment in segments_of(np.cumsum(periods))] == [None]


def test_a_played_opening_does_not_end_the_grid_after_it():
    opening = rhythm_of([4] * 10, 100 + 8 * np.sin(np.arange(40) / 3)).beats
    played, exact = segments_of(np.append(opening, opening[-1] + EVEN))
    assert played.grid is None
    assert (exact.first, exact.grid.bpm) == (pytest.approx(40, abs=2), pytest.approx(120))


def test_a_ramp_after_a_click_does_not_free_the_beats_before_it():
    bpms = np.interp(np.arange(208), [160, 192], [150, 144])
    click, ramp = segments_of(rhythm_of([4] * 52, bpms).beats)
    assert (click.grid.bpm, ramp.grid) == (pytest.approx(150), None)
    assert 160 <= click.stop < 176


@pytest.mark.parametrize(("shift", "chosen"), [(0, 1), (0.12, 0)], ids=["matched", "not matched"])
@pytest.mark.parametrize("alone", [EVEN[::2], EVEN + 0.25], ids=["half tempo", "off-beat"])
def test_a_song_in_a_mix_takes_the_reading_that_matches_its_neighbours(alone, shift, chosen):
    evidence = evidence_of(EVEN)
    excerpts = [Excerpt(evidence, n * (110 + shift), 0, 0, np.inf) for n in range(3)]

    def candidate(times, probability):
        return Candidate(AS_DETECTED, [Beats.free(times)], probability)

    middle = [candidate(alone, 0.9), candidate(EVEN, 0.1)]
    choices = [[candidate(EVEN, 1)], middle, [candidate(EVEN, 1)]]
    assert match_beats(excerpts, choices)[1] is middle[chosen]


def test_readings_have_probabilities_and_half_the_tempo_keeps_the_downbeats():
    evidence = evidence_of(EVEN, EVEN[1::4])
    ranked = find_pulse(evidence, find_presence(evidence, SETTINGS), (40, 320), SETTINGS)
    np.testing.assert_allclose(ranked[0].times, EVEN, atol=0.002)
    assert sum(candidate.probability for candidate in ranked) == pytest.approx(1)
    slow = next(candidate for candidate in ranked if candidate.bpm < 80)
    np.testing.assert_allclose(slow.times, EVEN[1::2], atol=0.002)


def test_a_short_bar_needs_more_evidence_on_a_grid_than_in_free_time():
    truth = rhythm_of([4] * 30 + [2] + [4] * 5)
    evidence, played = evidence_of(truth.beats, truth.downbeats), Beats.free(truth.beats)
    on_grid = type(played)(played.times, played.audible, ~played.on_grid)
    free, exact = (find_bars(evidence, b, [3, 4], SETTINGS) for b in (played, on_grid))
    assert free.positions.tolist() == truth.positions.tolist()
    assert exact.positions.tolist() == np.resize([1, 2, 3, 4], len(truth.beats)).tolist()


@pytest.mark.parametrize(("unevenness", "is_followed"), [(0, False), (0.06, True)])
def test_in_rubato_the_bars_get_back_in_step_soon_after_a_missed_beat(unevenness, is_followed):
    truth = rhythm_of([4] * 8 + [3] + [4] * 2)
    times = truth.beats + unevenness * np.random.default_rng(0).uniform(-0.5, 0.5, len(truth.beats))
    evidence = evidence_of(times, times[truth.positions == 1])
    found = find_bars(evidence, Beats.free(times), [4], SETTINGS)
    assert (found.positions.tolist() == truth.positions.tolist()) == is_followed


@pytest.mark.parametrize(("heard", "meters"), [(4, [5, 7]), (3, [4])])
def test_short_bars_do_not_bring_back_a_meter_that_was_ruled_out(heard, meters):
    truth = rhythm_of([heard] * 12)
    evidence = evidence_of(truth.beats, truth.downbeats)
    eager = SETTINGS.replace(irregular_bar_weight=0.1)
    found = find_bars(evidence, Beats.free(truth.beats), meters, eager)
    assert set(np.diff(np.flatnonzero(found.positions == 1))) <= set(meters)


def test_the_count_starts_again_after_a_short_bar():
    truth = rhythm_of([4] * 4 + [2] + [4] * 4)
    bars, none = Bars.settled(truth.positions, np.full(34, 4)), np.zeros(0, int)
    found = find_counts(evidence_of(truth.beats), Beats.free(truth.beats), bars, none, SETTINGS)
    assert found.counts.tolist() == [*range(1, 9)] * 2 + [1, 2] + [*range(1, 9)] * 2


def test_the_priors_say_what_musicians_know():
    assert 80 < TEMPO_BPMS[priors.tempo_shares().argmax()] < 130
    assert priors.short_bar_prior(np.arange(1, 4), sequenced=False).argmax() == 1
    assert priors.meter_prior(np.arange(2, 17), sequenced=True).argmax() == 2


def test_the_default_settings_are_the_shipped_models():
    assert DecoderSettings.of(Model()) == DecoderSettings()


def test_settings_that_an_earlier_release_tuned_keep_their_effect(tmp_path):
    tuned = {
        "tightness": 120.0,
        "beat_bonus": 0.9,
        "second_level_weight": 0,
        "second_bar_weight": 1,
    }
    Model().save_copy(tmp_path / "a.onnx", tuned)
    expected = {"change_weight": 2 * SETTINGS.change_weight, "network_level_weight": 0}
    settings = DecoderSettings.of(Model(tmp_path / "a.onnx"))
    assert settings == DecoderSettings().replace(beat_bonus=0.9, **expected)


def test_the_last_releases_untuned_settings_become_todays():
    stored = {"tempo_prior_weight": 0.3, "change_weight": 1.5, "network_level_weight": 1}
    assert DecoderSettings.from_stored(stored).to_dict() == pytest.approx(SETTINGS.to_dict())
