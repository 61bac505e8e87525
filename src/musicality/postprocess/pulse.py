"""A song's final beats: detected, explained by grids where they fit, and set at the best level."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from musicality.arrays import Floats
from musicality.errors import warn
from musicality.postprocess import grids
from musicality.postprocess.beats import find_beats
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.hints import grid_through_hints, moved_to_hints
from musicality.postprocess.level import (
    AS_DETECTED,
    Beats,
    Candidate,
    Reading,
    free_beats,
    rank_readings,
    read_as,
)
from musicality.postprocess.presence import (
    is_loop,
    played_beats,
    sounds_at_start,
    spans_with_beat,
    spans_with_sound,
)
from musicality.postprocess.settings import DecoderSettings, Limits
from musicality.rhythm import Hints
from musicality.rhythm.grids import Grid
from musicality.rhythm.tempo import fit_tempo

_SLACK_BPM = 0.05
_START_SECONDS = 0.02  # A beat heard this far before the file starts is on its first sample.
_NEAREST_BEATS = 0.6  # Where two tempi meet, beats closer than this share of a period are one.
_SONG_SECONDS = 60  # A part of a mix that lasts this long gets a level of its own.
_OTHER_SONG = 0.1  # In the log of the tempo.
_COMB_WIDTH = 0.04  # Either side of the detected tempo.
_STEADY_SHARE = 0.7
_LONGEST_LOOP_BEATS = 32


@dataclass(frozen=True)
class PulseFinder:
    """Runs the stages that decide where one recording's beats are."""

    evidence: Evidence
    settings: DecoderSettings
    hints: Hints
    bpms: tuple[float, float]
    spans: list[slice]
    """The frames that have a beat."""
    sounding: list[slice]
    """The frames that have any sound."""

    @classmethod
    def of(
        cls, evidence: Evidence, settings: DecoderSettings, limits: Limits, hints: Hints
    ) -> "PulseFinder":
        spans = spans_with_beat(evidence.activations, settings.presence)
        sounding = spans_with_sound(evidence.activations)
        if hints.bpm and hints.downbeats and hints.downbeats[0] < _START_SECONDS:
            # A short file that starts on a 1, and holds whole bars at the hinted tempo, has it.
            beats = np.arange(0, evidence.seconds, 60 / hints.bpm)
            if len(beats) <= _LONGEST_LOOP_BEATS + 1 and is_loop(evidence, beats):
                hints = replace(hints, exact_bpm=hints.bpm)
        if hints.exact_bpm or (hints.bpm and not spans):  # Whoever gives a tempo has heard a beat.
            spans = sounding or spans
        return cls(evidence, settings, hints, limits.bpm_range(hints), spans, sounding)

    def find(self) -> tuple[list[Beats], list[list[Candidate]]]:
        """The beats of each passage; and for each song of a mix, its candidates, the best first.

        There are no candidates where a hint or the range left no level to choose.
        """
        low, high = self.bpms
        if not self.spans:
            return [], []
        if self.hints.exact_bpm:
            return self._throughout(self._combed(np.array([self.hints.exact_bpm]))), []
        # The music is tracked at the level where it is clearest, and then moved into the range.
        widest = min(low, Limits.min_bpm), max(high, Limits.max_bpm)
        songs = self._songs(self._segments(widest))
        ranked = [self._rank(song) for song in songs]
        parts = [part for candidates in ranked for c in candidates[:1] for part in c.parts]
        if not all(ranked) or not self._keeps_to_range(parts):
            ranked, parts = [], self._in_range()
        if self.hints.steady and sum(len(part.times) for part in parts) > 1:
            return self._throughout(self._steady_grid(Beats.join(parts).times)), ranked
        return self._joined([self._moved(part) for part in parts]), ranked

    def _segments(self, bpms: tuple[float, float]) -> list[Beats]:
        """Grids, and free time between stops. A grid reaches halfway to its neighbours."""
        found = find_beats(self.evidence, self.spans, bpms, self.settings.beats)
        beats = np.concatenate(found)
        halfway = np.concatenate([[-np.inf], (beats[1:] + beats[:-1]) / 2, [np.inf]])
        stops = np.cumsum([len(span) for span in found])
        segments = []
        for found_in in grids.find_segments(beats, self.evidence.beat(beats), self.settings.grids):
            first, stop = found_in.first, found_in.stop
            if found_in.grid is None:
                cuts = stops[(stops > first) & (stops < stop)] - first
                segments += [free_beats(part) for part in np.split(beats[first:stop], cuts)]
            else:
                period = found_in.grid.period
                start = max(halfway[first] - period / 4, -period)
                end = min(halfway[stop] + period / 4, self.evidence.seconds + period)
                times = found_in.grid_beats(start, end)
                segments.append(self._marked(times))
        return [segment for segment in segments if len(segment.times)]

    def _songs(self, segments: list[Beats]) -> list[list[Beats]]:
        """In a mix, each long part that has a new tempo starts a song."""
        songs: list[list[Beats]] = []
        tempo = None
        for segment in segments:
            own = fit_tempo(segment.times) if np.ptp(segment.times) > _SONG_SECONDS else None
            if not songs or (own and tempo and abs(np.log(own / tempo)) > _OTHER_SONG):
                songs.append([])
            songs[-1].append(segment)
            tempo = own or tempo
        return songs

    def _rank(self, song: list[Beats]) -> list[Candidate]:
        return rank_readings(
            self.evidence, partial(self._read, song), self._allows, self.settings.level
        )

    def _read(self, song: list[Beats], reading: Reading) -> list[Beats]:
        parts = []
        for segment in song:
            times = read_as(self.evidence, segment, reading, self.settings.level)
            parts.append(self._placed(times) if segment.on_grid[0] else free_beats(times))
        return parts

    def _allows(self, bpm: float) -> bool:
        return self.bpms[0] - _SLACK_BPM <= bpm <= self.bpms[1] + _SLACK_BPM

    def _keeps_to_range(self, parts: list[Beats]) -> bool:
        """Players stray past the edge of a range, but not far and for long."""
        bpms = 60 / np.concatenate([np.zeros(0), *(np.diff(part.times) for part in parts)])
        return bool(
            np.sum((bpms < self.bpms[0] / 1.1) | (bpms > self.bpms[1] * 1.1)) <= len(bpms) / 5
        )

    def _in_range(self) -> list[Beats]:
        """For music that has no level within the range, or too few beats to choose one by."""
        low, high = self.bpms
        parts = self._read(self._segments((low, high)), AS_DETECTED)
        bpm = fit_tempo(Beats.join(parts).times) if parts else None
        if bpm is None or self._allows(bpm):
            return parts
        # The search rounds its range out to whole frames, so it is narrowed by one on each side.
        frames = 60 * self.evidence.activations.fps
        inner = sorted([frames / (frames / low - 1), frames / (frames / high + 1)])
        found = find_beats(self.evidence, self.spans, (inner[0], inner[1]), self.settings.beats)
        return [free_beats(times) for times in found]

    def _steady_grid(self, beats: Floats) -> Grid:
        """For a user who says that there is one grid."""
        evidence, (low, high) = self.evidence, self.bpms
        weights = evidence.beat(beats) ** 2 + 1e-6

        def fits(grid: Grid) -> bool:
            return bool(weights @ grids.on_grid(grid, beats)[1] > _STEADY_SHARE * weights.sum())

        line = grids.steady_grid(beats, evidence.beat(beats), self.settings.grids)
        if line and self._allows(line.bpm) and fits(line):
            return line
        bpm = np.clip(fit_tempo(beats) or low, low, high)
        low, high = max(low, bpm * (1 - _COMB_WIDTH)), min(high, bpm * (1 + _COMB_WIDTH))
        # Steps that move the last beat by a frame. No played song fits for ten minutes.
        frames = min(float(np.ptp(beats)), 600) * evidence.activations.fps
        grid = self._combed(np.linspace(low, high, int(frames * (high - low) / bpm) + 2))
        if not fits(grid):
            warn(f"no single tempo fits: at {grid.bpm:.2f} BPM the grid misses much of the music")
        return grid

    def _combed(self, bpms: Floats) -> Grid:
        activations = self.evidence.activations
        return grids.fit_grid_by_comb(activations.beat, activations.fps, 60 / bpms)

    def _throughout(self, grid: Grid) -> list[Beats]:
        grid = grid_through_hints(grid, self.hints)
        return self._joined([self._placed(grid.between(-grid.period, self.evidence.seconds))])

    def _placed(self, times: Floats) -> Beats:
        """A grid's beats, from the first that is audible to the last."""
        early = times[(times < 0) & (times > -_START_SECONDS)]
        if len(early) and sounds_at_start(self.evidence.activations):
            times = times - early[0] + 1e-9
        beats = self._marked(times)
        found = np.flatnonzero(beats.audible)
        return beats[found.min(initial=len(times)) : found.max(initial=-1) + 1]

    def _marked(self, times: Floats) -> Beats:
        """A grid's beats, audible where the music has a beat and in breaks that have sound."""
        evidence, fps = self.evidence, self.evidence.activations.fps
        kept = np.zeros(len(times), bool)
        for span in self.spans:
            inside = np.arange(*np.searchsorted(times, [span.start / fps, span.stop / fps]))
            kept[inside[played_beats(evidence, times[inside])]] = True
        # A loop has a beat from end to end, even where no note is on it.
        whole = (times >= 0) & (times < evidence.seconds - 2 * _START_SECONDS)
        if self.hints.bpm or self.hints.exact_bpm:
            kept |= whole & is_loop(evidence, times[whole])
        found = np.flatnonzero(kept)
        for gap in np.flatnonzero(np.diff(found) > 1):
            before, after = found[gap : gap + 2]
            start, end = times[[before, after]] * fps
            kept[before:after] |= any(s.start <= start and end <= s.stop for s in self.sounding)
        return Beats(times, kept, np.ones(len(times), bool))

    def _moved(self, beats: Beats) -> Beats:
        times = moved_to_hints(beats.times, self.hints)
        if times is beats.times:
            return beats
        audible = np.interp(times, beats.times, beats.audible) > 0.5
        moved = replace(
            beats, times=times, audible=audible, on_grid=np.resize(beats.on_grid, len(times))
        )
        return moved[(times >= 0) & (times <= self.evidence.seconds)]

    def _joined(self, parts: list[Beats]) -> list[Beats]:
        """Parts that follow each other with no stop between them are counted through."""
        starts = np.array([span.start for span in self.spans]) / self.evidence.activations.fps
        groups: list[list[Beats]] = []
        for part in parts:
            last = groups[-1][-1].times[-1] if groups else -np.inf
            period = np.diff(part.times[:2]).sum()
            if not len((part := part[part.times > last + _NEAREST_BEATS * period]).times):
                continue
            if not groups or ((starts > last) & (starts <= part.times[0])).any():
                groups.append([])
            elif period and (missing := int((part.times[0] - last) / period - _NEAREST_BEATS)) > 0:
                groups[-1].append(free_beats(np.linspace(last, part.times[0], missing + 2)[1:-1]))
            groups[-1].append(part)
        return [Beats.join(group) for group in groups]
