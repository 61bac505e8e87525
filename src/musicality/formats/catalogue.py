"""Every format, and what it needs and can do. Other code asks here, and names no format."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import Any

from musicality.errors import InvalidValueError, require_extra
from musicality.files import StrPath


@dataclass(frozen=True)
class Format:
    """Functions are named as `module.function`, and imported on first use."""

    suffix: str
    """What to put after a song's stem. A click track's differs from the song's own."""
    writer: str
    """`(rhythm, options) -> bytes`."""
    binary: bool = False
    uses_audio: bool = False
    """It takes the song's title, length or sound, if the song is at hand."""
    _: KW_ONLY
    reader: str | None = None
    """`(path, options) -> Rhythm`."""
    file_writer: str | None = None
    """`(rhythm, path, options)`, for a copy of the audio, which may not fit in memory."""
    collection_writer: str | None = None
    """`(songs, path, options, merging) -> Merged`, if one file can hold many songs."""
    guard: str | None = None
    """`(path)`, which raises if the file there is too precious to replace."""
    needs_audio: bool = False
    """Saved activations cannot stand in for the song."""
    holds_audio_path: bool = False
    """So it is out of date once the song has moved."""
    draws_activations: bool = False
    carries_counts: bool = False
    """It holds counts, whatever `numbering` says."""
    takes: tuple[str, ...] = ()
    """Which of the options `numbering` and `max_error` it obeys. All formats obey `offset`."""
    sidecars: tuple[str, ...] = ()
    """Formats that are written beside it, to hold what it cannot."""
    extra: tuple[str, str] | None = None
    """The extra that it needs, and a module from that."""

    def check_installed(self) -> None:
        if self.extra:
            require_extra(*self.extra)


_LIST = "beat_list.read"
_CLICKS: dict[str, Any] = {
    "binary": True,
    "uses_audio": True,
    "needs_audio": True,
    "file_writer": "clicks.write_file",
    "takes": ("numbering",),
}

FORMATS: Mapping[str, Format] = MappingProxyType(
    {
        "beats": Format(".beats", "beat_list.write", reader=_LIST, sidecars=("counts", "sections")),
        "counts": Format(
            ".counts", "beat_list.write_counts", reader="beat_list.read_counts", carries_counts=True
        ),
        "sections": Format(".sections", "sections.write", reader="sections.read"),
        "json": Format(".json", "json_file.write", reader="json_file.read", carries_counts=True),
        "csv": Format(".csv", "spreadsheet.write", reader=_LIST, carries_counts=True),
        "jams": Format(
            ".jams", "jams.write", uses_audio=True, reader="jams.read", carries_counts=True
        ),
        "audacity": Format(".txt", "audacity.write", reader=_LIST, takes=("numbering",)),
        "sonic-visualiser": Format(
            ".csv", "sonic_visualiser.write", reader=_LIST, takes=("numbering",)
        ),
        "midi": Format(
            ".mid", "midi.write", binary=True, uses_audio=True, takes=("numbering", "max_error")
        ),
        "rekordbox": Format(
            ".xml",
            "rekordbox.write",
            uses_audio=True,
            reader="rekordbox.read",
            collection_writer="rekordbox_collection.write",
            guard="rekordbox_xml.protect_collection",
            needs_audio=True,
            holds_audio_path=True,
            takes=("max_error",),
        ),
        "click-wav": Format(".click.wav", "clicks.wav", **_CLICKS),
        "click-mp3": Format(".click.mp3", "clicks.mp3", **_CLICKS),
        "png": Format(
            ".png",
            "picture.write",
            binary=True,
            uses_audio=True,
            draws_activations=True,
            takes=("numbering",),
            extra=("plot", "matplotlib"),
        ),
    }
)
READERS = tuple(name for name, format in FORMATS.items() if format.reader)
COLLECTIONS = tuple(name for name, format in FORMATS.items() if format.collection_writer)

# Of two formats with one suffix, the first above is meant.
BY_SUFFIX = {".tsv": "beats", ".midi": "midi"} | {
    Path("song" + format.suffix).suffix: name for name, format in reversed(list(FORMATS.items()))
}


def format_of(path: StrPath) -> str:
    """The name of the format that a file of this name is written in."""
    suffix = Path(path).suffix.lower()
    if suffix not in BY_SUFFIX:
        raise InvalidValueError(
            f"{path}: cannot tell the format from the name; "
            f"end it in {', '.join(sorted(BY_SUFFIX))}, or choose with --format"
        )
    return BY_SUFFIX[suffix]


def check_distinct(formats: tuple[str, ...]) -> None:
    """Refuse formats that would be written to one file."""
    by_suffix: dict[str, str] = {}
    for name in formats:
        if (other := by_suffix.setdefault(FORMATS[name].suffix, name)) != name:
            raise InvalidValueError(
                f"{other} and {name} both end in {FORMATS[name].suffix}; give each its own folder"
            )


def load(function: str) -> Callable[..., Any]:
    module, name = function.split(".")
    return getattr(import_module(f"musicality.formats.{module}"), name)
