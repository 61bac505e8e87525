"""Writing files whole or not at all, and the one rule for what may be replaced.

An existing file is replaced only if musicality wrote it and nobody has changed it since, or with
`overwrite`. Every output goes through `replacing` or `replacing_set`, which apply that rule.
`updating` does not: it is for our own stores, and for a song that the user asked us to tag.

We know our files by receipts: empty files in the user's state folder, each named by a hash of
what was written and where. A file without a receipt is a person's, so losing them loses no work.
"""

import hashlib
import os
import secrets
import signal
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from musicality.errors import MusicalityError, ProtectedFileError
from musicality.host import StrPath as StrPath

RESULT = "result"
"""The usual kind of file. One kind never replaces another, so no export replaces a recording."""
SCRATCH_PREFIX = ".musicality-"
"""Hidden, so that no search for songs finds what a kill left. A NAS may refuse names with `._`."""


@contextmanager
def replacing(path: StrPath, *, overwrite: bool = False, kind: str = RESULT) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends well and the rule allows it."""
    with replacing_set(overwrite=overwrite, kind=kind) as stage:
        yield stage(path)


@contextmanager
def replacing_set(
    members: Iterable[Path] = (), *, overwrite: bool = False, kind: str = RESULT
) -> Iterator[Callable[[StrPath], Path]]:
    """Yield a function that gives a scratch path for each file of a set.

    Those of `members` that are not written anew are removed. If the rule forbids one change, none
    is made.
    """
    with _staging() as staging:
        yield staging.add
        files: dict[Path, Path | None] = {
            path: None for path in members if path not in staging.files and os.path.isfile(path)
        }
        files.update(staging.files)  # Removals come first, so a kill leaves nothing stale.
        new = {path: digest_of(file) if file else None for path, file in files.items()}
        changed = [path for path in files if not _holds(path, new[path])]
        check_replaceable(changed, overwrite=overwrite, kind=kind)
        for path, scratch in files.items():
            if path in changed or overwrite or is_ours(path, kind):
                staging.current = path
                _replace_with_receipts(path, scratch, new[path], kind)


@contextmanager
def updating(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, whoever wrote it, if the block ends well."""
    with _staging() as staging:
        yield staging.add(path)
        for scratch in staging.files.values():
            os.replace(scratch, os.path.realpath(path))


def write_atomically(path: StrPath, content: str | bytes, *, overwrite: bool = False) -> None:
    """Put `content` at `path`, if the rule allows it. Text is written as UTF-8."""
    with replacing(path, overwrite=overwrite) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def check_replaceable(
    paths: Iterable[StrPath], *, overwrite: bool = False, kind: str = RESULT
) -> None:
    """The rule. A long job also calls this before it starts, to spare the user the wait."""
    for path in () if overwrite else map(Path, paths):
        has_content = os.path.isfile(path) and os.path.getsize(path) and not _is_scratch(path)
        if has_content and not is_ours(path, kind):
            raise ProtectedFileError(
                f"{path}: edited, or not a result of musicality's, so left as it is; "
                "move it away, choose another name, or give --overwrite"
            )


def is_ours(path: Path, kind: str = RESULT) -> bool:
    """Whether musicality wrote this file, and nobody has changed it since."""
    return any(map(os.path.exists, _current_receipts(path, kind)))


def _holds(path: Path, digest: str | None) -> bool:
    return os.path.isfile(path) and digest_of(path) == digest


def issue_receipts(path: Path, kind: str = RESULT) -> None:
    """Note that we have just written `path`."""
    _issue(_current_receipts(path, kind))


def _issue(receipts: set[Path]) -> None:
    with suppress(OSError):  # With no receipt, the file only counts as a person's.
        for receipt in receipts:
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def _replace_with_receipts(path: Path, scratch: Path | None, digest: str | None, kind: str) -> None:
    """The new receipts come first and the old ones go last, so a kill disowns neither file."""
    old, new = _current_receipts(path, kind), set()
    if scratch and digest and not _is_scratch(path):
        _issue(new := _receipts(path, digest, scratch.stat().st_mtime_ns, kind))
    if scratch:
        os.replace(scratch, os.path.realpath(path))  # A link stays a link.
    else:
        path.unlink()
    for receipt in old - new:
        _remove(receipt)


def _current_receipts(path: Path, kind: str) -> set[Path]:
    if not os.path.isfile(path):
        return set()
    return _receipts(path, digest_of(path), path.stat().st_mtime_ns, kind)


def _receipts(path: Path, digest: str, modified: int, kind: str) -> set[Path]:
    """One holds while the file keeps its path, and one when it moves with its name and date."""
    state = os.environ.get("MUSICALITY_STATE") or user_state_path("musicality", appauthor=False)
    real = os.path.realpath(path)
    places = (real, (os.path.basename(real), modified))
    keys = (hashlib.sha256(ascii((kind, digest, place)).encode()).hexdigest() for place in places)
    return {Path(state, "receipts-1", key[:2], key[2:32]) for key in keys}


class _Staging:
    """Scratch files, by the paths that they are to replace."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.files: dict[Path, Path] = {}
        self.current: StrPath = ""
        self._cleanup = cleanup

    def add(self, path: StrPath) -> Path:
        self.current = path
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            return Path(path)  # A pipe or device, such as /dev/stdout, can only be written through.
        scratch = self.files[Path(path)] = scratch_beside(Path(path), self._cleanup)
        return scratch


@contextmanager
def _staging() -> Iterator[_Staging]:
    """Errors name the user's file, and not its scratch file."""
    with unwinding_on_signals(), ExitStack() as cleanup:
        staging = _Staging(cleanup)
        try:
            yield staging
        except OSError as error:
            cause = error.strerror or error
            raise MusicalityError(f"{staging.current}: cannot write: {cause}") from error
        except MusicalityError as error:
            for path, scratch in staging.files.items():
                error.args = (str(error).replace(str(scratch), str(path)),)
            raise


def scratch_beside(path: Path, cleanup: ExitStack) -> Path:
    """A free name in the file's folder, which is made if need be. `cleanup` removes the file."""
    folder = Path(os.path.realpath(path)).parent
    with suppress(FileExistsError):  # A file is in the way. Writing then says so more clearly.
        folder.mkdir(parents=True, exist_ok=True)
    # It keeps the suffix, from which a writer of audio takes the format.
    scratch = folder / f"{SCRATCH_PREFIX}{secrets.token_hex(8)}{path.suffix[:12]}"
    cleanup.callback(_remove, scratch)
    return scratch


def _is_scratch(path: Path) -> bool:
    """One writer may hand its scratch path to another, which then has nothing to guard."""
    return path.name.startswith(SCRATCH_PREFIX)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let `kill` or a closed terminal end the process as Ctrl-C does, after its cleanup has run.

    A signal that the program handles or ignores is left to it.
    """

    def stop(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGTERM", "SIGHUP"):
                number = getattr(signal, name, 0)  # Windows has no SIGHUP.
                if number and signal.getsignal(number) == signal.SIG_DFL:
                    handlers.callback(signal.signal, number, signal.signal(number, stop))
        yield


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error


def same_file(first: StrPath, second: StrPath) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def folded(name: str) -> str:
    """`name` as macOS and Windows compare it: letter case and composed accents make no odds."""
    return unicodedata.normalize("NFC", name).casefold()
