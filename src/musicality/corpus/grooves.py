"""Generated pieces for bands, drum machines, metronomes, lone players and rappers."""

from dataclasses import replace

import numpy as np

from musicality.corpus.harmony import SOLOISTS, Hits, Row, make_form, make_tune, swung, voiced
from musicality.corpus.score import (
    CLAP,
    CLICK,
    CRASH,
    DRUMS,
    HAT,
    KICK,
    METRONOME,
    OPEN_HAT,
    OSCILLATOR,
    RAP,
    RIDE,
    RIM,
    SNARE,
    Part,
    Random,
    Score,
    join,
    log_uniform,
    make_notes,
)

_CHORD_PLAYERS = (0, 4, 16, 18, 24, 25, 27, 28, 29, 30, 48, 50, 61, 81, 89)
_FINGERED_BEATS = ((0.5, 1.5, 2.5, 3.5), (1, 3), (0, 1.5), (1, 2.5, 3.5), (0,), (0, 1, 2, 3))


def metronome(random: Random, seconds: float) -> Score:
    bpm = log_uniform(random, 42, 240)
    meter = int(random.choice([4, 4, 4, 4, 3, 3, 5, 2]))
    form = make_form(random, meter, seconds * bpm / 60 * random.uniform(0.1, 1))
    beats = range(len(form.bars) * meter)
    if random.random() < 0.6:  # The same beep, louder and higher on the 1.
        pitch, force = int(random.integers(69, 96)), random.uniform(0.3, 0.85)
        higher = pitch + int(random.choice([0, 3, 4, 5, 7, 7, 12, 12]))
        rows = (
            (at, at + 0.1, pitch, force) if at % meter else (at, at + 0.1, higher, 1)
            for at in beats
        )
        score = form.score([Part(METRONOME, make_notes(rows))], bpm, synthetic=True)
        return replace(score, phrase_bars=np.full(len(beats), -1))
    accent = int(random.choice([CLICK, CLICK, CLICK + 1]))
    key = int(random.choice([CLICK, CLICK, CLICK, KICK])) if accent == CLICK else CLICK
    accent = key if accent == CLICK else accent
    clicks = make_notes((at, at + 0.1, key if at % meter else accent, 0.9) for at in beats)
    score = form.score([Part(DRUMS, clicks)], bpm, synthetic=True)
    positions = score.positions * (accent != key)
    return replace(score, positions=positions, phrase_bars=np.full(len(positions), -1))


def groove(
    random: Random,
    seconds: float,
    meter: int,
    synthetic: bool,
    bpms: tuple[float, float] = (62, 195),
) -> Score:
    """Kick, snare and hats under a bass and chords, with new patterns in each section."""
    skank = random.random() < 0.2 and bpms[0] < 110
    bpm = log_uniform(random, bpms[0], min(110, bpms[1]) if skank else bpms[1])
    form = make_form(random, meter, 1.4 * seconds * bpm / 60)
    busy = random.choice([0, 0, 0.5]) if synthetic else random.uniform(0.3, 1.5)
    marks_sections, plain = random.random() < 0.6, synthetic and random.random() < 0.6
    drums: list[Row] = []
    bass: list[Row] = []
    chords: dict[int, list[Row]] = {}
    kit = _kit_pattern(random, meter, bpm, busy, skank)
    player = int(random.choice(_CHORD_PLAYERS))
    for bar in form.bars:
        if bar.index == 0:
            if random.random() < 0.5:
                kit = _kit_pattern(random, meter, bpm, busy, skank)
                player = int(random.choice(_CHORD_PLAYERS))
            low = [(0.0, 0.9)] + ([] if plain else _random_hits(random, meter, 0.2 + busy / 4))
            high = _chord_pattern(random, meter, skank, plain)
            register = int(random.choice([0, 7, 7]))
            if marks_sections:
                drums.append((bar.start, bar.start + 1, CRASH, 0.9))
        for key, hits in kit.items():
            drums += [(bar.start + at, bar.start + at + 0.2, key, force) for at, force in hits]
        if bar.last and marks_sections and not plain:
            fill = bar.start + meter - np.arange(1, random.choice([3, 5, 8])) / 4
            drums += [(at, at + 0.2, int(random.choice([SNARE, 45, 47, 50])), 0.8) for at in fill]
        bass += voiced(form, bar, low, [-7], random.choice([0.9, meter]) if plain else 1.5)
        voicing = [register, register + 2, register + 4]
        chords.setdefault(player, []).extend(voiced(form, bar, high, voicing, 0.3 if skank else 8))
    electronic = synthetic and random.random() < 0.85
    parts = [
        Part(DRUMS, make_notes(drums)),
        Part(OSCILLATOR if electronic else int(random.integers(32, 40)), make_notes(bass)),
        *(Part(OSCILLATOR if electronic else p, make_notes(rows)) for p, rows in chords.items()),
    ]
    if random.random() < (0.15 if synthetic else 0.85):
        tune = make_tune(random, form, 4 if bpm < 115 else 2, random.uniform(0.4, 0.9), 0.3)
        parts.append(Part(int(random.choice(SOLOISTS)), tune, melody=True))
    return form.score(parts, bpm, synthetic=synthetic)


