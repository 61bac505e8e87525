"""Numbering the beats of one passage, by the best path through (meter, position) states."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.network.heads import BAR_CLASSES
from musicality.postprocess.passage import Passage, Song
from musicality.postprocess.presence import frames_of, is_loop, opens_from_silence
from musicality.postprocess.viterbi import best_path

_FLOOR = 0.02  # A probability: no one beat can rule a reading out.
_RARITY = {4: 0.0, 3: 0.25}  # Shares of `rare_meter_cost`.
_DOWNBEAT_SHARE = 0.6  # Of the trust in a softmax; the rest goes to the position within a meter.
_OTHER_GROUP_COST = 0.5
_OTHER_METER_FAVOUR = 0.8  # A network mistakes the phase far more often than the meter.
_SILENCE_COST = 6.0  # Of numbering afresh after a silence that a grid runs through.
_LONGEST_HOLD_BEATS = 768  # A longer passage is a mix, whose songs each have a phase of their own.


def find_positions(
    song: Song, passage: Passage, meters: Sequence[int], *, short_bars: bool = True
) -> Passage:
    """With each beat's position and meter. Both are 0 if the activations say nothing of bars."""
    settings = song.settings
    states = np.array([(m, p) for m in sorted(set(meters)) for p in range(1, m + 1)], np.int64)
    meter, position = states.T
    evidence = _frame_evidence(song, frames_of(song.activations, passage.beats), states)
    if not np.ptp(evidence, axis=0).any() and not np.ptp(evidence, axis=1).max() > 1e-6:
        unknown = np.zeros(len(passage.beats), np.int64)
        return replace(passage, positions=unknown, meters=unknown)
    if passage.opinion and (weight := settings.second_bar_weight):
        second = _from_classes(passage.opinion.bar, states, settings.meter_weight)
        evidence = passage.opinion.over_repeats((evidence + weight * second) / (1 + weight / 2))
    evidence *= passage.heard[:, None]
    evidence -= settings.rare_meter_cost * np.array([_RARITY.get(m, 1.0) for m in meter])
    if opens_from_silence(song.activations, passage.beats):
        loop_bonus = settings.loop_bonus * is_loop(song.activations, passage.beats)
        evidence[0] += (settings.first_downbeat_bonus + loop_bonus) * (position == 1)

    same_meter = meter[:, None] == meter
    transitions = np.select(
        [
            same_meter & (position[:, None] % meter + 1 == position),
            (position == meter)[:, None] & (position == 1),
            same_meter & (position[:, None] > 1) & (position == 1) & short_bars,
        ],
        [0, -settings.meter_change_cost, -settings.short_bar_cost],
        -np.inf,
    )
    jumps = np.where(passage.returns & short_bars, -_SILENCE_COST, -np.inf)
    hold = np.where(passage.exact, settings.exact_phase_weight, settings.played_phase_weight)
    usual = _prevailing(evidence, states, passage.returns)
    favour = _favour(states, usual[None])
    path = best_path(evidence + hold[:, None] * favour, transitions, jumps)
    if (path != usual).any():
        # The changes that held up are real. Favour both their sides, to place each where it is.
        favour = _favour(states, _runs_continued(states, path))
        path = best_path(evidence + hold[:, None] * favour, transitions, jumps)
    return replace(
        passage,
        positions=position[path],
        meters=meter[path],
        bar_evidence=_against_shifts(evidence, states, path),
    )


def _stepped(states: Ints, start: Ints, beats: Ints) -> Ints:
    """The state so many `beats` on from each `start`, in regular bars."""
    meter, position = states[start, 0], states[start, 1]
    return start - (position - 1) + (position - 1 + beats) % meter


def _prevailing(evidence: Floats, states: Ints, returns: Bools) -> Ints:
    """The one regular path that fits best, between silences."""
    chosen = []
    for piece in np.split(evidence, np.flatnonzero(returns)):
        for block in np.array_split(piece, max(1, round(len(piece) / _LONGEST_HOLD_BEATS))):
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
    return np.where(in_meter, on_path, _OTHER_METER_FAVOUR)


def _against_shifts(evidence: Floats, states: Ints, path: Ints) -> Floats:
    """Column `k` is the gain from adding `k + 1` to each position."""
    meter = states[path, :1]
    beat, shifts = np.arange(len(path))[:, None], np.arange(1, meter.max())
    gains = evidence[beat, _stepped(states, path[:, None], shifts)] - evidence[beat, path[:, None]]
    return np.where(shifts < meter, gains, gains.min(axis=1, keepdims=True))


def _frame_evidence(song: Song, frames: Ints, states: Ints) -> Floats:
    """(beats, states) of log scores, from whichever head the model has."""
    activations, (meter, position) = song.activations, states.T
    if activations.bar is not None:
        classes = activations.bar.take(frames, axis=0, mode="clip")
        return _from_classes(classes, states, song.settings.meter_weight)
    if activations.positions is not None:
        softmax = activations.positions.take(frames, axis=0, mode="clip")
        evidence = np.log1p(softmax.take(position - 1, axis=1, mode="clip") / _FLOOR)
        return evidence - _OTHER_GROUP_COST * (meter != activations.group_size)
    evidence = np.zeros((len(frames), len(states)))
    for curve, marked in (
        (activations.downbeat, position == 1),
        (activations.last, position == meter),
    ):
        if curve is not None and curve.max() > _FLOOR:
            near = curve.take(frames[:, None] + np.arange(-1, 2), mode="clip").max(axis=1)
            evidence += _log_probability(near, marked)
    return evidence


def _from_classes(classes: Floats, states: Ints, meter_weight: float) -> Floats:
    """Three opinions from one softmax: is this a 1; which position, given a meter; which meter.

    They are weighed apart because a network hears a rare meter's downbeats before it believes in
    the meter.
    """
    class_meter, class_position = np.array(BAR_CLASSES).T
    downbeat = classes[:, class_position == 1].sum(axis=1).astype(np.float64)
    evidence = _DOWNBEAT_SHARE * _log_probability(downbeat, states[:, 1] == 1)
    for meter in np.intersect1d(states[:, 0], class_meter):
        within = classes[:, class_meter == meter] + _FLOOR / 4
        total = within.sum(axis=1, keepdims=True)
        of_position = (1 - _DOWNBEAT_SHARE) * np.log(meter * within / total + _FLOOR)
        evidence[:, states[:, 0] == meter] += of_position + meter_weight * np.log(total / _FLOOR)
    return evidence


def _log_probability(probs: Floats, marked: Bools) -> Floats:
    """Of each state, given the probability that a beat is in a marked one."""
    return np.log(np.where(marked, probs[:, None], 1 - probs[:, None]) + _FLOOR)
