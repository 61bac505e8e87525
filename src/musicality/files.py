"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from musicality.errors import MusicalityError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends well. Makes parent folders."""
    target = Path(os.path.realpath(path))  # A link stays a link.
    # Hidden and with its own suffix, so that no folder search picks up what a kill left behind.
    scratch = target.parent / f"._{secrets.token_hex(8)}.part"
    try:
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            yield Path(path)  # A pipe or device, such as /dev/stdout, can only be written through.
            return
        with suppress(FileExistsError):  # A file is in the way. Writing then says so more clearly.
            target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        os.replace(scratch, target)
    except OSError as error:
        raise MusicalityError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace `path` with `content`; text is written as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def same_file(first: StrPath, second: StrPath) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def folded(name: str) -> str:
    """`name` as macOS and Windows compare it: letter case and composed accents make no odds."""
    return unicodedata.normalize("NFC", name).casefold()
