"""Jazz: a real solo or a generated one, over a rhythm section that plays its chords."""

import csv
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from musicality.arrays import Ints
from musicality.corpus.harmony import SOLOISTS, Form, Row, make_form, make_tune, swung
from musicality.corpus.midi import doubled
from musicality.corpus.score import (
    CRASH,
    DRUMS,
    HAT,
    KICK,
    OSCILLATOR,
    PEDAL_HAT,
    PIANO,
    RIDE,
    RIM,
    SNARE,
    Notes,
    Part,
    Random,
    Score,
    log_uniform,
    make_notes,
    warped,
)
from musicality.errors import MusicalityError

ROOTS = ("C", "Db", "D", "Eb", "E", "F", "Gb", "G", "Ab", "A", "Bb", "B")
# By the Weimar database's symbols: MMA's name of the chord, and its third, fifth and seventh.
_QUALITIES = {
    "m7b5": ("m7b5", (3, 6, 10)),
    "o": ("dim7", (3, 6, 9)),
    "-": ("m7", (3, 7, 10)),
    "sus": ("7sus", (5, 7, 10)),
    r"\+?7": ("7", (4, 7, 10)),
    "": ("M7", (4, 7, 11)),
}
_CHORD_TONES = dict(_QUALITIES.values())
# Eighths of the bar on which chords are struck. The last of a bar plays the next bar's chord.
_COMPING = ((0, 3), (0, 3), (0,), (0, 4), (1, 4), (3, 7), (7,), (0, 7), (2, 5), (1, 5), (0, 5), ())
_BALLAD_BPM = 90


@dataclass(frozen=True)
class LeadSheet:
    score: Score
    """The beats and bars, and the solo if there is one."""
    chords: list[tuple[int, str]]
    """For each beat, the root's pitch class and MMA's name of the chord."""
    bass: Ints
    """For each beat, the bassist's pitch; 0 is unknown."""

    @classmethod
    def of(cls, form: Form, score: Score, *, sevenths: bool, blues: bool) -> "LeadSheet":
        def chord(degree: int) -> tuple[int, str]:
            root, third, seventh = (form.pitch(degree + step) for step in (0, 2, 6))
            major = ("7" if seventh - root == 10 else "M7") if sevenths else ""
            minor = "m7" if sevenths else "m"
            return root % 12, "7" if blues else minor if third - root == 3 else major

        chords = [chord(degree) for bar in form.bars for degree in bar.degrees]
        return cls(score, chords, np.zeros(len(chords), np.int64))


