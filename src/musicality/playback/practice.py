"""A practice track: part of a song, slowed, counted in, counted aloud and repeated.

`recipe/make_voice.py` makes the spoken counts, and says from what.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.audio import Block, read_mono, write_audio
from musicality.audio.sound import Sound, safe_gain
from musicality.errors import InvalidValueError, MusicalityError
from musicality.formats.media.clicks import click_sound, mixed
from musicality.playback.stretch import stretch
from musicality.rhythm import Rhythm, Section
from musicality.rhythm.counts import count_length, eights_of
from musicality.rhythm.pauses import beat_ends
from musicality.rhythm.tempo import nearest_beats

# The practice page reads this file too.
_SHARED = json.loads(Path(__file__).with_name("counting.json").read_bytes())

PATTERNS = {name: tuple(counts) for name, counts in _SHARED["patterns"].items()}
CUES = ("voice", "clicks", "none")

_SONG_GAIN, _VOICE_GAIN = _SHARED["song_gain"], _SHARED["voice_gain"]  # They add up to full scale.
_FADE_SECONDS = _SHARED["fade_seconds"]

VOICE_FILE = Path(__file__).with_name("voice.flac")
HIGHEST_COUNT = _SHARED["highest_count"]
SLOT_SECONDS = _SHARED["slot_seconds"]
STRESS_SECONDS = _SHARED["stress_seconds"]
"""The file has a slot for each word. Its vowel starts this far in: that moment goes on the beat."""

_WORD_SECONDS = _SHARED["word_seconds"]


@dataclass(frozen=True, kw_only=True)
class Drill:
    speed: float = 1.0
    cue: str = "voice"
    counts: tuple[int, ...] = PATTERNS["every"]
    """Those that are spoken or clicked."""
    count_in: bool = True
    repeats: int = 1


def section_beats(rhythm: Rhythm, name: str) -> slice:
    """The beats of a section. `B` or `chorus` is the first with that label or name, `B2` or
    `chorus 2` the second, and `3` the song's third."""
    sections, seen = rhythm.sections, Counter[str]()
    known = {str(number): [section] for number, section in enumerate(sections, 1)}
    # Sections in a row that have one name are one chorus, or one intro.
    parts = [(key or "", list(run)) for key, run in groupby(sections, lambda each: each.name)]
    for keyed in (parts, [(section.label, [section]) for section in sections]):
        numbered, plain = {}, dict[str, list[Section]]()
        seen.clear()
        for key, run in (("".join(key.casefold().split()), run) for key, run in keyed if key):
            seen[key] += 1
            numbered[f"{key}{seen[key]}"] = run
            plain.setdefault(key, run)
        known |= numbered | plain  # So a person's own label wins over every other meaning.
    if run := known.get("".join(name.casefold().split()), []):
        edges = np.append(rhythm.beats, beat_ends(rhythm.beats)[-1])
        first, stop = nearest_beats(edges, [run[0].start, run[-1].end])
        if first < stop:
            return slice(first, stop)
    listed = ", ".join(section.text for section in rhythm.sections) or "none"
    raise MusicalityError(f"no section with beats is called '{name}'; the song has {listed}")


def eights_beats(rhythm: Rhythm, text: str) -> slice:
    """The beats of `5` or `5-8`, with eights numbered as on the count sheet."""
    if not (match := re.fullmatch(r"\s*(\d{1,6})(?:\s*[-\u2013]\s*(\d{1,6}))?\s*", text)):
        raise InvalidValueError(f"eights must be a number or a range such as 5-8, not '{text}'")
    first, last, numbers = int(match[1]), int(match[2] or match[1]), eights_of(rhythm.counts)
    if not 1 <= first <= last <= numbers[-1]:
        raise MusicalityError(f"there are no eights {text}; the song has 1-{numbers[-1]}")
    return slice(*np.searchsorted(numbers, [first, last + 1]))


