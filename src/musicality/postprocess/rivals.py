"""How a passage's reading stands against its rivals: what confidence and doubts both rest on."""

from dataclasses import dataclass

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.network.beat_network import LEVELS
from musicality.postprocess.passage import Passage, Song
from musicality.postprocess.tempo import agreement
from musicality.rhythm.bars import prevailing_meter
from musicality.rhythm.pauses import relative_intervals

SLIP = 0.14
"""In the log of an interval, against its neighbours. Players' rubato mostly stays under it."""
BAR_MARGIN = 0.4
"""Log odds for each beat: a lead under this is within the networks' error."""
WINDOW_BEATS = 16
"""Four bars: a rival that leads for less is only a fill or a syncopation."""


@dataclass(frozen=True)
class Rivals:
    """Arrays have a value for each beat, unless they hold indices of beats."""

    passage: Passage
    off_beats: Floats
    on: Floats
    """The beat curve's height at the beat."""
    off: Floats
    """The same at the off-beat after it."""
    judged_off_beat: Floats
    """The chance, by the network over beats, that it is an off-beat."""
    tempo_chances: dict[float, Floats] | None
    """The frame network's belief in the tempo times 0.5, 1 and 2."""
    slips: Ints
    """The beats after which the tempo lurches, or one exact tempo gives way to another."""
    odd_bars: list[Ints]
    """Each run of bars that are not as long as most, by their first beats. None is silent."""
    phase_is_given: bool

    @classmethod
    def of(cls, song: Song, passage: Passage) -> "Rivals":
        """For a passage of two beats or more."""
        beats, opinion, hints = passage.beats, passage.opinion, song.hints
        tempo, fps = song.activations.tempo, song.activations.fps
        off_beats = beats + np.gradient(beats) / 2
        return cls(
            passage,
            off_beats,
            song.heights(beats),
            song.heights(off_beats),
            opinion.level[:, LEVELS.index("off-beat")] if opinion else np.zeros(len(beats)),
            None if tempo is None else {f: agreement(tempo, beats, fps, f) for f in (0.5, 1, 2)},
            _slips(passage),
            _odd_bars(passage),
            bool(hints.beats or hints.downbeats or hints.count_ones),
        )


def _slips(passage: Passage) -> Ints:
    lurches = np.abs(np.log(relative_intervals(passage.beats))) > SLIP
    intervals = np.diff(passage.beats)
    changes = np.abs(np.diff(np.log(intervals), prepend=np.log(intervals[0])))
    joins = passage.exact[1:] & (changes > 1e-6)
    joins[1:] &= ~joins[:-1]
    return np.flatnonzero(lurches | (changes > 2 * SLIP) | joins | np.diff(passage.exact))


def _odd_bars(passage: Passage) -> list[Ints]:
    ones = np.flatnonzero(passage.positions == 1)
    is_odd = np.diff(ones) != prevailing_meter(passage.positions)
    odd = ones[:-1][is_odd & passage.heard[ones[1:] - 1]]
    return np.split(odd, np.flatnonzero(np.diff(odd) > WINDOW_BEATS) + 1) if len(odd) else []
