"""The tags of FLAC and MP4 files, which hold Serato's tags as base64 text.

FLAC keeps them in Vorbis comments, and MP4 in the item list at moov/udta/meta/ilst.
"""

import base64
import io
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from musicality.errors import UnreadableError
from musicality.formats.dj.tags.id3 import trailing_tags
from musicality.formats.dj.tags.splicing import Splice, check_parts, read_at, size_of

_BASE64_LINE = 72

_COMMENTS, _LAST = 4, 0x80
_FLAC_KEYS = {
    "Serato BeatGrid": b"SERATO_BEATGRID=",
    "Serato Markers2": b"SERATO_MARKERS_V2=",
    "musicality grids": b"MUSICALITY_GRIDS=",
}
_FLAC_BPM = b"BPM="

_MP4_NAMES = {
    "Serato BeatGrid": b"beatgrid",
    "Serato Markers2": b"markersv2",
    "musicality grids": b"musicality",
}
_OWNER = b"com.serato.dj"
_TEXT, _INTEGER = 1, 21
_NO_FLAGS = bytes(4)
_TO_ITEMS = (b"udta", b"meta", b"ilst")
_TO_CHUNK_OFFSETS = (b"trak", b"mdia", b"minf", b"stbl")
_OFFSET_TYPES = {b"stco": ">u4", b"co64": ">u8"}

Atom = tuple[bytes, bytes]
"""A name and a body."""


def to_base64(content: bytes, *, in_lines: bool = True) -> bytes:
    text = base64.b64encode(content).rstrip(b"=")
    return b"\n".join(re.findall(b".{1,%d}" % _BASE64_LINE, text)) if in_lines else text


def from_base64(text: bytes) -> bytes:
    text = re.sub(rb"[^A-Za-z0-9+/]", b"", text)
    return base64.b64decode(text + (b"A==" if len(text) % 4 == 1 else b"=" * (-len(text) % 4)))


def wrap(description: str, content: bytes, *, in_lines: bool = True) -> bytes:
    text = to_base64(_heading(description) + content, in_lines=in_lines)
    # Mixxx drops the last character of a grid before it decodes the rest.
    return text + b"A" if description == "Serato BeatGrid" else text


def unwrap(description: str, text: bytes) -> bytes:
    content = from_base64(text)
    if not content.startswith(_heading(description)):
        raise UnreadableError(f"its tag '{description}' is damaged")
    return content.removeprefix(_heading(description))


def _heading(description: str) -> bytes:
    return b"application/octet-stream\0\0" + description.encode() + b"\0"


class FlacTags:
    def __init__(self, file: BinaryIO, start: int) -> None:
        self._vendor, self._comments, self._rest = b"", list[bytes](), b""
        at, blocks = start + 4, 0
        while True:
            header = read_at(file, at, 4)
            self._start, self._kind, at = at, header[0], at + 4 + int.from_bytes(header[1:])
            if self._kind & ~_LAST == _COMMENTS:
                self._read(io.BytesIO(read_at(file, self._start + 4, at - self._start - 4)))
                break
            if self._kind & _LAST:
                break
            check_parts(blocks := blocks + 1)
        self._stop = at

    def get(self, description: str) -> bytes | None:
        key = _FLAC_KEYS.get(description)
        found = (each[len(key) :] for each in self._comments if key and _has_key(each, key))
        return next((unwrap(description, text) for text in found), None)

    def put(self, description: str, content: bytes) -> None:
        self._put(_FLAC_KEYS[description], wrap(description, content))

    def get_bpm(self) -> str:
        found = (each[len(_FLAC_BPM) :] for each in self._comments if _has_key(each, _FLAC_BPM))
        return next(found, b"").decode(errors="replace")

    def put_bpm(self, text: str) -> None:
        self._put(_FLAC_BPM, text.encode())

    def entries(self) -> object:
        return self._comments

    def splices(self) -> list[Splice]:
        vendor, *comments = (_count(len(text)) + text for text in [self._vendor, *self._comments])
        body = b"".join([vendor, _count(len(comments)), *comments, self._rest])
        if len(body) >> 24:
            raise UnreadableError("its comments would pass FLAC's limit of 16 MB")
        block = bytes([_COMMENTS | self._kind & _LAST]) + len(body).to_bytes(3) + body
        if self._kind & ~_LAST == _COMMENTS:
            return [Splice(self._start, self._stop, block)]
        no_longer_last = Splice(self._start, self._start + 1, bytes([self._kind & ~_LAST]))
        return [no_longer_last, Splice(self._stop, self._stop, block)]

    def _read(self, block: BinaryIO) -> None:
        def number() -> int:
            return int.from_bytes(read_at(block, block.tell(), 4), "little")

        def text() -> bytes:
            length = number()
            return read_at(block, block.tell(), length)

        self._vendor = text()
        check_parts(count := number())
        self._comments = [text() for _ in range(count)]
        self._rest = block.read()

    def _put(self, key: bytes, value: bytes) -> None:
        self._comments = [each for each in self._comments if not _has_key(each, key)]
        self._comments += [key + value] * bool(value)


def _has_key(comment: bytes, key: bytes) -> bool:
    return comment[: len(key)].upper() == key


def _count(number: int) -> bytes:
    return number.to_bytes(4, "little")


