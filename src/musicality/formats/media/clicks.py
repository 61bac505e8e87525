"""The song with a click on each beat, and a higher, louder one on each 1."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from musicality.arrays import Floats
from musicality.audio import Block, write_audio
from musicality.audio.sound import Sound, safe_gain
from musicality.errors import UnwritableError
from musicality.files import updating
from musicality.formats.dj.tags.id3 import read_tag, tag_length
from musicality.formats.dj.tags.splicing import Splice, copy_spliced
from musicality.formats.options import SongOptions
from musicality.formats.song import read_cover, read_header
from musicality.rhythm import Rhythm

# The song and the loudest click add up to full scale.
_SONG_GAIN = 0.55
_ACCENT_GAIN, _PLAIN_GAIN = 0.45, 0.25
_ACCENT_HZ, _PLAIN_HZ = 1760, 1175
_CLICK_SECONDS = 0.05
# Tags that describe the file or its loudness, and would be false of the mix.
_OF_THE_ENCODING = re.compile(
    "encoder|major_brand|minor_version|compatible_brands|itun|replaygain|r128|id3v2_priv"
)


def write_file(rhythm: Rhythm, path: Path, options: SongOptions) -> None:
    if options.audio is None:
        raise UnwritableError("a click track needs the song; give it with --audio")
    if len(rhythm.beats) == 0:
        raise UnwritableError("there are no beats to click on")
    accents = options.labels(rhythm) == 1
    tags, _ = read_header(options.audio)
    tags |= {name: text for name in ("artist", "title") if (text := getattr(options, name))}
    song = Sound.read(options.audio)
    clicks = [
        (round(beat * song.rate), click_sound(song.rate, bool(is_accented)))
        for beat, is_accented in zip(rhythm.beats, accents, strict=True)
    ]
    gain = safe_gain(song.peak * _SONG_GAIN + _ACCENT_GAIN, path)
    write_audio(
        path,
        ((mix * gain, rate) for mix, rate in mixed(song.blocks(gain=_SONG_GAIN), clicks)),
        tags={key: text for key, text in tags.items() if not _OF_THE_ENCODING.match(key)},
    )
    if path.suffix.lower() == ".mp3" and path.is_file() and (cover := read_cover(options.audio)):
        with updating(path) as scratch, path.open("rb") as file, scratch.open("wb") as output:
            tag = read_tag(file)
            tag.add_cover(*cover)
            copy_spliced(file, output, [Splice(0, tag_length(file), tag.to_bytes())])


def wav(rhythm: Rhythm, options: SongOptions) -> bytes:
    return _content(rhythm, "clicks.wav", options)


def mp3(rhythm: Rhythm, options: SongOptions) -> bytes:
    return _content(rhythm, "clicks.mp3", options)


def _content(rhythm: Rhythm, name: str, options: SongOptions) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_file(rhythm, Path(folder, name), options)
        return Path(folder, name).read_bytes()


def mixed(blocks: Iterable[Block], cues: Sequence[tuple[int, Floats]]) -> Iterator[Block]:
    """The blocks, with each cue's samples added from the sample that it names."""
    starts = np.array([start for start, _ in cues])
    stops, position = starts + [len(cue) for _, cue in cues], 0
    for samples, rate in blocks:
        mix, length = samples.copy(), samples.shape[1]
        for index in np.flatnonzero((starts < position + length) & (stops > position)).tolist():
            start = starts[index] - position
            heard = cues[index][1][max(0, -start) : length - start]
            mix[:, max(0, start) : max(0, start) + len(heard)] += heard
        position += length
        yield mix, rate


@cache
def click_sound(rate: int, accented: bool) -> Floats:
    gain, hertz = (_ACCENT_GAIN, _ACCENT_HZ) if accented else (_PLAIN_GAIN, _PLAIN_HZ)
    time = np.arange(round(_CLICK_SECONDS * rate)) / rate
    envelope = (1 - time / _CLICK_SECONDS) ** 2
    return (gain * envelope * np.sin(2 * np.pi * hertz * time)).astype(np.float32)
