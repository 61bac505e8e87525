"""What the network has said of the last half minute of a stream, as if that were a recording."""

from dataclasses import replace
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.audio import to_mono
from musicality.model_file import Model
from musicality.network.activations import Activations
from musicality.network.chroma import CHROMA_POOLING, CHROMA_SIZE, Chromagram
from musicality.network.features import BANDS, FPS, HOP, log_mel
from musicality.network.heads import POOLING, TEMPO_BPMS

STEP_SECONDS = POOLING / FPS
"""Sound is taken in steps, each of which makes one row of every array in the history."""

_HISTORY_STEPS = 188  # 30 s.
_WINDOW_STEPS = 75  # 12 s, for the network.
_EDGE_STEPS = 6  # The network is less sure this near to the ends of its window.
_NEW_SONG_STEPS = 13  # How much of a new song has been heard when it is noticed.
_OTHER_SOUND = 0.7  # Log power, about 3 dB: the spread of the change over groups of four bands.
_OTHER_TEMPO = 0.1  # Octaves from the running tempo, and from its half and double.
_NOTE_STEPS, _NOTE_BANDS = 18, 72
_NOISE_RIPPLE = 0.24  # Log power. Noise ripples by up to 0.21 from band to band.


class History:
    """Each moment's activations are a weighted mean of what the windows that held it said."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._steps = self._held = 0
        self._rows: dict[str, Floats] = {}
        """By name, with the latest step last. Only so many as are `_held` count."""

    @property
    def start(self) -> float:
        """The time of the first frame. Frames lag by one, so that none reaches into the future."""
        return (self._steps - self._held) * STEP_SECONDS - 1 / FPS

    def add(self, samples: Floats, rate: int) -> None:
        """Take in (channels, samples): the last step of the call before, and the steps since.

        With that step as a run-up, neither the resampler nor the FFT needs a state.
        """
        steps = round(samples.shape[1] / rate / STEP_SECONDS) - 1
        self._steps, self._held = self._steps + steps, min(self._held + steps, _HISTORY_STEPS)
        for rows in self._rows.values():
            rows[:-steps], rows[-steps:] = rows[steps:], 0
        mono = np.concatenate(list(to_mono([(samples, rate)])))
        chromagram, first = Chromagram(), POOLING - 1
        list(chromagram.passing([mono[(first - CHROMA_POOLING) * HOP :]]))
        self._mix("chroma", chromagram.finish(CHROMA_POOLING + steps * POOLING)[1:], steps, 1)
        self._mix("log_mel", log_mel([mono])[first : first + steps * POOLING], steps, 1)

    def infer(self) -> Activations:
        """Run the network on its window, and return the activations of the whole history."""
        steps = min(self._held, _WINDOW_STEPS)
        window = self._model([self._latest("log_mel", steps, BANDS)])
        places = np.arange(steps, dtype=np.float32)[:, None] + 0.5
        # While the window grows, the longer ones know far more.
        weights = steps**3 * (1 - np.exp(-np.minimum(places, places[::-1]) / _EDGE_STEPS))
        totals = self._rows.setdefault("weight", np.zeros((_HISTORY_STEPS, 1), np.float32))[-steps:]
        totals += weights
        means: dict[str, Any] = {"chroma": self._latest("chroma", self._held, CHROMA_SIZE)}
        for name, values in vars(window).items():
            if isinstance(values, np.ndarray):
                self._mix(name, values, steps, weights / totals)
                means[name] = self._latest(name, self._held, *values.shape[1:])
        return replace(window, **means)

    @property
    def presence(self) -> float:
        """The chance that the last second has a beat."""
        return 1 - float(self._rows["tempo"][-min(self._held, _EDGE_STEPS) :, -1].mean())

    @property
    def has_notes(self) -> bool:
        """Whether partials came or went in the last 3 s. Hiss and crackle have none, and those of
        hum never change."""
        frames = self._latest("log_mel", min(self._held, _NOTE_STEPS) // 2 * 2 or 2, BANDS)
        power = np.exp(frames[:, :_NOTE_BANDS]).reshape(-1, 2 * POOLING, _NOTE_BANDS).mean(axis=1)
        return bool((np.diff(np.log(power), 2) / 2).var(axis=0).mean() > _NOISE_RIPPLE**2)

    def has_new_song(self, bpm: float) -> bool:
        """Whether the last 2 s have another sound and, heard alone, another tempo than this.

        A break or a chorus also changes the sound, but keeps the tempo.
        """
        frames = self._latest("log_mel", min(self._held, _WINDOW_STEPS), BANDS)
        before, recent = np.split(frames, [-_NEW_SONG_STEPS * POOLING])
        if (
            len(before) < 2 * len(recent)
            or np.std(_timbre(recent) - _timbre(before)) < _OTHER_SOUND
        ):
            return False
        tempo, octaves = self._model([recent]).tempo, np.log2(TEMPO_BPMS / bpm)
        assert tempo is not None
        is_other = np.abs(octaves - np.rint(octaves)) > _OTHER_TEMPO
        return bool(tempo[:, :-1].mean(axis=0) @ is_other > 0.5)

    def forget_song(self) -> None:
        """The network would carry the last song's pulse on for as long as it could hear it."""
        self._held = min(self._held, _NEW_SONG_STEPS)
        self._rows["weight"][:] = 0

    def _latest(self, name: str, steps: int, *shape: int) -> Floats:
        return self._rows[name][-steps:].reshape(-1, *shape)

    def _mix(self, name: str, values: Floats, steps: int, share: float | Floats) -> None:
        values = values.reshape(steps, -1)
        if name not in self._rows:
            self._rows[name] = np.zeros((_HISTORY_STEPS, values.shape[1]), np.float32)
        self._rows[name][-steps:] += share * (values - self._rows[name][-steps:])


def _timbre(frames: Floats) -> Floats:
    return np.log(np.exp(frames).reshape(len(frames), -1, 4).mean(axis=(0, 2)))
