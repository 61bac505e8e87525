"""Playing a sound along a time map, at the same pitch.

This is a phase vocoder whose bins keep the phase of their nearest peak. Around each onset the
sound plays at its own speed, so a drum hit is neither smeared nor doubled, and falls just where
the map puts it. Signalsmith's Python binding and FFmpeg's atempo take one speed, not a map.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from musicality.arrays import Floats
from musicality.audio import to_mono
from musicality.audio.sound import Sound
from musicality.network.features import FPS, stream_log_mel
from musicality.postprocess import pick_peaks

Spectra = NDArray[np.complexfloating]

_WINDOW_SECONDS = 0.046
_OVERLAP = 4
_FRAMES_PER_PASS = 128
_ONSET_SLACK_SECONDS = 0.012  # How far from a hit the log-mel may place it.
_ONSET_RISE = 0.35  # Log power, as a mean over the bands.
_RANGE = 12.0  # Log power, about 50 dB.
_NEW_PARTIAL = 2.0  # Times louder than a hop before.


def stretch(sound: Sound, source: Floats, target: Floats) -> Iterator[Floats]:
    """Blocks from `target[0]` to `target[-1]`, with each `source` time moved to its `target`."""
    start, length = target[0], round((target[-1] - target[0]) * sound.rate)
    size = 2 ** round(np.log2(_WINDOW_SECONDS * sound.rate))
    hop = size // _OVERLAP
    source, target = _with_onsets_held(sound, source, target, size / 2 / sound.rate)
    times = start + np.arange(1 - _OVERLAP // 2, length // hop + _OVERLAP) * hop / sound.rate
    starts = np.floor(np.interp(times, target, source) * sound.rate + 0.501).astype(int) - size // 2
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    turn: Spectra = np.ones(size // 2 + 1, np.complex64)
    last: Spectra = np.zeros((sound.channels, 1, len(turn)), np.complex64)
    tail = np.zeros((sound.channels, _OVERLAP - 1, hop), np.float32)
    done = hop - size
    for group in np.split(starts, range(_FRAMES_PER_PASS, len(starts), _FRAMES_PER_PASS)):
        first = group[0] - hop
        frames = sliding_window_view(sound.between(first, group[-1] + size), size, axis=1)
        now, before = (np.fft.rfft(frames[:, group - first - lag] * window) for lag in (0, hop))
        turns = _phase_shifts(turn, np.concatenate([last, now[:, :-1]], axis=1), before, now)
        turn, last = turns[-1], now[:, -1:]
        grains = np.fft.irfft(now * turns) * (window * (hop / np.sum(window**2)))
        mixed = np.pad(tail, ((0, 0), (0, len(group)), (0, 0)))
        for part in range(_OVERLAP):
            mixed[:, part : part + len(group)] += grains[..., part * hop : (part + 1) * hop]
        block, tail = mixed[:, : len(group)].reshape(len(mixed), -1), mixed[:, len(group) :]
        if (kept := block[:, max(0, -done) : max(0, length - done)]).size:
            yield kept
        done += block.shape[1]


def _phase_shifts(turn: Spectra, played: Spectra, before: Spectra, now: Spectra) -> Spectra:
    """(frames, bins): the phase that joins each frame to the one `played` before it.

    `before` is what really came a hop earlier in the sound. All channels get the same turn, which
    keeps the stereo image.
    """
    # Without this, silence would have a phase of 0 or pi.
    cross = np.sum(played * before.conj(), axis=0) + 1e-20
    slips = np.exp(1j * np.angle(cross)).astype(np.complex64)
    levels = np.abs(now).sum(axis=0)
    new = levels > _NEW_PARTIAL * np.abs(before).sum(axis=0)
    turns, bins = np.empty_like(slips), np.arange(slips.shape[1])
    for frame, level in enumerate(levels):
        peaks = np.flatnonzero(np.diff(np.sign(np.diff(level, prepend=-1, append=-1))) < 0)
        nearest = peaks[np.searchsorted((peaks[1:] + peaks[:-1]) / 2, bins)]
        turn = turns[frame] = np.where(new[frame], 1, turn * slips[frame])[nearest]
    return turns


def _with_onsets_held(
    sound: Sound, source: Floats, target: Floats, half_window: float
) -> tuple[Floats, Floats]:
    """The map, made to run at normal speed for as long as any window holds an onset."""
    reach = half_window + _ONSET_SLACK_SECONDS
    fastest = max(1, np.quantile(np.diff(source) / np.diff(target), 0.95))
    onsets = _onsets(sound, source[0], source[-1], 2.3 * reach * fastest)
    # Past its ends the map runs on at normal speed, for the windows that reach there.
    source, target = (np.array([times[0] - 1, *times, times[-1] + 1]) for times in (source, target))
    attacks = np.array([_attack_near(sound, onset) for onset in onsets])
    placed = np.interp(attacks, source, target) - (attacks - onsets)
    apart = np.diff(placed, prepend=-np.inf) > 2.05 * reach
    onsets, placed = onsets[apart], placed[apart]
    if not len(onsets):
        return source, target
    clear = np.ones(len(source), bool)
    for times, held in ((source, onsets), (target, placed)):
        clear &= np.searchsorted(held, times - 1.1 * reach) == np.searchsorted(
            held, times + 1.1 * reach
        )
    old, new = (
        np.sort(np.concatenate([times[clear], held - reach, held + reach]))
        for times, held in ((source, onsets), (target, placed))
    )
    return old, new


def _attack_near(sound: Sound, onset: float) -> float:
    """The time of the greatest rise in power, which the log-mel gives only to its frame."""
    centre, slack = round(onset * sound.rate), round(_ONSET_SLACK_SECONDS * sound.rate)
    samples = sound.between(centre - 2 * slack, centre + 2 * slack + 1)
    energy = np.cumsum((np.diff(samples) ** 2).sum(axis=0), dtype=float)
    rises = energy[2 * slack :] - 2 * energy[slack:-slack] + energy[: -2 * slack]
    return (centre - slack + int(rises.argmax())) / sound.rate


def _onsets(sound: Sound, start: float, end: float, least_gap: float) -> Floats:
    start = max(0, start - 0.1)
    span = round(start * sound.rate), min(round(end * sound.rate), sound.length)

    def log_mels() -> Iterator[Floats]:
        return filter(len, stream_log_mel(to_mono(sound.blocks(*span))))

    # Two passes, so that memory does not grow with the song.
    floor = max((frames.max() for frames in log_mels()), default=0) - _RANGE
    rises, last = [np.zeros(0, np.float32)], floor
    for frames in log_mels():
        frames = np.maximum(frames, floor)
        rises.append(np.maximum(np.diff(frames, axis=0, prepend=last), 0).mean(axis=1))
        last = frames[-1:]
    rise = np.concatenate(rises)
    # An onset enters a window before the window is centred on it.
    return start + (pick_peaks(rise, _ONSET_RISE, int(np.ceil(least_gap * FPS))) + 0.3) / FPS
