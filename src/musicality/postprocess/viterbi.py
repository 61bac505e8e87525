"""The best path through a small hidden Markov model."""

import numpy as np

from musicality.arrays import Floats, Ints


def best_path(evidence: Floats, transitions: Floats) -> Ints:
    """From log scores: `evidence` (steps, states), and `transitions` ([steps,] from, to)."""
    steps, states = evidence.shape
    transitions = np.broadcast_to(transitions, (steps, states, states))
    scores = evidence.astype(np.float64)
    for step in range(1, steps):
        scores[step] += (scores[step - 1, :, None] + transitions[step]).max(axis=0)
    path = np.full(steps, scores[-1].argmax())
    for step in range(steps - 1, 0, -1):
        path[step - 1] = (scores[step - 1] + transitions[step, :, path[step]]).argmax()
    return path
