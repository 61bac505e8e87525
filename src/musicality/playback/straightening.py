"""Straightening a played take: the grid that it is to follow, and warping its tracks onto that."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Floats, Ints, running_median
from musicality.audio.sound import Sound
from musicality.errors import MusicalityError
from musicality.formats.timelines.project import usual_bar, whole_bar_lead_in
from musicality.playback.stretch import stretch
from musicality.rhythm import Rhythm
from musicality.rhythm.pauses import beats_spanned, pauses
from musicality.rhythm.tempo import fit_tempo

_MOST_STRETCH = 4.0
_MOST_STRETCH_OF_A_BEAT = 20.0
# A first beat that was detected this many seconds late needs no whole bar of silence before it.
_LATE_START = 0.02
# The tempo and the feel are measured over this many beats on each side.
_REACH = 8
# These three are in the log of a ratio of tempi. Players mean a step of this size, and drift less.
_TRUE_CHANGE = 0.12
# A passage that is this near an earlier tempo has gone back to it.
_SAME_TEMPO = 0.05
# A listener notices that a passage has been slowed or hurried by this much.
_STRAIN = 0.17


@dataclass(frozen=True)
class Straightening:
    grid: Rhythm
    """The project's beats and sections."""
    bpms: list[float]
    """The tempo of each passage, in order."""
    changes_meter: bool
    """Bars of one length would not keep the downbeats on bar lines."""
    strained_at: float | None
    """Where the take is first far from its passage's tempo, as after an accelerando."""
    source: Floats
    """Times in the take, from the project's start to the last beat."""
    target: Floats
    """Where each of those falls once it is straight."""


def plan_straightening(
    rhythm: Rhythm,
    bpm: float,
    *,
    strength: float = 1,
    by_bars: bool = False,
    one_tempo: bool = False,
) -> Straightening:
    """Put the prevailing tempo at `bpm`, and the first downbeat on a bar line.

    Drift always goes, or the bars would leave the project's. `strength` is the share that goes of
    the feel, which is how far each beat is ahead of or behind the beats around it.
    """
    beats, meter = rhythm.beats, usual_bar(rhythm) if rhythm.meter else 1
    spans, is_pause = _spans(rhythm, meter), pauses(beats)
    is_line = rhythm.positions == 1 if rhythm.meter else np.ones(len(beats), bool)
    played = np.diff(beats) / beats_spanned(beats)
    edges = [
        0,
        *([] if one_tempo else _tempo_changes(played, np.flatnonzero(is_line))),
        len(played),
    ]
    passages: list[Floats] = [played[start:stop] for start, stop in pairwise(edges)]
    ratio = bpm / (rhythm.tempo or bpm)
    if not 1 / _MOST_STRETCH <= ratio <= _MOST_STRETCH:
        raise MusicalityError(f"the take, at {rhythm.tempo:.0f} BPM, is too far from {bpm:g}")
    bpms = _passage_tempi(passages, bpm, ratio) if len(passages) > 1 else [bpm]
    periods = np.repeat(60 / np.array(bpms), np.diff(edges))
    speeds = played / periods
    if speeds.max() > _MOST_STRETCH_OF_A_BEAT:
        raise MusicalityError(
            f"the beat at {beats[speeds.argmax()]:.1f} s is too long to straighten"
        )

    places = np.append(0, np.cumsum(spans))[is_line]
    pickup = int(places[0]) if len(places) else 0
    lead_in = whole_bar_lead_in((beats[0] - _LATE_START) / periods[0], pickup, meter)
    grid = lead_in * periods[0] + np.append(0, np.cumsum(spans * periods))
    feel = np.concatenate([[0], *map(_feel, passages)]) / ratio
    most = periods.min() / 3  # So no beat passes the next.
    target = grid + (1 - strength) * np.clip(feel, -most, most)
    # By bars, the first and last beat and those around a pause go onto the grid too.
    is_held = is_line | (not by_bars) | np.append(True, is_pause) | np.append(is_pause, True)
    source, target = beats[is_held], target[is_held]
    if lead_in:  # What comes before the first beat keeps its speed.
        source, target = np.append(beats[0] - grid[0], source), np.append(0, target)

    sections = [
        replace(each, start=_moved(each.start, beats, grid), end=_moved(each.end, beats, grid))
        for each in rhythm.sections
    ]
    strained = np.abs(running_median(np.log(speeds / ratio), 2 * _REACH + 1)) > _STRAIN
    return Straightening(
        Rhythm(grid, rhythm.positions, rhythm.counts, sections=sections),
        bpms,
        bool((np.diff(places) % meter).any()),
        float(beats[strained.argmax()]) if strained.any() else None,
        source,
        target,
    )


