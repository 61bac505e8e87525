"""A song's form: where its sections start, and which of them are the same music.

Boundaries and letters are chosen together, by a beam search from the first bar to the last. Each
section either repeats an earlier one, and gains by how well the two match bar for bar, or is new
and pays a fixed cost. Signs of a boundary and a prior on a section's length decide the rest.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Bools, Floats, Ints, dot_products
from musicality.network.activations import Activations
from musicality.network.beat_features import chroma_by_half_beat, means_between
from musicality.postprocess import priors
from musicality.rhythm.tempo import with_next

_SLOTS = 4  # In a bar.
_KEY_CHANGES = (0, 1, 2)  # Semitones by which a repeat may be higher.
_KEY_CHANGE_COST = 0.12  # In similarity, which is from -1 to 1.
_LEVEL_COST = 0.08  # In similarity, for each unit of log power by which the registers differ.
_LOOP_LEVEL_COST = 1.5
_SAME_MUSIC = 0.4  # A similarity.
_MATCH_WEIGHT = 0.5  # Nats for each second, and each unit of similarity over `_SAME_MUSIC`.
_OTHER_LENGTH_COST = 1.5  # For each unit of the log of the ratio of a repeat's length.
_ODD_LENGTH_COST = 0.5  # Once if the bars are no multiple of 4, and again if of 2.
_JOINED_BARS, _JOINED_SECONDS = 16, 45
_KERNEL_BARS = 4
_LONGEST_SECONDS = 70
_BEAM = 16
_REMEMBERED = 12  # Earlier sections that one may repeat.
_SONG_BARS = 300  # More are a mix, which is cut into blocks so that memory stays bounded.


@dataclass(frozen=True)
class FormSettings:
    boundary_cost: float = 0.0
    """For each section. Higher gives fewer and longer ones."""
    new_letter_cost: float = 1.5
    """For a section that repeats no earlier one."""


def find_form(
    activations: Activations, beats: Floats, bars: Ints, phrase_odds: Floats, settings: FormSettings
) -> tuple[Ints, Ints]:
    """The bar that opens each section, and the number of its letter.

    `bars` are the beats that open one, and `phrase_odds` their log odds of opening a phrase.
    """
    blocks = -(-len(bars) // _SONG_BARS)
    cuts = [len(bars) * block // blocks - 16 for block in range(1, blocks)]
    edges = [0, *(cut + int(phrase_odds[cut : cut + 32].argmax()) for cut in cuts), len(bars)]
    starts: list[int] = []
    letters: list[int] = []
    for first, stop in pairwise(edges):
        marks = np.append(bars, len(beats))[first : stop + 1]
        times = with_next(beats)[marks]
        harmony, distance = _compare_bars(activations, beats, marks)
        novelty = _repeat_novelty(harmony[0]), _novelty(harmony[0]), _novelty(-distance)
        odds = phrase_odds[first:stop] + np.dot([0.7, 0.4, 0.4], novelty) - settings.boundary_cost
        found = _search(times, _similarity(harmony, distance), odds, settings.new_letter_cost)
        found, used = _joined(found, times, odds), max(letters, default=-1) + 1
        starts += [first + start for start, _ in found]
        letters += [used + letter for _, letter in found]
    return np.array(starts), np.array(letters)


def letters_of(activations: Activations, beats: Floats, spans: Ints) -> list[int]:
    """For sections that a person has marked, each given as its first beat and the one after it."""
    marks = np.unique(np.concatenate([spans[-1], *(np.arange(a, b, _SLOTS) for a, b in spans)]))
    if not 2 < len(marks) < 3 * _SONG_BARS:
        return list(range(len(spans)))
    harmony, distance = _compare_bars(activations, beats, marks)
    similarity = _similarity(harmony, distance)
    rows = [slice(*span) for span in np.searchsorted(marks, spans)]
    letters: list[int] = []
    for own in rows:
        pairs = (similarity[:, own, earlier].diagonal(0, 1, 2) for earlier in rows[: len(letters)])
        scores = [_SAME_MUSIC, *(p.sum(axis=1).max() / max(2, p.shape[1]) for p in pairs)]
        letters.append([max(letters, default=-1) + 1, *letters][int(np.argmax(scores))])
    return letters


def _compare_bars(activations: Activations, beats: Floats, marks: Ints) -> tuple[Floats, Floats]:
    """For the bars between these beats: the similarity of their harmony, (key changes, bars, bars),
    and the distance between their registers' levels, (bars, bars)."""
    count = len(marks) - 1
    if activations.chroma is None or activations.registers is None or len(beats) < 2:
        return np.zeros((1, count, count)), np.zeros((count, count))
    first = min(marks[0], len(beats) - 2)
    halves = chroma_by_half_beat(activations.chroma, beats[first : max(marks[-1], first + 2)])
    slots = np.interp(np.arange(count * _SLOTS + 1) / _SLOTS, np.arange(count + 1), marks - first)
    tones = means_between(halves, 2 * slots)
    tones = (tones / np.sqrt(np.sum(tones**2, axis=1, keepdims=True) + 1)).reshape(-1, 2, 12)

    def lowered(semitones: int) -> Floats:
        rows = (np.roll(tones, -semitones, axis=2) - tones.mean(axis=0)).reshape(count, -1)
        return rows / np.sqrt(np.sum(rows**2, axis=1, keepdims=True) + 0.02)

    harmony = [
        dot_products(lowered(up), lowered(0)) - _KEY_CHANGE_COST * (up > 0) for up in _KEY_CHANGES
    ]
    levels = means_between(activations.registers, with_next(beats)[marks] * activations.fps)
    levels = np.maximum(levels, levels.max() - 20)
    return np.array(harmony), np.abs(levels[:, None] - levels).mean(axis=2)


