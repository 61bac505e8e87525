"""What the networks say, as log scores for beats, tempi, bar positions and counts.

This is the only module that knows which head a model has. Live tracking uses the same functions.
"""

from collections import deque

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.network.activations import Activations
from musicality.network.beat_network import BeatLevelOutput, BeatNetwork
from musicality.network.heads import BAR_CLASSES, POOLING, TEMPO_BPMS

# Floors on probabilities, so that no single frame or beat can rule a reading out.
_BEAT_FLOOR = 0.01
_TEMPO_FLOOR = 0.002
_LABEL_FLOOR = 0.02

BEAT_BONUS = 1.5
_OCTAVE_SHARE = 0.02  # Of a tempo's probability, lent to half and double that tempo.
SAME_TEMPO = 0.08
"""In the log of the tempo: just under two classes of the tempo output."""
_DOWNBEAT_SHARE = 0.6  # Of the weight of a softmax; the rest goes to the position within a meter.
_METER_WEIGHT = 0.15
_SAME_BEAT_SECONDS = 0.01
_CLASS_METER, _CLASS_POSITION = np.array(BAR_CLASSES).T


class Evidence:
    """One recording's activations, with the beat-level network to ask about any list of beats."""

    def __init__(self, activations: Activations, network: BeatNetwork | None = None) -> None:
        self.activations = activations
        self.seconds = len(activations.beat) / activations.fps
        self._network = network
        self._answers: deque[tuple[Floats, BeatLevelOutput | None]] = deque(maxlen=3)

    def frames(self, times: Floats) -> Ints:
        return np.rint(times * self.activations.fps).astype(np.intp)

    def beat(self, times: Floats) -> Floats:
        """The beat activation at these times."""
        return self.activations.beat.take(self.frames(times), mode="clip").astype(np.float64)

    def downbeat(self, times: Floats) -> Floats:
        curve = self.activations.downbeat
        return 0 * times if curve is None else curve.take(self.frames(times), mode="clip")

    def tempo_agreement(self, beats: Floats, speed: float = 1) -> Floats:
        """For each beat, the probability that the tempo output gives to `speed` times its tempo."""
        if (tempo := self.activations.tempo) is None:
            return np.ones(len(beats))
        rows = tempo.take(self.frames(beats) // POOLING, axis=0, mode="clip")[:, :-1]
        near = np.abs(np.log(TEMPO_BPMS * np.gradient(beats)[:, None] / 60 / speed)) < SAME_TEMPO
        return np.sum(rows * near, axis=1)

    def beat_level(self, beats: Floats) -> BeatLevelOutput | None:
        """The beat-level network's output. Several stages ask about the same beats."""
        for asked, answer in self._answers:
            if len(asked) == len(beats) and np.abs(asked - beats).max() < _SAME_BEAT_SECONDS:
                return answer
        answer = self._network(self.activations, beats) if self._network else None
        self._answers.append((beats, answer))
        return answer


def beat_scores(activation: Floats, bonus: float = BEAT_BONUS) -> Floats:
    """For a beat at frames that have this activation."""
    return np.log((activation + _BEAT_FLOOR) / (1 - activation + 10 * _BEAT_FLOOR)) + bonus


def tempo_scores(tempo: Floats, bpms: Floats) -> Floats:
    """(rows of the tempo output, bpms)."""

    def at(wanted: Floats) -> Floats:
        place = np.interp(np.log(wanted), np.log(TEMPO_BPMS), np.arange(len(TEMPO_BPMS)))
        below = np.minimum(place.astype(np.intp), len(TEMPO_BPMS) - 2)
        share = (place - below).astype(np.float32)
        return tempo[:, below] * (1 - share) + tempo[:, below + 1] * share

    return np.log(at(bpms) + _OCTAVE_SHARE * (at(bpms / 2) + at(bpms * 2)) + _TEMPO_FLOOR)


def bar_scores(activations: Activations, frames: Ints, meters: Ints, positions: Ints) -> Floats:
    """(frames, states), for states with these meters and positions. All 0 with no bar output."""
    if activations.bar is not None:
        return class_scores(activations.bar.take(frames, axis=0, mode="clip"), meters, positions)
    scores = np.zeros((len(frames), len(meters)))
    if activations.positions is not None:
        softmax = activations.positions.take(frames, axis=0, mode="clip")
        if _counts_to_eight(activations) and meters.max() < 8:
            softmax = softmax[:, :4] + softmax[:, 4:]
        of_state = softmax.take(positions - 1, axis=1, mode="clip")
        return np.log1p(of_state / _LABEL_FLOOR) - 0.5 * (meters != softmax.shape[1])
    edges = (activations.downbeat, positions == 1), (activations.last, positions == meters)
    for curve, marked in edges:
        if curve is not None and curve.max() > _LABEL_FLOOR:
            scores += binary_scores(_near(curve, frames), marked)
    return scores - 2 * (meters != 4) * (_counts_to_eight(activations) and scores.any())


def class_scores(classes: Floats, meters: Ints, positions: Ints) -> Floats:
    """From probabilities of `BAR_CLASSES`: is this a 1; which position, given a meter; which meter.

    They are weighed apart, because a network hears a rare meter's downbeats before it believes in
    the meter.
    """
    downbeat = classes[:, _CLASS_POSITION == 1].sum(axis=1).astype(np.float64)
    scores = _DOWNBEAT_SHARE * binary_scores(downbeat, positions == 1)
    for meter in np.intersect1d(meters, _CLASS_METER):
        within = classes[:, meter == _CLASS_METER] + _LABEL_FLOOR / 4
        total = within.sum(axis=1, keepdims=True)
        of_position = np.log(meter * within / total + _LABEL_FLOOR)[
            :, positions[meters == meter] - 1
        ]
        of_meter = _METER_WEIGHT * np.log(total / _LABEL_FLOOR)
        scores[:, meters == meter] += (1 - _DOWNBEAT_SHARE) * of_position + of_meter
    return scores


def count_odds(activations: Activations, frames: Ints) -> Floats:
    """For each beat, the log odds that its bar opens a dancer's count."""
    if activations.first_bar is not None:
        first = activations.first_bar.take(frames, mode="clip")
    elif not _counts_to_eight(activations):
        return np.zeros(len(frames))
    elif activations.positions is not None:
        first = activations.positions.take(frames, axis=0, mode="clip")[:, :4].sum(axis=1)
    else:
        edges = [c if c is None else _near(c, frames) for c in activations.group_edges()]
        one, last = (0 if edge is None else edge for edge in edges)
        first = (1 + np.zeros(len(frames)) + one - last) / 2
    # A model that counts to 8 has learned its user's counts, which no other cue may outvote.
    weight = 8 if _counts_to_eight(activations) else 1
    return weight * np.log((first + _LABEL_FLOOR) / (1 + _LABEL_FLOOR - first))


def binary_scores(probabilities: Floats, marked: Bools) -> Floats:
    """(beats, states), given the probability that each beat is in a marked state."""
    of_state = np.where(marked, probabilities[:, None], 1 - probabilities[:, None])
    return np.log(of_state + _LABEL_FLOOR)


def _counts_to_eight(activations: Activations) -> bool:
    return activations.group_size == 8 and activations.bar is None


def _near(curve: Floats, frames: Ints) -> Floats:
    return curve.take(frames[:, None] + np.arange(-1, 2), mode="clip").max(axis=1)
