"""The network's tempo output, as evidence for each beat interval."""

import numpy as np

from musicality.arrays import Bools, Floats
from musicality.network.heads import POOLING, TEMPO_BPMS

_FLOOR = 0.002
_OCTAVE_SHARE = 0.02
_LIKELY_SHARE = 0.05  # Of the likeliest tempo's probability.
_RANGE_MARGIN = 1.3  # Played beats stray this far from their tempo.
_SAME_TEMPO = 0.08  # In the log of the tempo: under two of the output's classes.
_PREVAILING_STEPS = 1500  # Four minutes, so that each song of a mix has its own.


def tempo_scores(tempo: Floats, bpms: Floats) -> Floats:
    """(rows of `tempo`, bpms): log probabilities."""
    # Half and double keep a share, so that a range that bars the likeliest level gets the next.
    related = _at(tempo, bpms / 2) + _at(tempo, bpms * 2)
    return np.log(_at(tempo, bpms) + _OCTAVE_SHARE * related + _FLOOR)


def likely_range(tempo: Floats, bpms: Floats) -> Bools:
    """Which of `bpms` lie among those that any row supports. A search is slow with all of them."""
    scores = tempo_scores(tempo.max(axis=0, keepdims=True), bpms)[0]
    likely = bpms[scores > scores.max() + np.log(_LIKELY_SHARE)]
    return (bpms > likely.min() / _RANGE_MARGIN) & (bpms < likely.max() * _RANGE_MARGIN)


def prevailing_bpms(tempo: Floats) -> Floats:
    """For each row, the likeliest tempo of the minutes around it."""
    blocks = np.array_split(tempo[:, :-1], max(1, round(len(tempo) / _PREVAILING_STEPS)))
    return np.concatenate([np.full(len(b), TEMPO_BPMS[b.sum(axis=0).argmax()]) for b in blocks])


def agreement(tempo: Floats, beats: Floats, fps: float, factor: float = 1) -> Floats:
    """For each beat, the probability that the network gives to its tempo times `factor`."""
    rows = tempo.take((beats * fps / POOLING).astype(np.int64), axis=0, mode="clip")[:, :-1]
    near = np.abs(np.log(TEMPO_BPMS * np.gradient(beats)[:, None] / (60 * factor))) < _SAME_TEMPO
    return np.sum(rows * near, axis=1)


def _at(tempo: Floats, bpms: Floats) -> Floats:
    place = np.interp(np.log(bpms), np.log(TEMPO_BPMS), np.arange(len(TEMPO_BPMS)))
    below = np.minimum(place.astype(np.int64), len(TEMPO_BPMS) - 2)
    share = (place - below).astype(np.float32)
    return tempo[:, below] * (1 - share) + tempo[:, below + 1] * share
