"""Rendering a dataset on a pool of processes, and checking that its labels sit on its onsets."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.audio import SAMPLE_RATE, read_mono, write_audio
from musicality.corpus import midi
from musicality.corpus.accompaniment import make_accompaniment
from musicality.corpus.arrange import excerpt, rearrange
from musicality.corpus.beatless import make_beatless
from musicality.corpus.dsp import envelope, loudness
from musicality.corpus.instruments import Orchestra
from musicality.corpus.midi import read_score
from musicality.corpus.mix import faded_out, mix
from musicality.corpus.performance import STYLES, perform
from musicality.corpus.score import Random, Score, log_uniform
from musicality.corpus.sketches import SKETCHES
from musicality.datasets import Track, save_annotation
from musicality.errors import MusicalityError
from musicality.rhythm import Rhythm

_WHOLE_SKETCH_SECONDS = 120
_FADE_OUT_CHANCE, _BEATLESS_LEAD_CHANCE = 0.06, 0.06

_HOP = 44
_REACH = 50  # Hops of 2 ms on either side of a beat.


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


@dataclass(frozen=True)
class Job:
    id: str
    source: Path | str
    """A MIDI file, or the kind of piece to generate."""
    artist: str
    song: str


def midi_jobs(folder: Path, count: int | None = None) -> list[Job]:
    """`count` tracks spread evenly over the files; by default, one of each.

    A file's sub-folder is its artist, so that a split can keep an artist's songs together.
    """
    paths = _midi_files(folder)
    count = count or len(paths)
    jobs = []
    for take, done in enumerate(range(0, count if paths else 0, len(paths) or 1)):
        wanted = min(count - done, len(paths))
        for path in (paths[index * len(paths) // wanted] for index in range(wanted)):
            relative = path.relative_to(folder)
            song = relative.with_suffix("").as_posix()
            name = re.sub(r"\W+", "_", song).strip("_")[:60]
            checksum = zlib.crc32(relative.as_posix().encode())
            jobs.append(Job(f"{name}_{checksum:08x}_{take}", path, song.split("/")[0], song))
    return jobs


def generated_jobs(kind: str, count: int) -> list[Job]:
    return [Job(name, kind, name, name) for name in (f"{kind}_{i:05}" for i in range(count))]


def render(recipe: Recipe, jobs: Sequence[Job], workers: int = 1) -> Iterator[str | None]:
    """Yield, for each job, why it was skipped or `None`. Finished tracks are not made again."""
    _orchestra(recipe)  # A bad soundfont stops the run here, not once for each track.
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
        samples, rhythm = _make(random, recipe, job)
    except MusicalityError as error:
        return str(error)
    meta = {"artist": job.artist, "song": job.song, "state": "rendered"}
    save_annotation(recipe.folder, job.id, rhythm, meta)
    write_audio(audio, [(samples[None], SAMPLE_RATE)])
    return None


def _make(random: Random, recipe: Recipe, job: Job) -> tuple[Floats, Rhythm]:
    seconds, style = recipe.seconds or _WHOLE_SKETCH_SECONDS, STYLES[recipe.style]
    if job.source == "beatless":
        return make_beatless(random, seconds, _orchestra(recipe)), Rhythm()
    performance = perform(random, compose(random, recipe, job), style)
    samples, rhythm = mix(random, performance, _orchestra(recipe), style), performance.rhythm
    if not recipe.seconds or not len(rhythm.beats):
        return samples, rhythm
    if random.random() < _FADE_OUT_CHANCE:
        samples = faded_out(random, samples, rhythm.beats[-1] + 0.3)
    if random.random() < _BEATLESS_LEAD_CHANCE:
        lead = make_beatless(random, random.uniform(5, 14), _orchestra(recipe))
        lead *= min(1, log_uniform(random, 0.05, 1) * loudness(samples) / loudness(lead))
        samples, rhythm = np.concatenate([lead, samples]), _delayed(rhythm, len(lead) / SAMPLE_RATE)
    return samples, rhythm


def _delayed(rhythm: Rhythm, seconds: float) -> Rhythm:
    sections = [replace(s, start=s.start + seconds, end=s.end + seconds) for s in rhythm.sections]
    return rhythm.replace(beats=rhythm.beats + seconds, sections=sections)


def compose(random: Random, recipe: Recipe, job: Job) -> Score:
    """The notes and labels of one track."""
    seconds, style = recipe.seconds or _WHOLE_SKETCH_SECONDS, STYLES[recipe.style]
    if isinstance(job.source, Path):
        score = _from_midi(random, recipe, job.source)
    elif job.source == "accompaniment":
        score = excerpt(random, make_accompaniment(random, seconds, recipe.mma_library), seconds)
    else:
        score = excerpt(random, SKETCHES[job.source](random, seconds), seconds)
    if recipe.seconds and score.parts:
        score = rearrange(random, score, drummers(recipe.drummers), style)
    if not score.parts:
        raise MusicalityError(f"{job.source}: the excerpt has no notes")
    return score


def _from_midi(random: Random, recipe: Recipe, path: Path) -> Score:
    if path.with_name(midi.POP909_BEAT_FILE).exists():
        score = midi.read_pop909(path, recipe.phrases)
    else:
        score = midi.with_inferred_phrases(midi.at_tapped_level(read_score(path)))
    if not 40 <= score.bpm <= 320 or len(score.durations) < 8:
        raise MusicalityError(f"{path}: under 8 beats long, or outside 40 to 320 BPM")
    if recipe.seconds:
        score = excerpt(random, score, recipe.seconds)
    return midi.with_checked_bars(score)


@cache
def _orchestra(recipe: Recipe) -> Orchestra:
    return Orchestra(recipe.soundfonts, recipe.drum_samples, recipe.voices)


@cache
def drummers(folder: Path | None) -> list[Score]:
    scores = (read_score(path) for path in (_midi_files(folder) if folder else ()))
    return [score for score in scores if len(score.durations) >= 32 and len(score.drums)]


def _midi_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".mid", ".midi"))


def onset_lag(tracks: Iterable[Track]) -> float | None:
    """Seconds from a label to the steepest rise in level around it: the median over tracks."""
    lags = []
    for track in tracks:
        beats = track.read().beats
        if track.audio is None or len(beats) < 8:
            continue
        level = envelope(np.diff(read_mono(track.audio)), _HOP)
        around = np.round(beats * SAMPLE_RATE / _HOP).astype(np.int64)[:, None]
        mean = level.take(around + np.arange(-_REACH - 1, _REACH + 1), mode="clip").mean(axis=0)
        lags.append((np.diff(mean).argmax() - _REACH) * _HOP / SAMPLE_RATE)
    return float(np.median(lags)) if lags else None
