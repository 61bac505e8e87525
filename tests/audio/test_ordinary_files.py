"""Files as phones, recorders and rippers write them."""

import re
import struct
import wave

import av
import numpy as np
import pytest
from click.testing import CliRunner
from synth import RATE, assert_same, encode

from musicality import MusicalityWarning
from musicality.audio import length_of, read_mono
from musicality.audio.samples import frame_of
from musicality.batch import track_library
from musicality.cli import main
from musicality.demo import groove
from musicality.formats.song import read_header

pytestmark = pytest.mark.filterwarnings("error::musicality.MusicalityWarning")

SAMPLES, TRUTH = groove(120, bars=6)
SECONDS = len(SAMPLES) / RATE


def test_of_two_default_tracks_the_one_that_decodes_is_taken(tracker, tmp_path):
    path = tmp_path / "phone.mov"
    with av.open(path, "w") as container:
        streams = [container.add_stream("aac", RATE, layout="mono") for _ in range(2)]
        for stream in streams:
            stream.disposition = av.stream.Disposition.default
        for stream in streams:
            frame = frame_of(SAMPLES[None], RATE)
            frame.pts = 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    content = path.read_bytes()
    first_end = content.rindex(b"trak")
    spatial = content[:first_end].replace(b"mp4a", b"apac").replace(b"esds", b"dapa")
    path.write_bytes(spatial + content[first_end:])
    with av.open(path) as container:
        assert container.streams.best("audio").codec_context is None
    assert_same(tracker(path), TRUTH)


def one_bit(samples):
    """Direct Stream Digital at 128 times our rate, by first-order noise shaping."""
    return (
        np.diff(np.floor(np.cumsum(np.repeat(0.5 + samples / 4, 128), dtype=float)), prepend=0) > 0
    )


def write_dsf(path, samples):
    bits = one_bit(samples)
    sound = np.packbits(bits, bitorder="little").tobytes()
    sound += bytes(-len(sound) % 4096)
    fields = struct.pack("<Q6IQII", 52, 1, 0, 1, 1, 128 * RATE, 1, len(bits), 4096, 0)
    start = b"DSD " + struct.pack("<QQQ", 28, 92 + len(sound), 0)
    path.write_bytes(
        start + b"fmt " + fields + b"data" + struct.pack("<Q", 12 + len(sound)) + sound
    )


def write_dff(path, samples):
    def chunk(name, body):
        return name + len(body).to_bytes(8) + body + bytes(len(body) % 2)

    properties = [(b"FS  ", (128 * RATE).to_bytes(4)), (b"CHNL", b"\0\1C   "), (b"CMPR", b"DSD \0")]
    described = chunk(b"PROP", b"SND " + b"".join(chunk(*each) for each in properties))
    sound = chunk(b"DSD ", np.packbits(one_bit(samples)).tobytes())
    path.write_bytes(chunk(b"FRM8", b"DSD " + chunk(b"FVER", b"\1\5\0\0") + described + sound))


def test_a_folder_gives_every_file_that_tracks_when_it_is_named(tmp_path):
    (music := tmp_path / "music").mkdir()
    write_dsf(music / "a.dsf", SAMPLES)
    write_dff(music / "b.dff", SAMPLES)
    # PyAV has no encoder of DTS, so that suffix is on other sound.
    encode(tmp_path / "c.mp2", SAMPLES, RATE, "mp2").rename(music / "c.dts")
    encode(music / "d.tta", SAMPLES, RATE, "tta")
    encode(music / "e.ts", SAMPLES, RATE, "mp2")
    wav = encode(tmp_path / "f.wav", SAMPLES, RATE, "pcm_s16le").read_bytes()
    for name in "f.take", "no suffix", "g.wav.part":
        (music / name).write_bytes(wav)
    (music / "rip.log").write_text("Exact copy\n" * 99)
    (music / "peaks.asd").write_bytes(np.random.default_rng(0).bytes(50_000))

    outcomes = track_library(music, tmp_path / "beats", jobs=1)
    names = ["a.dsf", "b.dff", "c.dts", "d.tta", "e.ts", "f.take", "no suffix"]
    assert [(each.input.name, round(each.tempo)) for each in outcomes] == [(n, 120) for n in names]
    assert {path.name for path in outcomes.skipped} == {"g.wav.part", "peaks.asd", "rip.log"}


def write_wav(path, samples, rate=RATE):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 20_000).astype("<i2").tobytes())
    return bytearray(path.read_bytes())


