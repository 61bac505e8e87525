"""Every score of one estimate against one reference."""

from typing import Any

import numpy as np

from musicality.arrays import Ints
from musicality.evaluation.beat_scores import continuity, information_gain, tempo_accuracy
from musicality.evaluation.excerpt import Excerpt
from musicality.evaluation.section_scores import SECTION_METRICS, score_sections
from musicality.metrics.confusion import swap_rate
from musicality.metrics.f_measure import beat_f_measure
from musicality.metrics.matching import TOLERANCE, nearest, nearest_labels
from musicality.metrics.position_accuracy import summarise_offsets
from musicality.rhythm import Rhythm
from musicality.rhythm.tempo import fit_tempo

BEAT_METRICS = ("beat_f", "cmlt", "amlt", "information_gain", "tempo_acc1", "tempo_acc2")
BAR_METRICS = (
    "downbeat_f",
    "f_one",
    "f_last",
    "position_acc",
    "position_acc_best_offset",
    "anchor_error",
    "half_cycle_rate",
)
COUNT_METRICS = (
    "count_acc",
    "count_acc_best_offset",
    "count_anchor_error",
    "count_half_cycle_rate",
)
METRICS = BEAT_METRICS + BAR_METRICS + COUNT_METRICS + SECTION_METRICS
# Given for each track, but not averaged.
BAR_DETAILS = ("n_matched", "histogram", "modal_offset")
COUNT_DETAILS = ("count_n_matched", "count_histogram", "count_modal_offset")

_COUNT_NAMES = {
    "position_acc": "count_acc",
    "position_acc_best_offset": "count_acc_best_offset",
}


def score_track(reference: Rhythm, estimate: Rhythm, *, trim: bool = True) -> dict[str, Any]:
    """The `METRICS` and details of one track, as plain values.

    A score is `None` where the reference cannot support it, and 0 where the estimate lacks what
    the reference has. With `trim`, events before 5 s leave both sides first.
    """
    return score_excerpts(Excerpt.of(reference, trim), Excerpt.of(estimate, trim))


def score_excerpts(reference: Excerpt, estimate: Excerpt) -> dict[str, Any]:
    scores: dict[str, Any] = dict.fromkeys(METRICS + BAR_DETAILS + COUNT_DETAILS)
    if len(reference.beats):
        scores["beat_f"] = beat_f_measure(reference.beats, estimate.beats, trim=False)
    if tempo := fit_tempo(reference.beats):
        scores["cmlt"], scores["amlt"] = continuity(reference.beats, estimate.beats)
        scores["information_gain"] = information_gain(reference.beats, estimate.beats)
        accuracies = tempo_accuracy(tempo, fit_tempo(estimate.beats))
        scores["tempo_acc1"], scores["tempo_acc2"] = accuracies
    if len(reference.downbeats):
        f_one = beat_f_measure(reference.downbeats, estimate.downbeats, trim=False)
        scores["downbeat_f"] = scores["f_one"] = f_one
    if reference.longest_bar > 1:
        scores["f_last"] = _f_last(reference, estimate)
        scores |= _label_scores(*matched_positions(reference, estimate)[1:], reference.longest_bar)
    if reference.counts.any():
        counted = _label_scores(*matched_counts(reference, estimate)[1:], reference.count_cycle)
        scores |= {_COUNT_NAMES.get(key, f"count_{key}"): value for key, value in counted.items()}
    if reference.sections:
        scores |= score_sections(reference.sections, estimate.sections)
    return scores


def matched_positions(reference: Excerpt, estimate: Excerpt) -> tuple[Ints, Ints, Ints, Ints]:
    """Index, true position, predicted position and group size of each beat that has both."""
    labels = nearest_labels(reference.beats, estimate.beats, estimate.positions, TOLERANCE)
    index = np.flatnonzero((reference.positions > 0) & (labels > 0))
    predicted, own_bar = labels[index], reference.bar_lengths[index]
    # Wrapped at its own bar, a 3 on the 1 of a bar of 2 among bars of 4 would pass as right.
    sizes = np.where(predicted <= own_bar, own_bar, reference.longest_bar)
    return index, reference.positions[index], predicted, sizes


def matched_counts(reference: Excerpt, estimate: Excerpt) -> tuple[Ints, Ints, Ints, Ints]:
    """As `matched_positions`, for the dancer's counts."""
    labels = nearest_labels(reference.beats, estimate.beats, estimate.counts, TOLERANCE)
    index = np.flatnonzero((reference.counts > 0) & (labels > 0))
    return index, reference.counts[index], labels[index], np.full(len(index), reference.count_cycle)


def _label_scores(true: Ints, predicted: Ints, sizes: Ints, largest: int) -> dict[str, Any]:
    # Zeros, not None, when nothing matches: losing the beat must not raise a mean.
    unmatched = {
        "n_matched": 0,
        "histogram": [0] * largest,
        "position_acc": 0.0,
        "position_acc_best_offset": 0.0,
        "anchor_error": 0.0,
    }
    accuracy = summarise_offsets((predicted - true) % sizes, largest) or unmatched
    return {**accuracy, "half_cycle_rate": swap_rate(true, predicted, sizes)}


def _f_last(reference: Excerpt, estimate: Excerpt) -> float | None:
    """F over the ends of bars: labels equal to the length of the reference's bar at that time."""
    labelled = reference.positions > 0
    beats, lengths = reference.beats[labelled], reference.bar_lengths[labelled]
    ends = beats[reference.positions[labelled] == lengths]
    claimed = estimate.beats[estimate.positions == lengths[nearest(estimate.beats, beats)]]
    return beat_f_measure(ends, claimed, trim=False) if len(ends) else None
