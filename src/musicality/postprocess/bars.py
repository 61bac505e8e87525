"""Bar positions, by Viterbi decoding over (meter, position) states."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.postprocess import priors
from musicality.postprocess.constants import CERTAIN
from musicality.postprocess.evidence import Evidence, bar_scores, class_scores
from musicality.postprocess.level import Beats
from musicality.postprocess.presence import opens_from_silence
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import viterbi
from musicality.rhythm.bars import prevailing_meter
from musicality.rhythm.tempo import measure_unevenness

# States in another meter get 80% of the bonus for the piece's usual phase, because the network
# mistakes the phase far more often than the meter.
_OTHER_METER_SHARE = 0.8
_SONG_BEATS = 768  # More beats may be a mix whose cuts were missed, with a phase for each song.


@dataclass(frozen=True)
class Bars:
    """One row for each beat."""

    positions: Ints
    meters: Ints
    rivals: Floats
    """(beats, shifts): the log odds that each position should be 1, 2... places later."""

    @staticmethod
    def settled(positions: Ints, meters: Ints) -> "Bars":
        """Bars that have no rival, because a user gave them or nothing speaks of bars."""
        return Bars(positions, meters, np.full((len(positions), 1), -CERTAIN))

    @property
    def is_settled(self) -> bool:
        return bool((self.rivals == -CERTAIN).all())


def find_bars(
    evidence: Evidence,
    beats: Beats,
    meters: Sequence[int],
    settings: DecoderSettings,
    *,
    irregular: bool = True,
) -> Bars:
    """Number the beats in bars of these lengths, which may end early if `irregular`.

    Positions and meters are 0 if the activations say nothing of bars.
    """
    states = np.array([(m, p) for m in sorted(set(meters)) for p in range(1, m + 1)], np.intp)
    meter, position = states.T
    scores = bar_scores(evidence.activations, evidence.frames(beats.times), meter, position)
    if not np.ptp(scores, axis=0).any() and np.allclose(scores, scores[0, 0]):
        return Bars.settled(*np.zeros((2, len(scores)), np.intp))
    if (weight := settings.network_bar_weight) and (output := evidence.beat_level(beats.times)):
        scores += weight * class_scores(output.bar, meter, position)
        scores = output.over_repeats(scores / (1 + weight / 2))
    scores *= beats.audible[:, None]

    is_sequenced = bool(beats.on_grid.mean() > 0.5)
    meter_prior = priors.meter_prior(meter, is_sequenced)
    heard = scores + settings.meter_prior_weight * meter_prior
    scores = (
        heard + settings.sure_bar_weight * evidence.downbeat_sureness(beats.times)[:, None] * scores
    )
    scores[0] += meter_prior
    if opens_from_silence(evidence, beats.times):
        scores[0] += settings.first_downbeat_bonus * (position == 1)
    transitions = _score_transitions(states, is_sequenced, irregular)
    # Among uneven beats, one is often missed or added, and only an odd bar gets back in step.
    leeway = 1 + settings.bar_rubato_weight * measure_unevenness(beats.times)
    transitions[np.isfinite(transitions)] *= settings.irregular_bar_weight / leeway
    jumps = np.where(beats.after_silence & irregular, -settings.renumbering_cost, -np.inf)

    # A network can hear a whole verse half a bar out, so the piece's usual phase is favoured.
    hold = np.where(beats.on_grid, settings.exact_phase_weight, settings.played_phase_weight)
    usual = _find_usual_path(scores, states, beats.after_silence)
    favour = _favour_paths(states, usual[None])
    path = viterbi(scores + hold[:, None] * favour, transitions, jumps)[0]
    if (path != usual).any():
        # The changes that held up are real. Both their sides are favoured, to place them exactly.
        favour = _favour_paths(states, _continue_runs(states, path))
        path = viterbi(scores + hold[:, None] * favour, transitions, jumps)[0]
    if irregular and prevailing_meter(position[path]) not in meters:
        # Where most bars end early, they bring back a meter that the user ruled out.
        return find_bars(evidence, beats, meters, settings, irregular=False)
    return Bars(position[path], meter[path], _score_shifts(heard, states, path))


def _score_transitions(states: Ints, is_sequenced: bool, irregular: bool = True) -> Floats:
    """Give the prior on each step, (from, to), for rows of (meter, position)."""
    meter, position = states.T
    same_meter = meter[:, None] == meter
    return np.select(
        [
            same_meter & (position[:, None] % meter + 1 == position),
            (position == meter)[:, None] & (position == 1),
            same_meter & (position[:, None] > 1) & (position == 1) & irregular,
        ],
        [
            0,
            priors.meter_change_prior(is_sequenced),
            priors.short_bar_prior(position, is_sequenced)[:, None],
        ],
        -np.inf,
    )


def _step_on(states: Ints, start: Ints, beats: Ints) -> Ints:
    """Give the state so many `beats` on from each `start`, in regular bars."""
    meter, position = states[start, 0], states[start, 1]
    return start - (position - 1) + (position - 1 + beats) % meter


def _find_usual_path(scores: Floats, states: Ints, after_silence: Bools) -> Ints:
    """Find the one regular path that fits best, between silences."""
    chosen = []
    parts = np.split(scores, np.flatnonzero(after_silence))
    blocks = (np.array_split(part, max(1, round(len(part) / _SONG_BEATS))) for part in parts)
    for block in chain(*blocks):
        beat = np.arange(len(block))[:, None]
        paths = _step_on(states, np.arange(len(states)), beat)
        chosen.append(paths[:, block[beat, paths].sum(axis=0).argmax()])
    return np.concatenate(chosen)


def _continue_runs(states: Ints, path: Ints) -> Ints:
    """Give three paths: this one, and its regular runs before and after, carried on."""
    beat = np.arange(len(path))
    breaks = np.append(True, path[1:] != _step_on(states, path[:-1], np.ones_like(path[1:])))
    starts, run = np.flatnonzero(breaks), np.cumsum(breaks) - 1
    sources = starts.take(run + np.array([[-1], [0], [1]]), mode="clip")
    return _step_on(states, path[sources], beat - sources)


def _favour_paths(states: Ints, paths: Ints) -> Floats:
    """(beats, states): 1 on any of the paths, and 0 at another phase of their meters."""
    on_path = (paths[:, :, None] == np.arange(len(states))).any(axis=0)
    in_meter = (states[paths, :1] == states[:, 0]).any(axis=0)
    return np.where(in_meter, on_path, _OTHER_METER_SHARE)


def _score_shifts(scores: Floats, states: Ints, path: Ints) -> Floats:
    """Score other phases: column `k` is the gain from adding `k + 1` to each position."""
    meter = states[path, :1]
    beat, shifts = np.arange(len(path))[:, None], np.arange(1, meter.max())
    gains = scores[beat, _step_on(states, path[:, None], shifts)] - scores[beat, path[:, None]]
    return np.where(shifts < meter, gains, gains.min(axis=1, keepdims=True))
