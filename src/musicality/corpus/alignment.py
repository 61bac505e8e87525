"""Checking that a dataset's labels sit on the onsets of its audio."""

from collections.abc import Iterable

import numpy as np

from musicality.audio import SAMPLE_RATE, read_mono
from musicality.corpus.dsp import envelope
from musicality.datasets import Track

_HOP = 44
_REACH = 50  # Hops of 2 ms on either side of a beat.


def onset_lag(tracks: Iterable[Track]) -> float | None:
    """Seconds from a label to the steepest rise in level around it: the median over tracks."""
    lags = []
    for track in tracks:
        beats = track.read().beats
        if track.audio is None or len(beats) < 8:
            continue
        level = envelope(np.diff(read_mono(track.audio)), _HOP)
        around = np.round(beats * SAMPLE_RATE / _HOP).astype(np.int64)[:, None]
        mean = level.take(around + np.arange(-_REACH - 1, _REACH + 1), mode="clip").mean(axis=0)
        lags.append((np.diff(mean).argmax() - _REACH) * _HOP / SAMPLE_RATE)
    return float(np.median(lags)) if lags else None
