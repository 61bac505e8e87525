"""Obeying "this beat is a 1", for beats within bars and for bars within counts alike."""

import numpy as np

from musicality.arrays import Ints


def anchored(places: Ints, cycles: Ints, anchors: Ints) -> Ints:
    """`places` (from 0, in cycles of the given lengths), renumbered so that each anchor is a 0.

    An anchor that disagrees is counted on from, up to the next. The first also corrects what led
    up to it, back to the last irregularity: a wrong phase is nearly always wrong from there.
    """
    places = places.copy()
    decoded = places.copy()
    for number, (anchor, stop) in enumerate(
        zip(anchors, [*anchors[1:], len(places)], strict=False)
    ):
        if decoded[anchor] == 0:
            continue
        start = anchor
        if number == 0:
            regular = (decoded[:anchor] + 1) % cycles[:anchor] == decoded[1 : anchor + 1]
            regular &= cycles[:anchor] == cycles[anchor]
            start = np.flatnonzero(~regular).max(initial=-1) + 1
        places[start:stop] = (np.arange(start, stop) - anchor) % cycles[anchor]
    return places
