"""One way in for every format."""

from importlib import import_module
from pathlib import Path

from musicality.errors import MusicalityError
from musicality.files import StrPath
from musicality.formats.faults import UnreadableError
from musicality.formats.options import ReadOptions
from musicality.rhythm import Rhythm

ANNOTATION_SUFFIXES = frozenset({".beats", ".txt", ".csv", ".tsv", ".json", ".jams", ".xml"})

_BY_SUFFIX = {".json": "json", ".jams": "jams", ".xml": "rekordbox"}
_MODULES = {"json": "json_file", "jams": "jams", "rekordbox": "rekordbox"}


def read_beats(
    path: StrPath,
    *,
    format: str | None = None,
    column: str | None = None,
    time_column: int | str | None = None,
    label_column: int | str | None = None,
    decimal: str | None = None,
    time_rate: float | None = None,
    track: int | str | None = None,
) -> Rhythm:
    """Read a beat list, Audacity labels, Sonic Visualiser CSV, JAMS, Rekordbox XML or our JSON.

    Most files need no option. One that can be read in two ways raises a `MusicalityError` that
    names the option that decides.

    format: the format's name, if the suffix is misleading.
    column: what the labels beside the times are: "positions", "counts", "bar.beat",
        "bar-fraction", "downbeat-flag", or "ignore".
    time_column, label_column: a column's heading, or its number from 1.
    decimal: "point" or "comma".
    time_rate: the times' units per second: 1000 for milliseconds, or a sample rate.
    track: in a Rekordbox collection, a track's ID, title, file name or path; in JAMS, the number
        from 1 of a beat annotation.
    """
    options = ReadOptions(
        format=format,
        column=column,
        time_column=time_column,
        label_column=label_column,
        decimal=decimal,
        time_rate=time_rate,
        track=track,
    )
    path = Path(path)
    module = _MODULES.get(format or _BY_SUFFIX.get(path.suffix.lower(), ""), "beat_list")
    try:
        return import_module(f"musicality.formats.{module}").read(path, options)
    except UnreadableError as error:
        raise MusicalityError(f"{path}: {error}") from error
