"""Batches of random clips. Each depends only on the seed and the step, so a run resumes exactly."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter
from torch import Tensor
from torch.utils.data import Dataset, default_collate, default_convert

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE
from musicality.datasets import open_dataset
from musicality.errors import MissingFileError, MusicalityError
from musicality.files import StrPath
from musicality.network.features import BANDS, FPS, POWER_FLOOR, SILENCE, band_frequencies, log_mel
from musicality.network.heads import POOLING
from musicality.network.targets import make_targets
from musicality.training.config import Config
from musicality.training.examples import Example, cached_features, examples_of, usable

# A greater change of speed would teach metrical levels that nobody taps.
_MAX_STRETCH = 0.12
_EDGE_FRAMES = 100  # Starts drawn this far outside a track snap to its ends, to show them often.
# Some batches are of more and shorter clips. Live tracking reads the last frames of a short window.
_PIECES = (1, 1, 1, 1, 2, 2, 3, 6)

Random = np.random.Generator
_DECIBEL = np.float32(np.log(10) / 10)
_OCTAVES = np.log2(band_frequencies() / 1000)


class Batches(Dataset[dict[str, Tensor]]):
    def __init__(self, examples: Sequence[Example], config: Config) -> None:
        self._examples, self._config = examples, config
        self._cumulative = np.cumsum([example.weight for example in examples])
        self._beatless = [example for example in examples if not len(example.rhythm.beats)]

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        random = np.random.default_rng([self._config.seed, step])
        pieces = int(random.choice(_PIECES)) if self._config.augment else 1
        clips = [self.clip(random, pieces) for _ in range(pieces * self._config.batch_size)]
        return default_collate(clips)

    def clip(self, random: Random, pieces: int = 1) -> dict[str, np.ndarray]:
        """A clip of the configured length, divided by `pieces`."""
        config = self._config
        length = POOLING * max(2, round(config.clip_seconds * FPS / POOLING / pieces))
        drawn = np.searchsorted(self._cumulative, random.random() * self._cumulative[-1])
        example = self._examples[drawn]
        stretched = config.augment and random.random() < 0.6
        speed = np.exp(random.uniform(-_MAX_STRETCH, _MAX_STRETCH)) if stretched else 1.0
        clip, start = _cut(random, example, length, speed)
        if config.augment:
            intruder = np.full_like(clip, SILENCE)
            if self._beatless and len(example.rhythm.beats):
                beatless = self._beatless[random.integers(len(self._beatless))]
                intruder, _ = _cut(random, beatless, length, 1)
            clip = augment(random, clip, intruder)
        beat_frames = (example.rhythm.beats * FPS - start) / speed
        targets = make_targets(
            example.rhythm, beat_frames, length, config.group_size, config.sigma_frames
        )
        return {"log_mel": clip, **targets}


def _cut(random: Random, example: Example, length: int, speed: float) -> tuple[Floats, int]:
    """A clip played at `speed`, and its first frame. The stretch comes before the crop."""
    features = example.features()
    span = int(length * speed) + 2
    room = max(0, len(features) - span)
    start = int(np.clip(random.integers(-_EDGE_FRAMES, room + _EDGE_FRAMES), 0, room))
    source = features[start : start + span].astype(np.float32)
    source = np.pad(source, ((0, span - len(source)), (0, 0)), constant_values=SILENCE)
    if speed == 1:
        return source[:length], start
    share, below = np.modf(np.arange(length, dtype=np.float32) * np.float32(speed))
    index = below.astype(np.int64)
    return source[index] + share[:, None] * (source[index + 1] - source[index]), start


class Clips(Dataset[dict[str, Tensor]]):
    """Random clips of a dataset with their targets, for a training loop of your own.

    An item is a dict of tensors at 50 frames a second. `log_mel` is (frames, bands). `beat` and
    `one` are Gaussians around the beats and the downbeats, and `labelled` is 1 where the bars are
    known. An item depends only on the seed and its index, so give each epoch another seed.

    Args:
        folder: A dataset. Its tracks with audio and a checked annotation are used.
        split: As for `open_dataset`.
        fold: A published fold, whose "train" part is the default.
        length: The number of clips.
        seconds: The length of each.
        augment: Change the speed, pitch, EQ and level, and add reverb and noise.
        seed: Another number gives other clips.
        cache: The folder for the features; by default in the user's cache.

    Example:
        >>> clips = Clips("ballroom", split="train", fold=0)
        >>> for batch in DataLoader(clips, batch_size=8):
        ...     loss = binary_cross_entropy_with_logits(network(batch["log_mel"]), batch["beat"])
    """

    def __init__(
        self,
        folder: StrPath,
        *,
        split: str | None = None,
        fold: int | None = None,
        length: int = 10_000,
        seconds: float = 20.0,
        augment: bool = True,
        seed: int = 0,
        cache: StrPath | None = None,
    ) -> None:
        split = "train" if split is None and fold is not None else split
        config = Config(clip_seconds=seconds, augment=augment, seed=seed, steps=length)
        tracks = usable(Path(folder), open_dataset(folder, split=split, fold=fold).tracks, config)
        self._cache = Path(cache) if cache else user_cache_path("musicality") / "features"
        if not (examples := list(examples_of(tracks, self._cache))):
            raise MusicalityError(f"{folder}: has no track with audio and a checked annotation")
        self._batches, self._seed, self._indices = Batches(examples, config), seed, range(length)

    def features(self, audio: StrPath) -> Tensor:
        """The log-mel frames of a whole recording, to run a trained network on.

        Example:
            >>> logits = network(clips.features("song.wav")[None])
        """
        if not Path(audio).is_file():
            raise MissingFileError(f"{audio}: no such file")
        return default_convert(
            np.load(cached_features(Path(audio), self._cache)).astype(np.float32)
        )

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        random = np.random.default_rng([self._seed, self._indices[index]])
        return default_convert(self._batches.clip(random))


def augment(random: Random, clip: Floats, intruder: Floats) -> Floats:
    """The log-mel clip with random pitch, stumbles, compression, reverb, noise, EQ and gain."""
    if random.random() < 0.5:
        clip = _pitched(clip, random.uniform(-2.5, 2.5))
    if random.random() < 0.015 * len(clip) / FPS:
        clip = _scrambled(random, clip)
    if random.random() < 0.3:
        clip = _flattened(random, clip)
    power = np.exp(clip)
    level = power.mean()
    if random.random() < 0.2:
        power = _reverberant(random, power)
    if random.random() < 0.25:
        other = np.exp(intruder)
        power += other * (level / other.mean() * _gain(random, -22, -5))
    start = random.integers(len(_white_noise()))
    hiss = _white_noise().take(np.arange(start, start + len(clip)), axis=0, mode="wrap")
    if random.random() < 0.25:  # Records are denser than renders: fill in under the notes.
        power += hiss * (power.mean(axis=0) * _gain(random, -18, 0))
    elif random.random() < 0.6:
        colour = np.exp(_curve(random, 4) - random.uniform(0, 1.4) * _OCTAVES).astype(np.float32)
        power += hiss * (colour / colour.mean() * level * _gain(random, -45, -10))
    power *= np.exp(_equaliser(random)).astype(np.float32) * _gain(random, -40, 6)
    if random.random() < 0.3:  # A fade, or a change of dynamics.
        knots = random.normal(0, 5, 6) * _DECIBEL
        swell = np.interp(np.linspace(0, 5, len(clip)), np.arange(6), knots)
        power *= np.exp(swell).astype(np.float32)[:, None]
    return np.log(power + np.float32(POWER_FLOOR))


def _pitched(clip: Floats, semitones: float) -> Floats:
    source = np.interp(_OCTAVES - semitones / 12, _OCTAVES, np.arange(BANDS))
    return clip @ np.maximum(1 - np.abs(np.arange(BANDS)[:, None] - source), 0).astype(np.float32)


def _scrambled(random: Random, clip: Floats) -> Floats:
    """Shuffle a few segments of up to 1.5 s, so that the network learns to hold the beat."""
    order = np.arange(len(clip))
    for start in random.integers(len(clip), size=random.integers(1, 5)):
        segment = order[start : start + round(random.uniform(0.3, 1.5) * FPS)]
        pieces = np.split(segment, np.sort(random.integers(len(segment), size=4)))
        segment[:] = np.concatenate([pieces[index] for index in random.permutation(len(pieces))])
    return clip[order]


def _flattened(random: Random, clip: Floats) -> Floats:
    """Each band nearer its own slow level, as a multiband compressor leaves it."""
    power = uniform_filter1d(np.exp(clip, dtype=np.float64), random.integers(15, 100), axis=0)
    level = np.log(np.maximum(power, POWER_FLOOR)).astype(np.float32)
    return clip + (level - clip) * np.float32(random.uniform(0.1, 0.55)) * (clip > SILENCE + 5)


def _reverberant(random: Random, power: Floats) -> Floats:
    keep = 1e-6 ** (1 / (FPS * random.uniform(0.3, 2)))
    tail = lfilter(*np.array([[0, 1 - keep], [1, -keep]], np.float32), power, axis=0)
    return power + tail * _gain(random, -14, 0)


def _equaliser(random: Random) -> Floats:
    curve = _curve(random, 4.5) + random.normal(0.5, 1.5) * _DECIBEL * _OCTAVES
    if random.random() < 0.2:  # Old records, telephones and low sample rates lose the top.
        curve -= np.maximum(_OCTAVES - random.uniform(1.3, 3.1), 0) * random.uniform(5, 60)
    if random.random() < 0.2:
        curve -= np.maximum(random.uniform(-4, -2) - _OCTAVES, 0) * random.uniform(2, 6)
    if random.random() < 0.2:
        first = random.integers(BANDS)
        curve[first : first + random.integers(4, 20)] -= random.uniform(2, 8)
    return np.maximum(curve, -30)


def _curve(random: Random, decibels: float) -> Floats:
    knots = random.normal(0, decibels, 9) * _DECIBEL
    return np.interp(np.linspace(0, 8, BANDS), np.arange(9), knots)


def _gain(random: Random, low_decibels: float, high_decibels: float) -> np.float32:
    return np.float32(np.exp(random.uniform(low_decibels, high_decibels) * _DECIBEL))


@cache
def _white_noise() -> Floats:
    samples = np.random.default_rng(0).standard_normal(100 * SAMPLE_RATE, dtype=np.float32)
    power = np.exp(log_mel([samples]))
    return power / power.mean(axis=0)
