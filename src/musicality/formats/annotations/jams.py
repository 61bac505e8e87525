"""JAMS, the JSON Annotated Music Specification: namespaces beats, tempo and segments."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from musicality import __version__
from musicality.errors import UnreadableError, quoted, warn
from musicality.formats.annotations.labels import (
    counts_from_zero,
    json_labels,
    labelled,
    whole_labels,
)
from musicality.formats.annotations.sections import from_regions
from musicality.formats.options import ReadOptions, SongOptions
from musicality.formats.song import as_text, describe_song
from musicality.formats.text_files import read_json, read_stretches
from musicality.formats.times import check_times, json_times, require_nonnegative
from musicality.rhythm import Rhythm, Section

_SCHEMA_VERSION = "0.3.5"
_SANDBOX_VERSION = 1
_NAMESPACES = ("beat", "beat_position")


def read(path: Path, options: ReadOptions) -> Rhythm:
    return from_document(path, read_json(path), options)


def from_document(path: Path, document: Any, options: ReadOptions) -> Rhythm:
    annotations = document.get("annotations") if isinstance(document, dict) else None
    if not isinstance(annotations, list):
        raise UnreadableError('not a JAMS file: it has no list of "annotations"')
    try:
        sections = _sections(annotations, path)
    except UnreadableError as error:
        warn(f"{path}: left out the sections: {error}")
        sections = []
    found = [a for a in annotations if isinstance(a, dict) and a.get("namespace") in _NAMESPACES]
    if not found and sections:
        return Rhythm(sections=sections)
    if not found:
        raise UnreadableError("has no annotation in the namespace beat or beat_position")
    if options.track is not None:
        choices = {str(number): annotation for number, annotation in enumerate(found, 1)}
        if str(options.track) not in choices:
            raise UnreadableError(
                f"--track must be from 1 to {len(found)} here, not {quoted(options.track)}"
            )
        found = [choices[str(options.track)]]
    first, *others = (_rhythm(annotation, options.column) for annotation in found)
    for other in others:
        if Rhythm(first.beats) == first and Rhythm(other.beats) == first:
            first = other  # The same beats again, now with positions.
        elif other not in (first, Rhythm(first.beats)):
            raise UnreadableError(
                f"has {len(found)} beat annotations that differ; "
                f"choose one with --track 1 to {len(found)}"
            )
    return first.replace(sections=sections)


def write(rhythm: Rhythm, options: SongOptions) -> bytes:
    require_nonnegative(rhythm, "JAMS")
    song = describe_song(rhythm, options.audio, options.title, options.activations)
    duration = max([song.seconds, *(section.end for section in rhythm.sections)])
    whole = Rhythm(doubts=rhythm.doubts, sections=rhythm.sections, pieces=rhythm.pieces).to_dict()
    beats = zip(rhythm.beats.tolist(), rhythm.positions.tolist(), strict=True)
    annotations = [
        _annotation("beat", [_observation(time, value or None) for time, value in beats], duration)
    ]
    annotations[0]["sandbox"]["musicality"] = {
        "version": _SANDBOX_VERSION,
        "counts": rhythm.counts.tolist(),
        "confidence": rhythm.confidence,
        "doubts": whole["doubts"],
        "pieces": whole["pieces"],
    }
    if rhythm.sections:
        segments = [
            _observation(section.start, section.label) | {"duration": section.end - section.start}
            for section in rhythm.sections
        ]
        annotations.append(_annotation("segment_open", segments, duration))
        ours = {"version": _SANDBOX_VERSION, "sections": whole["sections"]}
        annotations[-1]["sandbox"]["musicality"] = ours
    if tempo := rhythm.tempo:
        # The tempo namespace demands a confidence.
        confidence = 1.0 if rhythm.confidence is None else rhythm.confidence
        whole_song = _observation(0.0, tempo) | {"duration": duration, "confidence": confidence}
        annotations.append(_annotation("tempo", [whole_song], duration))
    metadata = {
        "title": song.title,
        "artist": as_text(options.artist or song.artist),
        "duration": duration,
        "jams_version": _SCHEMA_VERSION,
    }
    document = {"file_metadata": metadata, "annotations": annotations, "sandbox": {}}
    return (json.dumps(document, indent=1) + "\n").encode()


def _annotation(namespace: str, data: list[dict[str, Any]], duration: float) -> dict[str, Any]:
    return {
        "namespace": namespace,
        "time": 0.0,
        "duration": duration,
        "annotation_metadata": {"annotation_tools": f"musicality {__version__}"},
        "sandbox": {},
        "data": data,
    }


def _observation(time: float, value: float | str | None) -> dict[str, Any]:
    return {"time": time, "duration": 0.0, "value": value, "confidence": None}


def _rhythm(annotation: dict[str, Any], meaning: str | None) -> Rhythm:
    stamps, values = _columns(annotation.get("data"), "time", "value")
    times = json_times(stamps, lambda index: f"observation {index + 1}")
    order = np.argsort(times, kind="stable")  # The specification does not order observations.

    def place(index: int) -> str:
        return f"observation {order[index] + 1}"

    values = [values[index] for index in order]
    labels = json_labels([v.get("position") if isinstance(v, dict) else v for v in values])
    ours = _our_sandbox(annotation)
    if ours or (annotation["namespace"] == "beat_position" and not counts_from_zero(labels)):
        meaning = meaning or "positions"
    rhythm = labelled(check_times(times[order], place), labels, meaning, place)
    counts, confidence = ours.get("counts"), ours.get("confidence")
    # Another program may have added or removed beats and left our counts as they were.
    if meaning != "positions" or not isinstance(counts, list) or len(counts) != len(times):
        return rhythm
    confidence = confidence if isinstance(confidence, float) and 0 <= confidence <= 1 else None
    stretches = read_stretches(ours)
    return rhythm.replace(
        counts=whole_labels(json_labels(counts), place),
        confidence=confidence,
        doubts=stretches["doubts"],
        pieces=stretches["pieces"],
    )


def _sections(annotations: list[Any], path: Path) -> list[Section]:
    """From the first annotation in any of the `segment_` namespaces."""
    for annotation in annotations:
        if isinstance(annotation, dict) and str(annotation.get("namespace")).startswith("segment_"):
            break
    else:
        return []
    *times, values = _columns(annotation.get("data"), "time", "duration", "value")
    starts, lengths = (json_times(each, lambda index: f"segment {index + 1}") for each in times)
    regions = zip(starts.tolist(), (starts + lengths).tolist(), json_labels(values), strict=True)
    sections = from_regions(regions, path)
    # Ours have bars and loudness too, but another program may have edited the segments since.
    ours = list(read_stretches(_our_sandbox(annotation))["sections"])
    return ours if list(map(_outline, ours)) == list(map(_outline, sections)) else sections


def _outline(section: Section) -> tuple[float, float, str]:
    return round(section.start, 6), round(section.end - section.start, 5), section.label


def _columns(data: Any, *keys: str) -> list[list[object]]:
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        return [[item.get(key) for item in data] for key in keys]
    if isinstance(data, dict) and isinstance(times := data.get("time"), list):
        columns = [data.get(key, [None] * len(times)) for key in keys]
        if all(isinstance(column, list) and len(column) == len(times) for column in columns):
            return columns
    raise UnreadableError('"data" must be a list of observations, or lists of equal length')


def _our_sandbox(annotation: dict[str, Any]) -> dict[str, Any]:
    sandbox = annotation.get("sandbox")
    ours = sandbox.get("musicality") if isinstance(sandbox, dict) else None
    if not isinstance(ours, dict):
        return {}
    if ours.get("version") != _SANDBOX_VERSION:
        raise UnreadableError("its counts were stored by a newer release; upgrade musicality")
    return ours
