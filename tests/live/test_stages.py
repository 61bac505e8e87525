"""The history, the click and the numbering, each on its own."""

import numpy as np
import pytest
from synth import RATE

from musicality.demo import groove
from musicality.live.history import STEP_SECONDS, History
from musicality.live.numbering import Numbering
from musicality.live.pulse import Pulse
from musicality.model_file import Model
from musicality.network.activations import Activations
from musicality.network.features import FPS, HOP
from musicality.network.heads import POOLING, TEMPO_BPMS
from musicality.postprocess.constraints import Limits
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.counts import counts_fit_bars
from musicality.rhythm.grids import Grid

STEP = round(STEP_SECONDS * RATE)


def history_of(samples, model):
    history, samples = History(model), np.pad(samples, (STEP, 0))
    for start in range(0, len(samples) - 6 * STEP, 5 * STEP):
        history.add(samples[None, start : start + 6 * STEP], RATE)
        activations = history.infer()
    return history, activations


def test_the_history_is_what_the_whole_recording_would_give():
    model, samples = Model(), groove(120, 4)[0]
    history, live = history_of(samples, model)
    whole = model.infer([np.pad(samples, (HOP, 0))])
    assert history.start == -1 / FPS
    np.testing.assert_allclose(live.registers, whole.registers[: len(live.beat)], atol=0.05)
    assert np.corrcoef(live.chroma.ravel(), whole.chroma[: len(live.chroma)].ravel())[0, 1] > 0.99
    assert np.corrcoef(live.beat, whole.beat[: len(live.beat)])[0, 1] > 0.95


@pytest.mark.parametrize(
    ("bpm", "is_bright", "is_new"),
    [(137, True, True), (100, True, False), (137, False, False)],
    ids=["another song", "same tempo", "same sound"],
)
def test_a_new_song_changes_both_sound_and_tempo(bpm, is_bright, is_new):
    before, after = groove(100, 4)[0][: 45 * STEP], groove(bpm, 3)[0][2 * RATE :][: 15 * STEP + 1]
    after = np.diff(after, prepend=0) if is_bright else after
    history = history_of(np.concatenate([before, after]), Model())[0]
    assert history.has_new_song(100) == is_new


def follow(beats):
    """The error of the next beat, and whether a click is held, after each second of clear beats."""
    times, pulse, rows = np.arange(0, beats[-2], 1 / FPS), Pulse(Limits(), DecoderSettings()), []
    curve = 0.9 * np.exp(-0.5 * ((times[:, None] - beats) / 0.02) ** 2).max(axis=1)
    tempo = np.append(np.abs(np.log(TEMPO_BPMS / 120)) < 0.12, 0) / 5
    for steps in range(24, len(curve) // POOLING, 6):
        heard = Activations(FPS, curve[: steps * POOLING], tempo=np.tile(tempo, (steps, 1)))
        pulse.decode(Evidence(heard), 0, None)
        coming = beats[np.searchsorted(beats, steps * STEP_SECONDS)]
        rows.append((pulse.fit().nearest(coming) - coming, pulse.click is not None))
    return np.array(rows).T


def test_a_click_is_held_through_scatter_and_off_beats():
    beats = np.arange(100) * 0.505 + np.random.default_rng(0).normal(0, 0.006, 100)
    beats[70:] += 0.2525
    errors, is_click = follow(beats)
    assert is_click[15:].all()
    assert np.abs(errors[15:30]).max() < 0.02 and np.abs(errors[35:]).min() > 0.23


def test_a_band_is_followed_and_a_click_is_left_when_the_tempo_changes():
    errors, is_click = follow(np.cumsum(0.5 + 0.02 * np.sin(np.arange(100) / 10)))
    assert np.abs(errors).max() < 0.04 and is_click.mean() < 0.2
    errors, is_click = follow(np.cumsum([0.5] * 80 + [0.47] * 30))
    assert is_click[20:37].all() and np.abs(errors[43:]).max() < 0.02


def test_counts_run_on_and_jump_only_at_a_bar_line():
    waltz = Numbering(10.0, 5, 3)
    assert [waltz.at(time, Grid(0, 0.5)).count for time in (9.0, 10.5, 11.0)] == [3, 6, 1]
    assert Numbering().at(3.0, Grid(0, 0.5)).position == 0
    assert Numbering(0, 2, 4).after(Numbering(0, 5, 4)).count == 6
    assert Numbering(0, 5, 4).after(Numbering(0, 8, 4)).count == 5
    assert Numbering(0, 6, 4).after(Numbering(0, 4, 3)) == Numbering(0, 5, 3)


def test_announced_counts_fit_their_bars_however_the_meter_changes():
    random, announced = np.random.default_rng(0), [Numbering()]
    for meter in random.choice([3, 4], 300).tolist():
        announced.append(
            Numbering(0, int(random.integers(2 * meter)) + 1, meter).after(announced[-1])
        )
    counts, positions = np.array([(each.count, each.position) for each in announced]).T
    assert counts_fit_bars(counts, positions)
    assert np.mean(counts > 0) > 0.9
