"""A song's Serato grid, as a DJ makes it."""

import struct
from pathlib import Path

from musicality.formats.dj.serato_tags import GRID
from musicality.formats.dj.tags.containers import read_tags
from musicality.formats.dj.tags.splicing import copy_spliced


def grid_in(song):
    with song.open("rb") as file:
        return read_tags(file, song.suffix).get(GRID)


def set_grid(song, start, bpm="99"):
    with song.open("rb") as file, Path("scratch").open("wb") as output:
        tags = read_tags(file, song.suffix)
        tags.put(GRID, struct.pack(">2sIffx", b"\1\0", 1, start, 99))
        tags.put_bpm(bpm)
        copy_spliced(file, output, tags.splices())
    Path("scratch").replace(song)
    return song.read_bytes(), grid_in(song)
