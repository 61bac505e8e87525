"""Peaks of an activation curve."""

import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Ints
from musicality.errors import InvalidValueError


def pick_peaks(probs: ArrayLike, threshold: float = 0.5, min_distance: int = 4) -> Ints:
    """Sorted frame indices of the local maxima above `threshold`.

    A flat top is one peak, at its middle. Of two peaks less than `min_distance` apart the higher
    stays, then the earlier. The first and last frame can be peaks.
    """
    curve = np.asarray(probs, dtype=np.float64)
    if curve.ndim != 1 or np.isnan(curve).any():
        raise InvalidValueError("probs must have one dimension and no NaN")
    if len(curve) == 0:
        return np.zeros(0, np.int64)
    starts = np.flatnonzero(np.concatenate([[True], curve[1:] != curve[:-1]]))
    ends = np.append(starts[1:], len(curve))
    heights = np.concatenate([[-np.inf], curve[starts], [-np.inf]])
    is_peak = heights[1:-1] > np.maximum(np.maximum(heights[:-2], heights[2:]), threshold)
    peaks = ((starts + ends - 1) // 2)[is_peak]

    first_near = np.searchsorted(peaks, peaks - min_distance, side="right")
    past_near = np.searchsorted(peaks, peaks + min_distance, side="left")
    kept = np.ones(len(peaks), bool)
    for index in np.argsort(-curve[peaks], kind="stable"):
        if kept[index]:
            kept[first_near[index] : past_near[index]] = False
            kept[index] = True
    return peaks[kept]
