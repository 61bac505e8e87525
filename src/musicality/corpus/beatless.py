"""Sound with no beat: silence, noise, held chords and speech."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE, read_mono
from musicality.corpus.dsp import coloured, noise, passed
from musicality.corpus.instruments import Orchestra
from musicality.corpus.score import OSCILLATOR, Part, Random, log_uniform, make_notes, wander

_WORDS = (
    "the a and of to in that it was we you they not but for with on at this have will about when "
    "after people morning water little window number because together important question river "
    "remember different yesterday information station quickly house read walk long small speak "
    "never every another beautiful government music afternoon over brown today, again. here? so,"
).split()
_VOICES = ("en", "en-us", "en+f3", "en-us+f2", "en+m3", "de", "fr+f4", "es", "it+m2")


def make_beatless(random: Random, seconds: float, orchestra: Orchestra) -> Floats:
    """Speech is among the kinds only where the espeak-ng program is installed."""
    length = round(seconds * SAMPLE_RATE)
    kind = random.random()
    if kind < 0.5 and shutil.which("espeak-ng"):
        sound = _speech(random, seconds)[:length]
    elif kind < 0.75:
        sound = _held_chord(random, length, orchestra)
    else:
        sound = _noise(random, length)
    return sound * np.float32(0.9 / (np.abs(sound).max() + 1e-9))


def _speech(random: Random, seconds: float) -> Floats:
    text = " ".join(random.choice(_WORDS, round(seconds * 3)))
    voice = ["-v", str(random.choice(_VOICES))]
    voice += ["-s", str(random.integers(120, 210)), "-p", str(random.integers(25, 80))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        subprocess.run(["espeak-ng", *voice, "-w", str(path), text], check=True)
        return read_mono(path)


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
