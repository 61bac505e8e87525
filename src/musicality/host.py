"""What the core asks of the program around it.

The core imports only NumPy, so it cannot replace a file safely, draw or encode. Its records still
offer `save`, `plot` and `play`, through the functions that the package lends here on import.
"""

import os
from collections.abc import Callable
from typing import Any

StrPath = str | os.PathLike[str]

services: dict[str, Callable[..., Any]] = {}
"""By name: "replacing", "plot" and "play"."""
