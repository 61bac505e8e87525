"""Instruments that need no samples: a singer, plain oscillators and a drum machine."""

import numpy as np

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE
from musicality.corpus.dsp import add_at, clock, coloured, hertz, noise, passed, resonated
from musicality.corpus.score import (
    CLAP,
    CLICK,
    KICK,
    RIM,
    SNARE,
    Notes,
    Random,
    log_uniform,
    wander,
)

_VOWEL_FORMANTS = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [270, 2290, 3010], [570, 840, 2410], [300, 870, 2240]]
)
_TOMS = (41, 43, 45, 47, 48, 50)


def sing(random: Random, notes: Notes, length: int) -> Floats:
    """Vowels that slide between pitches, with vibrato and with consonants ahead of the note."""
    track = np.zeros(length, np.float32)
    octaves = np.round((random.uniform(52, 70) - np.median(notes["pitch"])) / 12)
    throat, breath = random.uniform(0.9, 1.25), log_uniform(random, 0.02, 0.3)
    vibrato, glide = random.uniform(0.1, 0.8), random.uniform(0.02, 0.08)
    speaks, spoken_pitch = random.random() < 0.15, random.uniform(45, 58)
    pitch = 60.0
    for note, following in zip(notes, [*notes["start"][1:], np.inf], strict=True):
        seconds = min(note["end"] + 0.12, following + 0.03, note["start"] + 4) - note["start"]
        if seconds < 0.06:
            continue
        time = clock(seconds)
        target = spoken_pitch + random.normal(0, 2) if speaks else note["pitch"] + 12 * octaves
        scoop = np.clip(pitch - target, -4, 4) - random.random()
        pitch = float(target + random.normal(0, 0.15))
        curve = pitch + scoop * np.exp(-time / glide) + 0.15 * wander(random, len(time), 1500)
        curve += vibrato * np.minimum(time * 2.5, 1) * np.sin(time * random.uniform(30, 42))
        curve -= 6 * speaks * np.minimum(time, 0.6)
        source = np.cumsum(hertz(curve) / SAMPLE_RATE) % 1 - 0.5 + breath * noise(random, len(time))
        first, second = (_vowel(random, source, throat) for _ in range(2))
        blend = np.clip(time / seconds * 2 - random.uniform(0.3, 2), 0, 1)
        shape = np.minimum(
            np.minimum(time / random.uniform(0.015, 0.09), (seconds - time) / 0.05), 1
        )
        shape *= note["velocity"] * np.exp(0.3 * wander(random, len(time), 5000))
        add_at(track, note["start"] - 0.01, (first + blend * (second - first)) * shape)
        if random.random() < 0.5:
            hiss = noise(random, round(random.uniform(0.015, 0.11) * SAMPLE_RATE))
            hiss = resonated(hiss, log_uniform(random, 2000, 8000), 2500) * np.hanning(len(hiss))
            add_at(
                track,
                note["start"] - len(hiss) / SAMPLE_RATE,
                hiss * log_uniform(random, 0.02, 0.2),
            )
    return track


def bow(random: Random, notes: Notes, length: int) -> Floats:
    """A string or wind player, or a section of them: notes that swell in and overlap."""
    track = np.zeros(length, np.float32)
    attack, vibrato = log_uniform(random, 0.03, 0.25), random.uniform(0.1, 0.45)
    players, overlap = random.choice([1, 1, 3]), random.uniform(0.02, 0.15)
    for note in notes:
        time = clock(min(note["end"] - note["start"], 8) + overlap)
        rise = min(attack * log_uniform(random, 0.5, 2), time[-1] / 2)
        shape = np.minimum(np.minimum(time / rise, time[::-1] / overlap), 1) * note["velocity"] ** 2
        shape *= np.exp(random.normal(0, 0.4) * np.minimum(time, 1.5))
        for _ in range(players):
            bend = vibrato * np.sin(time * np.float32(random.uniform(32, 44)))
            frequency = hertz(float(note["pitch"] + random.normal(0, 0.06)) + bend)
            saw = np.cumsum(frequency / SAMPLE_RATE) % 1 - 0.5
            add_at(track, note["start"] - rise / 4 + random.normal(0, 0.01), saw * shape)
    track *= 1 + random.uniform(0.02, 0.15) * noise(random, length)
    body = coloured(random, coloured(random, passed(track, "highpass", random.uniform(60, 300))))
    return passed(body, "lowpass", log_uniform(random, 1200, 5000))


