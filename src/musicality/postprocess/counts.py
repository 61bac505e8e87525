"""Dancers' counts and the starts of phrases, decoded together over bars.

A state is how many bars of the phrase have gone by. The count follows from that, so it starts
again where a phrase does, and nowhere else.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Floats, Ints
from musicality.network.beat_features import means_between
from musicality.network.heads import POOLING
from musicality.postprocess.bars import Bars
from musicality.postprocess.constants import BAR_BEATS, CERTAIN, DYNAMIC_RANGE, PHRASE_BARS
from musicality.postprocess.evidence import Evidence, count_odds
from musicality.postprocess.hints import renumber
from musicality.postprocess.level import Beats
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import viterbi
from musicality.rhythm.bars import bar_starts
from musicality.rhythm.counts import bars_in_count, counts_from_bars
from musicality.rhythm.tempo import with_next

_LENGTH_COSTS = np.array([7, 2.5, 3, 0.7, 1.5, 1.2, 1.5, 0, 0.5, 1, 1.5, 0.3])
"""For a phrase of 1, 2, 3... bars: most have 8, or a multiple of 4."""
_STATES = len(_LENGTH_COSTS)  # After the last, a long phrase goes round its last four again.
_USUAL_ODDS = -3.0  # These are the log odds that an ordinary bar opens a phrase.
_ENTRY_BARS = 3  # An instrument that enters stays for at least this long.
_BANDS_PER_REGION = 8
_CLEAR_ENTRY = 2.0  # In log power, summed over the regions.
_SMALLEST_ENTRY = 0.25  # Less than this share of a clear entry or crash is only a change of chord.


@dataclass(frozen=True)
class Phrases:
    """One row for each beat."""

    counts: Ints
    odds: Floats
    """The log odds of a boundary before the beat's bar, against those of an ordinary bar."""


def find_counts(
    evidence: Evidence, beats: Beats, numbered: Bars, ones: Ints, settings: DecoderSettings
) -> Phrases:
    """Count the beats as a dancer does. `ones` are those that are hinted to be a count's 1."""
    positions, meters = numbered.positions, numbered.meters
    bars = bar_starts(positions)
    bar_of_beat = np.searchsorted(bars, np.arange(len(positions)), "right") - 1
    cycles = bars_in_count(meters[bars])
    entries = _find_entries(evidence, beats.times[bars])
    opens_count, opens_phrase = _ask_networks(evidence, beats, bars, settings)
    opens_count += settings.entry_weight * entries
    opens_count -= opens_count.mean()  # So that a path gains nothing by merely opening more counts.
    after_silence = CERTAIN * (np.add.reduceat(beats.after_silence, bars) > 0)
    odds = settings.network_phrase_weight * (opens_phrase - _USUAL_ODDS) + entries + after_silence
    opens_phrase += settings.entry_weight * entries + settings.section_bonus + after_silence
    first_whole_bar = int(len(bars) > 2 and bars[1] < bars[2] - bars[1])
    opens_count[first_whole_bar] += settings.opening_bonus

    gone_by = np.arange(_STATES)
    scores = opens_count[:, None] * (gone_by % cycles[:, None] == 0)
    scores[first_whole_bar + 1 :, 0] += opens_phrase[first_whole_bar + 1 :]
    transitions = np.full((len(bars), _STATES, _STATES), -np.inf)
    transitions[:, gone_by, np.append(gone_by[1:], _STATES - PHRASE_BARS)] = 0
    early = (gone_by + 1) % np.roll(cycles, 1)[:, None] > 0
    restart = settings.restart_cost * (1 - 0.9 * entries + np.pad(entries[:-1], (1, 0)))
    transitions[:, :, 0] = -_LENGTH_COSTS - early * restart[:, None]
    transitions[: first_whole_bar + 1, :, 0] = 0
    # No count can run on past a bar that ends early, or into another meter.
    breaks = np.append(False, positions[bars[1:] - 1] != meters[bars[1:]])
    breaks[1:] |= np.diff(meters[bars]) != 0
    transitions[breaks] = np.where(gone_by == 0, 0, -np.inf)
    path = viterbi(scores, transitions)[0]

    places = renumber(path % cycles, cycles, bar_of_beat[ones])
    for bar in range(1, len(bars)):
        places[bar] = 0 if breaks[bar] or not places[bar] else (places[bar - 1] + 1) % cycles[bar]
    counts = counts_from_bars(positions, meters, places[bar_of_beat])
    return Phrases(counts, (odds + 0.5 * (places == 0) * (1 + (path == 0)))[bar_of_beat])


def _ask_networks(
    evidence: Evidence, beats: Beats, bars: Ints, settings: DecoderSettings
) -> tuple[Floats, Floats]:
    """For each bar, give the log odds that it opens a count, and that it opens a phrase."""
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


def _find_entries(evidence: Evidence, downbeats: Floats) -> Floats:
    """From 0 to 1: a bar at which a cymbal crashes, or an instrument enters or stops."""
    if len(downbeats) < 2 * _ENTRY_BARS:
        return np.zeros(len(downbeats))
    edges = with_next(downbeats * evidence.fps / POOLING)
    slices = np.arange(len(downbeats) * BAR_BEATS + 1) / BAR_BEATS
    cuts = np.interp(slices, np.arange(len(edges)), edges)
    first = min(int(cuts[0]), len(evidence.spectrum) - 1)
    steps = slice(first, int(cuts[-1]) + 1)
    rows = evidence.spectrum[steps].astype(np.float32)
    np.maximum(rows, rows.max() - DYNAMIC_RANGE, out=rows)
    regions = rows.reshape(len(rows), -1, _BANDS_PER_REGION).mean(axis=2)
    sounds = means_between(regions, cuts - first).reshape(len(downbeats), BAR_BEATS, -1)
    signs = np.maximum(_measure_level_changes(sounds), _measure_crashes(sounds))
    return np.clip(signs - _SMALLEST_ENTRY, 0, 1)


def _measure_level_changes(sounds: Floats) -> Floats:
    """For each bar, measure how far some regions get louder or quieter there, and stay so.

    `sounds` is (bars, quarters of a bar, regions of bands) of log power.
    """
    regions = np.median(sounds, axis=1)
    index, steps = np.arange(len(sounds))[:, None], np.arange(_ENTRY_BARS)
    before, after = (regions.take(index + s, axis=0, mode="clip") for s in (-1 - steps, steps))
    # A change of chord seldom opens a gap between all the bars before and all those after.
    gap = np.maximum(after.min(axis=1) - before.max(axis=1), before.min(axis=1) - after.max(axis=1))
    change = np.maximum(gap, 0).sum(axis=1)
    change[:2] = change[-2:] = 0
    return (change - np.maximum(np.roll(change, 1), np.roll(change, -1))) / _CLEAR_ENTRY


def _measure_crashes(sounds: Floats) -> Floats:
    """For each bar, measure the treble in its first half against the two bars on each side."""
    wash = sounds[:, :2, -2:].mean(axis=(1, 2))
    around = sliding_window_view(np.pad(wash, 2, constant_values=-np.inf), 5)
    return wash - np.delete(around, 2, axis=1).max(axis=1)
