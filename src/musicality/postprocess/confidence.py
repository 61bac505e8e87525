"""How far to trust a result."""

import numpy as np

from musicality.arrays import Floats
from musicality.network.activations import Activations
from musicality.postprocess.tempo import agreement


def confidence(activations: Activations, beats: Floats) -> float:
    """High when the beats sit on tall peaks and the network expects their tempo and no other."""
    if len(beats) < 2:
        return 0.0
    frames = np.round(beats * activations.fps).astype(np.int64)
    support = activations.beat.take(frames, mode="clip").mean()
    if activations.tempo is not None:
        support = np.sqrt(support * agreement(activations.tempo, beats, activations.fps).mean())
    return float(np.clip(support, 0, 1))