def _similarity(harmony: Floats, distance: Floats) -> Floats:
    """In a song that loops one row of chords, it is the arrangement that tells the parts apart."""
    apart = harmony[0][np.tril_indices(len(distance), -2)]
    # In a loop of four bars, a quarter of all pairs are alike.
    looping = max(0, np.quantile(apart, 0.8) - _SAME_MUSIC) if len(apart) else 0
    return harmony - (_LEVEL_COST + _LOOP_LEVEL_COST * looping) * distance


def _joined(found: list[tuple[int, int]], times: Floats, odds: Floats) -> list[tuple[int, int]]:
    """A part that always comes in pairs, with a much weaker sign between the two than before them,
    is one section."""
    starts, letters = np.array(found).T
    ends = np.append(starts[1:], len(odds))
    is_repeat = np.append(False, np.diff(letters) == 0)
    is_alone = ~is_repeat & ~np.append(is_repeat[1:], True) & (starts > 0)
    joined: list[tuple[int, int]] = []
    for (start, letter), end, repeats in zip(found, ends, is_repeat, strict=True):
        if repeats and letter not in letters[is_alone]:
            first = joined[-1][0]
            is_short = end - first <= _JOINED_BARS and times[end] - times[first] < _JOINED_SECONDS
            if is_short and odds[start] < odds[first] / 2:
                continue
        joined.append((start, letter))
    return joined


def _novelty(similarity: Floats) -> Floats:
    """Foote's: how unlike the bars before each one are to those from it on."""
    size, index = 2 * _KERNEL_BARS, np.arange(len(similarity))
    squares = sliding_window_view(np.pad(similarity, _KERNEL_BARS, "symmetric"), (size, size))
    sides = np.repeat([-1, 1], _KERNEL_BARS)
    return _standardised(squares[index, index] @ sides @ sides)


def _repeat_novelty(similarity: Floats) -> Floats:
    """After Serrà's structure features: how far the set of repeats changes at each bar."""
    count, padded = len(similarity), np.pad(similarity, _KERNEL_BARS)
    along = [padded[k : k + count, k : k + count] for k in range(2 * _KERNEL_BARS)]
    before, after = (
        np.maximum(np.mean(side, axis=0) - _SAME_MUSIC / 2, 0)
        for side in (along[:_KERNEL_BARS], along[_KERNEL_BARS:])
    )
    is_far = np.abs(np.arange(count)[:, None] - np.arange(count)) >= _KERNEL_BARS
    return _standardised(np.linalg.norm((after - before) * is_far, axis=1))


def _standardised(values: Floats) -> Floats:
    """In a song that never changes, the ripples stay small."""
    return (values - values.mean()) / (values.std() + 0.1)


