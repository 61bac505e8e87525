"""`musicality data`: importing, merging, summarising, checking, splitting and rendering."""

import json
import shutil
import sys
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from musicality.corpus.performance import STYLES
from musicality.corpus.sketches import SKETCHES
from musicality.datasets import Dataset, open_dataset
from musicality.datasets.importing import import_mirdata
from musicality.datasets.importing import merge as merge_datasets
from musicality.datasets.inspection import check_dataset, summarise
from musicality.datasets.splits import GROUPINGS, Splits, extend, read_splits, write_splits
from musicality.datasets.stored import COLUMNS
from musicality.errors import InvalidValueError, MusicalityError, require_extra

_PATH = click.Path(path_type=Path)
_folders = click.argument("folders", nargs=-1, required=True, type=_PATH, metavar="DATASET...")
_output = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The dataset to make or add to.",
)
_link = click.option("--link", is_flag=True, help="Link to the audio instead of copying it.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_split = click.option("--split", metavar="PART", help="Only this part of the splits.")
_person = click.option("--person", help="Use the annotations in annotations/PERSON.")
_column = click.option(
    "--column",
    type=click.Choice(COLUMNS, case_sensitive=False),
    help="What the second column of the beat lists holds.",
)

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_KINDS = ("accompaniment", *SKETCHES, "beatless")


@click.group()
def data() -> None:
    """Import, merge, summarise, check, split and render datasets."""


@data.command("import")
@click.argument("name")
@click.argument("home", type=click.Path(exists=True, file_okay=False, path_type=Path))
@_output
@click.option("--version", default="default", help="mirdata's version of the dataset.")
@click.option(
    "--index",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The dataset's index file, if mirdata has not fetched it.",
)
@_link
def import_(name: str, home: Path, output: Path, **options: Any) -> None:
    """Import a dataset through mirdata. NAME is mirdata's for it, and HOME holds your copy."""
    _report_added(import_mirdata(name, home, output, **options), output)


@data.command()
@_folders
@_output
@_link
@_column
def merge(folders: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Copy datasets into one. Each id gains its dataset's name as a prefix."""
    _report_added(merge_datasets(folders, output, **options), output)


@data.command()
@_folders
@_split
@_person
@_column
@_json
def summary(folders: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Count the tracks, hours, tempi and meters."""
    summaries = [summarise(_open(folder, **options)) for folder in folders]
    if as_json:
        click.echo(json.dumps({"version": 1, "datasets": summaries}, indent=2))
    else:
        click.echo("\n\n".join(map(_table, summaries)))
    errors = [error for figures in summaries for error in figures["errors"]]
    for error in errors:
        click.echo(f"Error: {error}", err=True)
    raise SystemExit(bool(errors))


@data.command()
@_folders
@_split
@_person
@_column
@_json
def check(folders: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """List slips in the annotations. The exit status is 1 if there are any."""
    found, checked, faulty = [], 0, 0
    for dataset in [_open(folder, **options) for folder in folders]:
        for track, problems in check_dataset(dataset):
            checked, faulty = checked + 1, faulty + bool(problems)
            for problem in problems:
                found.append({"id": track.id, "file": str(track.annotation), **asdict(problem)})
                time = "" if problem.time is None else f" {problem.time:.3f} s:"
                cause = problem.message.removeprefix(f"{track.annotation}: ")
                if not as_json:
                    _echo(f"{track.annotation}:{time} {problem.kind}: {cause}")
    if as_json:
        click.echo(json.dumps({"version": 1, "checked": checked, "problems": found}, indent=2))
    click.echo(f"Problems in {faulty} of {checked} annotations.", err=True)
    raise SystemExit(bool(found))


def _shares(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    shares: dict[str, float] = {}
    for text in texts:
        name, _, share = (piece.strip() for piece in text.partition("="))
        if not name or name in shares:
            raise click.BadParameter(f"'{text}' must name a part of its own")
        try:
            shares[name] = float(share[:-1]) / 100 if share.endswith("%") else float(share)
        except ValueError:
            raise click.BadParameter(f"'{text}' must be like train=0.8") from None
    return shares


@data.command("split")
@click.argument("folder", type=_PATH, metavar="DATASET")
@click.option(
    "--part",
    "shares",
    multiple=True,
    callback=_shares,
    metavar="NAME=SHARE",
    help="Once for each part.  [default: train=0.8, validation=0.1, test=0.1]",
)
@click.option("--by", type=click.Choice(GROUPINGS), help="What stays together.  [default: artist]")
@click.option("--seed", type=int, help="Another number gives another split.  [default: 0]")
@click.option("--reset", is_flag=True, help="Discard the stored splits, so that tracks may move.")
def split_(folder: Path, shares: dict[str, float], reset: bool, **options: Any) -> None:
    """Store splits in DATASET/splits.json. Run it again to place new tracks; no other moves."""
    dataset = _open(folder)
    stored = None if reset else read_splits(folder, dataset.tracks)
    options["shares"] = shares or None
    try:
        rule = replace(stored or Splits(), **{k: v for k, v in options.items() if v is not None})
    except InvalidValueError as error:
        raise click.UsageError(str(error)) from error
    if stored and rule != stored:
        raise MusicalityError(
            f"{folder}: is already split by other settings; --reset discards those splits"
        )
    splits = extend(rule, dataset.tracks)
    write_splits(folder, splits)
    ids = {track.id for track in dataset.tracks}
    for part, members in splits.parts.items():
        count = len(ids.intersection(members))
        click.echo(f"{part}\t{count}")
        if not count and splits.shares.get(part):
            click.echo(f"Warning: too few artists or songs to give '{part}' any", err=True)


def _open(folder: Path, **options: Any) -> Dataset:
    dataset = open_dataset(folder, **options)
    if (person := options.get("person")) and person not in dataset.people:
        raise MusicalityError(f"{folder}: has no annotations by '{person}'")
    if not dataset.tracks and not options.get("split"):
        raise MusicalityError(f"{folder}: has no audio or annotations")
    return dataset


def _report_added(failures: Iterable[str | None], output: Path) -> None:
    added = failed = 0
    for failure in failures:
        added, failed = added + (failure is None), failed + (failure is not None)
        if failure:
            click.echo(f"Error: {failure}", err=True)
    click.echo(f"{output}: {added} tracks in place, {failed} failed.", err=True)
    raise SystemExit(bool(failed))


def _table(figures: dict[str, Any]) -> str:
    lines = [figures["name"]]
    for name, value in figures.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key}: {each}" for key, each in value.items())
        elif isinstance(value, list):
            value = ", ".join(value)
        if name not in ("name", "errors") and value != "":
            lines.append(f"  {name.replace('_', ' '):<17}{value}")
    return "\n".join(lines)


def _echo(line: str) -> None:
    # Standard output refuses the lone surrogates of a file name that is not valid UTF-8.
    click.echo(click.format_filename(line))


@data.command()
@click.argument("source")
@click.argument("dataset", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--soundfont",
    "soundfonts",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A General MIDI .sf2 or .sf3 file; repeatable. With none, simple synthesisers play.",
)
@click.option("--drum-samples", type=_FOLDER, help="Drum hits, named kick, snare, ride and so on.")
@click.option("--instruments", type=_FOLDER, help="Recorded notes, such as 40-violin/A4.wav.")
@click.option("--drummers", type=_FOLDER, help="MIDI drum performances, to put under other songs.")
@click.option("--voices", type=_FOLDER, help="Recorded speech, to sing, rap and talk with.")
@click.option("--phrases", type=_FOLDER, help="POP909's phrase labels.")
@click.option(
    "--mma-library", type=_FOLDER, help="MMA's lib folder.  [default: /usr/share/mma/lib]"
)
@click.option("--style", type=click.Choice(list(STYLES)), default="varied", show_default=True)
@click.option(
    "--count",
    type=click.IntRange(1),
    help="Tracks to make.  [default: one for each MIDI file, or 100]",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 600),
    default=30,
    show_default=True,
    help="Length of a track. 0 keeps each song whole.",
)
@click.option("--flac", is_flag=True, help="Write FLAC, about half the size of WAV.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--jobs", type=click.IntRange(1), default=1, show_default=True, help="Worker processes."
)
def render(
    source: str,
    dataset: Path,
    soundfonts: tuple[Path, ...],
    drum_samples: Path | None,
    instruments: Path | None,
    drummers: Path | None,
    voices: Path | None,
    phrases: Path | None,
    mma_library: Path | None,
    style: str,
    count: int | None,
    seconds: float,
    flac: bool,
    seed: int,
    jobs: int,
) -> None:
    """Render audio with exact labels into DATASET.

    SOURCE is a folder of MIDI files, the Weimar Jazz Database's tables, or a kind of piece to
    generate: accompaniment, groove, machine, odd, shuffle, compound, arpeggios, swing, blues, rap,
    club, latin, two-beat or beatless.
    """
    if source not in _KINDS and not Path(source).is_dir():
        raise click.UsageError(f"{source} is neither a folder nor one of {', '.join(_KINDS)}")
    if 0 < seconds < 8:
        raise click.UsageError("--seconds must be 0, or at least 8")
    require_extra("render", "symusic", *(["tinysoundfont"] if soundfonts else []))
    if source == "accompaniment" and not shutil.which("mma"):
        raise MusicalityError("accompaniments need the mma program (Musical MIDI Accompaniment)")
    from tqdm import tqdm

    from musicality.corpus import build

    todo = (
        build.generated_jobs(source, count or 100)
        if source in _KINDS
        else build.midi_jobs(Path(source), count)
    )
    library = mma_library or build.Recipe.mma_library
    recipe = build.Recipe(
        dataset,
        soundfonts,
        drum_samples,
        drummers,
        phrases,
        library,
        seconds,
        seed,
        style,
        ".flac" if flac else ".wav",
        voices,
        instruments,
    )
    skipped = 0
    with tqdm(build.render(recipe, todo, jobs), total=len(todo), unit="track", disable=None) as bar:
        for cause in bar:
            if cause:
                skipped += 1
                bar.write(f"Skipped {cause}", file=sys.stderr)
    if skipped == len(todo):
        raise MusicalityError(f"{source}: has no MIDI file that can be rendered")
    click.echo(f"{dataset}: {len(todo) - skipped} tracks, {skipped} skipped.")
    if skipped:
        raise SystemExit(1)
