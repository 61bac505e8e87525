"""Activations to a `Rhythm`: passages, then beats, then bars over beats, then counts over bars."""

from collections.abc import Sequence

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.network.activations import Activations
from musicality.postprocess.anchors import anchored
from musicality.postprocess.bars import find_positions
from musicality.postprocess.beats import find_beats
from musicality.postprocess.confidence import confidence
from musicality.postprocess.counts import find_bar_places
from musicality.postprocess.passages import find_passages
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm import Hints, Rhythm
from musicality.rhythm.counts import bars_in_count, positions_from_counts
from musicality.rhythm.tempo import fit_tempo

_STEADY_SLACK = 1.03


def decode(
    activations: Activations,
    settings: DecoderSettings,
    limits: Limits | None = None,
    hints: Hints | None = None,
) -> Rhythm:
    limits, hints = limits or Limits(), hints or Hints()
    passages = _beats_by_passage(activations, settings, limits.bpm_range(hints))
    if hints.steady and passages and (bpm := fit_tempo(np.concatenate(passages))):
        narrow = (bpm / _STEADY_SLACK, bpm * _STEADY_SLACK)
        passages = _on_even_grid(_beats_by_passage(activations, settings, narrow))
    if not passages:
        return Rhythm(confidence=0.0)
    beats = np.concatenate(passages)
    downbeats = _nearest(beats, [*hints.downbeats, *hints.count_ones])
    count_ones = _nearest(beats, hints.count_ones)
    labels = [
        _label(activations, passage, settings, limits, hints, downbeats, count_ones)
        for passage in passages
    ]
    positions, counts = np.concatenate(labels, axis=1)
    return Rhythm(beats, positions, counts, confidence(activations, beats))


def _beats_by_passage(
    activations: Activations, settings: DecoderSettings, bpm_range: tuple[float, float]
) -> list[Floats]:
    found = (
        find_beats(activations, p, settings, bpm_range)
        for p in find_passages(activations, settings)
    )
    return [beats for beats in found if len(beats)]


def _on_even_grid(passages: list[Floats]) -> list[Floats]:
    beats = np.concatenate([np.zeros(0), *passages])
    if (bpm := fit_tempo(beats)) is None:
        return passages
    steps = np.maximum(np.round(np.diff(beats) * bpm / 60), 1)
    index = np.concatenate([[0], np.cumsum(steps)])
    grid = np.polyval(np.polyfit(index, beats, 1), index)
    pieces = np.split(grid, np.cumsum([len(passage) for passage in passages])[:-1])
    return [np.maximum(piece[piece > -0.02], 0) for piece in pieces if piece[-1] > -0.02]


def _nearest(beats: Floats, times: Sequence[float]) -> Floats:
    return np.array([beats[np.abs(beats - time).argmin()] for time in times])


def _label(
    activations: Activations,
    beats: Floats,
    settings: DecoderSettings,
    limits: Limits,
    hints: Hints,
    downbeats: Floats,
    count_ones: Floats,
) -> tuple[Ints, Ints]:
    """The positions and counts of one passage. `downbeats` and `count_ones` are hinted beats."""
    hinted, hinted_ones = (
        np.flatnonzero(np.isin(beats, times)) for times in (downbeats, count_ones)
    )
    if activations.group_size == 8 and activations.bar is None and hints.meter is None:
        counts, cycles = find_positions(activations, beats, settings, [8])
        if counts.any():
            counts = anchored(counts - 1, cycles, hinted_ones) + 1
            positions = anchored(positions_from_counts(counts) - 1, cycles // 2, hinted) + 1
            return positions, (counts - 1) // 4 * 4 + positions

    allowed = [hints.meter] if hints.meter else limits.meters
    positions, meters = find_positions(
        activations, beats, settings, allowed, short_bars=not hints.meter
    )
    if not positions.any():
        if not len(hinted):
            return positions, positions
        meters = np.full(len(beats), 4 if 4 in allowed else allowed[0])
        positions = (np.arange(len(beats)) - hinted[0]) % meters + 1
    positions = anchored(positions - 1, meters, hinted) + 1

    starts_bar = np.diff(positions, prepend=positions[0] + 1) <= 0
    bars, bar_of_beat = np.flatnonzero(starts_bar), np.cumsum(starts_bar) - 1
    cycles = bars_in_count(meters[bars])
    places = find_bar_places(activations, beats, bars, cycles, settings)
    places = anchored(places, cycles, bar_of_beat[hinted_ones])
    return positions, places[bar_of_beat] * meters + positions
