"""Markers and regions as CSV, for REAPER's Region/Marker Manager."""

from musicality.formats.markers import markers_of, one_line
from musicality.formats.options import WriteOptions
from musicality.formats.spreadsheet import csv_text
from musicality.rhythm import Rhythm


def write(rhythm: Rhythm, options: WriteOptions) -> bytes:
    rows = [["#", "Name", "Start", "End", "Length"]]
    for number, marker in enumerate(markers_of(rhythm, options), 1):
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
