"""Where a recording has a beat, where it has any sound, and where the music starts and stops."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats, Ints
from musicality.network.heads import POOLING
from musicality.postprocess.constants import (
    BAR_BEATS,
    FAINT,
    FEWEST_BEATS,
    FLOOR,
    MOST,
    SILENT_BELOW,
)
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.pauses import SILENCE_SECONDS

MARGIN_SECONDS = 0.5
"""A span reaches so far beyond its first and last beat."""

_NO_SIGNAL = -24.0  # In log power, about -105 dB.
_LOUD_QUANTILE = 0.95
_WINDOW_FRAMES = 2  # A sound shows in this many frames on each side of it.
_ONSET = 3.0  # A note raises the log power of some register by this much, about 13 dB.


@dataclass(frozen=True)
class Presence:
    """Ranges of frames."""

    with_beat: list[slice]
    with_sound: list[slice]


def find_presence(evidence: Evidence, settings: DecoderSettings) -> Presence:
    """Find the spans that have a beat, by the tempo output, and those that have any sound."""
    if not len(evidence.curve):
        return Presence([], [])
    present = 1 - evidence.tempo[:, -1]
    is_certain = np.repeat(present > 1 - FAINT / 2, POOLING)
    spans = _find_spans(evidence, present > settings.presence_threshold)
    least = max(float(np.quantile(evidence.loudness, _LOUD_QUANTILE)) - SILENT_BELOW, _NO_SIGNAL)
    # Speech and noise flicker over the threshold, but music is certain for a second somewhere.
    return Presence(
        [span for span in spans if is_certain[span].sum() >= evidence.fps],
        _find_spans(evidence, evidence.loudness > least),
    )


def find_played(evidence: Evidence, beats: Floats) -> slice:
    """Find the beats from the first to the last that the music plays.

    The network expects a few beats before the music starts and after it stops. Those either fall
    in silence, or are much fainter than their neighbours and have no note on them.
    """
    if not len(frames := evidence.frames(beats)):
        return slice(0, 0)
    # The cut at the end of a file sounds like a beat.
    audible = (frames < len(evidence.curve) - _WINDOW_FRAMES) | (frames == frames[0])
    # A beat is compared with those around it, not the whole song, so that a fade-out is followed.
    levels = _measure_loudness(evidence, frames)
    around = sliding_window_view(np.pad(levels, FEWEST_BEATS, "edge"), 2 * FEWEST_BEATS + 1)
    music = np.clip(around.max(axis=1) - 1, np.median(levels) - SILENT_BELOW, np.median(levels))
    audible &= levels > music - SILENT_BELOW
    if not audible.any():
        return slice(0, 0)
    first, stop = audible.argmax(), len(audible) - audible[::-1].argmax()
    strengths = evidence.beat(beats[first:stop])
    before, after = (
        evidence.registers.take(frames[first:stop] + step, axis=0, mode="clip")
        for step in (-1 - _WINDOW_FRAMES, 1)
    )
    struck = (after - before > _ONSET) & (after > after.max() - SILENT_BELOW / 2)
    # A note on the first sample has nothing before it to rise from.
    opens_file = (frames[first:stop] <= _WINDOW_FRAMES) & (strengths > FAINT)
    has_note = opens_file | (struck.any(axis=1) & (strengths > FLOOR))
    strengths = np.where(has_note, strengths.max(), strengths)
    return slice(first + _count_faint(strengths), stop - _count_faint(strengths[::-1]))


def opens_from_silence(evidence: Evidence, beats: Floats) -> bool:
    """Whether nothing sounds before the first beat, so that the music starts with it."""
    frames = evidence.frames(beats[:FEWEST_BEATS])
    before = evidence.loudness[: max(0, frames[0] - 1 - _WINDOW_FRAMES) // POOLING][-POOLING:]
    music = np.median(_measure_loudness(evidence, frames))
    return bool(frames[0] <= _WINDOW_FRAMES or (len(before) and max(before) < music - SILENT_BELOW))


def sounds_at_start(evidence: Evidence) -> bool:
    """Whether the music is playing from the file's first sample."""
    return bool(evidence.loudness[0] > evidence.loudness[: POOLING**2].max() - SILENT_BELOW)


def _measure_loudness(evidence: Evidence, frames: Ints) -> Floats:
    """The loudness just after each frame."""
    return evidence.loudness.take((frames + 1) // POOLING, mode="clip")


def _count_faint(strengths: Floats) -> int:
    """Count the beats, less than a bar, before the first that is half as clear as the next ones."""
    lead = strengths[:FEWEST_BEATS]
    if not len(lead) or lead.max() < FAINT:
        return 0
    return min(BAR_BEATS - 1, int(np.argmax(lead > np.quantile(lead, MOST) / 2)))


def _find_spans(evidence: Evidence, active: Bools) -> list[slice]:
    """Join the active steps into ranges of frames, which only a silence parts."""
    length, margin = len(evidence.curve), round(MARGIN_SECONDS * evidence.fps)
    frames = np.flatnonzero(np.repeat(active, POOLING)[:length])
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > SILENCE_SECONDS * evidence.fps) + 1)
    return [
        slice(max(0, int(run[0]) - margin), min(length, int(run[-1]) + 1 + margin))
        for run in runs
        if len(run)
    ]
