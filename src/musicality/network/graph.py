"""A model's two networks, behind one function that runs its ONNX graph on any runtime."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.network import features
from musicality.network.activations import Activations
from musicality.network.beat_features import FEATURE_COUNT
from musicality.network.beat_network import BeatNetwork
from musicality.network.chroma import Chromagram
from musicality.network.heads import POOLING
from musicality.network.inference import activate

FRAME_INPUT, FRAME_OUTPUTS = "log_mel", ["frame_logits", "tempo_logits"]
BEAT_INPUT, BEAT_OUTPUT = "beat_features", "beat_logits"

Run = Callable[[list[str], dict[str, Floats]], list[Floats]]
"""Takes the names of the outputs and the inputs by name, as ONNX Runtime's `run` does."""

_SHORTEST_INPUTS = {
    FRAME_INPUT: np.zeros((1, POOLING, features.BANDS), np.float32),
    BEAT_INPUT: np.zeros((1, 1, FEATURE_COUNT), np.float32),
}
"""A runtime runs the whole graph, so the network that is not wanted gets its shortest input."""


class Graph:
    """Both networks. `architecture` is the entry of that name in the model's metadata."""

    def __init__(self, run: Run, architecture: Mapping[str, Any]) -> None:
        self._run, self.architecture = run, architecture
        self.beat_network = BeatNetwork(lambda rows: self._ask([BEAT_OUTPUT], BEAT_INPUT, rows)[0])

    def __call__(self, log_mel: Iterable[Floats]) -> Activations:
        head, group_size = self.architecture["head"], self.architecture["group_size"]
        return activate(log_mel, self.forward, head, group_size)

    def infer(self, blocks: Iterable[Floats]) -> Activations:
        """The activations of mono blocks of samples, with their chroma."""
        chromagram = Chromagram()
        activations = self(features.stream_log_mel(chromagram.passing(blocks)))
        return replace(activations, chroma=chromagram.finish(len(activations.beat)))

    def forward(self, log_mel: Floats) -> tuple[Floats, Floats]:
        frames, tempo = self._ask(FRAME_OUTPUTS, FRAME_INPUT, log_mel)
        return frames, tempo

    def _ask(self, outputs: list[str], name: str, rows: Floats) -> list[Floats]:
        return [batch[0] for batch in self._run(outputs, _SHORTEST_INPUTS | {name: rows[None]})]
