"""The network's tempo output, as evidence for each beat interval."""

import numpy as np

from musicality.arrays import Floats
from musicality.network.heads import POOLING, TEMPO_BPMS
from musicality.postprocess.settings import DecoderSettings

_FLOOR = 0.002
_OCTAVE_SHARE = 0.02


def interval_scores(
    tempo: Floats, passage: slice, seconds: Floats, settings: DecoderSettings
) -> Floats:
    """(pooled steps of the passage, intervals): the log score of one beat that lasts `seconds`."""
    probs = tempo[passage.start // POOLING : -(-passage.stop // POOLING), :-1]
    bpms = 60 / seconds
    # Half and double keep a share, so that a range that bars the likeliest level gets the next.
    related = _at(probs, bpms / 2) + _at(probs, bpms * 2)
    scores = np.log(_at(probs, bpms) + _OCTAVE_SHARE * related + _FLOOR)
    scores = settings.tempo_weight * (scores - scores.max(axis=1, keepdims=True))
    prevailing = TEMPO_BPMS[tempo[:, :-1].sum(axis=0).argmax()]
    an_octave_off = np.abs(np.abs(np.log2(bpms / prevailing)) - 1) < 0.2
    scores -= settings.level_weight * an_octave_off
    return scores * seconds.astype(np.float32)


def agreement(tempo: Floats, beats: Floats, fps: float) -> Floats:
    """For each beat, the probability that the network gives to tempi within 8% of its own."""
    rows = tempo.take((beats * fps / POOLING).astype(np.int64), axis=0, mode="clip")[:, :-1]
    near = np.abs(np.log(TEMPO_BPMS * np.gradient(beats)[:, None] / 60)) < 0.08
    return np.sum(rows * near, axis=1)


def _at(probs: Floats, bpms: Floats) -> Floats:
    place = np.interp(np.log(bpms), np.log(TEMPO_BPMS), np.arange(len(TEMPO_BPMS)))
    below = np.minimum(place.astype(np.int64), len(TEMPO_BPMS) - 2)
    share = (place - below).astype(np.float32)
    return probs[:, below] * (1 - share) + probs[:, below + 1] * share
