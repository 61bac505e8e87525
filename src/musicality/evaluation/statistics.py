"""Means, bootstrap intervals, comparisons, error budgets and breakdowns over many tracks.

A table has a row for each track and a column for each of `METRICS`; NaN is "does not apply".
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.evaluation.diagnosis import BUDGET_METRICS, Diagnosis
from musicality.evaluation.scores import METRICS, Excerpt
from musicality.evaluation.sources import Reference
from musicality.metrics.matching import nearest

RESAMPLES = 2000
FEWEST_TO_COMPARE = 6
"""With fewer tracks, one of two equal systems wins on all of them more than 5% of the time."""
_PERCENTILES = (2.5, 97.5)
_DRAWS_AT_ONCE = 1 << 20

_TEMPO_EDGES = (80, 110, 140, 180)
_TEMPO_RANGES = ("under 80", "80-109", "110-139", "140-179", "180 and over")
_TIMING_EDGES_MS = np.arange(-125, 126, 10)
_UNKNOWN = "unknown"

Groups = dict[str, dict[str, list[int]]]
"""The rows of the score table in each group, for each way of grouping."""


def score_table(tracks: Iterable[Mapping[str, Any]]) -> Floats:
    rows = [[scores[metric] for metric in METRICS] for scores in tracks]
    return np.array(rows, dtype=np.float64).reshape(-1, len(METRICS))


def means(table: Floats) -> dict[str, dict[str, Any]]:
    """Each metric's `mean`, and `n`, the number of tracks that it is over."""
    counts = (~np.isnan(table)).sum(axis=0).tolist()
    sums = np.nansum(table, axis=0).tolist()
    averages = [total / count if count else None for total, count in zip(sums, counts, strict=True)]
    return {
        "mean": dict(zip(METRICS, averages, strict=True)),
        "n": dict(zip(METRICS, counts, strict=True)),
    }


def intervals(table: Floats) -> dict[str, list[float] | None]:
    """95% percentile intervals of the means, from seeded resampling of the tracks.

    `None` with fewer than two scores, which show nothing of their spread.
    """
    applies = ~np.isnan(table)
    result: dict[str, list[float] | None] = dict.fromkeys(METRICS)
    columns = np.flatnonzero(applies.sum(axis=0) > 1)
    if len(columns):
        sums, counts = np.hsplit(
            _resampled_sums(np.hstack([np.nan_to_num(table[:, columns]), applies[:, columns]])), 2
        )
        for column, total, count in zip(columns, sums.T, counts.T, strict=True):
            resampled = total[count > 0] / count[count > 0]
            result[METRICS[column]] = np.percentile(resampled, _PERCENTILES).tolist()
    return result


def compare(first: Floats, second: Floats) -> dict[str, dict[str, Any] | None]:
    """`first` minus `second`, track by track, over the tracks where both have the metric."""
    differences = first - second
    summary, spread = means(differences), intervals(differences)
    result: dict[str, dict[str, Any] | None] = dict.fromkeys(METRICS)
    for metric, column in zip(METRICS, differences.T, strict=True):
        if summary["n"][metric]:
            interval, too_few = spread[metric], summary["n"][metric] < FEWEST_TO_COMPARE
            result[metric] = {
                "difference": summary["mean"][metric],
                "interval": interval,
                "clear": bool(interval and not too_few and (interval[0] > 0 or interval[1] < 0)),
                "too_few": too_few,
                "n": summary["n"][metric],
                "higher": int(np.sum(column > 0)),
                "lower": int(np.sum(column < 0)),
            }
    return result


def _resampled_sums(table: Floats) -> Floats:
    generator, tracks = np.random.default_rng(0), len(table)
    batch = max(_DRAWS_AT_ONCE // tracks, 1)
    sums = []
    for done in range(0, RESAMPLES, batch):
        size = min(batch, RESAMPLES - done)
        draws = generator.integers(tracks, size=(size, tracks)) + tracks * np.arange(size)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=size * tracks).reshape(size, tracks)
        sums.append(times_drawn.astype(np.float64) @ table)
    return np.concatenate(sums)


