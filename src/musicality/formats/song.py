"""What an export needs to know of the song itself, from the audio file."""

import hashlib
import re
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from musicality.errors import MusicalityError
from musicality.files import digest_of
from musicality.rhythm import Rhythm

if TYPE_CHECKING:
    from av.container import InputContainer

    from musicality.network.activations import Activations

# Control characters and a file name's undecodable bytes, which XML and UTF-8 cannot hold.
_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PICTURES = {b"\xff\xd8": "image/jpeg", b"\x89PNG": "image/png"}


@dataclass(frozen=True)
class SongDetails:
    title: str
    artist: str
    seconds: float
    """No less than the time of the last beat."""


def describe_song(
    rhythm: Rhythm, audio: Path | None, title: str | None, activations: "Activations | None" = None
) -> SongDetails:
    """Without a readable file, the title is the file's stem.

    The song then ends with its `activations`, or else on its last beat.
    """
    tags, seconds = read_header(audio) if audio else ({}, 0.0)
    if activations and not seconds:
        seconds = len(activations.beat) / activations.fps
    title = title or tags.get("title") or (audio.stem if audio else "")
    return SongDetails(
        title=as_text(title),
        artist=as_text(tags.get("artist", "")),
        seconds=float(rhythm.beats.max(initial=seconds)),
    )


def as_text(text: str) -> str:
    return _NOT_TEXT.sub("\ufffd", text)


def read_header(audio: Path) -> tuple[dict[str, str], float]:
    """The tags, with keys in lower case, and the length in seconds."""
    # Here, so that reading JAMS does not load FFmpeg.
    from musicality.audio import length_of, open_container

    try:
        with open_container(audio) as container:
            # Ogg keeps the song's tags on the stream. Elsewhere a stream's title is "Stereo", say.
            streams = container.streams.audio[:1] if container.format.name == "ogg" else ()
            sources = [*(stream.metadata for stream in streams), container.metadata]
            tags = {key.lower(): as_text(text) for each in sources for key, text in each.items()}
        return tags, length_of(audio)
    except MusicalityError:
        return {}, 0.0


def sound_digest(audio: Path) -> str:
    """A digest of the encoded sound alone, which new tags do not change.

    Where FFmpeg cannot take the file apart, it is the whole file's.
    """
    import av

    from musicality.audio import open_container

    with suppress(MusicalityError, av.FFmpegError), open_container(audio) as container:
        if container.streams.audio:
            return digest_packets(container, skip_errors=False)
    return digest_of(audio)


def digest_packets(container: "InputContainer", *, skip_errors: bool) -> str:
    """A digest of the first audio stream's packets and timing. Library records store it.

    With `skip_errors`, a damaged file is digested as far as it can be read.
    """
    import av

    stream = container.streams.audio[0]
    timing = (getattr(stream.codec_context, "sample_rate", 0), stream.start_time)
    digest = hashlib.sha256(ascii(timing).encode())
    with suppress(av.FFmpegError) if skip_errors else nullcontext():
        for packet in container.demux(stream):
            digest.update(bytes(packet))
    return digest.hexdigest()


def read_cover(audio: Path) -> tuple[str, bytes] | None:
    """The MIME type and content of the song's first picture, if that is a JPEG or a PNG."""
    import av
    from av.stream import Disposition

    from musicality.audio import open_container

    with suppress(MusicalityError, av.FFmpegError), open_container(audio) as container:
        for stream in container.streams.video:
            if stream.disposition & Disposition.attached_pic:
                picture = bytes(next(container.demux(stream)))
                kinds = (kind for magic, kind in _PICTURES.items() if picture.startswith(magic))
                return next(((kind, picture) for kind in kinds), None)
    return None
