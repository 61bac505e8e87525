"""ID3v2 tags, and the older tags (ID3v1, APE, WAV and AIFF text) that are carried into them.

Players ignore all of these once a file has an ID3v2 tag, so a new tag must repeat them.
"""

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from musicality.audio.mp3 import from_seven_bits, id3_length
from musicality.errors import UnreadableError
from musicality.formats.dj.tags.splicing import check_parts, read_at, size_of

_HEADER = 10
_UNSYNCHRONISED, _EXTENDED = 0x80, 0x40
_FRAME_UNSYNCHRONISED, _FRAME_HAS_LENGTH = 0x02, 0x01
_NAMES_IN_VERSION_2 = dict(
    pair.split(b":")
    for pair in b"GEOB:GEO TBPM:TBP TIT2:TT2 TPE1:TP1 TPE2:TP2 TALB:TAL TCOM:TCM TYER:TYE TRCK:TRK "
    b"TPOS:TPA TCON:TCO TCOP:TCR COMM:COM TXXX:TXX".split()
)
_FRAME_NAME = re.compile(rb"[A-Z0-9][A-Z0-9 \0]{2,3}")
_FRONT_COVER = b"\3"
# A GEOB frame: the text encoding, a MIME type, a file name, a description, and the object.
_OBJECT = re.compile(rb"([\0\3])[^\0]*\0[^\0]*\0([^\0]*)\0(.*)", re.DOTALL)
_WIDE_OBJECT = re.compile(
    rb"([\1\2])[^\0]*\0(?:(?!\0\0)..)*+\0\0((?:(?!\0\0)..)*+)\0\0(.*)", re.DOTALL
)
_ENCODINGS = ("latin-1", "utf-16", "utf-16-be", "utf-8")
_DAMAGED = "its ID3 tag is damaged; save it again in a tag editor"

Fields = dict[str, str | bytes]
"""By the name of an ID3v2.3 frame, or `TXXX:` and a description. Only `APIC` has bytes."""

_ID3V1 = struct.Struct("3s30s30s30s4s30sB")
_NO_GENRE = 255
_APE_FOOTER = struct.Struct("<8s4xIII8x")
_APE_HAS_HEADER, _APE_NOT_TEXT = 1 << 31, 0b110
_APE_ITEM = re.compile(rb"(.{4})(.{4})([ -~]+)\0", re.DOTALL)
_APE_FRAMES = {
    "title": "TIT2",
    "artist": "TPE1",
    "album": "TALB",
    "album artist": "TPE2",
    "composer": "TCOM",
    "year": "TYER",
    "track": "TRCK",
    "disc": "TPOS",
    "genre": "TCON",
    "comment": "COMM",
}
_CHUNK_FRAMES = {
    b"INAM": "TIT2",
    b"IART": "TPE1",
    b"IPRD": "TALB",
    b"ICRD": "TYER",
    b"IPRT": "TRCK",
    b"ITRK": "TRCK",
    b"IGNR": "TCON",
    b"ICMT": "COMM",
    b"ICOP": "TCOP",
    b"NAME": "TIT2",
    b"AUTH": "TPE1",
    b"ANNO": "COMM",
    b"(c) ": "TCOP",
}


@dataclass(frozen=True)
class _Frame:
    header: bytes
    body: bytes


def tag_length(file: BinaryIO, start: int = 0) -> int:
    """The bytes that the tag at `start` takes, or 0 if there is none."""
    file.seek(start)
    header = file.read(_HEADER)
    if header.startswith(b"ID3") and not id3_length(header):
        raise UnreadableError("its ID3 tag is of an unknown kind")
    return id3_length(header)


def read_tag(file: BinaryIO, start: int = 0) -> "Id3":
    return Id3(read_at(file, start, tag_length(file, start)))


