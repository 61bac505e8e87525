"""Where each kind of audio file keeps a DJ's tags."""

from typing import BinaryIO, Literal, Protocol

from musicality.formats.faults import UnreadableError
from musicality.formats.tags.flac import FlacTags
from musicality.formats.tags.id3 import Id3, read_tag, tag_length
from musicality.formats.tags.mp4 import Mp4Tags
from musicality.formats.tags.splicing import Splice, check_parts, read_at, size_of


class Tags(Protocol):
    """Serato's tags go by the names that they have in ID3."""

    def get(self, description: str) -> bytes | None: ...
    def put(self, description: str, content: bytes) -> None: ...
    def put_bpm(self, bpm: float) -> None: ...
    def splices(self) -> list[Splice]: ...


def read_tags(file: BinaryIO, suffix: str) -> Tags:
    start = tag_length(file)
    file.seek(start)
    magic = file.read(12)
    if magic.startswith(b"fLaC"):
        return FlacTags(file, start)
    if not start and (magic[:4], magic[8:]) == (b"RIFF", b"WAVE"):
        return _ChunkTags(file, "little", b"id3 ")
    if not start and magic[:4] == b"FORM" and magic[8:] in (b"AIFF", b"AIFC"):
        return _ChunkTags(file, "big", b"ID3 ")
    if not start and magic[4:8] == b"ftyp":
        return Mp4Tags(file)
    if suffix.lower() == ".mp3" and magic.startswith((b"\xff", b"\0", b"ID3")):
        return _Mp3Tags(file)
    raise UnreadableError("they go into MP3, AIFF, WAV, FLAC and MP4 files only")


class _Mp3Tags(Id3):
    def __init__(self, file: BinaryIO) -> None:
        self._length = tag_length(file)
        super().__init__(read_at(file, 0, self._length))

    def splices(self) -> list[Splice]:
        return [Splice(0, self._length, self.to_bytes())]


class _ChunkTags:
    """An ID3 tag in a chunk of a WAV or AIFF file."""

    def __init__(self, file: BinaryIO, order: Literal["little", "big"], name: bytes) -> None:
        self._order, self._name = order, name
        self._size = int.from_bytes(read_at(file, 4, 4), order)
        file_size = size_of(file)
        at, chunks, tag = 12, 0, None
        while at + 8 <= min(8 + self._size, file_size):
            header = read_at(file, at, 8)
            length = int.from_bytes(header[4:], order)
            if at + 8 + length > file_size:
                raise UnreadableError("it is damaged or cut short")
            start, at = at, at + 8 + length + length % 2
            if header[:4].lower() == b"id3 ":
                tag, self._name = read_tag(file, start + 8), header[:4]
                self._start, self._stop = start, min(at, file_size)
                break
            check_parts(chunks := chunks + 1)
        else:
            self._start = self._stop = min(at, file_size)
        # A last chunk of odd length may lack its byte of padding, or the file's size may omit it.
        self._gap = bytes(self._start % 2)
        self._after = max(0, 8 + self._size - self._stop)
        tag = tag or Id3()
        self._tag, self.get, self.put, self.put_bpm = tag, tag.get, tag.put, tag.put_bpm

    def splices(self) -> list[Splice]:
        tag = self._tag.to_bytes()
        tag += bytes(len(tag) % 2)
        chunk = self._gap + self._name + len(tag).to_bytes(4, self._order) + tag
        if (size := self._start + len(chunk) + self._after - 8) >> 32:
            raise UnreadableError("it would pass its format's limit of 4 GB")
        return [Splice(4, 8, size.to_bytes(4, self._order)), Splice(self._start, self._stop, chunk)]
