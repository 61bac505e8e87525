"""Writing one track's annotation into a dataset."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from musicality.datasets.layout import ANNOTATIONS, BEAT_THIS
from musicality.datasets.meta import META_SUFFIX, Meta, read_meta
from musicality.datasets.settings import stored_column
from musicality.datasets.stored import write_stored
from musicality.datasets.track import COUNTS_SUFFIX
from musicality.errors import InvalidValueError, MusicalityError
from musicality.files import StrPath, write_atomically
from musicality.formats import format_rhythm
from musicality.rhythm import Rhythm


def save_annotation(
    folder: StrPath,
    id: str,
    rhythm: Rhythm,
    meta: Meta | Mapping[str, Any] | None = None,
    *,
    person: str | None = None,
) -> Path:
    """Write `annotations/[PERSON/]ID.beats` with its counts and metadata, and return its path.

    Keys of the stored metadata that we do not know are kept; with no `meta`, all of it is.
    """
    stem = _stem(Path(folder), id, person)
    beats, counts, meta_file = (
        Path(f"{stem}{end}") for end in (".beats", COUNTS_SUFFIX, META_SUFFIX)
    )
    stored = read_meta(meta_file)
    given = stored if meta is None else meta if isinstance(meta, Meta) else Meta.from_dict(meta)
    content = replace(given, extra={**stored.extra, **given.extra}).to_dict()
    # Ordered so that a kill between the files never leaves unchecked beats marked as checked.
    if given.state != "checked":
        write_stored(meta_file, content)
    # Where the dataset's beat lists hold counts, a counts file marks this one as holding positions.
    if rhythm.counts.any() or stored_column(Path(folder)) == "counts":
        write_atomically(counts, format_rhythm(Rhythm(rhythm.beats, rhythm.counts), "beats"))
    else:
        _remove(counts)
    write_atomically(beats, format_rhythm(rhythm, "beats"))
    if given.state == "checked":
        write_stored(meta_file, content)
    return beats


def _stem(folder: Path, id: str, person: str | None) -> Path:
    if not all(map(_is_plain_name, id.split("/"))):
        raise InvalidValueError(f"{id!r} cannot be a track's id: it must name a visible file")
    if person is None:
        return folder / ANNOTATIONS / id
    if not _is_plain_name(person) or person.lower() == BEAT_THIS:
        raise InvalidValueError(f"{person!r} cannot be the name of an annotator's folder")
    return folder / ANNOTATIONS / person / id


def _is_plain_name(name: str) -> bool:
    """One visible part of a path, which cannot lead out of its folder."""
    return bool(name) and name[0] != "." and "\0" not in name and PurePath(name).name == name


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise MusicalityError(f"{path}: cannot remove: {error.strerror}") from error
