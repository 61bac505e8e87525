"""Scoring a network on whole held-out tracks, with the same chunks and decoder as tracking.

The beat-level network is copied into a fine-tuned model, not trained, so it could outvote a user
who taps or counts another way. Its weight in the decoder is set to 0 where it lowers the scores.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from musicality.arrays import Floats
from musicality.audio import decode_file, to_mono
from musicality.evaluation.scores import score_track
from musicality.metrics.frame_accuracy import frame_accuracy, peak_f_measure
from musicality.metrics.matching import TOLERANCE
from musicality.network.activations import Activations
from musicality.network.features import FPS
from musicality.network.inference import activate
from musicality.network.model import Model
from musicality.network.targets import make_targets
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Rhythm
from musicality.training.examples import Example
from musicality.training.frame_network import AnyNetwork

_EVENT_SCORES = ("beat_f", "position_acc", "count_acc")

_METRIC_OF_WEIGHT = {
    "network_level_weight": "beat_f",
    "network_bar_weight": "position_acc",
    "network_count_weight": "count_acc",
}
_MOST_TRACKS = 40


def validate(
    network: AnyNetwork, examples: Sequence[Example], decoder: DecoderSettings, sigma_frames: float
) -> dict[str, float]:
    """Means over the tracks, and "score", the mean of the event-level ones, to choose by."""
    architecture = network.architecture
    device = next(network.parameters()).device

    @torch.no_grad()
    def forward(log_mel: Floats) -> tuple[Floats, Floats]:
        with torch.autocast(device.type, enabled=False):
            frames, tempo = network(torch.from_numpy(log_mel)[None].to(device))
        return frames[0].cpu().numpy(), tempo[0].cpu().numpy()

    scores = defaultdict(list)
    for example in examples:
        if len(example.rhythm.beats):
            curves = activate(
                [example.features()], forward, architecture.head, architecture.group_size
            )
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


def drop_harmful_beat_weights(path: Path, held_out: Sequence[Example]) -> None:
    """In the model at `path`, set to 0 each weight that lowers its score on held-out tracks."""
    model = Model(path)
    settings = stored = DecoderSettings.of(model)
    cases = [
        (example.rhythm, model.infer(to_mono(decode_file(example.audio))))
        for example in held_out[:: len(held_out) // _MOST_TRACKS + 1]
    ]

    def total(trial: DecoderSettings, metric: str) -> float:
        found = ((truth, decode(a, trial, beat_network=model.beat_network)) for truth, a in cases)
        return sum(score_track(*pair, trim=False)[metric] or 0 for pair in found)

    for name, metric in _METRIC_OF_WEIGHT.items():
        muted = settings.replace(**{name: 0.0})
        if muted != settings and total(muted, metric) > total(settings, metric):
            settings = muted
    if settings != stored:
        model.save_copy(path, settings.to_dict())
