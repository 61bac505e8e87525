"""Which prediction stands for each reference beat."""

import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Floats, Ints
from musicality.metrics.inputs import Events, check_tolerance, sorted_events, sorted_reference

TOLERANCE = 0.07
TRIM_SECONDS = 5.0
# In binary, 1.07 - 1.0 is a little over 0.07. Distances this close count as equal.
_ROUNDING = 1e-9


def nearest(times: Floats, candidates: Floats, slack: float = 0.0) -> Ints:
    """For each time, the index of the nearest of the sorted `candidates`; the earlier on a tie."""
    after = np.minimum(np.searchsorted(candidates, times), len(candidates) - 1)
    before = np.searchsorted(candidates, candidates[np.maximum(after - 1, 0)])
    is_after = np.abs(candidates[after] - times) < np.abs(times - candidates[before]) - slack
    return np.where(is_after, after, before)


def nearest_labels(times: Floats, pred_times: Floats, labels: Ints, tolerance: float) -> Ints:
    """For each time, the label of its nearest prediction; 0 where that is beyond `tolerance`."""
    if len(pred_times) == 0:
        return np.zeros(len(times), np.int64)
    index = nearest(times, pred_times, _ROUNDING)
    return np.where(np.abs(pred_times[index] - times) <= tolerance + _ROUNDING, labels[index], 0)


def matched_labels(
    ref_times: ArrayLike, ref_positions: ArrayLike, pred_events: Events, tolerance: float
) -> tuple[Ints, Ints]:
    """True and predicted label of each reference beat that has both."""
    check_tolerance("tolerance", tolerance)
    times, true = sorted_reference(ref_times, ref_positions)
    predicted = nearest_labels(times, *sorted_events(pred_events), tolerance)
    known = (true > 0) & (predicted > 0)
    return true[known], predicted[known]
