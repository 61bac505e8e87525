"""From a file to blocks of samples, and how long the file plays.

A file may be several files end to end, as a radio recording or `cat` makes them.
"""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.container import InputContainer

from musicality.arrays import Floats
from musicality.audio import mp3
from musicality.audio.mp3 import ID3_HEADER_BYTES, id3_length
from musicality.audio.samples import SAMPLE_RATE, Bits, Block, samples_of, to_mono
from musicality.audio.source import AudioFile, Source, open_source
from musicality.audio.timestamps import TimedFrames, is_padded, pictures_of, seconds_of
from musicality.errors import MusicalityError, NotAudioError, warn
from musicality.samples import BLOCK_SAMPLES, MAX_HOURS, TOO_LONG, why_unusable

# For other formats, FFmpeg's length may be a guess from the size and the first frames.
_STATING_LENGTH = frozenset(
    "aiff ape asf au avi caf flac flv matroska mov mpeg mpegts mxf ogg tta w64 wav wv".split()
)
_MAX_SECONDS = MAX_HOURS * 3600
_SHORTFALL_SECONDS = 0.5
_PADDING_SECONDS = 0.25
_GAPS_NAMED = 3

_OGG_FIRST_PAGE = b"OggS\0\x02" + bytes(8)  # Version 0, the start of a stream, at time 0.
_OGG_HEADER_BYTES = 27
_ID3V1_BYTES = 128
_CHUNK_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"FORM": "big"}
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_FORM_HEADER_BYTES = 12
STRAY_BYTES = 4096
"""More than this after the last chunk of a WAV or an AIFF is sound, unless it is a tag."""
_AFTER_ID3 = re.compile(rb"\0*\xff[\xe0-\xff]|ID3")


def decode_file(
    audio: AudioFile, progress: Callable[[float], None] | None = None
) -> Generator[Block, None, None]:
    """The file's sound at its own rate and channels. Sample 0 is time 0 of all our results.

    In a video, that is where the picture starts. `progress` is told the share that has been read.
    """
    seconds, done, is_cut, fault = 0.0, 0, False, None
    gaps: list[tuple[float, float]] = []
    with open_source(audio) as source:
        name, size = source.name, source.size
        for part in parts_of(source):
            start = seconds
            try:
                with _opened(part) as (container, stream):
                    stated = _stated_seconds(part, container, stream)
                    if seconds_of(stream) > _MAX_SECONDS and _length(part) > _MAX_SECONDS:
                        raise MusicalityError(f"{name}: {TOO_LONG}")
                    playback = TimedFrames(part, container, stream)
                    for samples, rate in _blocks(playback):
                        seconds += samples.shape[1] / rate
                        if cause := why_unusable(samples, rate, seconds):
                            raise MusicalityError(f"{name}: {cause}")
                        if progress:
                            progress(min(1, (done + playback.position) / size))
                        yield samples, rate
            except NotAudioError:
                if not start or seconds > start:
                    raise
                is_cut = True  # A recording of a stream may stop within a link's header.
                continue
            done += part.size
            gaps += [(start + at, length) for at, length in playback.gaps]
            fault = fault or playback.fault
            is_cut |= playback.seconds + max(0, playback.origin) < stated - _SHORTFALL_SECONDS
    if fault and not seconds:
        raise NotAudioError(f"{name}: cannot be decoded: {fault}")
    if gaps:
        warn(f"{name}: damaged; {_described(gaps)}")
    if seconds and (is_cut or (fault and not gaps)):
        warn(f"{name}: damaged or cut short; used the {seconds:.1f} s that decode")


def read_mono(audio: AudioFile, sample_rate: int = SAMPLE_RATE) -> Floats:
    """A whole file in memory, as one channel."""
    return np.concatenate([np.zeros(0, np.float32), *to_mono(decode_file(audio), sample_rate)])


def has_sound(path: Path) -> bool:
    """Whether the content of this file is sound that decodes, whatever its name."""
    with suppress(MusicalityError), open_source(path) as source, _opened(source) as opened:
        return any(TimedFrames(source, *opened))
    return False


