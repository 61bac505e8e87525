"""A piece's form: where its sections start, and which of them are the same music.

Boundaries and letters are chosen together, by a beam search from the first bar to the last. Each
section either repeats an earlier one, and gains by how well the two match bar for bar, or is new
and pays a fixed cost. Signs of a boundary and a prior on a section's length decide the rest.
"""

import numpy as np

from musicality.arrays import Bools, Floats, Ints, dot_products
from musicality.network.beat_features import chroma_by_half_beat, means_between
from musicality.network.chroma import CHROMA_SIZE
from musicality.postprocess import priors
from musicality.postprocess.constants import (
    BAR_BEATS,
    DYNAMIC_RANGE,
    FAINT,
    FLOOR,
    MOST,
    PHRASE_BARS,
    TINY,
)
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm.tempo import with_next

_KEY_CHANGES = (0, 1, 2)  # A repeat may be higher by so many semitones.
_JOINED_BARS, _JOINED_SECONDS = 16, 45  # A pair of sections is joined up to this length.
_LONGEST_SECONDS = 70
_BEAM = 16
_REMEMBERED = 12  # A section may repeat any of so many before it.
_WINDOW_BARS = 300  # A longer piece is searched so many bars at a time, which bounds the memory.
_SHORT_END_SHARE = 0.3  # An intro or an ending pays only this share of the cost of being short.

Form = list[tuple[int, int]]
"""Each section's first bar, and the number of its letter."""


def find_form(
    evidence: Evidence, beats: Floats, bars: Ints, phrase_odds: Floats, settings: DecoderSettings
) -> tuple[Ints, Ints]:
    """Find the bar that opens each section, and the number of its letter.

    `bars` are the beats that open one, and `phrase_odds` their log odds of opening a phrase.
    """
    marks = np.append(bars, len(beats))
    times, odds = with_next(beats)[marks], phrase_odds.copy()
    form: Form = []
    resume = stop = 0
    while stop < len(bars):
        # A window opens with the last sections that are settled, so that new ones can repeat them.
        known = [each for each in form[-_REMEMBERED:] if each[0] >= resume - _WINDOW_BARS]
        first, stop = known[0][0] if known else resume, min(resume + _WINDOW_BARS, len(bars))
        harmony, distance = _compare_bars(evidence, beats, marks[first : stop + 1], settings)
        novelty = settings.repeat_novelty_weight * _measure_novelty(harmony[0], settings)
        odds[resume:stop] = phrase_odds[resume:stop] + novelty[resume - first :]
        similarity = _combine_similarity(harmony, distance, settings)
        settled = np.array([start for start, _ in known] + [resume]) - first
        found = _search_sections(
            times[first : stop + 1], similarity, odds[first:stop], settled, settings
        )
        letters = dict(known)
        for start, repeats in found:
            new = max((letter for _, letter in form), default=-1) + 1
            letters[first + start] = letters.get(first + repeats, new)
            form.append((first + start, letters[first + start]))
        if stop < len(bars):  # The window's end cut the last section short.
            resume = form.pop()[0] if len(found) > 1 else stop
    starts, numbers = np.array(_join_pairs(form, times, odds)).T
    return starts, numbers


def match_letters(
    evidence: Evidence, beats: Floats, spans: Ints, settings: DecoderSettings
) -> list[int]:
    """Give letters to a person's sections, each given as its first beat and the one after it."""
    marks = np.unique(np.concatenate([spans[-1], *(np.arange(a, b, BAR_BEATS) for a, b in spans)]))
    if not 2 < len(marks) < PHRASE_BARS * _WINDOW_BARS or len(beats) < 2:
        return list(range(len(spans)))
    similarity = _combine_similarity(*_compare_bars(evidence, beats, marks, settings), settings)
    rows = [slice(*span) for span in np.searchsorted(marks, spans)]
    letters: list[int] = []
    for own in rows:
        pairs = (similarity[:, own, earlier].diagonal(0, 1, 2) for earlier in rows[: len(letters)])
        scores = [settings.same_music, *(p.sum(axis=1).max() / max(2, p.shape[1]) for p in pairs)]
        letters.append([max(letters, default=-1) + 1, *letters][int(np.argmax(scores))])
    return letters


