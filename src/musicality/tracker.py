"""From a recording to its `Rhythm`."""

import os
from collections.abc import Iterable
from functools import cache

from numpy.typing import ArrayLike

from musicality.audio import decode_file, split_samples, to_mono
from musicality.errors import InvalidValueError
from musicality.files import StrPath
from musicality.network.activations import Activations
from musicality.network.model import Model
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm import Hints, Rhythm


class Tracker:
    """Loads a model once, to be called often. It keeps nothing between calls.

    `model` is the path of a file from `musicality train`, or `None` for the shipped one.
    """

    def __init__(
        self,
        model: StrPath | None = None,
        min_bpm: float = 40,
        max_bpm: float = 320,
        meters: Iterable[int] = (2, 3, 4, 5, 6, 7),
    ) -> None:
        self._limits = Limits(min_bpm, max_bpm, tuple(meters))
        self._model = Model(model)
        self._settings = DecoderSettings.of(self._model)

    def __call__(
        self,
        audio: StrPath | ArrayLike,
        sample_rate: float | None = None,
        *,
        hints: Hints | None = None,
    ) -> Rhythm:
        """Track a file, or an array of samples at `sample_rate`."""
        return self.decode(self.activations(audio, sample_rate), hints)

    def activations(
        self, audio: StrPath | ArrayLike, sample_rate: float | None = None
    ) -> Activations:
        """The slow half of tracking: decode the audio and run the network."""
        if isinstance(audio, str | os.PathLike):
            blocks = decode_file(audio)
        elif sample_rate is None:
            raise InvalidValueError("an array of samples needs its sample_rate")
        else:
            blocks = split_samples(audio, sample_rate)
        return self._model.listen(to_mono(blocks))

    def decode(self, activations: Activations, hints: Hints | None = None) -> Rhythm:
        """The quick half: beats, bars and counts from stored activations."""
        return decode(activations, self._settings, self._limits, hints, self._model.beat_network)


def track(
    audio: StrPath | ArrayLike, sample_rate: float | None = None, *, hints: Hints | None = None
) -> Rhythm:
    """Track a file, or an array of samples at `sample_rate`, with the default `Tracker`."""
    return _default_tracker()(audio, sample_rate, hints=hints)


@cache
def _default_tracker() -> Tracker:
    return Tracker()
