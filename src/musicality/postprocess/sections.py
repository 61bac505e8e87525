"""A piece's sections as records: their times, letters, bars, loudness and names."""

from dataclasses import replace

import numpy as np

from musicality.arrays import Floats
from musicality.postprocess.constants import CERTAIN, TINY
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.form import find_form, match_letters
from musicality.postprocess.level import Beats
from musicality.postprocess.names import name_sections
from musicality.postprocess.passage import Passage
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Hints, Section
from musicality.rhythm.bars import bar_starts
from musicality.rhythm.sections import letter
from musicality.rhythm.tempo import nearest_beats, with_next


def find_sections(
    evidence: Evidence, passages: list[Passage], hints: Hints, settings: DecoderSettings
) -> list[Section]:
    """Find the sections, or describe the hinted ones, whose labels are kept."""
    beats = Beats.join([passage.beats for passage in passages])
    positions = np.concatenate([passage.bars.positions for passage in passages])
    sections = list(hints.sections) or _divide_passages(evidence, passages, settings)
    if not sections:
        return []
    edges = np.array([(section.start, section.end) for section in sections])
    spans = nearest_beats(np.append(beats.times, sections[-1].end + TINY), edges)
    if hints.sections:
        letters = map(letter, match_letters(evidence, beats.times, spans, settings))
        sections = [replace(s, label=s.label or a) for s, a in zip(sections, letters, strict=True)]
    sections = [
        replace(section, bars=int(np.sum(positions[first:stop] == 1)), loudness=loudness)
        for section, (first, stop), loudness in zip(
            sections, spans, _measure_loudness(evidence, edges), strict=True
        )
    ]
    names = name_sections(sections, settings, is_played=not beats.on_grid.any())
    return [replace(s, name=s.name or name) for s, name in zip(sections, names, strict=True)]


def _divide_passages(
    evidence: Evidence, passages: list[Passage], settings: DecoderSettings
) -> list[Section]:
    """Time each section of the form, from its first downbeat to the end of its last beat."""
    passages = [p for p in passages if len(p.beats.times) > 1 and p.bars.positions.any()]
    if not passages:
        return []
    beats = Beats.join([passage.beats for passage in passages])
    positions = np.concatenate([passage.bars.positions for passage in passages])
    counts = np.concatenate([passage.phrases.counts for passage in passages])
    odds = np.concatenate([passage.phrases.odds for passage in passages])
    ends = np.concatenate([with_next(passage.beats.times)[1:] for passage in passages])
    resumes = np.searchsorted(beats.times, [passage.beats.times[0] for passage in passages])
    odds[resumes[1:]] += CERTAIN
    bars = np.union1d(bar_starts(positions), resumes)
    starts, letters = find_form(evidence, beats.times, bars, odds[bars], settings)

    # A section is made of whole counts, so it moves to the nearest 1. The first has the pickup too.
    opening = np.union1d(resumes, np.flatnonzero(counts == 1))
    starts = opening[nearest_beats(opening, bars[starts])]
    lengths = np.diff(starts, append=len(ends))
    kept = lengths > 0
    kept[-1] &= len(kept) == 1 or lengths[-1] > passages[-1].bars.meters[-1]  # It is a last chord.
    sections, labels = [], dict[int, str]()
    members = np.split(np.arange(len(ends)), starts[kept])[1:]
    for own, number in zip(members, letters[kept], strict=True):
        audible = own[beats.audible[own]]
        if len(downbeats := beats.times[audible[positions[audible] == 1]]):
            following = beats.times[own[-1] + 1 :].min(initial=evidence.seconds)
            if downbeats[0] < (end := min(ends[audible[-1]], following)):
                label = labels.setdefault(number, letter(len(labels)))
                sections.append(Section(float(downbeats[0]), float(end), label))
    return sections


def _measure_loudness(evidence: Evidence, edges: Floats) -> list[float | None]:
    """Measure the mean power of each section, against that of all of them, in dB."""
    if not evidence.has_sound:
        return [None] * len(edges)
    rows = [evidence.registers[first : stop + 1] for first, stop in evidence.frames(edges)]
    sums = np.array([np.exp(part, dtype=np.float64).sum() for part in rows])
    lengths = np.array([max(1, len(part)) for part in rows])
    shares = sums / lengths / (sums.sum() / lengths.sum() or 1)
    return [round(float(value), 1) + 0.0 for value in 10 * np.log10(shares + TINY)]
