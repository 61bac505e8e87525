"""The metrical level and phase of the beats, as a choice among readings with a probability each.

The readings are the detected beats, their off-beats, and half and double their tempo. A linear
model weighs the cues of each, and a softmax turns the sums into probabilities.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from musicality.arrays import Bools, Floats
from musicality.network.beat_network import LEVELS
from musicality.network.inference import softmax
from musicality.postprocess import priors
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.presence import is_loop
from musicality.postprocess.viterbi import viterbi
from musicality.rhythm.tempo import fit_tempo

FEWEST_BEATS = 8
"""Half of fewer would be no pulse."""

_LOOP_BPMS = (80, 180)  # The range that producers name loops in.
_MAX_DEFICIT = 4.0  # Nats. Readings further behind skip the beat-level network, which only lowers.
_TEMPERATURE = 2.0
"""The weights are fitted to rendered songs, whose level nobody disputes. People do differ, and
records are harder, so the probabilities are flattened."""
_SAMPLED_BEATS = 192  # A rival's middle is enough for the beat-level network to judge it by.
_SHIFT_AFTER_SILENCE = 3.0  # Clear beats.


@dataclass(frozen=True)
class LevelSettings:
    tempo_prior_weight: float = 0.3
    """Weight of the prior on the tempi that people tap, for curves that have no tempo output."""
    network_level_weight: float = 1.0
    """Weight of the beat-level network's judgement of level and phase."""
    grid_shift_cost: float = 50.0
    """How many clear off-beats it takes to shift a grid by half a beat, as an edit does."""


@dataclass(frozen=True)
class Beats:
    """Beats that are counted through without a stop."""

    times: Floats
    audible: Bools
    """False where a grid runs on through silence. Such beats keep the bars and counts in step,
    and the final `Rhythm` leaves them out."""
    on_grid: Bools

    @property
    def after_silence(self) -> Bools:
        """Which beats are the first to be audible again."""
        return np.diff(self.audible.astype(np.intp), prepend=1) > 0

    def __getitem__(self, chosen: Bools | slice) -> "Beats":
        return Beats(self.times[chosen], self.audible[chosen], self.on_grid[chosen])

    @staticmethod
    def join(parts: Sequence["Beats"]) -> "Beats":
        columns = zip(*((part.times, part.audible, part.on_grid) for part in parts), strict=True)
        return Beats(*map(np.concatenate, columns))


def free_beats(times: Floats) -> Beats:
    return Beats(times, np.ones(len(times), bool), np.zeros(len(times), bool))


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


@dataclass(frozen=True)
class Candidate:
    """A reading applied to one song: the beats that it gives each segment, and its chance."""

    reading: Reading
    parts: list[Beats]
    bpm: float
    probability: float = 1.0

    @property
    def times(self) -> Floats:
        return np.concatenate([part.times[part.audible] for part in self.parts])


