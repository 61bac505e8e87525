"""Markers on a video timeline: EDL for Resolve, XML for Premiere Pro, FCPXML for Final Cut Pro."""

import os
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import av
from av.container import InputContainer
from av.stream import Disposition

from musicality.audio import open_container
from musicality.errors import InvalidValueError, MusicalityError, UnwritableError, warn
from musicality.formats.options import TimelineOptions
from musicality.formats.song import describe_song
from musicality.formats.timelines.markers import markers_of, one_line
from musicality.formats.timelines.timecode import FrameRate
from musicality.formats.xml_file import document_bytes
from musicality.rhythm import Rhythm

_USUAL_RATE = FrameRate(24)
_USUAL_SIZE = (1920, 1080)

_MOST_EVENTS = 999

_NO_END = -1


@dataclass(frozen=True)
class FrameMarker:
    frame: int
    """Counted from the start of the song."""
    frames: int
    name: str
    is_accented: bool


@dataclass(frozen=True)
class Picture:
    rate: FrameRate
    size: tuple[int, int]
    start: float
    """The time in seconds that the camera's first timecode stands for."""


@dataclass(frozen=True)
class Timeline:
    title: str
    rate: FrameRate
    size: tuple[int, int]
    start: int
    """The frame that its first timecode stands for."""
    frames: int
    markers: list[FrameMarker]
    picture: Picture | None


def timeline_of(
    rhythm: Rhythm, options: TimelineOptions, usual_start: str, *, states_rate: bool = True
) -> Timeline:
    song = describe_song(rhythm, options.audio, options.title, options.activations)
    picture = _picture(options.audio)
    rate, size = (picture.rate, picture.size) if picture else (None, _USUAL_SIZE)
    if options.fps is not None:
        rate = FrameRate.parse(options.fps)
    elif rate is None and not states_rate:  # A wrong guess would move every marker, unseen.
        raise UnwritableError("the song has no picture; give the timeline's frame rate (--fps)")
    elif rate is None:
        rate = _USUAL_RATE
        name = options.audio or song.title or "markers"
        warn(f"{name}: no picture, so the markers are at {rate.base} fps; --fps gives another rate")
    markers = []
    for marker in markers_of(rhythm, options):
        frame = rate.frame_at(marker.time)
        frames = max(1, rate.frame_at(marker.end or 0) - frame)
        markers.append(FrameMarker(frame, frames, marker.name, marker.is_accented))
    length = max([1, rate.frame_at(song.seconds), *(each.frame + each.frames for each in markers)])
    start = rate.frame_of(options.start_timecode or usual_start)
    return Timeline(song.title or "Markers", rate, size, start, length, markers, picture)


def _picture(path: Path | None) -> Picture | None:
    """The file's video stream, if it has one. Cover art does not count."""
    if path is None:
        return None
    with suppress(MusicalityError), open_container(path) as container:
        tags = [container.metadata, *(stream.metadata for stream in container.streams)]
        timecodes = (
            text for each in tags for key, text in each.items() if key.lower() == "timecode"
        )
        timecode = next(timecodes, "00:00:00:00")
        for stream in container.streams.video:
            if not stream.disposition & Disposition.attached_pic and (fps := _fps(stream)):
                rate, start = FrameRate.nearest(fps, drops_frames=";" in timecode), 0
                with suppress(InvalidValueError):
                    start = rate.frame_of(timecode)
                size = _shown_size(container, stream) if stream.codec_context else _USUAL_SIZE
                return Picture(rate, size, float(start / rate.fps))
    return None


def _shown_size(container: InputContainer, stream: av.VideoStream) -> tuple[int, int]:
    """A phone stores an upright picture on its side, with a note of how to turn it."""
    width, height = stream.codec_context.width, stream.codec_context.height
    with suppress(av.FFmpegError):
        if (frame := next(container.decode(stream), None)) and round(frame.rotation / 90) % 2:
            return height, width
    return width, height


def _fps(stream: av.VideoStream) -> Fraction | None:
    """A phone's frames come unevenly, so their average is only the second choice."""
    rate = stream.guessed_rate or stream.average_rate
    return Fraction(rate.numerator, rate.denominator) if rate else None


