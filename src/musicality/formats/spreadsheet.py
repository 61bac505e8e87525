"""CSV for spreadsheets."""

import csv
import io
from collections.abc import Iterable
from numbers import Real

from musicality.formats.options import WriteOptions
from musicality.formats.times import time_texts
from musicality.rhythm import Rhythm


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """CSV in which text stays text: a string that could start a formula gets an apostrophe.

    Numbers are written as they are, so pass negative ones as numbers. `None` is an empty cell.
    """
    output = io.StringIO()
    csv.writer(output).writerows(map(_inert, row) for row in rows)
    return output.getvalue()


def write(rhythm: Rhythm, options: WriteOptions) -> bytes:
    rows = zip(time_texts(rhythm.beats), rhythm.positions, rhythm.counts, strict=True)
    lines = [f"{time},{position},{count}\n" for time, position, count in rows]
    return "".join(["time,position,count\n", *lines]).encode()


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, Real):
        return cell
    text = str(cell)
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky else text
