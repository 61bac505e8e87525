"""Turns unlabelled recordings into a model-labelled dataset, keeping those made to a click.

    python label_recordings.py MODEL RECORDINGS DATASET

Where most of a song's tracked beats lie on one rigid grid, that grid is almost surely right. It
then also labels the passages that the model got wrong, which are the ones that it can learn from.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from musicality import Rhythm, Tracker
from musicality.audio import AUDIO_SUFFIXES, SAMPLE_RATE, read_mono, write_audio
from musicality.datasets import save_annotation

SMALLEST_BYTES = 400_000  # Smaller files are sound effects.
LONGEST_SECONDS = 240
ON_GRID_SECONDS = 0.03
FEWEST_BEATS = 48
RUN = 8


def rigid_grid(beats: np.ndarray) -> np.ndarray:
    periods = np.median(np.diff(beats)) * np.linspace(0.98, 1.02, 4001)
    phases = np.exp(2j * np.pi * beats / periods[:, None]).sum(axis=1)
    best = np.abs(phases).argmax()
    start = np.angle(phases[best]) / (2 * np.pi) % 1 * periods[best]
    return np.arange(start, beats[-1] + ON_GRID_SECONDS, periods[best])


def between_runs(agrees: np.ndarray) -> slice:
    """From the first run of agreement to the last: a grid is trusted only where it is bracketed."""
    starts = np.flatnonzero(np.convolve(agrees, np.ones(RUN), "valid") == RUN)
    return slice(starts[0], starts[-1] + RUN) if len(starts) else slice(0, 0)


def label(tracked: Rhythm) -> Rhythm | None:
    if len(tracked.beats) < FEWEST_BEATS:
        return None
    grid = rigid_grid(tracked.beats)
    nearest = np.abs(grid[:, None] - tracked.beats).argmin(axis=1)
    on_grid = np.abs(grid - tracked.beats[nearest]) < ON_GRID_SECONDS
    kept = between_runs(on_grid)
    if kept.stop - kept.start < FEWEST_BEATS or on_grid[kept].mean() < 0.6:
        return None
    heard = tracked.positions[nearest] * on_grid
    numberings = [(np.arange(len(grid)) + shift) % n + 1 for n in (3, 4) for shift in range(n)]
    positions = max(numberings, key=lambda numbering: np.sum(numbering == heard))
    barred = between_runs(positions == heard)
    agreeing = np.sum((positions == heard)[barred])
    if agreeing > 0.7 * on_grid[kept].sum():
        return Rhythm(grid[barred], positions[barred])
    return Rhythm(grid[kept])


def add_song(model: Path, recordings: Path, dataset: Path, path: Path) -> bool:
    samples = read_mono(path)[: LONGEST_SECONDS * SAMPLE_RATE]
    rhythm = label(Tracker(model)(samples, SAMPLE_RATE))
    if rhythm is None:
        return False
    start, stop = max(0, rhythm.beats[0] - 0.1), rhythm.beats[-1] + 0.1
    name = f"{path.relative_to(recordings).parts[0]}_{path.stem}"
    meta = {"song": name, "state": "suggested"}
    save_annotation(dataset, name, Rhythm(rhythm.beats - start, rhythm.positions), meta)
    excerpt = samples[round(start * SAMPLE_RATE) : round(stop * SAMPLE_RATE)]
    write_audio(dataset / "tracks" / f"{name}.wav", [(excerpt[None], SAMPLE_RATE)])
    return True


def main(model: Path, recordings: Path, dataset: Path) -> None:
    paths = [
        path
        for path in sorted(recordings.rglob("*"))
        if path.suffix in AUDIO_SUFFIXES and path.is_file()
        if path.stat().st_size >= SMALLEST_BYTES
    ]
    with ProcessPoolExecutor() as pool:
        kept = sum(pool.map(partial(add_song, model, recordings, dataset), paths))
    print(f"Kept {kept} of {len(paths)} songs.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
