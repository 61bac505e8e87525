import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synth import curve

from musicality.postprocess import readout

BEATS = 0.503 + 0.487 * np.arange(48)
SECONDS = 24.5


def times(events):
    return [event["time"] for event in events]


def labels(events):
    return [event["beat_in_bar"] for event in events]


@pytest.mark.parametrize("size", [4, 8])
@pytest.mark.parametrize("fps", [22_050 / 512, 50, 100])
def test_clean_curves_come_back_finer_than_the_frames(size, fps):
    beat, one, last = (curve(t, SECONDS, fps) for t in (BEATS, BEATS[1::size], BEATS[::size]))
    events = readout(beat, one, last, fps, group_size=size)
    np.testing.assert_allclose(times(events), BEATS, atol=0.001)
    assert labels(events) == [(index - 1) % size + 1 for index in range(48)]


@pytest.mark.parametrize("size", [4, 8])
def test_a_stray_vote_renumbers_the_baseline_but_not_the_default(size):
    beat, one = curve(BEATS, SECONDS), curve([*BEATS[::size], BEATS[18]], SECONDS)
    truth = [index % size + 1 for index in range(48)]
    assert labels(readout(beat, one, None, 50, group_size=size)) == truth
    assert labels(readout(beat, one, None, 50, group_size=size, decoder="baseline"))[18:20] == [
        1,
        2,
    ]


@pytest.mark.parametrize("decoder", ["global", "baseline"])
@pytest.mark.parametrize("size", [4, 8])
def test_a_softmax_head_stands_in_for_one_and_last(decoder, size):
    positions = np.stack([curve(BEATS[p::size], SECONDS) + 0.01 for p in range(size)])
    positions /= positions.sum(axis=0)
    events = readout(
        curve(BEATS, SECONDS),
        None,
        None,
        50,
        group_size=size,
        decoder=decoder,
        position_probs=positions,
    )
    assert labels(events) == [index % size + 1 for index in range(48)]


@pytest.mark.parametrize("decoder", ["global", "baseline"])
@pytest.mark.parametrize("silent", [None, curve([], SECONDS)])
def test_no_bar_evidence_gives_no_labels(decoder, silent):
    assert (
        labels(readout(curve(BEATS, SECONDS), silent, silent, 50, decoder=decoder)) == [None] * 48
    )


@pytest.mark.parametrize("beat", [[], np.zeros(500)])
def test_a_model_that_never_fires_gives_no_events(beat):
    assert readout(beat, None, None, 50) == []


def test_a_missed_peak_is_filled_and_a_stray_one_dropped():
    beat = curve([*np.delete(BEATS, 20), BEATS[30] + 0.2], SECONDS)
    np.testing.assert_allclose(times(readout(beat, None, None, 50)), BEATS, atol=0.03)


def test_a_half_time_opening_and_a_break_keep_their_own_beats():
    beats = np.concatenate([np.arange(1, 17), 17 + np.arange(60) / 2, 67 + np.arange(30) / 2])
    np.testing.assert_allclose(times(readout(curve(beats, 83), None, None, 50)), beats, atol=0.01)


def test_three_hours_are_decoded_to_the_end():
    beat, one = (np.tile(curve(t, 2), 5400) for t in ([0.2, 0.7, 1.2, 1.7], [0.2]))
    events = readout(beat, one, None, 50)
    assert labels(events) == [1, 2, 3, 4] * 5400
    assert events[-1]["time"] == pytest.approx(10_799.7)


@given(st.integers(0, 1000), st.integers(1, 400), st.sampled_from([10, 43.07, 100]))
def test_any_curves_give_increasing_times_and_valid_labels(seed, frames, fps):
    events = readout(*np.random.default_rng(seed).random((3, frames)) ** 3, fps)
    assert (np.diff(times(events)) > 0).all()
    assert set(labels(events)) <= {None, 1, 2, 3, 4}


def test_curves_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="one_probs"):
        readout(np.zeros(10), np.zeros(9), None, 50)
