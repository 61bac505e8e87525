"""Sound with no beat: speech, held chords, noise, surf, rain, applause, crackle and hum."""

import numpy as np
from scipy import signal

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE
from musicality.corpus.dsp import add_at, clock, coloured, crackle, loudness, noise, passed
from musicality.corpus.instruments import Orchestra
from musicality.corpus.score import OSCILLATOR, Part, Random, log_uniform, make_notes, wander


def make_beatless(random: Random, seconds: float, orchestra: Orchestra) -> Floats:
    """Speech is among the kinds only with recorded voices, or the espeak-ng program."""
    length = round(seconds * SAMPLE_RATE)
    kind = random.random()
    if kind < 0.4 and (talk := orchestra.speak(random, seconds)) is not None:
        sound = talk
    elif kind < 0.48:
        sound = _held_chord(random, length, orchestra)
    else:
        kinds = (_noise, _surf, _surf, _rain, _applause, _applause, _applause, _hum)
        sound = kinds[random.integers(len(kinds))](random, length)
    return sound * np.float32(0.9 / (np.abs(sound).max() + 1e-9))


def _held_chord(random: Random, length: int, orchestra: Orchestra) -> Floats:
    program = int(random.choice([OSCILLATOR] * 8 + [0, 16, 19, 48, 49, 52, 89, 91, 95]))
    intervals = [0, random.choice([3, 4]), 7, 12, -12][: random.integers(1, 6)]
    root, start = int(random.integers(45, 72)), random.choice([0, random.uniform(0, 5)])
    notes = make_notes((start, length / SAMPLE_RATE, root + step, 0.8) for step in intervals)
    return orchestra.play(random, Part(program, notes), length, synthetic=True)


def _noise(random: Random, length: int) -> Floats:
    sound = noise(random, length)
    if random.random() < 0.6:
        sound = coloured(random, passed(sound, "lowpass", log_uniform(random, 100, 8000)))
    if random.random() < 0.5:
        sound *= np.exp(0.5 * wander(random, length, log_uniform(random, 8000, 80_000)))
    return sound


def _surf(random: Random, length: int) -> Floats:
    """Waves or gusts: a rumble that swells every few seconds, and hisses at its crests."""
    period, unevenness = log_uniform(random, 2.5, 12) * SAMPLE_RATE, random.choice([0, 0.3])
    turns = (
        np.arange(length) / period + random.random() + unevenness * wander(random, length, period)
    )
    swell = (0.5 + 0.5 * np.sin(2 * np.pi * turns)).astype(np.float32) ** random.uniform(1, 3)
    pole = 1 - log_uniform(random, 0.003, 0.8)
    rumble = signal.lfilter([1], [1, -pole], noise(random, length)).astype(np.float32)
    sound = rumble / loudness(rumble) * (swell + log_uniform(random, 0.03, 0.6))
    sound += noise(random, length) * swell**2 * log_uniform(random, 0.01, 1)
    return sound * np.exp(random.uniform(0, 0.3) * wander(random, length, 3000))


def _rain(random: Random, length: int) -> Floats:
    """From a record's few ticks to a downpour."""
    drops = crackle(random, length, log_uniform(random, 1, 300))
    bed = _noise(random, length)
    return drops / loudness(drops) + bed * (log_uniform(random, 0.03, 2) / loudness(bed))


def _applause(random: Random, length: int) -> Floats:
    sound = np.zeros(length, np.float32)
    for _ in range(round(log_uniform(random, 3, 80))):
        clap = coloured(random, noise(random, 1300)) * np.exp(-np.arange(1300) / 200)
        pace, force = random.uniform(0.18, 0.4), log_uniform(random, 0.1, 1)
        for time in np.cumsum(random.normal(pace, pace / 8, round(length / SAMPLE_RATE / pace))):
            add_at(sound, time, clap * force * random.uniform(0.5, 1))
    return sound


def _hum(random: Random, length: int) -> Floats:
    turns = 2 * np.pi * random.choice([50, 60]) * clock(length / SAMPLE_RATE).astype(np.float64)
    buzz = np.tanh(log_uniform(random, 0.5, 30) * (np.sin(turns) + random.uniform(0, 0.8)))
    return passed(buzz, "highpass", 30) + log_uniform(random, 0.002, 0.2) * _rain(random, length)
