"""Writing files whole or not at all, and the one rule for what may be replaced.

A file is ours if the ledger beside it has its digest. Any other is a person's: it is replaced only
with `overwrite`, and is then kept for `musicality restore`. Every output goes through `put`, which
applies that rule. `updating` does not: it is for our own stores, and for files known to be new.
"""

import hashlib
import os
import re
import secrets
import shutil
import signal
import stat
import threading
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from platformdirs import user_state_path

from musicality.errors import MusicalityError, ProtectedFileError, warn
from musicality.host import StrPath as StrPath
from musicality.ledger import PRIVATE, Entry, Ledger, ledger_of, listings

SCRATCH_PREFIX = ".musicality-"
"""Hidden, so that no search for songs finds what a kill left. A NAS may refuse names with `._`."""
KEPT = f"{PRIVATE}/kept"
FILE_KEPT = "so left as it is"
ANNOTATION_FILES = (".beats", ".counts", ".sections")
ANY_KIND = "any"
MARK_LENGTH = 24
_LARGEST_SIGNED = 256 << 20

Stage = Callable[[StrPath], Path]


class Terms(TypedDict, total=False):
    """On what terms a file is written."""

    overwrite: bool
    kind: str | None
    """One kind never replaces another, so no export replaces a tagged copy of a song."""
    origin: str | None
    """It holds a person's work, from the file of this name if any, and is kept when replaced."""
    signature: bytes | None
    """A pattern by which to recognise an earlier output that no ledger lists."""
    ledger: Ledger
    """By default the one that lists the file already, or else that of its own folder."""
    facts: Entry
    """What else the ledger is to say of it. It then gets a stamp too, which spares reading it."""


