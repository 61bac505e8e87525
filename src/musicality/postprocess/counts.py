"""Dancers' counts: which bars of one passage open a count."""

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.network.activations import Activations
from musicality.network.heads import POOLING
from musicality.postprocess import structure
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import best_path

_FEWEST_BARS = 6


def find_bar_places(
    activations: Activations, beats: Floats, bars: Ints, cycles: Ints, settings: DecoderSettings
) -> Ints:
    """For each bar, how many came before it in its count.

    `bars` is the index of each bar's first beat, and `cycles` its `bars_in_count`.
    """
    opens: Floats = np.zeros(len(bars))
    if activations.first_bar is not None:
        probs = activations.first_bar.take((beats * activations.fps).astype(np.int64), mode="clip")
        mean = np.add.reduceat(probs, bars) / np.diff(bars, append=len(beats))
        opens = np.log((mean + 0.03) / (1.03 - mean))
    entries = np.zeros(len(bars))
    if activations.spectrum is not None and len(bars) >= _FEWEST_BARS:
        starts = beats[bars] * activations.fps / POOLING
        edges = np.append(starts, 2 * starts[-1] - starts[-2])
        for block in np.array_split(np.arange(len(bars)), -(-len(bars) // structure.BLOCK_BARS)):
            sounds = structure.bar_sounds(activations.spectrum, edges[block[0] : block[-1] + 2])
            likeness = structure.bar_likeness(sounds)
            crashes = structure.crashes(sounds)
            # A crash makes its bar unlike the rest, so the repeats seem to start a bar later.
            openings = structure.openings(likeness) * (1 - np.append(0, crashes[:-1]))
            opens[block] += settings.novelty_weight * openings
            opens[block] += settings.repetition_weight * structure.over_repeats(
                likeness, opens[block]
            )
            entries[block] = np.maximum(structure.entries(sounds), crashes)
    opens += settings.entry_weight * entries
    opens -= opens.mean()  # So that a path gains nothing by merely opening more counts.
    first_whole_bar = int(len(bars) > 2 and bars[1] < bars[2] - bars[1])
    opens[first_whole_bar] += settings.opening_bonus

    places = np.arange(cycles.max())
    evidence = np.where(places < cycles[:, None], opens[:, None] * (places == 0), -np.inf)
    transitions = np.full((len(bars), len(places), len(places)), -np.inf)
    transitions[:, places[:-1], places[1:]] = 0
    complete = places + 1 >= np.roll(cycles, 1)[:, None]
    # A restart is likely at an entry, and unlikely one bar into the section that it began.
    restart = settings.restart_cost * (1 - 0.9 * entries + np.append(0, entries[:-1]))
    transitions[:, :, 0] = np.where(complete, 0, -restart[:, None])
    return best_path(evidence, transitions)
