import base64
import io
import os
import struct

import mutagen
import numpy as np
import pytest
from click.testing import CliRunner
from formats.encoding import encode, mp3, packets
from formats.rhythms import AWKWARD, in_four, performances, quick, with_sections
from hypothesis import given
from mutagen import id3
from PIL import Image
from serato_tools.track_beatgrid import TrackBeatgrid
from serato_tools.track_cues_v1 import TrackCuesV1
from serato_tools.track_cues_v2 import TrackCuesV2

from musicality import MusicalityError, MusicalityWarning
from musicality.cli import main
from musicality.formats import write_beats
from musicality.formats.dj.serato_tags import grid_tag

SONG = with_sections(in_four([60 / 127.5] * 31), ["A", AWKWARD, "A"])
GRID, CUES, OLD_CUES = "Serato BeatGrid", "Serato Markers2", "Serato Markers_"
KEYS = {
    ".flac": {GRID: "SERATO_BEATGRID", CUES: "SERATO_MARKERS_V2"},
    ".m4a": {GRID: "----:com.serato.dj:beatgrid", CUES: "----:com.serato.dj:markersv2"},
}


def tag(path, name):
    """The payload, taken out as Mixxx does."""
    tags = mutagen.File(path).tags
    if path.suffix not in KEYS:
        return tags[f"GEOB:{name}"].data
    text = tags[KEYS[path.suffix][name]][0]
    text = (text.encode() if isinstance(text, str) else bytes(text)).replace(b"\n", b"")
    content = base64.b64decode((text[:-1] if name == GRID else text) + b"==")
    heading = b"application/octet-stream\0\0" + name.encode() + b"\0"
    assert content.startswith(heading)
    return content[len(heading) :]


def markers(content):
    return list(TrackBeatgrid(content).entries[:-1])


def cues(path):
    entries = TrackCuesV2(tag(path, CUES)).entries
    return [(e.index, e.position, e.name) for e in entries if isinstance(e, TrackCuesV2.CueEntry)]


def give(path, version=3, **objects):
    tags = id3.ID3(path)
    for name, data in objects.items():
        tags.add(id3.GEOB(encoding=0, mime="application/octet-stream", desc=name, data=data))
    tags.save(v2_version=version)
    return path


def cue_tag(*entries):
    content = b"".join(name + b"\0" + struct.pack(">I", len(body)) + body for name, body in entries)
    return (b"\1\1" + base64.b64encode(b"\1\1" + content + b"\0").rstrip(b"=")).ljust(470, b"\0")


def own_cue(pad, ms):
    return b"CUE", struct.pack(">xBIx3s2x", pad, ms, b"\xcc\0\0") + b"mine\0"


@pytest.mark.parametrize("has_tags", [False, True])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [(suffix, {}) for suffix in (".mp3", ".aiff", ".wav", ".flac", ".m4a")]
    + [(".m4a", {"movflags": "faststart"}), (".mp3", {"id3v2_version": "0"})],
)
def test_a_copy_has_the_tags_and_all_else_as_it_was(tmp_path, suffix, options, has_tags):
    song, copy = encode(tmp_path / f"a{suffix}", options=options), tmp_path / f"b{suffix}"
    file = mutagen.File(song)
    if has_tags:
        if file.tags is None:
            file.add_tags()
        if suffix in KEYS:
            file["titl"] = AWKWARD
        else:
            file.tags.add(id3.PRIV(owner="other", data=b"\xff\0\xff\xe0" * 99))
        file.save()
    original, before = song.read_bytes(), dict(mutagen.File(song).tags or {})
    write_beats(SONG, copy, format="serato", audio=song)
    assert song.read_bytes() == original and packets(copy) == packets(song)
    after = dict(mutagen.File(copy).tags)
    assert {key: after[key] for key in before} == before and len(after) == len(before) + 4
    bpm = {".flac": ("bpm", ["127.5"]), ".m4a": ("tmpo", [128])}.get(suffix, ("TBPM", ["128"]))
    assert list(after[bpm[0]]) == bpm[1]
    delay, pad = 0.051 * (suffix == ".mp3"), 5 * (suffix == ".m4a")
    assert markers(tag(copy, GRID)) == [(pytest.approx(0.5 + delay), 127.5)]
    assert cues(copy) == [
        (pad + index, round((section.start + delay) * 1000), section.label)
        for index, section in enumerate(SONG.sections)
    ]
    stamp = copy.stat().st_ino
    write_beats(SONG, copy, format="serato", in_place=True)
    assert copy.stat().st_ino == stamp