def _compare_bars(
    evidence: Evidence, beats: Floats, marks: Ints, settings: DecoderSettings
) -> tuple[Floats, Floats]:
    """Compare the bars that lie between these beats.

    Returns:
        The similarity of their harmony, (key changes, bars, bars), from -1 to 1; and the distance
        between their registers' levels, (bars, bars).
    """
    count, first = len(marks) - 1, min(marks[0], len(beats) - 2)
    halves = chroma_by_half_beat(evidence.chroma, beats[first : max(marks[-1], first + 2)])
    slots = np.arange(count * BAR_BEATS + 1) / BAR_BEATS
    tones = means_between(halves, 2 * np.interp(slots, np.arange(count + 1), marks - first))
    tones /= np.sqrt(np.sum(tones**2, axis=1, keepdims=True) + 1)
    tones = tones.reshape(-1, 2, CHROMA_SIZE // 2)

    def transpose(semitones: int) -> Floats:
        rows = (np.roll(tones, -semitones, axis=2) - tones.mean(axis=0)).reshape(count, -1)
        return rows / np.sqrt(np.sum(rows**2, axis=1, keepdims=True) + FLOOR)

    keys = [transpose(up) for up in _KEY_CHANGES]
    harmony = np.array([dot_products(rows, keys[0]) for rows in keys])
    harmony[1:] -= settings.key_change_cost
    levels = means_between(evidence.registers, with_next(beats)[marks] * evidence.fps)
    levels = np.maximum(levels, levels.max() - DYNAMIC_RANGE)
    return harmony, np.abs(levels[:, None] - levels).mean(axis=2)


def _combine_similarity(harmony: Floats, distance: Floats, settings: DecoderSettings) -> Floats:
    """Lower the similarity of harmony by the distance, most in a song that loops its chords."""
    apart = harmony[0][np.tril_indices(len(distance), -2)]
    # In a loop of four bars, a quarter of all pairs are alike.
    looping = max(0, np.quantile(apart, MOST) - settings.same_music) if len(apart) else 0
    return harmony - (settings.arrangement_weight + settings.looping_weight * looping) * distance


def _join_pairs(form: Form, times: Floats, odds: Floats) -> Form:
    """Join a part that always comes in pairs, with a weaker boundary inside than around it."""
    starts, letters = np.array(form).T
    ends = np.append(starts[1:], len(odds))
    is_repeat = np.append(False, np.diff(letters) == 0)
    is_alone = ~is_repeat & ~np.append(is_repeat[1:], True) & (starts > 0)
    joined: Form = []
    for (start, letter), end, repeats in zip(form, ends, is_repeat, strict=True):
        if repeats and letter not in letters[is_alone]:
            first = joined[-1][0]
            is_short = end - first <= _JOINED_BARS and times[end] - times[first] < _JOINED_SECONDS
            # No sign marks the start of the first section, so its end stands in for that.
            if is_short and odds[start] < odds[first or end % len(odds)]:
                continue
        joined.append((start, letter))
    return joined


def _measure_novelty(similarity: Floats, settings: DecoderSettings) -> Floats:
    """Measure how far the set of repeats changes at each bar, after Serrà's structure features."""
    count, padded = len(similarity), np.pad(similarity, PHRASE_BARS)
    along = [padded[k : k + count, k : k + count] for k in range(2 * PHRASE_BARS)]
    before, after = (
        np.maximum(np.mean(side, axis=0) - settings.same_music / 2, 0)
        for side in (along[:PHRASE_BARS], along[PHRASE_BARS:])
    )
    is_far = np.abs(np.arange(count)[:, None] - np.arange(count)) >= PHRASE_BARS
    novelty = np.linalg.norm((after - before) * is_far, axis=1)
    return (novelty - novelty.mean()) / (novelty.std() + FAINT / 2)  # Ripples alone stay small.


def _search_sections(
    times: Floats, similarity: Floats, odds: Floats, settled: Ints, settings: DecoderSettings
) -> list[tuple[int, int]]:
    """Find each section's first bar, and that of the section which it repeats, or its own.

    `odds` are for a boundary at each bar. The search starts at the last of the `settled` bars, and
    the others open earlier sections.
    """
    count, seconds = len(odds), float(np.median(np.diff(times)))
    matches = np.zeros((len(similarity), count + 1, count + 1))  # They are summed along diagonals.
    for bar in range(count):
        alike = (similarity[:, bar] - settings.same_music) * settings.match_weight * seconds
        matches[:, bar + 1, 1:] = matches[:, bar, :-1] + alike
    longest = int(_LONGEST_SECONDS / seconds) + 1
    # A section may start at any bar that is not clearly unlikely, and at a few that are.
    ahead = np.arange(count) - settled[-1]
    is_candidate = (ahead >= 0) & ((odds >= -1) | (ahead % (longest // 2 + 1) == 0))
    edges = np.append(np.flatnonzero(is_candidate), count)
    bars = edges - edges[:, None]
    is_at_end = (edges[:, None] == 0) | (edges == count)
    own = _score_lengths(np.abs(times[edges] - times[edges, None]), is_at_end)
    own[1:-1] += odds[edges[1:-1], None] - settings.boundary_cost
    # [edge, bars back, hypothesis]: a hypothesis that ended so far back, with a section up to here.
    totals = np.full((len(edges), longest + 1, _BEAM), -np.inf)
    repeated = np.zeros(totals.shape, np.int16)  # Each is the start of the section that it repeats.
    # For each bar, the best hypotheses that end there: the start and length of their last sections.
    recent = np.zeros((count + 1, _BEAM, _REMEMBERED, 2), np.intp)
    recent[settled[-1], :, : len(settled) - 1] = np.c_[settled[:-1], np.diff(settled)][::-1]
    beams = np.zeros((len(edges), _BEAM), np.intp)
    totals[0, 0, 0] = 0
    for edge, start in enumerate(edges.tolist()):
        beams[edge] = np.argsort(-totals[edge], axis=None, kind="stable")[:_BEAM]
        back, parent = np.divmod(beams[edge], _BEAM)
        known, opened = recent[start], np.maximum(start - back, 0)
        if edge:
            known[:, 1:] = recent[opened, parent, :-1]
            known[:, 0, 0], known[:, 0, 1] = opened, back
        ends = slice(edge + 1, np.searchsorted(edges, start + longest, "right"))
        lengths = bars[edge, ends]
        gains, earlier = _find_best_repeats(matches, start, lengths, known, settings)
        reached = np.arange(len(edges))[ends], lengths
        repeated[reached] = np.where(gains < -settings.new_letter_cost, start, earlier)
        gains = np.maximum(gains, -settings.new_letter_cost)
        totals[reached] = totals[edge, back, parent] + gains + own[edge, ends, None]

    sections, edge, hypothesis = [], len(edges) - 1, 0
    while edge:
        back, hypothesis = divmod(int(beams[edge, hypothesis]), _BEAM)
        sections.append((int(edges[edge]) - back, int(repeated[edge, back, hypothesis])))
        edge = int(np.searchsorted(edges, sections[-1][0]))
    return sections[::-1]


def _find_best_repeats(
    matches: Floats, start: int, lengths: Ints, known: Ints, settings: DecoderSettings
) -> tuple[Floats, Ints]:
    """Match a section from `start`, of each length, with those `known` to each hypothesis.

    Returns:
        (lengths, hypotheses): what it gains by repeating the best, and where that one starts.
    """
    size = matches.shape[1]
    # The hypotheses share most of their sections, so each is matched only once.
    keys, which = np.unique(known[..., 0] * size + known[..., 1], return_inverse=True)
    earlier, sizes = np.divmod(keys, size)
    shared = np.minimum(sizes, lengths[:, None])
    gains = (matches[:, start + shared, earlier + shared] - matches[:, None, start, earlier]).max(0)
    gains -= settings.other_length_cost * np.abs(np.log((sizes + TINY) / lengths[:, None]))
    gains = gains[:, which.reshape(_BEAM, -1)]
    return gains.max(axis=2), known[np.arange(_BEAM), gains.argmax(axis=2), 0]


def _score_lengths(seconds: Floats, is_at_end: Bools) -> Floats:
    """Score sections of these lengths. An intro or an ending may be short."""
    prior, is_short = priors.section_length_prior(seconds + TINY)
    return prior * np.where(is_at_end & is_short, _SHORT_END_SHARE, 1)
