"""Rhythms for property tests: pickups, changes of meter, drift, jitter and pauses."""

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from musicality import Rhythm
from musicality.rhythm import Section

quick = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def in_four(intervals, start=0.5):
    beats = start + np.concatenate([[0], np.cumsum(intervals)])
    return Rhythm(beats, np.arange(len(beats)) % 4 + 1)


@st.composite
def performances(draw, pauses=False):
    meters = draw(st.lists(st.sampled_from([4, 4, 4, 3, 2, 5, 7]), min_size=2, max_size=16))
    positions = np.concatenate([np.arange(meter) + 1 for meter in meters])
    positions = positions[draw(st.integers(0, meters[0] - 1)) :]
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    drift = np.exp(
        np.cumsum(random.normal(0, draw(st.sampled_from([0, 0.002, 0.02])), len(positions)))
    )
    intervals = 60 / draw(st.floats(55, 280)) * drift
    intervals += random.uniform(-1, 1, len(positions)) * draw(st.sampled_from([0, 0.01, 0.03]))
    if pauses:
        intervals[draw(st.integers(1, len(positions) - 1))] = draw(st.floats(4, 400))
    intervals[0] = draw(st.sampled_from([0, 0.0007, 0.004, 0.03, 0.31, 1.7, 45.2]))
    return Rhythm(np.cumsum(intervals), positions)


AWKWARD = '=1+1 "A" & <b>|x\r\n東京 🎵'


def with_sections(rhythm, labels="ABA", beats=8):
    """A section from every few beats on, starting with the first downbeat."""
    starts = rhythm.beats[np.argmax(rhythm.positions == 1) :: beats].tolist()
    ends = [*starts[1:], rhythm.beats[-1] + 0.5]
    return rhythm.replace(sections=list(map(Section, starts, ends, labels)))
