"""`musicality convert` and `musicality restore`."""

import os
from pathlib import Path
from typing import Any

import click

from musicality.cli.options import (
    export_options,
    format_option,
    overwrite_option,
    print_bytes,
    printed_format,
    reader_options,
    warn_of_idle_options,
)
from musicality.errors import InvalidValueError
from musicality.formats import FORMATS
from musicality.formats.registry import BY_SUFFIX, COLLECTIONS, check_formats, format_of

Options = dict[str, Any]


@click.command()
@click.argument("source", metavar="INPUT", type=click.Path(path_type=Path))
@click.argument("output", type=click.Path(path_type=Path, allow_dash=True))
@format_option("By default OUTPUT's suffix decides.")
@click.option(
    "--audio",
    type=click.Path(exists=True, path_type=Path),
    help="The song, or a folder of songs. By default, a file of the same name near the beats.",
)
@click.option(
    "--collection",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A DJ program's exported collection. OUTPUT is a copy of it with the new grids.",
)
@overwrite_option
@click.option(
    "--in-place", is_flag=True, help="OUTPUT is the song, or their folder: put Serato's tags there."
)
@export_options
@reader_options
def convert(
    source: Path,
    output: Path,
    formats: tuple[str, ...],
    audio: Path | None,
    collection: Path | None,
    overwrite: bool,
    in_place: bool,
    read_options: Options,
    export_options: Options,
) -> None:
    """Write beats in another format.

    INPUT is a file of beats, and OUTPUT a file, or - for standard output. Or INPUT is a folder, and
    OUTPUT is one collection for a DJ program or, with --format, a folder. With several formats,
    OUTPUT is a folder.
    """
    from musicality.batch.convert import Conversion

    is_folder, is_printed = os.path.isdir(source), str(output) == "-"
    try:
        formats = formats or (_format_for(output, is_folder, export_options),)
        check_formats(formats, in_place, collection)
    except InvalidValueError as error:
        raise click.UsageError(str(error)) from error
    is_several = len(formats) > 1
    if in_place and (is_several or audio or not os.path.exists(output)):
        raise click.UsageError("--in-place takes one format, no --audio, and the songs as OUTPUT")
    audio = output if in_place else audio
    if is_printed and (is_folder or collection or is_several or FORMATS[formats[0]].binary):
        raise click.UsageError("this cannot go to standard output; name a file as OUTPUT")
    if is_several and output.suffix.lower() in BY_SUFFIX and not os.path.isdir(output):
        raise click.UsageError("with several formats, OUTPUT must be a folder")
    if is_folder and audio and not audio.is_dir():
        raise click.UsageError("INPUT is a folder, so --audio must be a folder too")
    warn_of_idle_options(formats, export_options, to_files=not is_printed)

    conversion = Conversion(
        source=source,
        output=output,
        audio=audio,
        collection=collection,
        in_place=in_place,
        read_options=read_options,
        write_options=export_options | {"overwrite": overwrite},
        emit=print_bytes if is_printed else None,
    )
    status = 0
    for fault in conversion.run(formats):
        click.echo(f"Error: {fault}", err=True)
        status = 1
    click.get_current_context().exit(status)


def _format_for(output: Path, from_folder: bool, options: Options) -> str:
    if from_folder and BY_SUFFIX.get(output.suffix.lower()) not in COLLECTIONS:
        suffixes = " or ".join(FORMATS[name].suffix for name in COLLECTIONS)
        raise InvalidValueError(f"INPUT is a folder: end OUTPUT in {suffixes}, or give --format")
    return printed_format(options) if str(output) == "-" else format_of(output)


@click.command(short_help="Bring back the files, grids and BPM tags that were replaced.")
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path),
    metavar="PATH...",
)
def restore(paths: tuple[Path, ...]) -> None:
    """Bring back a person's work that a run replaced: files, and songs' grids and BPM tags.

    Each PATH is a file, a song, or a folder of them. Work that is newer stays, unless its file is
    named: that file is then swapped with its last version, so repeat to go further back.
    """
    from musicality.batch.restoring import restore_work

    faults: list[str] = []
    restored = 0
    for path in restore_work(paths, faults):
        click.echo(path)
        restored += 1
    for fault in faults:
        click.echo(f"Error: {fault}", err=True)
    click.echo(f"Restored {restored} file{'s' * (restored != 1)}.", err=True)
    click.get_current_context().exit(int(bool(faults)))
