"""A passage: beats that are counted through without a stop, with their bars and counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from musicality.arrays import Ints
from musicality.postprocess.bars import Bars, find_bars
from musicality.postprocess.constants import BAR_BEATS, WINDOW_BEATS
from musicality.postprocess.counts import Phrases, find_counts
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.hints import list_count_ones, renumber
from musicality.postprocess.level import Beats
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Hints
from musicality.rhythm.bars import prevailing_meter
from musicality.rhythm.tempo import nearest_beats


@dataclass(frozen=True)
class Passage:
    beats: Beats
    bars: Bars
    phrases: Phrases

    def __getitem__(self, chosen: slice) -> "Passage":
        bars = Bars(*(column[chosen] for column in vars(self.bars).values()))
        phrases = Phrases(self.phrases.counts[chosen], self.phrases.odds[chosen])
        return Passage(self.beats[chosen], bars, phrases)

    @cached_property
    def odd_bars(self) -> list[Ints]:
        """Each run of audible bars that are not as long as most, by their first beats."""
        ones = np.flatnonzero(self.bars.positions == 1)
        is_odd = np.diff(ones) != prevailing_meter(self.bars.positions)
        odd = ones[:-1][is_odd & self.beats.audible[ones[1:] - 1]]
        return np.split(odd, np.flatnonzero(np.diff(odd) > WINDOW_BEATS) + 1) if len(odd) else []


def number_passages(
    evidence: Evidence,
    runs: list[Beats],
    hints: Hints,
    meters: Sequence[int],
    settings: DecoderSettings,
) -> list[Passage]:
    """Give each run of beats its bars and counts, obeying the hinted meter and 1s."""
    every = np.concatenate([np.zeros(0), *(beats.times for beats in runs)])
    meters, passages = [hints.meter] if hints.meter else meters, []
    meters = [meter for meter in meters if not hints.loop or len(every) % meter == 0]
    for beats in runs:
        ones, downbeats = (
            np.flatnonzero(np.isin(beats.times, every[nearest_beats(every, times)]))
            for times in (list_count_ones(hints), [*list_count_ones(hints), *hints.downbeats])
        )
        bars = find_bars(evidence, beats, meters, settings, irregular=not hints.meter)
        if len(downbeats):
            positions, lengths = bars.positions, bars.meters
            if hints.loop or not positions.any():  # Then every bar has one length.
                usual = BAR_BEATS if BAR_BEATS in meters else meters[0]
                lengths = np.full_like(lengths, np.bincount(lengths).argmax() or usual)
                positions = (np.arange(len(positions)) - downbeats[0]) % lengths + 1
            bars = Bars.settled(renumber(positions - 1, lengths, downbeats) + 1, lengths)
        phrases = Phrases(bars.positions, np.zeros(len(beats.times)))
        if bars.positions.any() and len(beats.times) > 1:
            phrases = find_counts(evidence, beats, bars, ones, settings)
        passages.append(Passage(beats, bars, phrases))
    return passages