def _search(
    times: Floats, similarity: Floats, odds: Floats, new_cost: float
) -> list[tuple[int, int]]:
    """Each section's first bar and letter. `odds` are for a boundary at each bar."""
    count, seconds = len(odds), float(np.median(np.diff(times)))
    matches = np.zeros((len(similarity), count + 1, count + 1))  # Summed along each diagonal.
    for bar in range(count):
        alike = (similarity[:, bar] - _SAME_MUSIC) * _MATCH_WEIGHT * seconds
        matches[:, bar + 1, 1:] = matches[:, bar, :-1] + alike
    longest = int(_LONGEST_SECONDS / seconds) + 1
    # A section may start at any bar that is not clearly unlikely, and at a few that are.
    is_candidate = (odds >= -1) | (np.arange(count) % (longest // 2 + 1) == 0)
    edges = np.append(np.flatnonzero(is_candidate), count)
    bars = edges - edges[:, None]
    is_at_end = (edges[:, None] == 0) | (edges == count)
    own = _length_scores(np.abs(times[edges] - times[edges, None]) + 1e-9, bars, is_at_end)
    own[1:-1] += odds[edges[1:-1], None]
    # [edge, bars back, hypothesis]: a hypothesis that ended so far back, with a section up to here.
    totals = np.full((len(edges), longest + 1, _BEAM), -np.inf)
    repeated = np.zeros(totals.shape, np.int16)  # The start of the section that it repeats.
    # For each bar, the best hypotheses that end there: the start and length of their last sections.
    recent = np.zeros((count + 1, _BEAM, _REMEMBERED, 2), np.intp)
    beams = np.zeros((len(edges), _BEAM), np.intp)
    totals[0, 0, 0] = 0
    for edge, start in enumerate(edges.tolist()):
        beams[edge] = np.argsort(-totals[edge], axis=None, kind="stable")[:_BEAM]
        back, parent = np.divmod(beams[edge], _BEAM)
        known, opened = recent[start], np.maximum(start - back, 0)
        known[:, 1:] = recent[opened, parent, :-1]
        known[:, 0, 0], known[:, 0, 1] = opened, back
        ends = slice(edge + 1, np.searchsorted(edges, start + longest, "right"))
        lengths = bars[edge, ends]
        gains, earlier = _best_repeats(matches, start, lengths, known)
        reached = np.arange(len(edges))[ends], lengths
        repeated[reached] = np.where(gains < -new_cost, start, earlier)
        scores = totals[edge, back, parent]
        totals[reached] = scores + np.maximum(gains, -new_cost) + own[edge, ends, None]

    sections, edge, hypothesis = [], len(edges) - 1, 0
    while edge:
        back, hypothesis = divmod(int(beams[edge, hypothesis]), _BEAM)
        sections.append((int(edges[edge]) - back, int(repeated[edge, back, hypothesis])))
        edge = int(np.searchsorted(edges, sections[-1][0]))
    letters: dict[int, int] = {}
    for start, repeats in reversed(sections):
        letters[start] = letters.get(repeats, len(set(letters.values())))
    return list(letters.items())


def _best_repeats(matches: Floats, start: int, lengths: Ints, known: Ints) -> tuple[Floats, Ints]:
    """(lengths, hypotheses): what a section from `start` gains by repeating the best of those
    `known` to the hypothesis, and where that one starts."""
    size = matches.shape[1]
    # The hypotheses share most of their sections, so each is matched only once.
    keys, which = np.unique(known[..., 0] * size + known[..., 1], return_inverse=True)
    earlier, sizes = np.divmod(keys, size)
    shared = np.minimum(sizes, lengths[:, None])
    gains = (matches[:, start + shared, earlier + shared] - matches[:, None, start, earlier]).max(0)
    gains -= _OTHER_LENGTH_COST * np.abs(np.log((sizes + 1e-9) / lengths[:, None]))
    gains = gains[:, which.reshape(_BEAM, -1)]
    return gains.max(axis=2), known[np.arange(_BEAM), gains.argmax(axis=2), 0]


def _length_scores(seconds: Floats, bars: Ints, is_at_end: Bools) -> Floats:
    """An intro or an ending may be as short and as odd as it likes."""
    prior, is_short = priors.section_length_prior(seconds)
    odd = _ODD_LENGTH_COST * ((bars % 4 > 0) * 1.0 + (bars % 2 > 0))
    return np.where(is_at_end, prior * np.where(is_short, 0.3, 1), prior - odd)