def _kit_pattern(
    random: Random, meter: int, bpm: float, busy: float, skank: bool
) -> dict[int, Hits]:
    snares = list(range(1, meter, 2))
    if meter in (3, 5, 7) and random.random() < 0.5:
        snares = sorted({*snares[: random.integers(3)], meter - 1, *([1] if meter == 3 else [])})
    elif meter == 6 and random.random() < 0.7:
        snares = [3]
    kicks = [beat for beat in range(meter) if beat not in snares]
    kicks = [kicks, kicks, [0], list(range(meter))][random.integers(4)]
    if skank and random.random() < 0.4:
        kicks = snares  # Reggae's one drop.
    accent = random.choice([1, 0.8])
    division = random.choice([0, 1, 2, 2, 2, 2, 4 if bpm < 135 else 2])
    lean = random.uniform(0.65, 1.15)
    hats = [
        (slot / division, 0.6 * (lean if slot % division else 1))
        for slot in range(meter * division)
    ]
    snare = int(random.choice([SNARE, SNARE, SNARE, CLAP, RIM]))
    return {
        KICK: [(float(beat), accent if beat else 1.0) for beat in kicks]
        + _random_hits(random, meter, 0.15 * busy),
        snare: [(float(beat), 0.95) for beat in snares]
        + [(at, 0.45) for at, _ in _random_hits(random, meter, 0.1 * busy)],
        int(random.choice([HAT, HAT, HAT, HAT, RIDE, OPEN_HAT])): hats,
    }


def _chord_pattern(random: Random, meter: int, skank: bool, plain: bool) -> Hits:
    if skank:
        return [(beat + 0.5, 1.0) for beat in range(meter)]
    return [(0.0, 0.8)] + ([] if plain else _random_hits(random, meter, random.uniform(0, 0.9)))


def _random_hits(random: Random, meter: int, chance: float) -> Hits:
    """On any sixteenth but the first, and rather on eighths."""
    return [
        (slot / 4, random.uniform(0.6, 0.9))
        for slot in range(1, meter * 4)
        if random.random() < chance * (0.3 if slot % 2 else 1)
    ]


