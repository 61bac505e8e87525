"""Turning one part into sound, from soundfonts, recorded notes and hits, or synthesisers."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.audio import AUDIO_SUFFIXES, SAMPLE_RATE, read_mono
from musicality.corpus.dsp import (
    add_at,
    clock,
    envelope,
    hertz,
    noise,
    passed,
    resampled,
)
from musicality.corpus.score import (
    BOWED_OR_BLOWN,
    CLAP,
    CLICK,
    DRUMS,
    KICK,
    METRONOME,
    OSCILLATOR,
    RAP,
    RIM,
    SNARE,
    VOICE,
    Notes,
    Part,
    Random,
    log_uniform,
    make_notes,
)
from musicality.corpus.voices import rap, sing, speech, syllables
from musicality.errors import MusicalityError

_DRUM_BANK = 128
_SAMPLE_SECONDS = 5
_SPEECH_SECONDS = 12  # Enough for about 40 syllables.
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

_RECORDED_SHARE = 0.5  # Of the parts that a soundfont could play too.
_ATTACK_HOP, _ATTACK_SECONDS, _LONGEST_LEAD_SECONDS = 64, 0.25, 0.1
_NOTE_NAME = re.compile(r"([a-g])([#sb]?)(\d)", re.IGNORECASE)

Preset = tuple[Path, int]
Recorded = dict[int, list[Path]]
"""One instrument's recordings of each pitch."""

_TOMS = (41, 43, 45, 47, 48, 50)


class Orchestra:
    """The sounds to choose from. With no soundfont, every part is synthesised."""

    def __init__(
        self,
        soundfonts: Sequence[Path] = (),
        drum_samples: Path | None = None,
        voices: Path | None = None,
        instruments: Path | None = None,
    ) -> None:
        self._instruments = _recorded_instruments(instruments)
        self._presets: dict[int, list[Preset]] = {}
        for path in soundfonts:
            for program in range(128):
                for bank, slot in ((0, program), (_DRUM_BANK, DRUMS)):
                    if (index := _soundfont(path).get_preset_index(bank, program)) >= 0:
                        self._presets.setdefault(slot, []).append((path, index))
        self._voices, files = _audio_files(voices), _audio_files(drum_samples)
        self._samples = {
            key: [file for file in files if re.search(pattern, file.stem.lower())]
            for keys, pattern in _SAMPLE_NAMES.items()
            for key in keys
        }

    def play(self, random: Random, part: Part, length: int, *, synthetic: bool) -> Floats:
        if part.program == DRUMS:
            return self._drum(random, part.notes, length, synthetic)
        if part.program in (VOICE, RAP):
            return self._voice(random, part, length)
        if part.program == METRONOME:
            return tick(random, part.notes, length)
        low, high = np.quantile(part.notes["pitch"], [0.1, 0.9])
        fitting = [
            notes
            for notes in self._instruments.get(part.program, [])
            if min(notes) - 5 <= low and high <= max(notes) + 5
        ]
        if fitting and (part.program not in self._presets or random.random() < _RECORDED_SHARE):
            return _play_recorded(random, fitting[random.integers(len(fitting))], part, length)
        if part.program == OSCILLATOR or part.program not in self._presets:
            return oscillate(random, part.notes, length)
        preset = self._choose(random, part.program)
        lead = round(_preset_lead(preset, int(np.median(part.notes["pitch"]))) * SAMPLE_RATE)
        return _sequence(preset, part.notes, length + lead)[lead:]

    def speak(self, random: Random, seconds: float) -> Floats | None:
        return speech(random, seconds, self._voices)

    def _voice(self, random: Random, part: Part, length: int) -> Floats:
        is_recorded = part.program == RAP or (self._voices and random.random() < 0.7)
        talk = self.speak(random, _SPEECH_SECONDS) if is_recorded else None
        spoken = [] if talk is None else syllables(talk)
        perform = rap if spoken and part.program == RAP else sing
        return perform(random, part.notes, length, spoken)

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
            return machine_drum(random, key)
        sound = _kit_sound(kit, key)
        if sampled and (files := self._samples.get(key)):
            return _sample(files[random.integers(len(files))]) * np.abs(sound).max()
        return sound


def _audio_files(folder: Path | None) -> list[Path]:
    files = sorted(folder.rglob("*")) if folder else []
    return [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES and file.is_file()]


