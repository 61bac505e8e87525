"""Generated club, Latin, two-beat and shuffle music, from each genre's usual patterns.

A pattern has a character for each sixteenth of one or two bars, or for each triplet of one: `x` is
a strong hit, `o` a weak one, and `?` one that a section may lack. Spaces split the choices.
"""

from dataclasses import dataclass

import numpy as np

from musicality.corpus.harmony import SOLOISTS, Bar, Form, Hits, Row, make_form, make_tune
from musicality.corpus.score import (
    CLAP,
    CRASH,
    DRUMS,
    HAT,
    KICK,
    OPEN_HAT,
    OSCILLATOR,
    RIM,
    SNARE,
    Part,
    Random,
    Score,
    log_uniform,
    make_notes,
)

_COWBELL, _SHAKER, _GUIRO, _CLAVE = 56, 70, 73, 75
_BONGO, _LOW_BONGO, _SLAP, _CONGA = range(60, 64)
_FOUR, _BACKBEAT, _OFF_BEATS = "x...x...x...x...", "....x.......x...", "..x...x...x...x."
_EIGHTHS, _SIXTEENTHS, _HELD = "x.o.x.o.x.o.x.o.", "xoxoxoxoxoxoxoxo", "x..............."
_TRESILLO, _REST = "x..x..x.x..x..x.", "................"
_SON_CLAVES = "x.....x.....x.......x...x....... ....x...x.......x.....x.....x..."
_SYNTHS = (OSCILLATOR, OSCILLATOR, 4, 50, 62, 80, 81, 87, 89, 90)


@dataclass(frozen=True)
class Genre:
    bpms: tuple[int, int]
    drums: dict[int, str]
    bass: str
    chords: str
    """Empty for none."""
    players: tuple[int, ...] = _SYNTHS
    anticipation: float = 0
    """Beats by which the bass and chords may move to the next bar's harmony."""
    blues: float = 0
    """The chance of a twelve-bar blues, with a riff in the bass."""


