"""Our types as the JSON that the page sends and receives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from musicality.datasets import Meta
from musicality.errors import InvalidValueError
from musicality.rhythm import Hints, Rhythm

Json = dict[str, Any]

_MARKS = "marks"
"""The key in `ID.meta.json` for the beats that a person called a 1."""


def rhythm_to_json(rhythm: Rhythm) -> Json:
    return {
        "beats": rhythm.beats.round(6).tolist(),
        "positions": rhythm.positions.tolist(),
        "counts": rhythm.counts.tolist(),
    }


def annotation_to_json(rhythm: Rhythm, meta: Meta) -> Json:
    try:
        hints = hints_from_json(meta.extra.get(_MARKS, {}))
    except InvalidValueError:  # Another program's use of the same key.
        hints = Hints()
    details = {"artist": meta.artist, "song": meta.song, "tags": list(meta.tags)}
    details |= {"annotator": meta.annotator, "notes": meta.notes}
    return rhythm_to_json(rhythm) | {
        "state": meta.state,
        "details": details,
        "marks": _marks(hints),
    }


def rhythm_from_json(content: Mapping[str, Any]) -> Rhythm:
    with understood():
        return Rhythm(content["beats"], content["positions"], content["counts"])


def annotation_from_json(content: Mapping[str, Any]) -> tuple[Rhythm, Meta]:
    with understood():
        marks = _marks(hints_from_json(content["marks"]))
        meta = Meta.from_dict({**content["details"], "state": content["state"], _MARKS: marks})
    return rhythm_from_json(content), meta


def hints_from_json(marks: Mapping[str, Any]) -> Hints:
    with understood():
        return Hints(
            downbeats=[max(0, time) for time in marks.get("downbeats", ())],
            count_ones=[max(0, time) for time in marks.get("count_ones", ())],
        )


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


def _marks(hints: Hints) -> Json:
    return {"downbeats": list(hints.downbeats), "count_ones": list(hints.count_ones)}
