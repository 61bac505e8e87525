import re
import struct
from pathlib import Path

import av
import numpy as np
import pytest

from musicality import MusicalityError
from musicality.audio.samples import frame_of
from musicality.cli.live import live
from musicality.live.sources import PipedSamples

SAMPLES = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 9999)).astype(np.float32)


def wav(path, codec="pcm_s16le"):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 48_000, layout="stereo")
        container.mux([*stream.encode(frame_of(SAMPLES, 48_000)), *stream.encode(None)])
    return path.read_bytes()


def piped(path, content):
    path.write_bytes(content)
    with path.open("rb") as file:
        source = PipedSamples(file.fileno(), 44_100, 1, "s16le")
        return source.sample_rate, np.concatenate([samples for samples, _ in source]).T


@pytest.mark.parametrize("size", [None, 0, 0x7FFF_F000, 0xFFFF_FFFF])
@pytest.mark.parametrize("kind", ["u8", "s16le", "s24le", "s32le", "f32le", "f64le"])
def test_a_wavs_header_is_obeyed(tmp_path, kind, size):
    content = bytearray(wav(path := tmp_path / "a.wav", f"pcm_{kind}"))
    if size is None:
        content += b"LIST\4\0\0\0INFO"
    else:
        at = content.index(b"data") + 4
        content[at : at + 4] = size.to_bytes(4, "little")
    rate, samples = piped(path, content)
    assert rate == 48_000
    np.testing.assert_allclose(samples, SAMPLES, atol=0.01 if kind == "u8" else 1e-4)


def test_raw_samples_lose_nothing_to_the_search_for_a_header(tmp_path):
    rate, samples = piped(tmp_path / "raw", np.arange(99, dtype="<i2").tobytes())
    assert (rate, list(samples[0] * 32768)) == (44_100, list(range(99)))


def test_what_is_not_plain_samples_is_refused(tmp_path):
    path = tmp_path / "a.wav"
    for content, cause in [
        (wav(path)[:30], "cut short"),
        (wav(path, "pcm_mulaw"), "plain samples"),
        (b"fLaC" + bytes(99), "give a file by name"),
    ]:
        with pytest.raises(MusicalityError, match=cause):
            piped(path, content)


@pytest.mark.parametrize("top_byte", [0xFF, 0], ids=["signed", "zero"])
def test_alsas_24_bits_in_four_bytes(tmp_path, top_byte):
    fields = struct.pack("<HHIIHH", 1, 2, 48_000, 48_000 * 8, 8, 24)
    header = b"RIFF\x24\0\0\x80WAVEfmt \x10\0\0\0" + fields + b"data\0\0\0\x80"
    content = np.ascontiguousarray(SAMPLES.T * 2**23).astype("<i4").view(np.uint8).reshape(-1, 4)
    content[:, 3] &= top_byte
    _, samples = piped(tmp_path / "a.wav", header + content.tobytes())
    np.testing.assert_allclose(samples, SAMPLES, atol=1e-6)


def test_the_manuals_arecord_pipe_has_no_header_to_run_out(tmp_path):
    """`arecord` ends a WAV at 2 GiB. `-f cd` is 16 bits, 44.1 kHz and stereo."""
    manual = (Path(__file__).parents[2] / "docs/reference/live.md").read_text()
    ((recording, listening),) = re.findall(
        "`(arecord -.*?)` piped to `musicality live (.*?)`", manual
    )
    assert recording == "arecord -f cd -t raw"
    given = live.make_context("live", listening.split()).params
    assert [given[name] for name in ("sample_format", "sample_rate", "channels")] == [
        "s16le",
        None,
        2,
    ]
