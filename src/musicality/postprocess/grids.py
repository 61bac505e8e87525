"""Finding the stretches of a song that were made to a click.

A tracker's slips, to the off-beat or to half or double the tempo, still fall on the half beats of
the true grid. So a grid is grown outwards from a few clear beats, for as long as the tracked beats
stay on its half beats, and across any stretch in which they say little.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.grids import Grid, fit_grid

_SEED_BEATS = 16
_FEWEST_BEATS = 6
_ON_GRID_SECONDS = 0.035  # Half the usual scoring window.
_RUN_BEATS = 6  # A few beats of any tempo meet a grid by chance; this many in a row do not.
_SMOOTHING_BEATS = 16
_LOOSEST_SECONDS = 0.018  # RMS. Players to a click stay under this, beat by beat.
_SHORTEST_PART_BEATS = 32  # A band can keep exact time for fewer without a click.
_LEAST_SHARES_ON_GRID = (
    0.9,
    0.72,
)  # For a short grid, and for one of twice `_BEYOND_CHANCE_BEATS`.
_MOST_PLAYED_SHARE = (
    0.1  # Of a clip. The longer a grid, the less it can be chance, so it may be more.
)
_BEYOND_CHANCE_BEATS = 150
_LOOSEST_SHARE = 2.5  # Of `wander_ms`.
_REFITS = 12  # Each may treble the span, so this reaches any length.


@dataclass(frozen=True)
class Stretch:
    """The tracked beats `first` to `stop`, and the grid that they lie on, if any."""

    first: int
    stop: int
    grid: Grid | None = None
    support: float = 0
    """The summed clarity of the beats on the grid."""


def find_stretches(beats: Floats, clarity: Floats, settings: DecoderSettings) -> list[Stretch]:
    """All the beats, in order: one grid, several, or played time. `clarity` is from 0 to 1."""
    claimed: list[Stretch] = []
    free = np.ones(len(beats), bool)
    for stretch in grow_grids(beats, clarity, settings):
        rest = stretch.first + np.flatnonzero(free[stretch.first : stretch.stop])
        if len(rest) < (stretch.stop - stretch.first) / 2 or np.ptp(rest) >= len(rest):
            continue
        part = _refitted(replace(stretch, first=rest[0], stop=rest[-1] + 1), beats, clarity)
        stands_up = not claimed or _stands_up(clarity[rest], claimed[0].support, settings)
        if part and stands_up and _is_exact(part, beats, clarity, settings):
            claimed.append(part)
            free[rest] = False
    longest = max((stretch.support for stretch in claimed), default=0)
    played = 1 - sum(stretch.support for stretch in claimed) / (clarity.sum() + 1e-9)
    if not claimed or played > _MOST_PLAYED_SHARE + (longest / _BEYOND_CHANCE_BEATS) ** 2:
        return [Stretch(0, len(beats))]
    stretches = _with_gaps_closed(sorted(claimed, key=lambda s: s.first), clarity, settings)
    for index in range(len(stretches) - 1):
        stretches[index : index + 2] = _at_best_join(*stretches[index : index + 2], beats=beats)
    return stretches


def grow_grids(beats: Floats, clarity: Floats, settings: DecoderSettings) -> list[Stretch]:
    """Every grid that some of the beats keep to, the best supported first. They may overlap."""
    size = min(_SEED_BEATS, len(beats))
    if size < _FEWEST_BEATS:
        return []
    starts = np.arange(0, len(beats) - size + 1, size // 2)
    windows = sliding_window_view(beats, size)[starts]
    slopes, origins = np.polyfit(np.arange(size), windows.T, 1)
    scatter = (windows - origins[:, None] - slopes[:, None] * np.arange(size)).std(axis=1)
    faintness = 1 - sliding_window_view(clarity, size)[starts].mean(axis=1)
    explained = np.zeros(len(beats))  # The period of the grid that each beat is on.
    grown = []
    for seed in np.argsort(scatter + _LOOSEST_SECONDS * faintness):
        first, period = int(starts[seed]), slopes[seed]
        known = np.mean(explained[first : first + size] > 0) > 0.75
        # A grid at half tempo misses the off-beats, so a faster seed gets its own turn.
        if scatter[seed] > _LOOSEST_SECONDS or (known and period > 0.75 * explained[first + 3]):
            continue
        stretch = Stretch(first, first + size, Grid(origins[seed], period))
        if (found := _grown(stretch, beats, clarity, settings)) and found.grid:
            span = slice(found.first, found.stop)
            explained[span][on_grid(found.grid, beats[span])[1]] = found.grid.period
            grown.append(found)
    return sorted(grown, key=lambda stretch: -stretch.support)


def on_grid(grid: Grid, beats: Floats) -> tuple[Floats, Bools]:
    """Each beat's error from the nearest half beat, and whether it is in a run of small errors."""
    errors = ((grid.places(beats) + 0.25) % 0.5 - 0.25) * grid.period
    near = np.abs(errors) < min(_ON_GRID_SECONDS, grid.period / 9)
    run = np.cumsum(~near)
    return errors, near & (np.bincount(run, near)[run] >= min(_RUN_BEATS, len(beats)))


