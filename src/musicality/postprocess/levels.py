"""One metrical level for a whole song, and whether its beats are the beats or the off-beats."""

from dataclasses import dataclass

import numpy as np

from musicality.arrays import Bools, Floats, runs_of
from musicality.network.beat_network import LEVELS
from musicality.network.heads import POOLING
from musicality.postprocess.beats import RANGE_SLACK_BPM, beat_evidence
from musicality.postprocess.passage import Song
from musicality.postprocess.presence import is_loop
from musicality.postprocess.tempo import agreement
from musicality.rhythm.tempo import fit_tempo, nearest_beats

_BLOCK_BEATS = 4  # A bar, whose median interval ignores one stray beat.
_FEWEST_BEATS = 8  # Half of fewer would be no pulse.
_SONG_SECONDS = 240  # Further apart, two levels may belong to two songs of a mix.
_OCTAVE_WIDTH = 0.12  # Octaves: a jump within 9% of double or half is a change of level.
_CERTAIN, _UNHEARD = 0.75, 0.05  # Heights of the beat curve.
_CLEAR_RATIO = 4  # How far the off-beats must outweigh the beats.
_CLEAR_LEAD = 0.3  # A height, on top of that ratio, so that two faint curves decide nothing.
_MOST_FLIPPED_SHARE = 2 / 3  # Past it, the whole grid's phase is in question, not one end's.
_LOOP_BPMS = (80, 180)  # The range that producers name loops in.
# Probabilities: no one network can rule a reading out.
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


def one_level_guide(song: Song, beats: Floats) -> Floats | None:
    """If the tempo halves or doubles at a stroke, a guide to the level that lasts longest."""
    if (size := (len(beats) - 1) // _BLOCK_BEATS) < 3:
        return None
    intervals = np.diff(beats)[: size * _BLOCK_BEATS].reshape(size, -1)
    lengths, times = np.median(intervals, axis=1), beats[_BLOCK_BEATS // 2 :: _BLOCK_BEATS][:size]
    octaves = np.log2(lengths)
    jumps = times[1:-1][np.abs(np.abs(octaves[2:] - octaves[:-2]) - 1) < _OCTAVE_WIDTH]
    if not len(jumps):
        return None
    usual, levels = octaves.copy(), np.array([0, -1, 1])
    for block in np.flatnonzero(np.abs(jumps[nearest_beats(jumps, times)] - times) < _SONG_SECONDS):
        near = slice(*np.searchsorted(times, times[block] + np.array([-1, 1]) * _SONG_SECONDS))
        at_level = np.abs(octaves[near] - octaves[block] - levels[:, None]) < _OCTAVE_WIDTH
        usual[block] += levels[(at_level @ lengths[near]).argmax()]
    steps = np.arange(-(-len(song.activations.beat) // POOLING)) * POOLING / song.activations.fps
    return 60 / 2 ** usual[nearest_beats(times, steps)]


def best_reading(song: Song, beats: Floats, bpm_range: tuple[float, float]) -> Reading:
    """Of these beats, their off-beats, and half and double their tempo, within the range."""
    bpm, (low, high) = fit_tempo(beats), bpm_range
    if bpm is None or len(beats) < _FEWEST_BEATS:
        return Reading()
    scores = {
        reading: frame_score(song, reading.of(beats)) / np.ptp(beats)
        for reading in _READINGS
        if low - RANGE_SLACK_BPM <= bpm / reading.step <= high + RANGE_SLACK_BPM
    }
    ranked = sorted(scores, key=lambda reading: -scores[reading])
    rivals = [r for r in ranked[:2] if scores[r] > scores[ranked[0]] - _HOPELESS]
    if len(rivals) > 1 and (weight := song.settings.second_level_weight):
        for reading in rivals:
            # An opinion can only lower a score, so a reading that already trails needs none.
            leads = scores[reading] >= max(scores[rival] for rival in rivals)
            if leads and (opinion := song.opinion(reading.of(beats))):
                right = opinion.level[:, LEVELS.index("right")]
                scores[reading] += (
                    weight * np.log((right + _LEVEL_FLOOR) / (1 + _LEVEL_FLOOR)).mean()
                )
    return max(rivals, key=lambda reading: scores[reading], default=Reading())


def off_beat_parts(song: Song, beats: Floats, heard: Bools) -> Bools:
    """The beats of an exact grid that are truly off-beats, because the music was cut or stopped.

    After a silence, a clear preference is enough. Without one it may be only a syncopated passage,
    so the beat itself must be quite unheard, for long, and up to one end of the grid.
    """
    flipped = np.zeros(len(beats), bool)
    if len(beats) < _FEWEST_BEATS:
        return flipped
    on, off = song.heights(beats), song.heights(beats + (beats[1] - beats[0]) / 2)
    middles = [gap[len(gap) // 2] for gap in runs_of(~heard)]
    for part in np.split(np.arange(len(beats)), middles):
        if middles and off[part][heard[part]].mean() > _CLEAR_RATIO * on[part].mean() + _CLEAR_LEAD:
            flipped[part] = True
            continue
        votes = np.where((off[part] > _CERTAIN) & (on[part] < _UNHEARD), 1, -_CLEAR_RATIO)
        for order in (slice(None), slice(None, None, -1)):
            sums = np.cumsum(votes[order])
            is_long = sums.max() > 2 * song.settings.grid_break_cost
            if is_long and sums.argmax() < _MOST_FLIPPED_SHARE * len(part):
                flipped[part[order][: sums.argmax() + 1]] = True
    return flipped


def frame_score(song: Song, beats: Floats) -> float:
    """What the frame network and the cut of the file say for these beats, as a log score."""
    score = beat_evidence(song.heights(beats), song.settings).sum()
    if (tempo := song.activations.tempo) is not None:
        expected = np.log(agreement(tempo, beats, song.activations.fps) + _TEMPO_FLOOR)
        score += song.settings.tempo_weight * (expected @ np.gradient(beats))
    if is_loop(song.activations, beats) and _LOOP_BPMS[0] <= 60 / np.diff(beats)[0] < _LOOP_BPMS[1]:
        score += song.settings.loop_bonus
    return float(score)
