"""`readout`: any network's curves to an event list."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Floats
from musicality.errors import InvalidValueError
from musicality.network.activations import Activations
from musicality.postprocess.baseline import label_bar_position
from musicality.postprocess.decoder import decode
from musicality.postprocess.peaks import pick_peaks
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm import Event


def readout(
    beat_probs: ArrayLike,
    one_probs: ArrayLike | None,
    last_probs: ArrayLike | None,
    fps: float,
    *,
    group_size: int = 4,
    decoder: Literal["global", "baseline"] = "global",
    position_probs: ArrayLike | None = None,
    beat_threshold: float = 0.5,
    anchor_threshold: float = 0.5,
    min_bpm: float = 40,
    max_bpm: float = 320,
) -> list[Event]:
    """Beats labelled 1 to `group_size`, or `None` where no curve says anything of bars.

    The "global" decoder finds the best path through the whole track. The "baseline" is
    `pick_peaks`, then `label_bar_position` with `anchor_threshold`. `position_probs`, of shape
    (group_size, frames), stands in for the one and last curves.
    """
    beat = _probabilities("beat_probs", beat_probs, np.shape(beat_probs)[-1:])
    one, last, positions = (
        None if probs is None else _probabilities(name, probs, shape)
        for name, probs, shape in (
            ("one_probs", one_probs, beat.shape),
            ("last_probs", last_probs, beat.shape),
            ("position_probs", position_probs, (group_size, len(beat))),
        )
    )
    curves = Activations(fps, beat, one, last, group_size=group_size)
    if decoder == "baseline":
        if positions is not None:
            one, last = positions[0], positions[-1]
        times = pick_peaks(beat, beat_threshold) / fps
        labels = label_bar_position(times, one, last, fps, anchor_threshold, group_size)
        return [{"time": t, "beat_in_bar": n} for t, n in zip(times.tolist(), labels, strict=True)]
    if decoder != "global":
        raise InvalidValueError(f"decoder must be 'global' or 'baseline', not {decoder!r}")
    if positions is not None:
        curves = replace(curves, downbeat=None, last=None, positions=positions.T)
    # Another network's curves are judged as they are, with no exact grid and no one level.
    settings = DecoderSettings(
        beat_threshold, level_weight=0, wander_ms=0, played_phase_weight=0, first_downbeat_bonus=0
    )
    return decode(curves, settings, Limits(min_bpm, max_bpm, (group_size,))).events(group_size)


def _probabilities(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape or not shape or not np.isfinite(array).all():
        raise InvalidValueError(f"{name} must be finite, with shape {shape}")
    return np.clip(array, 0, 1)
