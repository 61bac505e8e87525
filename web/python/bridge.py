"""The Python half of the worker, which runs in Pyodide. `Any` is an object of JavaScript's."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from resampling import resample

from musicality import host
from musicality.arrays import Floats
from musicality.core import CoreTracker
from musicality.errors import InvalidValueError, quoted
from musicality.network.activations import Activations
from musicality.rhythm import Hints, Rhythm
from musicality.samples import as_floats, downmix, why_unusable

FORMATS = ("json", "beats", "midi", "sheet")
"""Those whose libraries are in the package."""

# Files here live in the worker's memory, so none is a person's that must be protected.
host.services["replacing"] = lambda path, overwrite: nullcontext(Path(path))
_SCRATCH = Path("activations.npz")


class Bridge:
    """Takes and gives bytes and JSON, and keeps nothing between calls."""

    def __init__(self, network: Any, metadata: str) -> None:
        self._network = network
        self._core = CoreTracker(self._run, json.loads(metadata))

    def activations(self, channels: Any, rate: float, progress: Callable[[float], None]) -> bytes:
        """Run the frame network on a typed array for each channel, and give an `.npz` file."""
        length = len(channels[0])

        def read(start: int, stop: int) -> Floats:
            block = np.stack([_copy_floats(each.subarray(start, stop)) for each in channels])
            _check_samples(block, rate, length / rate)
            progress(start / length)
            return downmix(block)

        _check_samples(np.zeros(0), rate, 0)
        self._core.activations(resample(read, length, round(rate))).save(_SCRATCH)
        return _SCRATCH.read_bytes()

    def decode(self, activations: Any, hints: str) -> str:
        given, known = json.loads(hints), [field.name for field in fields(Hints)]
        if unknown := [name for name in given if name not in known]:
            raise InvalidValueError(f"no hint is called {quoted(unknown[0])}: {', '.join(known)}")
        _SCRATCH.write_bytes(activations.to_bytes())
        rhythm = self._core.decode(Activations.load(_SCRATCH), Hints.from_dict(given))
        return json.dumps(rhythm.to_dict())

    def format(self, rhythm: str, name: str, title: str) -> bytes:
        # Imported here, so that a start does not wait for the writers.
        from musicality.formats import format_rhythm
        from musicality.formats.options import check_choice

        check_choice("format", name, FORMATS)
        return format_rhythm(Rhythm.from_dict(json.loads(rhythm)), name, title=title)

    def _run(self, outputs: list[str], inputs: dict[str, Floats]) -> list[Floats]:
        dense = {name: np.ascontiguousarray(rows, np.float32) for name, rows in inputs.items()}
        tensors = [[name, list(rows.shape), rows.ravel()] for name, rows in dense.items()]
        results = self._network(outputs, tensors)
        return [_copy_floats(each.data).reshape(list(each.shape)) for each in results]


def _copy_floats(array: Any) -> Floats:
    return as_floats(np.asarray(array.to_py()))


def _check_samples(samples: Floats, rate: float, seconds: float) -> None:
    if cause := why_unusable(samples, rate, seconds):
        raise InvalidValueError(f"samples: {cause}")
