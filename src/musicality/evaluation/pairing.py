"""Which estimate belongs to which reference, by name."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from musicality.audio import AUDIO_SUFFIXES
from musicality.datasets import Track
from musicality.files import folded
from musicality.formats import ANNOTATION_SUFFIXES

_SUFFIXES = ANNOTATION_SUFFIXES | AUDIO_SUFFIXES


@dataclass
class Pairing:
    claims: dict[str, list[Track]] = field(default_factory=lambda: defaultdict(list))
    """By reference id. More than one is a clash."""
    unpaired: list[Track] = field(default_factory=list)
    ambiguous: list[tuple[Track, list[Track]]] = field(default_factory=list)
    """Estimates that fit several references equally well."""


def pair(references: Sequence[Track], estimates: Sequence[Track]) -> Pairing:
    """Pair by stem, in any letter case. Where references share a stem, folders decide."""
    by_ending: dict[str, list[Track]] = defaultdict(list)
    for reference in references:
        files = [file.name for file in (reference.annotation, reference.audio) if file]
        for ending in {*_endings(reference.id), *(folded(bare(name)) for name in files)}:
            by_ending[ending].append(reference)
    by_id = {reference.id: [reference] for reference in references}

    pairing = Pairing()
    for estimate in estimates:
        found = (by_ending[ending] for ending in _endings(estimate.id) if ending in by_ending)
        fits = by_id.get(estimate.id) or next(found, [])
        if len(fits) == 1:
            pairing.claims[fits[0].id].append(estimate)
        elif fits:
            pairing.ambiguous.append((estimate, fits))
        else:
            pairing.unpaired.append(estimate)
    return pairing


def track_names(references: Sequence[Track]) -> dict[str, str]:
    """What each id is called in the results: its stem, or all of it if the stem is shared."""
    stems = {track.id: bare(track.id).rpartition("/")[2] for track in references}
    uses = Counter(stems.values())
    return {id: stem if uses[stem] == 1 else id for id, stem in stems.items()}


def bare(name: str) -> str:
    """Without suffixes, which trackers stack: `song.beats.txt`, `song.mp3.beats`."""
    stem, suffix = os.path.splitext(name)
    return bare(stem) if suffix.lower() in _SUFFIXES else name


def _endings(id: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = folded(bare(id)).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
