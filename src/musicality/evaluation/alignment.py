"""How an estimate lies on the reference's grid: its tempo level, its phase and its latency."""

from dataclasses import dataclass

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.evaluation.findings import runs, stretches
from musicality.metrics.matching import TOLERANCE

# One estimated interval, in reference beats, and the parts of a beat that its beats then fall on.
_STEPS = np.array([1, 1 / 2, 2, 2 / 3, 3 / 2, 1 / 3, 3, 3 / 4, 4 / 3, 1 / 4, 4])
_DIVISIONS = np.array([1, 2, 1, 3, 2, 3, 1, 4, 3, 4, 1])
# Under rubato, half and double tempo are held loosely. The other ratios lie too close for that.
_STEP_TOLERANCES = np.where(np.isin(_STEPS, [1 / 2, 2]), 0.07, 0.03)
_SHORTEST_PASSAGE = 4
_SMALLEST_LATENCY = 0.025
_LATENCY_SPREAD = 0.03
# Codecs and frame offsets explain a lag up to this. Past it, a swung off-beat is more likely.
_PLAUSIBLE_LATENCY = 0.125


@dataclass(frozen=True)
class Alignment:
    """Arrays have a value for each estimated beat, after `latency` is taken away."""

    latency: float
    """In seconds; 0 unless it is clear and constant."""
    places: Floats
    """2.5 is halfway between the reference's beats of index 2 and 3."""
    steps: Floats
    """The tempo level: 0.5 in a passage at double tempo, 2 at half; 1 anywhere else."""
    off_beat: Bools


def align(reference: Floats, estimate: Floats) -> Alignment:
    places = _places(reference, estimate)
    if len(reference) < 2 or len(estimate) < 2:
        return Alignment(0.0, places, np.ones(len(estimate)), np.zeros(len(estimate), bool))
    levels = _levels(places)
    seconds_per_beat = np.diff(reference)[np.clip(places, 0, len(reference) - 2).astype(int)]
    divisions = _DIVISIONS[levels]
    inside = (places > -0.5) & (places < len(reference) - 0.5)
    on_beat_grid = inside & (divisions == 1)
    off_beat = _off_beat(places, seconds_per_beat, on_beat_grid)

    errors = places * divisions - np.round(places * divisions)
    # On a grid of thirds or quarters, a large error could as well belong to the next line.
    usable = inside & ~off_beat & ((divisions < 3) | (np.abs(errors) < 0.3))
    latency = _latency((errors / divisions * seconds_per_beat)[usable], int(inside.sum()))
    if latency:
        places = _places(reference, estimate - latency)
        off_beat = _off_beat(places, seconds_per_beat, on_beat_grid)
    return Alignment(latency, places, _STEPS[levels], off_beat)


def _places(reference: Floats, times: Floats) -> Floats:
    """Times counted in reference beats. The first and last interval carry on past the ends."""
    first, last = np.diff(reference)[[0, -1]] if len(reference) > 1 else (1.0, 1.0)
    before, after = np.minimum(times - reference[0], 0), np.maximum(times - reference[-1], 0)
    within = np.interp(times, reference, np.arange(len(reference)))
    return within + before / max(first, 1e-3) + after / max(last, 1e-3)


def _levels(places: Floats) -> Ints:
    """Each beat's index in `_STEPS`. A level must last, and keep its ratio closely."""
    steps = np.maximum(np.diff(places), 1e-9)
    levels = np.abs(np.log(_running_median(steps)[:, None] / _STEPS)).argmin(axis=1)
    held = np.zeros(len(places), int)
    for start, stop in runs(levels):
        step = _STEPS[levels[start]]
        if step == 1 or (stop - start) * min(step, 1) < _SHORTEST_PASSAGE:
            continue
        deviations = steps[start:stop] / step - 1
        typical = deviations[np.abs(deviations) < 0.25]
        tolerance = _STEP_TOLERANCES[levels[start]]
        if len(typical) > len(deviations) * 0.7 and abs(typical.mean()) < tolerance:
            held[start : stop + 1] = levels[start]
    return held


def _off_beat(places: Floats, seconds_per_beat: Floats, candidates: Bools) -> Bools:
    """Passages that stay near the middle of the beat, or near its last third, as swing does."""
    far = _running_median(np.abs(places - np.round(places))) > 0.25
    off_beat = np.zeros(len(places), bool)
    for start, stop in stretches(far & candidates):
        phases = places[start:stop] % 1
        if len(phases) < _SHORTEST_PASSAGE or abs(trend(phases)) > 0.1:
            continue
        phase = np.median(phases)
        too_early_for_latency = (1 - phase) * seconds_per_beat[start] > _PLAUSIBLE_LATENCY
        latest = 0.72 if too_early_for_latency else 0.625
        off_beat[start:stop] = 0.375 <= phase <= latest and np.std(phases) < 0.15
    return off_beat


def _latency(errors: Floats, beat_count: int) -> float:
    """The error that most beats share, if it is large enough to matter and does not drift."""
    if len(errors) < _SHORTEST_PASSAGE:
        return 0.0
    ordered = np.sort(errors)
    within = np.searchsorted(ordered, ordered + 2 * _LATENCY_SPREAD) - np.arange(len(ordered))
    crowd = ordered[within.argmax()] + _LATENCY_SPREAD
    lag = float(np.median(errors[np.abs(errors - crowd) <= TOLERANCE]))
    if abs(lag) < _SMALLEST_LATENCY - 1e-6:
        return 0.0
    lagging = np.abs(errors - lag) <= _LATENCY_SPREAD
    on_time = ~lagging & (np.abs(errors) <= _LATENCY_SPREAD)
    prevails = lagging.sum() >= max(0.4 * beat_count, 3 * on_time.sum(), _SHORTEST_PASSAGE)
    return round(lag, 3) if prevails and abs(trend(errors[lagging])) < 0.02 else 0.0


def trend(values: Floats) -> float:
    """How far the last third lies above the first."""
    third = max(len(values) // 3, 1)
    return float(np.median(values[-third:]) - np.median(values[:third]))


def _running_median(values: Floats, width: int = 5) -> Floats:
    width = min(width, len(values))
    starts = np.clip(np.arange(len(values)) - width // 2, 0, len(values) - width)
    return np.sort(values[starts[:, None] + np.arange(width)], axis=1)[:, width // 2]
