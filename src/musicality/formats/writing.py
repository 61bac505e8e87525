"""Writing any format: one song to a file, or many songs to a DJ program's collection."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from musicality.errors import InvalidValueError, MusicalityError, UnwritableError, warn
from musicality.files import StrPath, replacing_set, same_file, updating
from musicality.formats.options import (
    DEFAULT_MAX_ERROR,
    Merged,
    WriteOptions,
    check_choice,
)
from musicality.formats.reading import has_content
from musicality.formats.registry import FORMATS, check_formats, format_of
from musicality.formats.times import shifted
from musicality.rhythm import Rhythm

if TYPE_CHECKING:
    from musicality.network.activations import Activations


def format_rhythm(
    rhythm: Rhythm, format: str, *, audio: StrPath | None = None, **options: Any
) -> bytes:
    """Make the content of a file, without writing it.

    Args:
        rhythm: The beats to write.
        format: A name in `FORMATS`.
        audio: The song. DJ formats, DAWproject and click tracks need it; others may use it.
        **options: Those of `write_beats`, but for `in_place`.

    Returns:
        The file's bytes. Text formats are UTF-8.

    Example:
        >>> format_rhythm(Rhythm([0.5, 1.0], [1, 2]), "audacity").decode().splitlines()[0].split()
        ['0.500000', '0.500000', '1']
    """
    check_choice("format", format, FORMATS)
    return _content(rhythm, format, WriteOptions(audio=_song_path(audio), **options))


def write_beats(
    rhythm: Rhythm,
    path: StrPath,
    *,
    format: str | None = None,
    audio: StrPath | None = None,
    title: str | None = None,
    artist: str | None = None,
    numbering: str = "positions",
    offset: float | None = None,
    max_error: float | None = None,
    activations: "Activations | None" = None,
    cues: str | None = None,
    markers: str | None = None,
    fps: str | float | None = None,
    start_timecode: str | None = None,
    lead_in: str | None = None,
    in_place: bool = False,
    replace_grids: bool = False,
    replace_locked: bool = False,
    overwrite: bool = False,
) -> None:
    """Write `path` atomically. A format uses the options that it has a place for.

    Beside `NAME.beats` go `NAME.counts` and `NAME.sections`, if the rhythm has any; the three are
    replaced as a set.

    Args:
        rhythm: The beats to write.
        path: The file to write.
        format: A name in `FORMATS`; by default the suffix decides.
        audio: The song. DJ formats, DAWproject and click tracks need it; others may use it.
        title: By default from the tags of `audio`, or its stem.
        artist: By default from the tags of `audio`.
        numbering: "positions" or "counts": the labels shown, and the 1 that a click track accents.
        offset: Seconds to add to every beat. Beats that are then before 0 s are dropped.
        max_error: The most seconds that a grid or a tempo map may be from a beat. By default 0.025,
            but 0.01 for a downbeat in a DAW and 0.002 in a game.
        activations: The network's curves, for a picture.
        cues: What a DJ program gets at each section: "memory" cues, "hot" cues too, or "none".
        markers: Where markers go: on "beats", "bars", "counts", "eights" or "sections".
        fps: A video timeline's frame rate, such as 25 or "29.97df". By default that of `audio`.
        start_timecode: Where that timeline starts, such as "01:00:00:00".
        lead_in: What a MIDI map has before the first downbeat: a "tempo" of its own, or "none".
            With "none", a warning says where to cut the audio, and REAPER's markers move to match.
        in_place: `path` is the song, and Serato's tags go into it.
        replace_grids: Replace a BPM tag or an unlocked Serato grid that we did not write.
        replace_locked: Replace a Serato grid that is locked.
        overwrite: Replace a file that is edited or not ours. `musicality restore` brings it back.

    Raises:
        ProtectedFileError: The file at `path` was edited, or is not ours.
        MusicalityError: The format cannot hold this rhythm.

    Example:
        >>> write_beats(rhythm, "song.xml", audio="song.mp3", cues="hot")
    """
    options = WriteOptions(
        audio=Path(path) if in_place else _song_path(audio),
        title=title,
        artist=artist,
        numbering=numbering,
        offset=offset,
        max_error=max_error,
        activations=activations,
        cues=cues,
        markers=markers,
        fps=fps,
        start_timecode=start_timecode,
        lead_in=lead_in,
        replace_grids=replace_grids,
        replace_locked=replace_locked,
        overwrite=overwrite,
    )
    format = format or format_of(path)
    check_formats((format,), in_place)
    if in_place:
        write_file(rhythm, Path(path), format, options)
    else:  # Only the tracker's beats have a confidence, so any others may be a person's.
        write_song(rhythm, Path(path), format, options, "" if rhythm.confidence is None else None)


def write_song(
    rhythm: Rhythm, path: Path, format: str, options: WriteOptions, origin: str | None
) -> None:
    """Write one song's file and its sidecars. `origin` is as in `files.Terms`."""
    spec = FORMATS[format]
    if options.audio is not None and same_file(path, options.audio):
        advice = ", or give --in-place" if spec.tags_the_song else ""
        raise InvalidValueError(f"{path}: is the song itself; choose another name{advice}")
    if spec.guard:
        spec.guard()(path)
    names = spec.sidecars if path.suffix.lower() == spec.suffix else ()
    sidecars = {path.with_suffix(FORMATS[name].suffix): name for name in names}
    # An export that cannot be read back as the beats is no store of a person's work.
    origin = origin if spec.reader and not spec.collection_writer else None
    with replacing_set(
        sidecars, overwrite=options.overwrite, kind=spec.kind, origin=origin
    ) as stage:
        write_file(rhythm, stage(path), format, options)
        for sidecar, name in sidecars.items():
            if has_content(rhythm, name):
                write_file(rhythm, stage(sidecar), name, options)


