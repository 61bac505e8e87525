"""The decoder's settings, which a model stores, and the limits that a user sets."""

from dataclasses import astuple, dataclass, fields
from typing import TYPE_CHECKING

from musicality.errors import InvalidValueError, MusicalityError
from musicality.rhythm import Hints
from musicality.rhythm.bars import check_meter
from musicality.rhythm.tempo import check_bpm

if TYPE_CHECKING:
    from musicality.network.model import Model

_HINT_SLACK = 1.1


@dataclass(frozen=True)
class DecoderSettings:
    """Costs and weights are in natural-log units, like the evidence that they compete with."""

    beat_threshold: float = 0.5
    """The height of a clear peak, for curves that come with no tempo output."""
    beat_bonus: float = 1.5
    """Added for each beat. Higher favours the faster metrical level."""
    tightness: float = 40.0
    """Cost of a change in the log of the beat interval."""
    jump_cost: float = 20.0
    """The most that one change of tempo costs."""
    tempo_weight: float = 1.0
    """Trust in the network's tempo output, for each second."""
    level_weight: float = 0.5
    """Cost, for each second, of going at half or double the prevailing tempo."""
    presence_threshold: float = 0.1
    """How likely a beat must be in a passage for the passage to be tracked."""
    wander_ms: float = 8.0
    """How far, in milliseconds, beats may drift from a grid and still count as made to a click."""
    grid_break_cost: float = 24.0
    """How many clear beats off a grid it takes to end that grid."""
    second_level_weight: float = 0.0
    """Trust, for each second, in the level and phase that the network over beats hears."""
    second_bar_weight: float = 0.0
    """Trust in the bar positions that the network over beats hears, beside the frame network's."""
    short_bar_cost: float = 22.0
    """Cost of a bar that ends early."""
    meter_change_cost: float = 25.0
    """Cost of a change of meter."""
    rare_meter_cost: float = 0.2
    """For each beat in a bar of 2, 5, 6 or 7; a quarter of it in a bar of 3."""
    meter_weight: float = 0.15
    """Trust in the meter that the network hears, beside the one that its downbeats imply."""
    played_phase_weight: float = 0.3
    """For each beat numbered as most of the song is, in played time."""
    exact_phase_weight: float = 2.0
    """The same on an exact grid, where a bar of another length is rarer."""
    first_downbeat_bonus: float = 6.0
    """For music that opens on a 1, where it comes out of silence or starts the file."""
    loop_bonus: float = 30.0
    """For reading a file that is a whole number of bars long as a loop, from a 1."""
    restart_cost: float = 4.0
    """Cost of starting the dancer's count again early, with a new section."""
    first_bar_weight: float = 1.0
    """Trust in the counts that the frame network hears."""
    second_count_weight: float = 1.0
    """Trust in the counts that the network over beats hears."""
    entry_weight: float = 4.0
    """Trust that the count starts where a cymbal crashes, or an instrument enters or stops."""
    opening_bonus: float = 2.5
    """For counting from the first whole bar, as most songs do."""
    section_bonus: float = 0.5
    """Added for each section. Higher gives more and shorter sections."""

    def __post_init__(self) -> None:
        if not all(type(value) in (int, float) and 0 <= value < 1e6 for value in astuple(self)):
            raise InvalidValueError("decoder settings must be numbers, 0 or more")

    @classmethod
    def of(cls, model: "Model") -> "DecoderSettings":
        """A model's own. Settings that were added since it was made have their defaults."""
        try:
            return cls(
                **{f.name: model.decoder[f.name] for f in fields(cls) if f.name in model.decoder}
            )
        except InvalidValueError as error:
            raise MusicalityError(f"{model.path}: not a musicality model: {error}") from error


@dataclass(frozen=True)
class Limits:
    min_bpm: float = 40
    max_bpm: float = 320
    meters: tuple[int, ...] = (2, 3, 4, 5, 6, 7)

    def __post_init__(self) -> None:
        check_bpm("min_bpm", self.min_bpm)
        check_bpm("max_bpm", self.max_bpm)
        if self.min_bpm > self.max_bpm:
            raise InvalidValueError("min_bpm must not be above max_bpm")
        if not self.meters:
            raise InvalidValueError("meters must name at least one bar length")
        for meter in self.meters:
            check_meter(meter)

    def bpm_range(self, hints: Hints) -> tuple[float, float]:
        """A hint wins over a limit; a lone bound beyond the limits opens an octave."""
        if bpm := hints.exact_bpm or hints.bpm:
            low, high = bpm / _HINT_SLACK, bpm * _HINT_SLACK
            return max(low, hints.min_bpm or low), min(high, hints.max_bpm or high)
        low, high = hints.min_bpm or self.min_bpm, hints.max_bpm or self.max_bpm
        if low > high:
            return (low, 2 * low) if hints.min_bpm else (high / 2, high)
        return low, high
