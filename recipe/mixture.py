"""What the networks learn from, in what shares, and which of it no network may learn from."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from musicality.corpus import build
from musicality.datasets.splits import assign


@dataclass(frozen=True)
class Source:
    material: str
    """A folder of the MIDI sets, a kind of generated piece, or a dataset of labelled recordings."""
    style: str
    clips: float
    """Its share of the clips, in parts of a thousand."""
    songs: float = 0
    """Its share of the whole songs, from which the beat-level network learns counts and form."""
    only_swung: bool = False


RECORDED = "recorded"
SOURCES = {
    "lieder": Source("openscore/lieder", "classical", 110, 40),
    "quartets": Source("openscore/quartets", "classical", 130, 20),
    "symphonies": Source("openscore/orchestral", "classical", 75),
    "solos": Source("weimar", "jazz", 110, 60),
    "swing": Source("swing", "jazz", 10),
    "accompaniment": Source("accompaniment", "live", 40, 20),
    "shuffle": Source("shuffle", "live", 15, 10),
    "blues": Source("blues", "acoustic", 35, 20),
    "band": Source("lakh", "varied", 65, 280),
    "loud": Source("lakh", "loud", 40, 50),
    "live": Source("lakh", "live", 70, 250),
    "swung": Source("lakh", "acoustic", 70, 60, only_swung=True),
    "concert": Source("lakh", "concert", 10),
    "pop909": Source("pop909", "varied", 25, 170),
    "drummers": Source("groove", "ballroom", 30),
    "two-beat": Source("two-beat", "loud", 20, 10),
    "club": Source("club", "club", 60, 25),
    "latin": Source("latin", "ballroom", 12, 10),
    "machine": Source("machine", "varied", 40, 20),
    "odd": Source("odd", "varied", 17, 15),
    "compound": Source("compound", "varied", 12),
    "arpeggios": Source("arpeggios", "ballroom", 15),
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
