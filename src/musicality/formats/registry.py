"""Every format, and what it needs and can do. Other code asks here, and names no format.

To add a format, write its functions in the package of its family, and list it in `FORMATS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from musicality.errors import InvalidValueError, require_extra
from musicality.files import StrPath
from musicality.formats import annotations, dj, media, timelines
from musicality.formats.options import ReadOptions, WriteOptions, check_choice
from musicality.rhythm import Rhythm

if TYPE_CHECKING:
    from musicality.formats.options import Merged

Reader = Callable[[Path, ReadOptions], Rhythm]
Writer = Callable[[Rhythm, WriteOptions], bytes]
FileWriter = Callable[[Rhythm, Path, WriteOptions], None]
CollectionWriter = Callable[[Mapping[Path, Rhythm], Path, WriteOptions, Path | None], "Merged"]


@dataclass(frozen=True)
class Format:
    """One entry of `FORMATS`.

    Each function is given as a lambda that returns it, so its module is imported on first use.
    """

    suffix: str
    """What to put after a song's stem. A click track's differs from the song's own."""
    writer: Callable[[], Writer]
    _: KW_ONLY
    reader: Callable[[], Reader] | None = None
    file_writer: Callable[[], FileWriter] | None = None
    """For a copy of the audio, which may not fit in memory."""
    collection_writer: Callable[[], CollectionWriter] | None = None
    """If one file can hold many songs."""
    guard: Callable[[], Callable[[Path], None]] | None = None
    """Raises if the file at a path is one that not even `overwrite` replaces."""
    binary: bool = False
    uses_audio: bool = False
    """It takes the song's title, length or sound, if the song is at hand."""
    needs_audio: bool = False
    """Saved activations cannot stand in for the song."""
    holds_audio_path: bool = False
    """It holds the song's path, so it is out of date once the song has moved."""
    carries_counts: bool = False
    """It holds counts, whatever `numbering` says."""
    takes: tuple[str, ...] = ()
    """Which of the export options it obeys. All formats obey `offset`."""
    sidecars: tuple[str, ...] = ()
    """Formats that are written beside it, to hold what it cannot."""
    extra: tuple[str, str] | None = None
    """The extra that it needs, and a module from that."""

    @property
    def tags_the_song(self) -> bool:
        """It is the song with new tags, so it has no suffix of its own."""
        return not self.suffix

    @property
    def kind(self) -> str | None:
        """A tagged copy may become the DJ's song, so only another tagged copy replaces it."""
        return "tagged copy" if self.tags_the_song else None

    def suffix_for(self, song: Path | None) -> str:
        return self.suffix or (song.suffix if song else "")

    def shows_curves(self, options: Mapping[str, object]) -> bool:
        """Whether it needs the network's activations, under these export options."""
        return "curves" in self.takes and bool(options.get("curves"))

    def check_installed(self) -> None:
        if self.extra:
            require_extra(*self.extra)


def _beat_list_reader() -> Reader:
    return annotations.beat_list.read


def _click_track(suffix: str, writer: Callable[[], Writer]) -> Format:
    return Format(
        suffix,
        writer,
        file_writer=lambda: media.clicks.write_file,
        binary=True,
        uses_audio=True,
        needs_audio=True,
        takes=("numbering",),
    )


_DJ_OPTIONS = ("max_error", "cues", "replace_grids", "replace_locked")
_VIDEO_OPTIONS = ("numbering", "markers", "fps", "start_timecode")

