"""Numbering the beats of one passage, by the best path through (meter, position) states."""

from collections.abc import Sequence

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.network.activations import Activations
from musicality.network.heads import BAR_CLASSES
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import best_path

_FLOOR = 0.02
_RARITY = {4: 0.0, 3: 0.25}


def find_positions(
    activations: Activations,
    beats: Floats,
    settings: DecoderSettings,
    meters: Sequence[int],
    *,
    short_bars: bool = True,
) -> tuple[Ints, Ints]:
    """Each beat's position and meter. Both are 0 if the activations say nothing of bars."""
    states = np.array([(m, p) for m in sorted(set(meters)) for p in range(1, m + 1)], np.int64)
    meter, position = states.T
    evidence = _evidence(
        activations, np.round(beats * activations.fps).astype(np.int64), states, settings
    )
    if not np.ptp(evidence, axis=0).any() and not np.ptp(evidence, axis=1).max() > 1e-6:
        return np.zeros(len(beats), np.int64), np.zeros(len(beats), np.int64)
    evidence -= settings.rare_meter_cost * np.array([_RARITY.get(m, 1.0) for m in meter])

    same_meter = meter[:, None] == meter
    ends_bar = (position == meter)[:, None]
    transitions = np.select(
        [
            same_meter & (position[:, None] % meter + 1 == position),
            ends_bar & (position == 1),
            same_meter & (position[:, None] > 1) & (position == 1) & short_bars,
        ],
        [0, -settings.meter_change_cost, -settings.short_bar_cost],
        -np.inf,
    )
    path = best_path(evidence, transitions)
    return position[path], meter[path]


def _evidence(
    activations: Activations, frames: Ints, states: Ints, settings: DecoderSettings
) -> Floats:
    meter, position = states.T
    evidence = np.zeros((len(frames), len(states)))
    if activations.bar is not None:
        evidence += _from_classes(
            activations.bar.take(frames, axis=0, mode="clip"), states, settings
        )
    elif activations.positions is not None:
        softmax = activations.positions.take(frames, axis=0, mode="clip")
        whole_group = meter == activations.group_size
        evidence += np.log1p(softmax.take(position - 1, axis=1, mode="clip") / _FLOOR)
        evidence -= 0.5 * ~whole_group
    else:
        for curve, marked in (
            (activations.downbeat, position == 1),
            (activations.last, position == meter),
        ):
            if curve is not None and curve.max() > _FLOOR:
                near = curve.take(frames[:, None] + np.arange(-1, 2), mode="clip").max(axis=1)
                evidence += _either(near, marked)
    return evidence


def _from_classes(classes: Floats, states: Ints, settings: DecoderSettings) -> Floats:
    """Three opinions from one softmax: is this a 1; which position, given a meter; which meter.

    They are weighed apart because the network hears a rare meter's downbeats before it believes
    in the meter.
    """
    class_meter, class_position = np.array(BAR_CLASSES).T
    evidence = 0.6 * _either(classes[:, class_position == 1].sum(axis=1), states[:, 1] == 1)
    for meter in np.intersect1d(states[:, 0], class_meter):
        within = classes[:, class_meter == meter] + _FLOOR / 4
        total = within.sum(axis=1, keepdims=True)
        evidence[:, states[:, 0] == meter] += 0.4 * np.log(
            meter * within / total + _FLOOR
        ) + settings.meter_weight * np.log(total / _FLOOR)
    return evidence


def _either(probs: Floats, marked: np.ndarray) -> Floats:
    """Log probability of each state, given the probability that a beat is in a marked one."""
    return np.log(np.where(marked, probs[:, None], 1 - probs[:, None]) + _FLOOR)
