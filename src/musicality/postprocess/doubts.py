"""The stretches of a piece in which another reading was nearly as good."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from musicality.arrays import Floats, Ints, running_mean, runs_of
from musicality.postprocess.confidence import find_off_beats, is_phase_given
from musicality.postprocess.constants import BAR_BEATS, FAINT, FEWEST_BEATS, TINY, WINDOW_BEATS
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.level import Beats, Candidate
from musicality.postprocess.passage import Passage
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Doubt, Hints
from musicality.rhythm.bars import METER_LIMITS, prevailing_meter
from musicality.rhythm.pauses import relative_intervals

MOST_DOUBTS = 200
"""So that the result of a long mix stays small."""

_BAR_MARGIN = 0.4  # In log odds for each beat. A smaller lead is within the networks' error.
_SLIP = 0.14  # In the log of an interval, against its neighbours. Most rubato stays under it.
_GRID_SLIP = 0.01
_UNLIKELY = 1 / 3
_DIGITS = 3  # Hints are rounded to a millisecond.

Weighed = tuple[float, Doubt]
"""A doubt, after about the seconds that would need correction times the chance of that."""


def find_doubts(
    evidence: Evidence,
    passages: list[Passage],
    candidates: list[Candidate],
    hints: Hints,
    settings: DecoderSettings,
) -> list[Weighed]:
    """Find a piece's doubts. Where two would overlap, the one that could cost more stays."""
    local = [
        weighed
        for passage in passages
        if len(passage.beats.times) >= FEWEST_BEATS
        for finder in (_doubt_phase, _doubt_tempo, _doubt_meter, _doubt_bars)
        for weighed in finder(evidence, passage, hints)
    ]
    kept: list[Weighed] = []
    for weight, doubt in sorted(local, key=lambda pair: -pair[0])[:MOST_DOUBTS]:
        if weight >= 1 and not any(_overlap(doubt, other) for _, other in kept):
            kept.append((weight, doubt))
    times = np.concatenate([passage.beats.times[passage.beats.audible] for passage in passages])
    for chance, doubt in _doubt_reading(evidence, times, candidates, hints, settings):
        # Any stretch will show this doubt, so it takes the longest that no other has.
        is_free = np.ones(len(times), bool)
        for _, other in kept:
            is_free &= (times < other.start) | (times > other.end)
        free = max(runs_of(is_free), key=len, default=np.zeros(0, np.intp))
        if len(free) >= FEWEST_BEATS:
            doubt = replace(doubt, start=float(times[free[0]]), end=float(times[free[-1]]))
        kept = [pair for pair in kept if not _overlap(doubt, pair[1])]
        # The rival's chance is small, but no other doubt matters until this one is settled.
        kept.append((np.sqrt(chance) * np.ptp(times), doubt))
    return kept


def _overlap(one: Doubt, other: Doubt) -> bool:
    return one.start < other.end and other.start < one.end


def _doubt_reading(
    evidence: Evidence,
    times: Floats,
    candidates: list[Candidate],
    hints: Hints,
    settings: DecoderSettings,
) -> Iterator[tuple[float, Doubt]]:
    """Doubt the whole piece, with the chance of a rival level or phase, if one is likely."""
    speed = candidates[0].reading.speed
    rivals = [c for c in candidates[1:] if c.reading.speed != speed or not is_phase_given(hints)]
    chances = [
        sum(o.probability for o in rivals if o.reading.speed == r.reading.speed) for r in rivals
    ]
    if max(chances, default=0) <= settings.doubt_threshold or len(times) < 2:
        return
    rival, start, end = rivals[int(np.argmax(chances))], float(times[0]), float(times[-1])
    if rival.reading.speed != speed:
        yield max(chances), Doubt(start, end, "level", Hints(bpm=round(rival.bpm, 2)))
    else:
        inside = (rival.times > start) & (rival.times < end)
        clearest = rival.times[np.argmax(evidence.beat(rival.times) + inside)]
        yield max(chances), Doubt(start, end, "phase", Hints(beats=[round(clearest, _DIGITS)]))


