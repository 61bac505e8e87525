"""A piece as notes on a grid of beats, before it has timing or sound."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from musicality.arrays import Floats, Ints
from musicality.rhythm.counts import counts_from_bars

Random = np.random.Generator
Notes = NDArray[Any]
NOTE = np.dtype([("start", "f8"), ("end", "f8"), ("pitch", "i2"), ("velocity", "f4")])

# Programs beyond General MIDI's 0-127, for what we play without a soundfont's preset.
DRUMS, VOICE, OSCILLATOR, METRONOME, RAP = range(128, 133)
PIANO, BASSES, GUITARS = 0, range(32, 40), range(24, 32)
BOWED_OR_BLOWN = (*range(40, 45), 22, 48, 49, *range(52, 80), 110)
KICK, RIM, SNARE, CLAP, HAT, PEDAL_HAT, OPEN_HAT, CRASH, RIDE = 36, 37, 38, 39, 42, 44, 46, 49, 51
CLICK = 76

_EARLY = 0.08  # Of a beat: a note played this early still belongs to the beat after it.


@dataclass(frozen=True)
class Part:
    program: int
    notes: Notes
    """Times are in beats (beat `i` starts at `i`) until performed, then in seconds."""
    melody: bool = False


@dataclass(frozen=True)
class Score:
    parts: list[Part]
    durations: Floats
    """Seconds that each beat lasts."""
    positions: Ints
    """Place of each beat in its bar; 0 is unknown."""
    phrase_bars: Ints
    """For each beat, how many bars of its phrase came before; -1 is unknown."""
    synthetic: bool = False
    """To be played dry, by machine, on drum-machine sounds."""
    letters: NDArray[np.str_] | None = None
    """For each beat, the name of its phrase, if the form is known; empty where it is not."""
    is_played: bool = False
    """The beats and the tune have their players' own timing already."""

    @property
    def bpm(self) -> float:
        return float(60 / np.median(self.durations))

    @property
    def meter(self) -> int:
        """The commonest bar length, or 0 without bars."""
        lengths = np.diff(np.flatnonzero(self.positions == 1))
        return int(np.bincount(lengths).argmax()) if len(lengths) else 0

    @property
    def counts(self) -> Ints:
        counts = counts_from_bars(self.positions, self.meter, self.phrase_bars)
        return np.where((self.phrase_bars >= 0) & (self.positions > 0), counts, 0)

    @property
    def drums(self) -> Notes:
        return join(part.notes for part in self.parts if part.program == DRUMS)

    @property
    def pitched_parts(self) -> list[Part]:
        return [part for part in self.parts if part.program != DRUMS]

    @property
    def chord_changes(self) -> Floats:
        """From 0 to 1, how far the two beats from each beat on differ from the two before it."""
        chroma = np.zeros((len(self.durations), 12))
        for part in self.pitched_parts:
            notes, weight = part.notes, np.where(part.notes["pitch"] < 50, 2.0, 1.0)
            for beat in home_beats(notes) + np.arange(8)[:, None]:
                held = np.clip(np.minimum(notes["end"] + 0.05, beat + 1) - beat, 0, 1) * weight
                np.add.at(chroma, (np.minimum(beat, len(chroma) - 1), notes["pitch"] % 12), held)
        pairs = np.pad(chroma[:-1] + chroma[1:], ((2, 1), (0, 0)), "edge")
        pairs /= np.linalg.norm(pairs, axis=1, keepdims=True) + 1e-9
        return 1 - np.sum(pairs[:-2] * pairs[2:], axis=1)

    def rewritten(self, rewrite: Callable[[Part], Notes]) -> "Score":
        """With new notes for each part. A part that is left with none is dropped."""
        parts = (replace(part, notes=rewrite(part)) for part in self.parts)
        return replace(self, parts=[part for part in parts if len(part.notes)])

    def resequence(self, beats: Ints) -> "Score":
        """The piece that results from playing these beats of this one, in this order."""
        runs = np.split(np.arange(len(beats)), np.flatnonzero(np.diff(beats) != 1) + 1)

        def in_order(part: Part) -> Notes:
            home, pieces = home_beats(part.notes), []
            for run in runs:
                notes = part.notes[(home >= beats[run[0]]) & (home <= beats[run[-1]])]
                notes["start"] += run[0] - beats[run[0]]
                notes["end"] = np.minimum(notes["end"] + run[0] - beats[run[0]], run[-1] + 1)
                pieces.append(notes)
            return join(pieces)

        return replace(
            self.rewritten(in_order),
            durations=self.durations[beats],
            positions=self.positions[beats],
            phrase_bars=self.phrase_bars[beats],
            letters=None if self.letters is None else self.letters[beats],
        )

    def followed_by(self, other: "Score") -> "Score":
        """Counts are worked out from one meter, so they are unknown if the two differ."""
        length = len(self.durations)
        span = np.array([-1.0, len(other.durations) + 8])
        later = other.retimed(span, span + length)
        bars = np.concatenate([self.phrase_bars, other.phrase_bars])
        return Score(
            [*self.parts, *later],
            np.concatenate([self.durations, other.durations]),
            np.concatenate([self.positions, other.positions]),
            bars if self.meter == other.meter else np.full_like(bars, -1),
            self.synthetic,
        )

    def retimed(self, old: Floats, new: Floats) -> list[Part]:
        """The parts with each time in `old` moved to `new`, and the rest in proportion."""
        return self.rewritten(lambda part: warped(part.notes, old, new)).parts


def warped(notes: Notes, old: Floats, new: Floats) -> Notes:
    notes = notes.copy()
    for edge in ("start", "end"):
        notes[edge] = np.interp(notes[edge], old, new)
    return notes


def home_beats(notes: Notes) -> Ints:
    return np.floor(notes["start"] + _EARLY).astype(np.int64)


def make_notes(rows: Iterable[tuple[float, float, int, float]]) -> Notes:
    """From (start, end, pitch, velocity), with velocity from 0 to 1."""
    return np.array(list(rows), NOTE)


def join(pieces: Iterable[Notes]) -> Notes:
    return np.concatenate([np.zeros(0, NOTE), *pieces])


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def wander(random: Random, length: int, period: float) -> Floats:
    """A smooth random curve of about unit size that turns about once every `period` steps."""
    knots = random.standard_normal(int(length / period) + 3)
    curve = np.interp(np.arange(length) / period + random.random(), np.arange(len(knots)), knots)
    return curve.astype(np.float32)
