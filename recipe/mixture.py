"""What the networks learn from, in what shares, and which of it no network may learn from."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from musicality import MusicalityError
from musicality.corpus import build
from musicality.corpus.arrange import swings
from musicality.corpus.jazz import read_solo
from musicality.corpus.midi import at_tapped_level, read_score
from musicality.datasets.splits import assign


@dataclass(frozen=True)
class Source:
    material: str
    """A folder of the MIDI sets, a kind of generated piece, or a dataset of labelled recordings."""
    style: str
    clips: float
    """Its share of the clips, against the other sources'."""
    songs: float = 0
    """Its share of the whole songs, from which the beat-level network learns counts and form."""
    takes: Callable[[Path], bool] | None = None
    """Which of the folder's files it draws from, if not all."""


@cache
def is_swung(path: Path) -> bool:
    with suppress(MusicalityError):
        return swings(at_tapped_level(read_score(path)))
    return False


@cache
def is_slow(solo: Path) -> bool:
    """Famous solos are mostly quick, and a network that hears few ballads doubles their tempo."""
    with suppress(MusicalityError):
        return read_solo(np.random.default_rng(0), solo, np.inf).score.bpm < 110
    return False


RECORDED = "recorded"
SOURCES = {
    "lieder": Source("openscore/lieder", "classical", 110, 40),
    "quartets": Source("openscore/quartets", "classical", 130, 20),
    "symphonies": Source("openscore/orchestral", "classical", 75),
    "solos": Source("weimar", "jazz", 90, 60),
    "ballads": Source("weimar", "jazz", 45, 20, is_slow),
    "swing": Source("swing", "jazz", 10),
    "accompaniment": Source("accompaniment", "live", 40, 20),
    "shuffle": Source("shuffle", "live", 15, 10),
    "blues": Source("blues", "acoustic", 35, 20),
    "band": Source("lakh", "varied", 65, 280),
    "loud": Source("lakh", "loud", 40, 50),
    "live": Source("lakh", "live", 70, 250),
    "swung": Source("lakh", "acoustic", 70, 60, is_swung),
    "concert": Source("lakh", "concert", 10),
    "pop909": Source("pop909", "varied", 25, 170),
    "drummers": Source("groove", "ballroom", 30),
    "two-beat": Source("two-beat", "loud", 20, 10),
    "club": Source("club", "club", 60, 25),
    "latin": Source("latin", "ballroom", 12, 10),
    "machine": Source("machine", "varied", 40, 20),
    "odd": Source("odd", "varied", 17, 15),
    "compound": Source("compound", "varied", 12),
    "arpeggios": Source("arpeggios", "ballroom", 35),
    "rap": Source("rap", "club", 8),
    "beatless": Source("beatless", "varied", 20),
    "modules": Source("corpus/sequenced", RECORDED, 20),
    "clicked": Source("corpus/recordings", RECORDED, 85),
    "played": Source("corpus/played", RECORDED, 15),
}

_HELD_OUT_COMPOSERS = (
    *("Arne", "Beach", "Borodin", "Bruckner", "Dvorak", "Faure", "Gounod", "Lang", "Mayer"),
    *("Saint_Georges", "Schumann_Clara"),
)
_PARTS = {
    "lakh": {"train": 0.96, "validation": 0.04},
    "pop909": {"train": 0.75, "validation": 0.1, "test": 0.15},
    "weimar": {"train": 0.88, "validation": 0.12},
}


def part(collection: str, artist: str) -> str:
    """Whole composers, soloists and bands are held out, so that validation is as hard as use."""
    if collection in _PARTS:
        return assign(artist, _PARTS[collection])
    return "validation" if artist.startswith(_HELD_OUT_COMPOSERS) else "train"


@cache
def files_of(midi: Path, collection: str, wanted: str) -> list[build.Job]:
    return [
        job for job in build.midi_jobs(midi / collection) if part(collection, job.artist) == wanted
    ]
