"""Makes the readings that beats.toml trains the beat-level network on, in ./beat-examples.

    python beat_examples.py MIDI_FOLDER DRUM_SAMPLES SOUNDFONT...

Most are outlines of MIDI songs, which are never rendered. The rest are rendered in memory.
Each source is one shard, and a second run makes only the shards that are missing.
"""

import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from hold_out import part

from musicality import MusicalityError
from musicality.corpus import build
from musicality.corpus.arrange import rearrange, with_changing_meter, with_irregular_bars
from musicality.corpus.instruments import Orchestra
from musicality.corpus.midi import section_change
from musicality.corpus.mix import mix
from musicality.corpus.outline import outline
from musicality.corpus.performance import STYLES, perform
from musicality.corpus.score import Score
from musicality.network.chroma import Chromagram
from musicality.network.features import log_mel, register_levels
from musicality.training.beat_examples import UNKNOWN, Reading, Shard, readings

SKETCHES = {
    "groove": 200,
    "machine": 200,
    "odd": 250,
    "shuffle": 150,
    "compound": 150,
    "blues": 150,
    "two-beat": 150,
    "swing": 300,
    "chamber": 200,
    "symphonic": 200,
    "club": 400,
    "latin": 200,
}
IRREGULAR = 0.3  # Of played songs, as in TapCorrect.


def section_labels(score: Score, beats: np.ndarray) -> np.ndarray:
    """Whether each beat's bar opens a section. `beats` are its indices in the score."""
    if score.letters is not None:
        return np.where(score.phrase_bars >= 0, score.phrase_bars == 0, UNKNOWN)[beats]
    # With no form given, a bar where parts enter does, and the second of a pair of bars does not.
    bars = np.flatnonzero(score.positions == 1)
    if len(bars) < 16:
        return np.full(len(beats), UNKNOWN)
    change = section_change(score, bars.astype(float))[np.cumsum(score.positions == 1) - 1]
    opens = (change >= 1.9) & (score.phrase_bars == 0)
    return np.select([opens, score.phrase_bars == 1], [1, 0], UNKNOWN)[beats]


def outlined(
    midi: Path, jobs: list[build.Job], seed: int, clips: int, changing: bool = False
) -> Iterator[Reading]:
    recipe = build.Recipe(Path(), phrases=midi / "pop909_phrases", seconds=0)
    for job in jobs:
        random = np.random.default_rng([seed, zlib.crc32(job.id.encode())])
        style = STYLES[random.choice(["varied", "varied", "live", "live", "concert"])]
        style = {"club": STYLES["club"], "latin": STYLES["ballroom"]}.get(job.source, style)
        try:
            score = build.compose(random, recipe, job)
        except MusicalityError:
            continue
        if not (score := rearrange(random, score, build.drummers(midi / "groove"), style)).parts:
            continue
        score = with_changing_meter(random, score) if changing else score
        if not score.synthetic and random.random() < IRREGULAR:
            score = with_irregular_bars(random, score)
        played = perform(random, score, style)
        sections = section_labels(score, played.audible)
        yield from readings(random, outline(random, played), played.rhythm, sections, 2, clips)


def rendered(midi: Path, jobs: list[build.Job], orchestra: Orchestra) -> Iterator[Reading]:
    for job in jobs:
        random = np.random.default_rng([5, zlib.crc32(job.id.encode())])
        style = random.choice(["varied", "live", "live", "loud", "concert"])
        style = {"club": "club", "latin": "ballroom"}.get(job.source, style)
        recipe = build.Recipe(Path(), drummers=midi / "groove", seconds=50, style=style)
        try:
            score = build.compose(random, recipe, job)
        except MusicalityError:
            continue
        if not score.synthetic and random.random() < 0.2:
            score = with_irregular_bars(random, score)
        played = perform(random, score, STYLES[style])
        samples = mix(random, played, orchestra, replace(STYLES[style], worn=0.3))
        chromagram = Chromagram()
        frames = log_mel(chromagram.passing([samples]))
        sound = register_levels(frames), chromagram.finish(len(frames))
        unknown = np.full(len(played.rhythm.beats), UNKNOWN)
        yield from readings(random, sound, played.rhythm, unknown, 3, 8)


def save(name: str, examples: Iterable[Reading]) -> None:
    if (path := Path("beat-examples", f"{name}.npz")).exists():
        return
    (shard := Shard.of(examples)).save(path)
    print(f"{name}: {len(shard.lengths)} readings, {len(shard.features)} beats", flush=True)


def main(midi: Path, drum_samples: Path, *soundfonts: Path) -> None:
    def jobs(collection: str) -> list[build.Job]:
        every = build.midi_jobs(midi / collection)
        return [job for job in every if part(collection, job.artist) == "train"]

    lakh = jobs("lakh")
    sketches = [job for kind, n in SKETCHES.items() for job in build.generated_jobs(kind, n)]
    save("lakh", outlined(midi, lakh, 3, 6))
    save("sketches", outlined(midi, sketches[::2], 3, 6))
    save("pop909", outlined(midi, jobs("pop909"), 3, 4))
    save("changing", outlined(midi, lakh[::7] + sketches[::12], 4, 2, True))
    orchestra = Orchestra(soundfonts, drum_samples)
    save("rendered", rendered(midi, lakh[::4] + sketches[1::7], orchestra))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
