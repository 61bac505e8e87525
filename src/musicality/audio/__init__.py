"""Decoding, downmixing, resampling and encoding of audio, a block at a time."""

from musicality.audio.decoding import decode_file, has_sound, length_of, read_mono, stated_length
from musicality.audio.encoding import write_audio
from musicality.audio.samples import (
    SAMPLE_RATE,
    Block,
    split_samples,
    to_mono,
    uniform,
)
from musicality.audio.source import AudioFile, is_audio_file, open_container
from musicality.samples import MAX_HOURS, as_floats

__all__ = [
    "AUDIO_SUFFIXES",
    "MAX_HOURS",
    "SAMPLE_RATE",
    "AudioFile",
    "Block",
    "as_floats",
    "decode_file",
    "has_sound",
    "is_audio_file",
    "length_of",
    "open_container",
    "read_mono",
    "split_samples",
    "stated_length",
    "to_mono",
    "uniform",
    "write_audio",
]

AUDIO_SUFFIXES = frozenset(
    ".3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .caf .dff .dsf .dts .flac .m4a .m4b .m4v "
    ".mka .mkv .mov .mp2 .mp3 .mp4 .mpc .mpeg .mpg .oga .ogg .ogv .opus .tak .tta .w64 .wav .webm "
    ".wma .wmv .wv".split()
)
"""These promise sound, so it is an error if such a file has none. `has_sound` judges any other."""
