"""Dancers' counts and section starts, decoded together over the bars of one passage.

A state is how many bars of the section have gone by. The count follows from that, so it starts
again where a section does, and nowhere else.
"""

from dataclasses import replace

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.network.heads import POOLING
from musicality.postprocess import structure
from musicality.postprocess.anchors import anchored
from musicality.postprocess.passage import Passage, Song
from musicality.postprocess.presence import frames_of
from musicality.postprocess.viterbi import best_path
from musicality.rhythm.bars import bar_starts
from musicality.rhythm.counts import bars_in_count, counts_from_bars
from musicality.rhythm.tempo import with_next

_FLOOR = 0.03  # A probability: no one bar can rule a count out.
_FEWEST_BARS = 6  # To hear an entry in.
_STATES = 12  # After the last, a long section goes round its last four again.
_LENGTH_COSTS = np.array([7, 2.5, 3, 0.7, 1.5, 1.2, 1.5, 0, 0.5, 1, 1.5, 0.3])
"""For a section of 1, 2, 3... bars: most have 8, or a multiple of 4."""
_UNHEARD_SECTION = -3.0  # Log odds, where there is no network over beats to ask.
_CERTAIN = 1e3


def find_counts(song: Song, passage: Passage, ones: Ints) -> Passage:
    """With counts and section starts. `ones` are the beats that are hinted to be a count's 1."""
    bars = bar_starts(passage.positions)
    bar_of_beat = np.searchsorted(bars, np.arange(len(passage.beats)), "right") - 1
    cycles = bars_in_count(passage.meters[bars])
    entries = _entries(song, passage, bars)
    opens_count = _count_evidence(song, passage, bars) + song.settings.entry_weight * entries
    opens_count -= opens_count.mean()  # So that a path gains nothing by merely opening more counts.
    opens_section = _section_evidence(song, passage, bars, entries)
    first_whole_bar = int(len(bars) > 2 and bars[1] < bars[2] - bars[1])
    opens_count[first_whole_bar] += song.settings.opening_bonus

    gone_by = np.arange(_STATES)
    evidence = opens_count[:, None] * (gone_by % cycles[:, None] == 0)
    evidence[first_whole_bar + 1 :, 0] += opens_section[first_whole_bar + 1 :]
    transitions = np.full((len(bars), _STATES, _STATES), -np.inf)
    transitions[:, gone_by, np.append(gone_by[1:], _STATES - 4)] = 0
    early = (gone_by + 1) % np.roll(cycles, 1)[:, None] > 0
    restart = song.settings.restart_cost * (1 - 0.9 * entries + np.append(0, entries[:-1]))
    transitions[:, :, 0] = -_LENGTH_COSTS - early * restart[:, None]
    transitions[: first_whole_bar + 1, :, 0] = 0
    # No count can run on past a bar that ends early, or into another meter.
    breaks = np.append(False, passage.positions[bars[1:] - 1] != passage.meters[bars[1:]])
    breaks[1:] |= np.diff(passage.meters[bars]) != 0
    transitions[breaks] = np.where(gone_by == 0, 0, -np.inf)
    path = best_path(evidence, transitions)

    places = anchored(path % cycles, cycles, bar_of_beat[ones])
    for bar in range(1, len(bars)):
        places[bar] = 0 if breaks[bar] or not places[bar] else (places[bar - 1] + 1) % cycles[bar]
    counts = counts_from_bars(passage.positions, passage.meters, places[bar_of_beat])
    restarted = (places == 0) & ((np.roll(places, 1) + 1) % np.roll(cycles, 1) > 0)
    opening = restarted | _moved_to_ones(path == 0, places)
    opening[: first_whole_bar + 1] = False
    # A last chord is no section.
    opening[-1] &= len(passage.beats) - bars[-1] >= passage.meters[-1]
    opening[first_whole_bar] = True
    return replace(passage, counts=counts, section_starts=bars[opening])


def _moved_to_ones(opening: Bools, places: Ints) -> Bools:
    """Where a hint has shifted the count, each section starts with the count that it fell in."""
    moved = np.zeros(len(opening), bool)
    moved[np.maximum(np.flatnonzero(opening) - places[opening], 0)] = True
    return moved


def _count_evidence(song: Song, passage: Passage, bars: Ints) -> Floats:
    """For each bar, the log odds that it opens a count."""
    activations, settings = song.activations, song.settings
    odds: Floats = np.zeros((len(passage.beats), 1))
    if activations.first_bar is not None:
        probs = activations.first_bar.take(frames_of(activations, passage.beats), mode="clip")
        odds[:, 0] += settings.first_bar_weight * np.log((probs + _FLOOR) / (1 + _FLOOR - probs))
    if passage.opinion:
        odds[:, 0] += settings.second_count_weight * passage.opinion.first_bar
        odds = passage.opinion.over_repeats(odds)
    return _by_bar(odds[:, 0] * passage.heard, bars)


def _section_evidence(song: Song, passage: Passage, bars: Ints, entries: Floats) -> Floats:
    """For each bar, the log odds that it opens a section."""
    odds = np.full(len(bars), _UNHEARD_SECTION)
    if passage.opinion:
        odds = _by_bar(passage.opinion.section, bars)
    odds += _CERTAIN * (np.add.reduceat(passage.returns, bars) > 0)
    return odds + song.settings.section_bonus + song.settings.entry_weight * entries


def _entries(song: Song, passage: Passage, bars: Ints) -> Floats:
    """From 0 to 1: a bar at which a cymbal crashes, or an instrument enters or stops."""
    spectrum = song.activations.spectrum
    if spectrum is None or len(bars) < _FEWEST_BARS:
        return np.zeros(len(bars))
    starts = passage.beats[bars] * song.activations.fps / POOLING
    sounds = structure.bar_sounds(spectrum, with_next(starts))
    return np.maximum(structure.entries(sounds), structure.crashes(sounds))


def _by_bar(values: Floats, bars: Ints) -> Floats:
    return np.add.reduceat(values.astype(np.float64), bars) / np.diff(bars, append=len(values))
