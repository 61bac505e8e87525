"""Where one song of an album or a mix gives way to the next.

A song repeats itself, and no other. So a cut is likely where nothing before it resembles anything
after it. A logistic model weighs that with silence and tempo. The likeliest cuts are made first,
and each side is then judged again as if it were alone.
"""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from musicality.arrays import Floats, Ints, dot_products
from musicality.network.chroma import CHROMA_POOLING
from musicality.network.heads import POOLING, TEMPO_BPMS
from musicality.postprocess.constants import (
    BAR_BEATS,
    DYNAMIC_RANGE,
    FLOOR,
    MOST,
    SILENT_BELOW,
    TAP_SECONDS,
    TINY,
)
from musicality.postprocess.evidence import Evidence
from musicality.postprocess.level import READINGS, Candidate
from musicality.postprocess.settings import DecoderSettings
from musicality.postprocess.viterbi import viterbi

_BLOCK_STEPS = 16  # A block is 2.56 s, which is about a bar.
_CONTEXT_BLOCKS = 48  # Two minutes on each side hold a verse and a chorus.
_FEWEST_BLOCKS = 6  # A shorter piece is a jingle or a false ending.
_NEAR_BLOCKS = 8
_NEIGHBOURS = 2  # Blocks that are so near each other sound alike without being a repeat.
_PLACES_AT_ONCE = 256  # Hours of them at once would take much memory.
_GAP_STEPS = 7  # A gap between two songs lasts at least a second.


@dataclass(frozen=True)
class Blocks:
    """The blocks of a recording that have a beat."""

    cuts: Ints
    """For each, the quietest step between it and the block before."""
    quiet: Floats
    """The loudness at that step."""
    loudness: Floats
    harmony: Floats
    """(blocks, blocks) of log distances, which hold only for blocks that one cut can compare."""
    sound: Floats
    """The same for harmony and timbre together."""
    tempo: Floats


@dataclass(frozen=True)
class Excerpt:
    """One piece's share of a recording. The times are in seconds, on the recording's clock."""

    evidence: Evidence
    offset: float
    """Where the evidence starts. In a crossfade, it reaches a little past the cuts."""
    start: float
    end: float
    """The cuts around it, which are infinite at the recording's ends."""
    onset: float
    """Where its sound starts, if a silence parts it from the piece before; or else infinite."""


def split_recording(evidence: Evidence, cuts: list[tuple[int, bool]]) -> list[Excerpt]:
    """Divide the evidence at the cuts from `find_cuts`."""
    step, steps, excerpts = POOLING / evidence.fps, len(evidence.loudness), []
    for (first, is_parted), (stop, ends_parted) in pairwise([(0, True), *cuts, (steps, True)]):
        origin = first - (0 if is_parted else 2 * _BLOCK_STEPS)
        own = evidence.excerpt(origin, stop + (0 if ends_parted else 2 * _BLOCK_STEPS))
        start, end = first * step if first else -np.inf, stop * step if stop < steps else np.inf
        onset = np.inf
        if first and is_parted:
            onset = start + step * np.argmax(own.loudness > np.median(own.loudness) - SILENT_BELOW)
        excerpts.append(Excerpt(own, origin * step, start, end, float(onset)))
    return excerpts


def match_beats(excerpts: list[Excerpt], choices: list[list[Candidate]]) -> list[Candidate]:
    """Choose each piece's reading. In a crossfade, a DJ lays one song's beats on the other's.

    So two readings that agree there gain more than any one song's doubt is worth.
    """
    scores = np.full((len(choices), len(READINGS)), -np.inf)
    bonuses = np.zeros((len(choices), len(READINGS), len(READINGS)))
    for number, own in enumerate(choices):
        scores[number, : len(own)] = [np.log(each.probability + FLOOR) for each in own]
    lengths = np.array([excerpt.evidence.seconds + TINY for excerpt in excerpts])
    scores *= (lengths / lengths.mean())[:, None]  # A longer piece has more say.
    for number, (old, new) in enumerate(pairwise(excerpts), 1):
        shared = new.offset, old.offset + old.evidence.seconds
        before, after = (
            [t[slice(*np.searchsorted(t, shared))] for t in (c.times + e.offset for c in own)]
            for e, own in ((old, choices[number - 1]), (new, choices[number]))
        )
        for (row, one), (column, other) in product(enumerate(before), enumerate(after)):
            hits = np.sum(np.abs(one[:, None] - other) < TAP_SECONDS)
            is_matched = hits > MOST * max(len(one), len(other), BAR_BEATS)
            bonuses[number, row, column] = -np.log(FLOOR) * is_matched
    return [own[best] for own, best in zip(choices, viterbi(scores, bonuses)[0], strict=True)]


def find_cuts(evidence: Evidence, settings: DecoderSettings) -> list[tuple[int, bool]]:
    """Find the step at which each piece after the first starts, and whether that is in silence."""
    blocks, cuts = describe_blocks(evidence), []
    pending = [(0, len(blocks.cuts))]
    # Most recordings are one song. But after one gap or crossfade, more of its kind are likely.
    first_costs = np.full(2, settings.first_cut_cost)
    while pending:
        first, stop = pending.pop(0)
        places, cues = describe_cuts(blocks, first, stop)
        is_silent = (cues["cut_silence"] > SILENT_BELOW).astype(np.intp)
        odds, made = settings.weigh(cues) - first_costs[is_silent], []
        while odds.max(initial=0) > 0:
            best = odds.argmax()
            made.append(places[best])
            cuts.append((int(blocks.cuts[places[best]]), bool(is_silent[best])))
            first_costs[is_silent[best]] = 0
            odds[np.abs(places - places[best]) < 2 * _CONTEXT_BLOCKS] = 0
        pending += pairwise([first, *sorted(made), stop]) if made else []
    return sorted(cuts)