def compound(random: Random, seconds: float) -> Score:
    """6/8, 9/8 or 12/8: a broken chord on each beat, with or without drums.

    Some go on in 4/4 with the same eighth, so that the beat gets half as quick again.
    """
    bpm = log_uniform(random, 44, 105)
    meter = int(random.choice([2, 2, 2, 4, 4, 4, 3]))
    form = make_form(random, meter, 1.4 * seconds * bpm / 60)
    figure = [(0, 2, 4), (0, 2, 4), (0, 4, 7), (4, 2, 0), (0, 4, 2), (0, 4, 9)][random.integers(6)]
    weak, ring = random.uniform(0.55, 0.95), random.choice([0.3, 0.45, 1])
    register, cymbal = int(random.choice([0, 7])), int(random.choice([HAT, HAT, RIDE]))
    drums: list[Row] = []
    bass: list[Row] = []
    chords: list[Row] = []
    for bar in form.bars:
        bass += voiced(form, bar, [(0, 0.8)], [-7], meter)
        for at, degree in enumerate(bar.degrees, bar.start):
            drums.append((at, at + 0.2, SNARE if (at - bar.start) % 2 else KICK, 0.9))
            for eighth, step in enumerate(figure):
                start, force = at + eighth / 3, weak if eighth else 1
                chords.append((start, start + ring, form.pitch(register + degree + step), force))
                drums.append((start, start + 0.2, cymbal, 0.5 * force))
    synthetic = random.random() < 0.5
    player = OSCILLATOR if synthetic else int(random.choice([0, 0, 4, 24, 25, 27, 46]))
    tune = make_tune(random, form, 3, random.uniform(0.3, 0.7), 0)
    broken_chords = Part(player, make_notes(chords))
    chances = [
        (Part(DRUMS, make_notes(drums)), 0.55),
        (Part(OSCILLATOR if synthetic else 33, make_notes(bass)), 0.6),
        (broken_chords, 0.9),
        (Part(int(random.choice(SOLOISTS)), tune, melody=True), 0.4),
    ]
    parts = [part for part, chance in chances if random.random() < chance]
    score = form.score(parts or [broken_chords], bpm, synthetic=synthetic)
    if len(score.drums) and bpm > 55 and random.random() < 0.35:
        straight = groove(random, seconds, 4, synthetic, (1.5 * bpm, 1.5 * bpm))
        first = score.resequence(np.arange(len(score.durations) // (2 * meter) * meter))
        second = straight.resequence(np.arange(len(straight.durations) // 8 * 4))
        return first.followed_by(second) if random.random() < 0.6 else second.followed_by(first)
    return score


def arpeggios(random: Random, seconds: float) -> Score:
    """One guitarist who picks each chord in eighths, from its bass note, and lets it ring."""
    bpm, meter = log_uniform(random, 76, 156), int(random.choice([4, 4, 4, 4, 3]))
    form = make_form(random, meter, 1.4 * seconds * bpm / 60)
    strings = [-7, *random.choice([-3, 0, 2, 4, 7, 9], 2 * meter - 1)]
    if meter == 4 and random.random() < 0.5:
        strings[4:] = [random.choice([-7, -3]), *strings[1:4]]
    elif random.random() < 0.6:  # Up the strings, and down again.
        strings = sorted(strings[: meter + 1])
        strings += strings[-2:0:-1]
    ring, weak = random.choice([0.5, 1.5, 4]), random.uniform(0.7, 1)
    rows = [
        (bar.start + at, bar.start + min(at + ring, meter), pitch, 0.85 * weak ** (at % 1 > 0))
        for bar in form.bars
        for at, string in zip(np.arange(0, meter, 0.5), strings, strict=True)
        for pitch in [form.pitch(bar.degrees[int(at)] + string)]
    ]
    player = int(random.choice([24, 24, 25, 25, 25, 27, 0, OSCILLATOR]))
    return form.score([Part(player, make_notes(rows))], bpm, synthetic=player == OSCILLATOR)


def rapped(random: Random, seconds: float) -> Score:
    """Syllables on a grid, in lines of a bar, with no backing."""
    bpm = log_uniform(random, 72, 145)
    form = make_form(random, 4, 1.4 * seconds * bpm / 60)
    division = int(random.choice([1, 2, 2, 2, 4 if bpm < 105 else 2, 4 if bpm < 105 else 1]))
    density, weak = random.choice([1, random.uniform(0.7, 1)]), random.uniform(0.55, 1)
    breath = random.choice([0, 0.5, 1])
    rows = [
        (at, at + 0.9 / division, 52, weak if slot % division else 1)
        for bar in form.bars
        for slot in range(4 * division)
        if (at := bar.start + slot / division) < bar.start + 4 - breath * (bar.index % 2)
        and random.random() < density ** (1 if slot % division else 0.3)
    ]
    score = form.score([Part(RAP, make_notes(rows))], bpm, synthetic=random.random() < 0.6)
    unknown = np.full(len(score.positions), -1)
    return replace(score, positions=score.positions * (breath > 0), phrase_bars=unknown)


def blues(random: Random, seconds: float) -> Score:
    """One guitarist or pianist who sings, with a tapping foot at most."""
    bpm = log_uniform(random, 62, 170)
    form = make_form(random, 4, 1.4 * seconds * bpm / 60, blues=random.random() < 0.7)
    low: list[Row] = []
    high: list[Row] = []
    if random.random() < 0.2:  # One chord throughout.
        form = replace(form, bars=[replace(bar, degrees=(0,) * 4) for bar in form.bars])
    for bar in form.bars:
        if bar.index == 0:
            thumb = [(0.0, 0.85), (0.5, random.uniform(0.5, 0.9))][: random.integers(1, 3)]
            places = _FINGERED_BEATS[random.integers(len(_FINGERED_BEATS))]
            fingers: Hits = [(at, random.uniform(0.6, 1)) for at in places]
        for beat in range(4):
            steps = [-7, -2 if beat % 2 else -3] if len(thumb) > 1 else [-7 + 4 * (beat % 2)]
            low += voiced(form, bar, [(beat + at, f) for at, f in thumb], steps, 0.45)
        high += voiced(form, bar, fingers, [2, 4, 7], random.choice([0.4, 1.5]))
    licks = make_tune(random, form, 3, random.uniform(0.5, 0.95), 0.3)
    tune = make_tune(random, form, 3 if bpm < 110 else 2, random.uniform(0.4, 0.85), 0.5)
    hardness, player = random.choice([0, 0.8, 1, 1]), int(random.choice([0, 24, 25, 25, 26, 27]))
    # Two bars are sung, from about the bar line, and two answer them.
    entry = random.integers(-2, 2)
    answers, calls = licks[(licks["start"] - entry) % 16 > 9], (tune["start"] - entry) % 16 < 9
    parts = [
        Part(player, swung(make_notes(low), bpm, hardness)),
        Part(player, join([swung(make_notes(high), bpm, hardness), answers])),
        Part(22, tune[calls], melody=True),
    ]
    if random.random() < 0.4:
        key = int(random.choice([KICK, RIM, 41]))
        taps = make_notes((at, at + 0.2, key, 0.6) for at in range(4 * len(form.bars)))
        parts.append(Part(DRUMS, taps))
    return form.score(parts, bpm)
