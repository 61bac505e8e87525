"""A path, bytes or an open file, as something that FFmpeg can open and seek in."""

import io
import os
import stat
import tempfile
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, TypeGuard

import av
from av.container import InputContainer

from musicality.errors import InvalidValueError, MissingFileError, MusicalityError, NotAudioError
from musicality.files import StrPath

AudioFile = StrPath | bytes | bytearray | memoryview | IO[bytes]
"""A file's path, its content, or the file itself, open for reading bytes."""

MAX_STREAM_GIB = 16

# A stream is held in memory up to this size, and in a temporary file beyond it.
_HELD_BYTES = 32 << 20
_READ_BYTES = 1 << 20
# These readers open other files or addresses, which the file names.
_INDIRECT = frozenset("concat dash hls image2 imf mlv rtp rtsp sap sdp vobsub".split())
_PLAYLISTS = {".ffconcat": "concat", ".m3u8": "hls", ".mpd": "dash"}
_MP4_BOXES = (b"ftyp", b"mdat", b"wide", b"free")
# PyAV 18, the last for Python 3.11, refuses a tag that is not UTF-8 unless it is told this.
_TAG_ERRORS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)


def is_audio_file(value: object) -> TypeGuard[AudioFile]:
    """Whether this is a path, bytes or an open file, and not an array of samples."""
    if isinstance(value, memoryview):
        return value.format == "B" and value.ndim == 1
    return isinstance(value, str | os.PathLike | bytes | bytearray) or hasattr(value, "read")


@dataclass(frozen=True)
class Source:
    """Some ranges of a file's bytes, read as one file."""

    name: str
    file: IO[bytes]
    ranges: Sequence[range]
    path: Path | None = None
    """Where FFmpeg can read the same bytes for itself."""
    options: Mapping[str, str] = field(default_factory=dict)
    """What FFmpeg must be told to read these bytes rightly."""

    @property
    def size(self) -> int:
        return sum(map(len, self.ranges))

    def only(self, *ranges: range) -> "Source":
        """A source made of these byte ranges. This source must consist of a single range."""
        start = self.ranges[0].start
        moved = [range(start + each.start, start + each.stop) for each in ranges]
        return self if moved == self.ranges else replace(self, ranges=moved, path=None)

    def read(self, start: int, size: int) -> bytes:
        reader = _Reader(self)
        reader.seek(max(0, start))
        content = reader.read(size)
        reader.raise_failure()
        return content

    def find(self, mark: bytes) -> Iterator[int]:
        """Each place at which `mark` starts."""
        for start in range(0, self.size, _READ_BYTES):
            content, at = self.read(start, _READ_BYTES + len(mark) - 1), -1
            while (at := content.find(mark, at + 1)) >= 0:
                yield start + at

    @contextmanager
    def open(self, options: Mapping[str, str] | None = None) -> Iterator[InputContainer]:
        reader = _Reader(self)
        try:
            told = {**self.options, **(options or {})}
            with _open(self.path or reader, self.name, told) as container:
                yield container
        finally:
            reader.raise_failure()


@contextmanager
def open_source(audio: AudioFile) -> Iterator[Source]:
    """An open file is read from where it stands, and left open."""
    name, path = _name_of(audio), None
    with ExitStack() as stack:
        with _naming_errors(name):
            if isinstance(audio, str | os.PathLike):
                file: IO[bytes] = stack.enter_context(open(audio, "rb"))
                path = Path(audio) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
            elif isinstance(audio, bytes | bytearray | memoryview):
                file = io.BytesIO(audio)
            else:
                file = _checked(audio, name)
            is_device = isinstance(audio, str | os.PathLike) and not path
            if is_device or not (hasattr(file, "seekable") and file.seekable()):
                copy = stack.enter_context(tempfile.SpooledTemporaryFile(_HELD_BYTES))
                copy_stream(file, copy, name)
                file = copy
                file.seek(0)
            start = file.tell()
            file.seek(0, os.SEEK_END)
            whole = range(start, file.tell())
        if not whole:
            cause = "was already read to its end" if start else "is empty"
            raise NotAudioError(f"{name}: the file {cause}")
        yield Source(name, file, [whole], path)