def write_practice_track(
    path: Path, sound: Sound, rhythm: Rhythm, drill: Drill, part: slice | None = None
) -> None:
    """`part` chooses beats, and is the whole song by default."""
    beats, counts = rhythm.beats[part or slice(None)], rhythm.counts[part or slice(None)]
    ends = beat_ends(rhythm.beats)[part or slice(None)]
    start, end = (beats[0], ends[-1]) if part else (0.0, sound.seconds)
    times, lengths = (beats - start) / drill.speed, (ends - beats) / drill.speed
    cued = np.isin(counts, drill.counts) & (drill.cue != "none")
    lead = 0.0
    if drill.count_in:
        # The count-in leads to the first 1, and takes the place of any counts before it.
        one = int(np.argmax(counts == 1))
        cycle = max(int(count_length(rhythm.meter or 4)), 2)
        steps = np.arange(-min(4, -(-cycle // 2)), 0)
        period = float(np.median(lengths[one : one + 4]))
        lead = max(0, STRESS_SECONDS - times[one] - steps[0] * period)
        times = np.append(times[one] + steps * period, times[one:])
        counts = np.append((counts[one] + steps - 1) % cycle + 1, counts[one:])
        lengths = np.append(np.full(len(steps), period), lengths[one:])
        cued = np.append(np.ones(len(steps), bool), cued[one:])
    gain = 1 if drill.cue == "none" and not drill.count_in else _SONG_GAIN
    cues = []
    for time, count, room in zip(times[cued], counts[cued], lengths[cued], strict=True):
        cue, stress = _cue(int(count), sound.rate, min(round(room, 2), SLOT_SECONDS), drill.cue)
        cues.append((round((lead + time - stress) * sound.rate), cue))
    music = (block * np.float32(gain) for block in _music(sound, start, end, drill.speed))
    silence = np.zeros((sound.channels, round(lead * sound.rate)), np.float32)
    once = Sound(mixed(((block, sound.rate) for block in chain([silence], music)), cues))
    # A word starts before its beat, so the first one begins at the end of the repeat before.
    seam = max(0, once.length - sound.rate)
    early = [(first + once.length - seam, cue) for first, cue in cues if first < 0]
    joint = Sound(mixed(once.blocks(seam), early))
    gain = safe_gain(max(once.peak, joint.peak), path)

    def repeated() -> Iterator[Block]:
        for repeat in range(drill.repeats, 0, -1):
            yield from once.blocks(0, seam, gain)
            yield from joint.blocks(gain=gain) if repeat > 1 else once.blocks(seam, gain=gain)

    write_audio(path, repeated(), bits=sound.bits)


def _music(sound: Sound, start: float, end: float, speed: float) -> Iterator[Floats]:
    """It fades out at its very end, or the cut would click."""
    if speed == 1:
        first, stop = round(start * sound.rate), round(end * sound.rate)
        blocks: Iterator[Floats] = (samples for samples, _ in sound.blocks(first, stop))
        left = stop - first
    else:
        span = np.array([start, end])
        target = (span - start) / speed
        blocks, left = stretch(sound, span, target), round(target[1] * sound.rate)
    fade = _FADE_SECONDS * sound.rate
    for block in blocks:
        left -= block.shape[1]
        if left < fade:
            block = block * np.minimum(1, (left + np.arange(block.shape[1])[::-1]) / fade)
        yield block


@cache  # Or each beat would hold its own copy of a word.
def _cue(count: int, rate: int, room: float, kind: str) -> tuple[Floats, float]:
    if kind == "clicks" or count > HIGHEST_COUNT:
        return click_sound(rate, count == 1), 0.0
    word, stress = speak_count(count, rate, room)
    return word * _VOICE_GAIN, stress


def speak_count(count: int, rate: int, room: float) -> tuple[Floats, float]:
    """A word, hurried if it has under `room` seconds; and how far into it the stress falls."""
    slot = round(SLOT_SECONDS * rate)
    word = _words(rate)[(count - 1) * slot : count * slot]
    if room >= _WORD_SECONDS:
        return word, STRESS_SECONDS
    edges = np.array([0, STRESS_SECONDS, SLOT_SECONDS])
    hurried = edges * max(0.5, room / _WORD_SECONDS)
    return np.hstack(list(stretch(Sound([(word[None], rate)]), edges, hurried)))[0], hurried[1]


@cache
def _words(rate: int) -> Floats:
    return read_mono(VOICE_FILE, rate)
