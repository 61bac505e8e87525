"""Generated pieces that swing or shuffle."""

from dataclasses import replace

from musicality.corpus.harmony import make_form, make_tune
from musicality.corpus.patterns import SOLOISTS, Row, swung, voiced
from musicality.corpus.score import (
    DRUMS,
    HAT,
    KICK,
    OSCILLATOR,
    PEDAL_HAT,
    RIDE,
    SNARE,
    Part,
    Random,
    Score,
    log_uniform,
    make_notes,
)


def swing(random: Random, seconds: float, bare_chance: float = 0.2) -> Score:
    """A walking bass, ride cymbal, loose chords and a solo."""
    bpm = log_uniform(random, 90, 310)
    meter = 4 if random.random() < 0.92 else 3
    form = make_form(random, meter, 1.4 * seconds * bpm / 60, blues=random.random() < 0.25)
    bare = random.random() < bare_chance
    skips, chatter = random.uniform(0.5, 1), 0 if bare else random.uniform(0, 0.25)
    cymbal = int(random.choice([RIDE, RIDE, RIDE, 59, HAT]))
    in_two, strums = random.random() < 0.15 and meter == 4, random.random() < 0.2
    drums: list[Row] = []
    bass: list[Row] = []
    chords: list[Row] = []
    for bar in form.bars:
        direction = random.choice([-1, 1])
        for beat, degree in enumerate(bar.degrees):
            at = bar.start + beat
            changed = beat == 0 or degree != bar.degrees[beat - 1]
            step = degree % 5 - 7 if degree < 5 else degree - 14
            step += 0 if changed else direction * (beat + random.integers(2))
            if not (in_two and beat % 2):
                bass.append((at, at + 0.95 + in_two, form.pitch(step), random.uniform(0.75, 0.95)))
            drums.append((at, at + 0.2, cymbal, random.uniform(0.6, 0.8)))
            if beat % 2:
                drums.append((at, at + 0.2, PEDAL_HAT, 0.7))
                if random.random() < skips:
                    drums.append((at + 0.5, at + 0.7, cymbal, random.uniform(0.4, 0.6)))
            if random.random() < chatter:
                key = int(random.choice([SNARE, SNARE, KICK]))
                drums.append(
                    (at + random.choice([0, 0.5, 0.5]), at + 1, key, random.uniform(0.3, 0.8))
                )
        spots = range(0, meter * 2, 2) if strums else random.choice([0, 0, 1, 3, 3, 4, 5, 7, 7], 2)
        hits = [
            (spot / 2, random.uniform(0.5, 0.8)) for spot in sorted(set(spots)) if spot < 2 * meter
        ]
        chords += voiced(form, bar, hits, [2, 6, 8, 11], random.choice([0.45, 0.45, 0.9]))
    parts = [
        Part(DRUMS, make_notes(drums)),
        Part(OSCILLATOR if bare else 32, make_notes(bass)),
        Part(int(random.choice([0, 0, 0, 26, 11, 16])), make_notes(chords)),
    ]
    if not bare:
        tune = make_tune(random, form, 2, random.uniform(0.45, 0.97), random.uniform(0.1, 0.5))
        parts.append(Part(int(random.choice(SOLOISTS)), tune, melody=random.random() < 0.3))
    parts = [replace(part, notes=swung(part.notes, bpm)) for part in parts]
    return form.score(parts, bpm, synthetic=bare)


def shuffle(random: Random, seconds: float) -> Score:
    """Three to a beat, from a slow 12/8 blues to a boogie, with lines across the threes."""
    bpm = log_uniform(random, 48, 135)
    meter = int(random.choice([4, 4, 4, 4, 4, 2, 3]))
    form = make_form(random, meter, 1.4 * seconds * bpm / 60, blues=random.random() < 0.5)
    even, long_short = (0, 1, 2), (0, 2)
    cymbal_steps, chord_steps, bass_steps = (
        choices[random.integers(len(choices))]
        for choices in (
            [even, long_short],
            [even, even, long_short, (0,), (2,)],
            [long_short, (0,)],
        )
    )
    cymbal, weak = int(random.choice([HAT, HAT, RIDE])), random.uniform(0.7, 1)
    riff = [(0, 2, 4, 5), (0, 0, 4, 4), (0, 4, 7, 4)][random.integers(3)]
    drums: list[Row] = []
    bass: list[Row] = []
    chords: list[Row] = []
    for bar in form.bars:
        for beat, degree in enumerate(bar.degrees):
            at = bar.start + beat
            drums.append((at, at + 0.2, SNARE if beat % 2 else KICK, 0.85))
            drums += [(at + s / 3, at + 1, cymbal, 0.6 * (weak if s else 1)) for s in cymbal_steps]
            if beat % 2 and random.random() < 0.4:
                drums.append((at + 2 / 3, at + 1, KICK, 0.6))
            pitch = form.pitch(degree - 7 + riff[beat])
            bass += [
                (at + s / 3, at + (0.95 if s or len(bass_steps) == 1 else 0.6), pitch, 0.8)
                for s in bass_steps
            ]
        hits = [(b + s / 3, 0.7 * (weak if s else 1)) for b in range(meter) for s in chord_steps]
        chords += voiced(form, bar, hits, [2, 4, 7], 1)
    tune = make_tune(
        random, form, 6 if bpm < 70 else 3, random.uniform(0.35, 0.9), random.uniform(0, 0.4)
    )
    parts = [
        Part(DRUMS, make_notes(drums)),
        Part(int(random.choice([0, 24, 32, 32, 33])), make_notes(bass)),
        Part(int(random.choice([0, 0, 16, 24, 25, 26, 27])), make_notes(chords)),
        Part(int(random.choice(SOLOISTS)), tune, melody=random.random() < 0.6),
    ]
    return form.score(parts, bpm)
