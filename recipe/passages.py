"""Saving the trusted passages of a recording as tracks. What lies between them is left out."""

from pathlib import Path

import numpy as np

from musicality import Rhythm
from musicality.audio import SAMPLE_RATE, write_audio
from musicality.datasets import save_annotation
from musicality.network.features import FPS, log_mel
from musicality.rhythm.record import with_beats

LONGEST_SECONDS = 240
SHORTEST_SECONDS = 16
CLIP_SECONDS = 30


def save_passage(dataset: Path, name: str, samples: np.ndarray, rhythm: Rhythm, meta: dict) -> None:
    """The audio is cut to the beats, since unlabelled music would be learnt as having no beat."""
    if len(rhythm.beats) < 2 or np.ptp(rhythm.beats) < SHORTEST_SECONDS:
        return
    margin = 0.6 * np.diff(rhythm.beats).min()
    start, stop = max(0, rhythm.beats[0] - margin), rhythm.beats[-1] + margin
    save_annotation(dataset, name, rhythm.replace(beats=rhythm.beats - start), meta)
    excerpt = samples[round(start * SAMPLE_RATE) : round(stop * SAMPLE_RATE)]
    write_audio(dataset / "tracks" / f"{name}.flac", [(excerpt[None], SAMPLE_RATE)])


def save_held_out(name: str, samples: np.ndarray, rhythm: Rhythm, meta: dict) -> None:
    """A validation song is kept whole, and also as clips."""
    save_passage(Path("validation/songs"), name, samples, rhythm, meta)
    clips = rhythm.beats // CLIP_SECONDS
    for clip in np.unique(clips):
        part = with_beats(rhythm, clips == clip)
        save_passage(Path("validation/clips/real"), f"{name}_{clip:.0f}", samples, part, meta)


def onset_strength(samples: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How sharply the sound rises at each time, in any shape."""
    frames = log_mel([samples])
    frames = np.maximum(frames, frames.max() - 14)
    rise = np.maximum(frames[2:] - frames[:-2], 0).mean(axis=1)
    # The window hears an onset about half a frame before it is centred on it.
    return np.interp(times * FPS, np.arange(len(rise)) + 1.5, rise)
