"""What a dataset holds: hours, tempi, meters and the like."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from musicality.datasets.dataset import Dataset
from musicality.datasets.duration import declared_seconds
from musicality.datasets.splits import read_splits
from musicality.datasets.track import Track
from musicality.errors import MusicalityError

_BAND_BPM = 20


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Figures ready for JSON. Files that cannot be read are left out and listed under `errors`."""
    tally = _Tally()
    for track in dataset.tracks:
        for add in (tally.add_audio, tally.add_annotation):
            try:
                add(track)
            except MusicalityError as error:
                tally.errors.append(str(error))
    ids = {track.id for track in dataset.tracks}
    splits = read_splits(dataset.folder)
    parts = splits.parts if splits else {}
    bands = Counter(round(tempo) // _BAND_BPM * _BAND_BPM for tempo in tally.tempi)
    spread = np.percentile(tally.tempi, [0, 50, 100]).round(1).tolist() if tally.tempi else []
    return {
        "name": dataset.name,
        "tracks": len(dataset.tracks),
        "with_audio": sum(track.audio is not None for track in dataset.tracks),
        "annotated": sum(track.annotation is not None for track in dataset.tracks),
        **tally.counts,
        "hours": round(tally.seconds / 3600, 4),
        "annotated_hours": round(tally.annotated_seconds / 3600, 4),
        "tempo": dict(zip(("min", "median", "max"), spread, strict=False)),
        "tempi": {f"{low}-{low + _BAND_BPM - 1}": bands[low] for low in sorted(bands)},
        "meters": {str(meter): tally.meters[meter] for meter in sorted(tally.meters)},
        "states": dict(tally.states.most_common()),
        "tags": dict(tally.tags.most_common()),
        "artists": len(tally.artists - {""}),
        "people": list(dataset.people),
        "splits": {part: len(ids.intersection(members)) for part, members in parts.items()},
        "errors": tally.errors,
    }


@dataclass
class _Tally:
    seconds: float = 0
    annotated_seconds: float = 0
    counts: dict[str, int] = field(
        default_factory=lambda: {"with_positions": 0, "with_counts": 0, "no_beat": 0, "beats": 0}
    )
    tempi: list[float] = field(default_factory=list)
    meters: Counter[int] = field(default_factory=Counter)
    states: Counter[str] = field(default_factory=Counter)
    tags: Counter[str] = field(default_factory=Counter)
    artists: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)

    def add_audio(self, track: Track) -> None:
        if track.audio is not None:
            self.seconds += declared_seconds(track.audio)

    def add_annotation(self, track: Track) -> None:
        if track.annotation is None:
            return
        rhythm, meta = track.read(), track.meta
        self.counts["with_positions"] += bool(rhythm.positions.any())
        self.counts["with_counts"] += bool(rhythm.counts.any())
        self.counts["no_beat"] += not len(rhythm.beats)
        self.counts["beats"] += len(rhythm.beats)
        if tempo := rhythm.tempo:
            self.tempi.append(tempo)
            self.annotated_seconds += float(np.ptp(rhythm.beats))
        if meter := rhythm.meter:
            self.meters[meter] += 1
        self.states[meta.state] += 1
        self.tags.update(meta.tags)
        self.artists.add(meta.artist)
