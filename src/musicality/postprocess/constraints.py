"""What a user says of the tempo, and the one place where the pulse obeys it.

The pulse is first found with no constraint, at the level where it is clearest. A tempo range then
only removes readings. An exact tempo, a steady one and a loop each put one grid in their place.
"""

from dataclasses import dataclass, replace

import numpy as np

from musicality.arrays import Floats
from musicality.errors import InvalidValueError, warn
from musicality.postprocess import grids, priors
from musicality.postprocess.beats import find_beats
from musicality.postprocess.constants import (
    BAR_BEATS,
    MOST,
    SAME_TEMPO,
    TINY,
    USUAL_BPM,
    WINDOW_BEATS,
)
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.hints import move_beats, move_grid
from musicality.postprocess.level import AS_DETECTED, Beats, Candidate, rank_candidates
from musicality.postprocess.presence import Presence
from musicality.postprocess.pulse import START_SECONDS, find_pulse, trim_grid
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Hints
from musicality.rhythm.bars import check_meter
from musicality.rhythm.grids import Grid
from musicality.rhythm.tempo import check_bpm

_HINT_SLACK = 1.1
_SLACK_BPM = 0.05
_STEADY_SHARE = 0.7  # One tempo fits if so much of the activation is on its grid.
_LONGEST_COMB_SECONDS = 600  # No played song keeps to one grid for longer.


@dataclass(frozen=True)
class Limits:
    """The tempi and meters that a tracker may give, unless a hint says otherwise."""

    min_bpm: float = 40
    max_bpm: float = 320
    meters: tuple[int, ...] = tuple(range(2, 8))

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
        """A hint wins over a limit, and a lone bound beyond the limits opens an octave."""
        if bpm := hints.exact_bpm or hints.bpm:
            low, high = bpm / _HINT_SLACK, bpm * _HINT_SLACK
            return max(low, hints.min_bpm or low), min(high, hints.max_bpm or high)
        low, high = hints.min_bpm or self.min_bpm, hints.max_bpm or self.max_bpm
        if low > high:
            return (low, 2 * low) if hints.min_bpm else (high / 2, high)
        return low, high


def complete_hints(hints: Hints, seconds: float) -> Hints:
    """Spell out what hints imply.

    A loop opens on a 1. And a tempo with a 1 at 0 s describes a loop, if a few bars fill the file.
    """
    if (bpm := hints.exact_bpm or hints.bpm) and min(hints.downbeats, default=1) < START_SECONDS:
        beats = (hints.meter or BAR_BEATS) * round(seconds * bpm / 60 / (hints.meter or BAR_BEATS))
        if beats <= 2 * WINDOW_BEATS and abs(beats * 60 / bpm - seconds) < 2 * START_SECONDS:
            hints = replace(hints, loop=True, exact_bpm=bpm)
    return replace(hints, downbeats=(0, *hints.downbeats)) if hints.loop else hints


def constrain_pulse(
    evidence: Evidence,
    presence: Presence,
    heard: list[Candidate],
    hints: Hints,
    limits: Limits,
    settings: DecoderSettings,
) -> list[Candidate]:
    """Give the readings that the hints and limits leave, the best first, with its beats moved."""
    bpms = limits.bpm_range(hints)
    if not presence.with_beat:
        return heard
    if hints.loop:
        times = _fit_loop(evidence, heard, hints, limits)
        return [Candidate(AS_DETECTED, [Beats(times, *np.ones((2, len(times)), bool))])]
    if hints.exact_bpm:
        periods = np.array([60 / hints.exact_bpm])
        grid = grids.fit_grid_by_comb(evidence.curve, evidence.fps, periods)
        return [Candidate(AS_DETECTED, [_lay_grid(evidence, presence, grid, hints)])]
    allowed = [candidate for candidate in heard if _keeps_to_range(candidate, bpms)]
    if len(allowed) < len(heard):
        allowed = rank_candidates(evidence, allowed, settings)
    best, *rivals = allowed or [_track_in_range(evidence, presence, bpms, settings)]
    if hints.steady and best.bpm:
        grid = _fit_one_grid(evidence, best, bpms, settings)
        parts = [_lay_grid(evidence, presence, grid, hints)]
    else:
        parts = [_move_part(part, hints, evidence.seconds) for part in best.parts]
    return [replace(best, parts=parts), *rivals]


