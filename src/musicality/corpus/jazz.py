"""Generated jazz and blues, in which the loudest player is seldom on the beat."""

from dataclasses import replace

import numpy as np

from musicality.corpus.harmony import (
    SOLOISTS,
    Bar,
    Form,
    Hits,
    Row,
    make_form,
    make_tune,
    modulated,
    swung,
    voiced,
)
from musicality.corpus.score import (
    CRASH,
    DRUMS,
    HAT,
    KICK,
    OSCILLATOR,
    PEDAL_HAT,
    RIDE,
    RIM,
    SNARE,
    Notes,
    Part,
    Random,
    Score,
    home_beats,
    join,
    log_uniform,
    make_notes,
)

# Eighths of the bar on which chords are struck. The last of a bar plays the next bar's chord.
_COMPING = ((0, 3), (0, 3), (0,), (0, 4), (1, 4), (3, 7), (7,), (0, 7), (2, 5), (1, 5), (0, 5), ())
_BALLAD_BPM = 90


def swing(random: Random, seconds: float, bare_chance: float = 0.1) -> Score:
    """A walking bass, ride cymbal, loose chords and a solo. Ballads have the bass in two."""
    bare = random.random() < bare_chance
    ballad = not bare and random.random() < 0.18
    bpm = log_uniform(random, *((52, _BALLAD_BPM) if ballad else (_BALLAD_BPM, 300)))
    meter = 4 if random.random() < 0.88 else 3
    form = make_form(
        random, meter, 1.4 * seconds * bpm / 60, blues=random.random() < 0.2, splits=(0, 0.3, 0.7)
    )
    stride = not bare and meter == 4 and random.random() < 0.12
    in_two = meter == 4 and (stride or random.random() < (0.6 if ballad else 0.15))
    chord_player = int(random.choice([0, 0, 0, 0, 26, 11, 16]))
    parts = [
        Part(DRUMS, _time_keeping(random, form, 0 if bare else random.uniform(0, 0.4))),
        Part(OSCILLATOR if bare else 0 if stride else 32, _walking_bass(random, form, in_two)),
        Part(chord_player, _comping(random, form, stride)),
    ]
    if not bare and not stride and random.random() < 0.15:
        parts.pop()
    hardness = random.uniform(0.7, 1.3)
    parts = [replace(part, notes=swung(part.notes, bpm, hardness)) for part in parts]
    if not bare:
        solo = _solo(random, form, bpm)
        parts.append(Part(int(random.choice(SOLOISTS)), solo, melody=random.random() < 0.3))
        parts = modulated(random, parts, form, random.choice([0, 0.3, 0.7]))
    return form.score(parts, bpm, synthetic=bare)


def _time_keeping(random: Random, form: Form, chatter: float) -> Notes:
    skips, backbeat = random.uniform(0.3, 1), random.uniform(0.9, 1.25)
    cymbal = int(random.choice([RIDE, RIDE, RIDE, 59, HAT, SNARE if chatter else HAT]))
    pedal, feathers = random.random() < 0.85, chatter and random.random() < 0.25
    hits: list[tuple[float, int, float]] = []
    for bar in form.bars:
        for beat in range(bar.length):
            at, weak = bar.start + beat, beat % 2
            hits.append((at, cymbal, random.uniform(0.5, 0.75) * backbeat**weak))
            hits += [(at, PEDAL_HAT, 0.7)] * (weak and pedal) + [(at, KICK, 0.4)] * bool(feathers)
            if random.random() < (skips if weak else chatter / 2):
                hits.append((at + 0.5, cymbal, random.uniform(0.4, 0.7)))
            if random.random() < chatter:
                key = int(random.choice([SNARE, SNARE, KICK, RIM]))
                hits.append((at + random.choice([0, 0.5, 0.5, 0.5]), key, random.uniform(0.3, 0.9)))
        if bar.index % 4 == 3 and random.random() < 2 * chatter:
            end = bar.start + bar.length - random.choice([0, 0.5])
            hits += [(end - back / 2, int(random.choice([SNARE, 45, 48])), 0.7) for back in (1, 2)]
            hits += [(end, CRASH, 0.7), (end, KICK, 0.9)]
    return make_notes((at, at + 0.2, key, force) for at, key, force in hits)


def _walking_bass(random: Random, form: Form, in_two: bool) -> Notes:
    """Each chord's root, then steps, and often a semitone's approach to the next root."""
    degrees = [degree for bar in form.bars for degree in bar.degrees]
    opens = [beat == 0 for bar in form.bars for beat in range(bar.length)]
    roots = [degree - (7 if degree < 5 else 14) for degree in degrees]
    skips, step, direction = random.uniform(0, 0.2), 0, 1
    rows: list[Row] = []
    for at in range(0, len(degrees), 1 + in_two):
        following = min(at + 1 + in_two, len(degrees) - 1)
        if opens[at] or degrees[at] != degrees[at - 1]:
            step = roots[at] + random.choice([0] * 5 + [2, 4, 7])
            direction = random.choice([-1, 1])
        else:
            step += direction * (3 if in_two else int(random.integers(1, 3)))
        pitch = form.pitch(step)
        if degrees[following] != degrees[at] and not in_two and random.random() < 0.5:
            pitch = form.pitch(roots[following]) + random.choice([-1, 1])
        rows.append((at, at + 0.95 + in_two, pitch, random.uniform(0.7, 0.95)))
        if random.random() < skips * (1 + 2 * in_two):
            rows.append((at + in_two + 0.5, at + in_two + 0.95, pitch + random.choice([0, 7]), 0.6))
    return make_notes(rows)


