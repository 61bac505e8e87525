"""A MIDI tempo map: every beat is a quarter note, and a bar line falls on each downbeat."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import mido
import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.errors import warn
from musicality.formats.options import TimelineOptions
from musicality.formats.song import describe_song
from musicality.formats.times import require_grid_beats
from musicality.rhythm import Rhythm
from musicality.rhythm.pauses import beats_spanned
from musicality.rhythm.segments import TEMPO_MAP_ERROR, fit_periods
from musicality.rhythm.tempo import local_periods

_QUARTER = 480
_SIXTEENTH = _QUARTER // 4
_SIXTY_FOURTH = _QUARTER // 16
_NOTE_VALUES = (_QUARTER, _QUARTER // 2, _SIXTEENTH, _SIXTEENTH // 2, _SIXTY_FOURTH)
# Both in quarters. A time signature has one byte for its count of quarters or sixteenths.
_LONGEST_BAR = 96
_LONGEST_LEAD_IN = 32
_DRUM_CHANNEL = 9
_HIGH_WOOD_BLOCK, _LOW_WOOD_BLOCK = 76, 77

Event = tuple[int, mido.Message | mido.MetaMessage]
"""A tick from the start, and what happens there."""


@dataclass(frozen=True)
class _Bar:
    tick: int
    length: int


def write(rhythm: Rhythm, options: TimelineOptions) -> bytes:
    require_grid_beats(rhythm, "a MIDI tempo map")
    title = describe_song(rhythm, options.audio, options.title).title
    spans = beats_spanned(rhythm.beats)
    max_error = options.max_error or TEMPO_MAP_ERROR
    quarters = np.concatenate([[0], np.cumsum(spans)])
    may_cut_bar = options.lead_in == "short-bar"
    even = _one_tempo(quarters, rhythm.beats, max_error, may_cut_bar)
    lead_in, tempo = even or (_lead_in(rhythm.beats), None)
    ticks = lead_in + _QUARTER * quarters
    downbeats = ticks[rhythm.positions == 1]
    if len(downbeats) == 0:
        warn(f"{title or 'tempo map'}: no downbeats, so the bars are 4/4 from the first beat")
        downbeats = ticks[(ticks - ticks[0]) % (4 * _QUARTER) == 0]
    bars = _bars(downbeats, pauses=ticks[:-1][spans > 1], end=int(ticks[-1]) + _QUARTER)
    tempi = [(0, tempo)] if tempo else _tempi(ticks, rhythm.beats, max_error)
    changes = [(tick, mido.MetaMessage("set_tempo", tempo=tempo)) for tick, tempo in tempi]
    tempo_map = [*_signatures(bars), *changes]
    file = mido.MidiFile(type=1, ticks_per_beat=_QUARTER, charset="utf-8")
    file.tracks.append(_track(title or "Tempo map", tempo_map))
    # Ableton Live imports a tempo map only as far as there are notes.
    file.tracks.append(_track("Beats", list(_notes(ticks, options.labels(rhythm) == 1))))
    output = io.BytesIO()
    file.save(file=output)
    return output.getvalue()


def _one_tempo(
    quarters: Ints, beats: Floats, max_error: float, may_cut_bar: bool
) -> tuple[int, int] | None:
    """The ticks before the first beat and a tempo, if one serves from the start of the audio."""
    tempo = round(np.polyfit(quarters, beats, 1)[0] * 1e6)
    tick_seconds = tempo / 1e6 / _QUARTER
    starts = beats - quarters * tempo / 1e6
    for value in _NOTE_VALUES:
        # Some programs lack time signatures shorter than sixteenths, so those are not used just
        # because they happen to fit.
        if value >= _SIXTEENTH or _SIXTY_FOURTH * tick_seconds <= 2 * max_error:
            lead_in = max(0, round(starts.mean() / tick_seconds / value)) * value
            if np.abs(starts - lead_in * tick_seconds).max() <= max_error:
                return lead_in, tempo
    lead_in = max(0, round((starts.min() + starts.max()) / 2 / tick_seconds))
    fits = np.abs(starts - lead_in * tick_seconds).max() <= max_error
    return (lead_in, tempo) if fits and may_cut_bar else None


def _lead_in(beats: Floats) -> int:
    """The ticks before the first beat, in the longest notes that keep near the music's tempo.

    A first beat within two thirds of a sixty-fourth note of the start goes on tick 0.
    """
    ticks = _QUARTER * float(beats[0] / local_periods(beats)[0])
    for value in (_QUARTER, _SIXTEENTH, _SIXTEENTH // 2, _SIXTY_FOURTH):
        if ticks >= (0.75 if value == _QUARTER else 2 / 3) * value:
            return round(ticks / value) * value
    return 0


def _bars(downbeats: Ints, pauses: Ints, end: int) -> list[_Bar]:
    starts = downbeats.tolist()
    usual = starts[1] - starts[0] if len(starts) > 1 else 4 * _QUARTER
    has_pause = np.diff(np.searchsorted(pauses, [*starts, end])) > 0
    if has_pause[0] or usual > _LONGEST_BAR * _QUARTER:
        usual = 4 * _QUARTER
    lines = _lead_in_lines(starts[0], usual)
    for (start, stop), paused in zip(pairwise([*starts, end]), has_pause, strict=True):
        if paused or stop - start > _LONGEST_BAR * _QUARTER:
            lines += range(start, max(start, stop - usual) + 1, usual)
        else:
            lines.append(start)
            usual = stop - start if stop < end else usual
    end = max(end, lines[-1] + usual)
    return [_Bar(start, stop - start) for start, stop in pairwise([*lines, end])]


def _lead_in_lines(first_downbeat: int, bar: int) -> list[int]:
    is_whole_notes = first_downbeat % _SIXTY_FOURTH == 0
    if is_whole_notes and first_downbeat % _SIXTEENTH and first_downbeat > _QUARTER:
        odd = first_downbeat % _QUARTER  # A bar of its own, or its count would not fit a byte.
        return [0, *(odd + line for line in _lead_in_lines(first_downbeat - odd, bar))]
    if first_downbeat <= _LONGEST_LEAD_IN * _QUARTER:
        return [0] if first_downbeat else []
    # The odd part of a long one comes first, so that whole bars count in to the music.
    bar = min(bar, _LONGEST_LEAD_IN * _QUARTER // 2)
    return [0, *range(first_downbeat % bar + bar, first_downbeat, bar)]


def _signatures(bars: list[_Bar]) -> Iterator[Event]:
    length = None
    for bar, following in zip(bars, [*bars[1:], bars[-1]], strict=True):
        if bar.length != length:
            length = bar.length
            if length % _SIXTY_FOURTH:
                # No meter has this length, so the next signature cuts a longer bar short. The two
                # must differ, or a program may take the second for a repeat and drop it.
                length += -length % _QUARTER
                length += _QUARTER * (length == following.length)
            unit = next(value for value in _NOTE_VALUES if length % value == 0)
            signature = {"numerator": length // unit, "denominator": 4 * _QUARTER // unit}
            yield bar.tick, mido.MetaMessage("time_signature", **signature)


def _tempi(ticks: Ints, beats: Floats, max_error: float) -> Iterator[tuple[int, int]]:
    """Ticks and tempi in microseconds, from the start of the audio."""
    after_start = ticks > 0
    places = [0, *ticks[after_start].tolist()]
    quarters, times = (
        [tick / _QUARTER for tick in places],
        [0, *(beats[after_start] * 1e6).tolist()],
    )
    current = None
    for index, _, tempo in fit_periods(quarters, times, max_error * 1e6, round):
        if tempo != current:
            yield places[index], int(tempo)
        current = tempo


def _notes(ticks: Ints, accents: Bools) -> Iterator[Event]:
    for tick, accent in zip(ticks.tolist(), accents.tolist(), strict=True):
        note = {"channel": _DRUM_CHANNEL, "note": _HIGH_WOOD_BLOCK if accent else _LOW_WOOD_BLOCK}
        yield tick, mido.Message("note_on", velocity=120 if accent else 80, **note)
        yield tick + _SIXTEENTH, mido.Message("note_off", **note)


def _track(name: str, events: list[Event]) -> mido.MidiTrack:
    track = mido.MidiTrack([mido.MetaMessage("track_name", name=name)])
    now = 0
    for tick, message in sorted(events, key=lambda event: event[0]):
        message.time, now = tick - now, tick
        track.append(message)
    return track
