"""What the networks say, in one complete record, and as log scores for beats, bars and counts.

This is the only module that knows which outputs a model has. Where one is missing, as in another
network's curves, it puts a neutral one in its place. Live tracking uses the same functions.
"""

from collections import deque
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from musicality.arrays import Bools, Floats, Ints, running_mean
from musicality.network.activations import Activations
from musicality.network.beat_network import BeatLevelOutput, BeatNetwork
from musicality.network.chroma import CHROMA_POOLING, CHROMA_SIZE
from musicality.network.features import BANDS, SILENCE, register_levels
from musicality.network.heads import BAR_CLASSES, POOLING, TEMPO_BPMS
from musicality.postprocess import priors
from musicality.postprocess.constants import (
    BAR_BEATS,
    FAINT,
    FEWEST_BEATS,
    FLOOR,
    SAME_TEMPO,
    TAP_SECONDS,
)
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.tempo import LONGEST_BEAT

_SURE_HEIGHT = 0.7
_SURE_PEAKS = 129  # A network can be sure of a cross-rhythm for a verse, but seldom for so long.
_SURE_POWER = 16  # One peak in 24 that is in doubt halves the sureness.
_TEMPO_FLOOR = 0.002
_DOWNBEAT_SHARE = 0.6  # The rest of a softmax's weight goes to the position within a meter.
_METER_WEIGHT = 0.15
_SAME_BEAT_SECONDS = 0.01
_COUNT_BEATS = 2 * BAR_BEATS
_CLASS_METER, _CLASS_POSITION = np.array(BAR_CLASSES).T
_POOLING = {"tempo": POOLING, "spectrum": POOLING, "chroma": CHROMA_POOLING}


