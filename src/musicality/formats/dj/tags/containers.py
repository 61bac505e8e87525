"""Finding the tags in each kind of audio file, and making a checked copy with new ones."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from musicality.audio.decoding import STRAY_BYTES
from musicality.audio.source import Source
from musicality.errors import NotAudioError, UnreadableError
from musicality.formats.dj.tags.flac_mp4 import FlacTags, Mp4Tags
from musicality.formats.dj.tags.id3 import Id3, chunk_fields, read_tag, tag_length, trailing_tags
from musicality.formats.dj.tags.splicing import Splice, check_parts, copy_spliced, read_at, size_of
from musicality.formats.song import digest_packets

_SOUND_CHUNKS = (b"data", b"SSND")
_UNKNOWN_SIZES = (0, 0x7FFF_FFFF, 0xFFFF_FFFF)
_UNFINISHED = (
    "its header does not give the length of its sound, as when a recording was cut off; "
    "save it again in an audio editor"
)

_NAMES = frozenset(("title", "artist", "album"))


class Tags(Protocol):
    """Serato's tags go by the names that they have in ID3."""

    def get(self, description: str) -> bytes | None: ...
    def put(self, description: str, content: bytes) -> None: ...
    def get_bpm(self) -> str: ...
    def put_bpm(self, text: str) -> None:
        """With no text, remove the tag."""

    def splices(self) -> list[Splice]: ...
    def entries(self) -> object:
        """All that the tags hold, to compare with what is read back."""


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
    with suppress(NotAudioError), source_of(file, suffix).open() as container:
        if container.format.name == "mp3":
            return _Mp3Tags(file)
    raise UnreadableError("they go into MP3, AIFF, WAV, FLAC and MP4 files only")


def source_of(file: BinaryIO, suffix: str) -> Source:
    """FFmpeg reads a real file itself: a signal in its call of Python would skip our cleanup."""
    file.flush()
    name = getattr(file, "name", None)
    return Source(name or f"song{suffix}", file, [range(size_of(file))], name and Path(name))


class _Mp3Tags(Id3):
    def __init__(self, file: BinaryIO) -> None:
        self._length = tag_length(file)
        super().__init__(read_at(file, 0, self._length))
        self.inherit(trailing_tags(file)[1])

    def splices(self) -> list[Splice]:
        return [Splice(0, self._length, self.to_bytes())]


class _ChunkTags:
    """An ID3 tag in a chunk of a WAV or AIFF file."""

    def __init__(self, file: BinaryIO, order: Literal["little", "big"], name: bytes) -> None:
        self._order, self._name = order, name
        self._size = int.from_bytes(read_at(file, 4, 4), order)
        file_size = size_of(file)
        sound_end, fields = trailing_tags(file)
        at, chunks, tag, has_sound = 12, 0, None, False
        while at + 8 <= min(8 + self._size, sound_end):
            header = read_at(file, at, 8)
            name, length = header[:4], int.from_bytes(header[4:], order)
            if name in _SOUND_CHUNKS and length in _UNKNOWN_SIZES:
                raise UnreadableError(_UNFINISHED)
            if at + 8 + length > file_size:
                raise UnreadableError("it is damaged or cut short")
            start, at = at, at + 8 + length + length % 2
            has_sound |= name in _SOUND_CHUNKS
            fields |= chunk_fields(file, name, start + 8, length)
            if name.lower() == b"id3 " and tag is None:
                tag, self._name = read_tag(file, start + 8), name
                self._start, self._stop = start, min(at, file_size)
            check_parts(chunks := chunks + 1)
        if not has_sound or (sound_end - at > STRAY_BYTES and not tag_length(file, at)):
            raise UnreadableError(_UNFINISHED)
        if tag is None:
            self._start = self._stop = min(at, file_size)
        # A last chunk of odd length may lack its byte of padding, or the file's size may omit it.
        self._gap = bytes(self._start % 2)
        self._after = max(0, 8 + self._size - self._stop)
        tag = tag or Id3()
        tag.inherit(fields)
        self._tag, self.get, self.put, self.put_bpm = tag, tag.get, tag.put, tag.put_bpm
        self.get_bpm, self.entries = tag.get_bpm, tag.entries

    def splices(self) -> list[Splice]:
        tag = self._tag.to_bytes()
        tag += bytes(len(tag) % 2)
        chunk = self._gap + self._name + len(tag).to_bytes(4, self._order) + tag
        if (size := self._start + len(chunk) + self._after - 8) >> 32:
            raise UnreadableError("it would pass its format's limit of 4 GB")
        return [Splice(4, 8, size.to_bytes(4, self._order)), Splice(self._start, self._stop, chunk)]


def copy_tagged(song: BinaryIO, copy: BinaryIO, suffix: str, tags: Tags | None) -> None:
    """Fill `copy`, which must be open for reading too. With no `tags`, nothing changes."""
    copy_spliced(song, copy, tags.splices() if tags else [])
    if tags is None:
        return
    (sound, names), (new_sound, new_names) = (
        _sound_and_names(file, suffix) for file in (song, copy)
    )
    if new_sound != sound:
        raise UnreadableError("its layout is so unusual that they would change its sound")
    if names - new_names or read_tags(copy, suffix).entries() != tags.entries():
        raise UnreadableError("its own tags would not read back; save it again in a tag editor")


def _sound_and_names(file: BinaryIO, suffix: str) -> tuple[str, frozenset[str]]:
    """A digest of the encoded sound and its timing, and which names FFmpeg finds."""
    with source_of(file, suffix).open() as container:
        if not container.streams.audio:
            raise UnreadableError("it has no sound")
        digest = digest_packets(container, skip_errors=True)
        found = (key.lower() for key, text in container.metadata.items() if text.strip())
        return digest, _NAMES.intersection(found)
