"""One metrical level for a whole song, and whether its beats are the beats or the off-beats."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats, runs_of
from musicality.network.beat_network import LEVELS
from musicality.network.heads import POOLING
from musicality.postprocess.beats import beat_evidence, find_beats
from musicality.postprocess.passage import Song
from musicality.postprocess.tempo import agreement
from musicality.rhythm.tempo import fit_tempo

_SIDE_BEATS = 4
_OCTAVE_WIDTH = 0.12  # Octaves: a jump within 9% of double or half is a change of level.
_CERTAIN, _UNHEARD = 0.75, 0.05  # Heights of the beat curve.
_CLEAR_RATIO = 4
_TEMPO_FLOOR = 0.004
_LEVEL_FLOOR = 0.02
_HOPELESS = 8.0  # Log score for each second by which a reading trails; no second opinion mends it.


@dataclass(frozen=True)
class Reading:
    """Beats in terms of others: from the place `phase`, in steps of `step` of those beats."""

    step: float = 1
    phase: float = 0

    def of(self, beats: Floats) -> Floats:
        places = np.arange(self.phase, len(beats) - 0.99, self.step)
        return np.interp(places, np.arange(len(beats)), beats)


_READINGS = (
    *(Reading(1, phase) for phase in (0, 0.5)),
    *(Reading(2, phase) for phase in (0, 1, 0.5, 1.5)),
    Reading(0.5),
)


def at_one_level(song: Song, span: slice, beats: Floats) -> Floats:
    """Tracked again if the tempo halves or doubles at a stroke, at the level that lasts longer."""
    if len(beats) <= 2 * _SIDE_BEATS:
        return beats
    octaves = np.log2(intervals := np.diff(beats))
    sides = np.median(sliding_window_view(octaves, _SIDE_BEATS), axis=1)
    change = np.pad(sides[_SIDE_BEATS:] - sides[:-_SIDE_BEATS], (_SIDE_BEATS, _SIDE_BEATS - 1))
    jumps = np.sign(change) * (np.abs(np.abs(change) - 1) < _OCTAVE_WIDTH)
    if not jumps.any():
        return beats
    levels = np.cumsum(jumps * (np.diff(jumps, prepend=0) != 0)).astype(np.int64)
    levels -= levels.min()
    usual = np.bincount(levels, intervals).argmax()
    steps = np.arange(-(-len(song.activations.beat) // POOLING)) * POOLING / song.activations.fps
    guide = 60 / 2 ** np.interp(steps, beats[:-1], octaves - levels + usual)
    return find_beats(song, span, guide)


def best_reading(song: Song, beats: Floats) -> Reading:
    """Of these beats, their off-beats, and half and double their tempo, within the range."""
    bpm, (low, high) = fit_tempo(beats), song.bpm_range
    if bpm is None or len(beats) < 2 * _SIDE_BEATS:
        return Reading()
    scores = {
        reading: frame_score(song, reading.of(beats)) / np.ptp(beats)
        for reading in _READINGS
        if reading.step == 1 or low <= bpm / reading.step <= high
    }
    ranked = sorted(scores, key=lambda reading: -scores[reading])
    rivals = [r for r in ranked[:2] if scores[r] > scores[ranked[0]] - _HOPELESS]
    if len(rivals) > 1 and (weight := song.settings.second_level_weight):
        for reading in rivals:
            if opinion := song.opinion(reading.of(beats)):
                right = opinion.level[:, LEVELS.index("right")]
                scores[reading] += weight * np.log(right + _LEVEL_FLOOR).mean()
    return max(rivals, key=lambda reading: scores[reading])


def off_beat_parts(song: Song, beats: Floats, heard: Bools) -> Bools:
    """The beats of an exact grid that are truly off-beats, because the music was cut or stopped.

    After a silence, a clear preference is enough. Without one it may be only a syncopated passage,
    so the beat itself must be quite unheard, for long, and up to one end of the grid.
    """
    flipped = np.zeros(len(beats), bool)
    if len(beats) < 2 * _SIDE_BEATS:
        return flipped
    on, off = song.heights(beats), song.heights(beats + (beats[1] - beats[0]) / 2)
    middles = [gap[len(gap) // 2] for gap in runs_of(~heard)]
    for part in np.split(np.arange(len(beats)), middles):
        if middles and off[part][heard[part]].mean() > _CLEAR_RATIO * on[part].mean() + 0.3:
            flipped[part] = True
            continue
        votes = np.where((off[part] > _CERTAIN) & (on[part] < _UNHEARD), 1, -_CLEAR_RATIO)
        for order in (slice(None), slice(None, None, -1)):
            sums = np.cumsum(votes[order])
            if sums.max() > 2 * song.settings.grid_break_cost and sums.argmax() < len(part) / 1.5:
                flipped[part[order][: sums.argmax() + 1]] = True
    return flipped


def frame_score(song: Song, beats: Floats) -> float:
    """What the frame network thinks of these beats, on the scale that tracking uses."""
    score = beat_evidence(song.heights(beats), song.settings).sum()
    if (tempo := song.activations.tempo) is not None:
        expected = np.log(agreement(tempo, beats, song.activations.fps) + _TEMPO_FLOOR)
        score += song.settings.tempo_weight * (expected @ np.gradient(beats))
    return float(score)
