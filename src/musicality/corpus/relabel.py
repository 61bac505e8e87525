"""Moving a MIDI file's labels to what people would tap and count, judged from its notes."""

from dataclasses import replace

import numpy as np

from musicality.arrays import Floats
from musicality.corpus.score import CLAP, CRASH, RIM, SNARE, Score, home_beats

_SNARES = (RIM, SNARE, CLAP, 40)
_CRASHES = (CRASH, 52, 55, 57)


def at_tapped_level(score: Score) -> Score:
    """A quarter note is often double or half the felt beat: put the snare on 2 and 4."""
    if score.meter not in (2, 4):
        return score
    snares = score.drums[np.isin(score.drums["pitch"], _SNARES)]
    eighths = np.round(snares["start"] * 2).astype(np.int64)
    beats = np.minimum(eighths // 2, len(score.positions) - 1)
    slots = ((score.positions[beats] - 1) * 2 + eighths % 2) % 8
    share = np.bincount(slots, snares["velocity"] ** 3, minlength=8).astype(np.float64)
    share = share / share.sum() if len(snares) >= 24 else np.zeros(8)
    if share[1::2].sum() > 0.7 and score.bpm < 90:
        return _doubled(score)
    half_time = share[4] > 0.6 and score.bpm > 120
    if half_time or score.bpm > (215 if share[2] + share[6] > 0.5 else 185):
        return _halved(score)
    return score


def with_checked_bars(score: Score) -> Score:
    """Without its positions, if the chords change clearly more on another beat than on 1."""
    if score.meter < 2:
        return score
    chroma = _chroma(score)
    before, after = chroma[:-3] + chroma[1:-2], chroma[2:-1] + chroma[3:]
    change = 1 - np.sum(_unit(before) * _unit(after), axis=1)
    positions = score.positions[2:-1]
    by_position = np.bincount(positions, change, minlength=3) / np.maximum(
        np.bincount(positions, minlength=3), 1
    )
    if by_position[2 : score.meter + 1].max(initial=0) > 1.2 * by_position[1] + 0.01:
        return replace(score, positions=np.zeros_like(score.positions))
    return score


def with_inferred_phrases(score: Score) -> Score:
    """Pair the bars wherever entries and crashes fall clearly on every other one."""
    starts = np.flatnonzero(score.positions == 1)
    if score.meter not in (3, 4) or len(starts) < 16:
        return score
    change = section_change(score, starts.astype(np.float64)) ** 2
    alternating = change * (-1) ** np.arange(len(starts))
    window = np.hanning(15)
    lead = np.convolve(alternating, window, "same") / (np.convolve(change, window, "same") + 0.5)
    parity = np.where(np.abs(lead) > 0.45, (np.arange(len(starts)) + (lead < 0)) % 2, -1)
    bar = np.cumsum(score.positions == 1) - 1
    return replace(score, phrase_bars=np.where(bar >= 0, parity[bar], -1))


def section_change(score: Score, starts: Floats) -> Floats:
    """For each bar: parts that enter and stay, or stop and stay out, and a crash on its 1."""
    change = np.zeros(len(starts))
    for part in score.pitched_parts:
        if not part.melody:  # A tune's pickup enters a bar early.
            playing = np.histogram(part.notes["start"] + 0.6, np.append(starts, np.inf))[0] > 0
            before, after = playing[:-3] | playing[1:-2], playing[2:-1] & playing[3:]
            was, now = playing[:-3] & playing[1:-2], playing[2:-1] | playing[3:]
            change[2:-1] += (after & ~before) + 0.3 * (was & ~now)
    crashes = score.drums["start"][np.isin(score.drums["pitch"], _CRASHES)]
    return np.minimum(change, 2) + np.isin(starts, np.round(crashes * 2) / 2)


def _doubled(score: Score) -> Score:
    length = len(score.durations)
    positions = (np.repeat(score.positions - 1, 2) * 2 + np.tile([0, 1], length)) % 4 + 1
    parts = score.retimed(np.array([0.0, length]), np.array([0.0, 2 * length]))
    return Score(parts, np.repeat(score.durations / 2, 2), positions, np.full(2 * length, -1))


def _halved(score: Score) -> Score:
    kept = np.flatnonzero(score.positions % 2 == 1)
    edges = np.append(kept, len(score.durations)).astype(np.float64)
    # Which of two old bars starts a new one is known only where the phrases show it.
    parity = with_inferred_phrases(score).phrase_bars[kept]
    positions = np.where(parity >= 0, parity * 2 + (score.positions[kept] + 1) // 2, 0)
    return Score(
        score.retimed(edges, np.arange(len(edges), dtype=np.float64)),
        np.add.reduceat(score.durations, kept),
        positions,
        np.full(len(kept), -1),
    )


def _chroma(score: Score) -> Floats:
    chroma = np.zeros((len(score.durations), 12))
    for part in score.pitched_parts:
        notes, first = part.notes, home_beats(part.notes)
        weight = np.where(notes["pitch"] < 50, 2.0, 1.0)
        for beat in first + np.arange(8)[:, None]:
            overlap = np.clip(np.minimum(notes["end"] + 0.05, beat + 1) - beat, 0, 1) * weight
            np.add.at(chroma, (np.minimum(beat, len(chroma) - 1), notes["pitch"] % 12), overlap)
    return chroma


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