def _fit_loop(evidence: Evidence, heard: list[Candidate], hints: Hints, limits: Limits) -> Floats:
    """Give the even beats that fill a loop with whole bars, at about the hinted or heard tempo."""
    low, high = limits.bpm_range(hints)
    allowed = [each for each in heard if low <= each.bpm <= high]
    # Producers name a loop at the usual tempi, so each octave from those costs a factor of 16.
    chances = [c.probability / 16 ** abs(np.log2(c.bpm / USUAL_BPM)) for c in allowed]
    best = allowed[int(np.argmax(chances))] if allowed else None
    bpm = hints.exact_bpm or (best.bpm if best else hints.bpm or np.sqrt(low * high))
    meters = np.array([hints.meter] if hints.meter else limits.meters)
    wanted = evidence.seconds * bpm / 60
    counts = meters * np.maximum(1, np.rint(wanted / meters))
    errors = np.log(counts / wanted) / (SAME_TEMPO / 2)
    count = counts[np.argmax(priors.meter_prior(meters, sequenced=True) - errors**2)]
    # The length is known only to a frame, so the music's own tempo is kept if that fits it.
    is_exact = abs(count - wanted) * 60 / bpm < 2 * START_SECONDS
    return np.arange(count) * (60 / bpm if is_exact else evidence.seconds / count)


def _is_within(bpm: float, bpms: tuple[float, float]) -> bool:
    return bpms[0] - _SLACK_BPM <= bpm <= bpms[1] + _SLACK_BPM


def _keeps_to_range(candidate: Candidate, bpms: tuple[float, float]) -> bool:
    """Players stray past the edge of a user's range, but not far and for long.

    The default limits hold only for the prevailing tempo, so that rubato is followed past them.
    """
    local = 60 / np.concatenate([np.zeros(0), *(np.diff(part.times) for part in candidate.parts)])
    is_slow = (local < bpms[0] / _HINT_SLACK) & (bpms[0] > Limits.min_bpm)
    is_fast = (local > bpms[1] * _HINT_SLACK) & (bpms[1] < Limits.max_bpm)
    strays = np.sum(~is_slow & ~is_fast) < MOST * len(local)
    return not candidate.bpm or (_is_within(candidate.bpm, bpms) and not strays)


def _track_in_range(
    evidence: Evidence, presence: Presence, bpms: tuple[float, float], settings: DecoderSettings
) -> Candidate:
    """Track again, inside the range, for music that has no level there."""
    found = find_pulse(evidence, presence, bpms, settings.replace(network_level_weight=0))
    detected = next(candidate for candidate in found if candidate.reading == AS_DETECTED)
    if not detected.bpm or _is_within(detected.bpm, bpms):
        return Candidate(AS_DETECTED, detected.parts)
    # The search rounds its range out to whole frames, so it is narrowed by one on each side.
    frames = 60 * evidence.fps
    low, high = sorted([frames / (frames / bpms[0] - 1), frames / (frames / bpms[1] + 1)])
    beats = find_beats(evidence, presence.with_beat, (low, high), settings)
    return Candidate(AS_DETECTED, list(map(Beats.free, beats)))


def _fit_one_grid(
    evidence: Evidence, candidate: Candidate, bpms: tuple[float, float], settings: DecoderSettings
) -> Grid:
    """Fit the best single grid to a reading, and warn if it misses much of the music."""
    beats = Beats.join(candidate.parts).times
    strengths = evidence.beat(beats)
    weights = strengths**2 + TINY

    def fits(grid: Grid) -> bool:
        return bool(weights @ grids.match_grid(grid, beats)[1] > _STEADY_SHARE * weights.sum())

    line = grids.fit_steady_grid(beats, strengths, settings)
    if line and _is_within(line.bpm, bpms) and fits(line):
        return line
    bpm = np.clip(candidate.bpm, *bpms)
    low, high = np.clip(bpm * (1 + np.array([-1, 1]) * SAME_TEMPO / 2), *bpms)
    # Each step of the search moves the last beat by one frame.
    frames = min(float(np.ptp(beats)), _LONGEST_COMB_SECONDS) * evidence.fps
    periods = 60 / np.linspace(low, high, int(frames * (high - low) / bpm) + 2)
    grid = grids.fit_grid_by_comb(evidence.curve, evidence.fps, periods)
    if not fits(grid):
        warn(f"no single tempo fits: at {grid.bpm:.2f} BPM the grid misses much of the music")
    return grid


def _lay_grid(evidence: Evidence, presence: Presence, grid: Grid, hints: Hints) -> Beats:
    """Lay one grid over the whole piece, through the hinted times."""
    grid = move_grid(grid, hints, evidence.seconds)
    return trim_grid(evidence, presence, grid.between(-grid.period, evidence.seconds))


def _move_part(beats: Beats, hints: Hints, seconds: float) -> Beats:
    """Shift one stretch's beats to the hinted times, within a piece that lasts so long."""
    if (times := move_beats(beats.times, hints)) is beats.times:
        return beats
    audible = np.interp(times, beats.times, beats.audible) > 0.5
    moved = Beats(times, audible, np.resize(beats.on_grid, len(times)))
    return moved[(times >= 0) & (times <= seconds)]
