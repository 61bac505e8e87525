"""What `ID.meta.json` says about a track."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from musicality.datasets.stored import read_stored
from musicality.errors import InvalidValueError, MusicalityError

META_SUFFIX = ".meta.json"
MODEL_LABELLED = "model-labelled"
UNCHECKED = ("suggested", "edited")
"""Drafts, which nobody vouches for: a model's beats, and those that a person has changed."""
STATES = ("checked", *UNCHECKED, "rendered", "sequenced", MODEL_LABELLED)
SHARED_KEYS = ("artist", "song", "tags")
"""They describe the recording, so an annotation that lacks one takes it from another."""
CLEARED = "cleared"
"""The key that lists those of `SHARED_KEYS` that a person has emptied, and are to stay empty."""
_TEXT_KEYS = ("artist", "song", "annotator", "notes")


@dataclass(frozen=True, kw_only=True)
class Meta:
    """What a dataset says of one track: who made it, its tags, and who vouches for its beats.

    Splits keep the tracks of one `artist` or `song` together, and `evaluate` groups by `tags`.

    Example:
        >>> Meta(artist="Di Sarli", tags=("tango",)).to_dict()
        {'artist': 'Di Sarli', 'tags': ['tango'], 'state': 'checked'}
    """

    artist: str = ""
    song: str = ""
    tags: tuple[str, ...] = ()
    annotator: str = ""
    notes: str = ""
    state: str = "checked"
    """Who vouches for the beats. docs/reference/datasets.md explains each of `STATES`."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """The file's other keys, which are kept when it is saved."""

    def __post_init__(self) -> None:
        if self.state not in STATES:
            raise InvalidValueError(f"state must be {', '.join(STATES)}, not {self.state!r}")
        object.__setattr__(self, "tags", tuple(self.tags))

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Meta":
        rest = {_spelled_our_way(key): value for key, value in content.items() if key != "version"}
        texts = {key: _text(key, rest.pop(key, None)) for key in _TEXT_KEYS}
        tags = rest.pop("tags", None) or ()
        if not isinstance(tags, list | tuple):
            tags = _text("tags", tags).split(",")
        state = _text("state", rest.pop("state", None)).strip().lower() or "checked"
        names = filter(None, (_text("each tag", tag).strip() for tag in tags))
        return cls(**texts, tags=tuple(dict.fromkeys(names)), state=state, extra=rest)

    def to_dict(self) -> dict[str, Any]:
        known = {key: getattr(self, key) for key in _TEXT_KEYS} | {"tags": list(self.tags)}
        given = {key: value for key, value in known.items() if value}
        return {**given, "state": self.state, **self.extra}


def read_meta(path: Path) -> Meta:
    try:
        return Meta.from_dict(read_stored(path))
    except InvalidValueError as error:
        raise MusicalityError(f"{path}: {error}") from error


def _spelled_our_way(key: str) -> str:
    plain = key.strip().lower()
    return plain if plain in (*_TEXT_KEYS, "tags", "state") else key


def _text(key: str, value: object) -> str:
    if isinstance(value, list | tuple | dict | bool):
        raise InvalidValueError(f"{key} must be text")
    return "" if value is None else str(value)  # A song may well be called 1999.