@quick
@given(performances() | performances(pauses=True))
def test_the_grid_passes_within_the_error_of_every_beat(rhythm):
    *inner, (last, bpm) = markers(grid_tag(rhythm, 0.025)[0])
    times = [*(time for time, _ in inner), last]
    assert times[0] >= 0 and all(np.diff(times) > 0)
    first_period = (times[1] - times[0]) / inner[0][1] if inner else 60 / bpm
    lines = [times[0] - first_period * np.arange(8), last + 60 / bpm * np.arange(3000)]
    lines += [np.linspace(a, b, n + 1) for (a, n), b in zip(inner, times[1:], strict=True)]
    assert np.abs(np.concatenate(lines) - rhythm.beats[:, None]).min(axis=1).max() < 0.0251


def test_markers_of_a_drifting_song_are_on_downbeats():
    rhythm = in_four(np.linspace(0.6, 0.46, 200))
    times = np.array([marker[0] for marker in markers(grid_tag(rhythm, 0.025)[0])])
    assert 2 < len(times) < 20
    assert np.abs(times[:, None] - rhythm.downbeats).min(axis=1).max() < 1e-4


@pytest.mark.parametrize("version", [3, 4])
def test_a_persons_cues_stay_in_both_tags(tmp_path, version):
    unset = b"\x7f" * 10 + b"\0" + b"\x7f" * 5 + bytes(6)
    only_in_old = bytes.fromhex("00000007777f7f7f7f7f007f7f7f7f7f000318000100")
    old = b"\2\5\0\0\0\x0e" + only_in_old + unset * 13 + b"\7\x7f\x7f\x7f"
    new = cue_tag(own_cue(1, 530), own_cue(3, 9999), (b"NOVEL", b"kept"))
    song = give(encode(tmp_path / "a.mp3"), version, **{CUES: new, OLD_CUES: old})
    song.chmod(0o640)
    write_beats(SONG, song, format="serato", in_place=True)
    assert cues(song) == [(1, 530, "mine"), (3, 9999, "mine"), (2, 4316, AWKWARD), (4, 8080, "A")]
    assert TrackCuesV2(tag(song, CUES)).entries[-1].data == b"kept"
    starts = [entry.start_position for entry in TrackCuesV1(tag(song, OLD_CUES)).entries[:5]]
    assert (starts[0], starts[2], starts[4]) == (1015, 4316, 8080)
    assert id3.ID3(song).version[1] == version
    assert os.name == "nt" or song.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ({CUES: cue_tag((b"BPMLOCK", b"\1"))}, "is locked"),
        ({GRID: struct.pack(">2sIfIffx", b"\1\0", 2, 0.1, 4, 2.0, 99)}, "may be a person's"),
    ],
)
def test_a_persons_grid_stays_unless_its_kind_is_named(tmp_path, objects, reason):
    song = give(encode(tmp_path / "a.mp3"), **objects)
    original = song.read_bytes()
    with pytest.warns(MusicalityWarning, match=reason):
        other = {"replace_grids" if "locked" in reason else "replace_locked": True}
        write_beats(SONG, song, format="serato", in_place=True, overwrite=True, **other)
    assert song.read_bytes() == original
    asked = {"replace_locked" if "locked" in reason else "replace_grids": True}
    write_beats(SONG, song, format="serato", in_place=True, cues="none", **asked)
    assert markers(tag(song, GRID))[0][1] == 127.5


def test_a_copy_that_a_dj_has_added_to_is_not_replaced(tmp_path):
    song, copy = encode(tmp_path / "a.mp3"), tmp_path / "b.mp3"
    for _ in range(2):
        write_beats(SONG, copy, format="serato", audio=song)
    give(copy, **{CUES: cue_tag(own_cue(7, 1))})
    with pytest.raises(MusicalityError, match="edited"):
        write_beats(SONG, copy, format="serato", audio=song)
    assert cues(copy) == [(7, 1, "mine")]


