"""A count sheet to print: a row for each eight, grouped by section, with room for notes."""

from html import escape
from itertools import groupby

import numpy as np

from musicality.arrays import Ints
from musicality.errors import UnwritableError
from musicality.formats.options import SongOptions, required_counts
from musicality.formats.song import describe_song
from musicality.rhythm import Rhythm, Section
from musicality.rhythm.counts import eights_of
from musicality.rhythm.pauses import beat_ends

_STYLE = """
body { font: 11pt system-ui, sans-serif; margin: 1.5em auto; max-width: 60em; padding: 0 1em; }
h1 { font-size: 1.4em; margin-bottom: 0; overflow-wrap: anywhere; }
table { border-collapse: collapse; table-layout: fixed; width: 100%; }
td, th { border: 1px solid #999; padding: 0.2em 0.4em; text-align: left; vertical-align: top; }
td { height: 2.2em; }
tr { break-inside: avoid; }
.section { background: #e8e8e8; break-after: avoid; print-color-adjust: exact; }
.section span { font-weight: normal; }
.count { color: #777; font-size: 0.75em; }
.none { background: repeating-linear-gradient(45deg, #fff 0 4px, #ddd 4px 5px); }
@media screen and (max-width: 34em) { body { font-size: 9pt; } td, th { padding: 0.2em; } }
@media print { body { margin: 0; max-width: none; padding: 0; } }
"""


def write(rhythm: Rhythm, options: SongOptions) -> bytes:
    if not len(rhythm.beats):
        raise UnwritableError("there are no beats to count")
    counts = required_counts(rhythm)
    width, numbers = min(int(counts.max()), 32), eights_of(counts)
    rows = np.split(np.arange(len(counts)), np.flatnonzero(np.diff(numbers)) + 1)
    # Halfway into its beat, so that a section that was marked a little late still claims the row.
    middles = (rhythm.beats + beat_ends(rhythm.beats)) / 2
    opened = np.searchsorted([section.start for section in rhythm.sections], middles)
    body = []
    for index, group in groupby(rows, lambda row: opened[row[0]]):
        own = list(group)
        heading = _heading(rhythm.sections[index - 1], sum(map(len, own)), width) if index else ""
        lines = (
            _row(
                numbers[row[0]],
                rhythm.beats[row[0]],
                set(counts[row]),
                width,
                _notes(rhythm, row, counts),
            )
            for row in own
        )
        body.append(f"<tbody>\n{heading}{''.join(lines)}</tbody>\n")
    song = describe_song(rhythm, options.audio, options.title)
    names = filter(None, [options.artist or song.artist, song.title])
    title = escape(" \N{MIDDLE DOT} ".join(names) or "Count sheet")
    tempo = f"{rhythm.tempo:.0f} BPM, " if rhythm.tempo else ""
    columns = "".join(f"<th>{count}</th>" for count in range(1, width + 1))
    page = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n"
        f"<h1>{title}</h1>\n<p>{tempo}{numbers[-1]} counts of {width}</p>\n<table>\n"
        f'<thead><tr><th style="width: 2em">No.</th><th style="width: 3.4em">Time</th>{columns}'
        f'<th style="width: 32%">Notes</th></tr></thead>\n{"".join(body)}</table>\n</html>\n'
    )
    return page.encode(errors="replace")


def _heading(section: Section, beats: int, width: int) -> str:
    whole, rest = divmod(beats, width)
    unit = {8: "eight", 6: "six"}.get(width, "count")
    plural = ("es" if unit == "six" else "s") * (whole != 1)
    length = " + ".join(filter(None, [f"{whole} {unit}{plural}" * (whole > 0), str(rest or "")]))
    return (
        f'<tr class="section"><th colspan="{width + 3}" scope="rowgroup">{escape(section.text)} '
        f"<span>{_clock(section.start)} to {_clock(section.end)}, {length}</span></th></tr>\n"
    )


def _notes(rhythm: Rhythm, row: Ints, counts: Ints) -> str:
    """A short count, and each doubt that starts in this row."""
    is_short = row[-1] + 1 < len(counts) and counts[row[-1]] < min(counts.max(), 32)
    start, end = rhythm.beats[row[0]], rhythm.beats[row[-1]]
    doubts = (
        f"check: {d.alternative}" for d in rhythm.doubts if start - 0.01 < d.start < end + 0.01
    )
    return "; ".join([*[f"short: to {counts[row[-1]]}"] * bool(is_short), *doubts])


def _row(number: int, time: float, counts: set[int], width: int, remark: str) -> str:
    cells = "".join(
        f'<td class="count">{count}</td>' if count in counts else '<td class="none"></td>'
        for count in range(1, width + 1)
    )
    notes = f"<td contenteditable>{remark and f'<i>{escape(remark)}</i>'}</td>"
    return f"<tr><td>{number or ''}</td><td>{_clock(time)}</td>{cells}{notes}</tr>\n"


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * max(0, seconds)), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
