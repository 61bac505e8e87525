"""An empty sequence with markers for Premiere Pro, in Final Cut Pro 7's XML."""

from xml.etree.ElementTree import Element, SubElement

from musicality.formats.options import WriteOptions
from musicality.formats.timecode import FrameRate
from musicality.formats.timeline import timeline_of
from musicality.formats.xml_file import document_bytes
from musicality.rhythm import Rhythm

_NO_END = -1


def write(rhythm: Rhythm, options: WriteOptions) -> bytes:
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
