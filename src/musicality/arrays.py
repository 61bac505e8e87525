"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def runs_of(flags: Bools) -> list[Ints]:
    """The indices of each unbroken run of true values."""
    indices = np.flatnonzero(flags)
    return np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if len(indices) else []


def from_tensor(values: Any) -> Any:
    """A PyTorch tensor as an array, from any device and with no gradient. Others pass through."""
    if not hasattr(values, "detach"):
        return values
    on_cpu = values.detach().cpu()
    return (on_cpu.float() if "bfloat16" in str(on_cpu.dtype) else on_cpu).numpy()


def dot_products(rows: Floats, others: Floats) -> Floats:
    """(rows, others), one row at a time.

    One large product would wake BLAS's threads, which then spin for as long as tracking takes.
    """
    return (rows[:, None] @ np.ascontiguousarray(others.T))[:, 0]


def running_mean(values: Floats | Bools, size: int) -> Floats:
    """The mean of the `size` values around each one, or of those that there are near an end."""
    sums, index = np.append(0, np.cumsum(values, dtype=np.float64)), np.arange(len(values))
    first, stop = np.maximum(index - size // 2, 0), np.minimum(index + size // 2 + 1, len(values))
    return (sums[stop] - sums[first]) / (stop - first)


def running_median(values: Floats, size: int) -> Floats:
    """The median of the `size` values around each one, which are mirrored at the ends."""
    return np.median(sliding_window_view(np.pad(values, size // 2, "symmetric"), size), axis=1)