class Id3:
    """Frames stay as bytes, and the tag keeps its version. An empty one is version 2.3."""

    def __init__(self, tag: bytes = b"") -> None:
        self._version, flags = (tag[3], tag[5]) if tag else (3, 0)
        if self._version not in (2, 3, 4) or (self._version == 2 and flags & _EXTENDED):
            raise UnreadableError("its ID3 tag is of an unknown kind")
        self._width = 3 if self._version == 2 else 4
        body = tag[_HEADER : _HEADER + from_seven_bits(tag[6:_HEADER])]
        if flags & _UNSYNCHRONISED and self._version < 4:
            body = body.replace(b"\xff\0", b"\xff")
        # Some taggers set this flag and write no such header, so a frame comes first.
        if flags & _EXTENDED and not _FRAME_NAME.match(body):
            size = from_seven_bits(body[:4]) if self._version == 4 else 4 + int.from_bytes(body[:4])
            if size > len(body):
                raise UnreadableError(_DAMAGED)
            body = body[size:]  # Its checksum and sizes would be false of the new tag.
        self._frames, self._padding = self._best_split(body)
        if flags & _UNSYNCHRONISED and self._version == 4:  # Each frame now says so itself.
            self._frames = [
                _Frame(
                    each.header[:-1] + bytes([each.header[-1] | _FRAME_UNSYNCHRONISED]), each.body
                )
                for each in self._frames
            ]

    def get(self, description: str) -> bytes | None:
        """The content of the embedded object of this description."""
        found = filter(None, map(self._object, self._frames))
        return next((content for name, content in found if name == description), None)

    def put(self, description: str, content: bytes) -> None:
        name = description.encode()
        self._frames = [f for f in self._frames if (self._object(f) or [""])[0] != description]
        self._add(b"GEOB", b"\0application/octet-stream\0\0" + name + b"\0" + content)

    def get_bpm(self) -> str:
        body = next((self._body(frame) for frame in self._frames if self._is(frame, b"TBPM")), b"")
        return body[1:].decode(_ENCODINGS[sum(body[:1]) % 4], "replace").rstrip("\0")

    def put_bpm(self, text: str) -> None:
        self._frames = [frame for frame in self._frames if not self._is(frame, b"TBPM")]
        if text:
            self._add(b"TBPM", _text_body("TBPM", "", text))

    def add_cover(self, mime_type: str, picture: bytes) -> None:
        self._add(b"APIC", b"\0" + mime_type.encode() + b"\0" + _FRONT_COVER + b"\0" + picture)

    def inherit(self, fields: Fields) -> None:
        """Repeat an older tag, which this one would hide, unless this one names the song."""
        if self._has(b"TIT2") or self._has(b"TPE1"):
            return
        for key, value in reversed(fields.items()):
            name, _, description = key.partition(":")
            if name == "TYER":  # Version 2.4 has a frame for a date, and the others for a year.
                name, value = ("TDRC", value) if self._version == 4 else (name, value[:4])
            if isinstance(value, bytes):
                if self._version > 2 and not self._has(b"APIC"):
                    self.add_cover("image/png" if value[1:4] == b"PNG" else "image/jpeg", value)
            elif description or not self._has(name.encode()):
                self._add(name.encode(), _text_body(name, description, value))

    def entries(self) -> object:
        return self._frames

    def to_bytes(self) -> bytes:
        body = b"".join(frame.header + frame.body for frame in self._frames) + self._padding
        return b"ID3" + bytes([self._version, 0, 0]) + to_seven_bits(len(body)) + body

    def _best_split(self, body: bytes) -> tuple[list[_Frame], bytes]:
        """iTunes wrote version 2.4 with the plain sizes of 2.3. The fuller reading wins."""
        readers: list[Callable[[bytes], int]] = [from_seven_bits] * (self._version == 4)
        frames, rest = max(
            (self._split(body, size_from) for size_from in [*readers, int.from_bytes]),
            key=lambda split: (len(split[0]), not any(split[1])),
        )
        if (len(rest) >= _HEADER and rest[0]) or b"Serato " in rest:
            raise UnreadableError(_DAMAGED)
        return frames, rest

    def _split(self, body: bytes, size_from: Callable[[bytes], int]) -> tuple[list[_Frame], bytes]:
        """The frames as far as they make sense, and the rest."""
        frames: list[_Frame] = []
        at, width, length = 0, self._width, 6 if self._version == 2 else 10
        while len(header := body[at : at + length]) == length:
            stop = at + length + size_from(header[width : 2 * width])
            if stop > len(body) or not _FRAME_NAME.fullmatch(header[:width]):
                break
            frames.append(
                self._frame(header[:width], header[2 * width :], body[at + length : stop])
            )
            check_parts(len(frames))
            at = stop
        return frames, body[at:]

    def _frame(self, name: bytes, flags: bytes, body: bytes) -> _Frame:
        size = to_seven_bits(len(body)) if self._version == 4 else len(body).to_bytes(self._width)
        return _Frame(name + size + flags, body)

    def _has(self, name: bytes) -> bool:
        return any(self._is(frame, name) for frame in self._frames)

    def _name(self, name: bytes) -> bytes:
        return _NAMES_IN_VERSION_2[name] if self._version == 2 else name

    def _is(self, frame: _Frame, name: bytes) -> bool:
        return frame.header.startswith(self._name(name))

    def _object(self, frame: _Frame) -> tuple[str, bytes] | None:
        """Its description and content."""
        if not self._is(frame, b"GEOB"):
            return None
        body = self._body(frame)
        if not (match := _OBJECT.fullmatch(body) or _WIDE_OBJECT.fullmatch(body)):
            return None
        return match[2].decode(_ENCODINGS[match[1][0]], "replace"), match[3]

    def _body(self, frame: _Frame) -> bytes:
        body, flags = frame.body, frame.header[-1] if self._version > 2 else 0
        if self._version == 4:
            body = body.replace(b"\xff\0", b"\xff") if flags & _FRAME_UNSYNCHRONISED else body
            body = body[4:] if flags & _FRAME_HAS_LENGTH else body
            flags &= ~(_FRAME_UNSYNCHRONISED | _FRAME_HAS_LENGTH)
        if flags:
            raise UnreadableError("its ID3 tag has a compressed or encrypted object")
        return body

    def _add(self, name: bytes, body: bytes) -> None:
        flags = b"" if self._version == 2 else b"\0\0"
        # At the front, so that it cannot land inside a frame whose size was written wrongly.
        self._frames.insert(0, self._frame(self._name(name), flags, body))


