"""`musicality track` and `musicality demo`."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from musicality.batch.job import STANDARD_INPUT, track_one, tracker_for
from musicality.batch.outcomes import (
    Outcome,
    Outcomes,
    Summaries,
    describe_hints,
    is_doubtful,
    most_doubtful_first,
    what_to_check,
)
from musicality.cli.options import (
    export_options,
    format_option,
    hint_options,
    overwrite_option,
    print_bytes,
    printed_format,
    warn_of_idle_options,
)
from musicality.errors import (
    InvalidValueError,
    MusicalityError,
    warn,
)
from musicality.formats import FORMATS, format_rhythm
from musicality.formats.registry import BY_SUFFIX
from musicality.rhythm import Hints

_FILE = click.Path(dir_okay=False, path_type=Path)

_DOUBTFUL_SHOWN = 5

_DEMO_BPM, _DEMO_RATE = 112, 44_100


@click.command(short_help="Find the beats, bars and tempo of songs or folders.")
# Click is kept from judging the inputs: an unreadable one is a failure, not wrong usage.
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    type=click.Path(readable=False, allow_dash=True, path_type=Path),
    metavar="PATH...",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the results here, keeping sub-folders.",
)
@format_option("[default: beats]")
@click.option("--model", metavar="FILE", help="A model from `musicality train`.")
@hint_options
@click.option("--forget-hints", is_flag=True, help="Drop the hints that DIR keeps for these songs.")
@export_options
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Files to track at once.  [default: one for each core, as far as memory allows]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Track on this Dask scheduler's workers.")
@click.option("--summary", type=_FILE, help="Write a row for each file to this .csv or .json file.")
@click.option("--doubtful-first", is_flag=True, help="Sort the summary by rising confidence.")
@click.option("--playlist", type=_FILE, help="Write the songs to check to this .m3u8 file.")
@overwrite_option
@click.option(
    "--save-activations",
    is_flag=True,
    help="Also write NAME.npz. Give that as PATH to try other hints without the network.",
)
@click.option("--collection", type=_FILE, help="A DJ program's export, to copy with new grids.")
@click.option("--in-place", is_flag=True, help="Put Serato's tags into the songs, not into copies.")
@click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors.")
def track(
    paths: tuple[Path, ...],
    output: Path | None,
    formats: tuple[str, ...],
    model: str | None,
    hints: Hints,
    meters: tuple[int, ...] | None,
    export_options: dict[str, Any],
    quiet: bool,
    **library_options: Any,
) -> None:
    """Find the beats, bars and tempo of songs, or of all the songs in folders.

    One file with no -o goes to standard output. With -o, a second run does only what is left.
    A PATH of - reads a song from standard input.
    """
    if STANDARD_INPUT in paths:
        _check_standard_input(paths, output, formats)
    is_one_file = len(paths) == 1 and not os.path.isdir(paths[0])
    if library_options["doubtful_first"] and not library_options["summary"]:
        raise click.UsageError("--doubtful-first needs --summary FILE")
    if output is None:
        _check_without_output(is_one_file, formats, library_options)
    elif output.suffix.lower() in BY_SUFFIX and not os.path.isdir(output):
        format = BY_SUFFIX[output.suffix.lower()]
        warn(f"-o makes a folder named {output}; for a file, end with  -f {format} > {output}")
    formats = formats or ("beats" if output else printed_format(export_options),)
    warn_of_idle_options(formats, export_options, to_files=output is not None)
    if output is None and is_one_file:
        overwrite = library_options["overwrite"]
        try:
            summaries = Summaries(
                library_options["summary"], library_options["playlist"], overwrite=overwrite
            )
        except InvalidValueError as error:
            raise click.UsageError(str(error)) from error
        tracker = tracker_for(model, meters)
        track_one(tracker, paths[0], formats[0], hints, export_options, print_bytes, summaries)
        return
    settings = {"format": formats, "model": model, "hints": hints, "meters": meters}
    options = {**settings, **library_options, "export_options": export_options}
    raise SystemExit(_run_library(paths, output, options, quiet))


def _check_standard_input(
    paths: tuple[Path, ...], output: Path | None, formats: tuple[str, ...]
) -> None:
    if len(paths) > 1 or output is not None:
        raise click.UsageError("- is one song on standard input, and takes no other PATH or -o")
    if needy := [name for name in formats if FORMATS[name].needs_audio]:
        raise click.UsageError(f"{needy[0]} needs the song as a file, not on standard input")
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError("- reads a song from standard input: pipe or redirect one to it")


def _check_without_output(
    is_one_file: bool, formats: tuple[str, ...], options: dict[str, Any]
) -> None:
    for name in ("scheduler", "save_activations", "collection", "forget_hints", "in_place"):
        if options[name]:
            raise click.UsageError(f"--{name.replace('_', '-')} needs -o DIR")
    if not is_one_file and (formats or not (options["summary"] or options["playlist"])):
        raise click.UsageError("give -o DIR to track a folder or several files")
    if len(formats) > 1:
        raise click.UsageError("give -o DIR to write several formats")
    if formats and FORMATS[formats[0]].binary and sys.stdout.isatty():
        raise click.UsageError(f"{formats[0]} is not text: give -o DIR, or redirect it to a file")


def _run_library(
    paths: Sequence[Path], output: Path | None, options: dict[str, Any], quiet: bool
) -> int:
    """The exit status."""
    from musicality.batch.library import track_library

    # Dask's client logs a traceback for a lost scheduler, which we report in one line.
    logging.getLogger("distributed.client").disabled = True
    display = _Display(with_bar=not quiet and sys.stderr.isatty())
    try:
        outcomes = track_library(paths, output, progress=display.advance, **options)
    except InvalidValueError as error:
        raise click.UsageError(str(error)) from error
    except KeyboardInterrupt:
        display.say("Interrupted. Run the same command to carry on.")
        return 1
    finally:
        display.close()
    for outcome in outcomes:  # A song can still fail as it goes into a collection.
        display.report(outcome)
    if not quiet:
        for line in _closing_lines(outcomes, output or options["summary"] or options["playlist"]):
            display.say(line)
    return int(any(outcome.status == "failed" for outcome in outcomes))


def _closing_lines(outcomes: Outcomes, output: Path) -> Iterator[str]:
    if len(outcomes) == 1 and (hints := outcomes[0].hints):
        yield f"Hints kept with this song: {describe_hints(hints)}. --forget-hints drops them."
    for flags in outcomes.recalled:
        yield f"Hints kept with the folder: {flags}. --forget-hints on the folder drops them."
    doubtful = most_doubtful_first(filter(is_doubtful, outcomes))
    for outcome in doubtful[:_DOUBTFUL_SHOWN]:
        yield f"Check {outcome.input}: {what_to_check(outcome)}"
    statuses = Counter(outcome.status.replace("-", " ") for outcome in outcomes)
    # One input's error or warning has said it all.
    if len(outcomes) > 1 or "up to date" in statuses or outcomes.skipped:
        hinted = sum(outcome.hints is not None for outcome in outcomes)
        notes = [
            _tally(statuses),
            _tally(Counter({"to check": len(doubtful), "with hints of their own": hinted})),
            outcomes.skipped and f"skipped {_tally(Counter(outcomes.skipped.values()))}",
        ]
        yield f"{output}: {'; '.join(str(note) for note in notes if note)}."


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common() if count)


class _Display:
    def __init__(self, with_bar: bool) -> None:
        self._with_bar = with_bar
        self._bar: Any = None
        self._said: set[str] = set()

    def advance(self, outcome: Outcome, total: int) -> None:
        if self._with_bar and self._bar is None and total > 1:
            from tqdm import tqdm

            self._bar = tqdm(total=total, unit="file", leave=False)
        self.report(outcome)
        if self._bar is not None:
            self._bar.update()

    def report(self, outcome: Outcome) -> None:
        if outcome.error:
            self.say(f"Error: {outcome.error}")
        if warning := outcome._new_warning():
            self.say(f"Warning: {warning}")

    def say(self, line: str) -> None:
        if line in self._said:
            return
        self._said.add(line)
        if self._bar is not None:
            self._bar.clear()
        click.echo(line, err=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@click.command()
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), default="demo.wav")
def demo(path: Path) -> None:
    """Write a short generated song to PATH (demo.wav), and track it."""
    from musicality.audio import write_audio
    from musicality.demo import groove
    from musicality.tracker import Tracker

    samples, _ = groove(_DEMO_BPM, sample_rate=_DEMO_RATE)
    if path.exists():
        click.echo(f"{path} is already there, so it is tracked as it is.", err=True)
    else:
        write_audio(path, [(samples[None], _DEMO_RATE)])
        click.echo(f"Wrote {path}: eight bars of 4 at {_DEMO_BPM} BPM.", err=True)
    rhythm = Tracker()(path)
    if rhythm.tempo is None:
        raise MusicalityError(f"{path}: has no beat")
    click.echo(format_rhythm(rhythm, "beats"), nl=False)
    click.echo(f"Found {len(rhythm.beats)} beats at {rhythm.tempo:.2f} BPM.", err=True)
