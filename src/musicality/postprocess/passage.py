"""The two records that go through the decoder."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.network.activations import Activations
from musicality.network.beat_network import BeatNetwork, Opinion
from musicality.postprocess.presence import frames_of, spans_with_beat, spans_with_sound
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm import Hints

_SAME_BEAT_SECONDS = 0.01
_OPINIONS_KEPT = 2  # A reading's and its rival's.


@dataclass(frozen=True)
class Song:
    """All that the decoder is given."""

    activations: Activations
    settings: DecoderSettings
    limits: Limits
    hints: Hints
    beat_network: BeatNetwork | None
    _opinions: deque[tuple[Floats, Opinion | None]] = field(
        default_factory=lambda: deque(maxlen=_OPINIONS_KEPT), init=False
    )

    @property
    def bpm_range(self) -> tuple[float, float]:
        return self.limits.bpm_range(self.hints)

    @cached_property
    def audible(self) -> list[slice]:
        return spans_with_sound(self.activations)

    @cached_property
    def spans(self) -> list[slice]:
        """The frames to find beats in. Whoever gives a tempo has heard a beat."""
        found = spans_with_beat(self.activations, self.settings)
        if self.hints.exact_bpm or (self.hints.bpm and not found):
            return self.audible or found
        return found

    def heights(self, times: Floats) -> Floats:
        """The beat curve at these times."""
        frames = frames_of(self.activations, times)
        return self.activations.beat.take(frames, mode="clip").astype(np.float64)

    def opinion(self, beats: Floats) -> Opinion | None:
        """Beats that were judged before, and have barely moved since, are not judged again."""
        for judged, opinion in self._opinions:
            if len(judged) == len(beats) and np.abs(judged - beats).max() < _SAME_BEAT_SECONDS:
                return opinion
        opinion = self.beat_network(self.activations, beats) if self.beat_network else None
        self._opinions.append((beats, opinion))
        return opinion


@dataclass(frozen=True)
class Passage:
    """Beats that are counted through without a stop. Each step fills in more of it."""

    beats: Floats
    heard: Bools
    """False where a grid runs on through silence. Such beats are counted, and not returned."""
    exact: Bools
    """Which beats are on an exact grid."""
    opinion: Opinion | None = None
    positions: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    meters: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    bar_evidence: Floats | None = None
    """(beats, shifts): the log odds that each position should be so many places later."""
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    section_starts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Indices of beats."""

    @property
    def returns(self) -> Bools:
        """Which beats are the first to be heard after a silence."""
        return np.diff(self.heard.astype(np.int64), prepend=1) > 0
