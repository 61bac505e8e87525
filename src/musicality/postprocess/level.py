"""The metrical level and phase of the beats, as a choice among readings with a probability each.

The readings are the detected beats, their off-beats, and half and double their tempo. A linear
model weighs the cues of each, and a softmax turns the sums into probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from musicality.arrays import Bools, Floats
from musicality.network.beat_network import LEVELS
from musicality.network.inference import softmax
from musicality.postprocess.constants import FEWEST_BEATS, FLOOR, TINY
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import viterbi
from musicality.rhythm.tempo import fit_tempo

_LARGEST_DEFICIT = 2.0  # In nats. A reading that is further behind skips the beat-level network.
_SAMPLED_BEATS = 192  # A rival's middle is enough for the beat-level network to judge it by.


@dataclass(frozen=True)
class Beats:
    """Beats that are counted through without a stop."""

    times: Floats
    audible: Bools
    """False where a grid runs on through silence. Such beats keep the bars and counts in step,
    and the final `Rhythm` leaves them out."""
    on_grid: Bools

    @staticmethod
    def free(times: Floats) -> "Beats":
        """Beats in free time, which are all audible."""
        return Beats(times, np.ones(len(times), bool), np.zeros(len(times), bool))

    @staticmethod
    def join(parts: Sequence["Beats"]) -> "Beats":
        columns = zip(*((part.times, part.audible, part.on_grid) for part in parts), strict=True)
        return Beats(*map(np.concatenate, columns))

    @property
    def after_silence(self) -> Bools:
        """Which beats are the first to be audible again."""
        return np.diff(self.audible.astype(np.intp), prepend=1) > 0

    def __getitem__(self, chosen: Bools | slice) -> "Beats":
        return Beats(self.times[chosen], self.audible[chosen], self.on_grid[chosen])


@dataclass(frozen=True)
class Reading:
    """A way to count the detected beats."""

    speed: float
    """Its tempo over that of the detected beats."""
    is_shifted: bool
    """Whether it is on the phase that has the lower activation."""


AS_DETECTED = Reading(1, False)
READINGS = (
    *(Reading(speed, shifted) for speed in (1, 0.5) for shifted in (False, True)),
    Reading(2, False),
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A reading applied to one piece: the beats that it gives each stretch, and its chance."""

    reading: Reading
    parts: list[Beats]
    probability: float = 1.0

    @cached_property
    def times(self) -> Floats:
        return np.concatenate([np.zeros(0), *(part.times[part.audible] for part in self.parts)])

    @cached_property
    def bpm(self) -> float:
        """0 with fewer than two beats."""
        return fit_tempo(self.times) or 0


def read_at(
    evidence: Evidence, beats: Beats, speed: float, settings: DecoderSettings
) -> list[Floats]:
    """Give the times of one stretch's beats at this speed, and the same on the other phase.

    The first has the most activation. It shifts on the way only where that gains more than a shift
    costs: on a grid that is many beats, since a syncopated passage sounds just like one.
    """
    if len(beats.times) < 2:
        return [beats.times] * 2
    index = np.arange(len(beats.times))
    places = np.arange(0, index[-1] + TINY, 0.5 if beats.on_grid[0] or speed >= 1 else 1)
    lattice = np.interp(places, index, beats.times)
    if (phases := round(1 / (speed * places[1]))) == 1:
        return [lattice] * 2
    scores, returns = evidence.beat(lattice) + evidence.downbeat(lattice), beats.after_silence
    scores = np.pad(scores, (0, -len(scores) % phases)).reshape(-1, phases)
    cost = settings.grid_shift_cost / (1 if beats.on_grid[0] else FEWEST_BEATS)
    path = np.full(len(scores), scores.sum(axis=0).argmax())
    if returns.any() or scores.max(axis=1).sum() - scores[:, path[0]].sum() > cost:
        jumps = np.full(len(scores), -np.inf)
        jumps[(index[returns] * speed).astype(np.intp)] = -settings.renumbering_cost / 2
        path = viterbi(scores, cost * (np.eye(phases) - 1), jumps)[0]
    chosen = (phases * np.arange(len(path)) + (path + by) % phases for by in (0, phases // 2))
    strong, weak = (lattice[own[own < len(lattice)]] for own in chosen)
    return [beats.times if speed == 1 and not beats.on_grid[0] else strong, weak]


def rank_candidates(
    evidence: Evidence, candidates: list[Candidate], settings: DecoderSettings
) -> list[Candidate]:
    """Give each candidate its probability, and put the likeliest first."""
    if len(candidates) < 2:
        return [replace(candidate, probability=1.0) for candidate in candidates]
    scores = np.array([settings.weigh(describe_reading(evidence, each)) for each in candidates])
    best = -np.inf
    # The beat-level network is slow and only lowers a score, so the best are put to it first.
    for number in np.argsort(-scores) if settings.network_level_weight else ():
        if scores[number] > best - _LARGEST_DEFICIT:
            scores[number] += settings.weigh(judge_reading(evidence, candidates[number]))
        else:
            scores[number] -= _LARGEST_DEFICIT
        best = max(best, scores[number])
    chances = softmax(scores[None])[0].tolist()
    ranked = (replace(each, probability=p) for each, p in zip(candidates, chances, strict=True))
    return sorted(ranked, key=lambda candidate: -candidate.probability)


def describe_reading(evidence: Evidence, candidate: Candidate) -> dict[str, float]:
    """Work out the cues that the frame network gives for a reading.

    level_sure            the network's sureness, if these are the beats that were detected
    level_on_beats        the activation on its beats
    level_between_beats   the lack of activation halfway between them
    level_downbeats       the downbeat activation that it takes in
    level_tempo           the tempo output's probability of its tempo
    """
    times, is_detected = candidate.times, float(candidate.reading == AS_DETECTED)
    on, between = evidence.beat(times), evidence.beat((times[1:] + times[:-1]) / 2)
    return {
        "level_sure": is_detected * float(evidence.beat_sureness(times).mean()),
        "level_on_beats": float(np.log(on.mean() + FLOOR)),
        "level_between_beats": float(np.log(1 - between.mean() + FLOOR)),
        "level_downbeats": float(np.log1p(evidence.downbeat(times).sum())),
        "level_tempo": float(np.log(evidence.tempo_agreement(times).mean() + FLOOR)),
    }


def judge_reading(evidence: Evidence, candidate: Candidate) -> dict[str, float]:
    """Work out the beat-level network's cue: its log probability that the reading is right."""
    times = candidate.times
    if candidate.reading != AS_DETECTED:
        times = times[max(0, (len(times) - _SAMPLED_BEATS) // 2) :][:_SAMPLED_BEATS]
    output = evidence.beat_level(times)
    right = output.level[:, LEVELS.index("right")].mean() if output else 1
    return {"network_level_weight": float(np.log((right + FLOOR) / (1 + FLOOR)))}
