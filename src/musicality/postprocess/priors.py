"""What people's annotations say of music, as log probabilities for the stages.

`recipe/fit_priors.py` fits the numbers, and writes them to `priors.json`.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from musicality.arrays import Bools, Floats, Ints

PATH = Path(__file__).with_suffix(".json")


@cache
def fitted() -> dict[str, Any]:
    return json.loads(PATH.read_text())


def tempo_shares() -> Floats:
    """How often people tap at each class of the tempo output."""
    density = np.exp(fitted()["tempi"])
    return density / density.sum()


def change_prior(changes: Floats, share: float = 1, rubato: float = 0) -> Floats:
    """For the log of the ratio between a beat's interval and the last.

    Its width is this `share` of that in people's annotations, plus `rubato`.
    """
    shape, scale = fitted()["interval_change"]
    return _lomax(changes, shape, share * scale + rubato)


def deviation_prior(deviations: Floats) -> Floats:
    """For an interval's distance from the local tempo, in units of the song's mean distance."""
    return _lomax(deviations, *fitted()["interval_deviation"])


def meter_prior(meters: Ints, sequenced: bool) -> Floats:
    """The share of songs in each meter. Longer bars than 7 are as rare as those of 7."""
    return np.log(_of(sequenced)["meters"]).take(meters - 2, mode="clip")


def short_bar_prior(lengths: Ints, sequenced: bool) -> Floats:
    """The share of bars that end early, after so many beats."""
    return np.log(_of(sequenced)["short_bars"]).take(lengths - 1, mode="clip")


def meter_change_prior(sequenced: bool) -> float:
    """The share of bars that open a passage in another meter."""
    return float(np.log(_of(sequenced)["meter_change"]))


def section_length_prior(seconds: Floats) -> tuple[Floats, Bools]:
    """For a verse, chorus or bridge that lasts so long; and whether that is shorter than most."""
    mean, deviation = fitted()["section_length"]
    distance = (np.log(seconds) - mean) / deviation
    return _student(distance), distance < 0


def section_name_prior(places: Floats, seconds: Floats) -> Floats:
    """(parts, names), for parts that are so long and whose middles are so far through the song."""
    by_place = np.log(fitted()["name_places"])
    mean, deviation = np.array(fitted()["name_lengths"]).T
    by_length = _student((np.log(seconds)[:, None] - mean) / deviation)
    # On a grid, a part's middle is often exactly between two bins. It goes in the earlier one.
    bins = (places * by_place.shape[1] - 0.001).astype(int)
    return by_place.T[bins] + by_length - np.log(deviation)


def section_order_prior() -> tuple[Floats, Floats, Floats]:
    """Probabilities, not their logs: that a name comes first, follows another, and comes last."""
    order = np.array(fitted()["name_order"])
    return order[-1, :-1], order[:-1, :-1], order[:-1, -1]


def _of(sequenced: bool) -> dict[str, Any]:
    return fitted()["sequenced" if sequenced else "played"]


def _student(distances: Floats) -> Floats:
    """Student's t, with 5 degrees of freedom, for distances in standard deviations."""
    return -3 * np.log1p(distances**2 / 6)


def _lomax(values: Floats, shape: float, scale: float) -> Floats:
    """A heavy tail: most beats are near the last one's length, and a fermata is not ruled out."""
    return -(shape + 1) * np.log1p(np.abs(values) / scale)
