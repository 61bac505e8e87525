"""Playing a score in time and in a style: by machine, by a band, or with rubato."""

from dataclasses import dataclass, replace

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.corpus.rubato import TICKS, with_rubato
from musicality.corpus.score import (
    DRUMS,
    GUITARS,
    PIANO,
    RAP,
    VOICE,
    Part,
    Random,
    Score,
    join,
    log_uniform,
    wander,
)
from musicality.rhythm import Rhythm, Section
from musicality.rhythm.pauses import SILENCE_SECONDS
from musicality.rhythm.record import with_beats

_HORNS, _STRINGS = range(56, 72), range(40, 50)
_LONGEST_HELD_SECONDS = 4


@dataclass(frozen=True)
class Style:
    """The settings that are chances are from 0 to 1."""

    drumless: float = 0.22
    real_drummer: float = 0.22
    distorted: float = 0.1
    sung: float = 0.7
    """For the tune."""
    swung: float = 0.14
    """For a piece in straight eighths."""
    pushed: float = 0.08
    """For chords and tunes that come ahead of the bar line."""
    by_machine: float = 1.0
    """Scales the chance of exact timing."""
    rubato: float = 0.55
    """For a piece without drums."""
    looseness: float = 1.0
    drum_decibels: float = 1.0
    wash: bool = False
    """Open cymbals, a shouted voice and hard limiting, which leave little between the onsets."""
    orchestral: bool = False
    """Soft attacks, wide dynamics and a distant microphone."""
    worn: float = 0.06
    """Narrow, overdriven and crackling, as an old record is."""
    is_written: bool = False
    """MIDI files are notated scores, whose bar lines can be trusted and whose parts all matter."""


_LIVE = Style(
    drumless=0.15,
    real_drummer=0.45,
    distorted=0.02,
    pushed=0.3,
    by_machine=0,
    rubato=0.25,
    looseness=1.6,
    drum_decibels=-6,
    worn=0.25,
)
_CONCERT = Style(
    drumless=1, real_drummer=0, pushed=0, by_machine=0, rubato=0.8, looseness=1.4, orchestral=True
)
STYLES = {
    "varied": Style(),
    "loud": Style(drumless=0.02, distorted=0.65, by_machine=0.6, drum_decibels=-2, wash=True),
    "live": _LIVE,
    "jazz": replace(_LIVE, drumless=0.2, real_drummer=0.25, sung=0.15, swung=0, looseness=1.3),
    "acoustic": replace(_LIVE, drumless=0.65, distorted=0, rubato=0.05, looseness=2, worn=0.35),
    "club": Style(drumless=0, real_drummer=0, distorted=0, by_machine=3, swung=0),
    "ballroom": Style(drumless=0.04, real_drummer=0, distorted=0, drum_decibels=-3, swung=0),
    "concert": _CONCERT,
    "classical": replace(_CONCERT, rubato=0.92, is_written=True),
}


@dataclass(frozen=True)
class Performance:
    parts: list[Part]
    """With times in seconds."""
    rhythm: Rhythm
    seconds: float
    synthetic: bool
    audible: Ints
    """Which of the score's beats are in `rhythm`."""


def perform(random: Random, score: Score, style: Style) -> Performance:
    has_drums = len(score.drums) > 0
    exact = 0.9 if score.synthetic else style.by_machine * (0.3 if has_drums else 0.08)
    by_machine = random.random() < exact
    is_free = not (by_machine or has_drums or score.is_played) and random.random() < style.rubato
    durations = np.repeat(score.durations * _tempo_plan(random, score) / TICKS, TICKS)
    if is_free:
        score, change = with_rubato(random, score)
        durations *= np.exp(change)
    elif not (by_machine or score.is_played):
        durations *= np.repeat(_drift(random, score), TICKS)
    lead = random.choice([0, random.uniform(0, 0.5), random.uniform(0, 3)])
    times = lead + np.append(0, np.cumsum(durations))
    edges = times[::TICKS]
    looseness = 0 if by_machine else random.uniform(0.003, 0.013) * style.looseness
    parts = [
        _humanised(random, part, 0 if score.is_played and part.melody else looseness)
        for part in score.retimed(np.arange(len(times)) / TICKS, times)
    ]
    audible = np.flatnonzero(_audible(edges[:-1], 60 / score.bpm, parts))
    whole = Rhythm(edges[:-1], score.positions, score.counts, sections=_sections(score, edges))
    seconds = edges[-1] + random.uniform(0.1, 2)
    return Performance(parts, with_beats(whole, audible), seconds, score.synthetic, audible)


