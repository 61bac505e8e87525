"""Turning one part into sound, from soundfonts, drum samples or our synthesisers."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.audio import AUDIO_SUFFIXES, SAMPLE_RATE, read_mono
from musicality.corpus import synths
from musicality.corpus.dsp import add_at, clock, resampled
from musicality.corpus.score import (
    BOWED,
    DRUMS,
    METRONOME,
    OSCILLATOR,
    VOICE,
    Notes,
    Part,
    Random,
    make_notes,
)
from musicality.errors import MusicalityError

_DRUM_BANK = 128
_SAMPLE_NAMES = {
    (35, 36): r"kick|bassdrum|\bbd",
    (38, 40): r"snare",
    (42, 44): r"closed|pedal",
    (46,): r"open.*h|h.*open",
    (49, 57): r"crash",
    (51, 59): r"ride",
}
# Roland's electronic kits use these keys, outside General MIDI, for the hi-hat's edge.
_KEY_ALIASES = {22: 42, 26: 46}

Preset = tuple[Path, int]


class Orchestra:
    """The sounds to choose from. With no soundfont, every part is synthesised."""

    def __init__(self, soundfonts: Sequence[Path] = (), drum_samples: Path | None = None) -> None:
        self._presets: dict[int, list[Preset]] = {}
        for path in soundfonts:
            for program in range(128):
                for bank, slot in ((0, program), (_DRUM_BANK, DRUMS)):
                    if (index := _soundfont(path).get_preset_index(bank, program)) >= 0:
                        self._presets.setdefault(slot, []).append((path, index))
        files = sorted(drum_samples.rglob("*")) if drum_samples else []
        files = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
        self._samples = {
            key: [file for file in files if re.search(pattern, file.stem.lower())]
            for keys, pattern in _SAMPLE_NAMES.items()
            for key in keys
        }

    def play(self, random: Random, part: Part, length: int, *, synthetic: bool) -> Floats:
        if part.program == DRUMS:
            return self._drum(random, part.notes, length, synthetic)
        if part.program == VOICE:
            return synths.sing(random, part.notes, length)
        if part.program == METRONOME:
            return synths.tick(random, part.notes, length)
        if part.program == BOWED:
            return synths.bow(random, part.notes, length)
        if part.program == OSCILLATOR or part.program not in self._presets:
            return synths.oscillate(random, part.notes, length)
        return _sequence(self._choose(random, part.program), part.notes, length)

    def _choose(self, random: Random, program: int) -> Preset:
        return self._presets[program][random.integers(len(self._presets[program]))]

    def _drum(self, random: Random, notes: Notes, length: int, synthetic: bool) -> Floats:
        track = np.zeros(length, np.float32)
        machine = DRUMS not in self._presets or random.random() < (0.9 if synthetic else 0.08)
        kit = None if machine else self._choose(random, DRUMS)
        sampled = not machine and random.random() < 0.5
        for key in np.unique(notes["pitch"]).tolist():
            sound = self._one_shot(random, _KEY_ALIASES.get(key, key), kit, sampled)
            sound = resampled(sound, np.exp(random.normal(0, 0.12)))
            if not machine and random.random() < 0.25:
                sound *= np.exp(-clock(10)[: len(sound)] / random.uniform(0.05, 0.4))
            sound *= np.exp(random.normal(0, 0.4))
            for note in notes[notes["pitch"] == key]:
                add_at(track, note["start"], sound * note["velocity"] ** 1.7)
        return track

    def _one_shot(self, random: Random, key: int, kit: Preset | None, sampled: bool) -> Floats:
        if kit is None:
            return synths.machine_drum(random, key)
        sound = _kit_sound(kit, key)
        if sampled and (files := self._samples.get(key)):
            return _sample(files[random.integers(len(files))]) * np.abs(sound).max()
        return sound


@cache
def _soundfont(path: Path) -> Any:
    from tinysoundfont import _tinysoundfont  # Its public class renders only in stereo.

    try:
        font = _tinysoundfont.SoundFont(str(path))
    except RuntimeError as error:
        raise MusicalityError(f"{path}: not a readable soundfont") from error
    font.set_output(_tinysoundfont.OutputMode.Mono, SAMPLE_RATE, 0.0)
    return font


def _sequence(preset: Preset, notes: Notes, length: int) -> Floats:
    font, index = _soundfont(preset[0]), preset[1]
    track = np.zeros(length, np.float32)
    buffer = track.data.cast("B")
    events = sorted(
        (min(round(time * SAMPLE_RATE), length), force, pitch)
        for start, end, pitch, velocity in notes.tolist()
        for time, force in ((start, velocity**1.5), (end, 0.0))
    )
    done = 0
    for sample, force, pitch in [*events, (length, 0.0, 0)]:
        if sample > done:
            font.render(buffer[4 * done : 4 * sample])
            done = sample
        if force:
            font.note_on(index, pitch, force)
        else:
            font.note_off(index, pitch)
    font.reset()
    font.render(np.zeros(4096, np.float32).data.cast("B"))  # The reset leaves a short fade.
    return track


@cache
def _kit_sound(kit: Preset, key: int) -> Floats:
    return _trimmed(_sequence(kit, make_notes([(0, 1.9, key, 0.9)]), 2 * SAMPLE_RATE))


@cache
def _sample(path: Path) -> Floats:
    sound = read_mono(path)[: 3 * SAMPLE_RATE]
    sound = sound / (np.abs(sound).max() + 1e-9)
    return _trimmed(sound[max(0, int(np.argmax(np.abs(sound) > 0.05)) - 20) :])


def _trimmed(sound: Floats) -> Floats:
    audible = np.flatnonzero(np.abs(sound) >= 1e-3 * np.abs(sound).max())
    return sound[: audible[-1] + 1]
