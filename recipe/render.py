"""Renders fresh examples for train.py, which takes them up as they appear.

    python render.py MIDI_FOLDER SOUNDS [--packs N] [--jobs N]

SOUNDS holds soundfonts, and the folders drums, instruments and speech. A pack is a few tracks of
one source, as spectrograms and labels, with their readings for the beat-level network. No audio
is kept. A second run makes only the packs that are missing.
"""

import argparse
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from mixture import RECORDED, SOURCES, Source, files_of

from musicality import MusicalityError, Rhythm
from musicality.audio import read_mono
from musicality.corpus import build
from musicality.corpus.arrange import (
    excerpt,
    rearrange,
    with_changing_meter,
    with_irregular_bars,
)
from musicality.corpus.midi import section_change
from musicality.corpus.mix import mix
from musicality.corpus.performance import STYLES, perform
from musicality.corpus.score import Random, Score
from musicality.datasets import open_dataset
from musicality.network.chroma import Chromagram
from musicality.network.features import log_mel, register_levels
from musicality.training.beat_examples import UNKNOWN, Shard, readings

PACKS = Path("packs")
PACK_TRACKS = {"clips": 12, "songs": 4}
READINGS = {"clips": (2, 3), "songs": (3, 6)}  # Of the whole track, and of excerpts.
CLIP_SECONDS, LONGEST_SONG_SECONDS = 36, 190
SONG_PACKS = 0.4  # For each pack of clips.
IRREGULAR, CHANGING = 0.3, 0.08  # Of played songs; the first as in TapCorrect.
VALIDATION_PACKS = {
    **{"lieder": 6, "quartets": 5, "symphonies": 3, "solos": 8},
    **{"band": 3, "live": 4, "loud": 3, "pop909": 2, "club": 2},
}
FORMS = ("band", "live", "pop909")  # Whole songs of these are held out too.

Order = tuple[str, str, str, int]
"""The part of the data; "clips" or "songs"; the source's name; and the pack's number."""
Track = tuple[np.ndarray, Rhythm, np.ndarray | None]
"""Samples, their labels, and for a song whether each beat's bar opens a section."""


def jobs(random: Random, midi: Path, source: Source, part: str) -> Iterator[build.Job]:
    """Endless draws. A quartet's file holds four movements, so scores are drawn by their size."""
    if not (midi / source.material).is_dir():
        files = build.generated_jobs(source.material, 1)
    else:
        files = files_of(midi, source.material, part)
    files = [job for job in files if not source.takes or source.takes(job.source)]
    by_size = source.style == "classical"
    sizes = np.array([job.source.stat().st_size if by_size else 1 for job in files]) ** 0.7
    while True:
        yield files[random.choice(len(files), p=sizes / sizes.sum())]


def clips(random: Random, order: Order) -> Iterator[Track]:
    part, _, name, number = order
    source = SOURCES[name]
    if source.style == RECORDED:
        for track in open_dataset(source.material).tracks[number * PACK_TRACKS["clips"] :]:
            yield read_mono(track.audio), track.read(), None
        return
    for job in jobs(random, options.midi, source, part):
        with suppress(MusicalityError):
            yield *build.make_track(random, replace(recipe, style=source.style), job), None


def songs(random: Random, order: Order) -> Iterator[Track]:
    source = SOURCES[order[2]]
    style, whole = STYLES[source.style], replace(recipe, style=source.style, seconds=0)
    for job in jobs(random, options.midi, source, order[0]):
        with suppress(MusicalityError):
            score = excerpt(random, build.compose(random, whole, job), LONGEST_SONG_SECONDS)
            if not style.is_written and score.parts:
                score = rearrange(random, score, build.drummers(recipe.drummers), style)
                if random.random() < CHANGING:
                    score = with_changing_meter(random, score)
                if not (score.synthetic or score.is_played) and random.random() < IRREGULAR:
                    score = with_irregular_bars(random, score, random.integers(1, 6))
            if score.parts:
                played = perform(random, score, style)
                samples = mix(random, played, build.orchestra_of(recipe), style)
                yield samples, played.rhythm, opens_section(score)[played.audible]


def opens_section(score: Score) -> np.ndarray:
    """For each beat, whether its bar opens a section."""
    if score.letters is not None or score.is_played:
        return np.where(score.phrase_bars >= 0, score.phrase_bars == 0, UNKNOWN)
    # With no form given, a bar where parts enter does, and the second of a pair of bars does not.
    bars = np.flatnonzero(score.positions == 1)
    if len(bars) < 16:
        return np.full(len(score.positions), UNKNOWN)
    change = section_change(score, bars.astype(float))[np.cumsum(score.positions == 1) - 1]
    opens = (change >= 1.9) & (score.phrase_bars == 0)
    return np.select([opens, score.phrase_bars == 1], [1, 0], UNKNOWN)


def make_pack(order: Order) -> None:
    """The readings are written last, and so mark a whole pack."""
    part, kind, name, number = order
    if (path := PACKS / part / kind / name / f"{number}.npz").exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng([options.seed, zlib.crc32(repr(order).encode())])
    spectrograms, labels, heard = [], [], []
    tracks = (clips if kind == "clips" else songs)(random, order)
    for samples, rhythm, opens in islice(tracks, PACK_TRACKS[kind]):
        chromagram = Chromagram()
        spectrograms.append(frames := log_mel(chromagram.passing([samples])))
        labels.append({"frames": len(frames), "rhythm": rhythm.to_dict()})
        sound = register_levels(frames), chromagram.finish(len(frames))
        opens = np.full(len(rhythm.beats), UNKNOWN) if opens is None else opens
        heard += readings(random, sound, rhythm, opens, *READINGS[kind])
    np.save(path.with_suffix(".npy"), np.concatenate(spectrograms, dtype=np.float16))
    path.with_suffix(".json").write_text(json.dumps(labels))
    Shard.of(heard).save(path)


def orders(packs: int) -> list[Order]:
    """Validation and recordings come first. The sources then keep their shares all the way."""
    first: list[Order] = []
    for name, count in VALIDATION_PACKS.items():
        first += [("validation", "clips", name, n) for n in range(count)]
        first += [("validation", "songs", name, n) for n in range(count * (name in FORMS))]
    due: dict[Order, float] = {}
    for name, source in SOURCES.items():
        shares = {"clips": source.clips, "songs": SONG_PACKS * source.songs}
        if source.style == RECORDED:
            count = -(-len(open_dataset(source.material).tracks) // PACK_TRACKS["clips"])
            due |= {("train", "clips", name, n): n / count / 10 for n in range(count)}
            continue
        for kind, share in shares.items():
            due |= {("train", kind, name, n): n / share for n in range(packs if share else 0)}
    return first + sorted(due, key=due.get)[:packs]


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("midi", type=Path)
parser.add_argument("sounds", type=Path)
parser.add_argument("--packs", type=int, default=2000)
parser.add_argument("--jobs", type=int, default=2)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--mma-library", type=Path, default=build.Recipe.mma_library)
options = parser.parse_args()
recipe = build.Recipe(
    PACKS,
    tuple(sorted(options.sounds.glob("*.sf[23]"))),
    options.sounds / "drums",
    options.midi / "groove",
    options.midi / "pop909_phrases",
    options.mma_library,
    CLIP_SECONDS,
    voices=options.sounds / "speech",
    instruments=options.sounds / "instruments",
)

if __name__ == "__main__":
    build.orchestra_of(recipe)  # The workers inherit the decoded soundfonts.
    with get_context("fork").Pool(options.jobs) as pool:
        for _ in pool.imap_unordered(make_pack, orders(options.packs)):
            pass
