"""A stream's frames on the file's own clock, with silence wherever sound is missing."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from musicality.audio import mp3
from musicality.audio.source import Source

_JITTER_SECONDS = 0.04
# These codecs' frames vary in length, and their timestamps are rough.
_ROUGH_CODECS = ("vorbis", "wmav1", "wmav2", "wmapro", "wmalossless", "cook")
_ROUGH_JITTER_SECONDS = 0.2
_EXACT_SECONDS = 0.002
_OVERLAP_SECONDS = 0.5
# A longer jump is a new clock, not a gap. Broadcast streams start theirs again at each splice.
_LONGEST_GAP_SECONDS = 3600
_LONGEST_BROADCAST_GAP_SECONDS = 10
_LONGEST_BARE_FRAME_BYTES = 2881
# The bit rate of this many recent frames gives the duration of bytes that were lost.
_RECENT_FRAMES = 100


class TimedFrames:
    """Yields each frame that decodes, after the seconds of silence that come before it."""

    def __init__(self, source: Source, container: InputContainer, stream: av.AudioStream) -> None:
        self._source, self._container, self._stream = source, container, stream
        self.seconds = 0.0
        """Played so far, with the silences."""
        self.position = 0
        """In the source's bytes."""
        self.origin = 0.0
        """The timestamp, in seconds, of time 0."""
        self.gaps: list[tuple[float, float]] = []
        """The start and length of each gap in the sound."""
        self.fault: str | None = None
        """The error from the first packet that failed to decode."""
        self._has_failed = False

    def __iter__(self) -> Iterator[tuple[float, av.AudioFrame]]:
        if self._stream.codec_context is None:
            self.fault = "unknown codec"
            return
        self._stream.codec_context.thread_count = 1
        is_bare = self._container.format.name in mp3.BARE_FORMATS
        try:
            yield from self._by_bytes() if is_bare else self._by_timestamps()
        except av.FFmpegError as error:
            # FFmpeg 9 stops with an error at the empty packet with which some Ogg encoders end.
            is_at_end = self.seconds > max(0, seconds_of(self._stream) - _JITTER_SECONDS)
            if not (is_at_end and self._container.format.name == "ogg"):
                self.fault = self.fault or str(error.strerror)

    def _by_timestamps(self) -> Iterator[tuple[float, av.AudioFrame]]:
        tick = float(self._stream.time_base or 0)
        is_rough = self._stream.codec_context.codec.canonical_name in _ROUGH_CODECS
        jitter = _ROUGH_JITTER_SECONDS if is_rough else _JITTER_SECONDS
        is_broadcast = self._container.format.name in ("mpeg", "mpegts")
        longest = _LONGEST_BROADCAST_GAP_SECONDS if is_broadcast else _LONGEST_GAP_SECONDS
        for packet in self._container.demux(self._stream):
            self.position = packet.pos or self.position
            if packet.size and is_padded(self._stream):
                _integers_to_floats(packet)
            for frame in self._decoded(packet):
                silence = 0.0
                if (pts := frame.pts) is not None:
                    if not self.seconds:
                        self.origin = min([pts * tick, *self._picture_starts()])
                    late = pts * tick - self.origin - self.seconds
                    is_expected = self._has_failed or not self.seconds
                    if not -_OVERLAP_SECONDS < late < longest:
                        self.origin += late
                    elif late > (_EXACT_SECONDS if is_expected else jitter):
                        silence = late
                    self._has_failed = False
                yield self._played(silence, frame)

    def _by_bytes(self) -> Iterator[tuple[float, av.AudioFrame]]:
        lost_bytes = lost_frames = end = 0
        skips_bytes = self._container.format.name == "aac"
        recent_sizes: deque[int] = deque(maxlen=_RECENT_FRAMES)
        for packet in self._container.demux(self._stream):
            size, frames = packet.size, self._decoded(packet, is_bare=True)
            if (position := packet.pos) is not None:
                if skips_bytes and position > end > 0:
                    lost_bytes += position - end
                self.position, end = position, position + size
            if (
                len(frames) == 1
                and size <= _LONGEST_BARE_FRAME_BYTES
                and not (lost_bytes or lost_frames)
            ):
                recent_sizes.append(size)  # Nearly every packet, so this way is kept short.
                frame = frames[0]
                self.seconds += frame.samples / frame.sample_rate
                yield 0.0, frame
                continue
            if size and (not frames or size > _LONGEST_BARE_FRAME_BYTES):
                if mp3.is_frame(packet):
                    lost_frames += self._has_failed
                elif not mp3.is_tag(packet):
                    lost_bytes += size
                    lost_frames -= len(frames)
            self._has_failed = False
            for frame in frames:
                silence = 0.0
                if (lost_bytes or lost_frames) and self.seconds:
                    if (density := self._frame_count.frames_per_lost_byte) is None:
                        density = 1 / fmean(recent_sizes or [size])
                    lost_frames += round(lost_bytes * density)
                    silence = max(0, lost_frames) * frame.samples / frame.sample_rate
                lost_bytes = lost_frames = 0
                yield self._played(silence, frame)

    def _decoded(self, packet: "av.Packet[Any]", is_bare: bool = False) -> list[av.AudioFrame]:
        try:
            return self._stream.decode(packet)
        except av.FFmpegError as error:
            # Some Ogg encoders end with an empty packet.
            if packet.size and not (is_bare and mp3.is_tag(packet)):
                self.fault, self._has_failed = self.fault or str(error.strerror), True
            return []

    def _played(self, silence: float, frame: av.AudioFrame) -> tuple[float, av.AudioFrame]:
        if silence and self.seconds:
            self.gaps.append((self.seconds, silence))
        self.seconds += silence + frame.samples / frame.sample_rate
        return silence, frame

    def _picture_starts(self) -> list[float]:
        return [
            float(stream.start_time * stream.time_base)
            for stream in pictures_of(self._container)
            if stream.start_time is not None and stream.time_base
        ]

    @cached_property
    def _frame_count(self) -> mp3.FrameCount:
        return mp3.count_frames(self._source)


def seconds_of(stream: av.AudioStream) -> float:
    """Its length as FFmpeg gives it, or 0 where that is unknown or wrong."""
    return 0 if is_padded(stream) else float((stream.duration or 0) * (stream.time_base or 0))


def is_padded(stream: av.AudioStream) -> bool:
    """Whether it is a WAV's, with 24 bits in 4 bytes. FFmpeg overstates such a file's length."""
    return getattr(stream.codec_context, "name", "") == "pcm_f24le"


def _integers_to_floats(packet: "av.Packet[Any]") -> None:
    """FFmpeg takes padded samples for Cool Edit's floats, but ALSA's S24_LE are integers.

    Their top bytes are all padding or sign, which as floats would be silence or out of range.
    """
    words = np.frombuffer(memoryview(packet), "<i4", packet.size // 4)
    if np.isin(words >> 24, (0, -1)).all():
        words.view("<f4")[:] = words << 8 >> 8


def pictures_of(container: InputContainer) -> list[av.VideoStream]:
    """The file's video streams, not counting cover art."""
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
