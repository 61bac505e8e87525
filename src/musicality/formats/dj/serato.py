"""The song with Serato's grid and cue tags, which Mixxx imports too, and the plain BPM tag.

What we wrote and what that replaced are noted in a tag of our own, which goes wherever the song
goes. In a song that has lost it, the grid and the BPM count as a person's.
"""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import BinaryIO

from musicality.errors import (
    GRID_KEPT,
    MusicalityError,
    UnreadableError,
    UnwritableError,
    quoted,
    warn,
)
from musicality.files import same_file, updating
from musicality.formats.annotations.table import number
from musicality.formats.dj.delays import mixxx_start, program_delay
from musicality.formats.dj.serato_tags import (
    GRID,
    add_cues,
    grid_tag,
    is_locked,
    marker_count,
    same_grid,
    without_padding,
)
from musicality.formats.dj.tags.containers import Tags, copy_tagged, read_tags
from musicality.formats.dj.tags.flac_mp4 import FlacTags, Mp4Tags
from musicality.formats.dj.tags.in_place import mend, tag_in_place
from musicality.formats.dj.tracks import grid_kept
from musicality.formats.options import DEFAULT_MAX_ERROR, DjOptions
from musicality.formats.times import delayed, require_grid_beats, warn_unless_in_four
from musicality.rhythm import Rhythm

_WAY_BACK = "'musicality restore' brings it back"
BACKUP = "musicality grids"
_BACKUP_VERSION = 2
"""Version 1 kept a BPM only with a grid, and as a number."""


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
    mend(song)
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
    left = backup = Backup.read(tags)
    if backup.replaced and not same_grid(backup.written, tags.get(GRID) or b""):
        warn(f"{song}: {GRID_KEPT}, which has changed since musicality wrote it")
        return False
    if backup.replaced:
        tags.put(GRID, backup.replaced)
        left = replace(left, written=b"", replaced=b"")
    if (backup.replaced or backup.replaced_bpm) and tags.get_bpm() == backup.written_bpm:
        tags.put_bpm(backup.replaced_bpm)
        left = replace(left, written_bpm="", replaced_bpm="")
    left.write(tags)
    return left != backup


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
    mend(audio)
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
    old, before = tags.get(GRID) or b"", Backup.read(tags)
    backup, locked = before, is_locked(tags)
    is_asked = options.replace_locked if locked else options.replace_grids
    if not same_grid(grid, old):
        is_theirs = marker_count(old) > 0 and (locked or not same_grid(old, backup.written))
        reason = "is locked" if locked else "may be a person's"
        if (is_theirs or locked) and not is_asked:
            warn(grid_kept(audio, reason, is_locked=locked))
            return False
        if is_theirs:
            warn(f"{audio}: replaced its grid, which {reason}; {_WAY_BACK}")
            backup = replace(backup, replaced=without_padding(old))
        warn_unless_in_four(rhythm, audio, "Serato")
        backup = replace(backup, written=grid)
        tags.put(GRID, grid)
    backup = _with_bpm(tags, bpm, backup, audio, is_asked=is_asked)
    if backup != before:
        backup.write(tags)
    is_changed = backup != before or not same_grid(grid, old)
    return (options.cues != "none" and add_cues(tags, rhythm)) or is_changed


def _with_bpm(tags: Tags, bpm: float, backup: "Backup", audio: Path, *, is_asked: bool) -> "Backup":
    """Put the BPM tag, if it may be replaced. Returns the backup as it then must be."""
    old, new = tags.get_bpm(), f"{round(bpm, 2 if isinstance(tags, FlacTags) else 0):g}"
    if old == new:
        return backup
    # Some programs write 0 for no tempo.
    if old.strip("0. ") and old != backup.written_bpm:
        if not is_asked:
            if abs((number(old.strip()) or 0) - bpm) >= 1:
                warn(f"{audio}: kept its BPM tag, {quoted(old)}, though its grid has {bpm:.2f}")
            return backup
        warn(f"{audio}: replaced its BPM tag, {quoted(old)}, with {new}; {_WAY_BACK}")
        backup = replace(backup, replaced_bpm=old)
    tags.put_bpm(new)
    return replace(backup, written_bpm=new)


@dataclass(frozen=True)
class Backup:
    """The grid and BPM tag that we last wrote, and the last of a person's that they replaced."""

    written: bytes = b""
    replaced: bytes = b""
    written_bpm: str = ""
    replaced_bpm: str = ""

    @classmethod
    def read(cls, tags: Tags) -> "Backup":
        if (content := tags.get(BACKUP)) is None:
            return cls()
        try:
            stored = json.loads(content)
            written, replaced = bytes.fromhex(stored["written"]), bytes.fromhex(stored["replaced"])
            if stored["version"] == _BACKUP_VERSION:
                return cls(
                    written, replaced, str(stored["written_bpm"]), str(stored["replaced_bpm"])
                )
            if stored["version"] == 1:  # It always wrote the BPM with the grid.
                is_ours = written and same_grid(written, tags.get(GRID) or b"")
                bpm = round(float(stored["bpm"]), 0 if isinstance(tags, Mp4Tags) else 2)
                return cls(
                    written, replaced, tags.get_bpm() * bool(is_ours), f"{bpm:g}" * (bpm > 0)
                )
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise UnreadableError(f"its tag '{BACKUP}' is damaged, or from a later release")

    def write(self, tags: Tags) -> None:
        stored = {"version": _BACKUP_VERSION, **asdict(self)}
        tags.put(BACKUP, json.dumps(stored, default=bytes.hex).encode())
