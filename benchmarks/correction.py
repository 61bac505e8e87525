"""Whether a whole song's result needs correction, by the three counts in docs/accuracy.md."""

from dataclasses import dataclass

import numpy as np

from musicality import Rhythm
from musicality.rhythm.pauses import SILENCE_SECONDS
from musicality.rhythm.tempo import nearest_beats

TEMPO_BPM = 0.02
OFFSET_SECONDS = 0.05
ERROR_SECONDS = 0.04
COVERAGE = 0.8


@dataclass(frozen=True)
class Verdict:
    tempo: bool
    beats: bool
    bars: bool


def judge(truth: Rhythm, found: Rhythm, seconds: float, *, known_phase: bool = True) -> Verdict:
    """A result may run at half or double the true tempo, if it keeps that level throughout."""
    if found.tempo is None or len(found.beats) < 8:
        return Verdict(False, False, False)
    level = min((0.5, 1, 2), key=lambda level: abs(np.log(found.tempo / truth.tempo / level)))
    tempo = abs(found.tempo - level * truth.tempo) <= TEMPO_BPM
    # The true grid in half beats, run on past both ends.
    first, last = np.diff(truth.beats)[[0, -1]]
    steps = np.arange(-16, 2 * len(truth.beats) + 16) / 2
    grid = np.interp(steps, np.arange(len(truth.beats)), truth.beats)
    grid += np.minimum(steps, 0) * first + np.maximum(steps - len(truth.beats) + 1, 0) * last
    if level < 2:
        steps, grid = steps[::2], grid[::2]
    nearest = nearest_beats(grid, found.beats)
    errors, places = found.beats - grid[nearest], steps[nearest]
    offset = np.clip(np.median(errors), -OFFSET_SECONDS, OFFSET_SECONDS)
    paused = np.diff(found.beats) > SILENCE_SECONDS
    beats = bool(
        np.abs(errors - offset).max() <= ERROR_SECONDS
        and (paused | (np.diff(places) == 1 / level)).all()
        and np.diff(found.beats)[~paused].sum() >= COVERAGE * seconds
    )
    bars = beats and _bars_hold(truth, found, places, level, known_phase)
    return Verdict(tempo, beats, bars)


def _bars_hold(
    truth: Rhythm, found: Rhythm, places: np.ndarray, level: float, known_phase: bool
) -> bool:
    inside = (places >= 0) & (places < len(truth.beats)) & (places % 1 == 0)
    true_positions = truth.positions[places[inside].astype(np.int64)]
    if level == 1 and known_phase:
        return bool((found.positions[inside] == true_positions).all())
    phases = (places * level - found.positions) % 4
    if len(set(phases)) > 1 or not (found.positions > 0).all() or found.positions.max() > 4:
        return False
    if not known_phase:
        return True
    ones, true_ones = found.positions[inside] == 1, true_positions == 1
    return bool(true_ones[ones].all() if level < 1 else ones[true_ones].all())
