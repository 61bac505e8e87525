"""Cuts unlabelled recordings into a model-labelled dataset, keeping only what a model is sure of.

    python label_recordings.py MODEL RECORDINGS DATASET

Each excerpt is tracked at three speeds. Its beats are kept if all three agree, and its bar
positions if they agree on those too.
"""

import sys
from pathlib import Path

import numpy as np

from musicality import Rhythm, Tracker
from musicality.audio import AUDIO_SUFFIXES, SAMPLE_RATE, read_mono, write_audio
from musicality.datasets import save_annotation
from musicality.metrics.f_measure import beat_f_measure

EXCERPT = 30 * SAMPLE_RATE
MOST_EXCERPTS = 8
SMALLEST_BYTES = 500_000  # Smaller files are sound effects.
SPEEDS = (8 / 9, 8 / 7)


def agreed_rhythm(tracker: Tracker, samples: np.ndarray) -> Rhythm | None:
    rhythm = tracker(samples, SAMPLE_RATE)
    if len(rhythm.beats) < 20 or np.ptp(rhythm.beats) < 26:
        return None
    bars_agree = True
    for speed in SPEEDS:
        other = tracker(samples, SAMPLE_RATE * speed)
        if beat_f_measure(rhythm.beats, other.beats * speed, 0.05, trim=False) < 0.93:
            return None
        bars_agree &= beat_f_measure(rhythm.downbeats, other.downbeats * speed, trim=False) > 0.9
    return Rhythm(rhythm.beats, rhythm.positions * bars_agree)


def main(model: Path, recordings: Path, dataset: Path) -> None:
    tracker = Tracker(model)
    tried = kept = 0
    for path in sorted(recordings.rglob("*")):
        if path.suffix not in AUDIO_SUFFIXES or path.stat().st_size < SMALLEST_BYTES:
            continue
        samples = read_mono(path)
        song = "_".join(path.relative_to(recordings).with_suffix("").parts)
        for number in range(min(len(samples) // EXCERPT, MOST_EXCERPTS)):
            excerpt = samples[number * EXCERPT :][:EXCERPT]
            tried += 1
            if rhythm := agreed_rhythm(tracker, excerpt):
                kept += 1
                name = f"{song}_{number}"
                save_annotation(dataset, name, rhythm, {"song": song, "state": "suggested"})
                write_audio(dataset / "tracks" / f"{name}.wav", [(excerpt[None], SAMPLE_RATE)])
    print(f"Kept {kept} of {tried} excerpts.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
