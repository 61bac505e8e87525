"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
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
