"""What the stages have found in one passage: beats that are counted through without a stop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from musicality.arrays import Ints
from musicality.postprocess.bars import Bars
from musicality.postprocess.level import Beats
from musicality.rhythm.bars import prevailing_meter
from musicality.rhythm.pauses import relative_intervals

SLIP = 0.14  # In the log of an interval, against its neighbours. Most rubato stays under it.
_NEARBY_BEATS = 16


@dataclass(frozen=True)
class Passage:
    beats: Beats
    bars: Bars
    counts: Ints
    section_starts: Ints
    """The beats that open a section."""
    letters: Ints
    """For each section, the number of its letter."""

    @cached_property
    def slips(self) -> Ints:
        """The beats after which the tempo lurches, or a grid starts or ends."""
        times, on_grid = self.beats.times, self.beats.on_grid
        logs = np.log(np.diff(times))
        changes = np.abs(np.diff(logs, prepend=logs[:1]))
        lurches = np.abs(np.log(relative_intervals(times))) > SLIP
        return np.flatnonzero(
            lurches | (changes > np.where(on_grid[1:], 0.01, 2 * SLIP)) | np.diff(on_grid)
        )

    @cached_property
    def odd_bars(self) -> list[Ints]:
        """Each run of audible bars that are not as long as most, by their first beats."""
        ones = np.flatnonzero(self.bars.positions == 1)
        is_odd = np.diff(ones) != prevailing_meter(self.bars.positions)
        odd = ones[:-1][is_odd & self.beats.audible[ones[1:] - 1]]
        return np.split(odd, np.flatnonzero(np.diff(odd) > _NEARBY_BEATS) + 1) if len(odd) else []