def _text_body(name: str, description: str, text: str) -> bytes:
    is_wide = max(text) > "\xff"
    parts = [description, text] if name in ("COMM", "TXXX") else [text]
    joined = bytes(1 + is_wide).join(part.encode(_ENCODINGS[is_wide]) for part in parts)
    return bytes([is_wide]) + (b"eng" if name == "COMM" else b"") + joined


def to_seven_bits(number: int) -> bytes:
    if number >> 28:
        raise UnreadableError("its ID3 tag is full")
    return bytes(number >> shift & 0x7F for shift in (21, 14, 7, 0))


def trailing_tags(file: BinaryIO) -> tuple[int, Fields]:
    """Where the ID3v1 and APE tags at a file's end start, and what they say."""
    end, fields = size_of(file), Fields()
    if end >= _ID3V1.size and (tag := read_at(file, end - _ID3V1.size, _ID3V1.size))[:3] == b"TAG":
        end, fields = end - _ID3V1.size, _id3v1(tag)
    if (footer := end - _APE_FOOTER.size) >= 0:
        magic, size, _, flags = _APE_FOOTER.unpack(read_at(file, footer, _APE_FOOTER.size))
        if magic == b"APETAGEX" and _APE_FOOTER.size <= size <= end:
            fields |= _ape(read_at(file, end - size, size - _APE_FOOTER.size))
            end -= size + _APE_FOOTER.size * bool(flags & _APE_HAS_HEADER)
    return end, fields


def chunk_fields(file: BinaryIO, name: bytes, start: int, length: int) -> Fields:
    """What a chunk says, given where its body lies."""
    if name in _CHUNK_FRAMES:
        text = _text(read_at(file, start, length))
        return {_CHUNK_FRAMES[name]: text} if text else {}
    fields: Fields = {}
    if name == b"LIST" and length > 4 and read_at(file, start, 4) == b"INFO":
        at, stop, count = start + 4, start + length, 0
        while at + 8 <= stop:
            name, size = struct.unpack("<4sI", read_at(file, at, 8))
            if name in _CHUNK_FRAMES:
                fields |= chunk_fields(file, name, at + 8, min(size, stop - at - 8))
            at += 8 + size
            at += at < stop and read_at(file, at, 1) == b"\0"  # Some writers leave out the padding.
            check_parts(count := count + 1)
    return fields


def _id3v1(tag: bytes) -> Fields:
    _, *texts, genre = _ID3V1.unpack(tag)
    fields = dict(zip(("TIT2", "TPE1", "TALB", "TYER", "COMM"), map(_text, texts), strict=True))
    if not (comment := texts[-1])[-2] and comment[-1]:
        fields["TRCK"] = str(comment[-1])
    if genre != _NO_GENRE:
        fields["TCON"] = f"({genre})"
    return {name: text for name, text in fields.items() if text}


def _ape(items: bytes) -> Fields:
    fields: Fields = {}
    at = count = 0
    while item := _APE_ITEM.match(items, at):
        size, flags = (int.from_bytes(field, "little") for field in item.group(1, 2))
        key, value, at = item[3].decode(), items[item.end() : item.end() + size], item.end() + size
        if key.lower() == "cover art (front)":
            fields["APIC"] = value.partition(b"\0")[2]  # After its file's name.
        elif not flags & _APE_NOT_TEXT and (text := _text(value.replace(b"\0", b"/"))):
            fields[_APE_FRAMES.get(key.lower(), f"TXXX:{key}")] = text
        check_parts(count := count + 1)
    return fields


def _text(content: bytes) -> str:
    """These tags name no encoding. Latin-1 keeps the bytes of any other as they are."""
    content = content.partition(b"\0")[0].strip()
    with suppress(UnicodeDecodeError):
        return content.decode()
    return content.decode("latin-1")
