"""The best sequence of beats through one passage.

A state is a beat's frame together with the interval that led to it, so the path is scored beat by
beat. That needs some 70 numbers for each frame, where a bar-pointer model needs thousands.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from musicality.arrays import Bools, Floats, Ints
from musicality.network.activations import Activations
from musicality.network.heads import POOLING
from musicality.postprocess.passages import MARGIN_SECONDS
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.tempo import interval_scores
from musicality.rhythm.tempo import fit_tempo

_PROBABILITY_FLOOR = 0.01
_MOST_BLOCK_FRAMES = 12
_EDGE_SHARE = 0.55
_CUT_FRAMES = 2
_UNHEARD_BELOW = 0.05
_SILENT_BELOW = 9.0  # Log power, about 40 dB.


def find_beats(
    activations: Activations,
    passage: slice,
    settings: DecoderSettings,
    bpm_range: tuple[float, float],
    *,
    round_out: bool = True,
) -> Floats:
    """Beat times in seconds, finer than the frame grid."""
    curve = activations.beat[passage]
    intervals = _intervals(bpm_range, activations.fps, round_out)
    evidence = _log_odds(curve) + settings.beat_bonus
    margin = max(1, round(MARGIN_SECONDS * activations.fps))
    for edge in (evidence[:margin], evidence[-margin:]):
        edge[edge < 0] = 0  # Beats that will be trimmed off must not bend the ones that stay.
    scores = np.zeros((len(curve) + intervals[-1], len(intervals)), np.float32)
    scores[: len(curve)] = evidence[:, None]
    if activations.tempo is not None:
        by_step = interval_scores(activations.tempo, passage, intervals / activations.fps, settings)
        for offset in range(POOLING):
            rows = scores[offset : len(curve) : POOLING]
            rows += by_step[(passage.start % POOLING + offset) // POOLING :][: len(rows)]
    frames = _best_frames(scores, len(curve), intervals, _change_scores(intervals, settings))
    frames = frames[_between_heard_beats(activations, passage.start + frames)]
    places = _unheard_spaced_evenly(_refined(curve, frames), curve[frames] > _UNHEARD_BELOW)
    times = (passage.start + places) / activations.fps
    bpm = fit_tempo(times)
    if round_out and bpm and not bpm_range[0] - 0.05 <= bpm <= bpm_range[1] + 0.05:
        return find_beats(activations, passage, settings, bpm_range, round_out=False)
    return times


def _intervals(bpm_range: tuple[float, float], fps: float, round_out: bool) -> Ints:
    """Whole frames. Rounding outwards reaches every tempo in the range, and some just past it."""
    slowest, fastest = (60 * fps / bpm for bpm in bpm_range)
    inside = np.arange(np.ceil(fastest), np.floor(slowest) + 1, dtype=np.int64)
    if round_out or not len(inside):
        return np.arange(max(1, int(fastest)), int(np.ceil(slowest)) + 1)
    return inside


def _between_heard_beats(activations: Activations, frames: Ints) -> slice:
    """Networks count in before the music and carry on after it, but faintly, or into silence."""
    audible = np.arange(len(frames))
    if activations.spectrum is not None:
        levels = activations.spectrum.take((frames + 1) // POOLING, axis=0, mode="clip").max(axis=1)
        # A loop ends where its next beat would fall, and the cut sounds like one.
        at_the_cut = (frames >= len(activations.beat) - _CUT_FRAMES) & (frames > frames[0])
        levels = np.where(at_the_cut, -np.inf, levels)
        audible = np.flatnonzero(levels > np.median(levels[~at_the_cut]) - _SILENT_BELOW)
    first, stop = audible[0], audible[-1] + 1
    heights = activations.beat[frames[first:stop]]
    return slice(first + _faint_lead(heights), stop - _faint_lead(heights[::-1]))


def _faint_lead(heights: Floats) -> int:
    """How many beats, up to three, come before the first that is as clear as those after it."""
    lead = heights[:8]
    clear = lead > _EDGE_SHARE * np.sort(lead)[-len(lead) // 3]
    return min(3, int(clear.argmax()))


def _log_odds(probs: Floats) -> Floats:
    return np.log((probs + _PROBABILITY_FLOOR) / (1 - probs + 10 * _PROBABILITY_FLOOR))


def _change_scores(intervals: Ints, settings: DecoderSettings) -> Floats:
    """(from, to). A change of one frame is nearly free, since it may be only rounding."""
    excess = np.maximum(np.abs(intervals[:, None] - intervals) - 0.8, 0)
    change = excess / np.sqrt(intervals[:, None] * intervals)
    return -np.minimum(settings.tightness * change, settings.jump_cost + change).astype(np.float32)


def _best_frames(scores: Floats, length: int, intervals: Ints, changes: Floats) -> Ints:
    shortest = int(intervals[0])
    row, column = scores.strides
    # ahead[t, i] is scores[t + intervals[i], i]: the state that a beat at t leads to.
    ahead = as_strided(scores[shortest:], (length, len(intervals)), (row, row + column))
    # Frames go in blocks too short to hold two beats, laid end to end: NumPy is quick on long rows.
    step = min(shortest, _MOST_BLOCK_FRAMES)
    tiled = np.tile(changes, step)
    for start in range(0, length, step):
        options = np.repeat(scores[start : start + step].T, len(intervals), axis=1)
        options += tiled
        ahead[start : start + step] += options.max(axis=0).reshape(step, -1)[: length - start]

    tail = np.arange(max(0, length - intervals[-1]), length)
    endings = np.where(tail[:, None] + intervals >= length, scores[tail], -np.inf)
    last, index = divmod(int(endings.argmax()), len(intervals))
    frames = [int(tail[last])]
    while (frame := frames[-1] - shortest - index) >= 0:
        frames.append(frame)
        index = int((scores[frame] + changes[index]).argmax())
    return np.array(frames[::-1])


def _refined(curve: Floats, frames: Ints) -> Floats:
    """The top of the parabola through each peak's logarithm, where a frame is at a peak."""
    before, here, after = (
        np.log(curve.take(frames + step, mode="clip") + 1e-4) for step in (-1, 0, 1)
    )
    bend = (2 * here - before - after).astype(np.float64)
    shift = np.divide(after - before, 2 * bend, out=np.zeros(len(frames)), where=bend > 1e-3)
    reach = min(1.0, np.diff(frames).min(initial=3) / 3)
    return np.clip(frames + np.clip(shift, -reach, reach), 0, len(curve) - 1)


def _unheard_spaced_evenly(places: Floats, heard: Bools) -> Floats:
    """Where the curve is flat, as between beats at a hinted double tempo, its ripples are noise."""
    anchors = np.union1d(np.flatnonzero(heard), [0, len(places) - 1])
    return np.interp(np.arange(len(places)), anchors, places[anchors]) if len(places) else places
