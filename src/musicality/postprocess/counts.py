"""Dancers' counts and the starts of phrases, decoded together over bars.

A state is how many bars of the phrase have gone by. The count follows from that, so it starts
again where a phrase does, and nowhere else.
"""

from dataclasses import dataclass

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.network.beat_features import means_between
from musicality.network.heads import POOLING
from musicality.postprocess.bars import Bars
from musicality.postprocess.evidence import Evidence, count_odds
from musicality.postprocess.hints import anchored
from musicality.postprocess.level import Beats
from musicality.postprocess.viterbi import viterbi
from musicality.rhythm.bars import bar_starts
from musicality.rhythm.counts import bars_in_count, counts_from_bars
from musicality.rhythm.tempo import with_next

_STATES = 12  # After the last, a long phrase goes round its last four again.
_LENGTH_COSTS = np.array([7, 2.5, 3, 0.7, 1.5, 1.2, 1.5, 0, 0.5, 1, 1.5, 0.3])
"""For a phrase of 1, 2, 3... bars: most have 8, or a multiple of 4."""
_USUAL_ODDS = -3.0  # That a bar opens a phrase, where there is no beat-level network to ask.
_CERTAIN = 1e3

_FEWEST_BARS = 6  # To hear an entry in.
_RANGE = 14.0  # Log power, about 60 dB.
_SLICES = 4
_BANDS_PER_REGION = 8
_BLOCK_BARS = 256  # About ten minutes at a time, so that memory stays flat.
_CLEAR_ENTRY = 2.0  # Log power, summed over regions.
_SMALLEST_ENTRY = 0.25  # Of a clear one.
_SMALLEST_CRASH = 0.3  # Log power.


@dataclass(frozen=True)
class CountSettings:
    restart_cost: float = 2.0
    """For starting the dancer's count again early, with a new phrase."""
    first_bar_weight: float = 1.0
    """Weight of the frame network's counts."""
    network_count_weight: float = 2.0
    """Weight of the beat-level network's counts."""
    entry_weight: float = 2.0
    """For starting the count where a cymbal crashes, or an instrument enters or stops."""
    opening_bonus: float = 2.5
    """For counting from the first whole bar, as most songs do."""
    section_bonus: float = 1.2
    """Added for each phrase. Higher gives more and shorter ones."""


@dataclass(frozen=True)
class Phrases:
    counts: Ints
    """One for each beat."""
    bar_starts: Ints
    odds: Floats
    """For each bar, the log odds of a boundary before it, against those of an ordinary bar."""


def find_counts(
    evidence: Evidence, beats: Beats, numbered: Bars, ones: Ints, settings: CountSettings
) -> Phrases:
    """`ones` are the beats that are hinted to be a count's 1."""
    positions, meters = numbered.positions, numbered.meters
    bars = bar_starts(positions)
    bar_of_beat = np.searchsorted(bars, np.arange(len(positions)), "right") - 1
    cycles = bars_in_count(meters[bars])
    entries = find_entries(evidence, beats.times[bars])
    opens_count, opens_phrase = _network_odds(evidence, beats, bars, settings)
    opens_count += settings.entry_weight * entries
    opens_count -= opens_count.mean()  # So that a path gains nothing by merely opening more counts.
    after_silence = _CERTAIN * (np.add.reduceat(beats.after_silence, bars) > 0)
    odds = 0.4 * (opens_phrase - _USUAL_ODDS) + entries + after_silence
    opens_phrase += settings.entry_weight * entries + settings.section_bonus + after_silence
    first_whole_bar = int(len(bars) > 2 and bars[1] < bars[2] - bars[1])
    opens_count[first_whole_bar] += settings.opening_bonus

    gone_by = np.arange(_STATES)
    scores = opens_count[:, None] * (gone_by % cycles[:, None] == 0)
    scores[first_whole_bar + 1 :, 0] += opens_phrase[first_whole_bar + 1 :]
    transitions = np.full((len(bars), _STATES, _STATES), -np.inf)
    transitions[:, gone_by, np.append(gone_by[1:], _STATES - 4)] = 0
    early = (gone_by + 1) % np.roll(cycles, 1)[:, None] > 0
    restart = settings.restart_cost * (1 - 0.9 * entries + np.pad(entries[:-1], (1, 0)))
    transitions[:, :, 0] = -_LENGTH_COSTS - early * restart[:, None]
    transitions[: first_whole_bar + 1, :, 0] = 0
    # No count can run on past a bar that ends early, or into another meter.
    breaks = np.append(False, positions[bars[1:] - 1] != meters[bars[1:]])
    breaks[1:] |= np.diff(meters[bars]) != 0
    transitions[breaks] = np.where(gone_by == 0, 0, -np.inf)
    path = viterbi(scores, transitions)[0]

    places = anchored(path % cycles, cycles, bar_of_beat[ones])
    for bar in range(1, len(bars)):
        places[bar] = 0 if breaks[bar] or not places[bar] else (places[bar - 1] + 1) % cycles[bar]
    counts = counts_from_bars(positions, meters, places[bar_of_beat])
    return Phrases(counts, bars, odds + 0.5 * (places == 0) * (1 + (path == 0)))


