"""Activations to a `Rhythm`: the recording is cut into pieces, and each is decoded as if alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from musicality.network.activations import Activations
from musicality.network.beat_network import BeatNetwork
from musicality.postprocess.confidence import describe_result, estimate_confidence
from musicality.postprocess.constants import SAME_TEMPO, TINY
from musicality.postprocess.constraints import Limits, complete_hints, constrain_pulse
from musicality.postprocess.doubts import MOST_DOUBTS, Weighed, find_doubts
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.hints import localise_hints
from musicality.postprocess.level import Beats, Candidate
from musicality.postprocess.passage import Passage, number_passages
from musicality.postprocess.pieces import Excerpt, find_cuts, split_recording
from musicality.postprocess.presence import find_presence
from musicality.postprocess.pulse import find_pulse, join_parts
from musicality.postprocess.sections import find_sections
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Doubt, Hints, Piece, Rhythm, Section
from musicality.rhythm.pauses import beat_ends
from musicality.rhythm.record import join_pieces, with_beats
from musicality.rhythm.tempo import BPM_LIMITS, nearest_beats


@dataclass(frozen=True)
class Decoded:
    """One piece's numbered beats, on the clock of its own evidence."""

    passages: list[Passage]
    candidates: list[Candidate]
    """The readings that were open, the chosen one first."""
    confidence: float


def decode(
    activations: Activations,
    settings: DecoderSettings,
    limits: Limits | None = None,
    hints: Hints | None = None,
    beat_network: BeatNetwork | None = None,
) -> Rhythm:
    """Find the rhythm of a recording.

    Args:
        activations: The frame network's output, or another network's curves.
        settings: The decoder's weights.
        limits: The tempi and meters to choose from.
        hints: What the user knows. An exact or steady tempo, or a loop, means one piece.
        beat_network: Judges levels, bars and phrases. Without it, the activations alone do.
    """
    evidence = Evidence(activations, beat_network, settings.beat_threshold)
    hints = complete_hints(hints or Hints(), evidence.seconds)
    is_one_grid = hints.exact_bpm or hints.steady or hints.loop
    cuts = [] if is_one_grid else find_cuts(evidence, settings)
    parts: list[Rhythm] = []
    doubts: list[Weighed] = []
    excerpts, taken = split_recording(evidence, cuts), -np.inf
    for excerpt in excerpts:
        own, offset = excerpt.evidence, excerpt.offset
        own_hints = localise_hints(hints, excerpt.start, excerpt.end, offset)
        decoded = decode_piece(own, own_hints, limits or Limits(), settings)
        passages = _trim_passages(decoded.passages, taken - offset, excerpt.end - offset)
        taken = excerpt.end
        if passages:
            sections = find_sections(own, passages, own_hints, settings)
            parts.append(_assemble_piece(excerpt, passages, sections, decoded.confidence))
            found = find_doubts(own, passages, decoded.candidates, own_hints, settings)
            doubts += _place_doubts(found, offset, parts[-1] if cuts else None)
            taken = (parts[-1].beats[-1] + parts[-1].pieces[0].end) / 2
    rhythm = join_pieces(parts)
    worst = [doubt for _, doubt in sorted(doubts, key=lambda pair: -pair[0])[:MOST_DOUBTS]]
    return rhythm.replace(doubts=worst, sections=_restore_hinted(rhythm.sections, hints.sections))


