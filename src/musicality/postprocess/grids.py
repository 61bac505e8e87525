"""Which parts of a piece lie on an exact grid, which on a drifting one, and which are in free time.

We fit a line to 16 confident beats, and extend it while the detected beats fall on its beats or
off-beats. Allowing off-beats keeps a half-beat tracking error from ending the grid. Then we compare
the marginal likelihood of those beats under a click, a click whose speed drifts, and a band.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats, running_mean
from musicality.postprocess import priors
from musicality.postprocess.constants import (
    BAR_BEATS,
    FAINT,
    FEWEST_BEATS,
    MOST,
    TAP_SECONDS,
    TINY,
    WINDOW_BEATS,
)
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.grids import Grid, at_round_tempo, fit_grid

ON_GRID_SECONDS = TAP_SECONDS / 2

_ON_GRID_BEATS = 1 / 9  # At a fast tempo, the window must not take in a triplet.
_RUN_BEATS = 6  # A few beats of any tempo meet a grid by chance, but not this many in a row.
_RECENT_BEATS = _MOST_BLOCKS = 48
_LOOK_AHEAD_BEATS = 256  # That is far enough to find the grid again after a long break.
_LEAST_WEIGHT = 1e-3
_REFITS = 3
_LAG_SECONDS = np.geomspace(0.0015, 0.02, 4)  # The network hears soft attacks late by one of these.
_LAG_BEATS = 22  # Such a lag, or a swing in a tape's speed, lasts about this long.
_WOW_SECONDS = 0.015
_DRIFT_SHARES = 0.2 ** np.arange(3)  # A tape drifts less than the tightest band.
_LEAST_DRIFT_SECONDS = 0.01  # A smaller drift is not worth the loss of one exact tempo.


@dataclass(frozen=True)
class Stretch:
    """The detected beats `first` to `stop`, and the grid that they lie on, if any."""

    first: int
    stop: int
    grid: Grid | None = None
    drift: tuple[Floats, Floats] | None = None
    """Times, and how late the beats are against the grid at each."""
    support: float = 0
    """The summed weight of the beats on the grid."""

    def grid_beats(self, start: float, end: float) -> Floats:
        """The times of the grid's beats, with their drift."""
        assert self.grid is not None
        beats = self.grid.between(start, end)
        return beats if self.drift is None else beats + np.interp(beats, *self.drift)


def find_stretches(
    beats: Floats, activation: Floats, settings: DecoderSettings, trust: Floats | float = 1
) -> list[Stretch]:
    """Divide the beats into grids and free time.

    `trust` says how many times over each beat counts against a grid that would overrule it.
    """
    weights = activation**2 + _LEAST_WEIGHT
    objections = weights * trust
    grids: list[Stretch] = []
    free = np.ones(len(beats), bool)
    for first, places in _grow_grids(beats, weights, objections, settings):
        on = first + np.flatnonzero(np.isfinite(places) & free[first : first + len(places)])
        if len(on) < _RUN_BEATS or not free[on[0] : on[-1]].all():
            continue
        span = slice(on[0], on[-1] + 1)
        places = places[span.start - first : span.stop - first]
        stretch, odds = explain_beats(beats[span], weights[span], places, settings)
        overruled = objections[span][np.isnan(places)].sum()
        outside = np.r_[: span.start, span.stop : len(beats)]
        if _is_played(weights[outside], objections[outside], stretch.support, settings):
            odds -= settings.part_cost
        else:
            overruled += objections[outside].sum()
        odds -= settings.off_grid_cost * overruled / stretch.support
        support = grids[0].support if grids else 0
        if odds > 0 and _is_played(weights[span], objections[span], support, settings):
            grids.append(replace(stretch, first=span.start, stop=span.stop))
            free[span] = False
    grids.sort(key=lambda grid: grid.first)
    return _fill_gaps(grids, beats, weights, objections, settings)


def fit_steady_grid(beats: Floats, activation: Floats, settings: DecoderSettings) -> Grid | None:
    """Fit a line through the beats of the best supported grid, however well they keep to it."""
    weights = activation**2 + _LEAST_WEIGHT
    for first, places in _grow_grids(beats, weights, weights, settings)[:1]:
        span = slice(first, first + len(places))
        return explain_beats(beats[span], weights[span], places, settings)[0].grid
    return None


def fit_grid_by_comb(curve: Floats, fps: float, periods: Floats) -> Grid:
    """Find the period and phase at which the beat activation, folded over, has its highest peak."""
    frames = np.flatnonzero(curve >= FAINT / 2 * curve.max())
    times, weights = frames / fps, curve[frames].astype(np.float64) ** 2
    best, best_peak = Grid(0, periods[0]), -1.0
    for period in periods:
        bins = max(2, round(period * fps))
        folded = np.bincount((times / period % 1 * bins).astype(np.intp), weights, bins)
        folded = folded + (np.roll(folded, 1) + np.roll(folded, -1)) / 2
        if folded.max() > best_peak:
            best, best_peak = Grid((folded.argmax() + 0.5) / bins * period, period), folded.max()
    for _ in range(_REFITS):
        errors = ((best.places(times) + 0.5) % 1 - 0.5) * best.period
        near = weights * np.exp(-0.5 * (errors * fps / 2) ** 2) + TINY
        best = replace(best, origin=best.origin + float(np.average(errors, weights=near)))
    return best


