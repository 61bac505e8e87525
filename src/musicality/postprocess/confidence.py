"""How far to trust a result, and the stretches in which another reading was nearly as good."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from musicality.arrays import Floats, Ints, runs_of
from musicality.postprocess import priors
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.level import Candidate
from musicality.postprocess.passage import SLIP, Passage
from musicality.rhythm import Doubt, Hints
from musicality.rhythm.bars import METER_LIMITS, prevailing_meter

_WINDOW_BEATS = 16  # Four bars: a rival that leads for less is only a fill or a syncopation.
_FEWEST_BEATS = 8  # Two bars: a shorter stretch is not worth a listener's time.
_FAINT = 0.2  # An activation.
_BAR_MARGIN = 0.4  # Log odds for each beat: a lead under this is within the networks' error.
_OFF_BEAT_SHARE = 0.33
_MOST_DOUBTS = 200  # So that the result of a long mix stays small.

Weighed = tuple[float, Doubt]
"""With about the seconds that would need correction, times the chance of that."""


def confidence(
    evidence: Evidence, passages: list[Passage], readings: list[list[Candidate]], hints: Hints
) -> float:
    """The chance that the song needs no major correction: that its reading is the right one,
    times a logistic model of the rest."""
    weights, cues = priors.fitted()["confidence"], confidence_cues(evidence, passages, hints)
    right = [1 - sum(c.probability for c in _rivals(song, hints)) for song in readings]
    odds = sum(weights[name] * cues[name] for name in cues)
    return float(np.mean(right or [1.0]) * (0.5 + 0.5 * np.tanh(odds / 2)))


def confidence_cues(evidence: Evidence, passages: list[Passage], hints: Hints) -> dict[str, float]:
    """None depends on the metrical level, so that a true hint cannot lower the confidence."""
    times = np.concatenate([p.beats.times[p.beats.audible] for p in passages])
    clear = evidence.beat(times)
    if _phase_is_given(hints):
        clear = np.maximum(clear, evidence.beat(_off_beats(times)))
    clear = np.maximum(clear, np.roll(clear, 1))
    leads = [_bar_lead(passage) for passage in passages]
    lengths = [len(passage.beats.times) for passage in passages]
    changes = np.abs(np.diff(np.log(np.diff(times))))
    minutes = (np.ptp(times) + 10) / 60
    return {
        "bias": 1.0,
        "activation": float(np.log(clear.mean() + 0.02)),
        "bar lead": float(np.average(leads, weights=lengths)),
        "unevenness": float(np.minimum(changes, SLIP).sum() / (len(changes) + 1) / SLIP),
        "slips": float(np.log1p(sum(len(passage.slips) for passage in passages) / minutes)),
        "odd bars": float(np.log1p(sum(len(passage.odd_bars) for passage in passages) / minutes)),
    }


def find_doubts(
    evidence: Evidence, passages: list[Passage], readings: list[list[Candidate]], hints: Hints
) -> list[Doubt]:
    """The worst first. No two overlap."""
    local = [
        weighed
        for passage in passages
        if len(passage.beats.times) >= _FEWEST_BEATS
        for finder in (_phase_doubts, _tempo_doubts, _meter_doubts, _bar_doubts)
        for weighed in finder(evidence, passage, hints)
    ]
    kept: list[Weighed] = []
    for weight, doubt in sorted(local, key=lambda pair: -pair[0])[:_MOST_DOUBTS]:
        if weight >= 1 and all(doubt.end <= d.start or d.end <= doubt.start for _, d in kept):
            kept.append((weight, doubt))
    for song in readings:
        _add_song_doubts(evidence, song, hints, kept)
    return [doubt for _, doubt in sorted(kept, key=lambda pair: -pair[0])]


def _add_song_doubts(
    evidence: Evidence, song: list[Candidate], hints: Hints, kept: list[Weighed]
) -> None:
    """A likely rival reading puts the whole song in doubt, and any stretch of it will show that.

    So it takes the longest stretch that no other doubt has, or else the place of the others.
    """
    chosen, times = song[0], song[0].times
    by_speed: dict[float, list[Candidate]] = {}
    for rival in _rivals(song, hints):
        by_speed.setdefault(rival.reading.speed, []).append(rival)
    chances = {speed: sum(c.probability for c in rivals) for speed, rivals in by_speed.items()}
    speed = max(chances, key=lambda speed: chances[speed], default=None)
    if speed is None or chances[speed] < priors.fitted()["doubtful"]:
        return
    rival = by_speed[speed][0]
    if speed == chosen.reading.speed:
        clearest = rival.times[evidence.beat(rival.times).argmax()]
        doubt = Doubt(times[0], times[-1], "phase", Hints(beats=[round(clearest, 3)]))
    else:
        doubt = Doubt(times[0], times[-1], "level", Hints(bpm=round(rival.bpm, 2)))
    is_free = np.ones(len(times), bool)
    for _, other in kept:
        is_free &= (times < other.start) | (times > other.end)
    free = max(runs_of(is_free), key=len, default=np.zeros(0, np.intp))
    if len(free) >= _FEWEST_BEATS:
        doubt = replace(doubt, start=times[free[0]], end=times[free[-1]])
    kept[:] = [(w, d) for w, d in kept if d.end <= doubt.start or doubt.end <= d.start]
    # The rival's chance is small, but no other doubt matters until this one is settled.
    weight = np.sqrt(chances[speed]) * np.ptp(times)
    kept.append((weight, replace(doubt, start=float(doubt.start), end=float(doubt.end))))


def _rivals(song: list[Candidate], hints: Hints) -> list[Candidate]:
    """The readings after the first that the hints leave open."""
    speed = song[0].reading.speed
    return [c for c in song[1:] if c.reading.speed != speed or not _phase_is_given(hints)]


def _phase_is_given(hints: Hints) -> bool:
    return bool(hints.beats or hints.downbeats or hints.count_ones)


def _phase_doubts(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    if _phase_is_given(hints):
        return
    off_beats = _off_beats(passage.beats.times)
    on, off = evidence.beat(passage.beats.times), evidence.beat(off_beats)
    # Where the two are equally clear, it is the level that is in doubt.
    chance = off * (1 - on) / (off * (1 - on) + on + _FAINT)
    for run in _runs((chance - _OFF_BEAT_SHARE) * passage.beats.audible):
        other = Hints(beats=[round(off_beats[run[chance[run].argmax()]], 3)])
        yield _weighed(passage, run, float(chance[run].mean()), "phase", other)


def _tempo_doubts(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    """Slips, and faint stretches in free time. The other reading is one even grid."""
    if hints.steady or hints.exact_bpm:
        return
    beats, slips = passage.beats, passage.slips
    clear = evidence.beat(beats.times)
    faint = _runs((_FAINT - np.maximum(clear, np.roll(clear, 1))) * ~beats.on_grid)
    groups = np.split(slips, np.flatnonzero(np.diff(slips) > _FEWEST_BEATS) + 1)
    around = [np.arange(max(0, g[0] - 2), min(len(clear), g[-1] + 4)) for g in groups if len(g)]
    for run in around + faint:
        start, end = beats.times[run[[0, -1]]].tolist()
        yield (end - start) / 2 + 2, Doubt(start, end, "tempo", Hints(steady=True))


def _meter_doubts(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    times, bars = passage.beats.times, passage.bars
    meter = prevailing_meter(bars.positions)
    if hints.meter or meter is None or meter > METER_LIMITS[1] or bars.rivals is None:
        return
    for run in passage.odd_bars:
        start, end = times[[run[0], min(len(times) - 1, run[-1] + bars.meters[run[-1]])]].tolist()
        # A false bar puts out every bar on one side of it.
        seconds = min(end - times[0], times[-1] - start)
        yield seconds / 2, Doubt(start, end, "meter", Hints(meter=meter))


def _bar_doubts(evidence: Evidence, passage: Passage, hints: Hints) -> Iterator[Weighed]:
    bars = passage.bars
    for shift, odds in enumerate(() if bars.rivals is None else bars.rivals.T, 1):
        for run in _runs((odds + _BAR_MARGIN) * passage.beats.audible, 2 * _WINDOW_BEATS):
            ones = run[(bars.positions[run] + shift) % bars.meters[run] == 1]
            if len(ones) and shift < bars.meters[run].min():
                other = Hints(downbeats=[round(passage.beats.times[ones[0]], 3)])
                yield _weighed(passage, run, 1 / (1 + np.exp(-odds[run].mean())), "bar", other)


def _weighed(passage: Passage, run: Ints, chance: float, kind: str, other: Hints) -> Weighed:
    start, end = passage.beats.times[run[[0, -1]]].tolist()
    # A short stretch that a clear grid runs through is seldom wrong.
    is_held = passage.beats.on_grid[run].all() and len(run) < len(passage.beats.times) / 3
    return chance * (end - start) * (0.3 if is_held else 1), Doubt(start, end, kind, other)


def _bar_lead(passage: Passage) -> float:
    """From 0 to 1: the lead over the next best phase, overall and where it is least."""
    if passage.bars.rivals is None:
        return 1.0
    odds = passage.bars.rivals[passage.beats.audible]
    parts = np.array_split(odds, max(1, len(odds) // (2 * _WINDOW_BEATS)))
    lead = -(odds.mean(axis=0).max() + max(part.mean(axis=0).max() for part in parts)) / 2
    return float(np.tanh(max(0, lead) / (4 * _BAR_MARGIN)))


def _off_beats(times: Floats) -> Floats:
    return times + np.gradient(times) / 2 if len(times) > 1 else times


def _runs(values: Floats, window: int = _WINDOW_BEATS) -> list[Ints]:
    """The stretches of beats around which `values` are above 0 on the whole."""
    above = np.convolve(values, np.ones(min(window, len(values))), "same") > 0
    return [run for run in runs_of(above) if len(run) >= _FEWEST_BEATS]
