"""The best sequence of beats through one passage.

A state is a beat's frame together with the interval that led to it, so the path is scored beat by
beat. That needs some 70 numbers for each frame, where a bar-pointer model needs thousands.
"""

from collections.abc import Callable

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.network.heads import POOLING
from musicality.postprocess.beat_path import best_frames
from musicality.postprocess.passage import Song
from musicality.postprocess.presence import MARGIN_SECONDS, sounding
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.tempo import likely_range, prevailing_bpms, tempo_scores
from musicality.rhythm.tempo import fit_tempo

_PROBABILITY_FLOOR = 0.01
_UNHEARD_BELOW = 0.05  # A height of the beat curve.
_ROUNDING_FRAMES = 0.8
_OCTAVE_WIDTH = 0.2  # Octaves, either side of half or double.
_GUIDED_LEVEL_COST = 10.0  # For each second: more than the clearest beats can repay.
RANGE_SLACK_BPM = 0.05


def find_beats(song: Song, span: slice, guide: Floats | None = None) -> Floats:
    """Beat times in seconds, finer than the frame grid, at a tempo that may drift and jump.

    `guide` has a tempo for each pooled step of the song. Half and double of it are ruled out.
    """
    low, high = song.bpm_range
    times = _best_beats(song, span, guide, round_out=True)
    if (bpm := fit_tempo(times)) and not low - RANGE_SLACK_BPM <= bpm <= high + RANGE_SLACK_BPM:
        return _best_beats(song, span, guide, round_out=False)
    return times


def beat_evidence(heights: Floats, settings: DecoderSettings) -> Floats:
    """The log score of a beat at which the curve is so high."""
    odds = (heights + _PROBABILITY_FLOOR) / (1 - heights + 10 * _PROBABILITY_FLOOR)
    return np.log(odds) + settings.beat_bonus


def _best_beats(song: Song, span: slice, guide: Floats | None, round_out: bool) -> Floats:
    activations, settings = song.activations, song.settings
    curve = activations.beat[span]
    intervals = _intervals(song.bpm_range, activations.fps, round_out)
    if activations.tempo is not None and guide is None:
        steps = slice(span.start // POOLING, -(-span.stop // POOLING))
        intervals = intervals[
            likely_range(activations.tempo[steps], 60 * activations.fps / intervals)
        ]
    evidence = beat_evidence(curve, settings)
    margin = max(1, round(MARGIN_SECONDS * activations.fps))
    for edge in (evidence[:margin], evidence[-margin:]):
        edge[edge < 0] = 0  # Beats that will be trimmed off must not bend the ones that stay.
    seconds = intervals / activations.fps
    step_scores = _interval_scorer(song, seconds, guide)

    def own_scores(start: int, stop: int) -> Floats:
        scores = np.zeros((stop - start + intervals[-1], len(intervals)), np.float32)
        stop = min(stop + intervals[-1], len(curve))
        heard, first = scores[: stop - start], span.start + start
        heard[:] = evidence[start:stop, None]
        by_step = step_scores(slice(first // POOLING, -(-(span.start + stop) // POOLING)))
        for offset in range(POOLING):
            rows = heard[offset::POOLING]
            rows += by_step[(first % POOLING + offset) // POOLING :][: len(rows)]
        return scores

    frames = best_frames(own_scores, len(curve), intervals, _change_scores(intervals, settings))
    frames = frames[sounding(activations, (span.start + frames) / activations.fps)]
    places = _unheard_spaced_evenly(_refined(curve, frames), curve[frames] > _UNHEARD_BELOW)
    return (span.start + places) / activations.fps


def _interval_scorer(
    song: Song, seconds: Floats, guide: Floats | None
) -> Callable[[slice], Floats]:
    """From pooled steps to (steps, intervals): the log score of one beat that lasts `seconds`."""
    tempo, bpms, cost = song.activations.tempo, 60 / seconds, _GUIDED_LEVEL_COST
    if tempo is not None and guide is None:
        guide, cost = prevailing_bpms(tempo), song.settings.level_weight

    def score(steps: slice) -> Floats:
        scores = np.zeros((steps.stop - steps.start, len(bpms)), np.float32)
        if tempo is not None:
            scores = tempo_scores(tempo[steps], bpms)
            scores = song.settings.tempo_weight * (scores - scores.max(axis=1, keepdims=True))
        if guide is not None:
            guided = np.log2(guide[steps, None], dtype=np.float32)
            octaves = np.log2(bpms, dtype=np.float32) - guided
            scores -= np.float32(cost) * (np.abs(np.abs(octaves) - 1) < _OCTAVE_WIDTH)
        return scores * seconds.astype(np.float32)

    return score


def _intervals(bpm_range: tuple[float, float], fps: float, round_out: bool) -> Ints:
    """Whole frames. Rounding outwards reaches every tempo in the range, and some just past it."""
    slowest, fastest = (60 * fps / bpm for bpm in bpm_range)
    inside = np.arange(np.ceil(fastest), np.floor(slowest) + 1, dtype=np.int64)
    if round_out or not len(inside):
        return np.arange(max(1, int(fastest)), int(np.ceil(slowest)) + 1)
    return inside


def _change_scores(intervals: Ints, settings: DecoderSettings) -> Floats:
    """(from, to). A change of one frame is nearly free, since it may be only rounding."""
    excess = np.maximum(np.abs(intervals[:, None] - intervals) - _ROUNDING_FRAMES, 0)
    change = excess / np.sqrt(intervals[:, None] * intervals)
    return -np.minimum(settings.tightness * change, settings.jump_cost + change).astype(np.float32)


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
