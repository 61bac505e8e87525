"""`musicality straighten` and `musicality slice`."""

import math
import re
from pathlib import Path
from typing import Any

import click

from musicality.audio import length_of, write_audio
from musicality.audio.sound import Sound, safe_gain
from musicality.cli.options import (
    AUDIO,
    Share,
    beats_option,
    check_outputs,
    hint_options,
    model_option,
    overwrite_option,
    piece_option,
    rhythm_of,
)
from musicality.errors import MusicalityError, warn
from musicality.files import check_replaceable, owner_of, replacing_set
from musicality.formats import format_rhythm
from musicality.playback.loops import cut_loops
from musicality.playback.straightening import plan_straightening, straightened
from musicality.rhythm.segments import TEMPO_MAP_ERROR
from musicality.rhythm.tempo import BPM_LIMITS

_OTHER_LEVEL = 1.6  # A ratio of tempi.


@click.command()
@click.argument("take", type=AUDIO)
@click.argument("output", type=AUDIO)
@click.option(
    "--bpm",
    "target_bpm",
    type=float,
    metavar="BPM",
    help="The main tempo of the result.  [default: the take's, rounded]",
)
@click.option(
    "--strength",
    type=Share(0, 1),
    default="100%",
    show_default=True,
    help="How far each beat is pulled onto the grid. Drift goes even at 0, so the bars still fit.",
)
@click.option(
    "--by",
    type=click.Choice(("beats", "bars"), case_sensitive=False),
    default="beats",
    show_default=True,
    help="What goes onto the grid. By bars, the timing within each bar stays as it was played.",
)
@click.option("--one-tempo", is_flag=True, help="Flatten even a true change of tempo.")
@click.option(
    "--stem",
    "stems",
    type=(AUDIO, AUDIO),
    multiple=True,
    metavar="IN OUT",
    help="Another file that starts with the take, to warp in the same way. May be repeated.",
)
@overwrite_option
@beats_option
@model_option
@hint_options
def straighten(
    take: Path,
    output: Path,
    target_bpm: float | None,
    strength: float,
    by: str,
    one_tempo: bool,
    stems: tuple[tuple[Path, Path], ...],
    overwrite: bool,
    **options: Any,
) -> None:
    """Warp a played take onto an even grid, at the same pitch.

    If the meter or the tempo truly changes, a MIDI tempo map is written beside OUTPUT, as
    NAME.tempo.mid.
    """
    low, high = BPM_LIMITS
    if target_bpm is not None and not low <= target_bpm <= high:
        raise click.UsageError(f"--bpm must be from {low:g} to {high:g}")
    songs, outputs = map(list, zip((take, output), *stems, strict=True))
    check_outputs(outputs, songs, overwrite)
    for stem in songs[1:]:
        length_of(stem)  # A missing stem shows before the wait for tracking.
    rhythm = rhythm_of(take, **options)
    tempo = rhythm.tempo or low
    bpm = target_bpm or max(low, round(tempo))
    if max(bpm / tempo, tempo / bpm) > _OTHER_LEVEL:
        warn(f"{take}: tracked at {tempo:.0f} BPM; if that is wrong, give --min-bpm or --max-bpm")
    if by == "bars" and not rhythm.meter:
        raise MusicalityError(f"{options['beats_file'] or take}: has no bar positions")
    plan = plan_straightening(
        rhythm, bpm, strength=strength, by_bars=by == "bars", one_tempo=one_tempo
    )
    if plan.strained_at is not None and not one_tempo:
        warn(
            f"{take}: from {plan.strained_at:.0f} s it strays far from its tempo, so it will sound "
            "hurried or slowed there; to keep that, make a tempo map with 'musicality convert'"
        )
    # NAME.mid may be the song's own MIDI, or the map of the take as it was played.
    tempo_map = output.with_suffix(".tempo.mid")
    has_changes = plan.changes_meter or len({*plan.bpms}) > 1
    # The map of an earlier run is written again, or it would no longer fit.
    if has_map := has_changes or (tempo_map.is_file() and owner_of(tempo_map) == "us"):
        check_replaceable([tempo_map], overwrite=overwrite)
    sounds = straightened([Sound.read(song) for song in songs], plan)
    # One gain for all, so that the stems keep their balance.
    gain = min(safe_gain(sound.peak, path) for sound, path in zip(sounds, outputs, strict=True))
    with replacing_set(overwrite=overwrite) as stage:  # Stems are of use only with their take.
        for sound, path in zip(sounds, outputs, strict=True):
            write_audio(stage(path), sound.blocks(gain=gain), bits=sound.bits)
        if has_map:
            content = format_rhythm(plan.grid, "midi", title=output.stem, max_error=TEMPO_MAP_ERROR)
            stage(tempo_map).write_bytes(content)
    tempi = " and ".join(f"{each:g}" for each in dict.fromkeys(plan.bpms))
    level = f", {-20 * math.log10(gain):.1f} dB down so as not to clip" if gain < 1 else ""
    for path in outputs:
        click.echo(f"Wrote {path}, at {tempi} BPM (played at {tempo:.1f}){level}.", err=True)
    if has_map:
        cause = "; the meter or the tempo changes, so import it too" if has_changes else ""
        click.echo(f"Wrote {tempo_map}{cause}.", err=True)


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
@piece_option
@overwrite_option
@beats_option
@model_option
@hint_options
def slice(song: Path, output: Path, bars: int, overwrite: bool, **options: Any) -> None:
    """Cut a song into WAV loops of whole bars, exact to the sample.

    They replace all the loops of that name from an earlier run.
    """
    loop_name = re.compile(rf"{re.escape(song.stem)} bars [0-9]{{3,}}-[0-9]{{3,}}\.wav")
    earlier = sorted(path for path in output.glob("*.wav") if loop_name.fullmatch(path.name))
    check_replaceable(earlier, overwrite=overwrite)
    rhythm, sound, written = rhythm_of(song, **options), Sound.read(song), []
    with replacing_set(earlier, overwrite=overwrite) as stage:
        for first, blocks in cut_loops(sound, rhythm, bars):
            written.append(output / f"{song.stem} bars {first:03}-{first + bars - 1:03}.wav")
            write_audio(stage(written[-1]), blocks, bits=sound.unclipped_bits)
        if not written:
            cause = f"has no {bars} whole bars in a row" if rhythm.meter else "has no bar positions"
            raise MusicalityError(f"{options['beats_file'] or song}: {cause}")
    for path in written:
        click.echo(path)
