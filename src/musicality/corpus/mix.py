"""Mixing a performance the way records are made, with every setting drawn at random."""

import numpy as np
from scipy import signal

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE
from musicality.corpus.dsp import (
    add_at,
    clock,
    coloured,
    crackle,
    envelope,
    loudness,
    noise,
    passed,
)
from musicality.corpus.instruments import Orchestra
from musicality.corpus.performance import Performance, Style
from musicality.corpus.score import (
    BASSES,
    BOWED_OR_BLOWN,
    DRUMS,
    RAP,
    VOICE,
    Part,
    Random,
    log_uniform,
    wander,
)

_AMPLIFIED = (18, 22, 27, 28, 29, 30)
_ROARS = {29: 0.7, 30: 0.7, VOICE: 0.25}
_CONTROL_HOP = 64


def mix(random: Random, performance: Performance, orchestra: Orchestra, style: Style) -> Floats:
    length = round(performance.seconds * SAMPLE_RATE)
    dry, send = np.zeros((2, length), np.float32)
    produced = not performance.synthetic or random.random() < 0.2
    for part in performance.parts:
        sound = orchestra.play(random, part, length, synthetic=performance.synthetic)
        if produced:
            sound = _with_effects(random, part, sound, is_acoustic=style.orchestral)
        if style.wash and random.random() < _ROARS.get(part.program, 0):
            sound = _roaring(random, sound)
        sound *= _fader(
            random, part, 4 if performance.synthetic else style.drum_decibels
        ) / loudness(sound)
        dry += sound
        send += sound * (0.25 if part.program in BASSES else random.uniform(0.3, 1))
    if produced:
        in_hall = all(part.program != DRUMS for part in performance.parts)
        if style.orchestral:
            swell = np.exp(random.uniform(0.1, 0.7) * wander(random, length, 2.5 * SAMPLE_RATE))
            distance = random.uniform(0.2, 1.5) * (1 if len(performance.parts) == 1 else 2)
            dry = dry * swell + _room(random, send * swell, in_hall) * distance
        else:
            dry = _mastered(random, dry + _room(random, send, in_hall))
        if style.wash:
            dry = np.tanh(dry * np.float32(log_uniform(random, 0.25, 1.2) / loudness(dry)))
        if random.random() < style.worn:
            dry = _worn(random, dry)
    return dry * np.float32(0.9 / (np.abs(dry).max() + 1e-9))


def faded_out(random: Random, sound: Floats, end: float) -> Floats:
    """Down by 50 dB at `end`, over the last 6 to 20 seconds."""
    time = clock(end)[: len(sound)]
    progress = np.maximum(1 + (time - end) / np.float32(random.uniform(6, 20)), 0)
    return sound[: len(time)] * 10 ** (-2.5 * progress**2)


def _worn(random: Random, sound: Floats) -> Floats:
    sound = passed(sound, "highpass", log_uniform(random, 60, 400))
    sound = np.tanh(sound * np.float32(random.uniform(0.2, 1.5) / loudness(sound)))
    top = log_uniform(random, 1800, 7000)
    sound = passed(passed(sound, "lowpass", top), "lowpass", top)
    hiss = coloured(random, noise(random, len(sound))) * log_uniform(random, 0.002, 0.1)
    ticks = crackle(random, len(sound), log_uniform(random, 2, 100)) * log_uniform(random, 0.02, 1)
    return sound + (hiss + ticks) * np.float32(loudness(sound))


def _fader(random: Random, part: Part, drum_decibels: float) -> float:
    if part.program == DRUMS:
        decibels = random.normal(drum_decibels, 5)
    elif part.program in (VOICE, RAP) or part.melody:
        decibels = random.normal(3, 3.5)
    else:
        decibels = random.normal(0 if part.program in BASSES else -3, 4)
    return float(10 ** (decibels / 20))


def _with_effects(random: Random, part: Part, sound: Floats, *, is_acoustic: bool) -> Floats:
    if part.program in BOWED_OR_BLOWN and random.random() < 0.7:
        sound = _with_vibrato(random, sound)
    if is_acoustic:
        return coloured(random, sound)
    if random.random() < (0.55 if part.program in _AMPLIFIED else 0.08):
        driven = np.tanh(sound * np.float32(log_uniform(random, 0.5, 12) / loudness(sound)))
        sound = passed(driven, "lowpass", random.uniform(2500, 7000))
    if random.random() < 0.5:
        sound = coloured(random, sound)
    if part.program not in BASSES and random.random() < (0.03 if part.program == DRUMS else 0.15):
        add_at(sound, random.uniform(0.07, 0.45), sound * random.uniform(0.1, 0.45))
    return sound


def _roaring(random: Random, sound: Floats) -> Floats:
    """High gain: the notes' attacks flatten, and noise fills the space between the partials."""
    rough = sound * (
        1 + log_uniform(random, 0.1, 1.5) * passed(noise(random, len(sound)), "lowpass", 900)
    )
    driven = np.tanh(rough * np.float32(log_uniform(random, 2, 40) / loudness(rough)))
    return passed(passed(driven, "highpass", 90), "lowpass", random.uniform(3500, 8000))


def _with_vibrato(random: Random, sound: Floats) -> Floats:
    """Samples hold still; players waver in pitch and swell."""
    steps = len(sound) // _CONTROL_HOP + 1
    rate = random.uniform(5, 6.5) + 0.5 * wander(random, steps, 150)
    turns = 2 * np.pi * np.cumsum(rate) * _CONTROL_HOP / SAMPLE_RATE
    delay = np.sin(turns) * random.uniform(2, 10) * np.abs(wander(random, steps, 300))
    index = np.arange(len(sound), dtype=np.float64)
    wavering = np.interp(
        index + np.interp(index, np.arange(steps) * _CONTROL_HOP, delay), index, sound
    )
    swell = np.exp(0.3 * wander(random, steps, 120))
    return wavering.astype(np.float32) * np.repeat(swell, _CONTROL_HOP)[: len(sound)]


def _room(random: Random, send: Floats, in_hall: bool) -> Floats:
    seconds = log_uniform(random, 0.6, 2.8) if in_hall else log_uniform(random, 0.25, 2)
    time = clock(seconds)
    tail = noise(random, len(time))
    dark = passed(tail, "lowpass", log_uniform(random, 1000, 5000))
    response = dark * np.exp(-6.9 * time / seconds) + 0.5 * tail * np.exp(-16 * time / seconds)
    response[: round(random.uniform(0.005, 0.04) * SAMPLE_RATE)] = 0
    wet = signal.oaconvolve(send, response)[: len(send)]
    depth = log_uniform(random, 0.2, 1.8) if in_hall else log_uniform(random, 0.08, 0.9)
    return wet * np.float32(depth * loudness(send) / loudness(wet))


def _mastered(random: Random, sound: Floats) -> Floats:
    sound = sound / np.float32(loudness(sound))
    if random.random() < 0.6:
        release = np.exp(-_CONTROL_HOP / SAMPLE_RATE / log_uniform(random, 0.02, 0.25))
        level = signal.lfilter([1 - release], [1, -release], envelope(sound, _CONTROL_HOP))
        gain = np.maximum(level / random.uniform(0.2, 0.8), 1) ** -random.uniform(0.4, 0.9)
        sound = sound * np.repeat(gain.astype(np.float32), _CONTROL_HOP)[: len(sound)]
    if random.random() < 0.5:
        sound = np.tanh(sound * np.float32(log_uniform(random, 0.15, 0.8) / loudness(sound)))
    return sound
