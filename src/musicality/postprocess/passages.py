"""The stretches of a recording that have a beat."""

import numpy as np

from musicality.arrays import Bools
from musicality.network.activations import Activations
from musicality.network.heads import POOLING
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.pauses import SILENCE_SECONDS

MARGIN_SECONDS = 0.5
_CERTAIN = 0.9


def find_passages(activations: Activations, settings: DecoderSettings) -> list[slice]:
    """Frame ranges, each with a margin around its first and last beat."""
    fps, frames = activations.fps, len(activations.beat)
    if activations.tempo is None:
        peaks = activations.beat > settings.beat_threshold
        spans = _spans(peaks, 1.75 * SILENCE_SECONDS * fps)
    else:
        presence = np.repeat(1 - activations.tempo[:, -1], POOLING)[:frames]
        spans = _spans(presence > settings.presence_threshold, SILENCE_SECONDS * fps)
        # Speech and noise flicker over the threshold; music is certain for a second somewhere.
        spans = [(a, b) for a, b in spans if np.sum(presence[a:b] > _CERTAIN) >= fps]
    margin = round(MARGIN_SECONDS * fps)
    return [slice(max(0, start - margin), min(frames, stop + margin)) for start, stop in spans]


def _spans(active: Bools, longest_gap: float) -> list[tuple[int, int]]:
    frames = np.flatnonzero(active)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > longest_gap) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]
