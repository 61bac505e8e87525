"""Scoring held-out tracks: the frame network as it learns, and a model against its start."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from musicality.evaluation import statistics
from musicality.evaluation.scores import score_track
from musicality.metrics.frame_accuracy import frame_accuracy, peak_f_measure
from musicality.metrics.matching import TOLERANCE
from musicality.network.activations import Activations
from musicality.network.features import FPS
from musicality.network.targets import make_targets
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Rhythm
from musicality.training.examples import Example
from musicality.training.frame_network import AnyNetwork
from musicality.training.networks import activations_of

_EVENT_SCORES = ("beat_f", "position_acc", "count_acc")
_REPORTED = ("beat_f", "cmlt", "downbeat_f", "position_acc", "count_acc")


def validate(
    network: AnyNetwork, examples: Sequence[Example], decoder: DecoderSettings, sigma_frames: float
) -> dict[str, float]:
    """Means over the tracks, and "score", the mean of the event-level ones, to choose by."""
    scores = defaultdict(list)
    for example in examples:
        if len(example.rhythm.beats):
            curves = activations_of(network, example)
            track = _frame_scores(curves, example.rhythm, sigma_frames)
            decoded = score_track(example.rhythm, decode(curves, decoder), trim=False)
            names = _EVENT_SCORES[: 1 if curves.downbeat is None else None]
            track |= {name: decoded[name] for name in names if decoded[name] is not None}
            for name, value in track.items():
                scores[name].append(value)
    means = {name: float(np.mean(values)) for name, values in scores.items()}
    chosen_by = [means[name] for name in _EVENT_SCORES if name in means]
    return {**means, "score": float(np.mean(chosen_by))}


def _frame_scores(curves: Activations, rhythm: Rhythm, sigma_frames: float) -> dict[str, float]:
    targets = make_targets(
        rhythm, rhythm.beats * FPS, len(curves.beat), curves.group_size, sigma_frames
    )
    rows = {name: torch.from_numpy(target)[None] for name, target in targets.items()}
    beat, tolerance = torch.from_numpy(curves.beat)[None], TOLERANCE * curves.fps
    scores = {"peak_f": float(peak_f_measure(beat, rows["beat"], tolerance_frames=tolerance))}
    for name, curve in zip(("one", "last"), curves.group_edges(), strict=True):
        if curve is not None and rows["labelled"].any():
            probs = torch.from_numpy(curve)[None]
            accuracy = frame_accuracy(probs, rows[name], rows["labelled"], balanced=True)
            scores[f"frame_acc_{name}"] = float(accuracy)
    return scores


@dataclass(frozen=True)
class Change:
    """Of one metric's mean."""

    before: float
    after: float
    interval: list[float] | None
    """95%, of the difference. One track gives none."""

    @property
    def clear_gain(self) -> float:
        """The difference if its interval excludes 0, or else 0."""
        low, high = self.interval or (0, 0)
        return self.after - self.before if low > 0 or high < 0 else 0


@dataclass(frozen=True)
class Comparison:
    """A model against its start, track by track."""

    tracks: list[str]
    changes: dict[str, Change]

    @classmethod
    def of(cls, results: Iterable[tuple[Example, Rhythm, Rhythm]]) -> "Comparison":
        """From each example, with what the start and the new model find in it."""
        rows = [row for row in results if len(row[0].rhythm.beats)]
        before, after = (
            statistics.score_table(
                score_track(e.rhythm, found[side], trim=False) for e, *found in rows
            )
            for side in (0, 1)
        )
        old, new = (statistics.means(table)["mean"] for table in (before, after))
        differences = statistics.compare(after, before)
        changes = {
            name: Change(old[name], new[name], difference["interval"])
            for name in _REPORTED
            if (difference := differences[name])
        }
        return cls([example.id for example, *_ in rows], changes)

    @property
    def clear_gain(self) -> float:
        """The sum of the clear changes of the beats, the positions and the counts."""
        return sum(self.changes[name].clear_gain for name in _EVENT_SCORES if name in self.changes)
