"""DAWproject: a ZIP with the audio, and a project whose tempo, meter and markers follow it.

The format is described at https://github.com/bitwig/dawproject.
"""

import io
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO
from xml.etree.ElementTree import Element, SubElement
from zipfile import ZipFile, ZipInfo

import musicality
from musicality.audio import write_audio
from musicality.audio.sound import Sound
from musicality.errors import UnwritableError
from musicality.files import updating
from musicality.formats.options import TimelineOptions
from musicality.formats.song import as_text, describe_song
from musicality.formats.timelines.project import Project, lay_out
from musicality.formats.times import require_grid_beats
from musicality.formats.xml_file import document_bytes
from musicality.rhythm import Rhythm

_AUDIO = "audio/song.wav"


def write_file(rhythm: Rhythm, path: Path, options: TimelineOptions) -> None:
    with updating(path) as scratch, scratch.open("wb") as file:
        _write_archive(rhythm, file, options)


def write(rhythm: Rhythm, options: TimelineOptions) -> bytes:
    _write_archive(rhythm, output := io.BytesIO(), options)
    return output.getvalue()


def _write_archive(rhythm: Rhythm, file: BinaryIO, options: TimelineOptions) -> None:
    if options.audio is None:
        raise UnwritableError("a DAWproject holds the song; give it with --audio")
    require_grid_beats(rhythm, "a DAWproject")
    song, sound = describe_song(rhythm, options.audio, options.title), Sound.read(options.audio)
    project = lay_out(rhythm, options.max_error, song.title, holds_audio=True)
    metadata = Element("MetaData")
    SubElement(metadata, "Title").text = song.title
    if artist := as_text(options.artist or song.artist):
        SubElement(metadata, "Artist").text = artist
    with ZipFile(file, "w") as archive, tempfile.TemporaryDirectory() as folder:
        archive.writestr(_member("metadata.xml"), document_bytes(metadata))
        document = _document(project, song.title, sound)
        archive.writestr(_member("project.xml"), document_bytes(document))
        # The song goes in decoded, since each program starts an MP3 or a video at its own sample.
        write_audio(wav := Path(folder, "song.wav"), sound.blocks(), bits=sound.unclipped_bits)
        with wav.open("rb") as source, archive.open(_member(_AUDIO, wav), "w") as target:
            shutil.copyfileobj(source, target)


def _member(name: str, content: Path | None = None) -> ZipInfo:
    """It has a fixed date, so that the same song gives the same bytes."""
    member = ZipInfo(name)
    member.external_attr = 0o644 << 16
    member.file_size = content.stat().st_size if content else 0  # This decides on ZIP64.
    return member


def _document(project: Project, title: str, sound: Sound) -> Element:
    root = Element("Project", version="1.0")
    _add(root, "Application", name="musicality", version=musicality.__version__)
    transport = _add(root, "Transport")
    _add(transport, "Tempo", id="tempo", unit="bpm", value=60 / project.periods[0])
    _add(transport, "TimeSignature", id="meter", numerator=project.meters[0], denominator=4)

    structure = _add(root, "Structure")
    track = _add(structure, "Track", id="song", name=title, contentType="audio", loaded="true")
    _add(track, "Channel", id="out", role="regular", audioChannels=2, destination="master")
    track = _add(structure, "Track", id="mix", name="Master", contentType="audio", loaded="true")
    _add(track, "Channel", id="master", role="master", audioChannels=2)

    arrangement = _add(root, "Arrangement")
    lanes = _add(_add(arrangement, "Lanes", timeUnit="beats"), "Lanes", track="song")
    _add_clip(_add(lanes, "Clips"), project, title, sound)
    if project.markers:
        markers = _add(arrangement, "Markers", timeUnit="beats")
        for place, name in project.markers:
            _add(markers, "Marker", time=place, name=name)
    tempi = _add(arrangement, "TempoAutomation", timeUnit="beats", unit="bpm")
    _add(tempi, "Target", parameter="tempo")
    for place, period in project.periods.items():
        _add(tempi, "RealPoint", time=place, value=60 / period, interpolation="hold")
    meters = _add(arrangement, "TimeSignatureAutomation", timeUnit="beats")
    _add(meters, "Target", parameter="meter")
    for place, meter in project.meters.items():
        _add(meters, "TimeSignaturePoint", time=place, numerator=meter, denominator=4)
    return root


def _add_clip(clips: Element, project: Project, title: str, sound: Sound) -> None:
    """It has a warp marker at each change of tempo, so that it plays at its own speed."""
    changes = [time for time in project.change_times().tolist() if 1e-3 < time < sound.seconds]
    times = [0, *changes, sound.seconds]
    start, *_, end = places = project.places_at(times)
    clip = _add(clips, "Clip", name=title, time=start, duration=end - start, playStart=0)
    warps = _add(clip, "Warps", timeUnit="beats", contentTimeUnit="seconds")
    shape = {"channels": sound.channels, "sampleRate": sound.rate, "duration": sound.seconds}
    _add(_add(warps, "Audio", **shape), "File", path=_AUDIO)
    for place, time in zip(places, times, strict=True):
        _add(warps, "Warp", time=place - start, contentTime=time)


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    texts = {k: f"{v:.6f}" if isinstance(v, float) else str(v) for k, v in attributes.items()}
    return SubElement(parent, tag, texts)
