"""Whether rendered sound starts where its labels are."""

import numpy as np

from musicality.audio import SAMPLE_RATE, read_mono
from musicality.corpus.dsp import envelope

HOP = 44
REACH = 50  # Hops of 2 ms on either side of a beat.


def onset_lag(tracks):
    """Seconds from a label to the steepest rise in level around it: the median over tracks."""
    lags = []
    for track in tracks:
        if len(beats := track.read().beats) < 8:
            continue
        level = envelope(np.diff(read_mono(track.audio)), HOP)
        around = np.round(beats * SAMPLE_RATE / HOP).astype(np.int64)[:, None]
        mean = level.take(around + np.arange(-REACH - 1, REACH + 1), mode="clip").mean(axis=0)
        lags.append((np.diff(mean).argmax() - REACH) * HOP / SAMPLE_RATE)
    return np.median(lags)
