"""Activations to a `Rhythm`: beats, then bars over beats, then counts and sections over bars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.network.activations import Activations
from musicality.network.beat_network import BeatNetwork
from musicality.postprocess.anchors import anchored, one_times
from musicality.postprocess.bars import find_positions
from musicality.postprocess.confidence import confidence
from musicality.postprocess.counts import find_counts
from musicality.postprocess.doubts import find_doubts
from musicality.postprocess.passage import Passage, Song
from musicality.postprocess.pulse import find_passages
from musicality.postprocess.rivals import Rivals
from musicality.postprocess.sections import describe_sections
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm import Hints, Rhythm
from musicality.rhythm.counts import count_length, counts_from_bars, positions_from_counts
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
    song = Song(activations, settings, limits or Limits(), hints or Hints(), beat_network)
    if not (passages := find_passages(song)):
        return Rhythm(confidence=0.0, sections=song.hints.sections)
    beats = np.concatenate([passage.beats for passage in passages])
    ones = one_times(song.hints)
    hinted = [_nearest(beats, times) for times in ([*song.hints.downbeats, *ones], ones)]
    passages = [
        _numbered(song, passage, *(np.flatnonzero(np.isin(passage.beats, h)) for h in hinted))
        for passage in passages
    ]
    heard: Bools = np.concatenate([passage.heard for passage in passages])
    rivals = [Rivals.of(song, passage) for passage in passages if len(passage.beats) > 1]
    rhythm = Rhythm(
        beats,
        np.concatenate([passage.positions for passage in passages]),
        np.concatenate([passage.counts for passage in passages]),
        confidence(rivals),
        doubts=find_doubts(song, rivals),
        sections=describe_sections(song, passages),
    )
    return with_beats(rhythm, heard)


def _nearest(beats: Floats, times: Sequence[float]) -> Floats:
    return beats[nearest_beats(beats, times)]


def _numbered(song: Song, passage: Passage, downbeats: Ints, ones: Ints) -> Passage:
    """`downbeats` and `ones` are the beats that are hinted to open a bar and a count."""
    activations, hints = song.activations, song.hints
    passage = replace(passage, opinion=song.opinion(passage.beats))
    in_eights = activations.group_size == count_length(_USUAL_METER) and activations.bar is None
    if in_eights and not hints.meter and (counted := _from_eights(song, passage, downbeats, ones)):
        return counted

    allowed = [hints.meter] if hints.meter else song.limits.meters
    passage = find_positions(song, passage, allowed, short_bars=not hints.meter)
    positions, meters = passage.positions, passage.meters
    if not positions.any():
        if not len(downbeats):
            return replace(passage, counts=positions)
        meters = np.full_like(positions, _USUAL_METER if _USUAL_METER in allowed else allowed[0])
        positions = (np.arange(len(positions)) - downbeats[0]) % meters + 1
    obeyed = anchored(positions - 1, meters, downbeats) + 1
    if len(downbeats):
        passage = replace(passage, bar_evidence=None)  # The user has settled it.
    return find_counts(song, replace(passage, positions=obeyed, meters=meters), ones)


def _from_eights(song: Song, passage: Passage, downbeats: Ints, ones: Ints) -> Passage | None:
    """For a model that was trained to count to 8, and knows bars only through that."""
    eights = find_positions(song, replace(passage, opinion=None), [song.activations.group_size])
    if not eights.positions.any():
        return None
    counts = anchored(eights.positions - 1, eights.meters, ones) + 1
    meters = np.full_like(counts, _USUAL_METER)
    positions = anchored(positions_from_counts(counts) - 1, meters, downbeats) + 1
    counts = counts_from_bars(positions, meters, (counts - 1) // meters)
    passage = replace(passage, positions=positions, meters=meters)
    sectioned = find_counts(song, passage, np.flatnonzero(counts == 1))
    return replace(sectioned, counts=counts)
