"""The stretches in which another reading was nearly as good, and the hint that gives it."""

from collections.abc import Iterator

import numpy as np

from musicality.arrays import Floats, Ints, runs_of
from musicality.postprocess.passage import Passage, Song
from musicality.postprocess.rivals import BAR_MARGIN, WINDOW_BEATS, Rivals
from musicality.rhythm import Doubt, Hints
from musicality.rhythm.bars import METER_LIMITS, prevailing_meter
from musicality.rhythm.tempo import fit_tempo

Weighed = tuple[float, Doubt]
"""With its weight: about the seconds that would need correction, times the chance of that."""

_FEWEST_BEATS = 8  # Two bars: a shorter stretch is not worth a listener's time.
_FAINT = 0.2  # A height of the beat curve.
# Of the belief that a reading and its rival have between them.
_RIVAL_LEVEL_SHARE = 0.2
_RIVAL_PHASE_SHARE = 0.33
_HELD = 0.3  # A factor on the weight: a stretch that a clear grid runs through is seldom wrong.
_LIGHTEST_SECONDS = 1.0
_MOST_DOUBTS = 200  # So that the result of a long mix stays small.


def find_doubts(song: Song, passages: list[Rivals]) -> list[Doubt]:
    """The worst first."""
    weighed = [
        doubt
        for rivals in passages
        if len(rivals.on) >= _FEWEST_BEATS
        for finder in (_levels, _phases, _tempi, _meters, _bars)
        for doubt in finder(song, rivals)
        if doubt[0] >= _LIGHTEST_SECONDS
    ]
    return [doubt for _, doubt in sorted(weighed, key=lambda pair: -pair[0])[:_MOST_DOUBTS]]


def _levels(song: Song, rivals: Rivals) -> Iterator[Weighed]:
    chances, beats = rivals.tempo_chances, rivals.passage.beats
    if chances is None or song.hints.bpm or song.hints.exact_bpm or not (bpm := fit_tempo(beats)):
        return
    low, high = song.bpm_range
    for factor in (0.5, 2):
        share = chances[factor].mean() / (chances[1].mean() + chances[factor].mean() + 1e-9)
        if low <= bpm * factor <= high and share > _RIVAL_LEVEL_SHARE:
            hints = Hints(bpm=round(bpm * factor, 2))
            doubt = Doubt(float(beats[0]), float(beats[-1]), "level", hints)
            yield float(share * np.ptp(beats)), doubt


def _phases(song: Song, rivals: Rivals) -> Iterator[Weighed]:
    if rivals.phase_is_given:
        return
    chance = np.maximum(rivals.off / (rivals.on + rivals.off + _FAINT), rivals.judged_off_beat / 2)
    for run in _runs((chance - _RIVAL_PHASE_SHARE) * rivals.passage.heard):
        hints = Hints(beats=[round(rivals.off_beats[run[chance[run].argmax()]], 3)])
        yield _weighed(rivals.passage, run, float(chance[run].mean()), "phase", hints)


def _tempi(song: Song, rivals: Rivals) -> Iterator[Weighed]:
    """Slips and faint stretches. The other reading is one even grid, or else a tempo that moves."""
    if song.hints.steady or song.hints.exact_bpm:
        return
    passage, beats, slips = rivals.passage, rivals.passage.beats, rivals.slips
    heard = np.maximum(rivals.on, rivals.off)
    faint = [run for run in _runs((_FAINT - heard) * passage.heard) if not passage.exact[run].all()]
    groups = np.split(slips, np.flatnonzero(np.diff(slips) > _FEWEST_BEATS) + 1)
    around = [np.arange(max(0, g[0] - 2), min(len(beats), g[-1] + 4)) for g in groups if len(g)]
    for run in around + [run for run in faint if not np.isin(slips, run).any()]:
        seconds = np.ptp(beats[run]) + WINDOW_BEATS * np.median(np.diff(beats[run])) / 2
        doubt = Doubt(float(beats[run[0]]), float(beats[run[-1]]), "tempo", Hints(steady=True))
        yield float(seconds / 2), doubt


def _meters(song: Song, rivals: Rivals) -> Iterator[Weighed]:
    passage, beats = rivals.passage, rivals.passage.beats
    meter = prevailing_meter(passage.positions)
    if song.hints.meter or meter is None or meter > METER_LIMITS[1] or passage.bar_evidence is None:
        return
    for run in rivals.odd_bars:
        last = min(len(beats) - 1, run[-1] + passage.meters[run[-1]])
        # A false bar puts out every bar on one side of it.
        seconds = min(beats[last] - beats[0], beats[-1] - beats[run[0]])
        doubt = Doubt(float(beats[run[0]]), float(beats[last]), "meter", Hints(meter=meter))
        yield seconds / 2, doubt


def _bars(song: Song, rivals: Rivals) -> Iterator[Weighed]:
    if (passage := rivals.passage).bar_evidence is None:
        return
    for shift, gains in enumerate(passage.bar_evidence.T, 1):
        for run in _runs((gains + BAR_MARGIN) * passage.heard, 2 * WINDOW_BEATS):
            ones = run[(passage.positions[run] + shift) % passage.meters[run] == 1]
            if len(ones) and shift < passage.meters[run].min():
                hints = Hints(downbeats=[round(passage.beats[ones[0]], 3)])
                yield _weighed(passage, run, 1 / (1 + np.exp(-gains[run].mean())), "bar", hints)


def _weighed(passage: Passage, run: Ints, chance: float, kind: str, hints: Hints) -> Weighed:
    start, end = passage.beats[run[[0, -1]]].tolist()
    held = passage.exact[run].all() and len(run) < len(passage.beats) / 3
    return chance * (end - start) * (_HELD if held else 1), Doubt(start, end, kind, hints)


def _runs(values: Floats, window: int = WINDOW_BEATS) -> list[Ints]:
    """The stretches of beats around which `values` are above 0 on the whole."""
    above = np.convolve(values, np.ones(min(window, len(values))), "same") > 0
    return [run for run in runs_of(above) if len(run) >= _FEWEST_BEATS]