def decode_piece(
    evidence: Evidence, hints: Hints, limits: Limits, settings: DecoderSettings
) -> Decoded:
    """Find one piece's beats, bars and counts, and how far to trust them."""
    presence = find_presence(evidence, settings)
    if hints.exact_bpm or hints.loop or (hints.bpm and not presence.with_beat):
        # Whoever gives a tempo has heard a beat.
        presence = replace(presence, with_beat=presence.with_sound or presence.with_beat)

    def number(candidates: list[Candidate], hints: Hints, limits: Limits) -> Decoded:
        runs = join_parts(evidence, presence, candidates[0].parts)
        runs = [beats for beats in runs if beats.audible.any()]
        if not (passages := number_passages(evidence, runs, hints, limits.meters, settings)):
            return Decoded([], candidates, 0.0)
        cues = describe_result(evidence, passages, candidates, hints)
        return Decoded(passages, candidates, estimate_confidence(cues, settings))

    heard = find_pulse(evidence, presence, BPM_LIMITS, settings)
    allowed = constrain_pulse(evidence, presence, heard, hints, limits, settings)
    decoded = number(allowed, hints, limits)
    if (hints, limits) == (Hints(), Limits()) or not allowed[0].bpm * heard[0].bpm:
        return decoded
    # A constraint that keeps the pulse, at any level, can only add to what the music shows.
    octaves = np.log2(allowed[0].bpm / heard[0].bpm)
    if abs(octaves - round(octaves)) > SAME_TEMPO:
        return decoded
    free = constrain_pulse(evidence, presence, heard, Hints(), Limits(), settings)
    floor = number(free, Hints(), Limits()).confidence
    return replace(decoded, confidence=max(decoded.confidence, floor))


def _trim_passages(passages: list[Passage], start: float, end: float) -> list[Passage]:
    """Keep the beats from `start` to the bar line that is nearest `end`."""
    kept = []
    for passage in passages:
        times = passage.beats.times
        first, stop = np.searchsorted(times, [start, end])
        if 0 < stop < len(times) and len(ones := np.flatnonzero(passage.bars.positions == 1)):
            stop = ones[nearest_beats(times[ones], end)]
        if passage.beats.audible[first:stop].any():
            kept.append(passage if stop - first == len(times) else passage[first:stop])
    return kept


def _assemble_piece(
    excerpt: Excerpt, passages: list[Passage], sections: list[Section], confidence: float
) -> Rhythm:
    """Put one piece's audible beats and its sections in a record, on the recording's clock."""
    beats, offset = Beats.join([passage.beats for passage in passages]), excerpt.offset
    positions = np.concatenate([passage.bars.positions for passage in passages])
    counts = np.concatenate([passage.phrases.counts for passage in passages])
    rhythm = with_beats(Rhythm(beats.times + offset, positions, counts), beats.audible)
    first, last = rhythm.beats[[0, -1]].tolist()
    end = min(beat_ends(rhythm.beats)[-1], max(offset + excerpt.evidence.seconds, last + TINY))
    piece = Piece(min(first, excerpt.onset), float(end), rhythm.tempo, rhythm.meter, confidence)
    moved = [replace(s, start=s.start + offset, end=s.end + offset) for s in sections]
    return rhythm.replace(confidence=confidence, sections=moved, pieces=[piece])


def _place_doubts(doubts: list[Weighed], offset: float, piece: Rhythm | None) -> list[Weighed]:
    """Move doubts to the recording's clock. In one `piece` of several, their hints keep to it."""
    placed = []
    for weight, doubt in doubts:
        hints = localise_hints(doubt.hints, -np.inf, np.inf, -offset)
        if piece and hints.bpm:
            hints = Hints(piece_bpms=[(round(float(np.median(piece.beats))), hints.bpm)])
        if not (piece and hints.steady):  # That hint would make one piece of them all.
            placed.append(
                (weight, Doubt(doubt.start + offset, doubt.end + offset, doubt.kind, hints))
            )
    return placed


def _restore_hinted(found: Sequence[Section], hinted: Sequence[Section]) -> Sequence[Section]:
    """Keep a user's sections at exactly their times, and those where no beat was found too."""
    if not hinted or not found:
        return hinted or found
    starts = np.array([section.start for section in found])
    pairs = ((own, found[int(nearest_beats(starts, own.start))]) for own in hinted)
    return [
        replace(near, start=own.start, end=own.end) if np.isclose(near.start, own.start) else own
        for own, near in pairs
    ]
