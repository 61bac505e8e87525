"""One way out for every format."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import StrPath, write_atomically
from musicality.formats.faults import UnwritableError
from musicality.formats.options import DEFAULT_MAX_ERROR, WriteOptions, check_choice
from musicality.formats.times import shifted
from musicality.rhythm import Rhythm

if TYPE_CHECKING:
    from musicality.network.activations import Activations


@dataclass(frozen=True)
class Format:
    suffix: str
    """What to put after a song's stem. A click track's differs from the song's own."""
    writer: str
    """`module.function`, imported on first use."""
    binary: bool = False
    uses_audio: bool = False


FORMATS: Mapping[str, Format] = MappingProxyType(
    {
        "beats": Format(".beats", "beat_list.write"),
        "json": Format(".json", "json_file.write"),
        "csv": Format(".csv", "spreadsheet.write"),
        "jams": Format(".jams", "jams.write", uses_audio=True),
        "audacity": Format(".txt", "audacity.write"),
        "sonic-visualiser": Format(".csv", "sonic_visualiser.write"),
        "midi": Format(".mid", "midi.write", binary=True, uses_audio=True),
        "rekordbox": Format(".xml", "rekordbox.write", uses_audio=True),
        "click-wav": Format(".click.wav", "clicks.wav", binary=True, uses_audio=True),
        "click-mp3": Format(".click.mp3", "clicks.mp3", binary=True, uses_audio=True),
        "png": Format(".png", "picture.write", binary=True, uses_audio=True),
    }
)
_BY_SUFFIX = {".tsv": "beats", ".midi": "midi"} | {
    Path("song" + spec.suffix).suffix: name for name, spec in reversed(list(FORMATS.items()))
}


def format_rhythm(
    rhythm: Rhythm, format: str, *, audio: StrPath | None = None, **options: Any
) -> bytes:
    """The content of a file in one of `FORMATS`. The options are those of `write_beats`."""
    check_choice("format", format, FORMATS)
    return _content(rhythm, format, WriteOptions(audio=Path(audio) if audio else None, **options))


def write_beats(
    rhythm: Rhythm,
    path: StrPath,
    *,
    format: str | None = None,
    audio: StrPath | None = None,
    title: str | None = None,
    numbering: str = "positions",
    offset: float | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    activations: "Activations | None" = None,
) -> None:
    """Write `path` atomically. A format uses the options that it has a place for.

    format: a name in `FORMATS`; by default the suffix decides.
    audio: the song. Rekordbox XML and click tracks need it; JAMS and pictures use it if given.
    title: by default from the tags of `audio`, or its stem.
    numbering: "positions" or "counts": the labels shown, and the 1 that a click track accents.
    offset: seconds to add to every beat. Beats that are then before 0 s are dropped.
    max_error: the most seconds that a Rekordbox grid may be from a beat.
    activations: the network's curves, for a picture.
    """
    options = WriteOptions(
        audio=Path(audio) if audio else None,
        title=title,
        numbering=numbering,
        offset=offset,
        max_error=max_error,
        activations=activations,
    )
    format = format or format_of(path)
    check_choice("format", format, FORMATS)
    if audio is not None and same_file(path, audio):
        raise InvalidValueError(f"{path}: is the song itself; choose another name")
    if format == "rekordbox":
        protect_collection(Path(path))
    try:
        if format == f"click-{Path(path).suffix.lower()[1:]}":
            from musicality.formats.clicks import write_file

            # Streamed, because hours of audio may not fit in memory.
            write_file(shifted(rhythm, offset), Path(path), options)
        else:
            write_atomically(path, _content(rhythm, format, options))
    except UnwritableError as error:
        raise MusicalityError(f"{path}: {error}") from error


def format_of(path: StrPath) -> str:
    """The name of the format that a file of this name is written in."""
    suffix = Path(path).suffix.lower()
    if suffix not in _BY_SUFFIX:
        raise InvalidValueError(
            f"{path}: cannot tell the format from the name; "
            f"end it in {', '.join(sorted(_BY_SUFFIX))}, or choose with --format"
        )
    return _BY_SUFFIX[suffix]


def same_file(first: StrPath, second: StrPath) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def protect_collection(path: Path) -> None:
    """Refuse to put bare grids in place of a DJ's own export, with its cues and playlists."""
    with suppress(OSError), path.open("rb") as file:
        if b'<PRODUCT Name="rekordbox"' in file.read(1000):
            raise InvalidValueError(
                f"{path}: is a Rekordbox collection, whose cues would be lost; "
                "give it as --collection, and write a copy under another name"
            )


def _content(rhythm: Rhythm, format: str, options: WriteOptions) -> bytes:
    module, function = FORMATS[format].writer.split(".")
    writer = getattr(import_module(f"musicality.formats.{module}"), function)
    return writer(shifted(rhythm, options.offset), options)
