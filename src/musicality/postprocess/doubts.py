"""Where another reading was nearly as good, and how far to trust the whole result."""

from collections.abc import Iterator

import numpy as np

from musicality.arrays import Floats, Ints, runs_of
from musicality.network.beat_network import LEVELS
from musicality.postprocess.passage import Passage, Song
from musicality.postprocess.tempo import agreement
from musicality.rhythm import Doubt, Hints
from musicality.rhythm.bars import METER_LIMITS, prevailing_meter
from musicality.rhythm.pauses import relative_intervals
from musicality.rhythm.tempo import fit_tempo

Weighed = tuple[float, Doubt]
"""With its weight: about the seconds that would need correction, times the chance of that."""

_WINDOW_BEATS = 16
_FEWEST_BEATS = 8
_SLIP = 0.14  # In the log of an interval, against its neighbours.
_FAINT = 0.2  # A height of the beat curve.
_RIVAL_LEVEL_SHARE = 0.2
_RIVAL_PHASE_SHARE = 0.33
_BAR_MARGIN = 0.4  # Log odds for each beat: a lead under this is within the networks' error.
_HELD = 0.3  # A stretch that a clear grid or phase runs through is seldom wrong.
_LIGHTEST_SECONDS = 1.0
_MOST_DOUBTS = 200


def find_doubts(song: Song, passages: list[Passage]) -> list[Doubt]:
    """The worst first."""
    weighed = [
        doubt
        for passage in passages
        if len(passage.beats) >= _FEWEST_BEATS
        for finder in (_levels, _phases, _tempi, _meters, _bars)
        for doubt in finder(song, passage)
        if doubt[0] >= _LIGHTEST_SECONDS
    ]
    return [doubt for _, doubt in sorted(weighed, key=lambda pair: -pair[0])[:_MOST_DOUBTS]]


def confidence(song: Song, passages: list[Passage]) -> float:
    """From 0 to 1: high when beats and bars lead their rivals clearly, and never stumble."""
    scored = [passage for passage in passages if len(passage.beats) > 1]
    if not scored:
        return 0.0
    lengths = [len(passage.beats) for passage in scored]
    return float(np.average([_trust(song, passage) for passage in scored], weights=lengths))


