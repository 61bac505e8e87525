"""Decoding, downmixing, resampling and encoding of audio, a block at a time."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from musicality.arrays import Floats
from musicality.errors import InvalidValueError, MusicalityError, warn
from musicality.files import StrPath, replacing

SAMPLE_RATE = 22_050
MAX_HOURS = 12
AUDIO_SUFFIXES = frozenset(
    ".aac .ac3 .aif .aifc .aiff .ape .au .avi .caf .flac .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 "
    ".mp4 .mpeg .mpg .oga .ogg .ogv .opus .w64 .wav .webm .wma .wmv .wv".split()
)
_RATES = range(1_000, 768_001)
_BLOCK_SAMPLES = 1 << 17
_FILTER = {"filter_size": "16"}  # Half of FFmpeg's default, and ample for wide mel bands.
_ENCODERS = {
    ".wav": ("wav", "pcm_s16le"),
    ".flac": ("flac", "flac"),
    ".mp3": ("mp3", "libmp3lame"),
}

Block = tuple[Floats, int]
"""Float32 samples of shape (channels, samples), and their sample rate."""


def decode_file(path: StrPath) -> Iterator[Block]:
    """The file's sound at its own rate and channels. Sample 0 is time 0 of all our results."""
    with open_container(Path(path)) as container:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream):
            raise MusicalityError(f"{path}: has no sound")
        declared = float((stream.duration or 0) * (stream.time_base or 0))
        if declared > MAX_HOURS * 3600:
            raise MusicalityError(f"{path}: longer than the limit of {MAX_HOURS} hours")
        faults: list[str] = []
        seconds = 0.0
        for frame in _joined(_frames(container, stream, faults)):
            samples = _frame_samples(frame)
            seconds += frame.samples / frame.sample_rate
            if cause := _unusable(samples, frame.sample_rate, seconds):
                raise MusicalityError(f"{path}: {cause}")
            yield samples, frame.sample_rate
    if faults and not seconds:
        raise MusicalityError(f"{path}: cannot be decoded: {faults[0]}")
    if seconds and (faults or seconds < declared - 0.5):
        warn(f"{path}: damaged or cut short; used the {seconds:.1f} s that decode")


