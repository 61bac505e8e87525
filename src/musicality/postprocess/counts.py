"""Dancers' counts: which bars of one passage open a count."""

import numpy as np

from musicality.activations import Activations
from musicality.arrays import Floats, Ints
from musicality.heads import POOLING
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import best_path

_SPECTRUM_RANGE = 12.0  # Log power, about 50 dB.


def bars_in_count(meters: Ints) -> Ints:
    """Four bars of 2, two of 3 or 4; a longer bar is a count of its own."""
    return np.select([meters == 2, meters <= 4], [4, 2], 1)


def find_bar_places(
    activations: Activations, beats: Floats, bars: Ints, cycles: Ints, settings: DecoderSettings
) -> Ints:
    """For each bar, how many came before it in its count.

    `bars` is the index of each bar's first beat, and `cycles` its `bars_in_count`.
    """
    novelty: Floats = np.zeros(len(bars))
    opens = np.zeros(len(bars))
    if activations.spectrum is not None:
        novelty = _novelty(activations.spectrum, beats[bars] * activations.fps / POOLING)
    if activations.first_bar is not None:
        probs = activations.first_bar.take((beats * activations.fps).astype(np.int64), mode="clip")
        mean = np.add.reduceat(probs, bars) / np.diff(bars, append=len(beats))
        opens = np.log((mean + 0.03) / (1.03 - mean))
    opens += settings.novelty_weight * novelty
    opens[0] += 0.01  # With nothing else to go by, count from the start.

    places = np.arange(cycles.max())
    evidence = np.where(places < cycles[:, None], opens[:, None] * (places == 0), -np.inf)
    transitions = np.full((len(bars), len(places), len(places)), -np.inf)
    transitions[:, places[:-1], places[1:]] = 0
    complete = places + 1 >= np.roll(cycles, 1)[:, None]
    restart = np.minimum(novelty - settings.restart_cost, -1)
    transitions[:, :, 0] = np.where(complete, 0, restart[:, None])
    # A bar that opens a count early must not also collect the reward of the one it displaces.
    evidence -= (opens / cycles)[:, None]
    return best_path(evidence, transitions)


def _novelty(spectrum: Floats, starts: Floats) -> Floats:
    """How much more each bar departs from the bars before it than its neighbours do; 0 to 4."""
    if len(starts) < 6:
        return np.zeros(len(starts))
    edges = np.round(np.append(starts, 2 * starts[-1] - starts[-2])).astype(np.int64)
    edges = np.minimum(edges, len(spectrum) - 1)
    spans = zip(edges[:-1], np.maximum(edges[1:], edges[:-1] + 1), strict=True)
    bars = np.array([spectrum[a:b].astype(np.float32).mean(axis=0) for a, b in spans])
    bars = np.maximum(bars, bars.max() - _SPECTRUM_RANGE)
    index = np.arange(len(bars))[:, None]

    def distance(offsets: Ints, others: Ints) -> Floats:
        """From each bar at `offsets` to the most alike at `others`, averaged."""
        near, far = (bars.take(index + steps, axis=0, mode="clip") for steps in (offsets, others))
        return np.abs(near[:, :, None] - far[:, None]).mean(axis=3).min(axis=2).mean(axis=1)

    before, after = -np.arange(1, 5), np.arange(4)
    change = np.minimum(distance(after[:2], before), distance(before[:2], after))
    change[:2] = change[-2:] = np.median(change)
    excess = change - np.maximum(np.roll(change, 1), np.roll(change, -1))
    return np.clip(excess / (0.5 * np.median(change) + 0.05), 0, 4)
