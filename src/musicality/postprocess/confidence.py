"""How far to trust a piece's result: a logistic model of whether it is sound."""

import numpy as np

from musicality.arrays import Floats
from musicality.postprocess.constants import FLOOR, USUAL_BPM, WINDOW_BEATS
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.passage import Passage
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Hints
from musicality.rhythm.tempo import fit_tempo, measure_unevenness


def estimate_confidence(cues: dict[str, float], settings: DecoderSettings) -> float:
    """Give the chance that beat F and downbeat F are both at least 0.8."""
    return float(0.5 + 0.5 * np.tanh(settings.weigh(cues) / 2))


def describe_result(evidence: Evidence, passages: list[Passage], hints: Hints) -> dict[str, float]:
    """Work out the cues of confidence. Each is 0 at its best, and negative otherwise.

    confidence_tempo        how near the tempo is to a usual one, since a wrong level is not
    confidence_activation   how clear the beats are
    confidence_bar_lead     how far the bars lead their best rival
    confidence_unevenness   how much each interval differs from the last
    confidence_odd_bars     how often a bar has an unusual length
    """
    times = np.concatenate([p.beats.times[p.beats.audible] for p in passages])
    clear = evidence.beat(times)
    if is_phase_given(hints):
        clear = np.maximum(clear, evidence.beat(find_off_beats(times)))
    # Only the clearer of two neighbours counts, so that doubling the tempo changes little.
    clear = np.maximum(clear, np.roll(clear, 1))
    leads = [_measure_bar_lead(passage) for passage in passages]
    lengths = [len(passage.beats.times) for passage in passages]
    minutes = max(np.ptp(times) / 60, 0.5)
    return {
        "confidence_bonus": 1.0,
        "confidence_tempo": -abs(float(np.log2((fit_tempo(times) or USUAL_BPM) / USUAL_BPM))),
        "confidence_activation": float(np.log(clear.mean() + FLOOR)),
        "confidence_bar_lead": float(np.average(leads, weights=lengths)) - 1,
        "confidence_unevenness": -float(np.log1p(measure_unevenness(times))),
        "confidence_odd_bars": -float(np.log1p(sum(len(p.odd_bars) for p in passages) / minutes)),
    }


def is_phase_given(hints: Hints) -> bool:
    """Whether the user has said where some beat falls."""
    return bool(hints.beats or hints.downbeats or hints.count_ones)


def find_off_beats(times: Floats) -> Floats:
    """Give the time half a beat after each beat."""
    return times + np.gradient(times) / 2 if len(times) > 1 else times


def _measure_bar_lead(passage: Passage) -> float:
    """From 0 to 1: the lead over the next best phase, overall and where it is least."""
    odds = passage.bars.rivals[passage.beats.audible]
    parts = np.array_split(odds, max(1, len(odds) // (2 * WINDOW_BEATS)))
    lead = -(odds.mean(axis=0).max() + max(part.mean(axis=0).max() for part in parts)) / 2
    return float(np.tanh(max(0, lead) / 2))