def describe(reference: Reference, excerpt: Excerpt) -> dict[str, Any]:
    """The facts that tracks are grouped by."""
    return {
        "dataset": reference.dataset,
        "tags": list(reference.tags),
        "tempo": excerpt.tempo,
        "meter": _meter(excerpt),
    }


def group_tracks(tracks: Iterable[Mapping[str, Any]]) -> Groups:
    groups: Groups = {way: defaultdict(list) for way in ("dataset", "tag", "tempo", "meter")}
    for row, track in enumerate(tracks):
        groups["dataset"][track["dataset"]].append(row)
        for tag in track["tags"]:
            groups["tag"][tag].append(row)
        groups["tempo"][_tempo_range(track["tempo"])].append(row)
        groups["meter"][track["meter"]].append(row)
    return {
        way: {name: rows[name] for name in sorted(rows, key=_in_order)}
        for way, rows in groups.items()
    }


def breakdown(table: Floats, groups: Groups) -> dict[str, dict[str, Any]]:
    return {
        way: {name: {"tracks": len(rows), **means(table[rows])} for name, rows in named.items()}
        for way, named in groups.items()
    }


def error_budget(diagnoses: Sequence[Diagnosis]) -> list[dict[str, Any]]:
    """What each kind of fault takes from each mean, the costliest first."""
    costs = {
        metric: np.mean(lost, axis=0)
        for metric in BUDGET_METRICS
        if (lost := [each.costs[metric] for each in diagnoses if metric in each.costs])
    }
    tracks = Counter(fault for each in diagnoses for fault in each.faults)
    ranked = sorted(tracks, key=lambda fault: (-sum(c[fault] for c in costs.values()), fault))
    return [
        {
            **fault.to_dict(),
            "tracks": tracks[fault],
            "cost": {metric: float(cost[fault]) for metric, cost in costs.items()},
        }
        for fault in ranked
    ]


def offset_histograms(tracks: Iterable[Mapping[str, Any]], key: str) -> dict[str, list[int]]:
    """The tracks' histograms under `key`, added up for each group size."""
    by_size = defaultdict(list)
    for scores in tracks:
        if scores[key] and any(scores[key]):
            by_size[len(scores[key])].append(scores[key])
    return {str(size): np.sum(by_size[size], axis=0).tolist() for size in sorted(by_size)}


def timing(pairs: Iterable[tuple[Excerpt, Excerpt]]) -> dict[str, Any]:
    """How late the nearest estimated beat is, over the reference beats that have one close."""
    errors = [
        estimate.beats[nearest(reference.beats, estimate.beats)] - reference.beats
        for reference, estimate in pairs
        if len(estimate.beats)
    ]
    # Rounded, or files with three decimals would fall either side of a bin's edge by chance.
    late_ms = np.round(1000 * np.concatenate([[], *errors]), 6)
    late_ms = late_ms[np.abs(late_ms) <= _TIMING_EDGES_MS[-1]]
    return {
        "median_ms": float(np.median(late_ms)) if len(late_ms) else None,
        "edges_ms": _TIMING_EDGES_MS.tolist(),
        "histogram": np.histogram(late_ms, _TIMING_EDGES_MS)[0].tolist(),
    }


def _meter(excerpt: Excerpt) -> str:
    if excerpt.longest_bar < 2:
        return _UNKNOWN
    beats_in = np.bincount(excerpt.bar_lengths)[1:]
    return str(beats_in.argmax() + 1) if beats_in.max() >= 0.9 * beats_in.sum() else "changing"


def _tempo_range(bpm: float | None) -> str:
    return _TEMPO_RANGES[bisect_right(_TEMPO_EDGES, round(bpm))] if bpm else _UNKNOWN


def _in_order(name: str) -> tuple[int, str]:
    if name in _TEMPO_RANGES:
        return _TEMPO_RANGES.index(name), ""
    return len(_TEMPO_RANGES), name.zfill(8) if name.isdecimal() else name.casefold()