def _network_odds(
    evidence: Evidence, beats: Beats, bars: Ints, settings: CountSettings
) -> tuple[Floats, Floats]:
    """For each bar, the log odds that it opens a count, and that it opens a phrase."""
    count = settings.first_bar_weight * count_odds(
        evidence.activations, evidence.frames(beats.times)
    )
    phrase: Floats = np.full(len(count), _USUAL_ODDS)
    if output := evidence.beat_level(beats.times):
        count = count + settings.network_count_weight * output.first_bar
        count, phrase = output.over_repeats(count[:, None])[:, 0], output.section
    lengths = np.diff(bars, append=len(count))
    sums = np.add.reduceat([count * beats.audible, phrase], bars, axis=1, dtype=np.float64)
    return sums[0] / lengths, sums[1] / lengths


def find_entries(evidence: Evidence, downbeats: Floats) -> Floats:
    """From 0 to 1: a bar at which a cymbal crashes, or an instrument enters or stops."""
    spectrum = evidence.activations.spectrum
    if spectrum is None or len(downbeats) < _FEWEST_BARS:
        return np.zeros(len(downbeats))
    sounds = _bar_sounds(spectrum, with_next(downbeats * evidence.activations.fps / POOLING))
    return np.maximum(_level_changes(sounds), _crashes(sounds))


def _bar_sounds(spectrum: Floats, edges: Floats) -> Floats:
    """(bars, slices of a bar, regions of bands). `edges` are fractional rows of `spectrum`."""
    bars, blocks = len(edges) - 1, []
    cuts = np.interp(np.arange(bars * _SLICES + 1) / _SLICES, np.arange(bars + 1), edges)
    for start in range(0, bars * _SLICES, _BLOCK_BARS * _SLICES):
        block = cuts[start : start + _BLOCK_BARS * _SLICES + 1]
        first = min(int(block[0]), len(spectrum) - 1)
        rows = spectrum[first : int(block[-1]) + 1].astype(np.float32)
        rows = np.maximum(rows, rows.max() - _RANGE).reshape(len(rows), -1, _BANDS_PER_REGION)
        blocks.append(means_between(rows.mean(axis=2), block - first))
    return np.concatenate(blocks).reshape(bars, _SLICES, -1)


def _level_changes(sounds: Floats) -> Floats:
    """From 0 to 1: a bar at which some register gets clearly louder or quieter, and stays so."""
    regions = np.median(sounds, axis=1)
    index = np.arange(len(sounds))[:, None]
    before, after = (
        regions.take(index + steps, axis=0, mode="clip")
        for steps in (-np.arange(1, 4), np.arange(3))
    )
    # The gap between the three bars before and the three after, which chord changes seldom open.
    gap = np.maximum(after.min(axis=1) - before.max(axis=1), before.min(axis=1) - after.max(axis=1))
    change = np.maximum(gap, 0).sum(axis=1)
    change[:2] = change[-2:] = 0
    lead = change - np.maximum(np.roll(change, 1), np.roll(change, -1))
    return np.clip(lead / _CLEAR_ENTRY - _SMALLEST_ENTRY, 0, 1)


def _crashes(sounds: Floats) -> Floats:
    """From 0 to 1: a bar that opens with a wash of treble that the bars around it lack."""
    wash = sounds[:, : _SLICES // 2, -2:].mean(axis=(1, 2))
    padded = np.pad(wash, 2, constant_values=-np.inf)
    around = np.max([padded[shift : shift + len(wash)] for shift in (0, 1, 3, 4)], axis=0)
    return np.clip(wash - around - _SMALLEST_CRASH, 0, 1)
