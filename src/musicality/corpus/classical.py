"""Generated pieces in classical textures."""

import numpy as np

from musicality.corpus.harmony import make_form, make_tune
from musicality.corpus.patterns import Row, voiced
from musicality.corpus.score import (
    Part,
    Random,
    Score,
    log_uniform,
    make_notes,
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
    return form.score(parts, bpm)