FORMATS: Mapping[str, Format] = MappingProxyType(
    {
        "beats": Format(
            ".beats",
            lambda: annotations.beat_list.write,
            reader=_beat_list_reader,
            sidecars=("counts", "sections"),
        ),
        "counts": Format(
            ".counts",
            lambda: annotations.beat_list.write_counts,
            reader=lambda: annotations.beat_list.read_counts,
            carries_counts=True,
        ),
        "sections": Format(
            ".sections",
            lambda: annotations.sections.write,
            reader=lambda: annotations.sections.read,
        ),
        "json": Format(
            ".json",
            lambda: annotations.json_file.write,
            reader=lambda: annotations.json_file.read,
            carries_counts=True,
        ),
        "csv": Format(
            ".csv",
            lambda: annotations.beat_list.write_csv,
            reader=_beat_list_reader,
            carries_counts=True,
        ),
        "jams": Format(
            ".jams",
            lambda: annotations.jams.write,
            reader=lambda: annotations.jams.read,
            uses_audio=True,
            carries_counts=True,
        ),
        "audacity": Format(
            ".txt",
            lambda: annotations.beat_list.write_audacity,
            reader=_beat_list_reader,
            takes=("numbering",),
        ),
        "sonic-visualiser": Format(
            ".csv",
            lambda: annotations.beat_list.write_sonic_visualiser,
            reader=_beat_list_reader,
            takes=("numbering",),
        ),
        "midi": Format(
            ".mid",
            lambda: timelines.midi.write,
            binary=True,
            uses_audio=True,
            takes=("numbering", "max_error", "lead_in"),
        ),
        "dawproject": Format(
            ".dawproject",
            lambda: timelines.dawproject.write,
            file_writer=lambda: timelines.dawproject.write_file,
            binary=True,
            uses_audio=True,
            needs_audio=True,
            takes=("max_error",),
        ),
        "rekordbox": Format(
            ".xml",
            lambda: dj.rekordbox.write,
            reader=lambda: dj.rekordbox.read,
            collection_writer=lambda: dj.rekordbox.write_collection,
            guard=lambda: dj.rekordbox.protect_collection,
            uses_audio=True,
            needs_audio=True,
            holds_audio_path=True,
            takes=_DJ_OPTIONS,
        ),
        "traktor": Format(
            ".nml",
            lambda: dj.traktor.write,
            reader=lambda: dj.traktor.read,
            collection_writer=lambda: dj.traktor.write_collection,
            guard=lambda: dj.traktor.protect_collection,
            uses_audio=True,
            needs_audio=True,
            holds_audio_path=True,
            takes=_DJ_OPTIONS,
        ),
        "serato": Format(
            "",
            lambda: dj.serato.write,
            file_writer=lambda: dj.serato.write_file,
            binary=True,
            uses_audio=True,
            needs_audio=True,
            takes=_DJ_OPTIONS,
        ),
        "reaper": Format(
            ".reaper.csv",
            lambda: timelines.markers.write_reaper,
            takes=("numbering", "markers", "lead_in"),
        ),
        "edl": Format(
            ".edl", lambda: timelines.video.write_edl, uses_audio=True, takes=_VIDEO_OPTIONS
        ),
        "premiere": Format(
            ".premiere.xml",
            lambda: timelines.video.write_premiere,
            guard=lambda: dj.rekordbox.protect_collection,
            uses_audio=True,
            takes=_VIDEO_OPTIONS,
        ),
        "final-cut": Format(
            ".fcpxml",
            lambda: timelines.video.write_final_cut,
            uses_audio=True,
            takes=_VIDEO_OPTIONS,
        ),
        "cue": Format(
            ".cue", lambda: timelines.cue_sheet.write, uses_audio=True, holds_audio_path=True
        ),
        "osu": Format(".osu", lambda: timelines.games.write_osu, takes=("max_error",)),
        "stepmania": Format(".sm", lambda: timelines.games.write_stepmania, takes=("max_error",)),
        "click-wav": _click_track(".click.wav", lambda: media.clicks.wav),
        "click-mp3": _click_track(".click.mp3", lambda: media.clicks.mp3),
        "sheet": Format(
            ".html", lambda: media.count_sheet.write, uses_audio=True, carries_counts=True
        ),
        "png": Format(
            ".png",
            lambda: media.picture.write,
            binary=True,
            uses_audio=True,
            takes=("numbering", "curves"),
            extra=("plot", "matplotlib"),
        ),
    }
)
"""Each format by its name. `FORMATS["midi"].suffix` is ".mid"."""
READERS = tuple(name for name, format in FORMATS.items() if format.reader)
COLLECTIONS = tuple(name for name, format in FORMATS.items() if format.collection_writer)

# Of two formats with one suffix, the first above is meant.
BY_SUFFIX = {".tsv": "beats", ".midi": "midi"} | {
    Path("song" + format.suffix).suffix: name
    for name, format in reversed(list(FORMATS.items()))
    if format.suffix
}
# Exports that end as an annotation or a song does, such as NAME.reaper.csv.
DOUBLE_SUFFIXES = {f.suffix: name for name, f in FORMATS.items() if f.suffix.count(".") > 1}


def format_of(path: StrPath) -> str:
    """The name of the format that a file of this name is written in."""
    if double := DOUBLE_SUFFIXES.get("".join(Path(path).suffixes[-2:]).lower()):
        return double
    suffix = Path(path).suffix.lower()
    if suffix not in BY_SUFFIX:
        raise InvalidValueError(
            f"{path}: cannot tell the format from the name; "
            f"end it in {', '.join(sorted(BY_SUFFIX))}, or choose with --format"
        )
    return BY_SUFFIX[suffix]


def check_formats(formats: tuple[str, ...], in_place: bool, collection: Path | None = None) -> None:
    """Refuse formats that cannot be written here, together, or in the way that was asked for."""
    by_suffix: dict[str, str] = {}
    for name in formats:
        check_choice("format", name, FORMATS)
        FORMATS[name].check_installed()
        if (other := by_suffix.setdefault(FORMATS[name].suffix, name)) != name:
            raise InvalidValueError(
                f"{other} and {name} both end in {FORMATS[name].suffix}; give each its own folder"
            )
    if collection and sum(name in COLLECTIONS for name in formats) != 1:
        raise InvalidValueError(f"--collection needs one of the formats {', '.join(COLLECTIONS)}")
    if in_place and not any(FORMATS[name].tags_the_song for name in formats):
        tagging = (name for name, format in FORMATS.items() if format.tags_the_song)
        raise InvalidValueError(f"--in-place needs the format {' or '.join(tagging)}")