def _song_path(audio: StrPath | None) -> Path | None:
    if audio is not None and not isinstance(audio, str | os.PathLike):
        raise InvalidValueError(
            "audio must be a path here; rhythm.plot and rhythm.play take an array of samples"
        )
    return Path(audio) if audio else None


def write_file(rhythm: Rhythm, path: Path, format: str, options: WriteOptions) -> None:
    """Fill one scratch file, or tag the song itself."""
    spec = FORMATS[format]
    # A file writer takes the kind of audio from the name.
    is_named = path.suffix and (spec.tags_the_song or spec.suffix.endswith(path.suffix.lower()))
    try:
        if spec.file_writer and (is_named or path == options.audio):
            spec.file_writer()(shifted(rhythm, options.offset), path, options)
        else:
            with updating(path) as scratch:
                scratch.write_bytes(_content(rhythm, format, options))
    except UnwritableError as error:
        raise MusicalityError(f"{path}: {error}") from error


def _content(rhythm: Rhythm, format: str, options: WriteOptions) -> bytes:
    FORMATS[format].check_installed()
    return FORMATS[format].writer()(shifted(rhythm, options.offset), options)


def write_collection(
    format: str,
    songs: Mapping[Path, Callable[[], Rhythm]],
    path: Path,
    options: WriteOptions,
    original: Path | None,
) -> Merged:
    """`songs` has a function that reads each audio file's beats. `original` is to be copied."""
    spec = FORMATS[format]
    assert spec.collection_writer is not None
    if original is None:
        if spec.guard:
            spec.guard()(path)
    elif same_file(path, original):
        raise InvalidValueError(f"{path}: is the collection itself; name a copy to write")
    rhythms, unread = {}, {}
    for audio, read in songs.items():
        try:
            rhythms[audio] = shifted(read(), options.offset)
        except MusicalityError as error:
            unread[audio] = str(error)
    if unread and not rhythms:
        return Merged(failed=unread)
    merged = spec.collection_writer()(rhythms, path, options, original)
    merged.failed.update(unread)
    return merged


def write_rekordbox(
    songs: Mapping[Path, Rhythm] | Mapping[str, Rhythm] | Iterable[tuple[StrPath, Rhythm]],
    path: StrPath,
    *,
    collection: StrPath | None = None,
    offset: float | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    overwrite: bool = False,
    cues: str | None = None,
    replace_grids: bool = False,
    replace_locked: bool = False,
) -> dict[Path, str]:
    """Write the grids of many songs to one Rekordbox XML file.

    A grid that a person has corrected or locked stays, with a warning. There is one too for each
    track that gets another tempo or phase.

    Args:
        songs: Each song's audio file and rhythm, as a mapping or as pairs.
        path: The file to write.
        collection: An export from Rekordbox. `path` is then a copy of it with the new grids, and
            with the songs that it lacked.
        offset: Seconds to add to every beat.
        max_error: The most seconds that a grid may be from a beat.
        overwrite: Replace a person's file at `path`.
        cues: What goes at each section: "memory" cues, "hot" cues too, or "none".
        replace_grids: Replace grids that may be a person's, unless they are locked.
        replace_locked: Replace grids that are locked.

    Returns:
        A one-line message for each song that was left out. The others are still written.

    Example:
        >>> write_rekordbox({"song.mp3": rhythm}, "copy.xml", collection="collection.xml")
        {}
    """
    pairs = songs.items() if isinstance(songs, Mapping) else songs
    original = None if collection is None else Path(collection)
    options = WriteOptions(
        offset=offset,
        max_error=max_error,
        cues=cues,
        replace_grids=replace_grids,
        replace_locked=replace_locked,
        overwrite=overwrite,
    )
    by_path = {Path(audio): partial(shifted, rhythm, None) for audio, rhythm in pairs}
    merged = write_collection("rekordbox", by_path, Path(path), options, original)
    for message in (merged.kept | merged.changed).values():
        warn(message)
    return merged.failed
