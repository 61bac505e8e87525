"""Viterbi decoding: of a small hidden Markov model, and of beats over frames."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from musicality.arrays import Floats, Ints

PAGE_FRAMES = 1 << 16
"""About 22 minutes, so that a song's table is filled only once."""

_MOST_BLOCK_SCORES = 1 << 16  # More would not stay in the cache.


def viterbi(scores: Floats, transitions: Floats, jumps: Floats | None = None) -> tuple[Ints, float]:
    """The best path and its log score, from `scores` (steps, states) and `transitions`.

    Those are (from, to), or (steps, from, to). At a step where `jumps` is finite, any state may
    also follow any other, with that score.
    """
    steps, states = scores.shape
    by_step = list(np.broadcast_to(transitions, (steps, states, states)))
    if jumps is not None:
        for jump in np.flatnonzero(jumps > -np.inf):
            by_step[jump] = np.maximum(by_step[jump], jumps[jump])
    totals = scores.astype(np.float64)
    for before, here, moves in zip(totals[:-1, :, None], totals[1:], by_step[1:], strict=True):
        here += np.maximum.reduce(before + moves)
    path = np.full(steps, totals[-1].argmax())
    for step in range(steps - 1, 0, -1):
        path[step - 1] = (totals[step - 1] + by_step[step][:, path[step]]).argmax()
    return path, float(totals[-1].max())


def viterbi_beats(
    own_scores: Callable[[int, int], Floats], length: int, intervals: Ints, changes: Floats
) -> Ints:
    """The frames of the best beats. A state is a beat's frame and the interval that led to it.

    That needs some 70 states for each frame, where a bar-pointer model needs thousands.
    `own_scores(start, stop)` scores them from one frame to another, with room for the longest
    interval beyond. `intervals` are consecutive numbers of frames, and `changes` is (to, from).

    A long recording's table is filled one page at a time. Only each page's first rows are kept,
    from which it is filled again on the way back, so memory is bounded.
    """
    shortest, longest = int(intervals[0]), int(intervals[-1])
    starts = range(0, max(1, length - longest), PAGE_FRAMES)
    stops = [*starts[1:], length]
    openings: list[Floats] = []

    def filled(page: int) -> Floats:
        scores = own_scores(starts[page], stops[page])
        if page:
            scores[:longest] = openings[page - 1]
        _fill(scores, stops[page] - starts[page], shortest, changes)
        return scores

    page = len(starts) - 1
    for earlier in range(page):
        openings.append(filled(earlier)[-longest:].copy())
    scores = filled(page)

    tail = np.arange(max(0, length - longest), length)
    endings = np.where(tail[:, None] + intervals >= length, scores[tail - starts[page]], -np.inf)
    last, index = divmod(int(endings.argmax()), len(intervals))
    frames = [int(tail[last])]
    while (frame := frames[-1] - shortest - index) >= 0:
        frames.append(frame)
        if frame < starts[page]:
            del scores
            page = frame // PAGE_FRAMES
            scores = filled(page)
        index = int((scores[frame - starts[page]] + changes[index]).argmax())
    return np.array(frames[::-1])


def _fill(scores: Floats, length: int, shortest: int, changes: Floats) -> None:
    """Add to each state the score of the best way to it from the first `length` frames."""
    count, (row, column) = len(changes), scores.strides
    # ahead[t, i] is scores[t + intervals[i], i]: the state that a beat at t leads to.
    ahead = as_strided(scores[shortest:], (length, count), (row, row + column))
    # Frames go in blocks too short to hold two beats, laid end to end: NumPy is quick on long rows.
    step = max(1, min(shortest, _MOST_BLOCK_SCORES // count**2))
    tiled = np.tile(changes, step)
    options = np.empty((count, step * count), scores.dtype)
    spread = options.reshape(count, step, count)
    for start in range(0, length, step):
        spread[:] = scores[start : start + step].T[..., None]  # `repeat` is slow in WebAssembly.
        options += tiled
        ahead[start : start + step] += np.maximum.reduce(options).reshape(step, -1)[
            : length - start
        ]
