"""`musicality data render`"""

import shutil
import sys
from pathlib import Path

import click

from musicality.corpus.sketches import SKETCHES
from musicality.corpus.style import STYLES
from musicality.errors import MusicalityError, require_extra

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_KINDS = ("accompaniment", *SKETCHES, "beatless")
_CHECKED_TRACKS = 30


@click.command()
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
@click.option("--drummers", type=_FOLDER, help="MIDI drum performances, to put under other songs.")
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
    drummers: Path | None,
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

    SOURCE is a folder of MIDI files, or a kind of piece to generate: accompaniment, groove,
    machine, swing, chamber, sketch (any of those four), symphonic, odd, shuffle, club, latin or
    beatless.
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
    from musicality.corpus.alignment import onset_lag
    from musicality.datasets import open_dataset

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
    tracks = open_dataset(dataset).tracks
    if (lag := onset_lag(tracks[:: -(-len(tracks) // _CHECKED_TRACKS)])) is not None:
        click.echo(f"In a sample, onsets come {1000 * lag:+.0f} ms from the labels.")
    if skipped:
        raise SystemExit(1)
