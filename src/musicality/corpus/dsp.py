"""Small signal tools for the instruments and the mix."""

import numpy as np
from scipy import signal

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE
from musicality.corpus.score import Random, log_uniform

_TOP_HZ = 0.48 * SAMPLE_RATE


def clock(seconds: float) -> Floats:
    return np.arange(max(1, round(seconds * SAMPLE_RATE)), dtype=np.float32) / SAMPLE_RATE


def noise(random: Random, length: int) -> Floats:
    return random.standard_normal(length, dtype=np.float32)


def crackle(random: Random, length: int, ticks_a_second: float) -> Floats:
    ticks = noise(random, length) ** 3 * (random.random(length) < ticks_a_second / SAMPLE_RATE)
    return coloured(random, passed(ticks, "lowpass", log_uniform(random, 1500, 10_000)))


def hertz(pitch: float | Floats) -> Floats:
    return 440 * np.exp2((pitch - 69) / 12)


def add_at(track: Floats, seconds: float, sound: Floats) -> None:
    start = max(0, round(seconds * SAMPLE_RATE))
    room = track[start : start + len(sound)]
    room += sound[: len(room)]


def passed(sound: Floats, kind: str, cutoff_hz: float) -> Floats:
    """Through a second-order "lowpass" or "highpass"."""
    b, a = signal.butter(2, min(cutoff_hz, _TOP_HZ), kind, fs=SAMPLE_RATE)
    return _filtered(b, a, sound)


def resonated(sound: Floats, centre_hz: float, width_hz: float) -> Floats:
    radius = np.exp(-np.pi * width_hz / SAMPLE_RATE)
    angle = 2 * np.pi * min(centre_hz, _TOP_HZ) / SAMPLE_RATE
    gain = (1 - radius**2) / 2
    return _filtered([gain, 0, -gain], [1, -2 * radius * np.cos(angle), radius**2], sound)


def coloured(random: Random, sound: Floats) -> Floats:
    """With one random, broad boost or cut."""
    centre = log_uniform(random, 80, 7000)
    band = resonated(sound, centre, centre * random.uniform(0.5, 2))
    return sound + np.float32(log_uniform(random, 0.3, 3.5) - 1) * band


def resampled(sound: Floats, speed: float) -> Floats:
    where = np.arange(0, len(sound), speed)
    return np.interp(where, np.arange(len(sound)), sound).astype(np.float32)


def envelope(sound: Floats, hop: int) -> Floats:
    """The RMS of each `hop` samples."""
    frames = np.pad(sound, (0, -len(sound) % hop)).reshape(-1, hop)
    return np.sqrt(np.einsum("ij,ij->i", frames, frames) / hop)


def loudness(sound: Floats) -> float:
    """The level while playing, whatever the rests between."""
    levels = envelope(sound, 4096).astype(np.float64)
    return float(np.sqrt(np.sum(levels**4) / (np.sum(levels**2) + 1e-30))) + 1e-9


def _filtered(b: list[float], a: list[float], sound: Floats) -> Floats:
    # The offset keeps a fading tail out of the denormal range, where arithmetic is slow.
    return signal.lfilter(b, a, sound + np.float32(1e-12)).astype(np.float32)
