"""Turns unlabelled recordings into two model-labelled datasets, of clicked and of played music.

    python label_recordings.py MODEL RECORDINGS

Where a song's beats lie on one exact grid, that grid is almost surely right. It then also labels
the passages that the model hears wrongly, which are the ones that it can learn from.
Any other song is kept only if the tracker is sure of it. Training then spoils its sound until the
beat is hard to hear, and the label still holds.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from passages import save_passage

from musicality import Activations, MusicalityError, Rhythm, Tracker
from musicality.audio import AUDIO_SUFFIXES, SAMPLE_RATE, read_mono
from musicality.postprocess.evidence import Evidence

SMALLEST_BYTES = 400_000  # Smaller files are sound effects.
NOT_FOR_THIS = ("planetblupi", "speech")  # They have true labels, or are speech.
FEWEST_BEATS = 48
RUN = 8
SURE = 0.75
LONGEST_SECONDS = 150  # More songs teach more than longer ones.
LONGEST_UNHEARD_BEATS = 16


def even_runs(beats: np.ndarray) -> list[np.ndarray]:
    kinks = np.flatnonzero(np.abs(np.diff(beats, 2)) > 1e-6) + 2
    return [run for run in np.split(np.arange(len(beats)), kinks) if len(run) >= FEWEST_BEATS]


def trusted_passages(on: np.ndarray, off: np.ndarray) -> Iterator[slice]:
    """Each starts and ends with clear beats, and never loses both beat and off-beat for long."""
    window = np.ones(LONGEST_UNHEARD_BEATS) / LONGEST_UNHEARD_BEATS
    pulsing = np.convolve(np.maximum(on, off), window, "same") > 0.25
    for piece in np.split(np.arange(len(on)), np.flatnonzero(np.diff(pulsing)) + 1):
        clear = piece[: max(0, len(piece) - RUN + 1)]
        clear = [first for first in clear if (on[first : first + RUN] > 0.4).all()]
        if clear:
            yield slice(clear[0], clear[-1] + RUN)


def positions(curves: Activations, beats: np.ndarray, found: np.ndarray, seconds: float):
    """The bars of a loop, or those that one phase clearly wins. Otherwise unknown."""
    period = beats[1] - beats[0]
    from_start = beats / period
    is_loop = abs(seconds / period - 16 * round(seconds / period / 16)) < 0.1
    if is_loop and abs(from_start[0] - round(from_start[0])) < 0.1:
        return np.rint(from_start).astype(np.int64) % 4 + 1
    meter = found.max()
    if meter not in (3, 4) or (found[1:] != found[:-1] % meter + 1).any():
        return np.zeros_like(found)
    votes = np.bincount(found, Evidence(curves).downbeat(beats))
    return found * (votes[1] > 2 * votes[2:].max())


def on_a_grid(curves: Activations, tracked: Rhythm, seconds: float) -> Iterator[Rhythm]:
    for run in even_runs(tracked.beats):
        beats = tracked.beats[run]
        on, off = (Evidence(curves).beat(beats + shift) for shift in (0, (beats[1] - beats[0]) / 2))
        level = Evidence(curves).tempo_agreement(beats).mean()
        if on.mean() > max(0.5, 2 * off.mean()) and level > 0.5:
            numbers = positions(curves, beats, tracked.positions[run], seconds)
            yield from (Rhythm(beats[kept], numbers[kept]) for kept in trusted_passages(on, off))


def surely_tracked(curves: Activations, tracked: Rhythm) -> Iterator[Rhythm]:
    if tracked.confidence >= SURE and len(tracked.beats) >= FEWEST_BEATS:
        on = Evidence(curves).beat(tracked.beats)
        for kept in trusted_passages(on, on):
            yield Rhythm(tracked.beats[kept], tracked.positions[kept])


def main(model: Path, recordings: Path) -> None:
    tracker, songs = Tracker(model), Counter[str]()
    for path in sorted(recordings.rglob("*")):
        package = path.relative_to(recordings).parts[0]
        if path.suffix not in AUDIO_SUFFIXES or package.startswith(NOT_FOR_THIS):
            continue
        if not path.is_file() or path.stat().st_size < SMALLEST_BYTES:
            continue
        try:
            samples = read_mono(path)
        except MusicalityError as error:
            print(error)
            continue
        meta = {"song": f"{package}_{path.stem}", "state": "model-labelled"}
        curves = tracker.activations(samples[: LONGEST_SECONDS * SAMPLE_RATE], SAMPLE_RATE)
        tracked = tracker.decode(curves)
        clicked = list(on_a_grid(curves, tracked, len(samples) / SAMPLE_RATE))
        passages = clicked or list(surely_tracked(curves, tracked))
        dataset = "recordings" if clicked else "played"
        for number, rhythm in enumerate(passages):
            save_passage(Path("corpus", dataset), f"{meta['song']}_{number}", samples, rhythm, meta)
        songs[dataset if passages else "left out"] += 1
    print(dict(songs))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
