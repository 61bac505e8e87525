"""The song with Serato's grid and cue tags, which Mixxx imports too, and the plain BPM tag.

It is in the file so that it goes wherever the song goes. A song that has lost it counts as a
person's.
"""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from musicality.errors import GRID_KEPT, MusicalityError, UnreadableError, UnwritableError, warn
from musicality.files import same_file, updating
from musicality.formats.annotations.table import number
from musicality.formats.dj.delays import mixxx_start, program_delay
from musicality.formats.dj.serato_tags import (
    GRID,
    add_cues,
    grid_tag,
    is_locked,
    last_tempo,
    marker_count,
    same_grid,
    without_padding,
)
from musicality.formats.dj.tags.containers import Tags, copy_tagged, read_tags, tag_in_place
from musicality.formats.options import DEFAULT_MAX_ERROR, DjOptions
from musicality.formats.song import read_header
from musicality.formats.times import delayed, require_grid_beats, warn_unless_in_four
from musicality.rhythm import Rhythm

_HIGHEST_BPM = 1000

BACKUP = "musicality grids"
_BACKUP_VERSION = 1


def write(rhythm: Rhythm, options: DjOptions) -> bytes:
    audio, output = _song(options), io.BytesIO()
    with _opened(audio) as (file, tags):
        is_changed = _retag(tags, rhythm, audio, options)
        copy_tagged(file, output, audio.suffix, tags if is_changed else None)
    return output.getvalue()


def write_file(rhythm: Rhythm, path: Path, options: DjOptions) -> None:
    """`path` is a scratch file for a copy, or the song itself."""
    audio = _song(options)
    if path.suffix.lower() != audio.suffix.lower():
        raise UnwritableError(f"is a copy of the song, so its name must end in {audio.suffix}")
    _rewrite(audio, path, lambda tags: _retag(tags, rhythm, audio, options))


def restore_grid(song: Path) -> bool:
    """Put back the grid and BPM that we replaced in the song. False if there are none to put."""
    try:
        with song.open("rb") as file:
            tags = read_tags(file, song.suffix)
    except UnreadableError:  # We cannot have tagged it.
        return False
    except OSError as error:
        raise MusicalityError(f"{song}: {error.strerror or error}") from error
    try:
        if not _restore(tags, song):
            return False
        _rewrite(song, song, lambda tags: _restore(tags, song))
    except (UnreadableError, UnwritableError) as error:
        raise MusicalityError(f"{song}: {error}") from error
    return True


def _restore(tags: Tags, song: Path) -> bool:
    if not (backup := Backup.read(tags)).replaced:
        return False
    if not same_grid(backup.written, tags.get(GRID) or b""):
        warn(f"{song}: {GRID_KEPT}, which has changed since musicality wrote it")
        return False
    tags.put(GRID, backup.replaced)
    if 0 < backup.bpm < _HIGHEST_BPM:
        tags.put_bpm(backup.bpm)
    Backup().write(tags)
    return True


def _rewrite(audio: Path, path: Path, change: Callable[[Tags], bool]) -> None:
    """Write `audio` to `path` with its tags changed. `change` says whether it changed any."""
    in_place = same_file(path, audio)
    if in_place and not os.access(path, os.W_OK):
        raise UnwritableError("is read-only")
    with _opened(audio) as (file, tags):
        is_changed = change(tags)
        if not in_place:
            with updating(path) as scratch, scratch.open("w+b") as output:
                copy_tagged(file, output, audio.suffix, tags if is_changed else None)
        elif is_changed:
            tag_in_place(file, path, tags)


def _song(options: DjOptions) -> Path:
    if options.audio is None:
        raise UnwritableError("Serato's tags go into the song; give it with --audio")
    return options.audio


@contextmanager
def _opened(audio: Path) -> Iterator[tuple[BinaryIO, Tags]]:
    try:
        with audio.open("rb") as file:
            yield file, read_tags(file, audio.suffix)
    except UnreadableError as error:
        raise MusicalityError(f"{audio}: cannot take Serato's tags: {error}") from error
    except OSError as error:
        raise MusicalityError(f"{audio}: {error.strerror or error}") from error


def _retag(tags: Tags, rhythm: Rhythm, audio: Path, options: DjOptions) -> bool:
    """False if there is nothing to change."""
    if len(rhythm.beats) == 0:
        warn(f"{audio}: no beats, so its tags stay as they are")
        return False
    require_grid_beats(rhythm, "a Serato grid")
    rhythm = delayed(rhythm, program_delay("serato", audio))
    grid, bpm = grid_tag(rhythm, options.max_error or DEFAULT_MAX_ERROR, mixxx_start(audio))
    old = tags.get(GRID) or b""
    if is_new := not same_grid(grid, old):
        backup = Backup.read(tags)
        is_foreign = marker_count(old) > 0 and not same_grid(old, backup.written)
        if reason := _why_keep(tags, is_foreign, options):
            warn(f"{audio}: {GRID_KEPT}, which {reason}")
            return False
        if is_foreign:
            backup = Backup(
                replaced=without_padding(old), bpm=_listed_tempo(audio) or last_tempo(old)
            )
        warn_unless_in_four(rhythm, audio, "Serato")
        replace(backup, written=grid).write(tags)
        tags.put(GRID, grid)
        tags.put_bpm(bpm)
    return (options.cues != "none" and add_cues(tags, rhythm)) or is_new


def _why_keep(tags: Tags, is_foreign: bool, options: DjOptions) -> str | None:
    if options.overwrite:
        return None
    if is_locked(tags):
        return "is locked; see --overwrite"
    if is_foreign and not options.replace_grids:
        return (
            "may be a person's; --replace-grids replaces it, and 'musicality restore' undoes that"
        )
    return None


def _listed_tempo(audio: Path) -> float | None:
    tags, _ = read_header(audio)
    return number((tags.get("tbpm") or tags.get("bpm") or "").strip())


@dataclass(frozen=True)
class Backup:
    written: bytes = b""
    """The grid that we last wrote."""
    replaced: bytes = b""
    """The last grid of anyone else's that we replaced."""
    bpm: float = 0.0
    """The tempo that the song was listed under with that grid."""

    @classmethod
    def read(cls, tags: Tags) -> "Backup":
        if (content := tags.get(BACKUP)) is None:
            return cls()
        try:
            stored = json.loads(content)
            if stored["version"] == _BACKUP_VERSION:
                grids = bytes.fromhex(stored["written"]), bytes.fromhex(stored["replaced"])
                return cls(*grids, float(stored["bpm"]))
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise UnreadableError(f"its tag '{BACKUP}' is damaged, or from a later release")

    def write(self, tags: Tags) -> None:
        grids = {"written": self.written.hex(), "replaced": self.replaced.hex()}
        tags.put(
            BACKUP, json.dumps({"version": _BACKUP_VERSION, **grids, "bpm": self.bpm}).encode()
        )
