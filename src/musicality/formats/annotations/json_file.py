"""Our own JSON, which holds all of a `Rhythm`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.errors import UnreadableError, quoted
from musicality.formats.annotations import jams
from musicality.formats.annotations.labels import count_up, json_labels, labelled, whole_labels
from musicality.formats.options import ReadOptions, SongOptions
from musicality.formats.text_files import read_json, read_stretches
from musicality.formats.times import check_times, json_times
from musicality.rhythm import Rhythm
from musicality.rhythm.record import VERSION


def read(path: Path, options: ReadOptions) -> Rhythm:
    document = read_json(path)
    if isinstance(document, dict) and "annotations" in document:
        return jams.from_document(path, document, options)
    if not isinstance(document, dict) or not isinstance(document.get("beats"), list):
        raise UnreadableError('expected a JSON object with a list of "beats"')
    _check_version(document.get("version", VERSION))
    times = check_times(json_times(document["beats"], _place), _place)
    positions, counts = (_labels(document, key, len(times)) for key in ("positions", "counts"))
    if options.column:
        rhythm = labelled(times, positions, options.column, _place)
    elif "positions" not in document and isinstance(document.get("downbeats"), list):
        rhythm = _with_downbeats(times, document["downbeats"])
    else:
        rhythm = labelled(times, positions, "positions", _place)
    stored = whole_labels(counts, _place)
    kept = stored if stored.any() and options.column != "ignore" else rhythm.counts
    confidence = _confidence(document.get("confidence"))
    return Rhythm(times, rhythm.positions, kept, confidence, **read_stretches(document))


def write(rhythm: Rhythm, options: SongOptions) -> bytes:
    fields = (f'  "{key}": {json.dumps(value)}' for key, value in rhythm.to_dict().items())
    return ("{\n" + ",\n".join(fields) + "\n}\n").encode()


def _place(index: int) -> str:
    return f"beat {index + 1}"


def _check_version(version: object) -> None:
    if not isinstance(version, int | float) or not version >= 1:
        raise UnreadableError(f'"version" must be a number from 1, not {quoted(version)}')
    if version > VERSION:
        raise UnreadableError(
            f"format version {version:g} is newer than this release reads ({VERSION}); "
            "upgrade musicality"
        )


def _labels(document: dict[str, Any], key: str, length: int) -> list[str]:
    values = document.get(key)
    if values is None:
        return [""] * length
    if not isinstance(values, list) or len(values) != length:
        raise UnreadableError(f'"{key}" must be a list with a value for each of the {length} beats')
    return json_labels(values)


def _with_downbeats(times: Floats, values: list[object]) -> Rhythm:
    downbeats = json_times(values, lambda index: f"downbeat {index + 1}")
    if not (found := np.isin(downbeats, times)).all():
        raise UnreadableError(f"the downbeat at {downbeats[~found][0]} s is not among the beats")
    return Rhythm(times, count_up(np.flatnonzero(np.isin(times, downbeats)), len(times)))


def _confidence(value: object) -> float | None:
    if value is None or (isinstance(value, float) and 0 <= value <= 1):
        return value
    raise UnreadableError(f'"confidence" must be from 0 to 1, or null, not {quoted(value)}')
