"""Writing one track's annotation into a dataset."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from musicality.datasets.layout import ANNOTATIONS, BEAT_THIS, is_hidden
from musicality.datasets.meta import META_SUFFIX, Meta, read_meta
from musicality.datasets.stored import stored_bytes, stored_column
from musicality.errors import InvalidValueError, MusicalityError, ProtectedFileError
from musicality.files import (
    FILE_KEPT,
    StrPath,
    check_replaceable,
    make_way,
    mark_of,
    record,
    scratch_beside,
    unwinding_on_signals,
)
from musicality.formats import format_rhythm
from musicality.formats.reading import COUNTS_SUFFIX, SECTIONS_SUFFIX
from musicality.rhythm import Rhythm

SUFFIXES = (".beats", COUNTS_SUFFIX, META_SUFFIX, SECTIONS_SUFFIX)
"""Of the files that hold an annotation."""
_PERSONS_STATES = ("checked", "edited")
_KIND = "annotation"

Contents = Mapping[Path, bytes | None]
"""What each file holds; `None` where there is no file."""


def save_annotation(
    folder: StrPath,
    id: str,
    rhythm: Rhythm,
    meta: Meta | Mapping[str, Any] | None = None,
    *,
    person: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `annotations/[PERSON/]ID.beats` with its counts, sections and metadata.

    If one of the files cannot be written, none is changed.

    Args:
        folder: The dataset, which is made if need be.
        id: The track's id: its audio file's name without the suffix.
        rhythm: The annotation.
        meta: Its metadata. Stored keys that we do not know are kept; with `None`, all are.
        person: Save it as this person's own annotation, beside the main one.
        overwrite: Replace an annotation that a person made, changed or checked.
            `musicality restore` brings it back.

    Returns:
        The path of the `.beats` file.

    Example:
        >>> save_annotation("tango", "la cumparsita", rhythm, Meta(artist="D'Arienzo"))
    """
    contents = annotation_files(Path(folder), id, rhythm, meta, person)
    path = Path(f"{_stem(Path(folder), id, person)}.beats")
    meta_file, old = path.with_suffix(META_SUFFIX), read_files(contents)
    # The metadata is merged with what is stored, so it is lost only with the beats it vouches for.
    changed = [file for file in contents if contents[file] != old[file]]
    lost = [file for file in changed if old[file] is not None and file != meta_file]
    if lost and old[meta_file] and (state := read_meta(meta_file).state) in _PERSONS_STATES:
        if not overwrite:
            raise ProtectedFileError(f"{path}: a person has {state} it, {FILE_KEPT}")
        for file in (*lost, meta_file):
            record(file, {})  # Even if we wrote it, it is now a person's, and must be kept.
        lost += [meta_file] * (meta_file in changed)
    check_replaceable(lost, overwrite=overwrite, kind=_KIND)
    for file in lost:
        make_way(file, overwrite=overwrite, kind=_KIND)
    replace_together(contents)
    if read_meta(meta_file).state not in _PERSONS_STATES:
        for file in changed:
            record(file, {"mark": mark_of(file)}, kind=_KIND)
    return path


def annotation_files(
    folder: Path, id: str, rhythm: Rhythm, meta: Meta | Mapping[str, Any] | None, person: str | None
) -> Contents:
    """What `save_annotation` writes, in the order to write it in."""
    stem = _stem(folder, id, person)
    stored = read_meta(Path(f"{stem}{META_SUFFIX}"))
    given = stored if meta is None else meta if isinstance(meta, Meta) else Meta.from_dict(meta)
    described = replace(given, extra={**stored.extra, **given.extra}).to_dict()
    # Where the dataset's beat lists hold counts, a counts file marks this one as holding positions.
    counted = rhythm.counts.any() or stored_column(folder) == "counts"
    contents = {
        COUNTS_SUFFIX: _beat_list(Rhythm(rhythm.beats, rhythm.counts)) if counted else None,
        SECTIONS_SUFFIX: format_rhythm(rhythm, "sections") if rhythm.sections else None,
        ".beats": _beat_list(rhythm),
        META_SUFFIX: stored_bytes(described),
    }
    # A kill between the files must never leave unchecked beats marked as checked.
    order = contents if given.state == "checked" else [META_SUFFIX, *contents]
    return {Path(f"{stem}{suffix}"): contents[suffix] for suffix in order}


def read_files(files: Iterable[Path]) -> Contents:
    return {file: file.read_bytes() if file.is_file() else None for file in files}


def replace_together(contents: Contents) -> None:
    """Change all of the files or none.

    The new and the old contents are both written aside first, so that neither the change nor
    its undoing needs any room on the disk.
    """
    old, new, done = {}, {}, []
    with unwinding_on_signals(), ExitStack() as cleanup:
        try:
            for path, content in contents.items():
                old[path] = _written_aside(path, read_files([path])[path], cleanup)
                new[path] = _written_aside(path, content, cleanup)
            for path in contents:
                _put(new[path], path)
                done.append(path)
        except OSError as error:
            for changed in reversed(done):
                with suppress(OSError):
                    _put(old[changed], changed)
            raise MusicalityError(f"{path}: cannot write: {error.strerror or error}") from error


def _written_aside(path: Path, content: bytes | None, cleanup: ExitStack) -> Path | None:
    if content is None:
        return None
    scratch = scratch_beside(path, cleanup)
    scratch.write_bytes(content)
    return scratch


def _put(scratch: Path | None, path: Path) -> None:
    if scratch:
        os.replace(scratch, os.path.realpath(path))  # A link stays a link.
    else:
        path.unlink(missing_ok=True)


def _beat_list(rhythm: Rhythm) -> bytes:
    return format_rhythm(rhythm, "beats")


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
    return bool(name) and not is_hidden(name) and "\0" not in name and PurePath(name).name == name
