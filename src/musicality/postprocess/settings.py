"""The record of the decoder's weights, which a model stores and `recipe/fit_decoder.py` fits.

Costs and bonuses are in nats, and no weight is negative. `weights.json` is a copy of the shipped
model's record, for `readout` and for older models, which lack some of the weights.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from musicality.errors import InvalidValueError, MusicalityError

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.json")

_LARGEST = 1e6
_RENAMED = {
    "tightness": ("change_weight", 60),
    "level_weight": ("deviation_weight", 1.5),
    "second_level_weight": ("network_level_weight", 3),
    "second_bar_weight": ("network_bar_weight", 1),
    "short_bar_cost": ("irregular_bar_weight", 22),
    "rare_meter_cost": ("meter_prior_weight", 0.2),
    "second_count_weight": ("network_count_weight", 2),
}
"""For each setting of musicality 0.1, the one that does its job now, and its value in the model
that shipped then. One that was tuned to twice that value becomes twice today's default."""
_RESCALED = {
    "change_weight": ("change_weight", 1.5),
    "network_level_weight": ("network_level_weight", 1),
}
"""The same for musicality 0.2, whose records have a `tempo_prior_weight`."""


class StoresSettings(Protocol):
    path: Path
    decoder: dict[str, float]


@dataclass(frozen=True, init=False)
class DecoderSettings:
    """Every weight of the decoder. Those that are not given have the shipped model's values."""

    # `pieces.describe_cuts` explains the cues of a cut between two songs.
    cut_cost: float
    cut_silence: float
    cut_room: float
    cut_harmony: float
    cut_repeats: float
    cut_tempo: float
    first_cut_cost: float
    """For the first gap between songs, and for the first crossfade."""

    presence_threshold: float
    """How likely a beat must be in a passage for the passage to be tracked."""
    beat_threshold: float
    """The activation that shows a beat to be present, in curves that have no tempo output."""

    beat_bonus: float
    """For each beat. Higher favours the faster metrical level."""
    sure_beat_weight: float
    """How many times more the beat activation counts where the network is sure."""
    change_weight: float
    """Weight of the prior on a change of interval from one beat to the next."""
    rubato_weight: float
    """How far uneven peaks widen that prior, and the next."""
    deviation_weight: float
    """Weight of the prior on an interval's distance from the tempo curve. 0 skips that pass."""

    grid_break_cost: float
    """How many clear beats off a grid it takes to end that grid."""
    off_grid_cost: float
    """For a grid that overrules as many clear beats as lie on it; fewer cost in proportion."""
    part_cost: float
    """For a grid that is only a part of the piece, since a band can keep time for a while."""
    drift_cost: float
    """For a grid whose speed drifts, as on tape or vinyl."""
    grid_shift_cost: float
    """How many clear off-beats it takes to shift a grid by half a beat, as an edit does."""

    # `level.describe_reading` explains the cues of a metrical level.
    level_sure: float
    level_on_beats: float
    level_between_beats: float
    level_downbeats: float
    level_tempo: float
    network_level_weight: float

    network_bar_weight: float
    """Weight of the beat-level network's positions, beside the frame network's."""
    sure_bar_weight: float
    """How many times more the positions count where the network is sure of the downbeats."""
    irregular_bar_weight: float
    """Weight of the priors on a short bar and on a change of meter."""
    bar_rubato_weight: float
    """How far uneven beats lower that weight."""
    meter_prior_weight: float
    """Weight of the prior on each meter, for each beat."""
    played_phase_weight: float
    """For each beat in free time that is numbered as most of the piece is."""
    exact_phase_weight: float
    """The same on a grid."""
    first_downbeat_bonus: float
    """For opening on a 1, where nothing sounds before the first beat."""
    renumbering_cost: float
    """For numbering afresh after a silence that a grid runs through."""

    network_count_weight: float
    """Weight of the beat-level network's counts."""
    first_bar_weight: float
    """Weight of the frame network's counts."""
    entry_weight: float
    """For starting the count where a cymbal crashes, or an instrument enters or stops."""
    opening_bonus: float
    """For counting from the first whole bar, as most songs do."""
    section_bonus: float
    """For each phrase. Higher gives more and shorter ones."""
    restart_cost: float
    """For starting the dancer's count again early, with a new phrase."""

    network_phrase_weight: float
    """Weight of the beat-level network's odds of a boundary between sections."""
    repeat_novelty_weight: float
    """Weight of a change in the set of a bar's repeats, as a sign of a boundary."""
    same_music: float
    """The similarity over which one bar repeats another."""
    key_change_cost: float
    """In similarity, for a repeat in a higher key."""
    arrangement_weight: float
    """In similarity, for each unit of log power by which two bars' registers differ."""
    looping_weight: float
    """How much that rises in a song that loops one row of chords."""
    match_weight: float
    """For each second of a repeat, and each unit of similarity over `same_music`."""
    other_length_cost: float
    """For a repeat of another length, by the log of the ratio."""
    boundary_cost: float
    """For each section. Higher gives fewer and longer ones."""
    new_letter_cost: float
    """For a section that repeats no earlier one."""

    loud_chorus_weight: float
    """For each dB by which a chorus is louder than the song, or a break is quieter."""
    inner_end_cost: float
    """For an intro or an outro that is not at an end, or is heard elsewhere too."""
    aaba_bonus: float
    """For naming a song as the AABA form has it, where one part fills most of the song."""
    name_threshold: float
    """The probability that a name needs. A section under it has only its letter."""

    # `confidence.describe_result` explains the cues of a sound result.
    confidence_bonus: float
    confidence_tempo: float
    confidence_activation: float
    confidence_bar_lead: float
    confidence_unevenness: float
    confidence_odd_bars: float
    doubt_threshold: float
    """The probability from which a rival level or phase is reported."""

    def __init__(self, **values: float) -> None:
        """Names that are not weights, such as those of deleted cues, are passed over."""
        if not all(type(v) in (int, float) and 0 <= v < _LARGEST for v in values.values()):
            raise InvalidValueError("decoder settings must be numbers, 0 or more")
        for name, shipped in _read_shipped().items():
            object.__setattr__(self, name, values.get(name, shipped))

    def to_dict(self) -> dict[str, float]:
        return dict(vars(self))

    def replace(self, **values: float) -> "DecoderSettings":
        """A copy with these weights changed."""
        return DecoderSettings(**self.to_dict() | values)

    def for_one_pass(self) -> "DecoderSettings":
        """A copy that skips the second pass over the beats, and makes the first as stiff as two."""
        return self.replace(deviation_weight=0, change_weight=2 * self.change_weight)

    def weigh(self, cues: Mapping[str, Any]) -> Any:
        """The sum of the cues, each times the weight of its name. They may be arrays."""
        return sum(getattr(self, name) * value for name, value in cues.items())

    @classmethod
    def from_stored(cls, stored: Mapping[str, float]) -> "DecoderSettings":
        """Read a model's record, of any release."""
        settings = cls(**stored)
        table = _RESCALED if "tempo_prior_weight" in stored else {}
        if "tightness" in stored:
            # The first models had no beat-level network, and so had no say in its weight.
            stored, table = {"second_level_weight": 0, "second_bar_weight": 0, **stored}, _RENAMED
        renamed = ((old, *table[old]) for old in stored.keys() & table)
        return settings.replace(
            **{new: _read_shipped()[new] * stored[old] / usual for old, new, usual in renamed}
        )

    @classmethod
    def of(cls, model: StoresSettings) -> "DecoderSettings":
        """Read a model file's record, and name the file if that is damaged."""
        try:
            return cls.from_stored(model.decoder)
        except InvalidValueError as error:
            raise MusicalityError(f"{model.path}: not a musicality model: {error}") from error


@cache
def _read_shipped() -> dict[str, float]:
    return json.loads(SHIPPED_WEIGHTS.read_text())