def split_samples(samples: ArrayLike, sample_rate: float) -> Iterator[Block]:
    """Blocks of an array: mono, or with its channels along the shorter axis."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise InvalidValueError("samples: must be an array of numbers with one or two dimensions")
    array = np.atleast_2d(array)
    if array.shape[0] > array.shape[1]:
        array = array.T
    for start in range(0, array.shape[1] if array.size else 0, _BLOCK_SAMPLES):
        block = as_floats(array[:, start : start + _BLOCK_SAMPLES])
        if cause := _unusable(block, sample_rate, array.shape[1] / (sample_rate or 1)):
            raise InvalidValueError(f"samples: {cause}")
        yield block, round(sample_rate)


def to_mono(blocks: Iterable[Block], sample_rate: int = SAMPLE_RATE) -> Iterator[Floats]:
    """One channel at `sample_rate`, in blocks."""
    resampler, source_rate = None, None
    for samples, rate in blocks:
        if rate != source_rate:
            yield from _resample(resampler, None)
            resampler = av.AudioResampler("flt", "mono", sample_rate, options=_FILTER, threads=1)
            source_rate = rate
        mono = _downmix(samples)
        if rate == sample_rate:
            yield mono
        else:
            yield from _resample(resampler, _frame(mono[None], rate))
    yield from _resample(resampler, None)


def read_mono(path: StrPath, sample_rate: int = SAMPLE_RATE) -> Floats:
    """A whole file in memory, as one channel."""
    return np.concatenate([np.zeros(0, np.float32), *to_mono(decode_file(path), sample_rate)])


def write_audio(
    path: StrPath, blocks: Iterable[Block], *, tags: Mapping[str, str] | None = None
) -> None:
    """Encode mono or stereo blocks as WAV, FLAC or MP3, by the suffix of `path`."""
    suffix = Path(path).suffix.lower()
    if suffix not in _ENCODERS:
        raise InvalidValueError(f"{path}: audio is written as {', '.join(_ENCODERS)}")
    container_format, codec = _ENCODERS[suffix]
    with (
        replacing(path) as scratch,
        # FFmpeg writes the file itself: PyAV prints the errors of a Python file as tracebacks.
        av.open(f"file:{scratch}", "w", format=container_format) as container,
    ):
        container.metadata.update(tags or {})
        stream: av.AudioStream | None = None
        for samples, rate in blocks:
            frame = _frame(np.clip(samples, -1, 1), rate)
            if stream is None:
                supported = av.Codec(codec, "w").audio_rates or [rate]
                added = container.add_stream(codec, rate if rate in supported else 44_100)
                stream = cast(av.AudioStream, added)
                stream.layout = frame.layout
                stream.bit_rate = 192_000
            container.mux(stream.encode(frame))
        if stream is None:
            raise InvalidValueError(f"{path}: there is no audio to write")
        container.mux(stream.encode(None))


def open_container(path: Path) -> "av.container.InputContainer":
    try:
        if path.is_dir():
            raise MusicalityError(f"{path}: is a folder, not an audio file")
        if path.stat().st_size == 0 and path.is_file():
            raise MusicalityError(f"{path}: the file is empty")
        # The prefix and the whitelist keep a name or a playlist from being taken for an address.
        return av.open(
            f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="ignore"
        )
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise MusicalityError(f"{path}: not an audio file, or not in a known format") from error


def _frames(
    container: "av.container.InputContainer", stream: av.AudioStream, faults: list[str]
) -> Iterator[av.AudioFrame]:
    """Every frame that decodes. What does not is added to `faults`."""
    if stream.codec_context is None:
        faults.append("unknown codec")
        return
    stream.codec_context.thread_count = 1
    try:
        for packet in container.demux(stream):
            try:
                yield from stream.decode(packet)
            except av.FFmpegError as error:
                if packet.size:  # Some Ogg encoders end with an empty packet.
                    faults.append(str(error.strerror))
    except av.FFmpegError as error:
        faults.append(str(error.strerror))


def _joined(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Codec frames last some 20 ms; NumPy is only quick on far longer ones."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # The rate or the channels changed mid-stream.
            if rest := queue.read():
                yield rest
            queue = av.AudioFifo()
            queue.write(frame)
        if queue.samples >= _BLOCK_SAMPLES:
            yield cast(av.AudioFrame, queue.read())
    if rest := queue.read():
        yield rest


def _frame_samples(frame: av.AudioFrame) -> Floats:
    samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(frame.samples, -1).T
    return as_floats(samples)


def as_floats(samples: NDArray[Any]) -> Floats:
    """Float32 samples; integers are scaled to the range from -1 to 1."""
    floats = np.ascontiguousarray(samples, dtype=np.float32)
    if samples.dtype.kind == "f":
        return floats
    full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
    return floats / full_scale - (samples.dtype.kind == "u")


def _unusable(samples: Floats, rate: float, seconds: float) -> str | None:
    if not _RATES[0] <= rate <= _RATES[-1]:
        return f"the sample rate must be from {_RATES[0]} to {_RATES[-1]} Hz, not {rate}"
    if seconds > MAX_HOURS * 3600:
        return f"longer than the limit of {MAX_HOURS} hours"
    if not np.isfinite(samples).all():
        return "the audio has NaN or infinite samples"
    return None


def _downmix(samples: Floats) -> Floats:
    """The mean of the channels, with any that would cancel the loudest turned over first."""
    if len(samples) == 1:
        return cast(Floats, samples[0])
    probe = samples[:, ::17].astype(np.float64)
    products = np.einsum("it,jt->ij", probe, probe)
    loudest = products.diagonal().argmax()
    mono = np.zeros(samples.shape[1], np.float32)
    for channel, product in zip(samples, products[loudest], strict=True):
        if product < -0.5 * products[loudest, loudest]:
            mono -= channel
        else:
            mono += channel
    mono /= len(samples)
    return mono


def _frame(samples: Floats, rate: int) -> av.AudioFrame:
    layout = "mono" if len(samples) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32), "fltp", layout)
    frame.sample_rate = rate
    return frame


def _resample(resampler: av.AudioResampler | None, frame: av.AudioFrame | None) -> Iterator[Floats]:
    for resampled in resampler.resample(frame) if resampler else ():
        yield _frame_samples(resampled)[0]
