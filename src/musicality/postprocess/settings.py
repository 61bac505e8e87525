"""The decoder's settings, which a model stores, and the limits that a user sets."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Protocol

from musicality.errors import InvalidValueError, MusicalityError
from musicality.postprocess.bars import BarSettings
from musicality.postprocess.beats import BeatSettings
from musicality.postprocess.counts import CountSettings
from musicality.postprocess.form import FormSettings
from musicality.postprocess.grids import GridSettings
from musicality.postprocess.level import LevelSettings
from musicality.postprocess.presence import PresenceSettings
from musicality.rhythm import Hints
from musicality.rhythm.bars import check_meter
from musicality.rhythm.tempo import check_bpm

_HINT_SLACK = 1.1
_RENAMED = {
    "tightness": ("change_weight", 60),
    "level_weight": ("deviation_weight", 1.5),
    "second_level_weight": ("network_level_weight", 3),
    "second_bar_weight": ("network_bar_weight", 1),
    "short_bar_cost": ("irregular_bar_weight", 22),
    "rare_meter_cost": ("meter_prior_weight", 0.2),
    "second_count_weight": ("network_count_weight", 2),
}
"""Settings in models of musicality 0.1: the one that does its job now, and its value back then in
the shipped model. One that was tuned to twice that value becomes twice today's default."""


class StoresSettings(Protocol):
    path: Path
    decoder: dict[str, float]


@dataclass(frozen=True)
class DecoderSettings:
    """Each stage's settings, by default the shipped model's. Costs and bonuses are in nats."""

    presence: PresenceSettings = field(default_factory=PresenceSettings)
    beats: BeatSettings = field(default_factory=BeatSettings)
    grids: GridSettings = field(default_factory=GridSettings)
    level: LevelSettings = field(default_factory=LevelSettings)
    bars: BarSettings = field(default_factory=BarSettings)
    counts: CountSettings = field(default_factory=CountSettings)
    form: FormSettings = field(default_factory=FormSettings)

    def to_dict(self) -> dict[str, float]:
        """As a model stores them. No two stages have a setting of one name."""
        return {name: value for stage in asdict(self).values() for name, value in stage.items()}

    def replace(self, **values: float) -> "DecoderSettings":
        """A copy with these settings changed, in whichever stage has each."""
        if not all(type(value) in (int, float) and 0 <= value < 1e6 for value in values.values()):
            raise InvalidValueError("decoder settings must be numbers, 0 or more")
        stages = (getattr(self, stage.name) for stage in fields(self))
        return DecoderSettings(
            *(replace(s, **{n: v for n, v in values.items() if hasattr(s, n)}) for s in stages)
        )

    @classmethod
    def from_stored(cls, stored: Mapping[str, float]) -> "DecoderSettings":
        """Read a model's record. Settings that were added since it was made have their defaults."""
        cls().replace(**stored)  # This checks the values before any is multiplied.
        return cls().replace(**_migrate(stored))

    @classmethod
    def of(cls, model: StoresSettings) -> "DecoderSettings":
        """Read a model file's record, and name the file if that is damaged."""
        try:
            return cls.from_stored(model.decoder)
        except InvalidValueError as error:
            raise MusicalityError(f"{model.path}: not a musicality model: {error}") from error


def _migrate(stored: Mapping[str, float]) -> Mapping[str, float]:
    if "tightness" not in stored:
        return stored
    # The first models had no beat-level network, and so had no say in its weight.
    stored = {"second_level_weight": 0, "second_bar_weight": 0, **stored}
    defaults = DecoderSettings().to_dict()
    renamed = {
        new: defaults[new] * stored[old] / usual
        for old, (new, usual) in _RENAMED.items()
        if old in stored
    }
    return {**stored, **renamed}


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