def copy_stream(stream: IO[bytes], copy: IO[bytes], name: str) -> None:
    """Keep a stream, because many formats cannot be read without seeking."""
    size = 0
    while content := stream.read(_READ_BYTES):
        size += copy.write(content)
        if size > MAX_STREAM_GIB << 30:
            raise MusicalityError(f"{name}: larger than the limit of {MAX_STREAM_GIB} GiB")
        if size - len(content) < _HELD_BYTES // 2 <= size:
            # An endless stream of something else must not fill the disk.
            head = Source(name, copy, [range(size)])
            if head.read(4, 4) not in _MP4_BOXES:  # An MP4 may not open until it is whole.
                with head.open():
                    pass
            copy.seek(size)


def open_container(path: Path) -> InputContainer:
    with _naming_errors(str(path)):
        if path.is_dir():
            raise IsADirectoryError
        if path.stat().st_size == 0 and path.is_file():
            raise NotAudioError(f"{path}: the file is empty")
    return _open(path, str(path), {})


def _open(target: "Path | _Reader", name: str, options: Mapping[str, str]) -> InputContainer:
    is_path = isinstance(target, Path)
    playlist = _PLAYLISTS.get(Path(name).suffix.lower()) if is_path else None
    # The prefix and the whitelists keep a name or a playlist from being taken for an address.
    allowed = {
        "protocol_whitelist": "file" if is_path else "none",
        "format_whitelist": _formats(playlist),
    }
    opened: Any = f"file:{target}" if is_path else target
    try:
        return av.open(opened, "r", options={**allowed, **options}, **_TAG_ERRORS)
    except PermissionError as error:
        raise MusicalityError(f"{name}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise NotAudioError(f"{name}: not an audio file, or not in a known format") from error


@cache
def _formats(playlist: str | None) -> str:
    """The readers of single pictures are left out too, since they decode one to open it."""
    allowed = av.formats_available - (_INDIRECT - {playlist})
    return ",".join(name for name in allowed if not name.endswith("_pipe"))


def _name_of(audio: AudioFile) -> str:
    if isinstance(audio, str | os.PathLike):
        return os.fsdecode(audio)
    name = getattr(audio, "name", None)
    if name == "<stdin>":
        return "standard input"
    return name if name and isinstance(name, str) else "audio data"


def _checked(file: IO[bytes], name: str) -> IO[bytes]:
    try:
        is_binary = isinstance(file.read(0), bytes)
    except ValueError as error:
        raise InvalidValueError(f"{name}: the file is closed, or not open for reading") from error
    if not is_binary:
        raise InvalidValueError(f'{name}: the file is open as text; open it with mode "rb"')
    return file


@contextmanager
def _naming_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise MissingFileError(f"{name}: {error.strerror}") from error
    except OSError as error:
        if os.path.isdir(name):
            raise NotAudioError(f"{name}: is a folder, not an audio file") from error
        raise MusicalityError(f"{name}: {error.strerror or error}") from error


class _Reader:
    """A source as a file. It keeps its errors for later, since PyAV would print them."""

    def __init__(self, source: Source) -> None:
        self.name = source.name  # FFmpeg takes the suffix as a hint.
        self._source = source
        self._starts = [0, *accumulate(map(len, source.ranges))]
        self._position = 0
        self._failure: BaseException | None = None

    def read(self, size: int) -> bytes:
        content = b""
        try:
            while len(content) < size and self._position < self._starts[-1] and not self._failure:
                index = bisect_right(self._starts, self._position) - 1
                rest = self._source.ranges[index][self._position - self._starts[index] :]
                self._source.file.seek(rest.start)
                if not (more := self._source.file.read(min(size - len(content), len(rest)))):
                    break
                content += more
                self._position += len(more)
        except BaseException as error:
            self._failure = error
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._starts[-1])[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def raise_failure(self) -> None:
        if self._failure:
            with _naming_errors(self.name):
                raise self._failure
