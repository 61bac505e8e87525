"""Random changes to a score's form and instruments, so that one song teaches many styles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from musicality.corpus.harmony import swung
from musicality.corpus.midi import doubled, section_change
from musicality.corpus.performance import Style
from musicality.corpus.score import (
    BASSES,
    CLICK,
    CRASH,
    DRUMS,
    HAT,
    OPEN_HAT,
    RAP,
    RIDE,
    RIM,
    VOICE,
    Notes,
    Part,
    Random,
    Score,
    home_beats,
    join,
    make_notes,
)
from musicality.rhythm.bars import number_beats

_MAX_PARTS = 7
# For an excerpt of about 12 bars. People's annotations of songs have 1 irregular bar in 100.
_SHORT_BAR_CHANCE, _ENDING_CHANCE, _COUNT_IN_CHANCE = 0.08, 0.1, 0.04
_ENSEMBLES = (
    (0,),
    (0,),
    (40, 41, 42, 48),
    (48, 49, 48, 45, 60, 68, 71, 73),
    (24, 25),
    (25, 25, 105, 110, 22),
    (0, 40, 42),
    (VOICE,),
)
# The beats of a bar of 4 that are played. In people's annotations, half of such bars end after two.
_IRREGULAR_BARS = ([0, 1], [0, 1], [0, 1, 2, 3, 0, 1], [0, 1, 2], [0, 1, 2], [0, 1, 2, 3, 0])
_METER_BEATS = {3: [0, 1, 3], 5: [0, 1, 2, 3, 3], 6: [0, 1, 2, 3, 2, 3], 7: [0, 1, 2, 3, 0, 1, 3]}
# Eighths of a bar of 4 that make 2+2+3, 3+2+2 and 2+3.
_ODD_EIGHTHS = ("0123457", "0123456", "0123457", "0123456", "0112345", "01237")


def excerpt(random: Random, score: Score, seconds: float) -> Score:
    """About `seconds` of the piece, from any beat."""
    length = min(len(score.durations), max(8, round(seconds * score.bpm / 60)))
    first = random.integers(len(score.durations) - length + 1)
    return score.resequence(np.arange(first, first + length))


def rearrange(random: Random, score: Score, drummers: Sequence[Score], style: Style) -> Score:
    """`drummers` are recorded drum performances that may replace the piece's own."""
    if not score.synthetic:
        if len(score.drums) and score.pitched_parts and random.random() < style.drumless:
            score = _without_drums(random, score)
        elif random.random() < style.real_drummer * (1 if len(score.drums) else 5 / 11):
            score = _with_drummer(random, score, drummers)
        if random.random() < style.swung and _in_straight_eighths(score) and not style.orchestral:
            hardness = random.uniform(0.6, 1.2)
            score = score.rewritten(lambda part: swung(part.notes, score.bpm, hardness))
        if random.random() < style.pushed:
            score = pushed(random, score)
        score = replace(score, parts=_recast(random, score, style))
        if style.wash and random.random() < 0.6:
            score = _on_open_cymbals(random, score)
    if score.meter == 4 and score.positions.all():
        if random.random() < 0.05:
            beats = _METER_BEATS[random.choice([3, 3, 3, 5, 5, 7, 7, 6])]
            score = _rebarred(score, _whole_bars(score)[:, None] + beats)
        elif 85 < score.bpm < 160 and random.random() < 0.025:
            score = in_odd_eighths(random, score)
        elif random.random() < (0.15 if score.synthetic else _SHORT_BAR_CHANCE):
            score = with_irregular_bars(random, score, 1)
    if random.random() < (0.12 if score.synthetic else 0.03):
        score = _with_break(random, score)
    if score.meter > 1 and score.positions.all() and not score.synthetic:
        if random.random() < _ENDING_CHANCE:
            score = _with_last_chord(score)
        if random.random() < _COUNT_IN_CHANCE and not style.orchestral:
            score = _with_count_in(random, score)
    return score


def _with_count_in(random: Random, score: Score) -> Score:
    """A bar of sticks or of spoken syllables, and then the piece from its first bar line."""
    piece = score.resequence(np.arange(np.argmax(score.positions == 1), len(score.durations)))
    key = int(random.choice([RIM, HAT, CLICK]))
    notes = make_notes((at, at + 0.4, key, 0.6) for at in range(score.meter))
    counter = Part(DRUMS if random.random() < 0.6 else RAP, notes)
    durations = np.full(score.meter, piece.durations[0])
    count = Score([counter], durations, number_beats([score.meter]), np.full(score.meter, -1))
    return count.followed_by(piece) if piece.parts else score