@pytest.mark.parametrize(
    "header",
    [
        b"ID3\2\0\0\0\0\0\x09" + b"TT2\0\0\3\0\xff\xe0",
        b"ID3\3\0\x80\0\0\0\x0e" + b"TIT2\0\0\0\3\0\0\0\xff\0\xe0",
        b"ID3\4\0\x80\0\0\0\x0e" + b"TIT2\0\0\0\4\0\0\0\xff\0\xe0",
        b"ID3\3\0\x40\0\0\0\x17" + b"\0\0\0\6" + bytes(6) + b"TIT2\0\0\0\3\0\0\0\xff\xe0",
    ],
    ids=["2.2", "unsynchronised 2.3", "unsynchronised 2.4", "extended"],
)
def test_rarer_id3_tags_keep_their_frames(tmp_path, header):
    song = encode(tmp_path / "a.mp3", options={"id3v2_version": "0"})
    sound = song.read_bytes() + b"TAG" + bytes(125)
    song.write_bytes(header + sound)
    write_beats(SONG, song, format="serato", in_place=True)
    assert id3.ID3(song)["TIT2"].text == ["ÿà"] and len(cues(song)) == 3
    assert song.read_bytes().endswith(sound)


@pytest.mark.parametrize("suffix", [".mp3", ".aiff", ".wav", ".flac", ".m4a"])
def test_a_damaged_song_is_tagged_or_refused_untouched(tmp_path, suffix):
    song = encode(
        tmp_path / f"a{suffix}", options={"movflags": "faststart"} if "4" in suffix else {}
    )
    write_beats(SONG, song, format="serato", in_place=True)
    whole, random, refused = song.read_bytes(), np.random.default_rng(1), 0
    for _ in range(60):
        content = bytearray(whole[: random.choice([len(whole), random.integers(1, 99)])])
        for place in random.integers(-min(900, len(content)), min(900, len(content)), 20):
            content[place] = random.integers(256)
        song.write_bytes(content)
        try:
            write_beats(
                in_four([0.4] * 9), song, format="serato", in_place=True, replace_grids=True
            )
        except MusicalityError:
            refused += 1
            assert song.read_bytes() == content
    assert refused and os.listdir(tmp_path) == [song.name]


@pytest.mark.parametrize(
    ("song", "copy", "cause"),
    [
        ("a.ogg", "b.ogg", "MP3, AIFF"),
        ("a.mp3", "b.wav", "end in .mp3"),
        ("a.mp3", "a.mp3", "itself"),
    ],
)
def test_what_cannot_be_tagged_is_refused(tmp_path, song, copy, cause):
    with pytest.raises(MusicalityError, match=cause):
        write_beats(SONG, tmp_path / copy, format="serato", audio=encode(tmp_path / song, 48000))
    assert os.listdir(tmp_path) == [song]


def test_convert_tags_a_folder_of_copies_or_the_songs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    songs = [mp3(tmp_path / "music/a.mp3", "lame"), encode(tmp_path / "music/b.flac")]
    for song in songs:
        write_beats(with_sections(SONG), f"beats/{song.stem}.beats")
    for arguments in ("copies --audio music", "music --in-place"):
        result = CliRunner().invoke(main, f"convert beats {arguments} -f serato")
        assert (result.exit_code, result.output) == (0, "")
    for song in songs:
        assert len(cues(song)) == 3
        assert song.read_bytes() == (tmp_path / "copies" / song.name).read_bytes()


def test_a_click_track_keeps_the_cover(tmp_path):
    song, picture = encode(tmp_path / "a.mp3"), io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "JPEG")
    tags = id3.ID3(song)
    tags.add(id3.APIC(mime="image/jpeg", type=3, data=picture.getvalue()))
    tags.save()
    write_beats(SONG, tmp_path / "b.mp3", audio=song)
    assert [each.data for each in id3.ID3(tmp_path / "b.mp3").getall("APIC")] == [
        picture.getvalue()
    ]