CLUB = {
    "house": Genre(
        (116, 132),
        {
            KICK: _FOUR,
            CLAP: _BACKBEAT,
            OPEN_HAT: _OFF_BEATS,
            HAT: f"{_SIXTEENTHS} ?.???.???.???.??",
        },
        f"{_OFF_BEATS} x..?..x.?.x?..x. ?.x?..x?..x?.?x?",
        f"{_HELD} {_TRESILLO} ?..x..?...x..?.. {_OFF_BEATS}",
    ),
    "trance": Genre(
        (130, 155),
        {KICK: _FOUR, CLAP: f"{_BACKBEAT} {_REST}", OPEN_HAT: _OFF_BEATS},
        f".xxx.xxx.xxx.xxx .xxx.xxx.xxx.xxx ..xx..xx..xx..xx {_OFF_BEATS}",
        f"{_HELD} {_SIXTEENTHS} x..x..x..x..x.x.",
    ),
    "reggaeton": Genre(
        (84, 110),
        {
            KICK: _FOUR,
            SNARE: "...x..x....x..x.",
            HAT: f"{_EIGHTHS} x.x.x.x.x.x.x.x. {_REST} {_REST}",
        },
        f"{_HELD} {_TRESILLO} {_FOUR} x.......x.......",
        f"{_HELD} {_HELD} {_TRESILLO} {_OFF_BEATS}",
    ),
    "drum and bass": Genre(
        (160, 180),
        {
            KICK: "x.........x..... x.?.......x?.... x.....?...x.....",
            SNARE: f"{_BACKBEAT} ....x..o.o..x..?",
            HAT: f"{_EIGHTHS} x.x.x.x.x.x.x.x.",
        },
        f"{_HELD} {_HELD} x.....?...x.....",
        _HELD,
    ),
    "hip-hop": Genre(
        (72, 108),
        {
            KICK: "x..?..??.?x?.?.? x.......x.x..... x.....x...?....?",
            SNARE: _BACKBEAT,
            HAT: f"{_EIGHTHS} {_SIXTEENTHS} x?x?x?x?x?x?x?x?",
        },
        f"x..?..??..x....? {_HELD}",
        f"{_HELD} x.....?...?..... {_EIGHTHS}",
        (*_SYNTHS, 0, 0, 48),
    ),
    "breakbeat": Genre(
        (118, 145),
        {KICK: "x.?...?...x?.?.. x.......x.x.....", SNARE: "....x..?.?..x..?", HAT: _EIGHTHS},
        "x.??.?x.?.x?.??. x.x.x.x.x.x.x.x.",
        f"{_HELD} ?..x..?.?..x..?.",
    ),
    "hardcore": Genre(
        (170, 290),
        {KICK: _FOUR, OPEN_HAT: _OFF_BEATS, CLAP: f"{_BACKBEAT} {_FOUR} {_REST}"},
        f"{_OFF_BEATS} {_OFF_BEATS} {_FOUR}",
        f"{_HELD} {_OFF_BEATS} {_TRESILLO}",
    ),
    "synth loop": Genre(
        (90, 145), {}, f"{_FOUR} {_HELD} {_EIGHTHS}", f"{_FOUR} {_FOUR} {_EIGHTHS} {_SIXTEENTHS}"
    ),
}
_CLUB_SHARES = (0.14, 0.15, 0.17, 0.13, 0.12, 0.07, 0.13, 0.09)
LATIN = {
    "salsa": Genre(
        (150, 215),
        {
            _CLAVE: _SON_CLAVES,
            _SLAP: "o.o.x.o.o.o.....",
            _CONGA: "............x.x.",
            _COWBELL: "x.......x....... x...o.o.x...o.o. ................",
            RIM: "x...x...x.x...x.x...x.x...x...x. ................",
        },
        "......x.....x...",
        "x...x.x...x...x...x...x...x...x. x.x...x...x...x...x...x...x...x.",
        (0, 0, 0, 1, 25),
        1,
    ),
    "cha-cha": Genre(
        (112, 134),
        {_COWBELL: _FOUR, _GUIRO: "x...o.o.x...o.o.", _SLAP: _BACKBEAT, _CONGA: "............x.x."},
        "x.....x.....x... x.....x.x...?...",
        f"x.x...x.x...x.x. {_OFF_BEATS}",
        (0, 0, 16, 25),
    ),
    "bachata": Genre(
        (112, 150),
        {_BONGO: "x.o.o.o.x.o...o.", _LOW_BONGO: "............x...", _SHAKER: _EIGHTHS},
        "x.....x.x...x...",
        f"{_EIGHTHS} x.x...x.x...x...",
        (24, 25, 27),
    ),
    "samba": Genre(
        (92, 112),
        {
            KICK: "o..?x..?o..?x..?",
            _SHAKER: "xooxxooxxooxxoox",
            RIM: "x.x..x.x.x.x.x.. x..x..x...x..x..",
        },
        "x..ox..ox..ox..o",
        "x.x..x.x.x.x..x. x..x..x...x..x..",
        (24, 24, 0, 4),
        0.25,
    ),
    "cumbia": Genre(
        (84, 104),
        {_GUIRO: "x.oox.oox.oox.oo", _CONGA: _OFF_BEATS, _COWBELL: _FOUR},
        "x...x.x.x...x.x.",
        _OFF_BEATS,
        (21, 0, 27),
    ),
}
# The loudest drum or chord is between the beats.
TWO_BEAT = {
    "thrash": Genre(
        (125, 215),
        {
            KICK: f"{_FOUR} {_FOUR} x..xx...x..xx... {_SIXTEENTHS}",
            SNARE: f"{_OFF_BEATS} {_OFF_BEATS} {_OFF_BEATS} {_BACKBEAT}",
            OPEN_HAT: f"{_FOUR} {_EIGHTHS} {_OFF_BEATS}",
        },
        f"{_EIGHTHS} {_SIXTEENTHS} x.xxx.xxx.xxx.xx",
        f"{_EIGHTHS} {_SIXTEENTHS} x.xxx.xxx.xxx.xx {_HELD} x.....x.....x...",
        (29, 30),
    ),
    "ska": Genre(
        (105, 190),
        {KICK: f"{_FOUR} x.......x.......", SNARE: _BACKBEAT, HAT: _OFF_BEATS},
        f"{_FOUR} {_FOUR} {_EIGHTHS}",
        _OFF_BEATS,
        (27, 27, 28, 0, 16, 61),
    ),
    "polka": Genre(
        (100, 160),
        {KICK: _FOUR, SNARE: f"{_OFF_BEATS} ..x...x...x..?x? ooxoooxoooxoooxo"},
        _FOUR,
        _OFF_BEATS,
        (21, 25, 105, 0),
    ),
}
_SHUFFLE = Genre(
    (48, 135),
    {KICK: "x....?x....?", SNARE: "...x.....x..", HAT: "xooxooxooxoo x.ox.ox.ox.o"},
    "x.ox.ox.ox.o x..x..x..x..",
    "xooxooxooxoo xooxooxooxoo x.ox.ox.ox.o x..x..x..x.. ..x..x..x..x ...x.....x..",
    (0, 0, 16, 24, 25, 26, 27),
    blues=0.5,
)
_RIFFS = ((-7, -5, -3, -2), (-7, -7, -3, -3), (-7, -3, 0, -3))


def shuffle(random: Random, seconds: float) -> Score:
    return _arranged(random, seconds, _SHUFFLE, synthetic=False)


