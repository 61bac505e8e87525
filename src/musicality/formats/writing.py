"""One way out for every format."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import StrPath, same_file, write_atomically
from musicality.formats.catalogue import FORMATS, format_of, load
from musicality.formats.faults import UnwritableError
from musicality.formats.options import WriteOptions, check_choice
from musicality.formats.sidecars import has_content
from musicality.formats.times import shifted
from musicality.rhythm import Rhythm

if TYPE_CHECKING:
    from musicality.network.activations import Activations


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
    max_error: float | None = None,
    activations: "Activations | None" = None,
) -> None:
    """Write `path` atomically. A format uses the options that it has a place for.

    Beside `NAME.beats` go `NAME.counts` and `NAME.sections`, if the rhythm has any.

    format: a name in `FORMATS`; by default the suffix decides.
    audio: the song. Rekordbox XML and click tracks need it; JAMS and pictures use it if given.
    title: by default from the tags of `audio`, or its stem.
    numbering: "positions" or "counts": the labels shown, and the 1 that a click track accents.
    offset: seconds to add to every beat. Beats that are then before 0 s are dropped.
    max_error: the most seconds that a grid or a tempo map may be from a beat. By default 0.025
        for a grid, and 0.002 for a tempo map.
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
    path = Path(path)
    write_file(rhythm, path, format, options)
    if path.suffix.lower() == FORMATS[format].suffix:
        for sidecar in FORMATS[format].sidecars:
            if has_content(rhythm, sidecar):
                write_file(rhythm, path.with_suffix(FORMATS[sidecar].suffix), sidecar, options)


def write_file(rhythm: Rhythm, path: Path, format: str, options: WriteOptions) -> None:
    """One file alone."""
    spec = FORMATS[format]
    if options.audio is not None and same_file(path, options.audio):
        raise InvalidValueError(f"{path}: is the song itself; choose another name")
    if spec.guard:
        load(spec.guard)(path)
    try:
        # A file writer takes the kind of audio from the name.
        if spec.file_writer and path.suffix and spec.suffix.endswith(path.suffix.lower()):
            load(spec.file_writer)(shifted(rhythm, options.offset), path, options)
        else:
            write_atomically(path, _content(rhythm, format, options))
    except UnwritableError as error:
        raise MusicalityError(f"{path}: {error}") from error


def _content(rhythm: Rhythm, format: str, options: WriteOptions) -> bytes:
    FORMATS[format].check_installed()
    return load(FORMATS[format].writer)(shifted(rhythm, options.offset), options)
