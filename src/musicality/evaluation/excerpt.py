"""The part of a rhythm that is scored."""

from dataclasses import dataclass, replace

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.metrics.matching import TRIM_SECONDS
from musicality.rhythm import Rhythm, Section
from musicality.rhythm.bars import bar_lengths
from musicality.rhythm.counts import count_length
from musicality.rhythm.record import with_beats


@dataclass(frozen=True)
class Excerpt:
    """Beats with their labels and, for each, the length of its bar (0 where it has no label)."""

    beats: Floats
    positions: Ints
    counts: Ints
    bar_lengths: Ints
    sections: tuple[Section, ...] = ()
    """Never trimmed."""

    @classmethod
    def of(cls, rhythm: Rhythm, trim: bool) -> "Excerpt":
        start = int(np.searchsorted(rhythm.beats, TRIM_SECONDS)) if trim else 0
        # Bars are measured before the cut, which may leave less than a whole one.
        lengths = bar_lengths(rhythm.positions)[start:]
        kept = with_beats(rhythm, slice(start, None))
        return cls(kept.beats, kept.positions, kept.counts, lengths, kept.sections)

    def shifted(self, seconds: float) -> "Excerpt":
        return replace(self, beats=self.beats + seconds)

    @property
    def downbeats(self) -> Floats:
        return self.beats[self.positions == 1]

    @property
    def longest_bar(self) -> int:
        return int(self.bar_lengths.max(initial=0))

    @property
    def count_cycle(self) -> int:
        """8, or 6 over bars of 3. A count that restarts early does not shorten the cycle."""
        highest = int(self.counts.max(initial=0))
        in_three = highest == count_length(3) and self.longest_bar % 3 == 0
        return highest if in_three else max(highest, int(count_length(4)))