def read_as(evidence: Evidence, beats: Beats, reading: Reading, settings: LevelSettings) -> Floats:
    """The times of one segment's beats in this reading.

    Its phase is that with the most activation. It shifts on the way only where that gains more than
    a shift costs: on a grid that is many beats, since a syncopated passage sounds just like one.
    """
    if len(beats.times) < 2 or (reading == AS_DETECTED and not beats.on_grid[0]):
        return beats.times
    index = np.arange(len(beats.times))
    places = np.arange(0, index[-1] + 0.1, 0.5 if beats.on_grid[0] or reading.speed >= 1 else 1)
    lattice = np.interp(places, index, beats.times)
    if (phases := round(1 / (reading.speed * places[1]))) == 1:
        return lattice
    scores, returns = evidence.beat(lattice) + evidence.downbeat(lattice), beats.after_silence
    scores = np.pad(scores, (0, -len(scores) % phases)).reshape(-1, phases)
    cost = settings.grid_shift_cost / (1 if beats.on_grid[0] else 8)
    path = np.full(len(scores), scores.sum(axis=0).argmax())
    if returns.any() or scores.max(axis=1).sum() - scores[:, path[0]].sum() > cost:
        jumps = np.full(len(scores), -np.inf)
        jumps[(index[returns] * reading.speed).astype(np.intp)] = -_SHIFT_AFTER_SILENCE
        path = viterbi(scores, cost * (np.eye(phases) - 1), jumps)[0]
    chosen = phases * np.arange(len(path)) + (path + reading.is_shifted * phases // 2) % phases
    return lattice[chosen[chosen < len(lattice)]]


def rank_readings(
    evidence: Evidence,
    place: Callable[[Reading], list[Beats]],
    allows: Callable[[float], bool],
    settings: LevelSettings,
) -> list[Candidate]:
    """The readings whose tempo is allowed, the likeliest first. `place` gives each one's beats."""
    candidates = []
    for reading in READINGS:
        candidate = Candidate(reading, place(reading), 0)
        if len(candidate.times) < (FEWEST_BEATS if reading == AS_DETECTED else FEWEST_BEATS // 2):
            break
        if (bpm := fit_tempo(candidate.times)) and allows(bpm):
            candidates.append(Candidate(reading, candidate.parts, bpm))
    if len(candidates) < 2:
        return candidates

    weights = {**priors.fitted()["level"], "tempo prior": settings.tempo_prior_weight}
    scores = np.array([_weigh(frame_cues(evidence, c), weights) for c in candidates])
    best = -np.inf
    for number in np.argsort(-scores):
        if scores[number] > best - _MAX_DEFICIT and settings.network_level_weight:
            cues = beat_level_cues(evidence, candidates[number])
            scores[number] += settings.network_level_weight * _weigh(cues, weights)
        else:
            scores[number] -= _MAX_DEFICIT * bool(settings.network_level_weight)
        best = max(best, scores[number])
    ranked = zip(candidates, softmax(scores[None] / _TEMPERATURE)[0].tolist(), strict=True)
    return [Candidate(c.reading, c.parts, c.bpm, p) for c, p in sorted(ranked, key=lambda x: -x[1])]


def frame_cues(evidence: Evidence, candidate: Candidate) -> dict[str, float]:
    """What the frame network, the tempo prior and the cut of the file say of a reading."""
    times = candidate.times
    on, between = evidence.beat(times), evidence.beat((times[1:] + times[:-1]) / 2)
    is_sequenced = np.mean(np.concatenate([part.on_grid for part in candidate.parts])) > 0.5
    # A tempo output has learned which tempi are usual. Adding the prior to it doubles slow songs.
    prior = priors.tempo_prior(candidate.bpm, bool(is_sequenced))
    return {
        "as detected": float(candidate.reading == AS_DETECTED),
        "on beats": float(np.log(on.mean() + 0.02)),
        "between beats": float(np.log(1.02 - between.mean())),
        "tempo output": float(np.log(evidence.tempo_agreement(times).mean() + 0.01)),
        "tempo prior": float(prior if evidence.activations.tempo is None else 0),
        "loop": float(is_loop(evidence, times) and _LOOP_BPMS[0] <= candidate.bpm < _LOOP_BPMS[1]),
    }


def beat_level_cues(evidence: Evidence, candidate: Candidate) -> dict[str, float]:
    """What the beat-level network says of a reading: a log probability, so it only lowers."""
    times = candidate.times
    if candidate.reading != AS_DETECTED:
        times = times[max(0, (len(times) - _SAMPLED_BEATS) // 2) :][:_SAMPLED_BEATS]
    if (output := evidence.beat_level(times)) is None:
        return {}
    return {"judged right": float(np.log(output.level[:, LEVELS.index("right")].mean() + 0.01))}


def _weigh(cues: dict[str, float], weights: dict[str, float]) -> float:
    return sum(weights[name] * value for name, value in cues.items())
