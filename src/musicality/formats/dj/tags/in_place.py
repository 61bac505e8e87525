"""Giving a song new tags in its own file, so that no kill leaves it damaged for good.

The tagged copy is made in a hidden folder beside the song, and then takes the song's place in one
step. Where that would lose the song's links or attributes, its bytes are put into the song's own
file. Meanwhile the copy has the song's name, which tells `mend` that it is whole.
"""

import filecmp
import hashlib
import mmap
import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from musicality.errors import warn
from musicality.files import SCRATCH_PREFIX, naming_errors
from musicality.formats.dj.tags.containers import Tags, copy_tagged
from musicality.formats.dj.tags.splicing import read_at, size_of

_FOLDER = f"{SCRATCH_PREFIX}tagging"
_LONGEST_WRITE_SECONDS = 600
_SAMPLE_BYTES = 256


def tag_in_place(song: BinaryIO, path: Path, tags: Tags) -> None:
    """Keeps the file's links, owner and extended attributes. Closes `song`, as Windows needs."""
    path = Path(os.path.realpath(path))
    scratch = path.parent / _FOLDER / f"{_prefix(path)}{secrets.token_hex(4)}{path.suffix[:12]}"
    with _holding_signals():
        try:
            scratch.parent.mkdir(exist_ok=True)
            with scratch.open("w+b") as copy:
                copy_tagged(song, copy, path.suffix, tags)
                _sync(copy)
            song.close()
            if _copy_attributes(scratch, path):
                os.replace(scratch, path)
            else:
                _write_through(scratch.rename(scratch.with_name(path.name)), path)
        finally:
            _clear(scratch.parent, path)


def mend(song: Path) -> None:
    """Finish what a kill left undone in tagging this song, if anything."""
    real = os.path.realpath(song) if os.path.islink(song) else song
    if not os.path.isdir(folder := os.path.join(os.path.dirname(real), _FOLDER)):
        return
    whole = Path(folder, os.path.basename(real))
    with _holding_signals(), naming_errors(song):
        if whole.is_file() and song.is_file():
            if filecmp.cmp(whole, song, shallow=False) or _was_being_filled(song, whole):
                _fill(song, whole)
                warn(f"{song}: was being tagged when a run was killed, and is now mended")
            else:
                warn(f"{song}: has changed since a run was killed in tagging it; see {whole}")
        _clear(whole.parent, whole)


def _was_being_filled(song: Path, whole: Path) -> bool:
    """Whether it has some of the copy's bytes, and nobody has written to it since."""
    if song.stat().st_mtime - whole.stat().st_mtime > _LONGEST_WRITE_SECONDS:
        return False
    with (
        song.open("rb") as file,
        whole.open("rb") as copy,
        mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        size = size_of(file)
        samples = (read_at(file, size // n, min(_SAMPLE_BYTES, size // 2)) for n in (2, 3))
        return any(content.find(sample) >= 0 for sample in samples)


def _prefix(song: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(song.name)).hexdigest()[:16]}-"


def _clear(folder: Path, song: Path) -> None:
    """Remove the song's unfinished copies, and the folder if that empties it."""
    with suppress(OSError):
        for scratch in folder.glob(f"{_prefix(song)}*"):
            scratch.unlink()
        folder.rmdir()


@contextmanager
def _holding_signals() -> Iterator[None]:
    """Ctrl-C, `kill` and a closed terminal take effect only when the block has ended."""
    held: list[int] = []
    try:
        with ExitStack() as handlers:
            for name in ("SIGINT", "SIGTERM", "SIGHUP"):
                number = getattr(signal, name, 0)  # Windows has no SIGHUP.
                is_main = threading.current_thread() is threading.main_thread()
                if is_main and number and signal.getsignal(number) is not None:
                    old = signal.signal(number, lambda number, _: held.append(number))
                    handlers.callback(signal.signal, number, old)
            yield
    finally:
        for number in held:
            signal.raise_signal(number)


def _copy_attributes(copy: Path, song: Path) -> bool:
    """Whether `copy` could be given all that the song has besides its bytes."""
    status = song.stat()
    # Elsewhere Python cannot reach extended attributes, such as the Finder's tags.
    if sys.platform != "linux" or status.st_nlink > 1:
        return False
    try:
        os.chown(copy, status.st_uid, status.st_gid)
        shutil.copymode(song, copy)
        for name in os.listxattr(song):
            os.setxattr(copy, name, os.getxattr(song, name))
    except OSError:
        return False
    return True


def _write_through(whole: Path, path: Path) -> None:
    """The song grows first, so that a full disk shows before any of its bytes has changed."""
    try:
        with path.open("r+b", buffering=0) as song:
            old_size = size_of(song)
            try:
                while (missing := whole.stat().st_size - song.tell()) > 0:
                    song.write(bytes(missing))
                _sync(song)
            except OSError:
                song.truncate(old_size)
                raise
    except OSError:
        whole.unlink()
        raise
    try:
        _fill(path, whole)
    except OSError as error:
        raise OSError(
            error.errno, f"{error.strerror}; the next run mends it from {whole}"
        ) from error


def _fill(path: Path, whole: Path) -> None:
    with path.open("r+b") as song, whole.open("rb") as copy:
        shutil.copyfileobj(copy, song)
        song.truncate()
        _sync(song)
    whole.unlink()


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
