"""The rules for samples that hold in every host: their limits, and how channels are mixed."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from musicality.arrays import Floats

MAX_HOURS = 12
TOO_LONG = f"longer than the limit of {MAX_HOURS} hours"
BLOCK_SAMPLES = 1 << 18
_RATES = range(1_000, 768_001)


def as_floats(samples: NDArray[Any]) -> Floats:
    """Float32 samples; integers are scaled to the range from -1 to 1."""
    floats = np.ascontiguousarray(samples, dtype=np.float32)
    if samples.dtype.kind == "f":
        return floats
    full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
    return floats / full_scale - (samples.dtype.kind == "u")


def why_unusable(samples: Floats, rate: float, seconds: float) -> str | None:
    if not _RATES[0] <= rate <= _RATES[-1]:
        return f"the sample rate must be from {_RATES[0]} to {_RATES[-1]} Hz, not {rate}"
    if seconds > MAX_HOURS * 3600:
        return TOO_LONG
    if not np.isfinite(samples).all():
        return "the audio has NaN or infinite samples"
    return None


def downmix(samples: Floats) -> Floats:
    """The mean of the channels, after inverting any that would cancel the loudest."""
    if len(samples) == 1:
        return cast(Floats, samples[0])
    probe = samples[:, ::17].astype(np.float64)
    probe -= probe.mean(axis=1, keepdims=True)  # A DC offset that they share would hide the music.
    products = np.einsum("it,jt->ij", probe, probe)
    loudest = products.diagonal().argmax()
    cancels = products[loudest] < -0.5 * products[loudest, loudest]
    mono = samples[0] * np.float32(-1) if cancels[0] else samples[0].astype(np.float32)
    for channel, is_turned in zip(samples[1:], cancels[1:], strict=True):
        (np.subtract if is_turned else np.add)(mono, channel, out=mono)
    mono *= np.float32(1 / len(samples))
    return mono