def _with_last_chord(score: Score) -> Score:
    """The piece ends on its last bar line, and what is struck there rings out."""
    last = np.flatnonzero(score.positions == 1)[-1]

    def until_last(part: Part) -> Notes:
        notes = part.notes[part.notes["start"] < last + 0.2]
        notes["end"][notes["end"] > last + 0.2] = len(score.durations)
        return notes

    return ended if (ended := score.rewritten(until_last)).parts else score


def pushed(random: Random, score: Score) -> Score:
    """Some players strike a bar's first notes early. A singer may be a beat ahead throughout."""
    early = random.choice([1, 0.33 if swings(score) else 0.5])
    bars = np.flatnonzero(score.positions == 1)
    bars = bars[(bars > 0) & (random.random(len(bars)) < random.uniform(0.4, 1.2))]
    lowest = min(score.pitched_parts or score.parts, key=lambda part: part.notes["pitch"].mean())

    def push(part: Part) -> Notes:
        # The drums, the bass and a real soloist still show where the bar line is.
        is_kept = part.program == DRUMS or part is lowest or (part.melody and score.is_played)
        if is_kept or random.random() < 0.25:
            return part.notes
        notes, is_ahead = part.notes.copy(), part.melody and early == 1
        is_early = np.isin(np.rint(4 * notes["start"]), 4 * bars) | is_ahead
        notes["end"] -= early * (np.isin(np.rint(notes["end"]), bars) | is_ahead)
        notes["start"] -= early * is_early
        return notes[(notes["start"] >= 0) & (notes["end"] > notes["start"] + 0.05)]

    return score.rewritten(push)


def _without_drums(random: Random, score: Score) -> Score:
    parts = score.pitched_parts
    if random.random() < 0.15:  # A lone guitarist, with the busiest part.
        busiest = max(parts, key=lambda part: len(np.unique(part.notes["start"].round(1))))
        parts = [Part(int(random.choice([24, 25, 25, 27])), busiest.notes)]
    elif random.random() < 0.55:
        ensemble = _ENSEMBLES[random.integers(len(_ENSEMBLES))]
        parts = [replace(part, program=int(random.choice(ensemble))) for part in parts]
    return replace(score, parts=parts)


def _on_open_cymbals(random: Random, score: Score) -> Score:
    if not len(drums := score.drums):
        return score
    drums["pitch"][drums["pitch"] == HAT] = random.choice([OPEN_HAT, OPEN_HAT, RIDE, CRASH])
    return replace(score, parts=[Part(DRUMS, drums), *score.pitched_parts])


def _with_drummer(random: Random, score: Score, drummers: Sequence[Score]) -> Score:
    fitting = [
        drummer
        for drummer in drummers
        if drummer.meter == score.meter
        and abs(np.log(drummer.bpm / score.bpm)) < 0.15
        and swings(drummer) == swings(score)
    ]
    if not fitting or not score.positions.all() or score.positions.max() > score.meter:
        return score
    drummer = fitting[random.integers(len(fitting))]
    bars = len(drummer.durations) // score.meter - 1
    bar = (np.cumsum(score.positions == 1) + 2 * random.integers(bars)) % bars
    played = drummer.resequence(bar * score.meter + score.positions - 1)
    return replace(score, parts=[*score.pitched_parts, Part(DRUMS, played.drums)])


def _fractions(score: Score) -> np.ndarray:
    return join(part.notes for part in score.parts)["start"] % 1


def swings(score: Score) -> bool:
    """Whether more of its notes are on a beat's last triplet than on its middle."""
    fractions = _fractions(score)
    return bool(np.sum(np.abs(fractions - 0.66) < 0.06) > np.sum(np.abs(fractions - 0.5) < 0.06))


def _in_straight_eighths(score: Score) -> bool:
    return bool(np.mean(np.abs((_fractions(score) + 0.25) % 0.5 - 0.25) < 0.09) > 0.88)


