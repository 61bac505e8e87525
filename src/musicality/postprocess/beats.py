"""Beats in free time, by two passes of Viterbi decoding.

The first pass knows only how much one interval differs from the last. Its beats give the piece's
tempo curve, at one metrical level. The second pass also keeps each interval near that curve, as
tightly as these players do, so that a syncopated passage cannot pull the beats away. Where the
network is sure, its peaks count several times over, and so they overrule both priors.
"""

from dataclasses import dataclass

import numpy as np

from musicality.arrays import Bools, Floats, Ints, running_median
from musicality.network.heads import POOLING, TEMPO_BPMS
from musicality.postprocess import priors
from musicality.postprocess.constants import (
    BAR_BEATS,
    FLOOR,
    SAME_TEMPO,
    TINY,
    WINDOW_BEATS,
)
from musicality.postprocess.evidence import Evidence, beat_scores, tempo_scores
from musicality.postprocess.presence import MARGIN_SECONDS, find_played
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import viterbi_beats
from musicality.rhythm.tempo import nearest_beats

_ROUNDING_FRAMES = 0.8  # Intervals are whole frames, so a change this small may be no change.
_SEARCH_MARGIN = 1.3  # Played beats stray from their tempo by up to this factor.
_LEAST_SPREAD = 0.015  # In the log of an interval.
_FAINTEST = 0.05  # A tempo or a beat that is less likely than this is noise.


@dataclass(frozen=True)
class _Guide:
    """What the first pass learned."""

    periods: Floats
    """The tempo curve, in frames, at each step."""
    spread: float
    """The mean distance of an interval from it, in the log."""


def find_beats(
    evidence: Evidence, spans: list[slice], bpms: tuple[float, float], settings: DecoderSettings
) -> list[Floats]:
    """Find the beat times of each span of frames. No interval is outside the range `bpms`."""
    found = [_decode_span(evidence, span, bpms, settings) for span in spans]
    beats = np.concatenate([np.zeros(0), *found])
    if not settings.deviation_weight or len(beats) < WINDOW_BEATS:
        return found
    curve = fit_tempo_curve(beats)
    deviations = np.abs(np.log(np.diff(beats) / curve))
    if deviations.max() < SAME_TEMPO:
        return found
    spread = max(_LEAST_SPREAD, np.mean(deviations[deviations < np.log(_SEARCH_MARGIN)]))
    steps = np.arange(0, len(evidence.curve), POOLING) / evidence.fps
    guide = _Guide(curve[nearest_beats(beats[1:], steps)] * evidence.fps, spread)
    return [_decode_span(evidence, span, bpms, settings, guide) for span in spans]


def fit_tempo_curve(beats: Floats) -> Floats:
    """For each interval, give the usual one around it.

    If the tempo halves or doubles at a stroke, the curve keeps to the level that lasts longest.
    """
    intervals = np.diff(beats)
    logs, octave = np.log(intervals), np.log(2)
    local = running_median(logs, BAR_BEATS + 1)
    if (np.abs(np.abs(local[BAR_BEATS:] - local[:-BAR_BEATS]) - octave) < SAME_TEMPO).any():
        order = np.argsort(local)
        elapsed = np.append(0, np.cumsum(intervals[order]))
        levels = octave * np.array([0, -1, 1])
        low, high = (
            elapsed[np.searchsorted(local[order], local[:, None] + levels + side * SAME_TEMPO)]
            for side in (-1, 1)
        )
        logs += levels[(high - low).argmax(axis=1)]
    return np.exp(running_median(logs, 2 * WINDOW_BEATS + 1))


