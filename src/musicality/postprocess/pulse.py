"""A piece's pulse as it is heard: beats, explained by grids where they fit, at each level."""

from functools import cache

import numpy as np

from musicality.arrays import Floats
from musicality.postprocess.beats import find_beats
from musicality.postprocess.constants import BAR_BEATS, FAINT, FEWEST_BEATS, TINY
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.grids import find_stretches
from musicality.postprocess.level import (
    AS_DETECTED,
    READINGS,
    Beats,
    Candidate,
    Reading,
    rank_candidates,
    read_at,
)
from musicality.postprocess.presence import Presence, find_played, sounds_at_start
from musicality.postprocess.settings import DecoderSettings

START_SECONDS = 0.02
"""A beat that is heard this far before the file starts is on its first sample."""

_NEAREST_BEATS = 0.6  # Where two tempi meet, beats closer than this share of a period are one.


def find_pulse(
    evidence: Evidence, presence: Presence, bpms: tuple[float, float], settings: DecoderSettings
) -> list[Candidate]:
    """Detect the beats within a range of tempo, and rank their readings. There is at least one."""
    stretches = _detect_stretches(evidence, presence, bpms, settings)

    @cache
    def read_all(speed: float) -> list[list[Floats]]:
        return [read_at(evidence, beats, speed, settings) for beats in stretches]

    def apply(reading: Reading) -> Candidate:
        parts = []
        for beats, phases in zip(stretches, read_all(reading.speed), strict=True):
            times, is_grid = phases[reading.is_shifted], beats.on_grid[0]
            parts.append(trim_grid(evidence, presence, times) if is_grid else Beats.free(times))
        return Candidate(reading, parts)

    detected = apply(AS_DETECTED)
    others = map(apply, READINGS[1:] if len(detected.times) >= FEWEST_BEATS else ())
    rivals = [candidate for candidate in others if len(candidate.times) >= BAR_BEATS]
    return rank_candidates(evidence, [detected, *rivals], settings)


def trim_grid(evidence: Evidence, presence: Presence, times: Floats) -> Beats:
    """Keep a grid's beats from the first that is audible to the last."""
    early = times[(times < 0) & (times > -START_SECONDS)]
    if len(early) and sounds_at_start(evidence):
        times = times - early[0] + TINY
    beats = _mark_audible(evidence, presence, times)
    found = np.flatnonzero(beats.audible)
    return beats[found.min(initial=len(times)) : found.max(initial=-1) + 1]


def join_parts(evidence: Evidence, presence: Presence, parts: list[Beats]) -> list[Beats]:
    """Join the parts that follow each other with no stop, so that they are counted through."""
    starts = np.array([span.start for span in presence.with_beat]) / evidence.fps
    groups: list[list[Beats]] = []
    for part in parts:
        last = groups[-1][-1].times[-1] if groups else -np.inf
        period = np.diff(part.times[:2]).sum()
        if not len((part := part[part.times > last + _NEAREST_BEATS * period]).times):
            continue
        if not groups or ((starts > last) & (starts <= part.times[0])).any():
            groups.append([])
        elif period and (missing := int((part.times[0] - last) / period - _NEAREST_BEATS)) > 0:
            between = np.linspace(last, part.times[0], missing + 2)[1:-1]
            # Where the network is sure that there is no beat, the gap is a fermata.
            is_held = (evidence.beat_sureness(between) > 0.5) & (evidence.beat(between) < FAINT)
            groups[-1].append(Beats.free(between[~is_held]))
        groups[-1].append(part)
    return [run for run in map(Beats.join, groups) if run.audible.any()]


def _detect_stretches(
    evidence: Evidence, presence: Presence, bpms: tuple[float, float], settings: DecoderSettings
) -> list[Beats]:
    """Detect grids, and free time between stops. A grid reaches halfway to its neighbours."""
    found = find_beats(evidence, presence.with_beat, bpms, settings)
    beats = np.concatenate([np.zeros(0), *found])
    halfway = np.concatenate([[-np.inf], (beats[1:] + beats[:-1]) / 2, [np.inf]])
    stops = np.cumsum([len(span) for span in found], dtype=np.intp)
    trust = evidence.trust(beats, settings)
    parts: list[Beats] = []
    for stretch in find_stretches(beats, evidence.beat(beats), settings, trust):
        first, stop = stretch.first, stretch.stop
        if stretch.grid is None:
            cuts = stops[(stops > first) & (stops < stop)] - first
            parts += map(Beats.free, np.split(beats[first:stop], cuts))
        else:
            period = stretch.grid.period
            start = max(halfway[first] - period / 4, -period)
            end = min(halfway[stop] + period / 4, evidence.seconds + period)
            parts.append(_mark_audible(evidence, presence, stretch.grid_beats(start, end)))
    return [part for part in parts if len(part.times)]


def _mark_audible(evidence: Evidence, presence: Presence, times: Floats) -> Beats:
    """Mark a grid's beats as audible where the music has a beat, and in breaks that have sound."""
    frames, kept = times * evidence.fps, np.zeros(len(times), bool)
    for span in presence.with_beat:
        inside = np.arange(*np.searchsorted(frames, [span.start, span.stop]))
        kept[inside[find_played(evidence, times[inside])]] = True
    found = np.flatnonzero(kept)
    for gap in np.flatnonzero(np.diff(found) > 1):
        before, after = found[gap : gap + 2]
        start, end = frames[[before, after]]
        kept[before:after] |= any(s.start <= start and end <= s.stop for s in presence.with_sound)
    return Beats(times, kept, np.ones(len(times), bool))
