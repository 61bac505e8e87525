"""`musicality convert`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from musicality import formats
from musicality.cli.format_options import export_options, reader_options
from musicality.errors import MusicalityError, require_extra
from musicality.formats.writing import format_of, same_file

if TYPE_CHECKING:
    from musicality.cli.convert_inputs import Source

Options = dict[str, Any]


@click.command()
@click.argument("source", metavar="INPUT", type=click.Path(path_type=Path))
@click.argument("output", type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "-f",
    "--format",
    type=click.Choice(list(formats.FORMATS), case_sensitive=False),
    metavar="NAME",
    help=f"The format to write: {', '.join(formats.FORMATS)}. By default OUTPUT's suffix decides.",
)
@click.option(
    "--audio",
    type=click.Path(exists=True, path_type=Path),
    help="The song, or a folder of songs. By default, a file of the same name near the beats.",
)
@click.option(
    "--collection",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A collection exported from Rekordbox. OUTPUT is a copy of it with the new grids.",
)
@export_options
@reader_options
def convert(
    source: Path,
    output: Path,
    format: str | None,
    audio: Path | None,
    collection: Path | None,
    read_options: Options,
    export_options: Options,
) -> None:
    """Write beats in another format.

    INPUT is a file of beats, and OUTPUT a file, or - for standard output. Or INPUT is a folder, and
    OUTPUT is one Rekordbox .xml file or, with --format, a folder.
    """
    from musicality.cli.convert_inputs import file_source, folder_sources

    is_folder = os.path.isdir(source)
    format = format or _format_for(output, is_folder)
    is_collection = bool(collection) or (is_folder and format == "rekordbox")
    if collection and format != "rekordbox":
        raise click.UsageError("--collection needs a Rekordbox .xml file as OUTPUT")
    if str(output) == "-" and (is_folder or collection or formats.FORMATS[format].binary):
        raise click.UsageError("this cannot go to standard output; name a file as OUTPUT")
    if is_folder and audio and not audio.is_dir():
        raise click.UsageError("INPUT is a folder, so --audio must be a folder too")

    if is_folder:
        sources = folder_sources(source, audio, output, read_options)
    else:
        sources = [file_source(source, audio, read_options)]
    if is_collection:
        faults = _write_collection(sources, output, collection, export_options)
    else:
        suffix = formats.FORMATS[format].suffix
        into_folder = is_folder or os.path.isdir(output)
        targets = [output / f"{each.name}{suffix}" if into_folder else output for each in sources]
        faults = _write_each(sources, targets, format, export_options)
    status = 0
    for fault in faults:
        click.echo(f"Error: {fault}", err=True)
        status = 1
    click.get_current_context().exit(status)


def _format_for(output: Path, from_folder: bool) -> str:
    if from_folder and output.suffix.lower() != ".xml":
        raise click.UsageError("INPUT is a folder: name an .xml file as OUTPUT, or give --format")
    try:
        return "beats" if str(output) == "-" else format_of(output)
    except MusicalityError as error:
        raise click.UsageError(str(error)) from error


def _write_collection(
    sources: list["Source"], output: Path, collection: Path | None, options: Options
) -> Iterator[str]:
    """Yields what failed."""
    songs = {}
    for source in sources:
        try:
            song = source.audio() or source.likely_audio
            if song in songs:
                raise MusicalityError(f"{source.file}: another file has the beats of {song}")
            songs[song] = source.read()
        except MusicalityError as error:
            yield str(error)
    if songs:
        options = {name: value for name, value in options.items() if name != "numbering"}
        yield from formats.write_rekordbox(songs, output, collection=collection, **options).values()


def _write_each(
    sources: list["Source"], targets: list[Path], format: str, options: Options
) -> Iterator[str]:
    """Yields what failed."""
    if format == "png":
        require_extra("plot", "matplotlib")
    for source, target in zip(sources, targets, strict=True):
        try:
            if same_file(source.file, target):
                raise MusicalityError(f"{target}: is the input itself; choose another name")
            rhythm, song = source.read(), _song_options(source, format)
            if str(target) == "-":
                click.echo(formats.format_rhythm(rhythm, format, **song, **options), nl=False)
            else:
                formats.write_beats(rhythm, target, format=format, **song, **options)
        except MusicalityError as error:
            yield str(error)


def _song_options(source: "Source", format: str) -> Options:
    audio = source.audio() if formats.FORMATS[format].uses_audio else None
    if audio is None:
        return {"title": source.file.stem}
    if format != "png":
        return {"audio": audio}
    from musicality.tracker import Tracker

    return {"audio": audio, "activations": Tracker().activations(audio)}
