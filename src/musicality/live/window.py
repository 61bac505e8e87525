"""The spectrogram of the last few seconds, moved on in fixed steps."""

import numpy as np

from musicality.arrays import Floats
from musicality.audio import to_mono
from musicality.network.features import BANDS, FPS, HOP, log_mel
from musicality.network.heads import POOLING

STEP_FRAMES = 10
STEP_SECONDS = STEP_FRAMES / FPS
WINDOW_FRAMES = 600


class Window:
    """Steps begin at fixed samples, so its frames do not depend on how the audio was cut up."""

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self._steps = 0
        self._previous = np.zeros((1, self.samples_wanted), np.float32)
        self._frames = np.zeros((0, BANDS), np.float32)

    @property
    def samples_wanted(self) -> int:
        """The length of the next step."""
        start, stop = (round((self._steps + n) * STEP_SECONDS * self._rate) for n in (0, 1))
        return stop - start

    @property
    def end(self) -> float:
        """The time of the last frame. The two after it reach into sound that is still to come."""
        return (self._steps * STEP_FRAMES - 2) / FPS

    @property
    def frames(self) -> Floats:
        """As many of the latest as the network can take."""
        return self._frames[len(self._frames) % POOLING :]

    def advance(self, samples: Floats) -> tuple[Floats, Floats]:
        """Add one step of (channels, samples). Returns the new frames' mono samples, and them."""
        before = self._previous
        if len(before) != len(samples):
            before = np.repeat(before.mean(axis=0, keepdims=True), len(samples), axis=0)
        # With the step before it as a run-up, neither the resampler nor the FFT needs a state.
        both = np.concatenate([before, samples], axis=1)
        mono = np.concatenate(list(to_mono([(both, self._rate)])))
        first, stop = STEP_FRAMES - 1, 2 * STEP_FRAMES - 1
        fresh = log_mel([mono])[first:stop]
        self._frames = np.concatenate([self._frames, fresh])[-WINDOW_FRAMES:]
        self._previous = samples
        self._steps += 1
        return mono[first * HOP : stop * HOP], fresh

    def keep(self, seconds: float) -> None:
        """Forget all but the last `seconds`."""
        self._frames = self._frames[-round(seconds * FPS) :]
