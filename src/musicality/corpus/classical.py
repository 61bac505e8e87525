"""Generated chamber and orchestral pieces."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from musicality.corpus.harmony import Bar, Form, Row, make_form, make_tune, modulated, voiced
from musicality.corpus.score import (
    Part,
    Random,
    Score,
    log_uniform,
    make_notes,
)

# The onsets within one beat, from the slowest to the busiest.
_DUPLE_CELLS = (
    (),
    (0,),
    (0,),
    (0.5,),
    (0, 0.75),
    (0, 0.5),
    (0, 0.5),
    (0, 0.5, 0.75),
    (0, 0.25, 0.5),
    (0.25, 0.5, 0.75),
    (0, 0.25, 0.5, 0.75),
    (0, 0.25, 0.5, 0.75),
)
_TRIPLE_CELLS = ((), (0,), (0,), (0, 2 / 3), (0, 2 / 3), (0, 0.5, 2 / 3), *[(0, 1 / 3, 2 / 3)] * 3)
_REGISTERS = (13, 8, 3, -6)  # Each voice's middle, in steps of the scale.
_ENSEMBLES = (
    (40, 40, 41, 42),
    (48, 48, 48, 48),
    (73, 68, 60, 70),
    (48, 71, 60, 43),
    (0, 0, 0, 0),
    (40, 0, 0, 0),
    (56, 48, 48, 45),
)
# What the four voices do, from the top.
_TEXTURES = (
    ("theme", "pulse", "pulse", "beats"),
    ("theme", "theme", "held", "held"),
    ("theme", "rest", "run", "bars"),
    ("theme", "after", "after", "bars"),
    ("theme", "answer", "rest", "pulse"),
    ("theme", "theme", "theme", "theme"),
    ("theme", "held", "held", "bars"),
    ("answer", "rest", "theme", "rest"),
    ("run", "bars", "bars", "bars"),
    ("run", "rest", "pulse", "beats"),
    ("held", "run", "answer", "beats"),
    ("pulse", "pulse", "theme", "theme"),
)


def chamber(random: Random, seconds: float) -> Score:
    """Classical textures: a tune over figuration, repeated chords or a second line."""
    bpm = log_uniform(random, 52, 165)
    meter = int(random.choice([4, 4, 4, 4, 3, 3, 3, 2]))
    form = make_form(random, meter, 1.4 * seconds * bpm / 60)
    finest = 3 if random.random() < 0.2 else 4 if bpm < 140 else 2
    inner: list[Row] = []
    bass: list[Row] = []
    for bar in form.bars:
        if bar.index == 0:
            division = int(random.choice([1, finest, finest if finest == 3 else 2]))
            figures = [[0, 2, 4], [0, 4, 7]] if division == 3 else [[0, 4, 2, 4], [0, 2, 4, 7]]
            figure = figures[random.integers(2)] if division > 1 and random.random() < 0.6 else None
            bass_step = random.choice([1, 1, meter, 2 if meter == 4 else meter, 1 / min(finest, 3)])
            bass_step = 0.5 if bass_step < 1 and finest != 3 else bass_step
        pulses = [(slot / division, 0.6 + 0.1 * (slot == 0)) for slot in range(meter * division)]
        if figure:
            for slot, (at, force) in enumerate(pulses):
                step = bar.degrees[int(at)] + figure[slot % len(figure)]
                inner.append(
                    (bar.start + at, bar.start + at + 1.2 / division, form.pitch(step), force)
                )
        else:
            inner += voiced(form, bar, pulses, [2, 4, 7], 1)
        for at in np.arange(0, meter - 0.01, bass_step):
            step = bar.degrees[int(at)] - 7 + (random.choice([0, 0, 1, 2, 4, 7]) if at else 0)
            bass.append((bar.start + at, bar.start + at + 0.9 * bass_step, form.pitch(step), 0.7))
    ensembles = [
        (0, 0, 0),
        (0, 0, 0),
        (40, 41, 42),
        (48, 48, 48),
        (73, 48, 43),
        (6, 6, 6),
        (68, 71, 70),
    ]
    top, middle, bottom = ensembles[random.integers(len(ensembles))]
    parts = [
        Part(top, make_tune(random, form, finest, random.uniform(0.35, 1), 0)),
        Part(middle, make_notes(inner)),
        Part(bottom, make_notes(bass)),
    ]
    if random.random() < 0.4:
        second = make_tune(random, form, finest, random.uniform(0.3, 0.8), 0)
        second["pitch"] -= 12
        parts[1] = Part(middle, second)
    return form.score(modulated(random, parts, form, random.choice([0, 0.3])), bpm)


@dataclass(frozen=True)
class _Figure:
    """One bar of one voice."""

    onsets: list[float]
    moves: list[int]
    """Each note's distance from the one before, in steps of the scale."""
    longest: float


