"""Options that several commands share: for reading and writing beats, hints, and one song.

`reader_options` and `export_options` each gather the options that were given into one dict,
ready for `read_beats(path, **read_options)` or `write_beats(rhythm, path, **export_options)`.
"""

import functools
import inspect
import math
import os
import re
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from musicality.errors import InvalidValueError, MusicalityError, warn
from musicality.files import check_replaceable, same_file
from musicality.formats.options import (
    BAR_LINE_ERROR,
    CUES,
    DECIMALS,
    DEFAULT_MAX_ERROR,
    LEAD_INS,
    MARKERS,
    MAX_ERROR_LIMITS,
    MAX_OFFSET,
    MEANINGS,
    NUMBERINGS,
    WriteOptions,
)
from musicality.formats.reading import read_sections
from musicality.formats.registry import FORMATS, READERS
from musicality.rhythm import Hints, Rhythm, Section
from musicality.rhythm.bars import check_meter
from musicality.rhythm.segments import TEMPO_MAP_ERROR

Command = Callable[..., Any]

AUDIO = click.Path(dir_okay=False, readable=False, path_type=Path)

beats_option = click.option(
    "--beats",
    "beats_file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Use these beats, such as corrected ones, and do not track the song.",
)
piece_option = click.option(
    "--piece", type=click.IntRange(1), metavar="N", help="Only this song of an album or a mix."
)
model_option = click.option("--model", metavar="FILE", help="A model from `musicality train`.")


