"""`musicality demo`"""

from pathlib import Path

import click

from musicality.audio import write_audio
from musicality.demo import groove
from musicality.errors import MusicalityError
from musicality.formats import format_rhythm
from musicality.tracker import track

_BPM, _SAMPLE_RATE = 112, 44_100


@click.command()
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), default="demo.wav")
def demo(path: Path) -> None:
    """Write a short generated song to PATH (demo.wav), and track it."""
    samples, _ = groove(_BPM, sample_rate=_SAMPLE_RATE)
    if path.exists():
        click.echo(f"{path} is already there, so it is tracked as it is.", err=True)
    else:
        write_audio(path, [(samples[None], _SAMPLE_RATE)])
        click.echo(f"Wrote {path}: eight bars of 4 at {_BPM} BPM.", err=True)
    rhythm = track(path)
    if rhythm.tempo is None:
        raise MusicalityError(f"{path}: has no beat")
    click.echo(format_rhythm(rhythm, "beats"), nl=False)
    click.echo(f"Found {len(rhythm.beats)} beats at {rhythm.tempo:.2f} BPM.", err=True)
