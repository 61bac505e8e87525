"""Our types as the JSON that the page sends and receives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from musicality.datasets import Meta
from musicality.errors import InvalidValueError
from musicality.rhythm import Hints, Rhythm, Section

Json = dict[str, Any]

_MARKS = "marks"
"""The key in `ID.meta.json` for what a person said of the beats: which are a 1, the other `hints`
for the tracker, and the spans of seconds in which they have `confirmed` something of a kind."""
_SECTION_KEYS = ("start", "end", "label", "name")


@dataclass(frozen=True)
class Save:
    """One save from the page."""

    writer: str
    """One visit to a song in one tab."""
    serial: int
    """A writer numbers its saves, which may arrive in any order."""
    revision: str
    """Of the beats that the writer started from."""
    content: Json | None
    """The beats with their sections, marks and state, if any of those changed."""
    details: Mapping[str, tuple[Any, list[Any]]]
    """For each detail that was typed: its value, and the values that it is meant to replace."""
    overrules: bool
    """The user chose this content over another version, after a conflict."""


def save_from_json(body: Mapping[str, Any]) -> Save:
    with understood():
        content = body.get("content") and annotation_to_json(*annotation_from_json(body["content"]))
        typed = body.get("details", {})
        values = details_to_json(Meta.from_dict({name: typed[name]["value"] for name in typed}))
        details = {name: (values[name], list(typed[name]["replaces"])) for name in typed}
        writer, serial = str(body["writer"]), int(body["serial"])
        overrules = bool(body.get("overrules"))
        return Save(writer, serial, str(body["revision"]), content or None, details, overrules)


def rhythm_to_json(rhythm: Rhythm) -> Json:
    return {
        "beats": rhythm.beats.round(6).tolist(),
        "positions": rhythm.positions.tolist(),
        "counts": rhythm.counts.tolist(),
        "sections": [
            {key: value for key, value in asdict(each).items() if key in _SECTION_KEYS}
            | {"start": round(each.start, 6), "end": round(each.end, 6)}
            for each in rhythm.sections
        ],
    }


def suggestion_to_json(rhythm: Rhythm) -> Json:
    doubts = Rhythm(doubts=rhythm.doubts).to_dict()["doubts"]
    pieces = [{"start": piece.start, "end": piece.end} for piece in rhythm.pieces]
    judged = {"confidence": rhythm.confidence, "doubts": doubts, "pieces": pieces}
    return rhythm_to_json(rhythm) | judged


def annotation_to_json(rhythm: Rhythm, meta: Meta) -> Json:
    return rhythm_to_json(rhythm) | {"state": meta.state, "marks": marks_of(meta)}


def marks_of(meta: Meta) -> Json:
    try:
        with understood():
            return _marks(meta.extra.get(_MARKS, {}))
    except InvalidValueError:  # Another program's use of the same key.
        return _marks({})


def details_to_json(meta: Meta) -> Json:
    details = {"artist": meta.artist, "song": meta.song, "tags": list(meta.tags)}
    return details | {"annotator": meta.annotator, "notes": meta.notes}


def rhythm_from_json(content: Mapping[str, Any]) -> Rhythm:
    with understood():
        sections = [Section(**entry) for entry in content.get("sections", ())]
        return Rhythm(content["beats"], content["positions"], content["counts"], sections=sections)


def annotation_from_json(content: Mapping[str, Any]) -> tuple[Rhythm, Meta]:
    with understood():
        marks = _marks(content["marks"])
        details = content.get("details", {})
        meta = Meta.from_dict({**details, "state": content["state"], _MARKS: marks})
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
    confirmed = [
        {"start": float(each["start"]), "end": float(each["end"]), "kind": str(each["kind"])}
        for each in given.get("confirmed", ())
    ]
    return marks | {
        key: value for key, value in [("hints", others), ("confirmed", confirmed)] if value
    }
