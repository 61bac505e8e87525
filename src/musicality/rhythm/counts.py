"""The dancer's count: 1-8 over two bars of 4 or four of 2, and 1-6 over two bars of 3."""

import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Ints
from musicality.rhythm.bars import bar_lengths, bar_starts, prevailing_meter


def bars_in_count(meters: ArrayLike) -> Ints:
    """Four bars of 2, two of 3 or 4; a longer bar is a count of its own."""
    meters = np.asarray(meters)
    return np.select([meters == 2, meters <= 4], [4, 2], 1)


def count_length(meters: ArrayLike) -> Ints:
    """How far dancers count in a meter."""
    return bars_in_count(meters) * np.asarray(meters)


def counts_from_bars(positions: Ints, meters: ArrayLike, bars_before: ArrayLike) -> Ints:
    """Counts of beats whose bars come `bars_before` whole bars after a 1 of the count."""
    return np.asarray(bars_before) % bars_in_count(meters) * meters + positions


def eights_of(counts: Ints) -> Ints:
    """For each beat, the number of its count, from 1. A pickup before the first 1 is in count 0."""
    return np.cumsum((counts == 1) | (np.diff(counts, prepend=0) < 0))


def positions_from_counts(counts: Ints) -> Ints:
    """Bar positions implied by counts: bars of 4 under an 8, of 3 under a 6, of 5 under a 5.

    A count that restarts early keeps the meter of the whole ones before it.
    """
    if not counts.any():
        return counts
    starts = bar_starts(counts)
    lengths = np.maximum.reduceat(counts, starts)
    repeated = np.diff(lengths, prepend=0) == 0
    whole = np.flatnonzero((repeated | np.roll(repeated, -1)) & (lengths > 4))
    whole = np.union1d(whole, np.flatnonzero(lengths == lengths.max()))
    latest = np.maximum(np.searchsorted(whole, np.arange(len(starts)), "right") - 1, 0)
    cycles = lengths[whole[latest]]
    cycles = np.where(cycles < lengths, lengths.max(), cycles)
    # One lone count that stops at 5 or 7 is more likely an 8 that was cut off.
    own_bar = (cycles % 4 != 0) & (len(starts) > 1)
    meters = np.select([cycles == 6, own_bar], [3, cycles], 4)
    meters = np.repeat(meters, np.diff(starts, append=len(counts)))
    return np.where(counts > 0, (counts - 1) % meters + 1, 0)


def counts_fit_bars(counts: Ints, positions: Ints) -> bool:
    """Whether the count keeps step with the position through each bar, where both are known."""
    known = (counts > 0) & (positions > 0)
    lead = counts - positions
    in_one_bar = known[:-1] & known[1:] & (np.diff(positions) == 1)
    # A live tracker may change its mind by whole bars, or in a bar that it has begun afresh.
    slips = np.diff(lead) % (prevailing_meter(positions) or 1)
    return not ((lead[known] < 0).any() or slips[in_one_bar].any())


def count_restarts(counts: Ints) -> Ints:
    """The index of the first 1, and of each that follows a count of unusual length."""
    ones = np.flatnonzero(counts == 1)
    if len(ones) < 2:
        return ones if len(ones) else np.zeros(1, np.intp)
    lengths = np.diff(ones)
    return ones[np.concatenate([[True], lengths != np.bincount(lengths).argmax()])]


def counts_from_restarts(positions: Ints, restarts: Ints) -> Ints:
    """Count the bars, starting afresh on the downbeat nearest each of the beats `restarts`."""
    starts = bar_starts(positions)
    first_beats = starts - positions[starts] + 1  # A pickup's bar starts before the first beat.
    anchors = np.unique(
        np.searchsorted((first_beats[1:] + first_beats[:-1]) / 2, restarts, "right")
    )
    bars = np.searchsorted(starts, np.arange(len(positions)), "right") - 1
    latest = anchors[np.maximum(np.searchsorted(anchors, bars, "right") - 1, 0)]
    return np.where(
        positions > 0, counts_from_bars(positions, bar_lengths(positions), bars - latest), 0
    )


def holds_counts(positions: Ints) -> bool:
    """Whether a position column counts to 8, as dance sets do, so that it spans two bars."""
    lengths = bar_lengths(positions)
    return bool(lengths.any() and np.median(lengths[lengths > 0]) == count_length(4))
