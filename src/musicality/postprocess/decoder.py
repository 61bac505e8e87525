"""Activations to a `Rhythm`: the recording is cut into pieces, and each is decoded as if alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from musicality.network.activations import Activations
from musicality.network.beat_network import BeatNetwork
from musicality.postprocess.confidence import describe_result, estimate_confidence, is_phase_given
from musicality.postprocess.constants import SAME_TEMPO, TINY
from musicality.postprocess.constraints import Limits, complete_hints, constrain_pulse
from musicality.postprocess.doubts import MOST_DOUBTS, Weighed, find_doubts
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.hints import localise_hints
from musicality.postprocess.level import Beats, Candidate
from musicality.postprocess.passage import Passage, number_passages
from musicality.postprocess.pieces import Excerpt, find_cuts, match_beats, split_recording
from musicality.postprocess.presence import Presence, find_presence
from musicality.postprocess.pulse import find_pulse, join_parts
from musicality.postprocess.sections import find_sections
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Doubt, Hints, Piece, Rhythm, Section
from musicality.rhythm.pauses import beat_ends
from musicality.rhythm.record import join_pieces, with_beats
from musicality.rhythm.tempo import BPM_LIMITS, nearest_beats


@dataclass(frozen=True)
class Pulse:
    """One piece's readings, on the clock of its own evidence. In each list the best is first."""

    evidence: Evidence
    hints: Hints
    presence: Presence
    heard: list[Candidate]
    allowed: list[Candidate]
    """Those that the hints and limits leave."""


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
    hints, limits = complete_hints(hints or Hints(), evidence.seconds), limits or Limits()
    is_one_grid = hints.exact_bpm or hints.steady or hints.loop
    excerpts = split_recording(evidence, [] if is_one_grid else find_cuts(evidence, settings))
    pulses = [
        hear_piece(e.evidence, localise_hints(hints, e.start, e.end, e.offset), limits, settings)
        for e in excerpts
    ]
    # A user's beat outranks the neighbours'.
    choices = [p.allowed[:1] if is_phase_given(p.hints) else p.allowed for p in pulses]
    parts, doubts, taken = list[Rhythm](), list[Weighed](), -np.inf
    for excerpt, pulse, best in zip(excerpts, pulses, match_beats(excerpts, choices), strict=True):
        own, offset = pulse.evidence, excerpt.offset
        allowed = sorted(pulse.allowed, key=lambda candidate: candidate is not best)
        passages, confidence = number_piece(replace(pulse, allowed=allowed), limits, settings)
        passages = _trim_passages(passages, taken - offset, excerpt.end - offset)
        taken = excerpt.end
        if passages:
            sections = find_sections(own, passages, pulse.hints, settings)
            parts.append(_assemble_piece(excerpt, passages, sections, confidence))
            found = find_doubts(own, passages, allowed, pulse.hints, settings)
            doubts += _place_doubts(found, offset, parts[-1] if len(excerpts) > 1 else None)
            taken = (parts[-1].beats[-1] + parts[-1].pieces[0].end) / 2
    rhythm = join_pieces(parts)
    worst = [doubt for _, doubt in sorted(doubts, key=lambda pair: -pair[0])[:MOST_DOUBTS]]
    return rhythm.replace(doubts=worst, sections=_restore_hinted(rhythm.sections, hints.sections))


def hear_piece(
    evidence: Evidence, hints: Hints, limits: Limits, settings: DecoderSettings
) -> Pulse:
    """Find one piece's pulse, first as it is heard and then under the constraints."""
    presence = find_presence(evidence, settings)
    if hints.exact_bpm or hints.loop or (hints.bpm and not presence.with_beat):
        # Whoever gives a tempo has heard a beat.
        presence = replace(presence, with_beat=presence.with_sound or presence.with_beat)
    heard = find_pulse(evidence, presence, BPM_LIMITS, settings)
    allowed = constrain_pulse(evidence, presence, heard, hints, limits, settings)
    return Pulse(evidence, hints, presence, heard, allowed)


def number_piece(
    pulse: Pulse, limits: Limits, settings: DecoderSettings
) -> tuple[list[Passage], float]:
    """Give the best allowed reading its bars and counts, and say how far to trust the result."""
    evidence, hints, presence = pulse.evidence, pulse.hints, pulse.presence
    runs = join_parts(evidence, presence, pulse.allowed[0].parts)
    if not (passages := number_passages(evidence, runs, hints, limits.meters, settings)):
        return [], 0.0
    confidence = estimate_confidence(describe_result(evidence, passages, hints), settings)
    # A constraint that keeps the pulse, at any level, can only add to what the music shows.
    octaves = np.log2((pulse.allowed[0].bpm + TINY) / (pulse.heard[0].bpm + TINY))
    if (hints, limits) != (Hints(), Limits()) and abs(octaves - round(octaves)) < SAME_TEMPO:
        free = constrain_pulse(evidence, presence, pulse.heard, Hints(), Limits(), settings)
        unhinted = replace(pulse, hints=Hints(), allowed=free)
        confidence = max(confidence, number_piece(unhinted, Limits(), settings)[1])
    return passages, confidence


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
            start, end = doubt.start + offset, doubt.end + offset
            placed.append((weight, Doubt(start, end, doubt.kind, hints)))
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
