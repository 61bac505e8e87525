"""What the network should say at each frame of a clip."""

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.network.features import FPS
from musicality.network.heads import BAR_CLASSES, POOLING, TEMPO_BPMS
from musicality.rhythm import Rhythm
from musicality.rhythm.bars import bar_lengths
from musicality.rhythm.pauses import pauses
from musicality.rhythm.tempo import nearest_beats

SIGMA_FRAMES = 1.5

_TEMPO_SIGMA = 0.035
# The tempo output says whether there is a beat. The beat curve should guess even in doubtful music.
_BEATLESS_WEIGHT = 0.05
_FIRST_CLASS = np.array(
    [BAR_CLASSES.index((m, 1)) if (m, 1) in BAR_CLASSES else -1 for m in range(9)]
)


def make_targets(
    rhythm: Rhythm, beat_frames: Floats, length: int, group_size: int, sigma_frames: float
) -> dict[str, np.ndarray]:
    """`beat_frames` places the beats of `rhythm` in the clip. Unknown classes are -1.

    beat        a Gaussian around each beat; `beat_weight` scales its loss
    one, last   the same, for the first and last beat of a group; `labelled` masks them
    position    the nearest beat's place in its group, from 0
    bar         the nearest beat's index in BAR_CLASSES
    first_bar   1 if the nearest beat's bar opens a count, else 0
    tempo       a distribution over TEMPO_BPMS and "no beat", for each pooled step
    """
    beat_weight = 1.0 if len(beat_frames) else _BEATLESS_WEIGHT
    if len(beat_frames) == 0:
        rhythm, beat_frames = Rhythm([0.0]), np.array([-1e6])
    frames = np.arange(length)
    nearest = nearest_beats(beat_frames, frames)
    distance = np.abs(frames - beat_frames[nearest])
    beat = np.exp(-0.5 * (np.minimum(distance, 50) / sigma_frames) ** 2).astype(np.float32)
    beat[beat < 1e-6] = 0
    periods = _periods(beat_frames, frames)
    pulsing = np.isfinite(periods) | (distance < POOLING)

    def per_frame(classes: Ints) -> Ints:
        return np.where(pulsing, classes[nearest], -1)

    group = rhythm.counts if group_size == 8 else rhythm.positions
    return {
        "beat": beat,
        "beat_weight": np.full(1, beat_weight, np.float32),
        "one": beat * (group == 1)[nearest],
        "last": beat * ((group == bar_lengths(group)) & (group > 0))[nearest],
        "labelled": (group > 0)[nearest].astype(np.float32),
        "position": per_frame(np.where(group <= group_size, group - 1, -1)),
        "bar": per_frame(bar_classes(rhythm.positions)),
        "first_bar": per_frame(np.where(rhythm.counts > 0, rhythm.counts == rhythm.positions, -1)),
        "tempo": _tempo_target(periods[POOLING // 2 :: POOLING]),
    }


def bar_classes(positions: Ints) -> Ints:
    """Each beat's index in `BAR_CLASSES`, or -1 if it has none."""
    first_class = _FIRST_CLASS[np.minimum(bar_lengths(positions), 8)]
    return np.where(first_class >= 0, first_class + positions - 1, -1)


def _periods(beat_frames: Floats, frames: Ints) -> Floats:
    """The beat interval around each frame; infinite where there is no beat."""
    intervals = np.diff(beat_frames, prepend=-np.inf, append=np.inf)
    intervals[1:-1][pauses(beat_frames / FPS)] = np.inf
    return intervals[np.searchsorted(beat_frames, frames)]


def _tempo_target(periods: Floats) -> Floats:
    bpms = np.clip(60 * FPS / periods, TEMPO_BPMS[0], TEMPO_BPMS[-1])
    spread = np.exp(-np.minimum(0.5 * (np.log(TEMPO_BPMS / bpms[:, None]) / _TEMPO_SIGMA) ** 2, 20))
    target = np.column_stack([spread * np.isfinite(periods)[:, None], np.isinf(periods)])
    return (target / target.sum(axis=1, keepdims=True)).astype(np.float32)
