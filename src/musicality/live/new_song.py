"""Noticing that another song has begun, while the network's window still holds the last one.

The network carries the old pulse on for as long as it can hear it, so the window must be cut.
"""

from collections import deque

import numpy as np

from musicality.arrays import Floats
from musicality.live.window import STEP_SECONDS
from musicality.network.features import FPS
from musicality.network.heads import POOLING, TEMPO_BPMS
from musicality.network.model import Model

NEW_SONG_SECONDS = 2.0
"""How much of a new song has been heard when it is noticed."""

_RECENT_FRAMES = POOLING * int(np.ceil(NEW_SONG_SECONDS * FPS / POOLING))
_SUPPORT_SECONDS = 4.0
_WEAKENED = 0.85  # Of the best support in those seconds.
_BANDS_PER_REGION = 4
_OTHER_SOUND = 0.7  # Log power, about 3 dB: the spread of the change over the regions.
_OTHER_TEMPO = 0.1  # Octaves from the running tempo, and from its half and double.


class NewSong:
    """A break or a chorus also weakens the beat and changes the sound, but keeps the tempo."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._supports: deque[float] = deque(maxlen=round(_SUPPORT_SECONDS / STEP_SECONDS))

    def has_begun(self, frames: Floats, bpm: float, support: float) -> bool:
        """Call once a step, with the window, and the running grid's tempo and support."""
        self._supports.append(support)
        before, recent = frames[:-_RECENT_FRAMES], frames[-_RECENT_FRAMES:]
        return (
            len(before) >= 2 * len(recent)
            and support < _WEAKENED * max(self._supports)
            and np.std(_timbre(recent) - _timbre(before)).item() > _OTHER_SOUND
            and self._chance_of_other_tempo(recent, bpm) > 0.5
        )

    def _chance_of_other_tempo(self, frames: Floats, bpm: float) -> float:
        tempo = self._model([frames]).tempo
        assert tempo is not None
        octaves = np.log2(TEMPO_BPMS / bpm)
        return float(
            tempo[:, :-1].mean(axis=0) @ (np.abs(octaves - np.rint(octaves)) > _OTHER_TEMPO)
        )


def _timbre(frames: Floats) -> Floats:
    return np.log(np.exp(frames).reshape(len(frames), -1, _BANDS_PER_REGION).mean(axis=(0, 2)))
