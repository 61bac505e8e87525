"""Which parts of a song lie on an exact grid, which on a drifting one, and which are in free time.

We fit a line to 16 confident beats, and extend it while the detected beats fall on its beats or
off-beats. Allowing off-beats keeps a half-beat tracking error from ending the grid. Then we compare
the marginal likelihood of those beats under a click, a click whose speed drifts, and a band.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats
from musicality.postprocess import priors
from musicality.rhythm.grids import Grid, at_round_tempo, fit_grid

_SEED_BEATS = 16
_RUN_BEATS = 6  # A few beats of any tempo meet a grid by chance; this many in a row do not.
ON_GRID_SECONDS = 0.035  # Half the usual scoring window.
_RECENT_BEATS = 48
_LOOK_AHEAD_BEATS = 256  # Far enough to find the grid again after a long break.
_MOST_BLOCKS = 48
_BLOCK_ERRORS = np.array([0.0015, 0.004, 0.01, 0.02])  # Seconds: how far the network may lag.
LAG_BEATS = 24  # How long it lags for, as it does through a section with soft attacks.
_DRIFTS = np.array([1e-5, 5e-5, 2.5e-4])  # Seconds by which the period wanders in a beat.
_WOW_SECONDS, _WOW_BEATS = 0.015, 20  # A tape or a turntable whose speed comes and goes.
_DRIFT_SHARE = 0.1  # Of music made to a click.
_LEAST_DRIFT_SECONDS = 0.01  # For a fifth of the song. Less is not worth the loss of one tempo.


@dataclass(frozen=True)
class GridSettings:
    grid_break_cost: float = 24.0
    """How many clear beats off a grid it takes to end that grid."""
    off_grid_cost: float = 30.0
    """For a grid that overrules as many clear beats as lie on it; fewer cost in proportion."""
    part_cost: float = 6.0
    """For a grid that is only a part of the song. A band can keep time for a while by chance."""


@dataclass(frozen=True)
class Segment:
    """The detected beats `first` to `stop`, and the grid that they lie on, if any."""

    first: int
    stop: int
    grid: Grid | None = None
    drift: tuple[Floats, Floats] | None = None
    """Times, and how late the beats are against the grid at each."""
    support: float = 0
    """The summed weight of the beats on the grid."""

    def grid_beats(self, start: float, end: float) -> Floats:
        assert self.grid is not None
        beats = self.grid.between(start, end)
        return beats if self.drift is None else beats + np.interp(beats, *self.drift)


def find_segments(beats: Floats, activation: Floats, settings: GridSettings) -> list[Segment]:
    """All the beats in order, as one grid, several, or free time."""
    weights = activation**2
    grids: list[Segment] = []
    free = np.ones(len(beats), bool)
    for first, places in _grow_grids(beats, weights, settings):
        on = first + np.flatnonzero(np.isfinite(places) & free[first : first + len(places)])
        if len(on) < _RUN_BEATS or not free[on[0] : on[-1]].all():
            continue
        span = slice(on[0], on[-1] + 1)
        places = places[span.start - first : span.stop - first]
        segment, odds = explain_beats(beats[span], weights[span], places)
        overruled = weights[span][np.isnan(places)].sum()
        outside = np.append(weights[: span.start], weights[span.stop :])
        if _is_played(outside, segment.support, settings):
            odds -= settings.part_cost
        else:
            overruled += outside.sum()
        odds -= settings.off_grid_cost * overruled / segment.support
        if odds > 0 and (not grids or _is_played(weights[span], grids[0].support, settings)):
            grids.append(replace(segment, first=span.start, stop=span.stop))
            free[span] = False
    return _fill_gaps(sorted(grids, key=lambda grid: grid.first), beats, weights, settings)


def steady_grid(beats: Floats, activation: Floats, settings: GridSettings) -> Grid | None:
    """The line through the beats of the best supported grid, however well they keep to it."""
    for first, places in _grow_grids(beats, activation**2, settings)[:1]:
        span = slice(first, first + len(places))
        return explain_beats(beats[span], activation[span] ** 2, places)[0].grid
    return None


def fit_grid_by_comb(curve: Floats, fps: float, periods: Floats) -> Grid:
    """The period and phase at which the beat activation, folded over, has its highest peak."""
    frames = np.flatnonzero(curve >= 0.1 * curve.max())
    times, weights = frames / fps, curve[frames].astype(np.float64) ** 2
    best, best_peak = Grid(0, periods[0]), -1.0
    for period in periods:
        bins = max(3, round(period * fps))
        folded = np.bincount((times / period % 1 * bins).astype(np.intp), weights, bins)
        folded = folded + (np.roll(folded, 1) + np.roll(folded, -1)) / 2
        if folded.max() > best_peak:
            best, best_peak = Grid((folded.argmax() + 0.5) / bins * period, period), folded.max()
    for _ in range(3):
        errors = ((best.places(times) + 0.5) % 1 - 0.5) * best.period
        near = weights * np.exp(-0.5 * (errors * fps / 2) ** 2) + 1e-12
        best = replace(best, origin=best.origin + float(np.average(errors, weights=near)))
    return best


def on_grid(grid: Grid, beats: Floats) -> tuple[Floats, Bools]:
    """The half beat of the grid that is nearest each beat, and whether it is in a run of hits."""
    places = np.rint(2 * grid.places(beats)) / 2
    near = np.abs(grid.places(beats) - places) < min(ON_GRID_SECONDS / grid.period, 1 / 9)
    # Beats at two thirds of the tempo are all on half beats too, but they are another tempo.
    near[1:] &= np.abs(np.diff(places)) != 1.5
    run = np.cumsum(~near)
    return places, near & (np.bincount(run, near)[run] >= min(_RUN_BEATS, len(beats)))


def _grow_grids(beats: Floats, weights: Floats, settings: GridSettings) -> list[tuple[int, Floats]]:
    """Every grid that some beats keep to, the best supported first. They may overlap.

    Each is the index of its first beat, and from there on each beat's place on it, or NaN.
    """
    size = min(_SEED_BEATS, len(beats))
    if size < _RUN_BEATS:
        return []
    starts = np.arange(0, len(beats) - size + 1, size // 2)
    windows = sliding_window_view(beats, size)[starts]
    slopes, origins = np.polyfit(np.arange(size), windows.T, 1)
    scatter = (windows - origins[:, None] - slopes[:, None] * np.arange(size)).std(axis=1)
    scatter /= ON_GRID_SECONDS / 2
    faintness = 1 - sliding_window_view(weights, size)[starts].mean(axis=1)
    explained, grown = np.zeros(len(beats), bool), []
    for seed in np.argsort(scatter + faintness):
        span = slice(starts[seed], starts[seed] + size)
        if scatter[seed] < 1 and explained[span].mean() < 0.5:
            places = np.full(len(beats), np.nan)
            places[span] = np.arange(size)
            for way in (1, -1, 1):
                _extend(beats[::way], weights[::way], places[::way], settings.grid_break_cost)
            on = np.flatnonzero(np.isfinite(places))
            explained[on] = True
            grown.append((weights[on].sum(), int(on[0]), places[on[0] : on[-1] + 1].copy()))
    return [(first, places) for _, first, places in sorted(grown, key=lambda grid: -grid[0])]


def _extend(beats: Floats, weights: Floats, places: Floats, break_cost: float) -> None:
    """Fill in `places` onwards, by the line through all its beats or through the recent ones."""
    while True:
        known = np.flatnonzero(np.isfinite(places))
        ahead = slice(known[-1] + 1 - _RUN_BEATS, known[-1] + _LOOK_AHEAD_BEATS)
        best_gain, best = 0.0, None
        for basis in (known, known[-_RECENT_BEATS:])[: 1 + (len(known) > _RECENT_BEATS)]:
            line = fit_grid(places[basis], beats[basis], weights[basis] + 1e-3)
            found, on = (part[_RUN_BEATS:] for part in on_grid(line, beats[ahead]))
            votes = np.append(0, np.cumsum((weights[ahead][_RUN_BEATS:] + 1e-3) * (2.0 * on - 1)))
            broken = np.flatnonzero(np.maximum.accumulate(votes) - votes > break_cost)
            taken = votes[: broken.min(initial=len(votes))].argmax()
            if votes[taken] > best_gain:
                best_gain, best = votes[taken], np.where(on, found, np.nan)[:taken]
        if best is None:
            return
        places[known[-1] + 1 :][: len(best)] = best


def explain_beats(beats: Floats, weights: Floats, places: Floats) -> tuple[Segment, float]:
    """The best grid for these beats, and the log odds that a click made them and not a band."""
    on = np.isfinite(places)
    beats, weights, places = beats[on], weights[on] + 1e-3, places[on]
    line = fit_grid(places, beats, weights)
    for _ in range(3):  # A section that is heard late must not tilt the line.
        errors = (line.places(beats) - places) * line.period
        line = fit_grid(places, beats, weights / (1 + (4 * errors / ON_GRID_SECONDS) ** 2))
    errors = (line.places(beats) - places) * line.period

    size = max(min(_SEED_BEATS // 2, len(beats) // 4), -(-len(beats) // _MOST_BLOCKS))
    starts = np.arange(0, len(beats), size)
    masses = np.add.reduceat(weights, starts)
    at, late = (np.add.reduceat(weights * x, starts) / masses for x in (places - places[0], errors))
    earlier, later = np.minimum.outer(at, at), np.maximum.outer(at, at)
    walk = (
        earlier**2 * (3 * later - earlier) / 6
    )  # The covariance when the period takes steps of 1.
    wow = _WOW_SECONDS**2 * np.exp(-0.5 * ((later - earlier) / _WOW_BEATS) ** 2)
    drifts = [wow, *(step**2 * walk for step in _DRIFTS)]
    played = [step**2 * walk for step in priors.fitted()["tempo_wander"]]
    scores, curves = _gaussian_processes(at, late, masses, np.array([0 * walk, *drifts, *played]))
    exact = scores[0] + np.log(1 - _DRIFT_SHARE)
    drifting = scores[1 : -len(played)] + np.log(_DRIFT_SHARE / len(drifts))
    by_band = np.logaddexp.reduce(scores[-len(played) :]) - np.log(len(played))

    segment = Segment(0, 0, at_round_tempo(line, beats, errors), support=float(weights.sum()))
    drift = curves[1 + drifting.argmax()]
    if drifting.max() > exact and np.quantile(np.abs(drift), 0.8) > _LEAST_DRIFT_SECONDS:
        # Past each end, the drift runs on at its last slope.
        at, drift = (np.pad(x, 1, "reflect", reflect_type="odd") for x in (at, drift))
        times = line.origin + (places[0] + at) * line.period
        segment = replace(segment, grid=line, drift=(times, drift))
    return segment, float(np.logaddexp.reduce([exact, *drifting]) - by_band)


def _gaussian_processes(
    places: Floats, late: Floats, masses: Floats, kernels: Floats
) -> tuple[Floats, Floats]:
    """For each kernel, the log marginal likelihood of how `late` the blocks are, and its curve."""
    any_line = 1 + np.outer(places, places) / places[-1] ** 2
    music = kernels[:, None] + any_line
    lag = np.exp(-np.abs(places[:, None] - places) / LAG_BEATS) + np.diag(2 / masses)
    covariances = music + _BLOCK_ERRORS[:, None, None] ** 2 * lag
    solved = np.linalg.solve(covariances, late[:, None])
    scores = -0.5 * (solved[..., 0] @ late + np.linalg.slogdet(covariances)[1])
    curves = (music @ solved)[np.arange(len(kernels)), scores.argmax(axis=1), :, 0]
    return np.logaddexp.reduce(scores, axis=1), curves


def _is_played(weights: Floats, support: float, settings: GridSettings) -> bool:
    """Whether beats are clear enough to overrule a grid beside them that has this support."""
    # Cubed, since the network also follows a cross-rhythm, but never quite surely.
    return bool(np.sum(weights**3) > min(settings.grid_break_cost / 2, support / 10))


def _fill_gaps(
    grids: list[Segment], beats: Floats, weights: Floats, settings: GridSettings
) -> list[Segment]:
    """Beats outside every grid join a neighbour, unless they are clear enough to be free time."""
    if not grids:
        return [Segment(0, len(beats))]
    segments = [Segment(0, 0), *grids, Segment(len(beats), len(beats))]
    played = []
    for index in range(len(segments) - 1):
        before, after = segments[index : index + 2]
        gap = slice(before.stop, after.first)
        if _is_played(weights[gap], max(before.support, after.support), settings):
            played.append(Segment(gap.start, gap.stop))
            continue
        join = gap.start if after.grid else gap.stop
        if before.grid and after.grid:
            # Near tempi share a few beats, and the grid that was found first took them all.
            first = max(before.first + 1, gap.start - _SEED_BEATS)
            shared = beats[first : min(after.stop - 1, gap.stop + _SEED_BEATS)]
            own, other = (_misses(segment, shared) for segment in (before, after))
            join = first + int(np.append(0, np.cumsum(own - other)).argmin())
        segments[index : index + 2] = replace(before, stop=join), replace(after, first=join)
    return sorted(segments[1:-1] + played, key=lambda segment: segment.first)


def _misses(segment: Segment, beats: Floats) -> Floats:
    assert segment.grid is not None
    places, on = on_grid(segment.grid, beats)
    errors = np.abs(segment.grid.places(beats) - places) * segment.grid.period
    return np.where(on, errors, ON_GRID_SECONDS)
