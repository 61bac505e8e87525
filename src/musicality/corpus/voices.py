"""Singing, rapping and talking, from recorded speech cut into syllables, or from a synthesiser."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import signal

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE, read_mono
from musicality.corpus.dsp import (
    add_at,
    clock,
    envelope,
    hertz,
    loudness,
    noise,
    passed,
    resampled,
    resonated,
)
from musicality.corpus.score import Notes, Random, log_uniform, wander

_VOWEL_FORMANTS = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [270, 2290, 3010], [570, 840, 2410], [300, 870, 2240]]
)
_WORDS = (
    "the a and of to in that it was we you they not but for with on at this have will about when "
    "after people morning water little window number because together important question river "
    "remember different yesterday information station quickly house read walk long small speak "
    "never every another beautiful government music afternoon over brown today, again. here? so,"
).split()
_ESPEAK_VOICES = ("en", "en-us", "en+f3", "en-us+f2", "en+m3", "de", "fr+f4", "es", "it+m2")
_HOP = 110  # 5 ms.
_GRAIN = 256  # About two periods of a speaking voice.


@dataclass(frozen=True)
class Syllable:
    sound: Floats
    vowel: int
    """The sample at which its vowel starts, which is where listeners hear the beat."""


def speech(random: Random, seconds: float, recordings: Sequence[Path]) -> Floats | None:
    """Talk from the recordings or from espeak-ng, or `None` with neither."""
    if shutil.which("espeak-ng") and (not recordings or random.random() < 0.3):
        return _synthesised_speech(random, seconds)
    if not recordings:
        return None
    length, lines = round(seconds * SAMPLE_RATE), []
    # Neighbouring files are mostly of one speaker.
    for index in np.roll(np.arange(len(recordings)), random.integers(len(recordings))):
        lines.append(read_mono(recordings[int(index)]))
        if sum(map(len, lines)) >= length:
            break
    return np.concatenate(lines)[:length]


def _synthesised_speech(random: Random, seconds: float) -> Floats:
    text = " ".join(random.choice(_WORDS, round(seconds * 3)))
    voice = ["-v", str(random.choice(_ESPEAK_VOICES))]
    voice += ["-s", str(random.integers(120, 210)), "-p", str(random.integers(25, 80))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        subprocess.run(["espeak-ng", *voice, "-w", str(path), text], check=True)
        return read_mono(path)[: round(seconds * SAMPLE_RATE)]


def syllables(talk: Floats) -> list[Syllable]:
    """Cut at the dips between the peaks of the band that vowels fill."""
    band = passed(passed(talk, "highpass", 300), "lowpass", 2500)
    level = np.convolve(envelope(band, _HOP), np.hanning(9), "same")
    peaks, _ = signal.find_peaks(level, prominence=0.12 * level.max(), distance=20)
    found = []
    for before, peak, after in zip(peaks, peaks[1:], peaks[2:], strict=False):
        first = max(before + int(level[before:peak].argmin()), peak - 36)
        last = min(peak + int(level[peak:after].argmin()), peak + 60)
        vowel = int(np.argmax(level[first:] > (level[peak] + level[first]) / 2))
        sound = talk[first * _HOP : (last + 1) * _HOP]
        if len(sound) > vowel * _HOP + 4 * _GRAIN:
            found.append(Syllable(_faded_at_ends(sound) / loudness(sound), vowel * _HOP))
    return found


def rap(random: Random, notes: Notes, length: int, spoken: Sequence[Syllable]) -> Floats:
    """A syllable on each note, at its spoken pitch. Some rappers time the consonant instead."""
    track = np.zeros(length, np.float32)
    speed, lead = log_uniform(random, 0.85, 1.2), random.choice([1, 1, 1, 0.5, 0])
    gaps = np.diff(notes["start"], append=np.inf)
    for note, gap in zip(notes, gaps, strict=True):
        syllable = spoken[int(random.integers(len(spoken)))]
        early = lead * syllable.vowel / speed / SAMPLE_RATE
        sound = resampled(syllable.sound, speed)[: round(min(early + gap, 1) * SAMPLE_RATE) + 1]
        add_at(track, note["start"] - early, _faded_at_ends(sound) * note["velocity"])
    return track


def sing(random: Random, notes: Notes, length: int, spoken: Sequence[Syllable]) -> Floats:
    """Vowels that slide between pitches, with vibrato and with consonants ahead of the note.

    The vowels and consonants are those of `spoken`, or else synthesised.
    """
    track = np.zeros(length, np.float32)
    octaves = np.round((random.uniform(52, 70) - np.median(notes["pitch"])) / 12)
    throat, breath = random.uniform(0.9, 1.25), log_uniform(random, 0.02, 0.3)
    vibrato, glide = random.uniform(0.1, 0.8), random.uniform(0.02, 0.08)
    pitch = 60.0
    for note, following in zip(notes, [*notes["start"][1:], np.inf], strict=True):
        seconds = min(note["end"] + 0.12, following + 0.03, note["start"] + 4) - note["start"]
        if seconds < 0.06:
            continue
        time = clock(seconds)
        target = note["pitch"] + 12 * octaves
        scoop = np.clip(pitch - target, -4, 4) - random.random()
        pitch = float(target + random.normal(0, 0.15))
        curve = pitch + scoop * np.exp(-time / glide) + 0.15 * wander(random, len(time), 1500)
        curve += vibrato * np.minimum(time * 2.5, 1) * np.sin(time * random.uniform(30, 42))
        turns = np.cumsum(hertz(curve) / SAMPLE_RATE, dtype=np.float64)
        air = breath * noise(random, len(time))
        if spoken:
            consonant, first, second = _recorded(
                spoken[int(random.integers(len(spoken)))], turns, air
            )
        else:
            first, second = (_vowel(random, turns % 1 - 0.5 + air, throat) for _ in range(2))
            consonant = _hiss(random)
        blend = np.clip(time / seconds * 2 - random.uniform(0.3, 2), 0, 1)
        rise = random.uniform(0.015, 0.09)
        shape = np.minimum(np.minimum(time / rise, (seconds - time) / 0.05), 1)
        shape *= note["velocity"] * np.exp(0.3 * wander(random, len(time), 5000))
        add_at(track, note["start"] - rise / 2, (first + blend * (second - first)) * shape)
        add_at(track, note["start"] - len(consonant) / SAMPLE_RATE, consonant)
    return track


def _recorded(syllable: Syllable, turns: Floats, air: Floats) -> tuple[Floats, Floats, Floats]:
    """Its consonant, and its early and late vowel: a grain of each, repeated at the pitch."""
    # A pulse falls between two samples, and is shared by them.
    pulses = np.diff(np.floor(turns) + np.minimum(turns % 1 / np.gradient(turns), 1), prepend=1)
    vowels = []
    for half in np.array_split(syllable.sound[syllable.vowel :], 2):
        first = int(np.abs(half[_GRAIN // 2 : -_GRAIN // 2]).argmax())
        grain = half[first : first + _GRAIN] * np.hanning(_GRAIN)
        vowel = signal.oaconvolve(pulses + 0.15 * air, grain)[: len(turns)]
        vowels.append(vowel / loudness(vowel))
    return 0.5 * _faded_at_ends(syllable.sound[: syllable.vowel + 1]), vowels[0], vowels[1]


def _vowel(random: Random, source: Floats, throat: float) -> Floats:
    formants = _VOWEL_FORMANTS[random.integers(5)] * throat * random.uniform(0.88, 1.12, 3)
    gains = (1, log_uniform(random, 0.3, 1.5), log_uniform(random, 0.15, 1.3))
    bands = (g * resonated(source, f, 80 + f / 12) for g, f in zip(gains, formants, strict=True))
    return sum(bands, 0.08 * source)


def _hiss(random: Random) -> Floats:
    """A consonant, for half of the notes."""
    hiss = noise(random, round(random.uniform(0.015, 0.11) * SAMPLE_RATE))
    hiss = resonated(hiss, log_uniform(random, 2000, 8000), 2500) * np.hanning(len(hiss))
    return hiss * log_uniform(random, 0.02, 0.2) * random.integers(2)


def _faded_at_ends(sound: Floats) -> Floats:
    steps = np.arange(len(sound), dtype=np.float32)
    return sound * np.minimum(np.minimum(steps, steps[::-1]) / _HOP, 1)
