"""`musicality slice`"""

from pathlib import Path
from typing import Any

import click

from musicality.audio import write_audio
from musicality.cli.hint_options import hint_options
from musicality.cli.song_options import AUDIO, beats_option, model_option, rhythm_of
from musicality.errors import MusicalityError
from musicality.playback.loops import loops
from musicality.playback.sound import Sound


@click.command()
@click.argument("song", type=AUDIO)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="Write the loops here.",
)
@click.option("--bars", type=click.IntRange(1), default=4, show_default=True, help="In each loop.")
@beats_option
@model_option
@hint_options
def slice(song: Path, output: Path, bars: int, **options: Any) -> None:
    """Cut a song into WAV loops of whole bars, exact to the sample."""
    rhythm, sound, written = rhythm_of(song, **options), Sound.read(song), 0
    for first, samples in loops(sound, rhythm, bars):
        name = f"{song.stem} bars {first:03}-{first + bars - 1:03}.wav"
        write_audio(output / name, [(samples, sound.rate)], bits=24)
        click.echo(output / name)
        written += 1
    if not written:
        cause = f"has no {bars} whole bars in a row" if rhythm.meter else "has no bar positions"
        raise MusicalityError(f"{options['beats_file'] or song}: {cause}")
