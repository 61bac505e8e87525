"""Where a recording has a beat, where it has any sound, and where the music starts and stops."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats, Ints
from musicality.network.activations import Activations
from musicality.network.heads import POOLING
from musicality.postprocess.evidence import Evidence
from musicality.rhythm.pauses import SILENCE_SECONDS

MARGIN_SECONDS = 0.5

_CERTAIN = 0.9
_PEAK_GAP_SECONDS = 1.75 * SILENCE_SECONDS  # Peaks alone leave a beat's gap at each end of a rest.
_SILENT_BELOW = 9.0  # Log power, about 40 dB under the music around it.
_NO_SIGNAL = -24.0  # Log power, about -105 dB.
_CUT_FRAMES = 2
_PREVIEW_SECONDS = np.array([30, 45, 60, 90])
_NEIGHBOURS = 8  # Beats.
_FAINT_SHARE = 0.55  # Of the neighbours' activation.
_ONSET = 3.0  # A rise in log power, about 13 dB.
_MOST_FAINT_BEATS = 3


@dataclass(frozen=True)
class PresenceSettings:
    presence_threshold: float = 0.1
    """How likely a beat must be in a passage for the passage to be tracked."""
    beat_threshold: float = 0.5
    """The activation of a clear peak, for curves that come with no tempo output."""


def spans_with_beat(activations: Activations, settings: PresenceSettings) -> list[slice]:
    """Frame ranges, each with a margin around its first and last beat."""
    fps = activations.fps
    if activations.tempo is None:
        return _spans(activations, activations.beat > settings.beat_threshold, _PEAK_GAP_SECONDS)
    presence = np.repeat(1 - activations.tempo[:, -1], POOLING)[: len(activations.beat)]
    spans = _spans(activations, presence > settings.presence_threshold, SILENCE_SECONDS)
    # Speech and noise flicker over the threshold; music is certain for a second somewhere.
    return [span for span in spans if np.sum(presence[span] > _CERTAIN) >= fps]


def spans_with_sound(activations: Activations) -> list[slice]:
    """As `spans_with_beat`, for a user who has said that there is a beat."""
    if activations.spectrum is None or not len(activations.beat):
        return []
    levels = activations.spectrum.max(axis=1)
    audible = levels > max(np.quantile(levels, 0.95) - _SILENT_BELOW, _NO_SIGNAL)
    frames = np.repeat(audible, POOLING)[: len(activations.beat)]
    return _spans(activations, frames, SILENCE_SECONDS)


def played_beats(evidence: Evidence, beats: Floats) -> slice:
    """The beats from the first to the last that the music plays.

    The network expects a few beats before the music starts and after it stops. Those either fall
    in silence, or are much fainter than their neighbours and have no note on them.
    """
    activations, frames = evidence.activations, evidence.frames(beats)
    # A loop ends where its next beat would fall, and the cut sounds like one.
    audible = (frames < len(activations.beat) - _CUT_FRAMES) | (frames == frames[:1])
    if activations.spectrum is not None and len(frames):
        levels = _levels(activations.spectrum, frames + 1)
        # Against the beats around it and not the whole song, so that a fade-out is followed.
        around = sliding_window_view(np.pad(levels, _NEIGHBOURS, "edge"), 2 * _NEIGHBOURS + 1)
        music = np.clip(
            around.max(axis=1) - 1, np.median(levels) - _SILENT_BELOW, np.median(levels)
        )
        audible &= levels > music - _SILENT_BELOW
    if not audible.any():
        return slice(0, 0)
    first, stop = audible.argmax(), len(audible) - audible[::-1].argmax()
    strengths = evidence.beat(beats[first:stop])
    if activations.registers is not None:
        before, after = (
            activations.registers.take(frames[first:stop] + step, axis=0, mode="clip")
            for step in (-3, 1)
        )
        struck = (after - before > _ONSET) & (after > after.max() - _SILENT_BELOW / 2)
        strengths = np.where(struck.any(axis=1) & (strengths > 0.03), strengths.max(), strengths)
    return slice(first + _faint_lead(strengths), stop - _faint_lead(strengths[::-1]))


def opens_from_silence(evidence: Evidence, beats: Floats) -> bool:
    """Whether nothing sounds before the first beat, so that the music starts with it."""
    spectrum, frames = evidence.activations.spectrum, evidence.frames(beats[:_NEIGHBOURS])
    if spectrum is None or frames[0] <= _CUT_FRAMES:
        return bool(frames[0] <= _CUT_FRAMES)
    before = spectrum[: max(0, frames[0] - 3) // POOLING][-POOLING:]
    music = np.median(_levels(spectrum, frames + 1))
    return bool(len(before) and before.max() < music - _SILENT_BELOW)


def is_loop(evidence: Evidence, beats: Floats) -> bool:
    """Whether the file was cut on these even beats, and holds a whole number of fours of them.

    A preview's length is no sign of that: at 120 BPM, any 30 s hold whole bars.
    """
    if np.abs(evidence.seconds - _PREVIEW_SECONDS).min() < 0.1:
        return False
    if len(beats) < 4 or np.ptp(np.diff(beats)) > 1e-6:
        return False
    period = beats[1] - beats[0]
    start, length = (
        abs((time + unit / 2) % unit - unit / 2)
        for time, unit in ((beats[0], period), (evidence.seconds, 4 * period))
    )
    is_cut = max(start, length) < _CUT_FRAMES / evidence.activations.fps
    return bool(is_cut) and sounds_at_start(evidence.activations)


def sounds_at_start(activations: Activations) -> bool:
    """Whether the music is playing from the file's first sample."""
    if activations.spectrum is None:
        return bool(activations.beat[0] > _FAINT_SHARE)
    levels = activations.spectrum[: 8 * POOLING].max(axis=1)
    return bool(levels[0] > levels.max() - _SILENT_BELOW)


def _levels(spectrum: Floats, frames: Ints) -> Floats:
    return spectrum.take(frames // POOLING, axis=0, mode="clip").astype(np.float32).max(axis=1)


def _faint_lead(strengths: Floats) -> int:
    """How many beats come before the first that is as clear as those after it."""
    lead = strengths[:_NEIGHBOURS]
    if not len(lead) or lead.max() < _FAINT_SHARE / 2:
        return 0
    clear = lead > _FAINT_SHARE * np.sort(lead)[-len(lead) // 3]
    return min(_MOST_FAINT_BEATS, int(clear.argmax()))


def _spans(activations: Activations, active: Bools, longest_gap: float) -> list[slice]:
    frames, margin = np.flatnonzero(active), round(MARGIN_SECONDS * activations.fps)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > longest_gap * activations.fps) + 1)
    return [
        slice(max(0, int(run[0]) - margin), min(len(active), int(run[-1]) + 1 + margin))
        for run in runs
        if len(run)
    ]
