"""What the beat-level network learns from: readings of songs, right and wrong, and their batches.

Like the frame network's, each batch depends only on the seed and the step.
"""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset, default_convert

from musicality.arrays import Floats, Ints
from musicality.errors import MusicalityError
from musicality.files import updating
from musicality.network.beat_features import BLOCK_BEATS, FEATURE_COUNT, describe
from musicality.network.beat_network import CHANNELS, LEVELS
from musicality.network.chroma import CHROMA_POOLING
from musicality.network.features import FPS, register_levels
from musicality.network.targets import bar_classes
from musicality.rhythm import Rhythm
from musicality.rhythm.record import with_beats
from musicality.rhythm.tempo import nearest_beats
from musicality.training.config import Config
from musicality.training.examples import Example

UNKNOWN = -1

_MISREAD = 0.45  # Near a half, so that the output weighs a reading against its rivals.
_FEWEST_BEATS, _FEWEST_CLIP_BEATS = 16, 8
_CLIP_SECONDS = 4, 34  # Live tracking must number a song from its first few seconds.
_ROW_BEATS = {24: (0, 32), 64: (24, np.inf), 192: (128, np.inf)}
"""The lengths of a batch's rows, each with the lengths of the readings that it is cut from."""
_BEATS_PER_CLIP = 384  # A batch has so many beats for each clip of `batch_size`.
_FEWEST_READINGS = 30

Random = np.random.Generator
Reading = tuple[Floats, Ints]
"""A row of features for each beat, and its class for each of `CHANNELS`."""


