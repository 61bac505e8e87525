"""Playing in free time, with tempo, loudness and pedal that follow the phrase and the bar.

The sizes follow people's annotations of classical recordings, in RWC and SMC.
"""

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.corpus.score import PIANO, Notes, Part, Random, Score, home_beats, join, wander

TICKS = 12
"""The steps of the tempo curve in a beat, since the tempo changes within a beat too."""
_PHRASE_BARS = np.arange(2, 9)
_USUAL_PHRASES = 0.3 * np.isin(_PHRASE_BARS, (4, 8))


def with_rubato(random: Random, score: Score) -> tuple[Score, Floats]:
    """The notes with a player's touch, and the log of a factor on the length of each tick."""
    beats, is_downbeat = len(score.durations), score.positions == 1
    # One player can bend the time further than an ensemble can.
    depth = np.exp(random.normal(0.25 if len(score.parts) <= 2 else -0.4, 0.6)).clip(0.2, 3)
    notes = join(part.notes for part in score.parts)
    arch = _phrase_arches(random, _phrase_starts(random, score, notes), beats)
    chord_change = score.chord_changes / (score.chord_changes.max() + 1e-9)

    # A player keeps much the same lilt in each bar, and hurries through beats with no new note.
    by_beat = random.normal(0, 0.02, score.positions.max() + 1)[score.positions]
    by_beat += random.uniform(0, 0.04) * is_downbeat + random.uniform(0, 0.04) * chord_change
    by_beat -= random.uniform(0, 0.08) * ~np.isin(np.arange(beats), home_beats(notes))
    by_beat += random.normal(0, 0.022, beats) + (random.random(beats) < 0.004) * 0.6
    change = np.repeat(by_beat, TICKS) + arch
    for size, period in ((0.035, 12), (0.03, 2.5), (0.04, 0.4)):
        change += size * wander(random, beats * TICKS, period * TICKS)
    # They hold back a bar line or a new chord, by lengthening the notes just before it.
    weight = np.roll(is_downbeat + 0.6 * chord_change, -1)
    hesitation = weight * random.exponential(random.uniform(0.03, 0.22), beats)
    change += np.outer(hesitation, np.linspace(0, 1, TICKS) ** 2).ravel()

    accent, swell = random.uniform(0, 0.12), random.uniform(0.3, 1.8)
    pedal_lifts = np.flatnonzero(is_downbeat | (chord_change > random.uniform(0.05, 0.7)))

    def with_touch(part: Part) -> Notes:
        notes = np.sort(part.notes, order=["start", "pitch"])
        home = home_beats(notes).clip(0, beats - 1)
        stress = accent * (notes["start"] - home < 0.05) * (0.5 + is_downbeat[home])
        notes["velocity"] *= np.exp(stress - swell * arch[home * TICKS])
        return _as_a_pianist(random, notes, pedal_lifts) if part.program == PIANO else notes

    return score.rewritten(with_touch), depth * change


def _phrase_starts(random: Random, score: Score, notes: Notes) -> Ints:
    """Beats that open a phrase: bar lines after a long note of the tune, mostly 4 or 8 apart."""
    bars = np.flatnonzero(score.positions == 1)
    if len(bars) < 3:
        bars = np.arange(0, len(score.durations), 2)
    onsets = np.unique(notes["start"][notes["pitch"] >= np.quantile(notes["pitch"], 0.7)])
    # The long note ends on the bar line, or on a pickup up to a beat before it.
    gaps, breath = np.diff(onsets), np.zeros(len(bars) + _PHRASE_BARS[-1] + 1)
    for number, bar in enumerate(bars):
        ending = (onsets[1:] > bar - 1.1) & (onsets[1:] < bar + 0.1)
        breath[number] = gaps[ending].max(initial=0) / (bars[1] - bars[0])
    breath = breath.clip(0, 1) + random.normal(0, 0.1, len(breath))
    starts = [int(breath[: min(4, len(bars))].argmax())]
    while starts[-1] < len(bars):
        choices = starts[-1] + _PHRASE_BARS
        starts.append(choices[np.argmax(breath[choices] + _USUAL_PHRASES)])
    return bars[starts[:-1]]


def _phrase_arches(random: Random, starts: Ints, beats: int) -> Floats:
    """For each tick: players ease into a phrase, press on, and slow down towards its end."""
    arches = []
    for length in TICKS * np.diff(np.union1d(starts, [0, beats])):
        progress = np.linspace(0, 1, length)
        closing = random.exponential(0.16) * progress ** random.uniform(3, 9)
        opening = random.exponential(0.06) * (1 - progress) ** 4
        arches.append(closing.clip(0, 0.6) + opening + random.normal(-0.04, 0.03))
    return np.concatenate(arches)


def _as_a_pianist(random: Random, notes: Notes, pedal_lifts: Ints) -> Notes:
    """The top of each chord sings out, and the pedal, if it is used, lifts at each new chord."""
    is_top = np.diff(notes["start"], append=np.inf) > 0.01
    sings = is_top & (notes["pitch"] > np.median(notes["pitch"]))
    notes["velocity"] *= np.exp(random.uniform(0.05, 0.35) * (sings - 0.6))
    pedalled = wander(random, len(notes), 150) < random.choice([-3, 0, 1, 3])
    lifts = np.append(pedal_lifts, notes["end"].max())
    next_lift = lifts[np.searchsorted(lifts, notes["end"] - 0.05).clip(0, len(lifts) - 1)]
    held = np.clip(next_lift, notes["end"], notes["end"] + 4)
    detached = notes["start"] + (notes["end"] - notes["start"]) * random.uniform(0.55, 1.1)
    notes["end"] = np.where(pedalled, held, detached)
    return notes
