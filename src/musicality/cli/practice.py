"""`musicality practice`"""

import re
from pathlib import Path
from typing import Any

import click

from musicality.audio.sound import Sound
from musicality.cli.options import (
    Share,
    beats_option,
    check_outputs,
    hint_options,
    model_option,
    overwrite_option,
    piece_option,
    rhythm_of,
)
from musicality.errors import MusicalityError
from musicality.files import replacing
from musicality.playback import practice as drills

_FILE_OR_FOLDER = click.Path(readable=False, path_type=Path)
_SUFFIX = ".practice.mp3"


def _counts(ctx: click.Context, param: click.Parameter, text: str) -> tuple[int, ...]:
    if named := drills.PATTERNS.get(text.strip().lower()):
        return named
    counts = tuple(map(int, re.findall("[0-9]{1,3}", text)))
    if not re.fullmatch(r"[0-9,; ]+", text) or not 0 < min(counts, default=0) <= max(counts) <= 16:
        raise click.BadParameter(f"must be {', '.join(drills.PATTERNS)}, or counts such as 1,3,5")
    return counts


@click.command(short_help="Write a practice track: slower, and counted aloud.")
@click.argument("song", type=_FILE_OR_FOLDER)
@click.argument("output", type=_FILE_OR_FOLDER, required=False)
@click.option("--speed", default="1", type=Share(0.25, 2), metavar="N", help="Such as 0.8 or 80%.")
@click.option(
    "--cue",
    type=click.Choice(drills.CUES),
    default="voice",
    show_default=True,
    help="On each count.",
)
@click.option(
    "--pattern",
    "counts",
    default="every",
    show_default=True,
    callback=_counts,
    help="The counts to cue: every, salsa (1 2 3, 5 6 7), one, or a list such as 1,3,5.",
)
@click.option("--count-in/--no-count-in", default=True, help='"5, 6, 7, 8" before each repeat.')
@click.option(
    "--section", metavar="NAME", help="Only this: chorus, B, B2 for the second B, or a number."
)
@click.option("--eights", metavar="RANGE", help="Only these rows of the count sheet: 5-8.")
@click.option(
    "--repeat",
    "repeats",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Play it N times.",
)
@piece_option
@overwrite_option
@beats_option
@model_option
@hint_options
def practice(
    song: Path,
    output: Path | None,
    section: str | None,
    eights: str | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Write a practice track: counted aloud, counted in, and slower at the same pitch.

    OUTPUT is a WAV, FLAC or MP3 file, by default NAME.practice.mp3 in this folder. If SONG is a
    folder, OUTPUT is one too, by default `practice`, and each song gets a track in it.
    """
    if section and eights:
        raise click.UsageError("give --section or --eights, not both")
    beats_file = options.pop("beats_file")
    tracking = [options.pop(name) for name in ("model", "hints", "meters", "piece")]
    piece = tracking[-1]
    drill = drills.Drill(**options)

    def write(song: Path, output: Path) -> None:
        check_outputs([output], [song], overwrite)
        rhythm = rhythm_of(song, beats_file, *tracking)
        if not rhythm.counts.any():
            advice = "put its .counts file beside it, or leave out --beats"
            advice = advice if beats_file else "give --count-one"
            raise MusicalityError(f"{beats_file or song}: has no counts; {advice}")
        try:
            part = slice(None) if piece else None
            part = drills.section_beats(rhythm, section) if section else part
            part = drills.eights_beats(rhythm, eights) if eights else part
        except MusicalityError as error:
            raise MusicalityError(f"{song}: {error}") from error
        with replacing(output, overwrite=overwrite) as scratch:
            drills.write_practice_track(scratch, Sound.read(song), rhythm, drill, part)
        click.echo(f"Wrote {output}, at {drill.speed * (rhythm.tempo or 0):.0f} BPM.", err=True)

    if not song.is_dir():
        return write(song, output or Path(f"{song.stem}{_SUFFIX}"))
    if beats_file:
        raise click.UsageError("--beats is for one song, not a folder")
    from musicality.batch.inputs import assign_stems, find_inputs

    found, unreadable = find_inputs([song])
    failures = [failure.error for failure in unreadable]
    songs = [each for each in found if not each.path.name.endswith(_SUFFIX)]
    for each, stem in assign_stems(songs, {}).items():
        try:
            write(each.path, (output or Path("practice")) / f"{stem}{_SUFFIX}")
        except MusicalityError as error:
            failures.append(str(error))
    if failures:
        raise MusicalityError("\n".join(map(str, failures)))