def _grown(
    seed: Stretch, beats: Floats, clarity: Floats, settings: DecoderSettings
) -> Stretch | None:
    stretch: Stretch | None = seed
    middle = (seed.first + seed.stop) // 2
    reach = seed.stop - seed.first
    for _ in range(_REFITS):
        if stretch is None or stretch.grid is None:
            return None
        low, high = max(0, stretch.first - reach), min(len(beats), stretch.stop + reach)
        votes = clarity[low:high] * np.where(on_grid(stretch.grid, beats[low:high])[1], 1, -1)
        first = middle - _extent(votes[: middle - low][::-1], settings.grid_break_cost)
        stop = middle + _extent(votes[middle - low :], settings.grid_break_cost)
        settled = (first, stop) == (stretch.first, stretch.stop)
        # The last look goes far, to find the grid again beyond a long break.
        if settled and reach >= 16 * _SEED_BEATS:
            break
        reach = 16 * _SEED_BEATS if settled else stop - first
        stretch = _refitted(replace(stretch, first=first, stop=stop), beats, clarity)
    return stretch


def _extent(votes: Floats, most_against: float) -> int:
    """How many votes to take for the highest sum, never passing a fall of `most_against`."""
    sums = np.append(0, np.cumsum(votes))
    broken = np.flatnonzero(np.maximum.accumulate(sums) - sums > most_against)
    return int(sums[: broken.min(initial=len(sums))].argmax())


def _refitted(stretch: Stretch, beats: Floats, clarity: Floats) -> Stretch | None:
    assert stretch.grid is not None
    times, weights = beats[stretch.first : stretch.stop], clarity[stretch.first : stretch.stop]
    if len(times) < _FEWEST_BEATS:
        return None
    errors, on = on_grid(stretch.grid, times)
    if on.sum() < _FEWEST_BEATS:
        return None
    trust = (weights + 1e-3) / (1 + (2 * errors / _LOOSEST_SECONDS) ** 2)
    grid = fit_grid(stretch.grid.places(times - errors)[on], times[on], trust[on])
    return replace(stretch, grid=grid, support=float(weights[on].sum()))


def _is_exact(stretch: Stretch, beats: Floats, clarity: Floats, settings: DecoderSettings) -> bool:
    """Players wander around any line that is fitted to them. A click does not."""
    assert stretch.grid is not None
    span = slice(stretch.first, stretch.stop)
    if stretch.stop - stretch.first < min(_SHORTEST_PART_BEATS, 0.75 * len(beats)):
        return False
    errors, on = on_grid(stretch.grid, beats[span])
    weights, window = clarity[span] * on + 1e-6, np.ones(min(_SMOOTHING_BEATS, len(on) // 2))
    drift = np.convolve(errors * weights, window, "same") / np.convolve(weights, window, "same")
    # Not the RMS, since one section of soft attacks is heard late from its start to its end.
    wander = np.quantile(np.abs(drift), 0.7, weights=weights, method="inverted_cdf")
    least_on = np.interp(len(on) / _BEYOND_CHANCE_BEATS, (1, 2), _LEAST_SHARES_ON_GRID)
    mostly_on = weights.sum() > least_on * clarity[span].sum()
    # Any short piece of a played song is nearly straight, but only a click keeps it near one line
    # for minutes. So the longer the grid, the looser the playing may be.
    whole = len(on) > (1 - _MOST_PLAYED_SHARE) * len(beats)
    share = np.clip(len(on) / _BEYOND_CHANCE_BEATS, int(whole), _LOOSEST_SHARE)
    return bool(mostly_on and 1000 * wander < share * settings.wander_ms)


def _at_best_join(*pair: Stretch, beats: Floats) -> tuple[Stretch, ...]:
    """Near tempi share a few beats, and the grid that was found first took them all."""
    before, after = pair
    if before.grid is None or after.grid is None:
        return pair
    first = max(before.first + 1, before.stop - _SEED_BEATS)
    shared = beats[first : min(after.stop - 1, after.first + _SEED_BEATS)]
    own, other = (
        np.minimum(np.abs(on_grid(grid, shared)[0]), _ON_GRID_SECONDS)
        for grid in (before.grid, after.grid)
    )
    join = first + int(np.append(0, np.cumsum(own - other)).argmin())
    return replace(before, stop=join), replace(after, first=join)


def _stands_up(clarity: Floats, rival: float, settings: DecoderSettings) -> bool:
    """Whether beats are clear enough to overrule a grid beside them that has `rival` support."""
    # Cubed, since the network also follows a cross-rhythm, but never quite surely.
    return bool(np.sum(clarity**3) > min(settings.grid_break_cost / 2, _MOST_PLAYED_SHARE * rival))


def _with_gaps_closed(
    grids: list[Stretch], clarity: Floats, settings: DecoderSettings
) -> list[Stretch]:
    """Beats outside every grid join a neighbour, unless they are clear enough to be played time."""
    stretches: list[Stretch] = []
    done = 0
    for after in [*grids, Stretch(len(clarity), len(clarity))]:
        before = stretches[-1] if stretches else Stretch(0, 0)
        if _stands_up(clarity[done : after.first], max(before.support, after.support), settings):
            stretches.append(Stretch(done, after.first))
        elif before.support > after.support:
            stretches[-1] = replace(before, stop=after.first)
        else:
            after = replace(after, first=done)
        stretches.append(after)
        done = after.stop
    return stretches[:-1]