@pytest.mark.parametrize("whole_size", [True, False])
def test_a_wav_goes_on_past_the_length_in_its_header(tracker, tmp_path, whole_size):
    content = write_wav(path := tmp_path / "a.wav", SAMPLES)
    content[40:44] = (2 * 5 * RATE).to_bytes(4, "little")
    if not whole_size:
        content[4:8] = (36 + 2 * 5 * RATE).to_bytes(4, "little")
    path.write_bytes(content)
    assert length_of(path) == pytest.approx(SECONDS, abs=0.01)
    assert_same(tracker(path), TRUTH)


@pytest.mark.parametrize("between", [b"", b"LIST\4\0\0\0INFO", b"note\1\0\0\0a"])
def test_two_wavs_joined_are_read_to_the_end(tmp_path, between):
    path = tmp_path / "a.wav"
    first, second = write_wav(path, SAMPLES), write_wav(path, np.repeat(SAMPLES, 2), 2 * RATE)
    path.write_bytes(first + between + second)
    assert len(read_mono(path)) / RATE == pytest.approx(2 * SECONDS, abs=0.01)
    assert length_of(path) == pytest.approx(2 * SECONDS, abs=0.01)


@pytest.mark.parametrize("start", [b"JUNK\x28\x23\0\0", b"ID3\3\0\0\0\0\x46\x28", b"APETAGEX"])
def test_what_follows_the_sound_of_a_wav_is_not_played(tmp_path, start):
    path = tmp_path / "a.wav"
    path.write_bytes(write_wav(path, SAMPLES) + start + bytes(9000))
    assert len(read_mono(path)) == len(SAMPLES)


def test_an_aiff_with_a_short_header_gets_a_warning(tmp_path):
    content = bytearray(
        encode(path := tmp_path / "a.aiff", SAMPLES, RATE, "pcm_s16be").read_bytes()
    )
    at = content.index(b"SSND") + 4
    content[at : at + 4] = (8 + 2 * 5 * RATE).to_bytes(4)
    at = content.index(b"COMM") + 10
    content[at : at + 4] = (5 * RATE).to_bytes(4)
    path.write_bytes(content)
    with pytest.warns(MusicalityWarning, match="its header leaves out"):
        read_mono(path)


def test_an_inverted_channel_is_found_under_a_dc_offset(tracker):
    quiet = 0.3 * SAMPLES
    assert_same(tracker(np.stack([quiet, -quiet]) + 0.05, sample_rate=RATE), TRUTH)


def test_a_tag_that_is_not_utf_8_does_not_stop_the_song(tmp_path):
    content = write_wav(path := tmp_path / "a.wav", SAMPLES)
    path.write_bytes(content[:36] + b"LIST\x12\0\0\0INFOINAM\6\0\0\0Caf\xe9\0\0" + content[36:])
    assert read_header(path) == ({"title": "Caf\N{REPLACEMENT CHARACTER}"}, pytest.approx(SECONDS))


@pytest.mark.parametrize("name", ["bar", "tempo", "downbeat", "spectrum"])
@pytest.mark.parametrize("value", ["text", 0.5, ["text"] * 99])
def test_activations_with_something_else_for_a_curve_get_one_line(tmp_path, name, value):
    np.savez(path := tmp_path / "a.npz", version=2, fps=50, beat=np.zeros(99), **{name: value})
    result = CliRunner().invoke(main, ["track", str(path)], catch_exceptions=False)
    assert result.exit_code == 1 and re.fullmatch(r"Error: .*a\.npz: .*\n", result.stderr)


@pytest.mark.parametrize("kind", ["sign-extended", "zero-padded", "Cool Edit's floats"])
def test_a_wav_with_24_bits_in_4_bytes(tmp_path, kind):
    """`arecord -f S24_LE` writes the first two, under the same header as the third."""
    numbers = np.round(np.repeat(SAMPLES, 2) * (2**23 - 1)).astype("<i4")
    stored = {"sign-extended": numbers, "zero-padded": numbers & 0xFFFFFF}
    sound = stored.get(kind, numbers.astype("<f4")).tobytes()
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 2, RATE, 8 * RATE, 8, 24)
    body = b"WAVE" + form + struct.pack("<4sI", b"data", len(sound)) + sound
    (tmp_path / "a.wav").write_bytes(struct.pack("<4sI", b"RIFF", len(body)) + body)
    np.testing.assert_allclose(read_mono(tmp_path / "a.wav", RATE), SAMPLES, atol=1e-6)
    assert length_of(tmp_path / "a.wav") == pytest.approx(SECONDS)