class Evidence:
    """One recording's activations, with the beat-level network to ask about any list of beats.

    A step is `POOLING` frames. `threshold` is the model's `beat_threshold`.
    """

    def __init__(
        self, activations: Activations, network: BeatNetwork | None = None, threshold: float = 0.5
    ) -> None:
        self.activations, self.curve, self.fps = activations, activations.beat, activations.fps
        self.seconds = len(self.curve) / self.fps
        self.has_sound = activations.spectrum is not None
        """Whether the levels were measured. If not, they only say where there are peaks."""
        self._network, self._threshold = network, threshold
        self._answers: deque[tuple[Floats, BeatLevelOutput | None]] = deque(maxlen=FEWEST_BEATS)

    def excerpt(self, first: int, stop: int) -> "Evidence":
        """The steps from `first` to `stop`, as if they were the whole recording."""
        if first <= 0 and stop * POOLING >= len(self.curve):
            return self
        rows = {name: POOLING // _POOLING.get(name, 1) for name in vars(self.activations)}
        curves: dict[str, Any] = {
            name: values[first * rows[name] : stop * rows[name]]
            for name, values in vars(self.activations).items()
            if isinstance(values, np.ndarray)
        }
        return Evidence(replace(self.activations, **curves), self._network, self._threshold)

    @cached_property
    def tempo(self) -> Floats:
        """(steps, tempi and "no beat"). Its stand-in is the prior, wherever peaks keep coming."""
        if self.activations.tempo is not None:
            return self.activations.tempo
        peaks = self.peaks[self.curve[self.peaks] > self._threshold]
        edges = np.concatenate([[-np.inf], peaks, [np.inf]])
        steps = np.arange(0, len(self.curve), POOLING)
        before = edges[np.searchsorted(edges, steps + POOLING) - 1]
        after = edges[np.searchsorted(edges, steps)]
        present = (after - before <= LONGEST_BEAT * self.fps).astype(np.float32)[:, None]
        # A prior counts for half of a network's word, and for nothing against sure peaks.
        shares = priors.tempo_shares() ** ((1 - self.beat_sureness(steps / self.fps)[:, None]) / 2)
        shares /= shares.sum(axis=1, keepdims=True)
        return np.hstack([present * shares, 1 - present], dtype=np.float32)

    @cached_property
    def spectrum(self) -> Floats:
        """(steps, bands) of log power. Its stand-in is flat, and silent away from the peaks."""
        if self.activations.spectrum is not None:
            return self.activations.spectrum
        is_far = running_mean(self.tempo[:, -1], POOLING // 2) == 1
        return np.repeat((SILENCE * is_far).astype(np.float16)[:, None], BANDS, axis=1)

    @cached_property
    def loudness(self) -> Floats:
        """For each step, the log power of its loudest band."""
        return self.spectrum.max(axis=1).astype(np.float32)

    @cached_property
    def registers(self) -> Floats:
        """(frames, registers) of log power."""
        if self.activations.registers is not None:
            return self.activations.registers
        return register_levels(self.spectrum.astype(np.float32)).repeat(POOLING, axis=0)

    @cached_property
    def chroma(self) -> Floats:
        """(frames / CHROMA_POOLING, pitch classes). Its stand-in has no notes."""
        if self.activations.chroma is not None:
            return self.activations.chroma
        return np.zeros((-(-len(self.curve) // CHROMA_POOLING), CHROMA_SIZE), np.float16)

    @cached_property
    def peaks(self) -> Ints:
        """The frames of the beat activation's peaks. Of those within a tap, the highest stays."""
        frames = np.flatnonzero(self.curve > min(FAINT, self._threshold))
        padded = np.pad(self.curve, reach := int(np.ceil(TAP_SECONDS * self.fps)))
        around = padded[frames[:, None] + np.arange(2 * reach + 1)]
        return frames[around.argmax(axis=1) == reach]

    def beat_sureness(self, times: Floats) -> Floats:
        """From 0 to 1: whether the peaks around each time are all clear, with none in doubt."""
        return _measure_sureness(self.peaks / self.fps, self.curve[self.peaks], times)

    def trust(self, times: Floats, settings: DecoderSettings) -> Floats:
        """How many times over the beat activation counts against the priors at these times."""
        return 1 + settings.sure_beat_weight * self.beat_sureness(times)

    def downbeat_sureness(self, beats: Floats) -> Floats:
        """As `beat_sureness`, for the downbeats too. It is 0 on a beat that has no peak."""
        heights = self.downbeat(beats)
        sureness = _measure_sureness(beats[heights > FAINT], heights[heights > FAINT], beats)
        return np.minimum(sureness, self.beat_sureness(beats)) * (self.beat(beats) > FAINT)

    def frames(self, times: Floats) -> Ints:
        return np.rint(times * self.fps).astype(np.intp)

    def beat(self, times: Floats) -> Floats:
        """The beat activation at these times."""
        return self.curve.take(self.frames(times), mode="clip").astype(np.float64)

    def downbeat(self, times: Floats) -> Floats:
        """The downbeat activation at these times, or 0 if there is none."""
        curve = self.activations.downbeat
        return 0 * times if curve is None else _highest_near(curve, self.frames(times))

    def tempo_agreement(self, beats: Floats, speed: float = 1) -> Floats:
        """For each beat, the probability that the tempo output gives to `speed` times its tempo."""
        rows = self.tempo.take(self.frames(beats) // POOLING, axis=0, mode="clip")[:, :-1]
        near = np.abs(np.log(TEMPO_BPMS * np.gradient(beats)[:, None] / 60 / speed)) < SAME_TEMPO
        return np.sum(rows * near, axis=1)

    def beat_level(self, beats: Floats) -> BeatLevelOutput | None:
        """The beat-level network's output, which is kept, since several stages ask for it."""
        for asked, answer in self._answers:
            if len(asked) == len(beats) and np.abs(asked - beats).max() < _SAME_BEAT_SECONDS:
                return answer
        answer = self._network(self.activations, beats) if self._network else None
        self._answers.append((beats, answer))
        return answer


def _measure_sureness(peaks: Floats, heights: Floats, times: Floats) -> Floats:
    """Measure the share of high peaks around each time, raised to a power."""
    if not len(peaks):
        return np.zeros(len(times))
    return np.interp(times, peaks, running_mean(heights > _SURE_HEIGHT, _SURE_PEAKS) ** _SURE_POWER)


def beat_scores(activation: Floats) -> Floats:
    """The log odds of a beat at frames that have this activation."""
    return np.log((activation + FLOOR / 2) / (1 - activation + FAINT / 2))


def tempo_scores(tempo: Floats, bpms: Floats) -> Floats:
    """(rows of the tempo output, bpms). Each tempo lends a little to its half and its double."""

    def interpolate(wanted: Floats) -> Floats:
        place = np.interp(np.log(wanted), np.log(TEMPO_BPMS), np.arange(len(TEMPO_BPMS)))
        below = np.minimum(place.astype(np.intp), len(TEMPO_BPMS) - 2)
        share = (place - below).astype(np.float32)
        return tempo[:, below] * (1 - share) + tempo[:, below + 1] * share

    octaves = interpolate(bpms / 2) + interpolate(bpms * 2)
    return np.log(interpolate(bpms) + FLOOR * octaves + _TEMPO_FLOOR)


def bar_scores(activations: Activations, frames: Ints, meters: Ints, positions: Ints) -> Floats:
    """(frames, states), for states with these meters and positions. All 0 with no bar output."""
    if activations.bar is not None:
        return class_scores(activations.bar.take(frames, axis=0, mode="clip"), meters, positions)
    scores = np.zeros((len(frames), len(meters)))
    if activations.positions is not None:
        softmax = activations.positions.take(frames, axis=0, mode="clip")
        if _counts_to_eight(activations) and meters.max() < _COUNT_BEATS:
            softmax = softmax[:, :BAR_BEATS] + softmax[:, BAR_BEATS:]
        of_state = softmax.take(positions - 1, axis=1, mode="clip")
        return np.log1p(of_state / FLOOR) - 0.5 * (meters != softmax.shape[1])
    edges = (activations.downbeat, positions == 1), (activations.last, positions == meters)
    for curve, marked in edges:
        if curve is not None and curve.max() > FLOOR:
            scores += _binary_scores(_highest_near(curve, frames), marked)
    return scores - 2 * (meters != BAR_BEATS) * (_counts_to_eight(activations) and scores.any())


def class_scores(classes: Floats, meters: Ints, positions: Ints) -> Floats:
    """From probabilities of `BAR_CLASSES`: is this a 1; which position, given a meter; which meter.

    They are weighed apart, because a network hears a rare meter's downbeats before it believes in
    the meter.
    """
    downbeat = classes[:, _CLASS_POSITION == 1].sum(axis=1).astype(np.float64)
    scores = _DOWNBEAT_SHARE * _binary_scores(downbeat, positions == 1)
    for meter in np.intersect1d(meters, _CLASS_METER):
        within = classes[:, meter == _CLASS_METER] + FLOOR / BAR_BEATS
        total = within.sum(axis=1, keepdims=True)
        of_position = np.log(meter * within / total + FLOOR)[:, positions[meters == meter] - 1]
        of_meter = _METER_WEIGHT * np.log(total / FLOOR)
        scores[:, meters == meter] += (1 - _DOWNBEAT_SHARE) * of_position + of_meter
    return scores


def count_odds(activations: Activations, frames: Ints) -> Floats:
    """For each beat, the log odds that its bar opens a dancer's count."""
    if activations.first_bar is not None:
        first = activations.first_bar.take(frames, mode="clip")
    elif not _counts_to_eight(activations):
        return np.zeros(len(frames))
    elif activations.positions is not None:
        first = activations.positions.take(frames, axis=0, mode="clip")[:, :BAR_BEATS].sum(axis=1)
    else:
        one, last = (
            np.zeros(len(frames)) if curve is None else _highest_near(curve, frames)
            for curve in activations.group_edges()
        )
        first = (1 + one - last) / 2
    # A model that counts to 8 has learned its user's counts, which no other cue may outvote.
    weight = _COUNT_BEATS if _counts_to_eight(activations) else 1
    return weight * np.log((first + FLOOR) / (1 + FLOOR - first))


def _binary_scores(probabilities: Floats, marked: Bools) -> Floats:
    """(beats, states), given the probability that each beat is in a marked state."""
    return np.log(np.where(marked, probabilities[:, None], 1 - probabilities[:, None]) + FLOOR)


def _counts_to_eight(activations: Activations) -> bool:
    return activations.group_size == _COUNT_BEATS and activations.bar is None


def _highest_near(curve: Floats, frames: Ints) -> Floats:
    return curve.take(frames[:, None] + np.arange(-1, 2), mode="clip").max(axis=1)