def straightened(tracks: list[Sound], plan: Straightening) -> list[Sound]:
    """The tracks of one take, warped alike. What follows the last beat keeps its speed.

    They are stretched as the channels of one sound, at their highest rate, to stay in phase.
    """
    after = max(max(track.seconds for track in tracks) - plan.source[-1], 1e-3)
    source, target = (np.append(times, times[-1] + after) for times in (plan.source, plan.target))
    rate = max(track.rate for track in tracks)
    blocks = stretch(_stacked([track.at_rate(rate) for track in tracks]), source, target)
    parts = _unstacked(Sound(((block, rate) for block in blocks), tracks[0].bits), tracks)
    return [part.at_rate(track.rate) for part, track in zip(parts, tracks, strict=True)]


def _stacked(tracks: list[Sound]) -> Sound:
    if len(tracks) == 1:
        return tracks[0]
    length = max(track.length for track in tracks)
    rows = zip(*(track.blocks(0, length) for track in tracks), strict=True)
    return Sound((np.vstack([samples for samples, _ in row]), tracks[0].rate) for row in rows)


def _unstacked(whole: Sound, tracks: list[Sound]) -> list[Sound]:
    if len(tracks) == 1:
        return [whole]
    edges = np.cumsum([0, *(track.channels for track in tracks)])
    return [
        Sound(((block[first:stop], rate) for block, rate in whole.blocks()), track.bits)
        for track, (first, stop) in zip(tracks, pairwise(edges), strict=True)
    ]


def _spans(rhythm: Rhythm, meter: int) -> Ints:
    """The beats of the grid in each interval.

    A pause is lengthened or shortened, so that the bars after it start on bar lines.
    """
    spans, positions = beats_spanned(rhythm.beats), rhythm.positions
    for gap in np.flatnonzero(pauses(rhythm.beats) & (positions[1:] > 0)):
        if len(known := np.flatnonzero(positions[: gap + 1])):
            reached = positions[known[-1]] + spans[known[-1] : gap + 1].sum()
            over = (reached - positions[gap + 1]) % meter
            spans[gap] += -over if 2 * over < min(meter, spans[gap]) else meter - over
    return spans


def _tempo_changes(periods: Floats, bar_lines: Ints) -> list[int]:
    """The bar lines at which the tempo steps to another, and stays there."""
    if len(periods) < 2 * _REACH:
        return []
    lines = bar_lines[(bar_lines >= _REACH) & (bar_lines <= len(periods) - _REACH)]
    windows = sliding_window_view(np.log(periods), _REACH)
    before, after = windows[lines - _REACH], windows[lines]
    # A fermata does not move the median, but only the mean peaks just where the step is.
    is_step = np.abs(np.median(after, axis=1) - np.median(before, axis=1)) > _TRUE_CHANGE
    sizes = np.abs(after.mean(axis=1) - before.mean(axis=1))
    changes: list[int] = []
    for line in lines[is_step][np.argsort(-sizes[is_step], kind="stable")].tolist():
        if all(abs(line - other) >= _REACH for other in changes):
            changes.append(line)
    return sorted(changes)


def _passage_tempi(passages: list[Floats], bpm: float, ratio: float) -> list[float]:
    """Whole tempi, in the proportions that were played."""
    chosen = [bpm]
    for periods in passages:
        own = ratio * (fit_tempo(np.append(0, np.cumsum(periods))) or bpm)
        same = (each for each in chosen if abs(np.log(own / each)) < _SAME_TEMPO)
        chosen.append(next(same, max(1, round(own))))
    return chosen[1:]


def _feel(periods: Floats) -> Floats:
    """For the beat that ends each period, the seconds by which it is later than its neighbours."""
    times, weights = np.append(0, np.cumsum(periods)), np.hanning(2 * _REACH + 1)
    # An average lags behind a changing tempo. Adding the average of what it missed cancels that.
    weights /= weights.sum()
    weights = 2 * np.pad(weights, _REACH) - np.convolve(weights, weights)
    # Past each end, the take is taken to go on drifting as it does there.
    head, tail = (_continued(end[: 2 * _REACH]) for end in (times, times[::-1]))
    padded = np.concatenate([head, times, tail[::-1]])
    return (times - np.convolve(padded, weights, "valid"))[1:]


def _continued(times: Floats) -> Floats:
    curve = np.polyfit(np.arange(len(times)), times, min(2, len(times) - 1))
    return np.polyval(curve, np.arange(-2 * _REACH, 0))


def _moved(time: float, source: Floats, target: Floats) -> float:
    """Outside the map, time keeps its speed."""
    return float(np.interp(time, source, target) + time - np.clip(time, source[0], source[-1]))
