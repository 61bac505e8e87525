"""Whether rendered sound starts where its labels are."""

import numpy as np
from scipy.signal import stft

from musicality.audio import SAMPLE_RATE, read_mono

HOP, WINDOW, SPAN = 44, 256, 5
REACH = 50  # Hops of 2 ms on either side of a beat.


def onset_lag(tracks):
    """Seconds from a label to the steepest rise in level around it: the median over tracks."""
    lags = []
    for track in tracks:
        if len(beats := track.read().beats) < 8:
            continue
        # In a hall the level hardly moves, but each new note brings new partials.
        power = np.abs(stft(read_mono(track.audio), nperseg=WINDOW, noverlap=WINDOW - HOP)[2])
        level = np.log(power + 0.01 * power.mean())
        rise = np.maximum(level[:, SPAN:] - level[:, :-SPAN], 0).mean(axis=0)
        around = np.round(beats * SAMPLE_RATE / HOP).astype(np.int64)[:, None] - SPAN
        mean = rise.take(around + np.arange(-REACH, REACH + 1), mode="clip").mean(axis=0)
        lags.append((mean.argmax() - REACH) * HOP / SAMPLE_RATE)
    return np.median(lags)