def priming_of(path: Path) -> float:
    """The seconds that an AAC encoder put before an MP4's sound, and that FFmpeg leaves out."""
    with (
        suppress(MusicalityError, av.FFmpegError),
        open_source(path) as source,
        _opened(source) as (container, stream),
    ):
        if _format_of(container) == "mov" and getattr(stream.codec_context, "name", "") == "aac":
            first = None
            for packet in container.demux(stream):
                first = packet.pts if first is None else first
                for frame in stream.decode(packet):
                    return float(((frame.pts or 0) - (first or 0)) * (stream.time_base or 0))
    return 0.0


def length_of(audio: AudioFile) -> float:
    """In seconds: the header's if it states one, and otherwise measured. Never FFmpeg's guess."""
    with open_source(audio) as source:
        return sum(_length(part) for part in parts_of(source))


def stated_length(audio: Path) -> float:
    """As `length_of`, but an MP3 that was cut short has the length that its header promises."""
    with open_source(audio) as source, _opened(source) as (container, stream):
        stated = _stated_seconds(source, container, stream) if _format_of(container) == "mp3" else 0
    return max(stated, length_of(audio))


def depth_of(audio: AudioFile) -> Bits:
    """The smallest bit depth that holds the file's samples. A lossy file counts as 24 bits."""
    with open_source(audio) as source, _opened(parts_of(source)[0]) as (_, stream):
        codec = stream.codec_context
        if codec.codec.lossy and not codec.codec.lossless:
            return 24
        if codec.format.bits <= 16:
            return 16
        return 24 if codec.format.name.startswith("s32") and "32" not in codec.name else 32


def _length(part: Source) -> float:
    with _opened(part) as (container, stream):
        format, length = _format_of(container), (container.duration or 0) / av.time_base
        if format in mp3.BARE_FORMATS and (frames := mp3.count_frames(part)).is_whole:
            counted = frames.seconds
            # If the header agrees with the count, use it: it leaves out the encoder's padding.
            agrees = 0 <= counted - length < _PADDING_SECONDS and mp3.stated_frames(part)
            return length if agrees else counted
        if "ignore_length" in part.options or is_padded(stream):
            length = 0
        # Some formats count a late start in the length, and some do not.
        starts_late = (container.start_time or 0) / av.time_base > _PADDING_SECONDS
        if length and format in _STATING_LENGTH and (pictures_of(container) or not starts_late):
            return length
        playback = TimedFrames(part, container, stream)
        for _ in playback:
            if playback.seconds > _MAX_SECONDS:
                break
        return playback.seconds


@contextmanager
def _opened(part: Source) -> Iterator[tuple[InputContainer, av.AudioStream]]:
    with part.open() as container:
        stream = _sound_of(part, container)
        if _format_of(container) != "aac":
            yield container, stream
            return
    # The parser would hide the bytes that were skipped to find the next frame.
    with part.open({"fflags": "+noparse+nofillin"}) as container:
        yield container, _sound_of(part, container)


def _sound_of(part: Source, container: InputContainer) -> av.AudioStream:
    """FFmpeg's choice of track, unless it has no decoder for that one, as for spatial audio."""
    best = container.streams.best("audio")
    if not isinstance(best, av.AudioStream):
        raise NotAudioError(f"{part.name}: has no sound")
    return next((each for each in (best, *container.streams.audio) if each.codec_context), best)


def _format_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def _stated_seconds(part: Source, container: InputContainer, stream: av.AudioStream) -> float:
    """How long the header says that the sound is, or 0."""
    if _format_of(container) == "mp3":
        # FFmpeg guesses after all if the file is longer than its header says.
        frames, codec = mp3.stated_frames(part) or 0, stream.codec_context
        return min(seconds_of(stream), frames * codec.frame_size / (codec.sample_rate or 1))
    return seconds_of(stream) if _format_of(container) in _STATING_LENGTH else 0


