"""Named places in a song for a DAW or a video editor, and REAPER's CSV list of them."""

from dataclasses import dataclass

import numpy as np

from musicality.arrays import Ints
from musicality.errors import UnwritableError, warn
from musicality.formats.options import TimelineOptions, required_counts
from musicality.formats.song import as_text
from musicality.formats.text_files import csv_text
from musicality.formats.timelines.project import as_imported, bar_numbers
from musicality.formats.times import require_nonnegative
from musicality.rhythm import Rhythm
from musicality.rhythm.bars import numbered_beats
from musicality.rhythm.pauses import beats_spanned

_NEAR_A_DOWNBEAT = 0.1
"""Seconds by which a person's section may start before its bar."""


@dataclass(frozen=True)
class Marker:
    time: float
    name: str
    """It never starts with a user's text, so a spreadsheet cannot take it for a formula."""
    is_accented: bool
    end: float | None = None


def markers_of(rhythm: Rhythm, options: TimelineOptions, *, in_daw: bool = False) -> list[Marker]:
    """Bar 1 starts on the first downbeat, and a pickup is in bar 0.

    But `in_daw` the numbers are those on the ruler, under our MIDI tempo map.
    """
    every = options.markers or ("counts" if options.numbering == "counts" else "bars")
    require_nonnegative(rhythm, "a list of markers")
    if every == "sections" and not rhythm.sections and len(rhythm.beats):
        raise UnwritableError("the beats have no sections to put markers on")
    if len(rhythm.beats) == 0:
        sections = rhythm.sections if every == "sections" else ()
        return [Marker(s.start, f"Section {as_text(s.text)}", True, s.end) for s in sections]
    if not rhythm.positions.any():
        song = options.audio or options.title or "markers"
        warn(f"{song}: no bar positions, so the bars are 4/4 from the first beat")
    _, positions = numbered_beats(rhythm.positions, beats_spanned(rhythm.beats))
    bars = bar_numbers(rhythm) if in_daw else np.cumsum(positions == 1)
    if every == "sections":
        return _at_sections(rhythm, np.append(int(in_daw), bars))
    labels = required_counts(rhythm) if every in ("counts", "eights") else positions
    template = {
        "beats": "Bar {bar}.{label}",
        "bars": "Bar {bar}",
        "counts": "Count {label} (bar {bar})",
        "eights": "Eight {eight} (bar {bar})",
    }[every]
    chosen = labels == 1 if every in ("bars", "eights") else labels > 0
    accents = (labels == 1) & (every in ("beats", "counts"))
    columns = (rhythm.beats, bars, labels, np.cumsum(labels == 1), accents)
    return [
        Marker(time, template.format(bar=bar, label=label, eight=eight), is_accented)
        for time, bar, label, eight, is_accented in zip(
            *(column[chosen].tolist() for column in columns), strict=True
        )
    ]


def one_line(text: str) -> str:
    return " ".join(text.split())


def _at_sections(rhythm: Rhythm, bars: Ints) -> list[Marker]:
    """`bars` has the number of the bar at the start of the audio, and then at each beat."""
    starts = np.array([section.start for section in rhythm.sections])
    bars = bars[np.searchsorted(rhythm.beats, starts + _NEAR_A_DOWNBEAT)]
    return [
        Marker(
            max(0.0, each.start), f"Bar {bar}: {as_text(each.text or 'section')}", True, each.end
        )
        for each, bar in zip(rhythm.sections, bars, strict=True)
    ]


def write_reaper(rhythm: Rhythm, options: TimelineOptions) -> bytes:
    rows = [["#", "Name", "Start", "End", "Length"]]
    markers = markers_of(as_imported(rhythm, options), options, in_daw=True)
    for number, marker in enumerate(markers, 1):
        name, start = one_line(marker.name), round(marker.time * 1000)
        if marker.end is None:
            rows.append([f"M{number}", name, _clock(start), "", ""])
        else:
            end = round(marker.end * 1000)
            rows.append([f"R{number}", name, _clock(start), _clock(end), _clock(end - start)])
    return csv_text(rows).encode()


def _clock(milliseconds: int) -> str:
    minutes, seconds = divmod(milliseconds // 1000, 60)
    clock = f"{minutes}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}"
    return f"{clock}:{seconds:02}.{milliseconds % 1000:03}"