def _comping(random: Random, form: Form, stride: bool) -> Notes:
    strums, longest = random.random() < 0.18, random.choice([0.45, 0.9, 3])
    rows: list[Row] = []
    for bar, following in zip(form.bars, [*form.bars[1:], form.bars[0]], strict=True):
        loose = _COMPING[random.integers(len(_COMPING))]
        eighths = (0, 2, 4, 6) if strums else (2, 6) if stride else loose
        hits = [(e / 2, random.uniform(0.5, 0.85)) for e in eighths if e < 2 * bar.length]
        ahead = replace(bar, degrees=(*bar.degrees[1:], following.degrees[0]))
        voicing = [2, 6, 8, int(random.choice([11, 12]))]
        for index, hit in enumerate(hits):
            room = hits[index + 1][0] - hit[0] if index + 1 < len(hits) else longest
            rows += _struck(form, ahead if hit[0] % 1 else bar, hit, voicing, min(room, longest))
    return make_notes(rows)


def _struck(
    form: Form, bar: Bar, hit: tuple[float, float], steps: list[int], beats: float
) -> list[Row]:
    start, degree = bar.start + hit[0], bar.degrees[int(hit[0])]
    return [(start, start + 0.9 * beats, form.pitch(degree + step), hit[1]) for step in steps]


def _solo(random: Random, form: Form, bpm: float) -> Notes:
    """Eighths that swing less than the drummer's, with bars of triplets, of runs and of rest."""
    density, push = random.uniform(0.45, 0.97), random.uniform(0.1, 0.6)
    eighths = swung(make_tune(random, form, 2, density, push), bpm, random.uniform(0.2, 1))
    runs = 6 if bpm < 75 else 4 if bpm < 170 else 3
    lines = [eighths, *(make_tune(random, form, n, density, push) for n in (3, runs)), eighths[:0]]
    shares = random.dirichlet([6, 1, 2, 1])
    chosen = np.repeat(random.choice(4, len(form.bars), p=shares), form.bars[0].length)
    return join(
        line[chosen.take(home_beats(line), mode="clip") == index]
        for index, line in enumerate(lines)
    )


def blues(random: Random, seconds: float) -> Score:
    """One guitarist or pianist who sings, with a tapping foot at most."""
    bpm = log_uniform(random, 62, 170)
    form = make_form(random, 4, 1.4 * seconds * bpm / 60, blues=random.random() < 0.7)
    low: list[Row] = []
    high: list[Row] = []
    for bar in form.bars:
        if bar.index == 0:
            thumb, fingers = _picking(random)
        for beat in range(4):
            steps = [-7, -2 if beat % 2 else -3] if len(thumb) > 1 else [-7 + 4 * (beat % 2)]
            low += voiced(form, bar, [(beat + at, f) for at, f in thumb], steps, 0.45)
        high += voiced(form, bar, fingers, [2, 4, 7], random.choice([0.4, 1.5]))
    licks = make_tune(random, form, 3, random.uniform(0.5, 0.95), 0.3)
    tune = make_tune(random, form, 3 if bpm < 110 else 2, random.uniform(0.4, 0.85), 0.5)
    hardness, player = random.choice([0, 0.8, 1, 1]), int(random.choice([0, 24, 25, 25, 26, 27]))
    # Two bars are sung, and two answer them.
    parts = [
        Part(player, swung(make_notes(low), bpm, hardness)),
        Part(
            player, join([swung(make_notes(high), bpm, hardness), licks[licks["start"] % 16 > 9]])
        ),
        Part(22, tune[tune["start"] % 16 < 9], melody=True),
    ]
    if random.random() < 0.4:
        key = int(random.choice([KICK, RIM, 41]))
        taps = make_notes((at, at + 0.2, key, 0.6) for at in range(4 * len(form.bars)))
        parts.append(Part(DRUMS, taps))
    return form.score(parts, bpm)


def _picking(random: Random) -> tuple[Hits, Hits]:
    """The thumb's hits in each beat, and the fingers' in the bar."""
    thumb = [(0.0, 0.85), (0.5, random.uniform(0.5, 0.9))][: random.integers(1, 3)]
    places = ([0.5, 1.5, 2.5, 3.5], [1, 3], [0, 1.5], [1, 2.5, 3.5], [0], [0, 1, 2, 3])
    return thumb, [(at, random.uniform(0.6, 1)) for at in places[random.integers(len(places))]]
