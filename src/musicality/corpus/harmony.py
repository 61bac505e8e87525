"""What the generated pieces share: random forms, chords, tunes, rhythms within a bar, and swing."""

from dataclasses import dataclass

import numpy as np

from musicality.corpus.score import Notes, Part, Random, Score, make_notes, warped
from musicality.rhythm.bars import number_beats
from musicality.rhythm.sections import letter

_MAJOR, _MINOR = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10)
_BLUES = (0, 0, 0, 0, 3, 3, 0, 0, 4, 3, 0, 0)
_NEXT_DEGREES = {
    0: (1, 3, 3, 4, 4, 5, 5, 2),
    1: (4, 4, 4, 0, 3),
    2: (5, 5, 3, 1),
    3: (0, 0, 4, 4, 1, 5),
    4: (0, 0, 0, 5, 3),
    5: (1, 1, 3, 3, 4),
}

SOLOISTS = (0, 0, 11, 22, 26, 27, 29, 40, 56, 57, 59, 64, 65, 66, 66, 71, 73)

Row = tuple[float, float, int, float]
Hits = list[tuple[float, float]]
"""A bar's rhythm: (beat, velocity)."""


@dataclass(frozen=True)
class Bar:
    start: int
    length: int
    section: int
    index: int
    """Bars before this one in its section."""
    last: bool
    degrees: tuple[int, ...]
    """The chord on each beat, as a step of the scale."""


@dataclass(frozen=True)
class Form:
    bars: list[Bar]
    tonic: int
    scale: tuple[int, ...]

    def pitch(self, step: int) -> int:
        """Step 0 is the tonic just below middle C."""
        return 48 + self.tonic + 12 * (step // 7) + self.scale[step % 7]

    def score(self, parts: list[Part], bpm: float, *, synthetic: bool = False) -> Score:
        lengths = [bar.length for bar in self.bars]
        return Score(
            [part for part in parts if len(part.notes)],
            np.full(sum(lengths), 60 / bpm),
            number_beats(lengths),
            np.repeat([bar.index for bar in self.bars], lengths),
            synthetic,
            np.repeat([letter(bar.section) for bar in self.bars], lengths),
        )


def make_form(
    random: Random,
    meter: int,
    beats: float,
    *,
    blues: bool = False,
    splits: tuple[float, ...] = (0, 0, 0.3),
) -> Form:
    """Sections, mostly of four or eight bars, until there are at least `beats`.

    Each draws one of `splits`, as the chance that a bar of it has two chords.
    """
    bars: list[Bar] = []
    start = section = 0
    while start < beats:
        size = 12 if blues else random.choice([8, 8, 8, 8, 8, 8, 4, 4, 6, 9, 9, 5])
        loop = _BLUES if blues else _progression(random, random.choice([2, 4, 4, 4, 8]))
        hold = 1 if blues else random.choice([1, 1, 1, 2])
        split = 0 if blues or meter != 4 else random.choice(splits)
        for index in range(size):
            degrees = [loop[index // hold % len(loop)]] * meter
            if random.random() < split:
                degrees[2:] = [random.choice(_NEXT_DEGREES[degrees[0]])] * 2
            bars.append(Bar(start, meter, section, index, index == size - 1, tuple(degrees)))
            start += meter
        section += 1
    return Form(bars, int(random.integers(12)), _MAJOR if random.random() < 0.65 else _MINOR)


def make_tune(random: Random, form: Form, division: int, density: float, push: float) -> Notes:
    """A line on `division` steps a beat; `push` is the chance that a note anticipates its beat."""
    rows = []
    step = int(random.integers(9, 15))
    motifs: dict[tuple[int, int], list[int]] = {}
    repeats = random.uniform(0.2, 0.9)
    for bar in form.bars:
        key = (bar.section, bar.index % 2)
        if key not in motifs or random.random() > repeats:
            motifs[key] = _bar_rhythm(random, bar, division, density, push)
        for slot in motifs[key]:
            step += int(random.choice([-2, -1, -1, -1, 0, 1, 1, 1, 2, 3])) - (step - 11) // 5
            if slot % division == 0 and random.random() < 0.75:
                step -= (step - bar.degrees[slot // division]) % 7 % 2
            rows.append(
                (bar.start + slot / division, 0.0, form.pitch(step), random.uniform(0.6, 1))
            )
    notes = make_notes(rows)
    notes = notes[np.unique(notes["start"], return_index=True)[1]]
    gaps = np.diff(notes["start"], append=np.inf)
    notes["end"] = notes["start"] + np.minimum(gaps, 2.5) * random.uniform(0.7, 1)
    return notes


def _bar_rhythm(random: Random, bar: Bar, division: int, density: float, push: float) -> list[int]:
    cadence = bar.index % 2 == 1 and random.random() < 0.55
    slots = []
    for slot in range(bar.length * division):
        on_beat = slot % division == 0
        chance = density ** (0.25 if slot == 0 else 0.6 if on_beat else 1.2)
        if not on_beat and slot * 2 % division:
            chance *= density
        if cadence and slot >= (bar.length // 2) * division:
            chance *= 0.5 if slot >= (bar.length - 1) * division else 0.1
        if random.random() < chance:
            slots.append(slot - (on_beat and division > 1 and random.random() < push))
    return slots


def _progression(random: Random, length: int) -> tuple[int, ...]:
    degrees = [int(random.choice([0, 0, 0, 0, 5, 3, 1]))]
    while len(degrees) < length:
        degrees.append(int(random.choice(_NEXT_DEGREES[degrees[-1]])))
    return tuple(degrees)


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


def swung(notes: Notes, bpm: float, hardness: float = 1) -> Notes:
    """Late off-beats. Players swing harder at slow tempi."""
    delay = hardness * np.interp(bpm, [100, 300], [0.19, 0.06])
    beats = np.arange(-2, 2 * notes["end"].max(initial=0) + 2) / 2
    return warped(notes, beats, beats + (beats % 1 > 0) * delay)