@contextmanager
def replacing(path: StrPath, **terms: Unpack[Terms]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends well and the rule allows it."""
    with replacing_set(**terms) as stage:
        yield stage(path)


@contextmanager
def replacing_set(members: Iterable[Path] = (), **terms: Unpack[Terms]) -> Iterator[Stage]:
    """Yield a function that gives a scratch path for each file of a set.

    Those of `members` that are not written anew are removed. If the rule forbids one change, none
    is made.
    """
    with _staging() as (stage, staged):
        yield stage
        # Removals come first, so that a kill leaves nothing stale.
        changes = {path: None for path in members if path not in staged and path.is_file()} | staged
        check_replaceable([p for p in changes if mark_of(p) != mark_of(changes[p])], **terms)
        for path, new in changes.items():
            put(path, new, **terms)


@contextmanager
def updating(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, whoever wrote it, if the block ends well."""
    with _staging() as (stage, staged):
        yield stage(path)
        for scratch in staged.values():
            os.replace(scratch, os.path.realpath(path))  # A link stays a link.


def write_atomically(path: StrPath, content: str | bytes, **terms: Unpack[Terms]) -> None:
    """Put `content` at `path`, if the rule allows it. Text is written as UTF-8."""
    with replacing(path, **terms) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def put(path: Path, new: Path | None, **terms: Unpack[Terms]) -> None:
    """Move `new` to `path`, or with `None` remove what is there, if the rule allows it."""
    old, mark = mark_of(path), mark_of(new)
    with naming_errors(path):
        if old != mark:
            make_way(path, **terms)
            # With both marks in the ledger, a kill makes neither file look edited.
            record(path, {"mark": mark, "was": old}, **terms)
            if new is None:
                path.unlink()
            else:
                with updating(path) as scratch:
                    shutil.move(new, scratch)
        stamp = {"stamp": stamp_of(path)} if "facts" in terms else {}
        record(path, {"mark": mark} | stamp, **terms)


def record(path: Path, marks: Entry, **terms: Unpack[Terms]) -> None:
    if not path.name.startswith(SCRATCH_PREFIX):
        ledger = terms.get("ledger") or next(listings(path), [ledger_of(path.parent)])[0]
        entry = {"kind": terms.get("kind"), "origin": terms.get("origin"), **terms.get("facts", {})}
        name = Path(os.path.abspath(path)).relative_to(ledger.folder).as_posix()
        with suppress(PermissionError):  # In another user's ledger; the file then counts as theirs.
            ledger.note(name, marks | {k: v for k, v in entry.items() if v is not None})


def check_replaceable(paths: Iterable[StrPath], **terms: Unpack[Terms]) -> None:
    """The rule. A long job also calls this before it starts, to spare the user the wait."""
    for path in () if terms.get("overwrite") else map(Path, paths):
        if owner_of(path, **terms) == "person":
            raise ProtectedFileError(kept_message(path))


def kept_message(path: Path) -> str:
    return f"{path}: edited, or not made by musicality, {FILE_KEPT}; move it away to get a new one"


def make_way(path: Path, **terms: Unpack[Terms]) -> None:
    """Apply the rule to a file that is about to go, and keep whatever a person put into it."""
    check_replaceable([path], **terms)
    origins = {entry.get("origin") for _, entry in listings(path)}
    if (owner := owner_of(path, **terms)) != "us":
        keep(path)
        if owner == "person" or not origins or not origins <= {"", terms.get("origin")}:
            warn(f"{path}: replaced; 'musicality restore' brings back what it held")


def owner_of(path: Path, **terms: Unpack[Terms]) -> Literal["us", "both", "person"]:
    """A file is of "both" if we wrote it, but it holds a person's work or may have been edited."""
    # One writer may hand its scratch path to another, which then has nothing to guard.
    if not os.path.isfile(path) or not path.stat().st_size or path.name.startswith(SCRATCH_PREFIX):
        return "us"
    kind, mark = terms.get("kind"), mark_of(path)
    entries = [entry for _, entry in listings(path)]
    for entry in entries:
        if kind in (entry.get("kind"), ANY_KIND) and mark in (entry.get("mark"), entry.get("was")):
            return "both" if "origin" in entry else "us"
    if not entries and _has_receipt(path, "tagged copy" if kind == "tagged copy" else "result"):
        return "both" if path.suffix in ANNOTATION_FILES else "us"
    signature = not entries and path.stat().st_size < _LARGEST_SIGNED and terms.get("signature")
    return "both" if signature and re.search(signature, path.read_bytes()) else "person"


def _has_receipt(path: Path, kind: str) -> bool:
    """Release 0.2.0 listed its files in the home folder, by hashes of their content and place."""
    state = os.environ.get("MUSICALITY_STATE") or user_state_path("musicality", appauthor=False)
    real, digest = os.path.realpath(path), digest_of(path)
    places = (real, (os.path.basename(real), path.stat().st_mtime_ns))
    keys = (hashlib.sha256(ascii((kind, digest, place)).encode()).hexdigest() for place in places)
    return any(os.path.exists(Path(state, "receipts-1", key[:2], key[2:32])) for key in keys)


def kept_versions(path: Path) -> list[Path]:
    """The oldest first. Each is named by the time at which it was kept."""
    return sorted((path.parent / KEPT / path.name).glob("[0-9]*"))


def keep(path: Path, content: Path | None = None, *, as_oldest: bool = False) -> None:
    """Set aside a copy of the file, or of `content` in its name, for `musicality restore`."""
    mark, versions = mark_of(content or path), kept_versions(path)
    moment = int(versions[0].name[:19]) - 1 if as_oldest and versions else time.time_ns()
    kept = path.parent / KEPT / path.name / f"{moment}{path.suffix[:12]}"
    with updating(kept) as scratch:
        shutil.copyfile(content or path, scratch)
    for version in versions:
        if version != kept and mark_of(version) == mark:
            version.unlink()


@contextmanager
def _staging() -> Iterator[tuple[Stage, dict[Path, Path]]]:
    """A function that gives scratch paths, and those paths by the files that they stand for."""
    staged: dict[Path, Path] = {}

    def stage(path: StrPath) -> Path:
        cleanup.enter_context(naming_errors(path))  # The last one staged is being written.
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            return Path(path)  # A pipe or device, such as /dev/stdout, can only be written through.
        return staged.setdefault(Path(path), scratch_beside(Path(path), cleanup))

    with unwinding_on_signals(), ExitStack() as cleanup:
        try:
            yield stage, staged
        except MusicalityError as error:
            for path, scratch in staged.items():
                error.args = (str(error).replace(str(scratch), str(path)),)
            raise


@contextmanager
def naming_errors(path: StrPath) -> Iterator[None]:
    """An error of the system's becomes one line about this output."""
    try:
        yield
    except OSError as error:
        raise MusicalityError(f"{path}: cannot write: {error.strerror or error}") from error


def scratch_beside(path: Path, cleanup: ExitStack) -> Path:
    """A free name in the file's folder, which is made if need be. `cleanup` removes the file."""
    folder = Path(os.path.realpath(path)).parent
    with suppress(FileExistsError):  # A file is in the way. Writing then says so more clearly.
        folder.mkdir(parents=True, exist_ok=True)
    # It keeps the suffix, from which a writer of audio takes the format.
    scratch = folder / f"{SCRATCH_PREFIX}{secrets.token_hex(8)}{path.suffix[:12]}"
    cleanup.callback(lambda: scratch.unlink() if os.path.lexists(scratch) else None)
    return scratch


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


def digest_of(path: StrPath) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error


def stamp_of(path: StrPath) -> str:
    """Changes whenever the file may have. Empty unless it is a regular file."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def mark_of(path: StrPath | None) -> str:
    """What the ledger knows a file's content by. Empty if there is no file."""
    return digest_of(path)[:MARK_LENGTH] if path and os.path.isfile(path) else ""


def same_file(first: StrPath, second: StrPath) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def folded(name: str) -> str:
    """`name` as macOS and Windows compare it: letter case and composed accents make no odds."""
    return unicodedata.normalize("NFC", name).casefold()
