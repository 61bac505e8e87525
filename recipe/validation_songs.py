"""Renders whole songs that no network learned from, and keeps their labels and activations.

    python validation_songs.py MIDI_FOLDER OUTPUT SOUNDFONT...

fit_decoder.py fits the choice of level and the confidence to them. They have irregular bars,
fade-outs and worn sound far more often than the training corpus, so that the tracker errs as it
does on records. A second run makes only the songs that are missing.
"""

import json
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from mixture import part

from musicality import MusicalityError, Tracker
from musicality.audio import SAMPLE_RATE
from musicality.corpus import build
from musicality.corpus.arrange import with_irregular_bars
from musicality.corpus.instruments import Orchestra
from musicality.corpus.mix import faded_out, mix
from musicality.corpus.performance import STYLES, perform

SECONDS = 100
SKETCHES = {
    "club": ("club", 30),
    "latin": ("ballroom", 12),
    "machine": ("varied", 12),
    "groove": ("loud", 16),
    "swing": ("live", 20),
    "shuffle": ("live", 12),
    "compound": ("varied", 10),
    "blues": ("live", 10),
    "two-beat": ("loud", 8),
    "odd": ("varied", 8),
}
LAKH_STYLES = ("live", "varied", "loud", "live", "concert")
IRREGULAR, FADED, WORN = 0.3, 0.4, 0.5  # Shares of the songs.


def jobs(midi: Path) -> list[tuple[build.Job, str]]:
    def held_out(collection: str, takes: int) -> list[build.Job]:
        count = takes * len(build.midi_jobs(midi / collection))
        every = build.midi_jobs(midi / collection, count)
        return [job for job in every if part(collection, job.artist) == "validation"]

    lakh = [(job, LAKH_STYLES[n % 5]) for n, job in enumerate(held_out("lakh", 3))]
    pop = [(job, "varied") for job in held_out("pop909", 1)[::3]]
    sketches = [
        (job, style)
        for kind, (style, count) in SKETCHES.items()
        for job in build.generated_jobs(kind, count)
    ]
    return sorted(lakh + pop + sketches, key=lambda pair: zlib.crc32(pair[0].id.encode()))


def main(midi: Path, output: Path, *soundfonts: Path) -> None:
    tracker, orchestra = Tracker(), Orchestra(soundfonts, None)
    output.mkdir(parents=True, exist_ok=True)
    for job, style in jobs(midi):
        if (path := output / f"{style}-{job.id}.npz").exists():
            continue
        random = np.random.default_rng([31, zlib.crc32(job.id.encode())])
        recipe = build.Recipe(
            output, (), None, midi / "groove", midi / "pop909_phrases", seconds=SECONDS, style=style
        )
        try:
            score = build.compose(random, recipe, job)
        except MusicalityError:
            continue
        if score.meter == 4 and not score.synthetic and random.random() < IRREGULAR:
            score = with_irregular_bars(random, score, random.integers(1, 4))
        played = perform(random, score, STYLES[style])
        if len(played.rhythm.beats) < 32:
            continue
        samples = mix(random, played, orchestra, replace(STYLES[style], worn=WORN))
        if random.random() < FADED:
            samples = faded_out(random, samples, played.rhythm.beats[-1] + 0.3)
        path.with_suffix(".json").write_text(json.dumps(played.rhythm.to_dict()))
        tracker.activations(samples, SAMPLE_RATE).save(path)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