def _sections(score: Score, edges: Floats) -> list[Section]:
    if score.letters is None or not score.counts.any():
        return []
    opens = (score.phrase_bars == 0) & (score.positions == 1)
    opens[1:] |= score.letters[1:] != score.letters[:-1]
    starts = np.union1d(np.flatnonzero(opens), [0])
    return [
        Section(edges[first], edges[stop], str(name), int(np.sum(score.positions[first:stop] == 1)))
        for first, stop in zip(starts, [*starts[1:], len(opens)], strict=True)
        if (name := score.letters[first])
    ]


def _tempo_plan(random: Random, score: Score) -> Floats:
    """A factor on each beat's length: mostly one for all, sometimes a jump or a ramp."""
    length = len(score.durations)
    plan = np.full(length, np.exp(random.normal(0, 0.05)))
    if random.random() < (0.12 if score.synthetic else 0.02):
        progress = np.linspace(0, 1, length)
        shape = progress if random.random() < 0.5 else progress > random.uniform(0.3, 0.7)
        plan *= log_uniform(random, 0.68, 1.45) ** (shape - 0.5)
    return plan


def _drift(random: Random, score: Score) -> Floats:
    """A factor on each beat's length, as a band's beats vary in TapCorrect, JAAH and Hainsworth."""
    length, depth = len(score.durations), log_uniform(random, 0.003, 0.025)
    change = depth * (wander(random, length, 16) + 0.6 * wander(random, length, 4))
    change = change + 0.5 * depth * random.standard_normal(length)
    change += np.linspace(-1, 1, length) * random.normal(0, 0.015)
    if random.random() < 0.08:  # A ritardando, at the end or at a bar line.
        stop = random.choice([length, *np.flatnonzero(score.positions == 1)[2::4]])
        beats = min(stop, random.integers(4, 13))
        change[stop - beats : stop] += np.linspace(0, 1, beats) ** 2 * random.uniform(0.1, 0.6)
    change += (random.random(length) < 0.0005) * random.uniform(0.5, 1.1)  # Fermatas.
    return np.exp(change)


def _humanised(random: Random, part: Part, looseness: float) -> Part:
    notes = np.sort(part.notes, order=["start", "pitch"])
    if part.program == VOICE:
        looseness = random.uniform(0.012, 0.04)
    elif part.program == RAP:
        looseness *= 1.5
    elif part.program == DRUMS:
        looseness *= 0.6
    elif part.program in _STRINGS:
        looseness *= 2
    elif part.melody:
        looseness *= 1.8
    if looseness:
        new_chord = np.diff(notes["start"], prepend=-1) > 0.01
        chord = np.cumsum(new_chord) - 1
        shift = random.normal(0, looseness, chord[-1] + 1)[chord]
        shift += looseness * (0.5 * random.normal() + 0.4 * random.standard_normal(len(notes)))
        if (part.melody or part.program in _HORNS) and random.random() < 0.5:
            # A soloist drags and rushes across whole phrases, and is mostly behind the band.
            drag = 0.7 + wander(random, chord[-1] + 1, 6)
            shift += drag[chord] * min(0.05, looseness * random.uniform(1, 3))
        # A guitarist spreads each chord about its beat, and a pianist rolls a few.
        from_middle = np.arange(len(notes)) - np.flatnonzero(new_chord)[chord] + 0.5
        from_middle -= np.bincount(chord)[chord] / 2
        if part.program in GUITARS:
            shift += from_middle * random.uniform(0, 0.012)
        elif part.program == PIANO:
            shift += from_middle * (random.random(chord[-1] + 1) < 0.04)[chord] * 2 * looseness
            shift -= (notes["velocity"] - notes["velocity"].mean()) * random.uniform(0, 0.08)
        notes["start"] = np.maximum(notes["start"] + shift, 0)
        notes["end"] += shift
        swell = 0.08 * wander(random, len(notes), 24) + random.normal(0, 0.07, len(notes))
        notes["velocity"] *= np.exp(swell)
    notes["end"] = np.maximum(notes["end"], notes["start"] + 0.04)
    notes["velocity"] = np.clip(notes["velocity"], 0.05, 1)
    return replace(part, notes=np.sort(notes, order="start"))


def _audible(beats: Floats, beat_seconds: float, parts: list[Part]) -> Bools:
    """False for beats before the first note, after the last, and in long gaps between onsets."""
    onsets = np.sort(join(part.notes for part in parts)["start"])
    onsets = np.concatenate([[-1e9], onsets, [1e9]])
    following = np.searchsorted(onsets, beats)
    before, after = beats - onsets[following - 1], onsets[following] - beats
    # Slow music holds a note for a bar or so, and people tap on through it.
    longest = max(SILENCE_SECONDS, min(_LONGEST_HELD_SECONDS, 4.2 * beat_seconds))
    return (before + after < longest) | (np.minimum(before, after) < 0.07)
