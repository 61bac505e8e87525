"""Bar positions, by Viterbi decoding over (meter, position) states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.postprocess import priors
from musicality.postprocess.evidence import Evidence, bar_scores, class_scores
from musicality.postprocess.level import Beats
from musicality.postprocess.presence import is_loop, opens_from_silence
from musicality.postprocess.viterbi import viterbi

_OTHER_METER_SHARE = 0.8  # Of the favour. A network mistakes the phase far more than the meter.
_SILENCE_COST = 6.0  # Of numbering afresh after a silence that a grid runs through.
_LOOP_BONUS = 30.0
_SONG_BEATS = 768  # More beats are a mix, whose songs each have a phase of their own.


@dataclass(frozen=True)
class BarSettings:
    network_bar_weight: float = 1.0
    """Weight of the beat-level network's positions, beside the frame network's."""
    irregular_bar_weight: float = 2.2
    """Weight of the priors on a short bar and on a change of meter. It is over 1 because the
    networks err alike on neighbouring beats, so their scores count each error several times."""
    meter_prior_weight: float = 0.04
    """Weight of the prior on each meter, for each beat."""
    played_phase_weight: float = 0.3
    """For each beat in free time that is numbered as most of the song is."""
    exact_phase_weight: float = 2.0
    """The same on a grid."""
    first_downbeat_bonus: float = 6.0
    """For music that opens on a 1, where it comes out of silence or starts the file."""


@dataclass(frozen=True)
class Bars:
    """One row for each beat."""

    positions: Ints
    meters: Ints
    rivals: Floats | None = None
    """(beats, shifts): the log odds that each position should be 1, 2... places later."""


def find_bars(
    evidence: Evidence,
    beats: Beats,
    meters: Sequence[int],
    settings: BarSettings,
    *,
    irregular: bool = True,
) -> Bars:
    """Positions and meters are 0 if the activations say nothing of bars."""
    states = np.array([(m, p) for m in sorted(set(meters)) for p in range(1, m + 1)], np.intp)
    meter, position = states.T
    scores = bar_scores(evidence.activations, evidence.frames(beats.times), meter, position)
    if not np.ptp(scores, axis=0).any() and np.ptp(scores, axis=1).max() < 1e-6:
        return Bars(*np.zeros((2, len(scores)), np.intp))
    if (weight := settings.network_bar_weight) and (output := evidence.beat_level(beats.times)):
        scores += weight * class_scores(output.bar, meter, position)
        scores = output.over_repeats(scores / (1 + weight / 2))
    scores *= beats.audible[:, None]

    is_sequenced = bool(beats.on_grid.mean() > 0.5)
    meter_prior = priors.meter_prior(meter, is_sequenced)
    scores += settings.meter_prior_weight * meter_prior
    scores[0] += meter_prior
    if opens_from_silence(evidence, beats.times):
        bonus = settings.first_downbeat_bonus + _LOOP_BONUS * is_loop(evidence, beats.times)
        scores[0] += bonus * (position == 1)
    transitions = transition_priors(states, is_sequenced, irregular) * settings.irregular_bar_weight
    jumps = np.where(beats.after_silence & irregular, -_SILENCE_COST, -np.inf)

    # A network can hear a whole verse half a bar out, so the song's usual phase is favoured.
    hold = np.where(beats.on_grid, settings.exact_phase_weight, settings.played_phase_weight)
    usual = _usual_path(scores, states, beats.after_silence)
    path = viterbi(scores + hold[:, None] * _favour(states, usual[None]), transitions, jumps)[0]
    if (path != usual).any():
        # The changes that held up are real. Favour both their sides, to place each where it is.
        favour = _favour(states, _runs_continued(states, path))
        path = viterbi(scores + hold[:, None] * favour, transitions, jumps)[0]
    return Bars(position[path], meter[path], _against_shifts(scores, states, path))


def transition_priors(states: Ints, is_sequenced: bool, irregular: bool = True) -> Floats:
    """(from, to), for rows of (meter, position)."""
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


def _stepped(states: Ints, start: Ints, beats: Ints) -> Ints:
    """The state so many `beats` on from each `start`, in regular bars."""
    meter, position = states[start, 0], states[start, 1]
    return start - (position - 1) + (position - 1 + beats) % meter


def _usual_path(scores: Floats, states: Ints, after_silence: Bools) -> Ints:
    """The one regular path that fits best, between silences."""
    chosen = []
    for piece in np.split(scores, np.flatnonzero(after_silence)):
        for block in np.array_split(piece, max(1, round(len(piece) / _SONG_BEATS))):
            beat = np.arange(len(block))[:, None]
            paths = _stepped(states, np.arange(len(states)), beat)
            chosen.append(paths[:, block[beat, paths].sum(axis=0).argmax()])
    return np.concatenate(chosen)


def _runs_continued(states: Ints, path: Ints) -> Ints:
    """Three paths: this one, and at each beat its regular runs before and after, carried on."""
    beat = np.arange(len(path))
    breaks = np.append(True, path[1:] != _stepped(states, path[:-1], np.ones_like(path[1:])))
    starts, run = np.flatnonzero(breaks), np.cumsum(breaks) - 1
    sources = starts.take(run + np.array([[-1], [0], [1]]), mode="clip")
    return _stepped(states, path[sources], beat - sources)


def _favour(states: Ints, paths: Ints) -> Floats:
    """(beats, states): 1 on any of the paths, and 0 at another phase of their meters."""
    on_path = (paths[:, :, None] == np.arange(len(states))).any(axis=0)
    in_meter = (states[paths, :1] == states[:, 0]).any(axis=0)
    return np.where(in_meter, on_path, _OTHER_METER_SHARE)


def _against_shifts(scores: Floats, states: Ints, path: Ints) -> Floats:
    """Column `k` is the gain from adding `k + 1` to each position."""
    meter = states[path, :1]
    beat, shifts = np.arange(len(path))[:, None], np.arange(1, meter.max())
    gains = scores[beat, _stepped(states, path[:, None], shifts)] - scores[beat, path[:, None]]
    return np.where(shifts < meter, gains, gains.min(axis=1, keepdims=True))
