"""How well sections are found and named, by mir_eval's measures."""

from collections.abc import Sequence

import numpy as np

from musicality.arrays import Floats
from musicality.rhythm import Section

SECTION_METRICS = ("boundary_f", "boundary_f_3s", "pairwise_f")

_WINDOWS = (0.5, 3.0)  # Seconds.
_FRAME_SECONDS = 0.1
_MOST_FRAMES = 6000  # The pairwise measure takes memory by the square of this.


def score_sections(reference: Sequence[Section], estimate: Sequence[Section]) -> dict[str, float]:
    """Within the reference's span, whose two ends do not count as boundaries."""
    import mir_eval

    start, end = reference[0].start, reference[-1].end
    reference = _inside(reference, start, end) or reference
    if not (estimate := _inside(estimate, start, end)):
        return dict.fromkeys(SECTION_METRICS, 0.0)
    (true, true_labels), (found, labels) = (
        _tiled(sections, start, end) for sections in (reference, estimate)
    )
    frame = max(min(_FRAME_SECONDS, (end - start) / 10), (end - start) / _MOST_FRAMES)
    pairwise = mir_eval.segment.pairwise(true, true_labels, found, labels, frame_size=frame)
    if len(true) == 1 or len(found) == 1:
        boundaries = [float(len(true) == len(found))] * len(_WINDOWS)
    else:
        boundaries = [mir_eval.segment.detection(true, found, w, trim=True)[2] for w in _WINDOWS]
    scores = np.nan_to_num([*boundaries, pairwise[2]])
    return dict(zip(SECTION_METRICS, scores.tolist(), strict=True))


def _inside(sections: Sequence[Section], start: float, end: float) -> list[Section]:
    """A boundary within the narrow window of an end is that end, on either side."""
    return [s for s in sections if s.end > start + _WINDOWS[0] and s.start < end - _WINDOWS[0]]


def _tiled(sections: Sequence[Section], start: float, end: float) -> tuple[Floats, list[str]]:
    """From 0 with no gap, as mir_eval needs: each section lasts until the next one."""
    edges = np.array([start, *(section.start for section in sections[1:]), end]) - start
    # mir_eval takes labels that differ only in case as one, and POP909's "a" is not its "A".
    names = [section.label or f"\n{number}" for number, section in enumerate(sections)]
    numbers = {name: str(number) for number, name in enumerate(names)}
    return np.column_stack([edges[:-1], edges[1:]]), [numbers[name] for name in names]
