"""A short piece made from nothing, for trying the tracker without a song at hand."""

from collections.abc import Iterable

import numpy as np

from musicality.arrays import Floats
from musicality.rhythm import Rhythm

_LEAD_IN = 0.25
_CHORDS = ((57, 60, 64), (53, 57, 60), (55, 60, 64), (55, 59, 62))


def groove(
    bpm: float = 120, bars: int = 8, meter: int = 4, sample_rate: int = 22_050
) -> tuple[Floats, Rhythm]:
    """Drums with a bass note and a chord change on each 1, and the true rhythm."""
    index = np.arange(bars * meter)
    rhythm = Rhythm(_LEAD_IN + index * 60 / bpm, index % meter + 1)
    return play(rhythm, sample_rate), rhythm


def play(rhythm: Rhythm, sample_rate: int) -> Floats:
    """The groove on any beats that have positions."""
    lengths = np.minimum(np.diff(rhythm.beats, append=2 * rhythm.beats[-1] - rhythm.beats[-2]), 1.5)
    track = np.zeros(round((rhythm.beats[-1] + lengths[-1]) * sample_rate), np.float32)
    noise = np.random.default_rng(0).standard_normal(sample_rate)
    time = np.arange(sample_rate // 4) / sample_rate
    kick = np.sin(2 * np.pi * (50 * time + 2 * (1 - np.exp(-time * 35)))) * np.exp(-time * 18)
    snare = (0.3 * noise[: len(time)] + 0.3 * np.sin(2 * np.pi * 190 * time)) * np.exp(-time * 25)
    hat = 0.06 * np.diff(noise)[: len(time)] * np.exp(-time * 70)

    def add(seconds: float, sound: Floats) -> None:
        room = track[round(seconds * sample_rate) :][: len(sound)]
        room += 0.4 * sound[: len(room)]

    bars = np.cumsum(rhythm.positions == 1)
    for beat, length, position, bar in zip(
        rhythm.beats, lengths, rhythm.positions, bars, strict=True
    ):
        add(beat, (kick if position % 2 else snare) + hat)
        add(beat + length / 2, 0.7 * hat)
        if position == 1:
            chord = _CHORDS[(bar - 1) % len(_CHORDS)]
            seconds = lengths[bars == bar].sum()
            add(beat, 0.12 * _tone(chord, seconds, sample_rate))
            add(beat, 0.4 * _tone([chord[0] - 24], seconds, sample_rate))
    return track


def _tone(pitches: Iterable[int], seconds: float, sample_rate: int) -> Floats:
    time = np.arange(round(seconds * sample_rate)) / sample_rate
    tone = np.zeros(len(time))
    for pitch in pitches:
        for partial in (1, 2, 3):
            tone += (
                np.sin(2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * partial * time) / partial**1.5
            )
    return (
        tone * np.exp(-1.5 * time / seconds) * np.minimum(np.minimum(time, time[::-1]) / 0.005, 1)
    )
