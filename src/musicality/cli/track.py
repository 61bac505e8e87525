"""`musicality track`: one file to standard output, or a library to a folder."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from musicality.cli.format_options import export_options
from musicality.cli.hint_options import hint_options
from musicality.errors import InvalidValueError, MusicalityError
from musicality.formats import FORMATS, format_rhythm
from musicality.formats.faults import UnwritableError
from musicality.rhythm import Hints

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
# Click is kept from judging the inputs: an unreadable one is a failure, not wrong usage.
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    type=click.Path(readable=False, path_type=Path),
    metavar="PATH...",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the results here, keeping sub-folders.",
)
@click.option(
    "-f",
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    default="beats",
    metavar="NAME",
    help=f"One of {', '.join(FORMATS)}.  [default: beats]",
)
@click.option("--model", metavar="FILE", help="A model from `musicality train`.")
@hint_options
@export_options
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Files to track at once, one on each core.  [default: 1]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Track on this Dask scheduler's workers.")
@click.option("--summary", type=_FILE, help="Write a row for each file to this .csv or .json file.")
@click.option("--overwrite", is_flag=True, help="Replace results even if a person has edited them.")
@click.option(
    "--save-activations",
    is_flag=True,
    help="Also write NAME.npz. Give that as PATH to try other hints without the network.",
)
@click.option("--collection", type=_FILE, help="A Rekordbox export, to copy with new grids.")
@click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors.")
def track(
    paths: tuple[Path, ...],
    output: Path | None,
    format: str,
    model: str | None,
    hints: Hints,
    meters: tuple[int, ...] | None,
    export_options: dict[str, Any],
    quiet: bool,
    **library_options: Any,
) -> None:
    """Find the beats, bars and tempo of songs, or of all the songs in folders.

    One file with no -o goes to standard output. With -o, a second run does only what is left.
    """
    settings = {"format": format, "model": model, "hints": hints, "meters": meters}
    if output is not None:
        from musicality.cli.track_library import run_library

        options = {**settings, **library_options, "export_options": export_options}
        raise SystemExit(run_library(paths, output, options, quiet))
    if len(paths) > 1 or os.path.isdir(paths[0]):
        raise click.UsageError("give -o DIR to track a folder or several files")
    for name, value in library_options.items():
        if value and name not in ("jobs", "overwrite"):
            raise click.UsageError(f"--{name.replace('_', '-')} needs -o DIR")
    if FORMATS[format].binary and sys.stdout.isatty():
        raise click.UsageError(f"{format} is not text: give -o DIR, or redirect it to a file")
    click.echo(_one_result(paths[0], format, model, hints, meters, export_options), nl=False)


def _one_result(
    path: Path,
    format: str,
    model: str | None,
    hints: Hints,
    meters: tuple[int, ...] | None,
    options: dict[str, Any],
) -> bytes:
    from musicality.batch.source import activations_of, song_options
    from musicality.tracker import Tracker

    tracker = Tracker(model, meters=meters) if meters else Tracker(model)
    activations = activations_of(tracker, path)
    try:
        rhythm = tracker.decode(activations, hints)
        return format_rhythm(rhythm, format, **options, **song_options(path, activations, format))
    except (UnwritableError, InvalidValueError) as error:
        raise MusicalityError(f"{path}: {error}") from error
