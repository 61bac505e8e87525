"""A Final Cut Pro project in FCPXML. The song carries the markers, or without it a gap does."""

import os
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from musicality.formats.options import WriteOptions
from musicality.formats.timeline import timeline_of
from musicality.formats.xml_file import document_bytes
from musicality.rhythm import Rhythm


def write(rhythm: Rhythm, options: WriteOptions) -> bytes:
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