def club(random: Random, seconds: float) -> Score:
    genre = CLUB[str(random.choice(list(CLUB), p=_CLUB_SHARES))]
    return _arranged(random, seconds, genre, synthetic=random.random() < 0.55)


def latin(random: Random, seconds: float) -> Score:
    genre = LATIN[str(random.choice(list(LATIN), p=[0.45, 0.15, 0.2, 0.1, 0.1]))]
    return _arranged(random, seconds, genre, synthetic=False)


def two_beat(random: Random, seconds: float) -> Score:
    genre = TWO_BEAT[str(random.choice(list(TWO_BEAT), p=[0.65, 0.2, 0.15]))]
    return _arranged(random, seconds, genre, synthetic=False)


def _arranged(random: Random, seconds: float, genre: Genre, *, synthetic: bool) -> Score:
    """Each section draws its patterns again, and may leave parts out."""
    bpm = log_uniform(random, *genre.bpms)
    form = make_form(random, 4, 1.4 * seconds * bpm / 60, blues=random.random() < genre.blues)
    riff = [[step] for step in (random.choice(_RIFFS) if genre.blues else [-7])]
    kit = {key: _drawn(random, patterns) for key, patterns in genre.drums.items()}
    has_chords = random.random() < (0.6 if synthetic and genre.drums else 0.9)
    broken, crashes = random.random() < (0.3 if genre.drums else 0.7), random.random() < 0.5
    drums: list[Row] = []
    bass: list[Row] = []
    chords: list[Row] = []
    for bar, following in zip(form.bars, [*form.bars[1:], form.bars[0]], strict=True):
        if bar.index == 0:
            playing = [key for key in kit if random.random() < 0.9]
            low, high = _drawn(random, genre.bass), _drawn(random, genre.chords)
            voicing = int(random.choice([0, 7, 7])) + np.array([0, 2, 4])
            if crashes and genre.drums:
                drums.append((bar.start, bar.start + 1, CRASH, 0.9))
        for key in playing:
            hits = kit[key][bar.index % 2]
            drums += [(bar.start + at, bar.start + at + 0.2, key, force) for at, force in hits]
        bars = (bar, following)
        bass += _voiced(form, bars, low[bar.index % 2], riff, genre.anticipation)
        steps = [[step] for step in voicing] if broken else [list(voicing)]
        chords += _voiced(form, bars, high[bar.index % 2], steps, genre.anticipation / 2)
    electronic = genre.players[0] == OSCILLATOR
    basses = [OSCILLATOR, OSCILLATOR, 38, 39] if electronic else [32, 33]
    parts = [
        Part(DRUMS, make_notes(drums)),
        Part(OSCILLATOR if synthetic else int(random.choice(basses)), make_notes(bass)),
    ]
    if has_chords:
        player = OSCILLATOR if synthetic else int(random.choice(genre.players))
        parts.append(Part(player, make_notes(chords)))
    if not genre.drums and random.random() < 0.4:
        parts = parts[-1:]
    if random.random() < (0.45 if synthetic else 0.8):
        division = 3 if genre is _SHUFFLE else 4 if bpm < 115 else 2
        tune = make_tune(random, form, division, random.uniform(0.4, 0.9), 0.4)
        parts.append(Part(int(random.choice(_SYNTHS if electronic else SOLOISTS)), tune, True))
    return form.score(parts, bpm, synthetic=synthetic)


def _drawn(random: Random, patterns: str) -> list[Hits]:
    """The hits of an even bar and of an odd one."""
    pattern = str(random.choice(patterns.split()))
    forces = [
        {"x": 0.95, "o": 0.55, "?": 0.8 * (random.random() < 0.35)}.get(c, 0) for c in pattern
    ]
    return [
        [(4 * step / len(bar), force) for step, force in enumerate(bar) if force]
        for bar in (forces[:16], forces[-16:])
    ]


def _voiced(
    form: Form, bars: tuple[Bar, Bar], hits: Hits, steps: list[list[int]], anticipation: float
) -> list[Row]:
    """The chord's `steps` in turn, each held until the next hit or for about a beat."""
    bar, following = bars
    rows = []
    for index, (at, force) in enumerate(hits):
        end = hits[index + 1][0] if index + 1 < len(hits) else 4 + hits[0][0] * (anticipation > 0)
        if len(hits) >= 4 and hits[0][0]:  # Off-beat stabs leave the beat to the kick.
            end = min(end, np.floor(at) + 1)
        degree = following.degrees[0] if at >= 4 - anticipation else bar.degrees[int(at)]
        for step in steps[index % len(steps)]:
            rows.append((bar.start + at, bar.start + end - 0.04, form.pitch(degree + step), force))
    return rows
