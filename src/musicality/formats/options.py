"""What a caller can tell the readers and the writers.

A writer is annotated with the options of its family, so it cannot use another family's.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from musicality.arrays import Ints
from musicality.errors import (
    InvalidValueError,
    UnwritableError,
    warn,
)
from musicality.formats.timelines.timecode import FrameRate, timecode_fields
from musicality.rhythm import Rhythm

if TYPE_CHECKING:
    from musicality.network.activations import Activations


MEANINGS = (
    "positions",
    "counts",
    "positions-from-0",
    "bar.beat",
    "bar-fraction",
    "downbeat-flag",
    "ignore",
)
DECIMALS = ("point", "comma")
NUMBERINGS = ("positions", "counts")
CUES = ("memory", "hot", "none")
MARKERS = ("beats", "bars", "counts", "eights", "sections")
LEAD_INS = ("tempo", "none")
EXPORT_OPTIONS = (
    "numbering",
    "offset",
    "max_error",
    "cues",
    "markers",
    "fps",
    "start_timecode",
    "lead_in",
    "replace_grids",
    "replace_locked",
    "curves",
)
"""Those of `WriteOptions` that are not about one song."""
DEFAULT_MAX_ERROR = 0.025
"""Seconds, for any beat of a DJ's grid or a DAW's tempo map. DJs hear 40 ms."""
BAR_LINE_ERROR = 0.01
"""Seconds, for a downbeat in a DAW, where parts are cut and pasted."""
MAX_ERROR_LIMITS = (0.002, 0.1)
MAX_OFFSET = 3600.0


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments of `read_beats`, which describes them."""

    format: str | None = None
    column: str | None = None
    time_column: int | str | None = None
    label_column: int | str | None = None
    decimal: str | None = None
    time_rate: float | None = None
    track: int | str | None = None
    duration: float | None = None

    def __post_init__(self) -> None:
        from musicality.formats.registry import READERS  # The registry imports this module.

        check_choice("format", self.format, READERS)
        check_choice("column", self.column, MEANINGS)
        check_choice("decimal", self.decimal, DECIMALS)
        if self.time_rate is not None and not 1e-3 <= self.time_rate < math.inf:
            raise InvalidValueError(f"time_rate must be a positive number, not {self.time_rate}")
        if self.duration is not None and not 0 < self.duration < math.inf:
            raise InvalidValueError(f"duration must be a positive number, not {self.duration}")


@dataclass(frozen=True, kw_only=True)
class SongOptions:
    """What any writer may use. `write_beats` describes these and the options below."""

    audio: Path | None = None
    title: str | None = None
    artist: str | None = None
    numbering: str = "positions"
    offset: float | None = None
    activations: "Activations | None" = None
    overwrite: bool = False

    def labels(self, rhythm: Rhythm) -> Ints:
        """The number to show or to accent for each beat."""
        if self.numbering == "positions":
            return rhythm.positions
        return required_counts(rhythm)


@dataclass(frozen=True, kw_only=True)
class DjOptions(SongOptions):
    max_error: float | None = None
    cues: str | None = None
    replace_grids: bool = False
    replace_locked: bool = False


@dataclass(frozen=True, kw_only=True)
class TimelineOptions(SongOptions):
    max_error: float | None = None
    lead_in: str | None = None
    markers: str | None = None
    fps: str | float | None = None
    start_timecode: str | None = None


@dataclass(frozen=True, kw_only=True)
class WriteOptions(DjOptions, TimelineOptions):
    """The options of every family, checked once before anything is written."""

    curves: bool = False
    """Asks a run to hand the picture the network's activations. No writer reads it."""

    def __post_init__(self) -> None:
        check_choice("numbering", self.numbering, NUMBERINGS)
        check_choice("cues", self.cues, CUES)
        check_choice("markers", self.markers, MARKERS)
        check_choice("lead_in", self.lead_in, LEAD_INS)
        if self.fps is not None:
            FrameRate.parse(self.fps)
        if self.start_timecode is not None:
            timecode_fields(self.start_timecode)
        if not abs(self.offset or 0) <= MAX_OFFSET:
            raise InvalidValueError(f"offset must be within {MAX_OFFSET:g} s, not {self.offset}")
        low, high = MAX_ERROR_LIMITS
        if self.max_error is not None and not low <= self.max_error <= high:
            raise InvalidValueError(
                f"max_error must be from {low} to {high} s, not {self.max_error}"
            )


def required_counts(rhythm: Rhythm) -> Ints:
    if len(rhythm.beats) and not rhythm.counts.any():
        raise UnwritableError(
            "the beats have no dancers' counts; 'musicality track -o DIR' writes them to a .counts "
            "file beside the beats, and --column counts reads a list that numbers them"
        )
    if len(astray := rhythm.beats[(rhythm.counts == 1) & (rhythm.positions > 1)]):
        warn(f"count 1 at {astray[0]:.3f} s is not on a downbeat; were the bars edited alone?")
    return rhythm.counts


def check_choice(name: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise InvalidValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class Merged:
    """A one-line message for each song of a collection that there is something to say of."""

    failed: dict[Path, str] = field(default_factory=dict)
    kept: dict[Path, str] = field(default_factory=dict)
    changed: dict[Path, str] = field(default_factory=dict)
    """Its new grid replaces a person's, or has another tempo or phase than the old one."""