def oscillate(random: Random, notes: Notes, length: int) -> Floats:
    """From a pure sine to a buzz, plucked or held."""
    track = np.zeros(length, np.float32)
    partials = np.arange(1, random.choice([1, 1, 2, 3, 6, 12]) + 1, dtype=np.float32)[:, None]
    weights = partials ** np.float32(-random.uniform(0.8, 2))
    attack = log_uniform(random, 0.0003, 0.03)
    decay = random.choice([log_uniform(random, 0.1, 2), 100])
    release = log_uniform(random, 0.001, 0.06)
    for note in notes:
        time = clock(min(note["end"] - note["start"], 20))
        turns = np.float32(2 * np.pi * hertz(note["pitch"])) * time
        shape = np.minimum(np.minimum(time / attack, time[::-1] / release), 1) * np.exp(
            -time / decay
        )
        tone = np.sum(weights * np.sin(partials * turns), axis=0)
        add_at(track, note["start"], tone * shape * note["velocity"])
    return track


def tick(random: Random, notes: Notes, length: int) -> Floats:
    """A metronome: one short beep, at each note's pitch."""
    track = np.zeros(length, np.float32)
    decay, cut = log_uniform(random, 0.002, 0.04), random.choice([6, 6, 2])
    for note in notes:
        beep = _ring(decay, float(hertz(note["pitch"])))[: round(cut * decay * SAMPLE_RATE)]
        add_at(track, note["start"], beep * note["velocity"])
    return track


def machine_drum(random: Random, key: int) -> Floats:
    """One random electronic sound for a General MIDI drum key."""
    if key in (KICK, 35):
        decay, rest = log_uniform(random, 0.025, 0.22), random.uniform(40, 80)
        return _sweep(
            decay, rest, rest * random.choice([1, 2, 2.5, 3.5]), random.uniform(0.01, 0.05)
        )
    if key in _TOMS:
        return 0.7 * _sweep(0.1, 12 * key - 400, 16 * key - 500, 0.05)
    if key in (SNARE, CLAP, 40):
        body = _ring(log_uniform(random, 0.02, 0.09), random.uniform(150, 260))
        rattle = _burst(random, len(body), random.choice([30, 800, 1500]))
        return 0.4 * rattle + random.choice([0, 0.3, 0.6]) * body
    if key in (CLICK, CLICK + 1, RIM):
        tick = _ring(log_uniform(random, 0.0004, 0.03), log_uniform(random, 400, 3000))
        return 0.6 * (tick if random.random() < 0.7 else _burst(random, len(tick), 30))
    decay = log_uniform(random, 0.15, 0.7) if key in (46, 49, 51, 57, 59) else 0.04
    length = round(decay * random.uniform(1, 5) * SAMPLE_RATE)
    return log_uniform(random, 0.1, 0.5) * _burst(random, length, random.choice([30, 4000, 7000]))


def _vowel(random: Random, source: Floats, throat: float) -> Floats:
    formants = _VOWEL_FORMANTS[random.integers(5)] * throat * random.uniform(0.88, 1.12, 3)
    gains = (1, log_uniform(random, 0.3, 1.5), log_uniform(random, 0.15, 1.3))
    bands = (g * resonated(source, f, 80 + f / 12) for g, f in zip(gains, formants, strict=True))
    return sum(bands, 0.08 * source)


def _ring(decay: float, hertz: float) -> Floats:
    return _sweep(decay, hertz, hertz, 1)


def _sweep(decay: float, rest_hz: float, start_hz: float, fall: float) -> Floats:
    time = clock(6 * decay)
    frequency = rest_hz + (start_hz - rest_hz) * np.exp(-time / fall)
    return np.sin(2 * np.pi * np.cumsum(frequency) / SAMPLE_RATE) * np.exp(-time / decay)


def _burst(random: Random, length: int, lowest_hz: float) -> Floats:
    return passed(noise(random, length), "highpass", lowest_hz) * np.exp(np.linspace(0, -6, length))