def symphonic(random: Random, seconds: float) -> Score:
    bpm = log_uniform(random, 50, 175)
    meter = int(random.choice([4, 4, 4, 4, 4, 3, 3, 3, 2]))
    form = make_form(random, meter, 1.4 * seconds * bpm / 60)
    triple = bpm < 135 and random.random() < 0.15
    themes = [_motif(random, meter, bpm, triple) for _ in range(3)]
    voices: list[list[Row]] = [[] for _ in _REGISTERS]
    span = random.choice([2, 4, 4])
    for _, segment in groupby(form.bars, lambda bar: (bar.section, bar.index // span)):
        bars, force = list(segment), random.uniform(0.45, 0.95)
        figures = _accompaniments(random, meter, bpm, triple)
        pair = [themes[index] for index in random.integers(len(themes), size=2)]
        texture = _TEXTURES[random.integers(len(_TEXTURES))]
        for bar in bars:
            figures["theme"], figures["answer"] = pair[bar.index % 2], pair[1 - bar.index % 2]
            closes = bar.last and random.random() < 0.6
            for rows, role, register in zip(voices, texture, _REGISTERS, strict=True):
                rows += _played(form, bar, figures["bars" if closes else role], register, force)
    players = _ENSEMBLES[random.integers(len(_ENSEMBLES))]
    parts = [Part(player, make_notes(rows)) for player, rows in zip(players, voices, strict=True)]
    return form.score(modulated(random, parts, form, random.choice([0, 0.3])), bpm)


def _motif(random: Random, meter: int, bpm: float, triple: bool) -> _Figure:
    """Long notes lean towards the start of the bar, and short ones lead into the next."""
    cells = _TRIPLE_CELLS if triple else _DUPLE_CELLS[: 7 if bpm > 150 else None]
    busy = random.uniform(0.25, 0.75)
    onsets = {0.0}
    for beat in range(meter):
        lean = busy + 0.25 * (beat / (meter - 1) - 0.5) + random.normal(0, 0.22)
        onsets |= {beat + at for at in cells[int(np.clip(lean, 0, 0.99) * len(cells))]}
    moves = random.choice([-2, -1, -1, -1, 0, 1, 1, 1, 2, -3, 3], len(onsets)).tolist()
    return _Figure(sorted(onsets), moves, random.choice([0.45, 2, 2]))


def _accompaniments(random: Random, meter: int, bpm: float, triple: bool) -> dict[str, _Figure]:
    def even(division: int, moves: list[int], longest: float) -> _Figure:
        onsets = [slot / division for slot in range(meter * division)]
        return _Figure(onsets, np.resize(moves, len(onsets)).tolist(), longest)

    slow = 3 if triple else 2
    fast = slow if bpm > (75 if triple else 150) else 2 * slow
    turn = random.choice([-2, -1, -1, 1, 1, 2], fast * random.choice([1, 1, 2])).tolist()
    scale = [int(random.choice([-1, 1]))]
    after = [beat + 0.5 for beat in range(meter)] if bpm < 90 and not triple else range(1, meter)
    return {
        "rest": _Figure([], [], 0),
        "held": _Figure([0], [0], meter),
        "bars": _Figure([0], [0], 1),
        "after": _Figure(list(after), [0] * len(after), 0.5),
        "beats": even(1, random.choice([0, 0, 2, -2, 1, -1], meter).tolist(), 1),
        "pulse": even(int(random.choice([slow, slow, fast])), [0], 0.4),
        "run": even(fast, turn if random.random() < 0.7 else scale, 1),
    }


def _played(form: Form, bar: Bar, figure: _Figure, register: int, force: float) -> list[Row]:
    """Each bar starts from the chord, so a repeated figure makes a sequence."""
    chord_step = 2 * (_REGISTERS[::-1].index(register) % 3)
    step = register + (bar.degrees[0] + chord_step - register + 3) % 7 - 3
    rows = []
    ends = [*figure.onsets[1:], bar.length]
    for at, end, move in zip(figure.onsets, ends, figure.moves, strict=False):
        step += move if at else 0
        if abs(step - register) > 9:
            step -= 7 * int(np.sign(step - register))
        stress = 1.08 if at == 0 else 1 if at % 1 == 0 else 0.92
        stop = min(end, at + figure.longest) - 0.02
        rows.append((bar.start + at, bar.start + stop, form.pitch(step), force * stress))
    return rows
