"""From samples to a `Rhythm` with only NumPy, for a host that runs the networks itself.

A browser is such a host. `Tracker` adds audio files, resampling and ONNX Runtime to the same steps.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from musicality.arrays import Floats
from musicality.network.activations import Activations
from musicality.network.graph import Graph, Run
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Hints, Rhythm


class CoreTracker:
    """Tracks with a model of version 2.

    Args:
        run: Runs the model's graph.
        metadata: The entry `musicality` of the model's metadata, parsed from JSON.
    """

    def __init__(self, run: Run, metadata: Mapping[str, Any]) -> None:
        self._graph = Graph(run, metadata["architecture"])
        self._settings = DecoderSettings.from_stored(metadata["decoder"])

    def activations(self, blocks: Iterable[Floats]) -> Activations:
        """Run the frame network on blocks of mono samples at 22,050 Hz."""
        return self._graph.infer(blocks)

    def decode(self, activations: Activations, hints: Hints | None = None) -> Rhythm:
        """Find the rhythm. This runs only the beat-level network, so a new hint is quick."""
        return decode(activations, self._settings, None, hints, self._graph.beat_network)