def read_solo(random: Random, path: Path, seconds: float) -> LeadSheet:
    """Whole bars for about `seconds` of a solo in the Weimar Jazz Database, by its beats' table."""
    try:
        rows = list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))
        onsets = np.array([float(row["onset"]) for row in rows])
        positions = np.array([int(row["beat"]) for row in rows])
        bass = np.array([int(row["bass"] or 0) for row in rows])
        sections = np.array([f"{row['form']} {row['chorus_id']}" for row in rows])
        chords = _chords([row["chord"] for row in rows])
        solo = np.loadtxt(path.parents[1] / "solos" / path.name, str, delimiter="\t", skiprows=1)
        starts, lengths, pitches = solo[:, :3].astype(float).T
        decibels = np.array([float(level or "nan") for level in solo[:, 3]])
    except (OSError, KeyError, IndexError, TypeError, ValueError) as error:
        raise MusicalityError(f"{path}: not a table of the Weimar Jazz Database") from error
    bars = np.flatnonzero(positions == 1)
    if len(bars) < 5 or set(np.diff(bars)) not in ({3}, {4}, {5}):
        raise MusicalityError(f"{path}: not in 3, 4 or 5 throughout")
    # The beats were tapped, so they waver more than the band did.
    onsets[1:-1] = np.convolve(onsets, [0.25, 0.5, 0.25], "valid")
    index = np.arange(len(rows))
    opening = np.maximum.accumulate(index * np.append(False, sections[1:] != sections[:-1]))
    is_known = (opening > 0) & ~np.char.startswith(sections, "I")  # An I is a lead-in.
    phrase_bars = np.where(is_known, (index - opening) // (bars[1] - bars[0]), -1)

    first = random.choice(bars[onsets[bars] <= max(onsets[bars[0]], onsets[bars[-1]] - seconds)])
    stop = bars[min(onsets[bars].searchsorted(onsets[first] + seconds), len(bars) - 1)]
    edges, kept = onsets[first : stop + 1], slice(first, stop)
    forces = np.nan_to_num(0.75 * 10 ** ((decibels - np.nanmedian([*decibels, 70])) / 60), nan=0.75)
    in_beats = np.interp(np.stack([starts, starts + lengths]), edges, np.arange(len(edges)))
    notes = make_notes(map(tuple, np.vstack([in_beats, pitches, forces]).T))
    notes = notes[notes["end"] > notes["start"]]
    # Famous solos lean to horns and to quick tempi, and records have more pianos and ballads.
    player = PIANO if random.random() < 0.25 else int(random.choice(SOLOISTS))
    parts = [Part(player, notes, melody=True)] if len(notes) else []
    durations = np.diff(edges) * np.exp(random.uniform(-0.05, 0.4) * random.integers(2))
    score = Score(parts, durations, positions[kept], phrase_bars[kept], is_played=True)
    return LeadSheet(score, chords[kept], bass[kept])


def _chords(symbols: list[str]) -> list[tuple[int, str]]:
    """Where the table names no chord, the one before it holds."""
    chords = [(0, "7")]
    for symbol in symbols:
        if match := re.match(r"([A-G])([b#]?)(.*)", symbol):
            root = ROOTS.index(match[1]) + {"b": -1, "#": 1, "": 0}[match[2]]
            name = next(q[0] for start, q in _QUALITIES.items() if re.match(start, match[3]))
        chords.append((root % 12, name) if match else chords[-1])
    return chords[1:]


def swing(random: Random, seconds: float, *, bare: bool = False) -> Score:
    """A generated piece for a combo, which needs no data. A bare one is a drum machine's."""
    bpm, blues = log_uniform(random, 90 if bare else 60, 300), random.random() < 0.2
    meter = 4 if random.random() < 0.88 else 3
    form = make_form(random, meter, 1.4 * seconds * bpm / 60, blues=blues, splits=(0, 0.3, 0.7))
    solo = make_tune(random, form, 4 if bpm < 110 else 2, random.uniform(0.45, 0.97), 0.4)
    parts = [] if bare else [Part(int(random.choice(SOLOISTS)), swung(solo, bpm, 0.6), True)]
    score = form.score(parts, bpm, synthetic=bare)
    return with_combo(random, LeadSheet.of(form, score, sevenths=True, blues=blues))


def with_combo(random: Random, sheet: LeadSheet) -> Score:
    """A walking bass, a ride cymbal and loose chords. Ballads often have the bass in two."""
    score, bare = sheet.score, sheet.score.synthetic
    stride = not bare and score.meter == 4 and random.random() < 0.1
    in_two = stride or random.random() < (0.6 if score.bpm < _BALLAD_BPM else 0.15)
    bassist = OSCILLATOR if bare else PIANO if stride else 32
    parts = [
        Part(DRUMS, _time_keeping(random, score, 0 if bare else random.uniform(0, 0.45))),
        Part(bassist, _bass_line(random, sheet, in_two and score.meter == 4)),
        Part(int(random.choice([*[PIANO] * 5, 26, 26, 11, 16])), _comping(random, sheet, stride)),
    ][: 3 if bare or stride or random.random() < 0.88 else 2]
    hardness = random.uniform(0.7, 1.3) if random.random() < 0.9 else 0
    combo = replace(score, parts=parts).rewritten(lambda p: swung(p.notes, score.bpm, hardness))
    if not bare and score.bpm < _BALLAD_BPM and random.random() < 0.4:
        # The drummer of a ballad may go into double time, while the chords keep their pace.
        quick = swung(_time_keeping(random, doubled(score), 0.2), 2 * score.bpm)
        combo.parts[0] = Part(DRUMS, warped(quick, np.array([0, 2e4]), np.array([0, 1e4])))
    return replace(score, parts=[*combo.parts, *score.parts])


def _time_keeping(random: Random, score: Score, chatter: float) -> Notes:
    skips, backbeat = random.uniform(0.3, 1), random.uniform(0.9, 1.25)
    cymbal = int(random.choice([RIDE, RIDE, RIDE, 59, HAT, SNARE if chatter else HAT]))
    pedal, feathers = random.random() < 0.85, chatter and random.random() < 0.25
    hits: list[tuple[float, int, float]] = []
    for at, position in enumerate(score.positions.tolist()):
        weak = position % 2 == 0
        hits.append((at, cymbal, random.uniform(0.5, 0.75) * backbeat**weak))
        hits += [(at, PEDAL_HAT, 0.7)] * (weak and pedal) + [(at, KICK, 0.4)] * bool(feathers)
        if random.random() < (skips if weak else chatter / 2):
            hits.append((at + 0.5, cymbal, random.uniform(0.4, 0.7)))
        if random.random() < chatter:
            key = int(random.choice([SNARE, SNARE, KICK, RIM]))
            hits.append((at + random.choice([0, 0.5, 0.5, 0.5]), key, random.uniform(0.3, 0.9)))
        if at and position == 1 and score.phrase_bars[at] % 4 == 0 and random.random() < chatter:
            end = at - random.choice([0, 0.5])
            hits += [(end - back / 2, int(random.choice([SNARE, 45, 48])), 0.7) for back in (1, 2)]
            hits += [(end, CRASH, 0.7), (end, KICK, 0.9)]
    return make_notes((at, at + 0.2, key, force) for at, key, force in hits)


def _bass_line(random: Random, sheet: LeadSheet, in_two: bool) -> Notes:
    """The bassist's own notes. Else each chord's root, its other tones, and a step to the next."""
    skips, as_played, chords = random.uniform(0, 0.2), random.random() < 0.7, sheet.chords
    rows: list[Row] = []
    for at in range(0, len(chords), 1 + in_two):
        (root, name), following = chords[at], chords[min(at + 1 + in_two, len(chords) - 1)]
        if chords[at] != chords[at - 1] or sheet.score.positions[at] == 1:
            tone = root + random.choice([0] * 6 + [*_CHORD_TONES[name][:2]])
        elif following != chords[at] and not in_two and random.random() < 0.6:
            tone = following[0] + random.choice([-1, 1, 7])
        else:
            tone = root + (7 if in_two else random.choice([2, *_CHORD_TONES[name]]))
        near = np.clip(rows[-1][2] if rows else 38, 34, 46)
        pitch = sheet.bass[at] * as_played or near + (tone - near + 6) % 12 - 6
        rows.append((at, at + 0.95 + in_two, pitch, random.uniform(0.7, 0.95)))
        if random.random() < skips * (1 + 2 * in_two):
            rows.append((at + in_two + 0.5, at + in_two + 0.95, pitch + random.choice([0, 7]), 0.6))
    return make_notes(rows)


def _comping(random: Random, sheet: LeadSheet, stride: bool) -> Notes:
    strums, longest = random.random() < 0.18, random.choice([0.45, 0.9, 3])
    hits = [
        bar + eighth / 2
        for bar in np.flatnonzero(sheet.score.positions == 1).tolist()
        for loose in [_COMPING[random.integers(len(_COMPING))]]
        for eighth in ((0, 2, 4, 6) if strums else (2, 6) if stride else loose)
        if eighth < 2 * sheet.score.meter
    ]
    rows: list[Row] = []
    for at, room in zip(hits, np.diff(hits, append=np.inf).tolist(), strict=True):
        root, name = sheet.chords[min(int(at + 0.5), len(sheet.chords) - 1)]
        lowest, force = int(random.integers(50, 60)), random.uniform(0.5, 0.85)
        for tone in (*_CHORD_TONES[name], random.choice([0, 2, 2, 9])):
            pitch = lowest + (root + tone - lowest) % 12 + 12 * (random.random() < 0.25)
            rows.append((at, at + 0.9 * min(room, longest), pitch, force))
    return make_notes(rows)