class _Number(click.FloatRange):
    """A range that NaN is not in."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


class Share(click.FloatRange):
    """Such as 0.8 or 80%."""

    name = "share"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        low, high = self.min or 0, self.max or 1
        match = re.fullmatch(r"([0-9]*\.?[0-9]+)(%?)", str(value).strip().replace(",", "."))
        if not match or not low <= (share := float(match[1]) / (100 if match[2] else 1)) <= high:
            self.fail(f"must be from {low:g} to {high:g}, or from {low:.0%} to {high:.0%}")
        return share


def _checked(ctx: click.Context, param: click.Parameter, value: Any) -> Any:
    """The value, if `WriteOptions` takes it."""
    try:
        WriteOptions(**{str(param.name): value})
    except InvalidValueError as error:
        raise click.BadParameter(str(error)) from error
    return value


def _choice(names: tuple[str, ...]) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


_READ_OPTIONS: dict[str, dict[str, Any]] = {
    "--input-format": {
        "type": _choice(READERS),
        "metavar": "NAME",
        "help": f"The format to read, if the suffix is misleading: {', '.join(READERS)}.",
    },
    "--column": {
        "type": _choice(MEANINGS),
        "metavar": "MEANING",
        "help": f"What the labels beside the times are: {', '.join(MEANINGS)}.",
    },
    "--time-column": {"metavar": "COLUMN", "help": "The times' heading, or number from 1."},
    "--label-column": {"metavar": "COLUMN", "help": "The labels' heading, or number from 1."},
    "--decimal": {"type": _choice(DECIMALS), "help": "The decimal mark."},
    "--time-rate": {
        "type": _Number(1e-3),
        "metavar": "N",
        "help": "Units of the times per second: 1000 for ms, or a sample rate.",
    },
    "--track": {
        "metavar": "WHICH",
        "help": "A DJ track's ID, title or file name; a JAMS beat annotation's number.",
    },
    "--duration": {
        "type": _Number(1e-3, 1e6),
        "metavar": "SECONDS",
        "help": "The song's length, for a grid that does not say where it ends.",
    },
}
_EXPORT_OPTIONS: dict[str, dict[str, Any]] = {
    "--numbering": {
        "type": _choice(NUMBERINGS),
        "help": "Label and accent by bar position (the default) or by dancers' count.",
    },
    "--offset": {
        "type": _Number(-MAX_OFFSET, MAX_OFFSET),
        "metavar": "SECONDS",
        "help": "Add this to every beat, and drop beats that are then before 0.",
    },
    "--max-error": {
        "type": _Number(*MAX_ERROR_LIMITS),
        "metavar": "SECONDS",
        "help": "How far a grid or a tempo map may be from a beat.  "
        f"[default: {DEFAULT_MAX_ERROR}, but {BAR_LINE_ERROR} for a downbeat in a DAW "
        f"and {TEMPO_MAP_ERROR} in a game]",
    },
    "--cues": {
        "type": _choice(CUES),
        "help": "A DJ's cues at the sections: memory cues (the default), hot cues too, or none.",
    },
    "--replace-grids": {
        "is_flag": True,
        "default": None,
        "help": "Replace a DJ's BPM tags, and grids that may be a person's but are not locked.",
    },
    "--replace-locked": {"is_flag": True, "default": None, "help": "Replace a DJ's locked grids."},
    "--markers": {
        "type": _choice(MARKERS),
        "metavar": "PLACES",
        "help": f"Where a timeline gets markers: {', '.join(MARKERS)}.  [default: bars]",
    },
    "--fps": {
        "callback": _checked,
        "metavar": "RATE",
        "help": "The timeline's frame rate, such as 25 or 29.97df.  [default: the video's]",
    },
    "--start-timecode": {
        "callback": _checked,
        "metavar": "HH:MM:SS:FF",
        "help": "Where the timeline starts.  [default: 01:00:00:00 for edl, else 00:00:00:00]",
    },
    "--lead-in": {
        "type": _choice(LEAD_INS),
        "help": "What a MIDI map has before the first downbeat: a tempo of its own (the default), "
        "or none, so that you cut the audio there.",
    },
    "--curves": {
        "is_flag": True,
        "default": None,
        "help": "Draw the network's beat and downbeat curves in the picture.",
    },
}


overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace files that a person made or edited. `musicality restore` brings them back.",
)


def reader_options(command: Command) -> Command:
    """Add the options of `read_beats`. The command gets them as `read_options`."""
    return _gather(command, "read_options", _READ_OPTIONS)


def export_options(command: Command) -> Command:
    """Add the options of `write_beats`, less --format. The command gets `export_options`."""
    return _gather(command, "export_options", _EXPORT_OPTIONS)


def format_option(help: str) -> Callable[[Command], Command]:
    """Add --format, which may be repeated. The command gets `formats`, with each name once."""
    return click.option(
        "-f",
        "--format",
        "formats",
        type=_choice(tuple(FORMATS)),
        multiple=True,
        callback=lambda ctx, param, names: tuple(dict.fromkeys(names)),
        metavar="NAME",
        help=f"One of {', '.join(FORMATS)}. May be repeated. {help}",
    )


def printed_format(options: dict[str, Any]) -> str:
    """The format for standard output when none is named."""
    return "counts" if options.get("numbering") == "counts" else "beats"


def print_bytes(content: bytes) -> None:
    try:
        click.echo(content, nl=False)
    except BrokenPipeError:  # Click ends quietly when the reader has gone.
        raise
    except OSError as error:
        # Python flushes once more as it exits, and would report the same error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise MusicalityError(f"standard output: cannot write: {error.strerror}") from error


def warn_of_idle_options(formats: tuple[str, ...], options: dict[str, Any], to_files: bool) -> None:
    """Say so if an export option changes none of the formats."""
    specs = [FORMATS[name] for name in formats]
    if to_files:
        specs += [FORMATS[sidecar] for spec in specs for sidecar in spec.sidecars]
    obeyed = {option for spec in specs for option in spec.takes}
    if options.get("numbering") != "counts" or any(spec.carries_counts for spec in specs):
        obeyed.add("numbering")
    for option in sorted(options.keys() - obeyed - {"offset"}):
        warn(f"--{option.replace('_', '-')} has no effect on {' or '.join(formats)}")


def _gather(command: Command, argument: str, options: dict[str, dict[str, Any]]) -> Command:
    names = [flag.removeprefix("--").replace("-", "_") for flag in options]

    @functools.wraps(command)
    def gathered(*args: Any, **kwargs: Any) -> Any:
        values = {name.removeprefix("input_"): kwargs.pop(name) for name in names}
        given = {name: value for name, value in values.items() if value is not None}
        return command(*args, **kwargs, **{argument: given})

    for flag, settings in reversed(options.items()):
        click.option(flag, **settings)(gathered)
    return gathered


def _meters(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[0-9]{1,3}([,; ]+[0-9]{1,3})*", text.strip(",; ")):
        raise click.BadParameter(f"'{text}' must be a list of bar lengths, such as 3,4")
    meters = tuple(map(int, re.findall("[0-9]+", text)))
    try:
        for meter in meters:
            check_meter(meter)
    except InvalidValueError as error:
        raise click.BadParameter(str(error)) from error
    return meters


def _times(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[float]:
    """Seconds, or minutes and seconds as a player shows them."""
    times = []
    for text in texts:
        if not re.fullmatch(r"([0-9]+:){0,2}([0-9]+\.?[0-9]*|\.[0-9]+)", text.strip()):
            raise click.BadParameter(f"'{text}' must be one time, such as 83.5 or 1:23.5")
        parts = reversed(text.split(":"))
        times.append(sum(float(part) * 60**place for place, part in enumerate(parts)))
    return times


def _timed_tempi(
    ctx: click.Context, param: click.Parameter, pairs: tuple[tuple[str, float], ...]
) -> list[tuple[float, float]]:
    return [(_times(ctx, param, (text,))[0], bpm) for text, bpm in pairs]


def _sections(ctx: click.Context, param: click.Parameter, path: Path | None) -> tuple[Section, ...]:
    sections = read_sections(path) if path else ()
    if path and not sections:
        raise MusicalityError(f"{path}: has no sections")
    return sections


meters_option = click.option(
    "--meters", callback=_meters, metavar="LIST", help="Bar lengths to allow: 3,4."
)
_BPM: dict[str, Any] = {"type": float, "metavar": "BPM"}
_TIMES: dict[str, Any] = {"multiple": True, "callback": _times, "metavar": "TIME"}
_OPTIONS = (
    click.option("--bpm", **_BPM, help="The tempo, to within 10%."),
    click.option("--exact-bpm", **_BPM, help="The beats are an even grid at just this tempo."),
    click.option("--min-bpm", **_BPM, help="The slowest tempo to consider."),
    click.option("--max-bpm", **_BPM, help="The fastest tempo to consider."),
    click.option("--meter", type=int, metavar="N", help="Every bar has N beats."),
    meters_option,
    click.option("--steady", is_flag=True, help="One tempo throughout: give an even grid."),
    click.option("--loop", is_flag=True, help="The file is a loop: whole bars, from a 1."),
    click.option(
        "--piece-bpm",
        "piece_bpms",
        type=(str, float),
        multiple=True,
        callback=_timed_tempi,
        metavar="TIME BPM",
        help="In an album or a mix, the tempo of the song at this time. May be repeated.",
    ),
    click.option("--beat", "beats", **_TIMES, help="A beat falls here. May be repeated."),
    click.option(
        "--downbeat",
        "downbeats",
        **_TIMES,
        help="The beat nearest 83.5 or 1:23.5, say, is a 1 of the bar. May be repeated.",
    ),
    click.option(
        "--count-one", "count_ones", **_TIMES, help="The same for a 1 of the dancer's count."
    ),
    click.option(
        "--sections",
        type=click.Path(path_type=Path),
        callback=_sections,
        metavar="FILE",
        help="The song's sections, as Audacity's region labels. Each starts on count 1.",
    ),
)


def hint_options(command: Command) -> Command:
    """Add a flag for each field of `Hints`, and --meters. The command gets `hints` and `meters`."""

    @functools.wraps(command)
    def with_hints(*args: Any, **kwargs: Any) -> Any:
        try:
            hints = Hints(**{f.name: kwargs.pop(f.name) for f in fields(Hints) if f.name in kwargs})
        except InvalidValueError as error:
            raise click.UsageError(str(error)) from error
        return command(*args, **kwargs, hints=hints)

    # `straighten` has a --bpm of its own, for the tempo of its result.
    has_bpm = "target_bpm" in inspect.signature(command).parameters
    for option in reversed(_OPTIONS[has_bpm:]):
        option(with_hints)
    return with_hints


def check_outputs(outputs: list[Path], inputs: list[Path], overwrite: bool) -> None:
    from musicality.audio.encoding import WRITTEN_SUFFIXES

    for number, output in enumerate(outputs):
        if output.suffix.lower() not in WRITTEN_SUFFIXES:
            raise click.UsageError(f"{output}: audio is written as {', '.join(WRITTEN_SUFFIXES)}")
        if any(same_file(output, song) for song in inputs):
            raise click.UsageError(f"{output} is also an input; give the output another name")
        if output.resolve() in [other.resolve() for other in outputs[:number]]:
            raise click.UsageError(f"{output} is given as the output twice")
    check_replaceable(outputs, overwrite=overwrite)


def rhythm_of(
    song: Path,
    beats_file: Path | None,
    model: str | None,
    hints: Hints,
    meters: tuple[int, ...] | None,
    piece: int | None = None,
) -> Rhythm:
    from musicality import read_beats
    from musicality.audio import length_of
    from musicality.batch.job import tracker_for
    from musicality.rhythm.record import as_bars_and_counts, with_beats

    if beats_file and (model or meters or hints != Hints()):
        raise click.UsageError("--beats is not tracked, so it takes no hints and no model")
    if beats_file:
        rhythm = as_bars_and_counts(read_beats(beats_file))
        rhythm = with_beats(rhythm, (rhythm.beats >= 0) & (rhythm.beats <= length_of(song)))
    else:
        rhythm = tracker_for(model, meters)(song, hints=hints)
    if len(rhythm.beats) < 2:
        advice = "has fewer than two beats within the song" if beats_file else "no beat was found"
        raise MusicalityError(f"{beats_file or song}: {advice}")
    if piece and piece > len(pieces := rhythm.split()):
        raise MusicalityError(f"{beats_file or song}: has no piece {piece}, only {len(pieces)}")
    return pieces[piece - 1] if piece else rhythm