def _recorded_instruments(folder: Path | None) -> dict[int, list[Recorded]]:
    """By program, from files such as `40-41-violin/Cs5.wav`."""
    folders: dict[str, Recorded] = {}
    for file in _audio_files(folder):
        if name := _NOTE_NAME.match(file.stem.lower()):
            pitch = "c d ef g a b".index(name[1]) + {"": 0, "b": -1}.get(name[2], 1)
            notes = folders.setdefault(file.parent.name, {})
            notes.setdefault(12 * (int(name[3]) + 1) + pitch, []).append(file)
    instruments: dict[int, list[Recorded]] = {}
    for title, notes in folders.items():
        for program in re.findall(r"\d+", title):
            instruments.setdefault(int(program), []).append(notes)
    return instruments


def _play_recorded(random: Random, recorded: Recorded, part: Part, length: int) -> Floats:
    """A slurred note starts past its recording's attack, and fades in as the last one fades out."""
    track, pitches = np.zeros(length, np.float32), np.array(list(recorded))
    slurs = random.uniform(0.2, 0.95) * (part.program in BOWED_OR_BLOWN)
    attack, release, last_end = log_uniform(random, 0.03, 0.2), log_uniform(random, 0.04, 0.2), -1
    for start, end, pitch, velocity in part.notes.tolist():
        nearest = int(pitches[np.abs(pitches - pitch).argmin()])
        source = _sample(recorded[nearest][random.integers(len(recorded[nearest]))])
        is_slurred = random.random() < slurs * (1 if start < last_end + 0.05 else 0.3)
        rise = min(attack * random.uniform(0.5, 1.5), (end - start) / 2) if is_slurred else 0.001
        time, last_end = clock(min(end - start + release, _SAMPLE_SECONDS)), end
        speed = 2 ** ((pitch - nearest + random.normal(0, 0.08 * slurs)) / 12)
        where = (time * speed + is_slurred * random.uniform(0.15, 0.5)) * SAMPLE_RATE
        source = source[: int(where[-1]) + 2]
        sound = np.interp(where, np.arange(len(source)), source, right=0)
        shape = np.minimum(np.minimum(time / rise, time[::-1] / release), 1)
        lead = rise / 2 if is_slurred else _lead(source) / speed
        add_at(track, start - lead, sound * shape * velocity**1.7)
    return track


def _lead(note: Floats) -> float:
    """How many seconds early a player starts this note, so that it is heard on the beat.

    A bowed or blown note is heard when it reaches about half its level. A network that learns
    the start of the sound in place of that is early on every orchestra.
    """
    level = envelope(note[: round(_ATTACK_SECONDS * SAMPLE_RATE)], _ATTACK_HOP)
    seconds = np.argmax(level >= level.max() / 2) * _ATTACK_HOP / SAMPLE_RATE
    return min(float(seconds), _LONGEST_LEAD_SECONDS)


@cache
def _preset_lead(preset: Preset, pitch: int) -> float:
    return _lead(_sequence(preset, make_notes([(0, _ATTACK_SECONDS, pitch, 0.7)]), SAMPLE_RATE))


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
    sound = read_mono(path)[: _SAMPLE_SECONDS * SAMPLE_RATE]
    sound = sound / (np.abs(sound).max() + 1e-9)
    return _trimmed(sound[max(0, int(np.argmax(np.abs(sound) > 0.05)) - 20) :])


def _trimmed(sound: Floats) -> Floats:
    audible = np.flatnonzero(np.abs(sound) >= 1e-3 * np.abs(sound).max())
    return sound[: audible[-1] + 1]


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
        top = rest * random.choice([1, 2, 2.5, 3.5])
        kick = _sweep(decay, rest, top, random.uniform(0.01, 0.05))
        return np.tanh(kick * log_uniform(random, 2, 20)) if random.random() < 0.2 else kick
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


def _ring(decay: float, hertz: float) -> Floats:
    return _sweep(decay, hertz, hertz, 1)


def _sweep(decay: float, rest_hz: float, start_hz: float, fall: float) -> Floats:
    time = clock(6 * decay)
    frequency = rest_hz + (start_hz - rest_hz) * np.exp(-time / fall)
    return np.sin(2 * np.pi * np.cumsum(frequency) / SAMPLE_RATE) * np.exp(-time / decay)


def _burst(random: Random, length: int, lowest_hz: float) -> Floats:
    return passed(noise(random, length), "highpass", lowest_hz) * np.exp(np.linspace(0, -6, length))