def _recast(random: Random, score: Score, style: Style) -> list[Part]:
    """Fewer parts, some on other instruments, the tune often sung, all in another key."""
    shift = random.integers(-4, 5)
    heavy = len(score.drums) > 0 and random.random() < style.distorted
    parts = score.pitched_parts
    priority = [
        len(p.notes) * random.random() + 1e3 * (p.melody or p.program in BASSES) for p in parts
    ]
    keep = _MAX_PARTS if random.random() < 0.75 else random.integers(2, 5)
    recast = [Part(DRUMS, score.drums)] if len(score.drums) else []
    for index in np.argsort(priority)[::-1][:keep]:
        part = parts[index]
        program, notes = part.program, part.notes.copy()
        notes["pitch"] = np.clip(notes["pitch"] + shift, 21, 108)
        if part.melody and random.random() < style.sung:
            program = RAP if random.random() < 0.15 and not style.orchestral else VOICE
        elif program not in (VOICE, RAP):
            program = _other_program(random, program, heavy)
        recast.append(replace(part, program=program, notes=notes))
    return recast


def _other_program(random: Random, program: int, heavy: bool) -> int:
    """A distorted guitar, another instrument of the family, any instrument, or the same."""
    if heavy and program not in BASSES:
        return int(random.choice([29, 30]))
    if program < 112 and random.random() < 0.35:
        return program // 8 * 8 + int(random.integers(8))
    if program not in BASSES and random.random() < 0.12:
        return int(random.integers(96))
    return program


def _whole_bars(score: Score) -> np.ndarray:
    starts = np.flatnonzero(score.positions == 1)
    return starts[:-1][np.diff(starts) == 4]


def _rebarred(score: Score, bars: Sequence[Sequence[int]]) -> Score:
    """The piece whose bars consist of these beats of the score."""
    changed = score.resequence(np.concatenate(bars))
    return replace(changed, positions=number_beats([len(bar) for bar in bars]))


def in_odd_eighths(random: Random, score: Score) -> Score:
    """A piece in 4 as 7/8 or 5/8. Its quarters would be uneven, so the eighth is the beat."""
    eighths = np.array(list(random.choice(_ODD_EIGHTHS)), np.int64)
    return _rebarred(doubled(score), 2 * _whole_bars(score)[:, None] + eighths)


def with_changing_meter(random: Random, score: Score) -> Score:
    """One or two passages in another meter, in a piece in 4."""
    if score.meter != 4 or not score.positions.all() or len(starts := _whole_bars(score)) < 16:
        return score
    bars = list(starts[:, None] + np.arange(4))
    for _ in range(random.integers(1, 3)):
        first, length = random.integers(len(starts)), random.choice([4, 8, 8, 12, 16, 16, 24, 32])
        other = [[0, 1, 2], [0, 1, 2], [0, 1, 3], *_METER_BEATS.values()][random.integers(7)]
        bars[first : first + length] = starts[first : first + length, None] + other
    changed = _rebarred(score, bars)
    # Counts are worked out from one meter, so here they are unknown.
    return replace(changed, phrase_bars=np.full(len(changed.positions), -1), letters=None)


def with_irregular_bars(random: Random, score: Score, count: int) -> Score:
    """Bars of a piece in 4 cut short or drawn out, most often at the end of a section."""
    if score.meter != 4 or not score.positions.all() or len(starts := _whole_bars(score)) < count:
        return score
    chances = 0.1 + np.roll(section_change(score, starts.astype(np.float64)), -1) ** 2
    beats = np.arange(len(score.durations))
    for start in np.sort(random.choice(starts, count, False, chances / chances.sum()))[::-1]:
        bar = _IRREGULAR_BARS[random.integers(len(_IRREGULAR_BARS))]
        beats = np.concatenate([beats[:start], start + np.array(bar), beats[start + 4 :]])
    return score.resequence(beats)


def _with_break(random: Random, score: Score) -> Score:
    first = random.integers(len(score.durations))
    last = first + round(random.uniform(4, 12) * score.bpm / 60)

    def with_rest(part: Part) -> Notes:
        home = home_beats(part.notes)
        notes = part.notes[(home < first) | (home >= last)]
        notes["end"][(notes["start"] < first) & (notes["end"] > first)] = first
        return notes

    return broken if (broken := score.rewritten(with_rest)).parts else score
