"""`musicality evaluate`."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from musicality.cli.options import overwrite_option, reader_options
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import same_file, write_atomically
from musicality.formats import ANNOTATION_SUFFIXES

_OUTPUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
_STDOUT = Path("-")


@click.command(short_help="Score trackers against annotations, and say why they are wrong.")
@click.argument("reference", type=click.Path(readable=False, path_type=Path))
@click.argument(
    "estimates", metavar="ESTIMATE...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option("--json", "as_json", is_flag=True, help="Print every result as JSON.")
@click.option("--csv", type=_OUTPUT, help="Write a row for each system and track (- to print).")
@click.option("--report", type=_OUTPUT, help="Write an HTML report that works offline.")
@click.option(
    "--table",
    "tables",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="Write the means and intervals to a .tex, .md or .csv file. May be repeated.",
)
@click.option("--metrics", metavar="LIST", help="The table's columns, such as beat_f,downbeat_f.")
@overwrite_option
@click.option("--details", is_flag=True, help="Compare every pair, and diagnose every system.")
@click.option("--verdicts", is_flag=True, help="Print every track's verdict, not only the worst.")
@click.option("--trim/--no-trim", default=True, help="Drop the first 5 s (the default), or not.")
@click.option("--split", metavar="PART", help="Score only this part of the dataset's splits.")
@click.option(
    "--fold",
    "folds",
    type=click.IntRange(0),
    multiple=True,
    metavar="K",
    help="Score only the test tracks of this published fold. May be repeated.",
)
@click.option(
    "--decoder", metavar="MODEL", help="Decode saved activations as this tuned model does."
)
@click.option(
    "--tag-pattern",
    metavar="REGEX",
    help="Take tags from track names: '^[a-z]+' gives blues_00000 the tag blues.",
)
@reader_options
@click.option(
    "--options-for",
    type=click.Choice(["both", "reference", "estimates"], case_sensitive=False),
    default="both",
    show_default=True,
    help="Whose files the reading options above are for.",
)
def evaluate(
    reference: Path,
    estimates: tuple[str, ...],
    as_json: bool,
    csv: Path | None,
    report: Path | None,
    tables: tuple[Path, ...],
    metrics: str | None,
    overwrite: bool,
    details: bool,
    verdicts: bool,
    trim: bool,
    split: str | None,
    folds: tuple[int, ...],
    decoder: str | None,
    tag_pattern: str | None,
    read_options: dict[str, Any],
    options_for: str,
) -> None:
    """Score trackers against annotations, compare them, and say why they are wrong.

    REFERENCE is an annotation file, or a folder or dataset of them. Each ESTIMATE is a file or
    folder of any tracker's beats or saved activations, paired by file stem; or a model (.onnx) to
    run on the reference's audio; or the word "default", for the shipped model. "live" runs that as
    a live tracker, and counts only beats announced in time; "live:MODEL.onnx" does so with another.

    In an ESTIMATE, {fold} stands for each track's published fold, so 'fold{fold}.onnx' gives one
    pooled, cross-validated score.
    """
    from musicality import evaluation
    from musicality.evaluation.scores import METRICS
    from musicality.evaluation.tables import BY_SUFFIX
    from musicality.evaluation.text import printable

    columns = (metrics or "").lower().replace(",", " ").split()
    if unknown := [name for name in columns if name not in METRICS]:
        raise click.UsageError(f"--metrics takes {', '.join(METRICS)}; not {unknown[0]}")
    if columns and not tables:
        raise click.UsageError("--metrics needs --table FILE")
    if any(path.suffix.lower() not in BY_SUFFIX for path in tables):
        raise click.UsageError(f"a table's name must end in {', '.join(BY_SUFFIX)}")
    printed = as_json + (csv == _STDOUT) + (report == _STDOUT)
    if printed > 1:
        raise click.UsageError("Only one of --json, --csv - and --report - can be printed.")
    outputs = [path for path in (csv, report, *tables) if path and path != _STDOUT]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise click.UsageError("each output needs a file of its own")
    for output in filter(os.path.isfile, outputs):
        # A forgotten file name, as in `--csv a.beats b.beats`, must not cost even our own beats.
        is_input = any(same_file(output, each) for each in (str(reference), *estimates))
        if is_input or output.suffix.lower() in (ANNOTATION_SUFFIXES | {".onnx"}) - {".csv"}:
            raise click.UsageError(f"the scores would overwrite {output}: name a new file.")
    try:
        result = evaluation.evaluate(
            reference,
            estimates,
            trim=trim,
            split=split,
            fold=folds,
            decoder=decoder,
            tag_pattern=tag_pattern,
            reference_options=None if options_for == "estimates" else read_options,
            estimate_options=None if options_for == "reference" else read_options,
            progress=True,
        )
    except InvalidValueError as error:
        raise click.UsageError(str(error)) from error

    if as_json:
        click.echo(json.dumps(result.to_dict(), allow_nan=False))
    elif not printed and result.tracks:
        click.echo(result.to_text(verdicts=verdicts, details=details), nl=False)
    for note in result.notes:
        click.echo(f"Warning: {printable(note)}", err=True)
    for message in result.errors:
        click.echo(f"Error: {printable(message)}", err=True)
    forms: list[tuple[Path | None, Callable[[], str]]] = [
        (csv, result.to_csv),
        (report, result.to_html),
        *(
            (path, partial(result.to_table, BY_SUFFIX[path.suffix.lower()], columns))
            for path in tables
        ),
    ]
    has_failed = bool(result.errors)
    for path, render in forms:
        if path == _STDOUT:
            click.echo(render().encode(), nl=False)
        elif path and result.tracks:
            try:
                write_atomically(path, render(), overwrite=overwrite)
            except MusicalityError as error:  # It costs only this output.
                click.echo(f"Error: {error}", err=True)
                has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)