def _blocks(frames: Iterable[tuple[float, av.AudioFrame]]) -> Iterator[Block]:
    """Codec frames last some 20 ms; NumPy is only quick on far longer ones."""
    queue = av.AudioFifo()
    for silence, frame in frames:
        if silence:
            yield from _drained(queue)
            length, channels = round(silence * frame.sample_rate), frame.layout.nb_channels
            for start in range(0, length, BLOCK_SAMPLES):
                shape = (channels, min(BLOCK_SAMPLES, length - start))
                yield np.zeros(shape, np.float32), frame.sample_rate
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # The rate or the channels changed mid-stream.
            yield from _drained(queue)
            queue = av.AudioFifo()
            queue.write(frame)
        if queue.samples >= BLOCK_SAMPLES:
            yield from _drained(queue)
    yield from _drained(queue)


def _drained(queue: av.AudioFifo) -> Iterator[Block]:
    if frame := queue.read():
        yield samples_of(frame), frame.sample_rate


def _described(gaps: list[tuple[float, float]]) -> str:
    named = ", ".join(f"{length:.2f} s at {start:.1f} s" for start, length in gaps[:_GAPS_NAMED])
    more = f", and {len(gaps) - _GAPS_NAMED} more" if len(gaps) > _GAPS_NAMED else ""
    return f"silence fills {'a gap' if len(gaps) == 1 else 'gaps'} of {named}{more}"


def parts_of(source: Source) -> list[Source]:
    """Split a file into the parts that FFmpeg can decode, in order."""
    head = source.read(0, ID3_HEADER_BYTES)
    if head.startswith(b"OggS"):
        return _ogg_links(source)
    if head[:4] in _CHUNK_ORDERS:
        return _chunked_files(source, head[:4])
    return [_without_inner_tags(source) if _AFTER_ID3.match(head[:3]) else source]


def _ogg_links(source: Source) -> list[Source]:
    """FFmpeg stops where a chained Ogg changes its rate, channels or codec."""
    starts, page_end = [0], 0
    for start in source.find(_OGG_FIRST_PAGE):
        # Consecutive first pages are streams of the same link.
        if start != page_end:
            starts.append(start)
        segments = sum(source.read(start + _OGG_HEADER_BYTES - 1, 1))
        table = source.read(start + _OGG_HEADER_BYTES, segments)
        page_end = start + _OGG_HEADER_BYTES + segments + sum(table)
    return [source.only(range(*link)) for link in pairwise([*starts, source.size])]


def _chunked_files(source: Source, magic: bytes) -> list[Source]:
    """FFmpeg stops where the header of a WAV or an AIFF says that its sound ends."""
    starts, at, past_sound = [0], _FORM_HEADER_BYTES, False
    while len(header := source.read(at, _FORM_HEADER_BYTES)) >= 8:
        size = int.from_bytes(header[4:8], _CHUNK_ORDERS[magic])
        if past_sound and header[:4] == magic:
            starts.append(at)
            at, past_sound = at + _FORM_HEADER_BYTES, False
        elif _CHUNK_NAME.match(header) and (at + 8 + size <= source.size or not past_sound):
            past_sound |= header[:4] in (b"data", b"SSND")
            at += 8 + size
            at += size % 2 and source.read(at, 4) != magic  # A last chunk may lack its padding.
        else:
            break
    parts = [source.only(range(*each)) for each in pairwise([*starts, source.size])]
    has_more = past_sound and source.size - at > STRAY_BYTES and not header.startswith(mp3.TAGS)
    if has_more and magic == b"RIFF":
        parts[-1] = replace(parts[-1], options={"ignore_length": "1"})
    elif has_more:
        warn(f"{source.name}: its header leaves out the last {source.size - at:,} bytes")
    return parts


def _without_inner_tags(source: Source) -> Source:
    """FFmpeg takes the tags between two MP3s for damage, and parts of their pictures for sound."""
    kept: list[range] = []
    start = tag_end = 0
    for at in source.find(b"ID3"):
        if at < tag_end or not (length := id3_length(source.read(at, ID3_HEADER_BYTES))):
            continue
        if at == tag_end and not kept:
            tag_end += length
        elif _AFTER_ID3.match(source.read(at + length, 4096)):
            follows_id3v1 = source.read(at - _ID3V1_BYTES, 3) == b"TAG"
            kept.append(range(start, at - follows_id3v1 * _ID3V1_BYTES))
            start = tag_end = at + length
    return source.only(*kept, range(start, source.size))
