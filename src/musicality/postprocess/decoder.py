"""Activations to a `Rhythm`: beats, then bars over beats, then counts and sections over bars."""

import numpy as np

from musicality.arrays import Bools, Ints
from musicality.network.activations import Activations
from musicality.network.beat_network import BeatNetwork
from musicality.postprocess.bars import Bars, find_bars
from musicality.postprocess.confidence import confidence, find_doubts
from musicality.postprocess.counts import find_counts
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.form import find_form
from musicality.postprocess.hints import anchored, one_times
from musicality.postprocess.level import Beats, Candidate
from musicality.postprocess.passage import Passage
from musicality.postprocess.pulse import PulseFinder
from musicality.postprocess.sections import describe_sections
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm import Hints, Rhythm
from musicality.rhythm.record import with_beats
from musicality.rhythm.tempo import nearest_beats

_USUAL_METER = 4


def decode(
    activations: Activations,
    settings: DecoderSettings,
    limits: Limits | None = None,
    hints: Hints | None = None,
    beat_network: BeatNetwork | None = None,
) -> Rhythm:
    evidence, hints = Evidence(activations, beat_network), hints or Hints()
    passages, readings = find_passages(evidence, settings, limits or Limits(), hints)
    if not passages:
        return Rhythm(confidence=0.0, sections=hints.sections)
    beats = Beats.join([passage.beats for passage in passages])
    rhythm = Rhythm(
        beats.times,
        np.concatenate([passage.bars.positions for passage in passages]),
        np.concatenate([passage.counts for passage in passages]),
        confidence(evidence, passages, readings, hints),
        doubts=find_doubts(evidence, passages, readings, hints),
        sections=describe_sections(evidence, passages, hints),
    )
    return with_beats(rhythm, beats.audible)


def find_passages(
    evidence: Evidence, settings: DecoderSettings, limits: Limits, hints: Hints
) -> tuple[list[Passage], list[list[Candidate]]]:
    """The numbered beats; and for each song in the recording, its readings, the best first."""
    runs, readings = PulseFinder.of(evidence, settings, limits, hints).find()
    every = np.concatenate([np.zeros(0), *(beats.times for beats in runs)])

    def hinted(beats: Beats, times: list[float]) -> Bools:
        return np.isin(beats.times, every[nearest_beats(every, times)])

    passages = []
    allowed = [hints.meter] if hints.meter else limits.meters
    for beats in runs:
        ones = np.flatnonzero(hinted(beats, one_times(hints)))
        downbeats = np.union1d(np.flatnonzero(hinted(beats, [*hints.downbeats])), ones)
        bars = find_bars(evidence, beats, allowed, settings.bars, irregular=not hints.meter)
        if len(downbeats):
            positions, meters = bars.positions, bars.meters
            if not positions.any():
                meters = meters + (_USUAL_METER if _USUAL_METER in allowed else allowed[0])
                positions = (np.arange(len(positions)) - downbeats[0]) % meters + 1
            bars = Bars(anchored(positions - 1, meters, downbeats) + 1, meters)
        passages.append(_with_form(evidence, beats, bars, ones, settings))
    return passages, readings


def _with_form(
    evidence: Evidence, beats: Beats, bars: Bars, ones: Ints, settings: DecoderSettings
) -> Passage:
    if not bars.positions.any() or len(beats.times) < 2:
        return Passage(beats, bars, bars.positions, ones[:0], ones[:0])
    phrases = find_counts(evidence, beats, bars, ones, settings.counts)
    sections, letters = find_form(
        evidence.activations, beats.times, phrases.bar_starts, phrases.odds, settings.form
    )
    # A section is made of whole counts, so it moves to the nearest 1. The first has the pickup too.
    opening = np.union1d(0, np.flatnonzero(phrases.counts == 1))
    moved = opening[nearest_beats(opening, phrases.bar_starts[sections])]
    kept = np.diff(moved, append=len(beats.times)) > 0
    kept[-1] &= len(kept) == 1 or len(beats.times) - moved[-1] > bars.meters[-1]  # A last chord.
    return Passage(beats, bars, phrases.counts, moved[kept], letters[kept])
