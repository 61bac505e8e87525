"""The bar position and count of the beat to come: the decoder's numbering, carried on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from musicality.postprocess.bars import find_bars
from musicality.postprocess.counts import find_counts
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.level import Beats
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.counts import count_length
from musicality.rhythm.grids import Grid


@dataclass(frozen=True)
class Numbering:
    """The count of the beat at `time`, which implies that of every other. 0 is unknown."""

    time: float = 0.0
    count: int = 0
    meter: int = 0

    def decode(
        self, evidence: Evidence, beats: Beats, meters: Sequence[int], settings: DecoderSettings
    ) -> "Numbering":
        """Number these beats, of which the last is at `time`, afresh."""
        if len(beats.times) < 2:
            return self
        # A few seconds of peaks are too few to be sure of.
        bars = find_bars(evidence, beats, meters, settings.replace(sure_bar_weight=0))
        if not bars.positions.any():
            return self
        counts = find_counts(evidence, beats, bars, bars.meters[:0], settings).counts
        return Numbering(self.time, int(counts[-1]), int(bars.meters[-1]))

    @property
    def position(self) -> int:
        return self.meter and (self.count - 1) % self.meter + 1

    def at(self, time: float, grid: Grid) -> "Numbering":
        """Counted on, or back, to the beat at this time."""
        count = self.count + round((time - self.time) / grid.period)
        count = self.meter and (count - 1) % int(count_length(self.meter)) + 1
        return replace(self, time=time, count=count)

    def after(self, last: "Numbering") -> "Numbering":
        """As it is announced after the last beat's: a dancer's count jumps only at a bar line."""
        if not last.meter or self.position != last.position + 1:
            return self
        if self.position > last.meter:  # The bar proved longer, and no count fits both meters.
            return Numbering(self.time)
        return Numbering(self.time, last.count + 1, last.meter)
