"""Times and lengths are the file's own, whatever was done to the file."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest
from synth import assert_same

from musicality import MusicalityWarning, NotAudioError, Rhythm
from musicality.audio import decode_file, length_of, read_mono
from musicality.demo import groove
from musicality.formats import format_rhythm

pytestmark = pytest.mark.filterwarnings("error")

RATE = 48_000
VARIABLE = {"flags": "+qscale", "global_quality": "236"}
NO_XING = {"write_xing": "0"}


def sound(rate=RATE, bars=4, silence=0):
    samples = groove(115, bars=bars, sample_rate=rate)[0]
    samples = samples + np.random.default_rng(0).normal(0, 0.003, len(samples))
    return np.concatenate([np.zeros(silence * rate), samples]).astype(np.float32)


def record(
    path,
    codec,
    samples,
    rate=RATE,
    channels=1,
    start=0,
    hole=0,
    picture=None,
    muxer=None,
    **options,
):
    """`start` and `picture` are when the sound and the video begin; a `hole` opens at 4 s."""
    layout = "mono" if channels == 1 else "stereo"
    with av.open(path, "w", options=muxer or {}) as container:
        if picture is not None:
            kind = {".webm": "libvpx", ".ts": "mpeg2video"}.get(path.suffix, "mpeg4")
            video = container.add_stream(kind, 25, width=32, height=32)
        audio = container.add_stream(codec, rate, layout=layout)
        audio.codec_context.options = {"strict": "experimental", **options}
        if picture is not None:
            for index in range(25):
                black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
                black.pts = 25 * picture + index
                container.mux(video.encode(black))
            container.mux(video.encode(None))
        frame = av.AudioFrame.from_ndarray(np.tile(samples, (channels, 1)), "fltp", layout)
        frame.sample_rate, frame.pts, frame.time_base = rate, int(start * rate), Fraction(1, rate)
        for packet in [*audio.encode(frame), *audio.encode(None)]:
            if packet.pts * packet.time_base > 4:
                packet.pts = packet.dts = packet.pts + int(hole / packet.time_base)
            container.mux(packet)
    return path


def place_of_ending(found, original, rate=22_050):
    """Where, in seconds, the last but one second of `original` is in `found`."""
    size = 1 << (len(found) + rate).bit_length()
    ending = original[-2 * rate : -rate]
    match = np.fft.irfft(np.fft.rfft(found, size) * np.fft.rfft(ending, size).conj())
    return match.argmax() / rate


@pytest.fixture(scope="module")
def noise():
    """It never repeats, so each part of it can be found again."""
    white = np.random.default_rng(1).normal(0, 0.2, 8 * RATE)
    return np.convolve(white, np.hanning(16) / 4, "same").astype(np.float32)


@pytest.fixture(scope="module")
def clean(noise, tmp_path_factory):
    return read_mono(record(tmp_path_factory.mktemp("clean") / "a.wav", "pcm_f32le", noise))


VIDEOS = [("mp4", "aac"), ("mkv", "aac"), ("mov", "pcm_s16le"), ("webm", "libopus"), ("ts", "mp2")]


@pytest.mark.parametrize(("suffix", "codec"), VIDEOS)
@pytest.mark.parametrize("picture", [0, 1])
def test_a_video_is_on_the_pictures_clock(tmp_path, noise, clean, suffix, codec, picture):
    path = record(tmp_path / f"a.{suffix}", codec, noise, start=picture + 2, picture=picture)
    assert place_of_ending(read_mono(path), clean) == pytest.approx(2 + 6, abs=0.003)


def test_the_beats_of_a_video_whose_sound_starts_late(tracker, tmp_path):
    path = record(tmp_path / "a.mp4", "aac", sound(bars=8), start=2, picture=0)
    truth = groove(115, bars=8)[1]
    assert_same(tracker(path), truth.replace(beats=truth.beats + 2), positions=False)
    assert length_of(path) == pytest.approx(2 + len(sound(bars=8)) / RATE, abs=0.05)


@pytest.mark.parametrize(("suffix", "codec"), [("ogg", "libopus"), ("mka", "flac")])
def test_sound_with_no_picture_starts_at_0(tmp_path, noise, clean, suffix, codec):
    path = record(tmp_path / f"a.{suffix}", codec, noise, start=100)
    assert place_of_ending(read_mono(path), clean) == pytest.approx(6, abs=0.003)
    assert length_of(path) == pytest.approx(8, abs=0.05)


@pytest.mark.parametrize(("suffix", "codec"), [("m4a", "aac"), ("mka", "flac"), ("ogg", "libopus")])
def test_a_hole_in_the_timestamps_is_kept_and_named(tmp_path, noise, clean, suffix, codec):
    path = record(tmp_path / f"a.{suffix}", codec, noise, hole=1)
    with pytest.warns(MusicalityWarning, match=r"a gap of 1.00 s at 4.\d s"):
        assert place_of_ending(read_mono(path), clean) == pytest.approx(6 + 1, abs=0.003)


@pytest.mark.parametrize(
    ("name", "codec", "options", "tolerance"),
    [
        ("a.mp3", "libmp3lame", {}, 0.001),
        ("a.mp3", "libmp3lame", {"muxer": NO_XING}, 0.001),
        ("a.mp3", "libmp3lame", VARIABLE, 0.001),
        ("a.aac", "aac", {}, 0.05),  # Nothing tells how many frames the bytes held.
        ("a.m4a", "aac", {}, 0.001),
        ("a.flac", "flac", {}, 0.001),
        ("a.ogg", "libopus", {}, 0.001),
    ],
)
def test_zeroed_bytes_do_not_move_what_follows(tmp_path, noise, name, codec, options, tolerance):
    path = record(tmp_path / name, codec, noise, **options)
    whole, content = read_mono(path), path.read_bytes()
    for at in range(len(content) // 2, len(content) // 2 + 400, 57):
        path.write_bytes(content[:at] + bytes(4096) + content[at + 4096 :])
        with pytest.warns(MusicalityWarning, match=rf"{name}: damaged; .* at [34].\d s"):
            found = place_of_ending(read_mono(path), whole)
        assert found == pytest.approx(place_of_ending(whole, whole), abs=tolerance)
    assert length_of(path) == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.aac", "aac", {}), ("a.mp3", "libmp3lame", {"muxer": NO_XING, **VARIABLE})],
)
def test_a_guess_at_the_length_is_not_trusted(tmp_path, noise, name, codec, options):
    path = record(tmp_path / name, codec, np.append(0 * noise, noise), **options)
    with av.open(path) as container:
        assert container.duration / av.time_base > 20
    assert len(read_mono(path)) / 22_050 == pytest.approx(16, abs=0.06)
    jams = json.loads(format_rhythm(Rhythm([9, 10]), "jams", audio=path))
    assert jams["file_metadata"]["duration"] == pytest.approx(16, abs=0.06)


def test_a_guess_of_over_12_hours_is_no_reason_to_refuse(tmp_path, noise):
    silence = record(tmp_path / "a.aac", "aac", 0 * noise).read_bytes()
    music = record(tmp_path / "a.aac", "aac", noise).read_bytes()
    (tmp_path / "a.aac").write_bytes(silence + 400 * music)
    with av.open(tmp_path / "a.aac") as container:
        assert container.duration / av.time_base > 12 * 3600
    assert next(decode_file(tmp_path / "a.aac"))[1] == RATE


@pytest.mark.parametrize(
    ("suffix", "first", "second"),
    [
        ("ogg", ("libopus", 48_000, 1), ("libopus", 48_000, 2)),
        ("ogg", ("vorbis", 44_100, 2), ("vorbis", 22_050, 2)),
        ("ogg", ("vorbis", 44_100, 2), ("libopus", 48_000, 1)),
        ("mp3", ("libmp3lame", 44_100, 2), ("libmp3lame", 44_100, 2)),
        ("mp3", ("libmp3lame", 48_000, 1), ("libmp3lame", 44_100, 2)),
    ],
)
def test_joined_files_are_tracked_to_the_end(tracker, tmp_path, suffix, first, second):
    path = tmp_path / f"a.{suffix}"
    parts = [
        record(path, codec, sound(rate), rate, channels).read_bytes()
        for codec, rate, channels in (first, second)
    ]
    path.write_bytes(b"".join(parts))
    seconds = 2 * len(sound()) / RATE
    assert tracker(path).beats[-1] > seconds - 1.5
    assert length_of(path) == pytest.approx(seconds, abs=0.15)


def test_tags_and_covers_between_two_mp3s_are_not_sound(tmp_path, noise):
    song = record(tmp_path / "a.mp3", "libmp3lame", noise).read_bytes()
    cover = np.random.default_rng(0).bytes(1 << 17)
    tagged = b"ID3\3\0\0\0\x08\0\0" + cover + song + b"TAG" + bytes(125)
    assert len(read_mono(tagged + tagged)) / 22_050 == pytest.approx(16, abs=0.1)


def test_a_wav_from_a_pipe_states_no_true_length(tmp_path, noise):
    content = bytearray(record(tmp_path / "a.wav", "pcm_s16le", noise).read_bytes())
    at = content.index(b"data") + 4
    for unknown in (b"\xff\xff\xff\xff", b"\0\xf0\xff\x7f"):  # As FFmpeg and SoX write it.
        content[at : at + 4] = unknown
        assert len(read_mono(content)) == 8 * 22_050
        assert length_of(content) == pytest.approx(8)


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile song.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\nsong.aac\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_list_of_other_files_is_not_audio(tracker, tmp_path, monkeypatch, noise, text):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "song.aac", "aac", noise)
    (tmp_path / "list.mp3").write_text(text)
    for given in (tmp_path / "list.mp3", text.encode()):
        with pytest.raises(NotAudioError, match="not an audio file"):
            tracker(given)
