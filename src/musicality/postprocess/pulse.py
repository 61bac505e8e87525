"""A song's beats, read as a whole: on one exact grid, on several, or in played time."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from musicality.arrays import Bools, Floats
from musicality.errors import warn
from musicality.postprocess.anchors import grid_through_hints, moved_to_hints
from musicality.postprocess.beats import RANGE_SLACK_BPM, find_beats
from musicality.postprocess.grids import Stretch, find_stretches, grow_grids, on_grid
from musicality.postprocess.levels import best_reading, off_beat_parts, one_level_guide
from musicality.postprocess.passage import Passage, Song
from musicality.postprocess.presence import sounding, sounds_at_start
from musicality.rhythm.grids import Grid, at_round_tempo
from musicality.rhythm.tempo import fit_tempo

_START_SECONDS = 0.02  # A beat heard this far before the file starts is on its first sample.
_NEAREST_BEATS = 0.6  # Where two tempi meet, beats closer than this share of a period are one.
_COMB_WIDTH = 0.04  # Either side of the tracked tempo.
_STEADY_SHARE = 0.7
_SAME_LEVEL = 1.4  # A ratio of tempi.


@dataclass(frozen=True)
class _Run:
    beats: Floats
    heard: Bools
    exact: bool


def find_passages(song: Song) -> list[Passage]:
    beats = _tracked(song)
    if song.settings.level_weight and (guide := one_level_guide(song, beats)) is not None:
        beats = _tracked(song, guide)
    if not len(beats):
        return []
    clarity = song.heights(beats) ** 2
    if song.hints.exact_bpm or (song.hints.steady and len(beats) > 1):
        grid = grid_through_hints(_one_grid(song, beats, clarity), song.hints)
        runs = [_laid(song, grid, -np.inf, np.inf)]
    else:
        stretches = find_stretches(beats, clarity, song.settings)
        runs = [run for stretch in stretches for run in _runs(song, stretch, beats)]
        runs = [_moved(song, run) for run in runs]
    return _joined(song, [run for run in runs if len(run.beats)])


def _tracked(song: Song, guide: Floats | None = None) -> Floats:
    return np.concatenate([np.zeros(0), *(find_beats(song, span, guide) for span in song.spans)])


def _runs(song: Song, stretch: Stretch, beats: Floats) -> list[_Run]:
    """The final beats from halfway before a stretch to halfway after it."""
    halfway = np.concatenate([[-np.inf], (beats[1:] + beats[:-1]) / 2, [np.inf]])
    start, end = halfway[[stretch.first, stretch.stop]]
    own, fps = beats[stretch.first : stretch.stop], song.activations.fps
    # A part of a song keeps the level that it was tracked at, which is that of the other parts.
    whole = len(own) == len(beats)
    if stretch.grid is not None:
        low, high = song.bpm_range
        if not whole and (bpm := fit_tempo(own)):
            low, high = max(low, bpm / _SAME_LEVEL), min(high, bpm * _SAME_LEVEL)
        grid = _as_heard(song, stretch.grid, own, (low, high))
        if low - RANGE_SLACK_BPM <= grid.bpm <= high + RANGE_SLACK_BPM:
            return _in_phase(song, grid, start, end)
    pieces = np.split(own, np.searchsorted(own, [span.start / fps for span in song.spans[1:]]))
    if whole and len(pieces) == 1 and song.settings.level_weight:
        pieces = [best_reading(song, own, song.bpm_range).of(own)]
    return [_Run(piece, np.ones(len(piece), bool), exact=False) for piece in pieces]


def _in_phase(song: Song, grid: Grid, start: float, end: float) -> list[_Run]:
    """The grid's beats, but for any part that is beyond doubt half a beat away from it."""
    whole = _laid(song, grid, start, end)
    flipped = off_beat_parts(song, whole.beats, whole.heard)
    if not flipped.any():
        return [whole]
    changes = np.flatnonzero(np.diff(flipped)) + 1
    edges = [start, *(whole.beats[changes] - grid.period / 4), end]
    grids = [grid, replace(grid, origin=grid.origin + grid.period / 2)]
    parts = zip(flipped[[0, *changes]].tolist(), pairwise(edges), strict=True)
    return [_laid(song, grids[off], *edge) for off, edge in parts]


def _as_heard(song: Song, grid: Grid, tracked: Floats, bpm_range: tuple[float, float]) -> Grid:
    """The grid at its best level and phase, and at a round tempo if that fits."""
    errors, on = on_grid(grid, tracked)
    even = grid.between(tracked[0] - grid.period / 2, tracked[-1] + grid.period / 2)
    reading = best_reading(song, even, bpm_range)
    grid = Grid(even[0] + reading.phase * grid.period, reading.step * grid.period)
    return at_round_tempo(grid, tracked[on], errors[on]) if on.sum() > 1 else grid


