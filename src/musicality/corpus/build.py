"""Rendering a dataset on a pool of processes."""

import re
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE, write_audio
from musicality.corpus import midi
from musicality.corpus.accompaniment import make_accompaniment, with_fitting_groove
from musicality.corpus.arrange import excerpt, rearrange
from musicality.corpus.beatless import make_beatless
from musicality.corpus.dsp import loudness
from musicality.corpus.instruments import Orchestra
from musicality.corpus.jazz import read_solo, with_combo
from musicality.corpus.midi import read_score
from musicality.corpus.mix import faded_out, mix
from musicality.corpus.notation import read_passage, rescored
from musicality.corpus.performance import STYLES, perform
from musicality.corpus.score import Random, Score, log_uniform
from musicality.corpus.sketches import SKETCHES
from musicality.datasets import save_annotation
from musicality.errors import MusicalityError
from musicality.rhythm import Rhythm
from musicality.rhythm.record import with_beats

_WHOLE_SKETCH_SECONDS = 120
_FADE_OUT_CHANCE, _BEATLESS_CHANCE, _MMA_CHANCE = 0.06, 0.1, 0.3
_SOLO_SUFFIX = ".tsv"


@dataclass(frozen=True)
class Recipe:
    folder: Path
    soundfonts: tuple[Path, ...] = ()
    drum_samples: Path | None = None
    drummers: Path | None = None
    phrases: Path | None = None
    mma_library: Path = Path("/usr/share/mma/lib")
    seconds: float = 30
    """0 renders each MIDI file whole and keeps its form."""
    seed: int = 0
    style: str = "varied"
    suffix: str = ".wav"
    voices: Path | None = None
    instruments: Path | None = None


@dataclass(frozen=True)
class Job:
    id: str
    source: Path | str
    """A MIDI file, a solo's table of beats, or the kind of piece to generate."""
    artist: str
    song: str