def write_edl(rhythm: Rhythm, options: TimelineOptions) -> bytes:
    timeline = timeline_of(rhythm, options, usual_start="01:00:00:00", states_rate=False)
    rate, title = timeline.rate, one_line(timeline.title)
    if len(timeline.markers) > _MOST_EVENTS:
        warn(
            f"{title}: an EDL numbers {_MOST_EVENTS} markers, so the numbers start again after that"
        )
    lines = [f"TITLE: {title}", f"FCM: {'DROP' if rate.drops_frames else 'NON-DROP'} FRAME", ""]
    for index, marker in enumerate(timeline.markers):
        frame = timeline.start + marker.frame
        span = f"{rate.timecode(frame)} {rate.timecode(frame + 1)}"
        colour = "Red" if marker.is_accented else "Blue"
        name = one_line(marker.name).replace("|", "\N{BROKEN BAR}")  # A | would end the name.
        lines += [
            f"{index % _MOST_EVENTS + 1:03}  001      V     C        {span} {span}",
            f" |C:ResolveColor{colour} |M:{name} |D:{marker.frames}",
            "",
        ]
    return "".join(f"{line}\r\n" for line in lines).encode()


def write_premiere(rhythm: Rhythm, options: TimelineOptions) -> bytes:
    timeline = timeline_of(rhythm, options, usual_start="00:00:00:00")
    rate, (width, height) = timeline.rate, timeline.size
    root = Element("xmeml", version="4")
    sequence = _add(root, "sequence", name=timeline.title, duration=timeline.frames)
    sequence.set("id", "sequence-1")
    _add_rate(sequence, rate)
    timecode = _add(
        sequence,
        "timecode",
        string=rate.timecode(timeline.start),
        frame=timeline.start,
        displayformat="DF" if rate.drops_frames else "NDF",
    )
    _add_rate(timecode, rate)
    media = SubElement(sequence, "media")
    video = SubElement(media, "video")
    picture = _add(SubElement(video, "format"), "samplecharacteristics", width=width, height=height)
    _add_rate(picture, rate)
    SubElement(video, "track")
    SubElement(SubElement(media, "audio"), "track")
    for marker in timeline.markers:
        out = marker.frame + marker.frames if marker.frames > 1 else _NO_END
        _add(sequence, "marker", name=marker.name, comment="", **{"in": marker.frame, "out": out})
    return document_bytes(root, doctype=True)


def _add(parent: Element, tag: str, /, **children: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in children.items():
        SubElement(element, name).text = str(value)
    return element


def _add_rate(parent: Element, rate: FrameRate) -> None:
    _add(parent, "rate", timebase=rate.base, ntsc="TRUE" if rate.is_ntsc else "FALSE")


def write_final_cut(rhythm: Rhythm, options: TimelineOptions) -> bytes:
    timeline = timeline_of(rhythm, options, usual_start="00:00:00:00")
    fps, (width, height) = timeline.rate.fps, map(str, timeline.size)

    def time(frames: int) -> str:
        return f"{frames * fps.denominator}/{fps.numerator}s" if frames else "0s"

    root = Element("fcpxml", version="1.8")
    resources = SubElement(root, "resources")
    SubElement(resources, "format", id="r1", frameDuration=time(1), width=width, height=height)
    event = SubElement(SubElement(root, "library"), "event", name="musicality")
    start, duration = time(timeline.start), time(timeline.frames)
    sequence = SubElement(
        SubElement(event, "project", name=timeline.title),
        "sequence",
        format="r1",
        duration=duration,
        tcStart=start,
        tcFormat="DF" if timeline.rate.drops_frames else "NDF",
    )
    spine = SubElement(sequence, "spine")
    if options.audio and options.audio.is_file():
        # A clip's times count from its own first timecode.
        first = timeline.rate.frame_at(timeline.picture.start) if timeline.picture else 0
        span = {"name": timeline.title, "start": time(first), "duration": duration}
        source = Path(os.path.abspath(options.audio)).as_uri()
        asset = SubElement(resources, "asset", span, id="r2", src=source, hasAudio="1")
        asset.attrib.update({"hasVideo": "1", "format": "r1"} if timeline.picture else {})
        clip = SubElement(spine, "asset-clip", span, ref="r2", offset=start)
    else:
        first = 0
        clip = SubElement(spine, "gap", name="Markers", offset=start, start="0s", duration=duration)
    for marker in timeline.markers:  # Final Cut's markers are one frame long.
        place = time(first + marker.frame)
        SubElement(clip, "marker", start=place, duration=time(1), value=marker.name)
    return document_bytes(root, doctype=True)