def describe_blocks(evidence: Evidence) -> Blocks:
    """Compare each block that has a beat with those near it, in harmony, timbre and tempo."""
    count = len(evidence.curve) // POOLING // _BLOCK_STEPS

    def split(rows: Floats, per_step: int = 1) -> Floats:
        size = _BLOCK_STEPS * per_step
        return rows[: count * size].reshape(count, size, rows.shape[1])

    tempi = split(evidence.tempo).mean(axis=1)
    kept = np.flatnonzero(tempi[:, -1] < 0.5)
    harmony = split(evidence.chroma, POOLING // CHROMA_POOLING).mean(axis=1, dtype=np.float32)
    harmony /= np.linalg.norm(harmony, axis=1, keepdims=True) + TINY
    timbre = split(evidence.spectrum).max(axis=1).astype(np.float32)
    loudness = timbre.max(axis=1)
    timbre = np.maximum(timbre - loudness[:, None], -DYNAMIC_RANGE)
    timbre = (timbre - timbre.mean(axis=1, keepdims=True)) / np.sqrt(timbre.shape[1])
    # Tempi go round a circle, once in an octave, so that a half-time chorus is no other song.
    turns = 2 * np.pi * np.log2(TEMPO_BPMS)
    tempo = dot_products(tempi[:, :-1], np.array([np.sin(turns), np.cos(turns)]))

    middles = kept * _BLOCK_STEPS + _BLOCK_STEPS // 2
    padded = np.pad(evidence.loudness, (_GAP_STEPS // 2, _GAP_STEPS), constant_values=np.inf)
    quiet = sliding_window_view(padded, _GAP_STEPS).max(axis=1)
    steps = [start + quiet[start:stop].argmin() for start, stop in pairwise([0, *middles])]
    cuts = np.array(steps, np.intp)
    harmony, timbre, tempo = (_measure_distances(rows[kept]) for rows in (harmony, timbre, tempo))
    squares = map(_as_square, (harmony, harmony + timbre, tempo))
    return Blocks(cuts, quiet[cuts], loudness[kept], *squares)


def describe_cuts(blocks: Blocks, first: int, stop: int) -> tuple[Ints, dict[str, Floats]]:
    """List the blocks from `first` to `stop` that could open a piece, with the cues of each.

    cut_silence   how far the sound falls there, in log power
    cut_room      whether both sides are long enough to be songs, where there is no silence
    cut_harmony   how far apart the two most alike blocks are, one from each side
    cut_repeats   how much worse the blocks near the cut match the other side than their own
    cut_tempo     the same for the tempo
    """
    places = np.arange(first + _FEWEST_BLOCKS, stop - _FEWEST_BLOCKS + 1)
    batches = np.array_split(places, 1 + len(places) // _PLACES_AT_ONCE)
    rows = np.hstack([_compare_sides(blocks, first, batch, stop) for batch in batches])
    names = ("cut_silence", "cut_room", "cut_harmony", "cut_repeats", "cut_tempo")
    return places, dict(zip(names, rows, strict=True)) | {"cut_cost": -np.ones(len(places))}


def _measure_distances(rows: Floats) -> Floats:
    """The log of the squared distance from each row to those around it, which is the middle one."""
    reach = 2 * _CONTEXT_BLOCKS
    distances = np.full((len(rows), 2 * reach + 1), np.inf, np.float32)
    for lag in range(_NEIGHBOURS + 1, min(len(rows), reach)):
        squared = np.square(rows[lag:] - rows[:-lag]).sum(axis=1)
        distances[:-lag, reach + lag] = distances[lag:, reach - lag] = squared
    return np.log1p(distances / FLOOR)


def _as_square(band: Floats) -> Floats:
    """View a band around a matrix's diagonal as the matrix, which for hours would be too large."""
    size, width = band.shape
    return sliding_window_view(band.ravel()[width // 2 :], size)[:: width - 1][:size]


def _compare_sides(blocks: Blocks, first: int, places: Ints, stop: int) -> Floats:
    """(cues, places), in the order of `describe_cuts`. A block next to a cut is on neither side."""
    reach = places[:, None] + np.arange(-_CONTEXT_BLOCKS, _CONTEXT_BLOCKS)
    around = reach.clip(first, stop - 1)
    left, right = slice(_CONTEXT_BLOCKS - 1), slice(_CONTEXT_BLOCKS + 1, None)
    before = slice(left.stop - _NEAR_BLOCKS, left.stop)
    after = slice(right.start, right.start + _NEAR_BLOCKS)

    def lead_of_own_side(distances: Floats) -> Floats:
        leads = []
        for near, other in ((before, right), (after, left)):
            rows = distances[around[:, near, None], around[:, None]]
            lead = rows[..., other].min(axis=2) - rows.min(axis=2)
            leads.append(lead.mean(axis=1, where=(around == reach)[:, near]))
        return np.minimum(*leads)

    usual = np.nanmedian(np.where(around == reach, blocks.loudness[around], np.nan), axis=1)
    silence = np.clip(usual - blocks.quiet[places], SILENT_BELOW / 2, DYNAMIC_RANGE)
    room = np.log(np.minimum(1, 2 * np.minimum(places - first, stop - places) / _CONTEXT_BLOCKS))
    harmony = blocks.harmony[around[:, left, None], around[:, None, right]].min(axis=(1, 2))
    leads = map(lead_of_own_side, (blocks.sound, blocks.tempo))
    return np.array([silence, room * (1 - silence / DYNAMIC_RANGE), harmony, *leads])
