"""Songs with known beats, and a model whose answer is known too."""

import time

import numpy as np

from musicality.audio import write_audio
from musicality.editor.songs import key_of
from musicality.network.activations import Activations
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Hints, Rhythm

RATE = 22_050
BEATS = 0.5 + 0.5 * np.arange(33)
TRUTH = Rhythm(BEATS, (np.arange(33) - 1) % 4 + 1, (np.arange(33) - 1) % 8 + 1)
"""120 BPM, with a pickup of one beat."""
MODELS_POSITIONS = (np.arange(33) + 1) % 4 + 1
"""Half a bar out."""
SONG = f"/api/songs/{key_of('song')}"
PATIENCE_SECONDS = 60


def write_song(path, beats=BEATS, rate=RATE):
    """A drum hit on each beat."""
    samples = np.zeros(int((beats[-1] + 0.5) * rate), np.float32)
    hit = np.random.default_rng(0).uniform(-0.7, 0.7, rate // 10) * np.geomspace(
        1, 0.002, rate // 10
    )
    for start in np.round(np.asarray(beats) * rate).astype(int):
        samples[start : start + len(hit)] = hit
    write_audio(path, [(samples[None], rate)])
    return path


class WrongPhaseModel:
    """The real decoder, on a network's output that has the beats right and the bars wrong."""

    stamp = "wrong phase"

    def __init__(self):
        frames = np.arange(50 * 17) / 50
        beat, downbeat = (
            0.95 * np.exp(-(((frames[:, None] - times) / 0.025) ** 2)).max(axis=1)
            for times in (BEATS, BEATS[MODELS_POSITIONS == 1])
        )
        self.activations = Activations(50, beat, downbeat)
        self.hints = []
        self.songs_surveyed = 0

    def suggest(self, audio, hints=None):
        self.hints.append(hints)
        # Deaf to other hints, so that an edit's own effect can be told from the tracker's.
        ones = hints and Hints(downbeats=hints.downbeats, count_ones=hints.count_ones)
        return decode(self.activations, DecoderSettings(), hints=ones)

    def suggest_once(self, audio):
        self.songs_surveyed += 1
        return Rhythm(BEATS, confidence=0.2 if "hard" in audio.name else 0.9)


def content_of(rhythm=TRUTH, state="checked", **details):
    """An annotation as the page sends it."""
    return {
        "beats": rhythm.beats.tolist(),
        "positions": rhythm.positions.tolist(),
        "counts": rhythm.counts.tolist(),
        "state": state,
        "details": details,
        "marks": {},
    }


def until(condition):
    """The first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
