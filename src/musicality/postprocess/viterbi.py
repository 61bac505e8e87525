"""The best path through a small hidden Markov model."""

import numpy as np

from musicality.arrays import Floats, Ints


def best_path(evidence: Floats, transitions: Floats, jumps: Floats | None = None) -> Ints:
    """From log scores: `evidence` (steps, states), and `transitions` ([steps,] from, to).

    At a step where `jumps` is finite, any state may also follow any other, with that score.
    """
    steps, states = evidence.shape
    transitions = np.broadcast_to(transitions, (steps, states, states))
    by_step = list(transitions)
    if jumps is not None:
        for jump in np.flatnonzero(jumps > -np.inf):
            by_step[jump] = np.maximum(transitions[jump], jumps[jump])
    scores = evidence.astype(np.float64)
    for step in range(1, steps):
        scores[step] += (scores[step - 1, :, None] + by_step[step]).max(axis=0)
    path = np.full(steps, scores[-1].argmax())
    for step in range(steps - 1, 0, -1):
        path[step - 1] = (scores[step - 1] + by_step[step][:, path[step]]).argmax()
    return path