def _decode_span(
    evidence: Evidence,
    span: slice,
    bpms: tuple[float, float],
    settings: DecoderSettings,
    guide: _Guide | None = None,
) -> Floats:
    """Run one pass over one span."""
    curve, fps = evidence.curve[span], evidence.fps
    peaks = evidence.peaks[slice(*np.searchsorted(evidence.peaks, [span.start, span.stop]))]
    peaks = peaks[evidence.curve[peaks] > 0.5]
    intervals = _list_intervals(evidence, span, bpms, peaks, guide)

    rubato = settings.rubato_weight * _measure_rubato(_refine_peaks(evidence.curve, peaks))
    trust = evidence.trust(np.arange(span.start, span.stop) / fps, settings)
    at_frames = trust * (beat_scores(curve) + settings.beat_bonus)
    margin = max(1, round(MARGIN_SECONDS * fps))
    for edge in (at_frames[:margin], at_frames[-margin:]):
        edge[edge < 0] = 0  # Beats that will be trimmed off must not bend the ones that stay.

    def score_states(start: int, stop: int) -> Floats:
        scores = np.zeros((stop - start + intervals[-1], len(intervals)), np.float32)
        frames = span.start + np.arange(start, min(stop + intervals[-1], len(curve)))
        if guide is not None:
            rows = slice(frames[0] // POOLING, frames[-1] // POOLING + 1)
            deviations = _measure_change(guide.periods[rows, None], intervals)
            deviations /= guide.spread + rubato
            by_step = settings.deviation_weight * priors.deviation_prior(deviations)
            steps = frames // POOLING - rows.start
            by_step.astype(np.float32).take(steps, axis=0, out=scores[: len(frames)], mode="clip")
        scores[: len(frames)] += at_frames[frames - span.start, None]
        return scores

    # Sure peaks show by themselves how uneven the playing is, so they narrow the prior.
    changes = _measure_change(intervals[:, None], intervals)
    changes = priors.change_prior(changes, 1 / trust.mean(), rubato)
    changes = (settings.change_weight * changes).astype(np.float32)
    frames = viterbi_beats(score_states, len(curve), intervals, changes)
    frames = frames[find_played(evidence, (span.start + frames) / fps)]
    places = _space_evenly(_refine_peaks(curve, frames), curve[frames] > _FAINTEST)
    return (span.start + places) / fps


def _list_intervals(
    evidence: Evidence, span: slice, bpms: tuple[float, float], peaks: Ints, guide: _Guide | None
) -> Ints:
    """List the intervals to search, in frames: those near a likely tempo, or between sure peaks."""
    steps, frames = slice(span.start // POOLING, -(-span.stop // POOLING)), 60 * evidence.fps
    shortest, longest = max(1, int(frames / bpms[1])), int(np.ceil(frames / bpms[0]))
    classes = np.clip(frames / TEMPO_BPMS, shortest, longest)
    if guide is not None:
        likely = guide.periods[steps]
    else:
        best = tempo_scores(evidence.tempo[steps].max(axis=0, keepdims=True), frames / classes)[0]
        likely = classes[best > best.max() + np.log(_FAINTEST)]
    around = likely.min() / _SEARCH_MARGIN, likely.max() * _SEARCH_MARGIN
    sure = np.diff(peaks)[evidence.beat_sureness(peaks[1:] / evidence.fps) > 0.5]
    wanted = np.append(np.clip(around, classes.min(), classes.max()), sure)
    low, high = np.clip([wanted.min(), wanted.max()], shortest, longest)
    return np.arange(int(low), int(np.ceil(high)) + 1)


def _measure_rubato(peaks: Floats) -> float:
    """Measure how much one interval between peaks usually differs from the last."""
    gaps = np.diff(peaks)
    changes = _measure_change(gaps[:-1], gaps[1:])
    return float(np.median(changes)) if len(changes) else 0.0


def _measure_change(before: Floats | Ints, after: Floats | Ints) -> Floats:
    """About the log of the ratio of two numbers of frames, less what rounding explains."""
    return np.maximum(np.abs(before - after) - _ROUNDING_FRAMES, 0) / np.sqrt(before * after)


def _refine_peaks(curve: Floats, frames: Ints) -> Floats:
    """Move each frame that is at a peak to the top of a parabola through the peak's logarithm."""
    before, here, after = (
        np.log(curve.take(frames + step, mode="clip") + FLOOR**2) for step in (-1, 0, 1)
    )
    bend = (2 * here - before - after).astype(np.float64)
    shift = np.divide(after - before, 2 * bend, out=np.zeros(len(frames)), where=bend > TINY)
    reach = min(1.0, (np.diff(frames).min(initial=len(curve)) - 1) / 2)
    return np.clip(frames + np.clip(shift, -reach, reach), 0, len(curve) - 1)


def _space_evenly(places: Floats, audible: Bools) -> Floats:
    """Space the beats between audible ones evenly, since the ripples of a flat curve are noise."""
    anchors = np.union1d(np.flatnonzero(audible), [0, len(places) - 1])
    return np.interp(np.arange(len(places)), anchors, places[anchors]) if len(places) else places
