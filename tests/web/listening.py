"""A song for telling the page's music from its counts, and checks of what the page makes of it."""

import numpy as np
import pytest
from synth import RATE, hiss, pitch_of, place, tone
from web.support import save, song_with_parts

from musicality.audio import decode_file, to_mono

HUM_HERTZ = 3000
BEAT_SECONDS = 0.5


def write_song(path):
    """The right channel is silent. The left has a steady hum, and a sharp tick on each beat."""
    samples = song_with_parts()
    samples += 0.04 * tone(HUM_HERTZ, len(samples) / RATE, np.inf)
    place(samples, np.arange(1, 129) * BEAT_SECONDS, 0.25 * hiss(0.02, 0.004))
    return save(path, np.stack([0.9 * samples / np.abs(samples).max(), 0 * samples]))


def music_and_cues(channels, rate):
    left, right = (np.concatenate(list(to_mono([(each[None], rate)]))) for each in channels)
    return left - right, right


def read_track(path):
    blocks = list(decode_file(path))
    return music_and_cues(np.hstack([samples for samples, _ in blocks]), blocks[0][1])


def onsets_of(cues):
    """The times at which a sound follows 50 ms of quiet."""
    loud = np.flatnonzero(np.abs(cues) > 0.05)
    return loud[np.diff(loud, prepend=-RATE) > 0.05 * RATE] / RATE


def beats_of(speeds, beats):
    """The times of four counts in, and then of a repeat at each speed; and the time of the end."""
    lengths = BEAT_SECONDS / np.concatenate([[speeds[0]] * 4, np.repeat(speeds, beats)])
    return np.cumsum(lengths) - lengths, lengths.sum()


def assert_drill(music, cues, times, semitones=0, intro=0):
    """A click is at each of `times` from the first, with the music in step and never silent."""
    clicks = onsets_of(cues)[: len(times)]
    assert clicks - clicks[0] == pytest.approx(times, abs=0.001)
    first, last = (round(time * RATE) for time in clicks[[4, -1]])
    assert np.abs(music[: first - round((intro + 0.01) * RATE)]).max() < 0.001
    hum = HUM_HERTZ * 2 ** (semitones / 12)
    assert pitch_of(music[first:last], 2400, 3900) == pytest.approx(hum, rel=0.003)
    windows = music[first:last][: (last - first) // 64 * 64].reshape(-1, 64)
    assert windows.std(axis=1).min() > 0.002
    treble = np.convolve(np.diff(music, 4) ** 2, np.hanning(65), "same")
    around = np.rint(clicks[4:-1, None] * RATE).astype(int) + np.arange(-2205, 2205)
    lateness = (treble[around].argmax(axis=1) - 2205) / RATE
    assert lateness == pytest.approx(0, abs=0.015)
