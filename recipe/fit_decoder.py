"""Fits the models of level and of confidence to validation songs, and writes them into the package.

    python fit_decoder.py SONGS

SONGS is the folder that validation_songs.py made. Each song is used whole, and as a clip of 30 s.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from musicality import Activations, Hints, Rhythm
from musicality.metrics.f_measure import beat_f_measure
from musicality.model_file import Model
from musicality.postprocess import level, priors
from musicality.postprocess.confidence import confidence_cues
from musicality.postprocess.decoder import find_passages
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.pulse import PulseFinder
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm.record import with_beats

CLIP_FRAMES = 1496
SOUND = 0.8  # Beat F and downbeat F of a song that needs no major correction.
DOUBTED_SHARE = 0.2  # Of songs at the right level. More doubts than that would not be heeded.
SETTINGS = DecoderSettings()
FIXED = {"tempo prior": SETTINGS.level.tempo_prior_weight, "loop": 6.0, "judged right": 0.86}
"""The first is a setting, and no validation song is a loop. The beat-level network judges rendered
songs far better than records, so a fit to them would trust it too much."""

Song = tuple[Evidence, Rhythm]


def songs(folder: Path) -> list[Song]:
    network, found = Model().beat_network, []
    for path in sorted(folder.glob("*.npz")):
        whole = Activations.load(path)
        truth = Rhythm.from_dict(json.loads(path.with_suffix(".json").read_text()))
        found.append((Evidence(whole, network), truth))
        if len(whole.beat) > 2 * CLIP_FRAMES:
            curves = {
                name: rows[: CLIP_FRAMES // round(len(whole.beat) / len(rows))]
                for name, rows in vars(whole).items()
                if isinstance(rows, np.ndarray)
            }
            clip = with_beats(truth, truth.beats < CLIP_FRAMES / whole.fps)
            found.append((Evidence(replace(whole, **curves), network), clip))
    return found


def fit_choices(choices: list[tuple[list[dict[str, float]], int]]) -> dict[str, float]:
    """A softmax over each list of cues, fitted to pick the numbered one, with a weak ridge."""
    names = [name for name in choices[0][0][0] if name not in FIXED]
    cues = np.zeros((len(choices), max(len(rows) for rows, _ in choices), len(names)))
    fixed = np.full(cues.shape[:2], -1e3)
    for number, (rows, _) in enumerate(choices):
        cues[number, : len(rows)] = [[row.get(name, 0) for name in names] for row in rows]
        fixed[number, : len(rows)] = [sum(w * r.get(n, 0) for n, w in FIXED.items()) for r in rows]
    right = np.arange(len(choices)), [number for _, number in choices]

    def loss(weights: np.ndarray) -> float:
        scores = cues @ weights + fixed
        return (logsumexp(scores, axis=1) - scores[right]).sum() + 0.1 * weights @ weights

    weights = minimize(loss, np.zeros(len(names))).x
    print(f"Mean loss {loss(weights) / len(choices):.3f} on {len(choices)}", end="; ")
    print(f"mean probability of the truth {softmax(cues @ weights + fixed, 1)[right].mean():.3f}")
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def fit_level(every: list[Song]) -> None:
    choices, settings = [], SETTINGS.replace(network_level_weight=0)
    for evidence, truth in every:
        for readings in PulseFinder.of(evidence, settings, Limits(), Hints()).find()[1][:1]:
            scores = [beat_f_measure(truth.beats, candidate.times) for candidate in readings]
            if max(scores) > SOUND:
                cues = [
                    level.frame_cues(evidence, c) | level.beat_level_cues(evidence, c)
                    for c in readings
                ]
                choices.append((cues, int(np.argmax(scores))))
    priors.store(level=fit_choices(choices) | {n: FIXED[n] for n in ("judged right", "loop")})


def fit_confidence(every: list[Song]) -> None:
    choices, rivals = [], []
    for evidence, truth in every:
        passages, readings = find_passages(evidence, SETTINGS, Limits(), Hints())
        if not readings or not len(truth.downbeats):
            continue
        beats = np.concatenate([p.beats.times[p.beats.audible] for p in passages])
        ones = np.concatenate([p.bars.positions[p.beats.audible] == 1 for p in passages])
        scores = beat_f_measure(truth.beats, beats), beat_f_measure(truth.downbeats, beats[ones])
        if all(beat_f_measure(truth.beats, c.times) < SOUND for c in readings[0][1:]):
            cues = confidence_cues(evidence, passages, Hints())
            choices.append(([cues, {}], int(min(scores) < SOUND)))
        if scores[0] > SOUND:
            rivals.append(max((c.probability for c in readings[0][1:]), default=0))
    doubtful = round(float(np.quantile(rivals, 1 - DOUBTED_SHARE)), 3)
    priors.store(confidence=fit_choices(choices), doubtful=doubtful)


if __name__ == "__main__":
    validation = songs(Path(sys.argv[1]))
    fit_level(validation)
    fit_confidence(validation)