def _one_grid(song: Song, beats: Floats, clarity: Floats) -> Grid:
    """The grid for a user who says that there is one."""
    if song.hints.exact_bpm:
        return _combed(song, np.array([60 / song.hints.exact_bpm]))
    low, high = song.bpm_range
    grown = grow_grids(beats, clarity, song.settings)
    grid = grown[0].grid if grown and grown[0].support > _STEADY_SHARE * clarity.sum() else None
    if grid is not None:
        grid = _as_heard(song, grid, beats, (low, high))
    if grid is None or not low <= grid.bpm <= high:
        bpm = np.clip(grid.bpm if grid else fit_tempo(beats) or low, low, high)
        low, high = max(low, bpm * (1 - _COMB_WIDTH)), min(high, bpm * (1 + _COMB_WIDTH))
        # Steps that move the last beat by a frame; past ten minutes, no played song fits anyway.
        steps = min(float(np.ptp(beats)), 600) * song.activations.fps * (high - low) / bpm
        grid = _combed(song, 60 / np.linspace(low, high, int(steps) + 2))
    if clarity @ on_grid(grid, beats)[1] < _STEADY_SHARE * clarity.sum():
        warn(f"no single tempo fits: at {grid.bpm:.2f} BPM the grid misses much of the music")
    return grid


def _combed(song: Song, periods: Floats) -> Grid:
    """The period and phase at which the beat curve, folded over, has its highest peak."""
    curve, fps = song.activations.beat, song.activations.fps
    frames = np.flatnonzero(curve >= 0.1 * curve.max())
    times, weights = frames / fps, curve[frames].astype(np.float64) ** 2
    best, best_height = Grid(0, periods[0]), -1.0
    for period in periods:
        bins = max(3, round(period * fps))
        folded = np.bincount((times / period % 1 * bins).astype(np.int64), weights, bins)
        folded = folded + (np.roll(folded, 1) + np.roll(folded, -1)) / 2
        if folded.max() > best_height:
            best, best_height = Grid((folded.argmax() + 0.5) / bins * period, period), folded.max()
    for _ in range(3):
        errors = ((best.places(times) + 0.5) % 1 - 0.5) * best.period
        near = weights * np.exp(-0.5 * (errors * fps / 2) ** 2) + 1e-12
        best = replace(best, origin=best.origin + float(np.average(errors, weights=near)))
    return best


def _laid(song: Song, grid: Grid, start: float, end: float) -> _Run:
    """A grid's beats where the music has a beat, and through any break that is not silent."""
    fps = song.activations.fps
    early = grid.origin % grid.period - grid.period
    if early > -_START_SECONDS and start < 0 and sounds_at_start(song.activations):
        grid = replace(grid, origin=grid.origin - early + 1e-9)
    spans = [(max(start, s.start / fps), min(end, s.stop / fps)) for s in song.spans]
    pieces = [grid.between(first, last) for first, last in spans]
    pieces = [p for piece in pieces if len(p := piece[sounding(song.activations, piece)])]
    if not pieces:
        return _Run(np.zeros(0), np.zeros(0, bool), exact=True)
    beats = grid.between(pieces[0][0] - grid.period / 2, pieces[-1][-1] + grid.period / 2)
    heard = np.ones(len(beats), bool)
    for before, after in pairwise(pieces):
        if not _sound_runs_on(song, before[-1], after[0]):
            heard[(beats > before[-1] + 1e-6) & (beats < after[0] - 1e-6)] = False
    return _Run(beats, heard, exact=True)


def _sound_runs_on(song: Song, start: float, end: float) -> bool:
    fps = song.activations.fps
    return any(span.start <= start * fps and end * fps <= span.stop for span in song.audible)


def _moved(song: Song, run: _Run) -> _Run:
    beats = moved_to_hints(run.beats, song.hints)
    if beats is run.beats:
        return run
    kept = (beats >= 0) & (beats <= len(song.activations.beat) / song.activations.fps)
    heard = np.interp(beats, run.beats, run.heard) > 0.5
    return replace(run, beats=beats[kept], heard=heard[kept])


def _joined(song: Song, runs: list[_Run]) -> list[Passage]:
    """Runs that follow each other within one span make one passage."""
    starts = np.array([span.start / song.activations.fps for span in song.spans])
    groups: list[list[_Run]] = []
    for run in runs:
        last = groups[-1][-1].beats[-1] if groups else -np.inf
        period = np.diff(run.beats[:2]).sum()
        kept = run.beats > last + _NEAREST_BEATS * period
        if not kept.any():
            continue
        run = replace(run, beats=run.beats[kept], heard=run.heard[kept])
        if not groups or ((starts > last) & (starts <= run.beats[0])).any():
            groups.append([])
        elif period and (missing := int((run.beats[0] - last) / period - _NEAREST_BEATS)) > 0:
            between = np.linspace(last, run.beats[0], missing + 2)[1:-1]
            groups[-1].append(_Run(between, np.ones(missing, bool), exact=False))
        groups[-1].append(run)
    return [
        Passage(
            np.concatenate([run.beats for run in group]),
            np.concatenate([run.heard for run in group]),
            np.concatenate([np.full(len(run.beats), run.exact) for run in group]),
        )
        for group in groups
    ]
