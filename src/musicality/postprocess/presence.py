"""Where a recording has a beat, and where it has any sound."""

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.network.activations import Activations
from musicality.network.heads import POOLING
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.pauses import SILENCE_SECONDS

MARGIN_SECONDS = 0.5

_CERTAIN = 0.9
_PEAK_GAP_SECONDS = 1.75 * SILENCE_SECONDS  # Peaks alone leave a beat's gap at each end of a rest.
_SILENT_BELOW = 9.0  # Log power, about 40 dB under the music.
_NO_SIGNAL = -24.0  # Log power, about -105 dB.
_CUT_FRAMES = 2
_LOOP_BEATS = 4
_FAINT_SHARE = 0.55
_ONSET = 3.0  # A rise in log power, about 13 dB.
_UNHEARD = 0.03  # A height of the beat curve.
_MOST_FAINT_BEATS = 3


def spans_with_beat(activations: Activations, settings: DecoderSettings) -> list[slice]:
    """Frame ranges, each with a margin around its first and last beat."""
    fps, frames = activations.fps, len(activations.beat)
    if activations.tempo is None:
        spans = _spans(activations.beat > settings.beat_threshold, _PEAK_GAP_SECONDS * fps)
    else:
        presence = np.repeat(1 - activations.tempo[:, -1], POOLING)[:frames]
        spans = _spans(presence > settings.presence_threshold, SILENCE_SECONDS * fps)
        # Speech and noise flicker over the threshold; music is certain for a second somewhere.
        spans = [(a, b) for a, b in spans if np.sum(presence[a:b] > _CERTAIN) >= fps]
    return _with_margins(activations, spans)


def spans_with_sound(activations: Activations) -> list[slice]:
    """As `spans_with_beat`, for a user who has said that there is a beat."""
    if activations.spectrum is None or not len(activations.beat):
        return []
    levels = activations.spectrum.max(axis=1)
    audible = levels > max(np.quantile(levels, 0.95) - _SILENT_BELOW, _NO_SIGNAL)
    frames = np.repeat(audible, POOLING)[: len(activations.beat)]
    return _with_margins(activations, _spans(frames, SILENCE_SECONDS * activations.fps))


def sounding(activations: Activations, beats: Floats) -> slice:
    """The beats from the first to the last that the music plays.

    The network expects a few beats before the music starts and after it stops. Those either fall
    in silence, or are much fainter than their neighbours and have no note on them.
    """
    frames = frames_of(activations, beats)
    audible = np.arange(len(frames))
    if activations.spectrum is not None and len(frames):
        levels = _levels(activations.spectrum, frames + 1)
        # A loop ends where its next beat would fall, and the cut sounds like one.
        at_the_cut = (frames >= len(activations.beat) - _CUT_FRAMES) & (frames > frames[0])
        levels = np.where(at_the_cut, -np.inf, levels)
        audible = np.flatnonzero(levels > np.median(levels[~at_the_cut]) - _SILENT_BELOW)
    if not len(audible):
        return slice(0, 0)
    first, stop = audible[0], audible[-1] + 1
    heights = activations.beat.take(frames[first:stop], mode="clip")
    if activations.registers is not None:
        before, after = (
            activations.registers.take(frames[first:stop] + step, axis=0, mode="clip")
            for step in (-3, 1)
        )
        struck = (after - before > _ONSET) & (after > after.max() - _SILENT_BELOW / 2)
        heights = np.where(struck.any(axis=1) & (heights > _UNHEARD), heights.max(), heights)
    return slice(first + _faint_lead(heights), stop - _faint_lead(heights[::-1]))


def opens_from_silence(activations: Activations, beats: Floats) -> bool:
    """Whether nothing sounds before the first beat, so that the music starts with it."""
    frames = frames_of(activations, beats[:8])
    if activations.spectrum is None or frames[0] <= _CUT_FRAMES:
        return bool(frames[0] <= _CUT_FRAMES)
    before = activations.spectrum[: max(0, frames[0] - 3) // POOLING][-POOLING:]
    music = np.median(_levels(activations.spectrum, frames + 1))
    return bool(len(before) and before.max() < music - _SILENT_BELOW)


def is_loop(activations: Activations, beats: Floats) -> bool:
    """Whether the file was cut on these even beats, and holds a whole number of fours of them."""
    if len(beats) < _LOOP_BEATS or np.ptp(np.diff(beats)) > 1e-6:
        return False
    period, seconds = beats[1] - beats[0], len(activations.beat) / activations.fps
    start, length = (
        abs((time + unit / 2) % unit - unit / 2)
        for time, unit in ((beats[0], period), (seconds, _LOOP_BEATS * period))
    )
    return bool(max(start, length) < _CUT_FRAMES / activations.fps) and sounds_at_start(activations)


def sounds_at_start(activations: Activations) -> bool:
    """Whether the music is playing from the file's first sample."""
    if activations.spectrum is None:
        return bool(activations.beat[0] > _FAINT_SHARE)
    levels = activations.spectrum[: 8 * POOLING].max(axis=1)
    return bool(levels[0] > levels.max() - _SILENT_BELOW)


def frames_of(activations: Activations, times: Floats) -> Ints:
    return np.rint(times * activations.fps).astype(np.int64)


def _levels(spectrum: Floats, frames: Ints) -> Floats:
    return spectrum.take(frames // POOLING, axis=0, mode="clip").astype(np.float32).max(axis=1)


def _faint_lead(heights: Floats) -> int:
    """How many beats come before the first that is as clear as those after it."""
    lead = heights[:8]
    if not len(lead) or lead.max() < _FAINT_SHARE / 2:
        return 0
    clear = lead > _FAINT_SHARE * np.sort(lead)[-len(lead) // 3]
    return min(_MOST_FAINT_BEATS, int(clear.argmax()))


def _spans(active: Bools, longest_gap: float) -> list[tuple[int, int]]:
    frames = np.flatnonzero(active)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > longest_gap) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _with_margins(activations: Activations, spans: list[tuple[int, int]]) -> list[slice]:
    margin, frames = round(MARGIN_SECONDS * activations.fps), len(activations.beat)
    return [slice(max(0, start - margin), min(frames, stop + margin)) for start, stop in spans]
