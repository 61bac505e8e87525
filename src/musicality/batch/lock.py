"""One run at a time in an output folder. The system frees the lock when its process dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from musicality.errors import warn

_POLL_SECONDS = 0.2


@contextmanager
def holding(lock: Path, folder: Path) -> Iterator[None]:
    """Waits for its turn, and says so."""
    if (descriptor := _take(lock)) is None:
        warn(f"{folder}: another run is writing here; waiting for it to end")
    while descriptor is None:
        time.sleep(_POLL_SECONDS)
        descriptor = _take(lock)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        os.close(descriptor)
        with suppress(OSError):
            lock.parent.rmdir()


def _take(lock: Path) -> int | None:
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        return _open_alone(lock)
    except (FileExistsError, FileNotFoundError):  # The run before has just removed the folder.
        return None


if sys.platform == "win32":

    def _open_alone(lock: Path) -> int | None:
        # Windows deletes a temporary file when its last handle closes.
        return os.open(lock, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)

else:
    import fcntl

    def _open_alone(lock: Path) -> int | None:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its holder may have removed the file between our opening and our locking it.
            if os.path.samestat(os.fstat(descriptor), os.stat(lock)):
                return descriptor
        except (BlockingIOError, FileNotFoundError):
            pass
        except OSError as error:
            warn(f"{lock}: cannot lock ({error.strerror}), so start no second run on this folder")
            return descriptor
        os.close(descriptor)
        return None
