"""Our types as the JSON that the page sends and receives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from musicality.datasets import Meta
from musicality.errors import InvalidValueError
from musicality.rhythm import Hints, Rhythm, Section

Json = dict[str, Any]

_MARKS = "marks"
"""The key in `ID.meta.json` for the beats that a person called a 1, and their other `hints`."""


def rhythm_to_json(rhythm: Rhythm) -> Json:
    return {
        "beats": rhythm.beats.round(6).tolist(),
        "positions": rhythm.positions.tolist(),
        "counts": rhythm.counts.tolist(),
        "sections": [
            {"start": round(each.start, 6), "end": round(each.end, 6), "label": each.label}
            for each in rhythm.sections
        ],
    }


def suggestion_to_json(rhythm: Rhythm) -> Json:
    doubts = rhythm.to_dict()["doubts"]
    return rhythm_to_json(rhythm) | {"confidence": rhythm.confidence, "doubts": doubts}


def annotation_to_json(rhythm: Rhythm, meta: Meta) -> Json:
    try:
        marks = _marks(meta.extra.get(_MARKS, {}))
    except InvalidValueError:  # Another program's use of the same key.
        marks = _marks({})
    details = {"artist": meta.artist, "song": meta.song, "tags": list(meta.tags)}
    details |= {"annotator": meta.annotator, "notes": meta.notes}
    return rhythm_to_json(rhythm) | {
        "state": meta.state,
        "details": details,
        "marks": marks,
    }


def rhythm_from_json(content: Mapping[str, Any]) -> Rhythm:
    with understood():
        sections = [Section(**entry) for entry in content.get("sections", ())]
        return Rhythm(content["beats"], content["positions"], content["counts"], sections=sections)


def annotation_from_json(content: Mapping[str, Any]) -> tuple[Rhythm, Meta]:
    with understood():
        marks = _marks(content["marks"])
        meta = Meta.from_dict({**content["details"], "state": content["state"], _MARKS: marks})
    return rhythm_from_json(content), meta


def hints_from_json(hints: Mapping[str, Any]) -> Hints:
    with understood():
        # Some annotations have a beat a little before 0 s.
        times = {
            name: [max(0, time) for time in hints.get(name, ())]
            for name in ("beats", "downbeats", "count_ones")
        }
        return Hints.from_dict({**hints, **times})


@contextmanager
def understood() -> Iterator[None]:
    """Turn whatever a malformed request raises into one of our errors."""
    try:
        yield
    except InvalidValueError:
        raise
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InvalidValueError(f"the request is not as the page sends it: {error!r}") from error


def _marks(given: Mapping[str, Any]) -> Json:
    ones, others = hints_from_json(given), hints_from_json(given.get("hints", {})).to_dict()
    marks: Json = {"downbeats": list(ones.downbeats), "count_ones": list(ones.count_ones)}
    return marks | ({"hints": others} if others else {})
