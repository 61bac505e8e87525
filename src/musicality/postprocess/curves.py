"""Peaks, labels and events from any network's curves: the public functions of this package."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Floats, Ints, from_tensor
from musicality.errors import InvalidValueError
from musicality.network.activations import Activations, check_probabilities
from musicality.postprocess.bars import find_bars
from musicality.postprocess.beats import find_beats
from musicality.postprocess.constraints import Limits
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.level import Beats
from musicality.postprocess.presence import find_presence
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Event, Rhythm


def pick_peaks(probs: ArrayLike, threshold: float = 0.5, min_distance: int = 4) -> Ints:
    """Sorted frame indices of the local maxima above `threshold`.

    A flat top is one peak, at its middle. Of two peaks less than `min_distance` apart the higher
    stays, then the earlier. The first and last frame can be peaks.
    """
    curve = np.asarray(from_tensor(probs), dtype=np.float64)
    if curve.ndim != 1 or np.isnan(curve).any():
        raise InvalidValueError("probs must have one dimension and no NaN")
    if len(curve) == 0:
        return np.zeros(0, np.intp)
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
    times = np.asarray(from_tensor(beat_times), dtype=np.float64)
    if times.ndim != 1 or not np.isfinite(times).all():
        raise InvalidValueError("beat_times must be a list of finite times")
    if not fps > 0 or group_size < 1:
        raise InvalidValueError("fps and group_size must be positive")
    frames = np.round(times * fps).astype(np.intp)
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
    curve = np.asarray(() if probs is None else from_tensor(probs), dtype=np.float64)
    return curve.take(frames, mode="clip").tolist() if len(curve) else [-np.inf] * len(frames)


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

    Every bar gets `group_size` beats. To have the meter found too, pass `Activations.from_logits`
    to `Tracker.decode`.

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
    # Another network's curves are followed as they are, in free time and at their own level.
    settings = DecoderSettings(played_phase_weight=0, first_downbeat_bonus=0).for_one_pass()
    evidence = Evidence(curves, threshold=beat_threshold)
    spans = find_presence(evidence, settings).with_beat
    Limits(min_bpm, max_bpm, (group_size,))
    events = []
    for beats in filter(len, find_beats(evidence, spans, (min_bpm, max_bpm), settings)):
        bars = find_bars(evidence, Beats.free(beats), [group_size], settings)
        events += Rhythm(beats, bars.positions).events()
    return events


def _probabilities(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(from_tensor(values), dtype=np.float64)
    if array.shape != shape or not shape or not np.isfinite(array).all():
        raise InvalidValueError(f"{name} must be finite, with shape {shape}")
    return check_probabilities(name, array).clip(0, 1)