def _trust(song: Song, passage: Passage) -> float:
    beats, heard = passage.beats, passage.heard
    on, off = (song.heights(times)[heard].mean() for times in (beats, _off_beats(beats)))
    trust = np.sqrt(abs(on - off) if _phase_is_given(song) else max(0, on - off))
    if (tempo := song.activations.tempo) is not None:
        trust *= agreement(tempo, beats, song.activations.fps)[heard].mean() ** 0.2
    if passage.opinion and not _phase_is_given(song):
        trust *= 1 - passage.opinion.level[heard, LEVELS.index("off-beat")].mean()
    if passage.bar_evidence is not None:
        gains = passage.bar_evidence[heard]
        parts = np.array_split(gains, max(1, len(gains) // (2 * _WINDOW_BEATS)))
        lead = -(gains.mean(axis=0).max() + max(part.mean(axis=0).max() for part in parts)) / 2
        trust *= 0.4 + 0.6 * np.tanh(max(0, lead) / (4 * _BAR_MARGIN))
    unevenness = np.abs(np.diff(np.log(np.diff(beats))))
    trust *= np.exp(-np.mean(np.minimum(unevenness, 2 * _SLIP)) if len(unevenness) else 0)
    stumbles = len(_slips(passage)) + len(_odd_bars(passage))
    return float(np.clip(trust * (0.55 + 0.45 * 0.5**stumbles), 0, 1))


def _phase_is_given(song: Song) -> bool:
    return bool(song.hints.beats or song.hints.downbeats or song.hints.count_ones)


def _levels(song: Song, passage: Passage) -> Iterator[Weighed]:
    tempo, beats, bpm = song.activations.tempo, passage.beats, fit_tempo(passage.beats)
    if tempo is None or bpm is None or song.hints.bpm or song.hints.exact_bpm:
        return
    own = agreement(tempo, beats, song.activations.fps).mean()
    low, high = song.bpm_range
    for factor in (0.5, 2):
        rival = agreement(tempo, beats, song.activations.fps, factor).mean()
        if (
            low <= bpm * factor <= high
            and (share := rival / (own + rival + 1e-9)) > _RIVAL_LEVEL_SHARE
        ):
            hints = Hints(bpm=round(bpm * factor, 2))
            yield (
                float(share * np.ptp(beats)),
                Doubt(float(beats[0]), float(beats[-1]), "level", hints),
            )


def _phases(song: Song, passage: Passage) -> Iterator[Weighed]:
    if _phase_is_given(song):
        return
    others = _off_beats(passage.beats)
    on, off = song.heights(passage.beats), song.heights(others)
    chance = off / (on + off + _FAINT)
    if passage.opinion:
        chance = np.maximum(chance, passage.opinion.level[:, LEVELS.index("off-beat")] / 2)
    for run in _runs((chance - _RIVAL_PHASE_SHARE) * passage.heard):
        hints = Hints(beats=[round(others[run[chance[run].argmax()]], 3)])
        yield _weighed(passage, run, float(chance[run].mean()), "phase", hints)


def _tempi(song: Song, passage: Passage) -> Iterator[Weighed]:
    """Slips and faint stretches. The other reading is one even grid, or else a tempo that moves."""
    if song.hints.steady or song.hints.exact_bpm:
        return
    beats = passage.beats
    heard = np.maximum(song.heights(beats), song.heights(_off_beats(beats)))
    faint = [run for run in _runs((_FAINT - heard) * passage.heard) if not passage.exact[run].all()]
    slips = _slips(passage)
    groups = np.split(slips, np.flatnonzero(np.diff(slips) > _FEWEST_BEATS) + 1)
    around = [np.arange(max(0, g[0] - 2), min(len(beats), g[-1] + 4)) for g in groups if len(g)]
    for run in around + [run for run in faint if not np.isin(slips, run).any()]:
        seconds = np.ptp(beats[run]) + _WINDOW_BEATS * np.median(np.diff(beats[run])) / 2
        yield (
            float(seconds / 2),
            Doubt(float(beats[run[0]]), float(beats[run[-1]]), "tempo", Hints(steady=True)),
        )


def _meters(song: Song, passage: Passage) -> Iterator[Weighed]:
    beats, meter = passage.beats, prevailing_meter(passage.positions)
    if song.hints.meter or meter is None or meter > METER_LIMITS[1] or passage.bar_evidence is None:
        return
    odd = _odd_bars(passage)
    for group in np.split(odd, np.flatnonzero(np.diff(odd) > _WINDOW_BEATS) + 1):
        if len(group):
            last = min(len(beats) - 1, group[-1] + passage.meters[group[-1]])
            # A false bar puts out every bar on one side of it.
            seconds = min(beats[last] - beats[0], beats[-1] - beats[group[0]])
            doubt = Doubt(float(beats[group[0]]), float(beats[last]), "meter", Hints(meter=meter))
            yield seconds / 2, doubt


def _bars(song: Song, passage: Passage) -> Iterator[Weighed]:
    if passage.bar_evidence is None:
        return
    for shift, gains in enumerate(passage.bar_evidence.T, 1):
        for run in _runs((gains + _BAR_MARGIN) * passage.heard, 2 * _WINDOW_BEATS):
            rivals = run[(passage.positions[run] + shift) % passage.meters[run] == 1]
            if len(rivals) and shift < passage.meters[run].min():
                hints = Hints(downbeats=[round(passage.beats[rivals[0]], 3)])
                yield _weighed(passage, run, 1 / (1 + np.exp(-gains[run].mean())), "bar", hints)


def _weighed(passage: Passage, run: Ints, chance: float, kind: str, hints: Hints) -> Weighed:
    start, end = passage.beats[run[[0, -1]]].tolist()
    held = passage.exact[run].all() and len(run) < len(passage.beats) / 3
    return chance * (end - start) * (_HELD if held else 1), Doubt(start, end, kind, hints)


def _runs(values: Floats, window: int = _WINDOW_BEATS) -> list[Ints]:
    """The stretches of beats around which `values` are above 0 on the whole."""
    above = np.convolve(values, np.ones(min(window, len(values))), "same") > 0
    return [run for run in runs_of(above) if len(run) >= _FEWEST_BEATS]


def _off_beats(beats: Floats) -> Floats:
    return beats + np.gradient(beats) / 2


def _slips(passage: Passage) -> Ints:
    """The beats after which the tempo lurches, or one exact tempo gives way to another."""
    lurches = np.abs(np.log(relative_intervals(passage.beats))) > _SLIP
    intervals = np.diff(passage.beats)
    changes = np.abs(np.diff(np.log(intervals), prepend=np.log(intervals[0])))
    joins = passage.exact[1:] & (changes > 1e-6)
    joins[1:] &= ~joins[:-1]
    return np.flatnonzero(lurches | (changes > 2 * _SLIP) | joins | np.diff(passage.exact))


def _odd_bars(passage: Passage) -> Ints:
    """The first beat of each bar that is not as long as most, leaving out those in silence."""
    ones = np.flatnonzero(passage.positions == 1)
    odd = np.diff(ones) != prevailing_meter(passage.positions)
    return ones[:-1][odd & passage.heard[ones[1:] - 1]]
