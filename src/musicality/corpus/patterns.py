"""What the generated styles share: rhythms within a bar, chords on them, and swing."""

import numpy as np

from musicality.corpus.harmony import Bar, Form
from musicality.corpus.score import Notes

SOLOISTS = (0, 0, 11, 22, 26, 27, 29, 40, 56, 57, 59, 64, 65, 66, 66, 71, 73)

Row = tuple[float, float, int, float]
Hits = list[tuple[float, float]]
"""A bar's rhythm: (beat, velocity)."""


def voiced(form: Form, bar: Bar, hits: Hits, steps: list[int], longest: float) -> list[Row]:
    """The bar's chords, struck at `hits`, each held until the next."""
    ends = [*(at for at, _ in hits[1:]), bar.length][: len(hits)]
    return [
        (
            bar.start + at,
            bar.start + min(end, at + longest) - 0.03,
            form.pitch(degree + step),
            force,
        )
        for (at, force), end in zip(hits, ends, strict=True)
        for degree in [bar.degrees[min(int(at + 0.5), bar.length - 1) if longest < 1 else int(at)]]
        for step in steps
    ]


def swung(notes: Notes, bpm: float) -> Notes:
    """Late off-beats. Players swing harder at slow tempi."""
    middle = np.interp(bpm, [100, 300], [0.69, 0.56])
    notes = notes.copy()
    for edge in ("start", "end"):
        fraction, whole = np.modf(notes[edge] + 1)
        notes[edge] = whole - 1 + np.interp(fraction, [0, 0.5, 1], [0, middle, 1])
    return notes
