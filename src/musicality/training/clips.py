"""Batches of random clips. Each depends only on the seed and the step, so a run resumes exactly."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from musicality.arrays import Floats
from musicality.network.features import FPS, SILENCE
from musicality.network.heads import POOLING
from musicality.network.targets import make_targets
from musicality.training.augment import Random, augment
from musicality.training.config import Config
from musicality.training.examples import Example

_MAX_STRETCH = 0.12  # More would teach levels that nobody taps.
_EDGE_FRAMES = 100  # Starts drawn this far outside a track snap to its ends, to show them often.


class Batches(Dataset[dict[str, Tensor]]):
    def __init__(self, examples: Sequence[Example], config: Config) -> None:
        self._examples, self._config = examples, config
        self._cumulative = np.cumsum([example.weight for example in examples])
        self._beatless = [example for example in examples if not len(example.rhythm.beats)]
        self._length = POOLING * max(2, round(config.clip_seconds * FPS / POOLING))

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        random = np.random.default_rng([self._config.seed, step])
        return default_collate([self._clip(random) for _ in range(self._config.batch_size)])

    def _clip(self, random: Random) -> dict[str, np.ndarray]:
        config = self._config
        drawn = np.searchsorted(self._cumulative, random.random() * self._cumulative[-1])
        example = self._examples[drawn]
        stretched = config.augment and random.random() < 0.6
        speed = np.exp(random.uniform(-_MAX_STRETCH, _MAX_STRETCH)) if stretched else 1.0
        clip, start = self._cut(random, example, speed)
        if config.augment:
            intruder = np.full_like(clip, SILENCE)
            if self._beatless and len(example.rhythm.beats):
                intruder, _ = self._cut(
                    random, self._beatless[random.integers(len(self._beatless))], 1
                )
            clip = augment(random, clip, intruder)
        beat_frames = (example.rhythm.beats * FPS - start) / speed
        targets = make_targets(
            example.rhythm, beat_frames, self._length, config.group_size, config.sigma_frames
        )
        return {"log_mel": clip, **targets}

    def _cut(self, random: Random, example: Example, speed: float) -> tuple[Floats, int]:
        """A clip played at `speed`, and its first frame. The stretch comes before the crop."""
        features = example.features()
        span = int(self._length * speed) + 2
        room = max(0, len(features) - span)
        start = int(np.clip(random.integers(-_EDGE_FRAMES, room + _EDGE_FRAMES), 0, room))
        source = features[start : start + span].astype(np.float32)
        source = np.pad(source, ((0, span - len(source)), (0, 0)), constant_values=SILENCE)
        if speed == 1:
            return source[: self._length], start
        share, below = np.modf(np.arange(self._length, dtype=np.float32) * np.float32(speed))
        index = below.astype(np.int64)
        return source[index] + share[:, None] * (source[index + 1] - source[index]), start
