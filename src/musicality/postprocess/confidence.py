"""How far to trust a whole result. Each factor is from 0 to 1, and they multiply."""

import numpy as np

from musicality.postprocess.rivals import BAR_MARGIN, SLIP, WINDOW_BEATS, Rivals

_TEMPO_POWER = 0.2  # Low, since half or double tempo still leaves every beat on the music.
_TRUST_WITHOUT_BARS = 0.4  # The share that right beats keep when their bars are a toss-up.
_SURE_BAR_LEAD = 4 * BAR_MARGIN
_TRUST_AFTER_STUMBLES = 0.55  # The share left after many. Each one halves the rest.


def confidence(passages: list[Rivals]) -> float:
    """From 0 to 1: high when beats and bars lead their rivals clearly, and never stumble."""
    if not passages:
        return 0.0
    trusts = [_phase(r) * _tempo(r) * _bars(r) * _evenness(r) for r in passages]
    lengths = [len(rivals.on) for rivals in passages]
    return float(np.average(np.clip(trusts, 0, 1), weights=lengths))


def _phase(rivals: Rivals) -> float:
    heard = rivals.passage.heard
    lead = (rivals.on - rivals.off)[heard].mean()
    if rivals.phase_is_given:
        return float(np.sqrt(abs(lead)))
    return float(np.sqrt(max(0, lead)) * (1 - rivals.judged_off_beat[heard].mean()))


def _tempo(rivals: Rivals) -> float:
    if rivals.tempo_chances is None:
        return 1.0
    return float(rivals.tempo_chances[1][rivals.passage.heard].mean() ** _TEMPO_POWER)


def _bars(rivals: Rivals) -> float:
    """By the lead over the next best phase, in the whole passage and where it is least."""
    if rivals.passage.bar_evidence is None:
        return 1.0
    gains = rivals.passage.bar_evidence[rivals.passage.heard]
    parts = np.array_split(gains, max(1, len(gains) // (2 * WINDOW_BEATS)))
    lead = -(gains.mean(axis=0).max() + max(part.mean(axis=0).max() for part in parts)) / 2
    return _between(_TRUST_WITHOUT_BARS, np.tanh(max(0, lead) / _SURE_BAR_LEAD))


def _evenness(rivals: Rivals) -> float:
    changes = np.minimum(np.abs(np.diff(np.log(np.diff(rivals.passage.beats)))), 2 * SLIP)
    stumbles = len(rivals.slips) + len(rivals.odd_bars)
    smoothness = np.exp(-changes.mean()) if len(changes) else 1
    return float(smoothness * _between(_TRUST_AFTER_STUMBLES, 0.5**stumbles))


def _between(least: float, share: float) -> float:
    return float(least + (1 - least) * share)
