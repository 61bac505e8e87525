"""A MIDI tempo map, with a marker at each section and a wood block on each beat."""

import io
from collections.abc import Iterator

import mido

from musicality.arrays import Bools
from musicality.formats.options import TimelineOptions
from musicality.formats.song import describe_song
from musicality.formats.timelines.project import Project, as_imported, lay_out
from musicality.formats.times import require_grid_beats
from musicality.rhythm import Rhythm

_TICKS_PER_QUARTER = 480
_DRUM_CHANNEL = 9
_HIGH_WOOD_BLOCK, _LOW_WOOD_BLOCK = 76, 77


def write(rhythm: Rhythm, options: TimelineOptions) -> bytes:
    require_grid_beats(rhythm, "a MIDI tempo map")
    rhythm = as_imported(rhythm, options)
    require_grid_beats(rhythm, "a MIDI tempo map from the first downbeat")
    title = describe_song(rhythm, options.audio, options.title).title
    project = lay_out(rhythm, options.max_error, title, holds_audio=False)
    track, now = mido.MidiTrack([mido.MetaMessage("track_name", name=title or "Tempo map")]), 0
    for place, message in sorted(_events(project, options.labels(rhythm) == 1), key=lambda e: e[0]):
        tick = round(place * _TICKS_PER_QUARTER)
        message.time, now = tick - now, tick
        track.append(message)
    # There is one track, since the standard has markers in the first and Ardour reads the last's.
    file = mido.MidiFile(type=0, ticks_per_beat=_TICKS_PER_QUARTER, charset="utf-8", tracks=[track])
    output = io.BytesIO()
    file.save(file=output)
    return output.getvalue()


def _events(
    project: Project, accents: Bools
) -> Iterator[tuple[float, mido.Message | mido.MetaMessage]]:
    """Each message, and its place in quarters."""
    for place, meter in project.meters.items():
        yield place, mido.MetaMessage("time_signature", numerator=meter, denominator=4)
    for place, period in project.periods.items():
        yield place, mido.MetaMessage("set_tempo", tempo=round(period * 1e6))
    for place, name in project.markers:
        yield place, mido.MetaMessage("marker", text=name)
    # Ableton Live imports a tempo map only as far as there are notes.
    for place, accent in zip(project.beats.tolist(), accents.tolist(), strict=True):
        note = {"channel": _DRUM_CHANNEL, "note": _HIGH_WOOD_BLOCK if accent else _LOW_WOOD_BLOCK}
        yield place, mido.Message("note_on", velocity=120 if accent else 80, **note)
        yield place + 0.25, mido.Message("note_off", **note)