def match_grid(grid: Grid, beats: Floats) -> tuple[Floats, Bools]:
    """Give the grid's nearest half beat to each beat, and whether that is in a run of hits."""
    places = np.rint(2 * grid.places(beats)) / 2
    near = np.abs(grid.places(beats) - places) < min(ON_GRID_SECONDS / grid.period, _ON_GRID_BEATS)
    # Beats at two thirds of the tempo are all on half beats too, but they are another tempo.
    near[1:] &= np.abs(np.diff(places)) != 1.5
    run = np.cumsum(~near)
    return places, near & (np.bincount(run, near)[run] >= min(_RUN_BEATS, len(beats)))


def _grow_grids(
    beats: Floats, weights: Floats, objections: Floats, settings: DecoderSettings
) -> list[tuple[int, Floats]]:
    """Find every grid that some beats keep to, the best supported first. They may overlap.

    Each is the index of its first beat, and from there on each beat's place on it, or NaN.
    """
    size = min(WINDOW_BEATS, len(beats))
    if size < _RUN_BEATS:
        return []
    starts = np.arange(0, len(beats) - size + 1, size // 2)
    windows = sliding_window_view(beats, size)[starts]
    slopes, origins = np.polyfit(np.arange(size), windows.T, 1)
    scatter = (windows - origins[:, None] - slopes[:, None] * np.arange(size)).std(axis=1)
    scatter /= ON_GRID_SECONDS / 2
    faintness = 1 - sliding_window_view(weights, size)[starts].mean(axis=1)
    explained, grown = np.zeros(len(beats), bool), {}
    for seed in np.argsort(scatter + faintness):
        span = slice(starts[seed], starts[seed] + size)
        if scatter[seed] < 1 and explained[span].mean() < 0.5:
            places = np.full(len(beats), np.nan)
            places[span] = np.arange(size)
            # A grid that may bend takes in a ramp beside it, so its straight part is kept as well.
            for may_bend in (False, True):
                for way in (1, -1, 1):
                    columns = (column[::way] for column in (beats, weights, objections, places))
                    _extend_grid(*columns, break_cost=settings.grid_break_cost, may_bend=may_bend)
                on = np.flatnonzero(np.isfinite(places))
                for kept in (on, on[_find_straight(beats[on], weights[on], places[on])]):
                    if len(kept) >= _RUN_BEATS:
                        own = places[kept[0] : kept[-1] + 1].copy()
                        grown[int(kept[0]), len(own)] = weights[kept].sum(), own
            explained[on] = True
    ranked = sorted(grown.items(), key=lambda grid: -grid[1][0])
    return [(first, places) for (first, _), (_, places) in ranked]


def _find_straight(beats: Floats, weights: Floats, places: Floats) -> slice:
    """Find a grid's beats but for those at its ends that are drifting away from it."""
    line = fit_grid(places, beats, weights)
    errors = running_mean((line.places(beats) - places) * line.period, _RUN_BEATS)
    tight = np.flatnonzero(np.abs(errors) < _LEAST_DRIFT_SECONDS / 2)
    return slice(tight.min(initial=len(beats)), tight.max(initial=-1) + 1)


def _extend_grid(
    beats: Floats,
    weights: Floats,
    objections: Floats,
    places: Floats,
    *,
    break_cost: float,
    may_bend: bool,
) -> None:
    """Fill in `places` onwards, by the line through all its beats or, to bend, the recent ones."""
    while True:
        known = np.flatnonzero(np.isfinite(places))
        ahead = slice(known[-1] + 1 - _RUN_BEATS, known[-1] + _LOOK_AHEAD_BEATS)
        new = slice(known[-1] + 1, ahead.stop)
        best_gain, best = 0.0, None
        for basis in (known, known[-_RECENT_BEATS:])[
            : 1 + (may_bend and len(known) > _RECENT_BEATS)
        ]:
            line = fit_grid(places[basis], beats[basis], weights[basis])
            found, on = (part[_RUN_BEATS:] for part in match_grid(line, beats[ahead]))
            votes = np.append(0, np.cumsum(np.where(on, weights[new], -objections[new])))
            broken = np.flatnonzero(np.maximum.accumulate(votes) - votes > break_cost)
            taken = votes[: broken.min(initial=len(votes))].argmax()
            if votes[taken] > best_gain:
                best_gain, best = votes[taken], np.where(on, found, np.nan)[:taken]
        if best is None:
            return
        places[new][: len(best)] = best


def explain_beats(
    beats: Floats, weights: Floats, places: Floats, settings: DecoderSettings
) -> tuple[Stretch, float]:
    """Fit the best grid to these beats, and give the log odds that a click made them, not a band.

    `places` are theirs on the grid, in beats, or NaN for a beat that is off it.
    """
    on = np.isfinite(places)
    beats, weights, places = beats[on], np.maximum(weights[on], _LEAST_WEIGHT), places[on]
    line = fit_grid(places, beats, weights)
    for _ in range(_REFITS):  # A section that is heard late must not tilt the line.
        errors = (line.places(beats) - places) * line.period
        line = fit_grid(places, beats, weights / (1 + (errors / _LEAST_DRIFT_SECONDS) ** 2))
    errors = (line.places(beats) - places) * line.period

    size = max(min(FEWEST_BEATS, len(beats) // BAR_BEATS), -(-len(beats) // _MOST_BLOCKS))
    starts = np.arange(0, len(beats), size)
    masses = np.add.reduceat(weights, starts)
    at, late = (np.add.reduceat(weights * x, starts) / masses for x in (places - places[0], errors))
    earlier, later = np.minimum.outer(at, at), np.maximum.outer(at, at)
    # When the period takes a random walk, the times are an integrated Wiener process.
    walk = earlier**2 * (later - earlier / 3) / 2
    wow = _WOW_SECONDS**2 * np.exp(-0.5 * ((later - earlier) / _LAG_BEATS) ** 2)
    wander = priors.fitted()["tempo_wander"]
    drifts = [wow, *(step**2 * walk for step in wander[0] * _DRIFT_SHARES)]
    kernels = np.array([0 * walk, *drifts, *(step**2 * walk for step in wander)])
    scores, curves = _fit_gaussian_processes(at, late, masses, kernels)
    drifting = scores[1 : -len(wander)] - settings.drift_cost - np.log(len(drifts))
    by_band = np.logaddexp.reduce(scores[-len(wander) :]) - np.log(len(wander))

    stretch = Stretch(0, 0, at_round_tempo(line, beats, errors), support=float(weights.sum()))
    drift = curves[1 + drifting.argmax()]
    if drifting.max() > scores[0] and np.quantile(np.abs(drift), MOST) > _LEAST_DRIFT_SECONDS:
        # Past each end, the drift runs on at its last slope.
        at, drift = (np.pad(x, 1, "reflect", reflect_type="odd") for x in (at, drift))
        times = line.origin + (places[0] + at) * line.period
        stretch = replace(stretch, grid=line, drift=(times, drift))
    return stretch, float(np.logaddexp.reduce([scores[0], *drifting]) - by_band)


def _fit_gaussian_processes(
    places: Floats, late: Floats, masses: Floats, kernels: Floats
) -> tuple[Floats, Floats]:
    """For each kernel, the log marginal likelihood of how `late` the blocks are, and its curve."""
    any_line = 1 + np.outer(places, places) / places[-1] ** 2
    music = kernels[:, None] + any_line
    lag = np.exp(-np.abs(places[:, None] - places) / _LAG_BEATS) + np.diag(2 / masses)
    covariances = music + _LAG_SECONDS[:, None, None] ** 2 * lag
    solved = np.linalg.solve(covariances, late[:, None])
    scores = -0.5 * (solved[..., 0] @ late + np.linalg.slogdet(covariances)[1])
    curves = (music @ solved)[np.arange(len(kernels)), scores.argmax(axis=1), :, 0]
    return np.logaddexp.reduce(scores, axis=1), curves


def _is_played(
    weights: Floats, objections: Floats, support: float, settings: DecoderSettings
) -> bool:
    """Whether beats are clear enough to overrule a grid beside them that has this support."""
    # The weights are cubed, since the network also follows a cross-rhythm, but never quite surely.
    return bool(weights**2 @ objections > min(settings.grid_break_cost, FAINT * support) / 2)


def _fill_gaps(
    grids: list[Stretch],
    beats: Floats,
    weights: Floats,
    objections: Floats,
    settings: DecoderSettings,
) -> list[Stretch]:
    """Give the beats outside every grid to a neighbour, unless they are clear enough to be free."""
    if not grids:
        return [Stretch(0, len(beats))]
    stretches = [Stretch(0, 0), *grids, Stretch(len(beats), len(beats))]
    played = []
    for index in range(len(stretches) - 1):
        before, after = stretches[index : index + 2]
        gap = slice(before.stop, after.first)
        if _is_played(weights[gap], objections[gap], max(before.support, after.support), settings):
            played.append(Stretch(gap.start, gap.stop))
            continue
        join = gap.start if after.grid else gap.stop
        if before.grid and after.grid:
            # Near tempi share a few beats, and the grid that was found first took them all.
            first = max(before.first + 1, gap.start - WINDOW_BEATS)
            shared = beats[first : min(after.stop - 1, gap.stop + WINDOW_BEATS)]
            own, other = (_measure_misses(grid, shared) for grid in (before.grid, after.grid))
            join = first + int(np.append(0, np.cumsum(own - other)).argmin())
        stretches[index : index + 2] = replace(before, stop=join), replace(after, first=join)
    return sorted(stretches[1:-1] + played, key=lambda stretch: stretch.first)


def _measure_misses(grid: Grid, beats: Floats) -> Floats:
    """Measure each beat's distance from the grid, in seconds, up to `ON_GRID_SECONDS`."""
    places, on = match_grid(grid, beats)
    return np.where(on, np.abs(grid.places(beats) - places) * grid.period, ON_GRID_SECONDS)
