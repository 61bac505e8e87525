"""Means, bootstrap intervals and paired differences over tables of scores.

A table has a row for each track and a column for each of `METRICS`; NaN is "does not apply".
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.evaluation.scores import METRICS

RESAMPLES = 2000
_PERCENTILES = (2.5, 97.5)
_DRAWS_AT_ONCE = 1 << 20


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
            interval = spread[metric]
            result[metric] = {
                "difference": summary["mean"][metric],
                "interval": interval,
                "clear": interval is not None and (interval[0] > 0 or interval[1] < 0),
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
