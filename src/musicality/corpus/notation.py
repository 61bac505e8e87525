"""Written music: a passage of a score, at the beat that people would tap, given to new players.

A notation program's MIDI writes a pickup, and each half of a bar that a repeat splits, as a bar
of its own. One file may hold several movements.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

from musicality.arrays import Floats, Ints
from musicality.corpus import midi
from musicality.corpus.score import PIANO, VOICE, Part, Random, Score, join
from musicality.errors import MusicalityError

_TAPPED_BPMS = 44, 210
_TEMPO_SPREAD = 0.16  # Players differ from the marked tempo by about this share.
_SAME_TEMPO = 1.5  # A passage ends where the marked tempo changes by a greater factor.
_STRINGS = range(40, 44)
_SINGERS = (52, 68)  # Notation programs play a singer's staff on a choir or an oboe.
_SOLOISTS = (VOICE, VOICE, VOICE, 40, 40, 42, 68, 71, 73)
_KEYBOARDS = (*[PIANO] * 10, 6, 24, 46)


def read_passage(random: Random, path: Path) -> Score:
    """A random stretch in one meter and at about one tempo, with its pickup."""
    file = midi.load(path)
    edges, counts = _whole_bars(*midi.written_bars(file, path))
    lengths, seconds = np.diff(edges), np.diff(midi.seconds_at(file, edges, path))
    paces = np.log(median_filter(seconds, 3))  # A fermata is no change of tempo.
    bar = random.choice(len(seconds), p=seconds / seconds.sum())
    alike = (lengths == lengths[bar]) & (counts == counts[bar])
    alike &= np.abs(paces - paces[bar]) < np.log(_SAME_TEMPO)
    runs = np.cumsum(~alike)
    bars = np.flatnonzero(alike & (runs == runs[bar]))
    if len(bars) < 4:
        raise MusicalityError(f"{path}: the passage has under four bars in one meter")
    slower = np.exp(random.normal(0, _TEMPO_SPREAD))
    beats, meter = tapped_beats(counts[bar], slower * np.median(seconds[bars]))
    first, step = bars[0], lengths[bar] / beats
    before = np.append([0, 0], lengths)[first : first + 2]
    pickup = int(before[1] / step + 0.99) * (before[0] != before[1] < lengths[bar])
    index = np.arange(-pickup, beats * len(bars) + 1)
    ticks = edges[first] + step * index
    durations = slower * np.diff(midi.seconds_at(file, ticks.clip(0), path))
    durations[:pickup] = durations[pickup]
    positions = index[:-1] % meter + 1 if meter > 1 else np.zeros(len(durations), np.int64)
    parts = midi.read_parts(file, ticks)
    return Score(parts, durations, positions, np.full(len(positions), -1))


def _whole_bars(edges: Floats, counts: Ints) -> tuple[Floats, Ints]:
    """Join the two halves of each bar that a repeat sign splits."""
    lengths, kept = np.diff(edges), np.ones(len(edges), bool)
    counts = counts.copy()
    for bar in range(1, len(lengths) - 2):
        whole = lengths[bar] + lengths[bar + 1]
        if kept[bar] and whole == lengths[bar - 1] == lengths[bar + 2]:
            kept[bar + 1], counts[bar] = False, counts[bar - 1]
    return edges[kept], counts[kept[:-1]]


def tapped_beats(numerator: int, bar_seconds: float) -> tuple[int, int]:
    """How many beats people tap in a written bar, and the meter that they count them in.

    They take the written beat unless it is too slow or too quick. One in a bar has no meter.
    """
    is_compound = numerator > 3 and numerator % 3 == 0
    beats = numerator // 3 if is_compound else numerator
    slowest, quickest = (bpm * bar_seconds / 60 for bpm in _TAPPED_BPMS)
    if is_compound and beats < 0.85 * slowest:
        beats = numerator
    while beats < 0.85 * slowest or (beats < 1.2 * slowest and not is_compound):
        beats *= 2
    while beats > quickest and beats > 1:
        beats //= next(factor for factor in (2, 3, beats) if beats % factor == 0)
    return beats, next((m for m in (beats, 4, 6, 3) if m <= 7 and beats % m == 0), 0)


def rescored(random: Random, score: Score) -> Score:
    """In another key, and often for one keyboard, since the scores have no music for piano solo."""
    shift, dynamics = random.integers(-4, 5), random.uniform(0.4, 1)
    is_song = any(part.program == PIANO for part in score.parts)
    keyboard = int(random.choice(_KEYBOARDS)) if random.random() < 0.4 + 0.25 * is_song else None
    in_sections = random.random() < (0.85 if len(score.parts) > 5 else 0.25)
    has_singer, soloist = random.random() < 0.8, int(random.choice(_SOLOISTS))
    players: dict[tuple[int, int], list[Part]] = {}
    for number, part in enumerate(score.pitched_parts):
        is_sung = is_song and part.program in _SINGERS
        if is_sung and not has_singer:
            continue
        program = soloist if is_sung else part.program
        if keyboard is not None:
            program = keyboard
        elif is_song and program == PIANO and in_sections:
            program = 48
        elif program in _STRINGS and in_sections:
            program = int(random.choice([48, 48, 49, program]))
        desk = number if is_sung or part.program in _STRINGS else -1
        players.setdefault((program, desk if keyboard is None else -1), []).append(part)
    parts = []
    for (program, _), own in players.items():
        notes = join(part.notes for part in own)
        # A player strikes a note once, however many staves double it.
        notes = notes[np.unique(notes[["start", "pitch"]], return_index=True)[1]]
        notes["pitch"] = np.clip(notes["pitch"] + shift, 21, 108)
        notes["velocity"] = 0.65 * (notes["velocity"] / 0.65) ** dynamics
        parts.append(Part(program, notes, melody=is_song and program == soloist))
    return replace(score, parts=parts)
