"""The best sequence of beats through one passage.

A state is a beat's frame together with the interval that led to it, so the path is scored beat by
beat. That needs some 70 numbers for each frame, where a bar-pointer model needs thousands.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from musicality.activations import Activations
from musicality.arrays import Floats, Ints
from musicality.heads import POOLING
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.tempo import interval_scores

_PROBABILITY_FLOOR = 0.01
_EDGE_SHARE = 0.25  # Of the threshold: weaker beats at either end of a passage are dropped.


def find_beats(
    activations: Activations,
    passage: slice,
    settings: DecoderSettings,
    bpm_range: tuple[float, float],
) -> Floats:
    """Beat times in seconds, finer than the frame grid."""
    curve = activations.beat[passage]
    slowest, fastest = (60 * activations.fps / bpm for bpm in bpm_range)
    intervals = np.arange(max(1, int(fastest)), int(np.ceil(slowest)) + 1)
    scores = np.zeros((len(curve) + intervals[-1], len(intervals)), np.float32)
    scores[: len(curve)] = (_log_odds(curve) + settings.beat_bonus)[:, None]
    if activations.tempo is not None:
        by_step = interval_scores(activations.tempo, passage, intervals / activations.fps, settings)
        for offset in range(POOLING):
            rows = scores[offset : len(curve) : POOLING]
            rows += by_step[(passage.start % POOLING + offset) // POOLING :][: len(rows)]
    frames = _best_frames(scores, len(curve), intervals, _change_scores(intervals, settings))
    strong = np.flatnonzero(curve[frames] > _EDGE_SHARE * settings.beat_threshold)
    if not len(strong):
        return np.zeros(0)
    return (passage.start + _refined(curve, frames[strong[0] : strong[-1] + 1])) / activations.fps


def _log_odds(probs: Floats) -> Floats:
    return np.log((probs + _PROBABILITY_FLOOR) / (1 - probs + 10 * _PROBABILITY_FLOOR))


def _change_scores(intervals: Ints, settings: DecoderSettings) -> Floats:
    """(from, to). A change of one frame is nearly free, since it may be only rounding."""
    excess = np.maximum(np.abs(intervals[:, None] - intervals) - 0.8, 0)
    change = excess / np.sqrt(intervals[:, None] * intervals)
    return -np.minimum(settings.tightness * change, settings.jump_cost + change).astype(np.float32)


def _best_frames(scores: Floats, length: int, intervals: Ints, changes: Floats) -> Ints:
    shortest = int(intervals[0])
    row, column = scores.strides
    # ahead[t, i] is scores[t + intervals[i], i]: the state that a beat at t leads to.
    ahead = as_strided(scores[shortest:], (length, len(intervals)), (row, row + column))
    for start in range(0, length, shortest):  # No beat in a block can follow another in it.
        block = slice(start, min(start + shortest, length))
        ahead[block] += (scores[block].T[:, :, None] + changes[:, None]).max(axis=0)

    tail = np.arange(max(0, length - intervals[-1]), length)
    endings = np.where(tail[:, None] + intervals >= length, scores[tail], -np.inf)
    last, index = divmod(int(endings.argmax()), len(intervals))
    frames = [int(tail[last])]
    while (frame := frames[-1] - shortest - index) >= 0:
        frames.append(frame)
        index = int((scores[frame] + changes[index]).argmax())
    return np.array(frames[::-1])


def _refined(curve: Floats, frames: Ints) -> Floats:
    """The top of the parabola through each peak's logarithm, where a frame is at a peak."""
    before, here, after = (
        np.log(curve.take(frames + step, mode="clip") + 1e-4) for step in (-1, 0, 1)
    )
    bend = (2 * here - before - after).astype(np.float64)
    shift = np.divide(after - before, 2 * bend, out=np.zeros(len(frames)), where=bend > 1e-3)
    reach = min(1.0, np.diff(frames).min(initial=3) / 3)
    return np.clip(frames + np.clip(shift, -reach, reach), 0, len(curve) - 1)
