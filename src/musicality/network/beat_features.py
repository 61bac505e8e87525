"""What the beat-level network is told of each beat.

Nothing here depends on key, loudness or timbre as such, only on how they change and repeat. That
lets it learn from MIDI that was never turned into sound.
"""

import numpy as np

from musicality.arrays import Floats, Ints, dot_products
from musicality.network.chroma import CHROMA_POOLING
from musicality.network.features import FPS
from musicality.rhythm.tempo import with_next

FEATURE_COUNT = 197
BLOCK_BEATS = 1024
"""The most beats to compare with each other: about eight minutes, so that the cost stays linear."""
REPEATS = 4

_RANGE = 11.0  # Log power, about 48 dB under a register's loud moments.
_SLOTS = 4
_EDGES_PER_PASS = 2 * BLOCK_BEATS
_LAGS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 32])  # Beats.
_CHANGE_SPANS = (1, 2, 4, 8)  # Half beats.
_LEVEL_SPANS = (4, 16)  # Beats.
_REPEAT_SPANS = (4, 16)
_NEAREST_REPEAT = 4
_SCALE = np.array(
    [3, 0, 1.5, 0, 2, 1.5, 0, 2.5, 0, 1.7, 0, 1.2]
)  # How often a major key uses each.


def describe(registers: Floats, chroma: Floats, beats: Floats) -> tuple[Floats, Ints, Floats]:
    """(beats, FEATURE_COUNT); and the beats that each one repeats, with how closely, from 0 to 1.

    Takes from 2 to `BLOCK_BEATS` beats, in seconds.
    """
    rises, levels = _dynamics(registers, beats)
    halves = chroma_by_half_beat(chroma, beats)
    bass, treble = halves[:, :12], halves[:, 12:]
    tones = [_unit(x[::2] + x[1::2]) for x in (bass, treble)]
    bass_likeness, treble_likeness, drum_likeness = (
        _likeness(x) for x in (*tones, np.hstack([rises, 0.5 * levels]))
    )
    tone_likeness = 0.35 * bass_likeness + 0.65 * treble_likeness
    repeats, closeness = _repeats(0.6 * tone_likeness + 0.4 * drum_likeness)
    events = np.hstack(
        [
            *(_tone_changes(x) for x in (bass, treble)),
            *(_repeat_edges(x) for x in (tone_likeness, drum_likeness)),
        ]
    )
    loudness = levels[:, : levels.shape[1] // 2] + levels[:, levels.shape[1] // 2 :]
    period = np.log(np.gradient(beats))[:, None]
    columns = [
        rises,
        levels,
        *(_after_less_before(loudness[:, ::2] + loudness[:, 1::2], s) / 2 for s in _LEVEL_SPANS),
        *_in_key(tones),
        *(_by_lag(x) for x in (bass_likeness, treble_likeness, drum_likeness)),
        events,
        over_repeats(events, repeats, closeness),
        2 * (np.median(period) + 0.7) * np.ones_like(period),
        np.clip(10 * np.diff(period, axis=0, prepend=period[:1]), -2, 2),
        closeness[:, :1],
    ]
    return np.hstack(columns, dtype=np.float32), repeats, closeness


def over_repeats(values: Floats, repeats: Ints, closeness: Floats) -> Floats:
    """Each row of `values`, averaged with the rows of the beats that it repeats."""
    weights = closeness**2
    total = values + np.einsum("ir,irk->ik", weights, values[repeats])
    return total / (1 + weights.sum(axis=1, keepdims=True))


def chroma_by_half_beat(chroma: Floats, beats: Floats) -> Floats:
    means = means_between(chroma, _subdivided(beats, 2) * FPS / CHROMA_POOLING + 0.3)
    return means / (means.mean() + 1e-9)


def _subdivided(beats: Floats, parts: int) -> Floats:
    edges = with_next(beats)
    return np.interp(np.arange(parts * len(beats) + 1) / parts, np.arange(len(edges)), edges)


def means_between(rows: Floats, edges: Floats) -> Floats:
    """The mean of the rows between each two fractional edges."""
    if len(edges) > _EDGES_PER_PASS + 1:  # The running sums of hours would be large.
        starts = range(0, len(edges) - 1, _EDGES_PER_PASS)
        return np.vstack([means_between(rows, edges[s : s + _EDGES_PER_PASS + 1]) for s in starts])
    first = int(np.clip(edges[0], 0, len(rows) - 1))
    rows = rows[first : int(edges[-1]) + 2].astype(np.float32)
    edges = np.clip(edges - first, 0, len(rows))
    whole = np.minimum(edges.astype(np.intp), len(rows) - 1)
    sums = np.cumsum(rows, axis=0, dtype=np.float64)[whole]
    sums -= (1 - edges + whole)[:, None] * rows[whole]
    return (np.diff(sums, axis=0) / np.maximum(np.diff(edges), 0.1)[:, None]).astype(np.float32)


def _dynamics(registers: Floats, beats: Floats) -> tuple[Floats, Floats]:
    """Each register's sharpest rise in each quarter of a beat, and its level in each half."""
    slots = _subdivided(beats, _SLOTS) * FPS
    first = int(np.clip(slots[0] - 12, 0, len(registers) - 1))
    power = registers[first : int(slots[-1]) + 2].astype(np.float32)
    slots -= first
    loud = np.quantile(power[::5], 0.9, axis=0).astype(np.float32)
    loud = np.maximum(loud, loud.max() - _RANGE)
    level = np.log1p(np.exp(0.5 * (power - loud + 0.6 * _RANGE)))
    rise = np.maximum(level - np.vstack([level[:1], level[:1], level])[:-2], 0)
    starts = np.clip(np.rint(slots[:-1] + 0.5 - np.diff(slots) / 2), 0, len(rise) - 1)
    rises = np.maximum.reduceat(rise, starts.astype(np.intp))
    rises = np.log1p(rises / (rises.mean(axis=0) + 0.1)) - 0.5
    levels = means_between(level, slots[:: _SLOTS // 2])
    levels = np.clip(levels - np.median(levels, axis=0), -2.5, 2.5)
    halves = np.hstack([levels[::2], levels[1::2]])
    return 1.5 * rises.reshape(len(beats), -1), halves


def _unit(rows: Floats) -> Floats:
    """Rows that hold little stay short, so that silence resembles nothing."""
    return rows / np.sqrt(np.sum(rows * rows, axis=1, keepdims=True) + 1)


def _likeness(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=0)
    squares = np.sum(rows * rows, axis=1, keepdims=True)
    rows /= np.sqrt(squares + 0.1 * squares.mean() + 0.003)
    return dot_products(rows, rows)


def _by_lag(likeness: Floats) -> Floats:
    index = np.arange(len(likeness))[:, None]
    others = index + np.append(-_LAGS, _LAGS)
    inside = (others >= 0) & (others < len(likeness))
    return 1.5 * inside * likeness[index, others * inside]


def _windows(rows: Floats, span: int) -> tuple[Floats, Floats]:
    """The mean of the `span` rows from each row on, and of the `span` before it."""
    padded = np.pad(rows, ((span + 1, span - 1), (0, 0)), "symmetric")
    sums = np.cumsum(padded, axis=0) / span
    return sums[2 * span :] - sums[span:-span], sums[span:-span] - sums[: -2 * span]


def _after_less_before(rows: Floats, span: int) -> Floats:
    after, before = _windows(rows, span)
    return after - before


def _tone_changes(halves: Floats) -> Floats:
    """How much the harmony changes at each beat, and at the off-beat after it."""
    changes = []
    for span in _CHANGE_SPANS:
        after, before = _windows(halves, span)
        change = np.linalg.norm(_unit(after) - _unit(before), axis=1)
        changes.append((change - change.mean()).reshape(-1, 2) / (change.std() + 0.05))
    return np.hstack(changes)


def _in_key(tones: list[Floats]) -> list[Floats]:
    """Turned so that the likeliest major key's tonic comes first."""
    usage = sum(x.sum(axis=0) for x in tones)
    tonic = int(np.argmax([np.roll(_SCALE, shift) @ usage for shift in range(12)]))
    return [3 * np.roll(x, -tonic, axis=1) - 0.6 for x in tones]


def _diagonal_sums(likeness: Floats, span: int) -> Floats:
    """[i, j] is the likeness of the `span` beats before i to those before j, for i, j from 0."""
    sums = np.zeros((len(likeness) + span,) * 2, np.float32)
    sums[1 : len(likeness) + 1, 1 : len(likeness) + 1] = likeness
    step = 1
    while step < span:
        sums[step:, step:] += sums[:-step, :-step]
        step *= 2
    return sums


def _apart(likeness: Floats) -> Floats:
    apart = likeness.copy()
    for lag in range(min(_NEAREST_REPEAT, len(apart))):
        np.fill_diagonal(apart[lag:], 0)
        np.fill_diagonal(apart[:, lag:], 0)
    return apart


def _repeat_edges(likeness: Floats) -> Floats:
    """How clearly a repeated stretch starts at each beat, and how clearly one ends before it."""
    size, edges, likeness = len(likeness), [], _apart(likeness)
    for span in _REPEAT_SPANS:
        sums = _diagonal_sums(likeness, span)
        after, before = np.maximum(sums[span:, span:], 0), np.maximum(sums[:size, :size], 0)
        change = after - before
        edges += [change.max(axis=1) / span, -change.min(axis=1) / span]
    stacked = np.stack(edges, axis=1)
    return (stacked - stacked.mean(axis=0)) / (stacked.std(axis=0) + 0.05)


def _repeats(likeness: Floats) -> tuple[Ints, Floats]:
    """By the sixteen beats around each."""
    size = len(likeness)
    around = _diagonal_sums(_apart(likeness), 16)[8 : 8 + size, 8 : 8 + size]
    repeats, closeness, rows = [], [], np.arange(size)
    for _ in range(REPEATS):
        repeats.append(best := around.argmax(axis=1))
        closeness.append(np.maximum(around[rows, best], 0) / 16)
        around[rows, best] = 0
    return np.stack(repeats, axis=1), np.stack(closeness, axis=1)