def readings(
    random: Random,
    sound: tuple[Floats, Floats],
    rhythm: Rhythm,
    opens_section: Ints,
    whole: int,
    clips: int,
) -> Iterator[Reading]:
    """A song `whole` times, or nearly whole, and short clips of it; some of them misread.

    `sound` is its register levels and its chroma.
    """
    size = len(rhythm.beats)
    if size < _FEWEST_BEATS or not (bpm := rhythm.tempo):
        return
    first_bar = np.where(rhythm.counts > 0, rhythm.counts == rhythm.positions, UNKNOWN)
    level = np.full(size, LEVELS.index("right"))
    classes = np.stack([bar_classes(rhythm.positions), level, first_bar, opens_section], axis=1)
    for number in range(whole + clips):
        seconds = np.exp(random.uniform(*np.log(_CLIP_SECONDS)))
        length = BLOCK_BEATS if number < whole else max(_FEWEST_CLIP_BEATS, int(seconds * bpm / 60))
        first = random.integers(max(size - length, min(8, size // 8)) + 1)
        kept = slice(first, first + length)
        beats, known = rhythm.beats[kept], classes[kept]
        if random.random() < _MISREAD:
            beats, known = _misread(random, with_beats(rhythm, kept))
        beats = np.sort(beats + random.normal(0, 0.008) + random.normal(0, 0.004, len(beats)))
        # A clip or a stream stops within its last beat.
        end = int((beats[-1] + random.random() * 60 / bpm) * FPS) + 1
        heard = sound[0][:end], sound[1][: end // CHROMA_POOLING + 1]
        yield describe(*heard, np.maximum(beats, np.arange(len(beats)) * 1e-3))[0], known


def _misread(random: Random, rhythm: Rhythm) -> tuple[Floats, Ints]:
    """Beats at a wrong level or phase. They keep what bars they can, since users may want them."""
    bpm, last = rhythm.tempo or 0, len(rhythm.beats) - 1
    level = random.choice(["off-beat", *["too fast"] * (bpm < 135), *["too slow"] * (bpm > 96)])
    in_four = bool(rhythm.meter == 4 and rhythm.positions.all())
    if level == "off-beat":
        places = np.arange(0.5, last)
        positions = np.zeros(len(places))
    elif level == "too fast":
        places = np.arange(0, last, 0.5)
        halves = 2 * (rhythm.positions[places.astype(int)] - 1 + places % 1)
        positions = (halves % 4 + 1) * in_four
    else:
        places = every_other = np.arange(random.integers(2), last, 2)
        counts = rhythm.counts[every_other]
        positions = (counts + 1) // 2 * (in_four and (counts % 2 == 1).all())
        if in_four and rhythm.positions[every_other[0]] % 2 == 0:
            level = "off-beat"
    classes = np.full((len(places), len(CHANNELS)), UNKNOWN)
    classes[:, 0], classes[:, 1] = bar_classes(positions.astype(int)), LEVELS.index(level)
    return np.interp(places, np.arange(last + 1), rhythm.beats), classes


def _opens_section(rhythm: Rhythm) -> Ints:
    """1 for the beats of each bar that opens an annotated section."""
    if len(rhythm.sections) < 2 or not rhythm.positions.any():
        return np.full(len(rhythm.beats), UNKNOWN)
    bars = np.cumsum(rhythm.positions == 1)
    opening = bars[nearest_beats(rhythm.beats, [section.start for section in rhythm.sections])]
    return np.isin(bars, opening).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Shard:
    """Readings laid end to end, and their share of a batch. If all are 0, size decides."""

    features: Floats
    classes: Ints
    lengths: Ints
    share: float = 0

    @classmethod
    def of(cls, every: Iterable[Reading], share: float = 0) -> "Shard":
        pairs = [(rows.astype(np.float16), classes.astype(np.int8)) for rows, classes in every]
        return cls(
            np.concatenate([np.zeros((0, FEATURE_COUNT), np.float16), *(p[0] for p in pairs)]),
            np.concatenate([np.zeros((0, len(CHANNELS)), np.int8), *(p[1] for p in pairs)]),
            np.array([len(classes) for _, classes in pairs], np.int64),
            share,
        )

    @classmethod
    def load(cls, path: Path, share: float = 0) -> "Shard":
        try:
            with np.load(path) as stored:
                shard = cls(stored["features"], stored["classes"], stored["lengths"], share)
            beats = shard.lengths.sum()
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise MusicalityError(f"{path}: not a readable file of readings: {error}") from error
        shapes = shard.features.shape, shard.classes.shape
        if shapes != ((beats, FEATURE_COUNT), (beats, len(CHANNELS))):
            raise MusicalityError(f"{path}: its readings were made for another network")
        return shard

    def save(self, path: Path) -> None:
        with updating(path) as scratch, scratch.open("wb") as file:
            np.savez(file, features=self.features, classes=self.classes, lengths=self.lengths)

    def split(self, held_share: float) -> tuple["Shard", "Shard"]:
        """To learn from, and to validate on. A song's readings are neighbours, so one cut does."""
        count = round(len(self.lengths) * (1 - held_share))
        beats = self.lengths[:count].sum()
        return (
            Shard(self.features[:beats], self.classes[:beats], self.lengths[:count], self.share),
            Shard(self.features[beats:], self.classes[beats:], self.lengths[count:], self.share),
        )

    @cached_property
    def readings_for(self) -> dict[int, Ints]:
        """The readings that suit each length of row."""
        return {
            size: np.flatnonzero((self.lengths > low) & (self.lengths <= high))
            for size, (low, high) in _ROW_BEATS.items()
        }

    def draw(self, random: Random, size: int) -> slice:
        """Where up to `size` beats of one reading lie."""
        number = random.choice(self.readings_for[size])
        room = max(0, self.lengths[number] - size)
        first = self.lengths[:number].sum() + np.clip(random.integers(-30, room + 30), 0, room)
        return slice(first, first + min(size, self.lengths[number]))


def shard_of_songs(examples: Sequence[Example], config: Config) -> Shard:
    """The fewer the songs, the more readings each gets."""
    random = np.random.default_rng(config.seed)
    count = int(np.clip(200 // max(1, len(examples)), 2, 8))

    def of_song(example: Example) -> Iterator[Reading]:
        sound = register_levels(example.features().astype(np.float32)), example.chroma()
        opens_section = _opens_section(example.rhythm)
        return readings(random, sound, example.rhythm, opens_section, count, 3 * count)

    shard = Shard.of(reading for example in examples for reading in of_song(example))
    return replace(shard, share=sum(config.folders.values()))


class BeatBatches(Dataset[dict[str, Tensor]]):
    """Short, middling and long rows take turns, since all will be tracked."""

    def __init__(self, shards: Sequence[Shard], config: Config) -> None:
        self._config = config
        every = [
            (size, [shard for shard in shards if len(shard.readings_for[size])])
            for size in _ROW_BEATS
        ]
        counts = [sum(len(shard.readings_for[size]) for shard in own) for size, own in every]
        # A few readings would be learned by heart if they had a turn of their own.
        enough = max(1, min(_FEWEST_READINGS, max(counts)))
        self._turns = [turn for turn, count in zip(every, counts, strict=True) if count >= enough]

    def __bool__(self) -> bool:
        return bool(self._turns)

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        random = np.random.default_rng([self._config.seed, step])
        size, shards = self._turns[step % len(self._turns)]
        shares = np.array([shard.share or 1 / len(shards) for shard in shards])
        if not any(shard.share for shard in shards):
            shares = np.array([len(shard.features) for shard in shards])
        count = self._config.batch_size * _BEATS_PER_CLIP // size
        features = np.zeros((count, size, FEATURE_COUNT), np.float32)
        classes = np.full((count, size, len(CHANNELS)), UNKNOWN)
        for row, number in enumerate(random.choice(len(shards), count, p=shares / shares.sum())):
            rows = shards[number].draw(random, size)
            features[row, : rows.stop - rows.start] = shards[number].features[rows]
            classes[row, : rows.stop - rows.start] = shards[number].classes[rows]
        if self._config.augment:
            features = _blurred(random, features)
        present = classes[..., list(CHANNELS).index("level")] != UNKNOWN
        return default_convert({"features": features, "classes": classes, "present": present})


def _blurred(random: Random, features: Floats) -> Floats:
    """Records are less tidy than outlines: cues are weakened, or lost for a beat or for good."""
    count, size, _ = features.shape
    shape = (count, 1, FEATURE_COUNT)
    gains = np.exp(random.normal(0, 0.25, shape)) * (random.random(shape) > 0.1)
    kept = random.random((count, size, 1)) > 0.04
    noise = np.roll(features, random.integers(1, count), axis=0)[:, ::-1]
    noise_levels = 0.6 * random.random((count, 1, 1), np.float32)
    return features * gains.astype(np.float32) * kept + noise * noise_levels