def midi_jobs(folder: Path, count: int | None = None) -> list[Job]:
    """`count` tracks spread evenly over the files; by default, one of each.

    A file's sub-folder is its artist, so that a split can keep an artist's songs together.
    A folder with no MIDI may hold the Weimar Jazz Database, whose names start with the soloist.
    """
    paths = _midi_files(folder) or sorted(folder.glob(f"beats/*{_SOLO_SUFFIX}"))
    count = count or len(paths)
    jobs = []
    for take, done in enumerate(range(0, count if paths else 0, len(paths) or 1)):
        wanted = min(count - done, len(paths))
        for path in (paths[index * len(paths) // wanted] for index in range(wanted)):
            relative = path.relative_to(folder)
            song = relative.with_suffix("").as_posix()
            name = re.sub(r"\W+", "_", song).strip("_")[:60]
            checksum = zlib.crc32(relative.as_posix().encode())
            artist = path.stem.split("_")[0] if path.suffix == _SOLO_SUFFIX else song.split("/")[0]
            jobs.append(Job(f"{name}_{checksum:08x}_{take}", path, artist, song))
    return jobs


def generated_jobs(kind: str, count: int) -> list[Job]:
    return [Job(name, kind, name, name) for name in (f"{kind}_{i:05}" for i in range(count))]


def render(recipe: Recipe, jobs: Sequence[Job], workers: int = 1) -> Iterator[str | None]:
    """Yield, for each job, why it was skipped or `None`. Finished tracks are not made again."""
    orchestra_of(recipe)  # A bad soundfont stops the run here, not once for each track.
    if workers == 1:
        yield from map(partial(_run, recipe), jobs)
    else:
        with ProcessPoolExecutor(workers) as pool:
            yield from pool.map(partial(_run, recipe), jobs)


def _run(recipe: Recipe, job: Job) -> str | None:
    audio = recipe.folder / "tracks" / f"{job.id}{recipe.suffix}"
    if audio.exists():
        return None
    random = np.random.default_rng([recipe.seed, zlib.crc32(job.id.encode())])
    try:
        samples, rhythm = make_track(random, recipe, job)
    except MusicalityError as error:
        return str(error)
    meta = {"artist": job.artist, "song": job.song, "state": "rendered"}
    save_annotation(recipe.folder, job.id, rhythm, meta)
    write_audio(audio, [(samples[None], SAMPLE_RATE)])
    return None


def make_track(random: Random, recipe: Recipe, job: Job) -> tuple[Floats, Rhythm]:
    """The samples and their labels."""
    seconds, style = recipe.seconds or _WHOLE_SKETCH_SECONDS, STYLES[recipe.style]
    if job.source == "beatless":
        return make_beatless(random, seconds, orchestra_of(recipe)), Rhythm()
    performance = perform(random, compose(random, recipe, job), style)
    samples, rhythm = mix(random, performance, orchestra_of(recipe), style), performance.rhythm
    if not recipe.seconds or not len(rhythm.beats):
        return samples, rhythm
    if random.random() < _FADE_OUT_CHANCE:
        samples = faded_out(random, samples, rhythm.beats[-1] + 0.3)
    if random.random() < _BEATLESS_CHANCE:
        other = make_beatless(random, random.uniform(5, 14), orchestra_of(recipe))
        other *= min(1, log_uniform(random, 0.1, 1.5) * loudness(samples) / loudness(other))
        if random.random() < 0.5:
            return np.append(samples, other), rhythm
        return np.append(other, samples), _delayed(rhythm, len(other) / SAMPLE_RATE)
    # An excerpt of a record starts anywhere in a beat, while earlier notes still ring.
    cut = round(random.uniform(0, rhythm.beats[-1] / 12) * SAMPLE_RATE) * (random.random() < 0.6)
    return samples[cut:], _delayed(rhythm, -cut / SAMPLE_RATE)


def _delayed(rhythm: Rhythm, seconds: float) -> Rhythm:
    sections = [
        replace(section, start=max(0, section.start + seconds), end=section.end + seconds)
        for section in rhythm.sections
        if section.end + seconds > 0
    ]
    rhythm = with_beats(rhythm, rhythm.beats + seconds >= 0)
    return rhythm.replace(beats=rhythm.beats + seconds, sections=sections)


def compose(random: Random, recipe: Recipe, job: Job) -> Score:
    """The notes and labels of one track."""
    seconds, style = recipe.seconds or _WHOLE_SKETCH_SECONDS, STYLES[recipe.style]
    is_written = False
    if job.source == "accompaniment":
        score = make_accompaniment(random, seconds, recipe.mma_library)
    elif isinstance(job.source, str):
        score = SKETCHES[job.source](random, seconds)
    elif job.source.suffix == _SOLO_SUFFIX:
        sheet, library = read_solo(random, job.source, 1.2 * seconds), recipe.mma_library
        by_mma = library.is_dir() and random.random() < _MMA_CHANCE
        score = with_fitting_groove(random, sheet, library) if by_mma else with_combo(random, sheet)
    elif is_written := style.is_written:
        score = read_passage(random, job.source)
    else:
        score = _from_midi(recipe, job.source)
    if isinstance(job.source, Path) and (not 38 <= score.bpm <= 330 or len(score.durations) < 8):
        raise MusicalityError(f"{job.source}: under 8 beats long, or outside 38 to 330 BPM")
    if recipe.seconds or isinstance(job.source, str):
        score = excerpt(random, score, seconds)
    if is_written:
        score = rescored(random, score)
    elif isinstance(job.source, Path) and not score.is_played:
        score = midi.with_checked_bars(score)
    if recipe.seconds and score.parts and not is_written:
        score = rearrange(random, score, drummers(recipe.drummers), style)
    if not score.parts:
        raise MusicalityError(f"{job.source}: the excerpt has no notes")
    return score


def _from_midi(recipe: Recipe, path: Path) -> Score:
    if path.with_name(midi.POP909_BEAT_FILE).exists():
        return midi.read_pop909(path, recipe.phrases)
    return midi.with_inferred_phrases(midi.at_tapped_level(read_score(path)))


def orchestra_of(recipe: Recipe) -> Orchestra:
    return _orchestra(recipe.soundfonts, recipe.drum_samples, recipe.voices, recipe.instruments)


_orchestra = cache(Orchestra)


@cache
def drummers(folder: Path | None) -> list[Score]:
    scores = (read_score(path) for path in (_midi_files(folder) if folder else ()))
    return [score for score in scores if len(score.durations) >= 32 and len(score.drums)]


def _midi_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".mid", ".midi"))