def _doubt_phase(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    """Doubt the stretches whose off-beats are clearer than their beats."""
    if is_phase_given(hints):
        return
    off_beats = find_off_beats(passage.beats.times)
    on, off = evidence.beat(passage.beats.times), evidence.beat(off_beats)
    # Where the two are equally clear, it is the level that is in doubt.
    chance = off * (1 - on) / (off * (1 - on) + on + FAINT)
    for run in _find_runs((chance - _UNLIKELY) * passage.beats.audible):
        other = Hints(beats=[round(off_beats[run[chance[run].argmax()]], _DIGITS)])
        yield _weigh_doubt(passage, run, float(chance[run].mean()), "phase", other)


def _doubt_tempo(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    """Doubt slips, and faint stretches in free time. The other reading is one even grid."""
    if hints.steady or hints.exact_bpm:
        return
    beats, slips = passage.beats, _find_slips(passage.beats)
    clear = evidence.beat(beats.times)
    faint = _find_runs((FAINT - np.maximum(clear, np.roll(clear, 1))) * ~beats.on_grid)
    groups = filter(len, np.split(slips, np.flatnonzero(np.diff(slips) > FEWEST_BEATS) + 1))
    around = [np.arange(max(0, g[0] - 2), min(len(clear), g[-1] + BAR_BEATS)) for g in groups]
    for run in around + faint:
        start, end = beats.times[run[[0, -1]]].tolist()
        yield (end - start) / 2 + 2, Doubt(start, end, "tempo", Hints(steady=True))


def _find_slips(beats: Beats) -> Ints:
    """Find the beats after which the tempo lurches, or a grid starts or ends."""
    logs = np.log(np.diff(beats.times))
    changes = np.abs(np.diff(logs, prepend=logs[:1]))
    jumps = changes > np.where(beats.on_grid[1:], _GRID_SLIP, 2 * _SLIP)
    lurches = np.abs(np.log(relative_intervals(beats.times))) > _SLIP
    return np.flatnonzero(lurches | jumps | np.diff(beats.on_grid))


def _doubt_meter(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    """Doubt the bars of an unusual length, unless a user's 1s made them."""
    times, bars = passage.beats.times, passage.bars
    meter = prevailing_meter(bars.positions)
    if hints.meter or meter is None or meter > METER_LIMITS[1] or bars.is_settled:
        return
    for run in passage.odd_bars:
        start, end = times[[run[0], min(len(times) - 1, run[-1] + bars.meters[run[-1]])]].tolist()
        # A false bar puts out every bar on one side of it.
        seconds = min(end - times[0], times[-1] - start)
        yield seconds / 2, Doubt(start, end, "meter", Hints(meter=meter))


def _doubt_bars(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    """Doubt the stretches in which another beat sounds like the 1."""
    bars = passage.bars
    for shift, odds in enumerate(bars.rivals.T, 1):
        for run in _find_runs((odds + _BAR_MARGIN) * passage.beats.audible, 2 * WINDOW_BEATS):
            ones = run[(bars.positions[run] + shift) % bars.meters[run] == 1]
            if len(ones) and shift < bars.meters[run].min():
                other = Hints(downbeats=[round(passage.beats.times[ones[0]], _DIGITS)])
                yield _weigh_doubt(passage, run, 1 / (1 + np.exp(-odds[run].mean())), "bar", other)


def _weigh_doubt(passage: Passage, run: Ints, chance: float, kind: str, other: Hints) -> Weighed:
    start, end = passage.beats.times[run[[0, -1]]].tolist()
    # A short stretch that a clear grid runs through is seldom wrong.
    is_held = passage.beats.on_grid[run].all() and len(run) < _UNLIKELY * len(passage.beats.times)
    return chance * (end - start) * (_UNLIKELY if is_held else 1), Doubt(start, end, kind, other)


def _find_runs(values: Floats, window: int = WINDOW_BEATS) -> list[Ints]:
    """Find the stretches of beats around which `values` are above 0 on the whole."""
    return [run for run in runs_of(running_mean(values, window) > TINY) if len(run) >= FEWEST_BEATS]
