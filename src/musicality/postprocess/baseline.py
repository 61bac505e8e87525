"""The simple way to number beats, kept as a baseline for the whole-track decoder."""

import numpy as np
from numpy.typing import ArrayLike

from musicality.errors import InvalidValueError


def label_bar_position(
    beat_times: ArrayLike,
    one_probs: ArrayLike | None,
    last_probs: ArrayLike | None,
    fps: float,
    anchor_threshold: float = 0.5,
    group_size: int = 4,
) -> list[int | None]:
    """One label for each beat, counted on from the latest vote; `None` before the first.

    A beat votes for 1 or `group_size` where that curve is above the threshold at its frame, and
    the stronger curve wins. One stray vote renumbers what follows.
    """
    times = np.asarray(beat_times, dtype=np.float64)
    if times.ndim != 1 or not np.isfinite(times).all():
        raise InvalidValueError("beat_times must be a list of finite times")
    if not fps > 0 or group_size < 1:
        raise InvalidValueError("fps and group_size must be positive")
    frames = np.round(times * fps).astype(np.int64)
    labels: list[int | None] = []
    label = None
    for one, last in zip(_at(one_probs, frames), _at(last_probs, frames), strict=True):
        if max(one, last) > anchor_threshold:
            label = 1 if one >= last else group_size
        elif label is not None:
            label = label % group_size + 1
        labels.append(label)
    return labels


def _at(probs: ArrayLike | None, frames: np.ndarray) -> list[float]:
    curve = np.asarray(() if probs is None else probs, dtype=np.float64)
    return curve.take(frames, mode="clip").tolist() if len(curve) else [-np.inf] * len(frames)