class Mp4Tags:
    def __init__(self, file: BinaryIO) -> None:
        places = {name: place for name, *place in _places(file, trailing_tags(file)[0])}
        if b"moof" in places or b"moov" not in places:
            raise UnreadableError("it is a fragmented or unfinished MP4")
        self._start, body, self._stop = places[b"moov"]
        self._movie = items = read_at(file, body, self._stop - body)
        for name in _TO_ITEMS:
            items = _opened(name, dict(reversed(_atoms(items))).get(name))[1]
        self._items = _atoms(items)

    def get(self, description: str) -> bytes | None:
        for item in self._items:
            if description in _MP4_NAMES and _is_named(item, _MP4_NAMES[description]):
                return unwrap(description, dict(_atoms(item[1])).get(b"data", b"")[8:])
        return None

    def put(self, description: str, content: bytes) -> None:
        name = _MP4_NAMES[description]
        text = wrap(description, content, in_lines=name != b"beatgrid")
        parts = [(b"mean", _NO_FLAGS + _OWNER), (b"name", _NO_FLAGS + name), _data(_TEXT, text)]
        self._items = [item for item in self._items if not _is_named(item, name)]
        self._items.append((b"----", _joined(parts)))

    def get_bpm(self) -> str:
        value = dict(_atoms(dict(self._items).get(b"tmpo", b""))).get(b"data", b"")[8:]
        return str(int.from_bytes(value[-2:])) if value else ""

    def put_bpm(self, text: str) -> None:
        self._items = [item for item in self._items if item[0] != b"tmpo"]
        if text.isdecimal() and int(text) < 1 << 16:
            self._items.append((b"tmpo", _joined([_data(_INTEGER, int(text).to_bytes(2))])))

    def entries(self) -> object:
        return self._items

    def splices(self) -> list[Splice]:
        movie = _replaced(self._movie, _TO_ITEMS, _joined(self._items))
        growth = 8 + len(movie) - (self._stop - self._start)
        movie = self._moved(movie, _TO_CHUNK_OFFSETS, growth)
        return [Splice(self._start, self._stop, _joined([(b"moov", movie)]))]

    def _moved(self, parent: bytes, path: tuple[bytes, ...], growth: int) -> bytes:
        """`parent`, with its pointers to sound that lies after the tags moved along."""
        content = bytearray(parent)
        for name, _, body, stop in _places(io.BytesIO(parent)):
            if path and name == path[0]:
                content[body:stop] = self._moved(parent[body:stop], path[1:], growth)
            elif not path and name in _OFFSET_TYPES:
                kind = np.dtype(_OFFSET_TYPES[name])
                table = parent[body + 8 : stop]
                if len(table) % kind.itemsize:
                    raise UnreadableError("it is damaged or cut short")
                offsets = np.frombuffer(table, kind).astype(np.int64)
                offsets[offsets >= self._stop] += growth
                if offsets.max(initial=0) > np.iinfo(kind).max:
                    raise UnreadableError("it would pass its format's limit of 4 GB")
                content[body + 8 : stop] = offsets.astype(kind).tobytes()
        return bytes(content)


def _places(file: BinaryIO, sound_end: int | None = None) -> Iterator[tuple[bytes, int, int, int]]:
    """Each atom's name, its start, its body's start and its end. None starts after `sound_end`."""
    at, end, count = 0, size_of(file), 0
    while at + 8 <= (sound_end or end):
        header = read_at(file, at, 8)
        size, body = int.from_bytes(header[:4]) or end - at, at + 8
        if size == 1:
            size, body = int.from_bytes(read_at(file, body, 8)), body + 8
        if not body <= at + size <= end:
            raise UnreadableError("it is damaged or cut short")
        yield header[4:], at, body, at + size
        check_parts(count := count + 1)
        at += size


def _atoms(parent: bytes) -> list[Atom]:
    return [(name, parent[body:stop]) for name, _, body, stop in _places(io.BytesIO(parent))]


def _joined(atoms: list[Atom]) -> bytes:
    return b"".join((8 + len(body)).to_bytes(4) + name + body for name, body in atoms)


def _opened(name: bytes, body: bytes | None) -> tuple[bytes, bytes]:
    """What comes before an atom's children, and the children. A missing atom is made."""
    if name != b"meta":
        return b"", body or b""
    if body is None:
        return _NO_FLAGS, _joined([(b"hdlr", bytes(8) + b"mdirappl" + bytes(9))])
    return (b"", body) if body[4:8] == b"hdlr" else (body[:4], body[4:])  # QuickTime has no flags.


def _replaced(parent: bytes, path: tuple[bytes, ...], content: bytes) -> bytes:
    if not path:
        return content
    atoms = _atoms(parent)
    index = next((i for i, (name, _) in enumerate(atoms) if name == path[0]), len(atoms))
    flags, children = _opened(path[0], atoms[index][1] if index < len(atoms) else None)
    atoms[index : index + 1] = [(path[0], flags + _replaced(children, path[1:], content))]
    return _joined(atoms)


def _data(kind: int, value: bytes) -> Atom:
    return b"data", kind.to_bytes(4) + bytes(4) + value


def _is_named(item: Atom, name: bytes) -> bool:
    parts = dict(_atoms(item[1])) if item[0] == b"----" else {}
    return (parts.get(b"mean", b"")[4:], parts.get(b"name", b"")[4:]) == (_OWNER, name)
