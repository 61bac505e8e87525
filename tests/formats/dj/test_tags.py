"""Songs with old, odd or wrong tags are tagged rightly, or refused with the true cause."""

import errno
import os
import shutil
import struct
import sys

import av
import mutagen
import pytest
from formats.dj.test_serato import CUES, GRID, cue_tag, cues, markers, tag
from formats.encoding import encode, packets
from formats.rhythms import in_four, with_sections
from mutagen import apev2, id3

from musicality import MusicalityError, MusicalityWarning
from musicality.formats import write_beats
from musicality.formats.dj.tags import containers
from musicality.formats.dj.tags.id3 import Id3, to_seven_bits
from musicality.formats.dj.tags.splicing import Splice

SONG = with_sections(in_four([0.48] * 31), ["A", "B", "A"])
NAMES = {"title": "Brücke", "artist": "Nobody", "album": "Nowhere"}
ID3V1 = struct.pack(
    "3s30s30s30s4s28sxBB", b"TAG", b"Br\xfccke", b"Nobody", b"Nowhere", b"1999", b"hi", 7, 17
)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs extended attributes")


def bare_mp3(folder, before=b"", after=b""):
    song = encode(folder / "a.mp3", options={"id3v2_version": "0"})
    song.write_bytes(before + song.read_bytes() + after)
    return song


def id3_tag(version, flags, *frames):
    """With plain sizes, which version 2.4 should not have."""
    body = b"".join(name + struct.pack(">I2x", len(text)) + text for name, text in frames)
    return b"ID3" + bytes([version, 0, flags]) + to_seven_bits(len(body) + 20) + body + bytes(20)


def tagged(song, **options):
    sound = packets(song)
    write_beats(SONG, song, format="serato", in_place=True, **options)
    assert packets(song) == sound and markers(tag(song, GRID))[0][1] == 125
    return song


def shown(song):
    with av.open(song) as container:
        return {key: container.metadata.get(key) for key in NAMES}


def test_an_id3v1_tag_still_shows(tmp_path):
    song = tagged(bare_mp3(tmp_path, after=ID3V1))
    tags = id3.ID3(song, load_v1=False)
    assert shown(song) == NAMES and song.read_bytes().endswith(ID3V1)
    found = [str(tags[name]) for name in ("TDRC", "TRCK", "TCON", "COMM::eng")]
    assert found == ["1999", "7", "Rock", "hi"]


@pytest.mark.parametrize("id3v1", [b"", ID3V1], ids=len)
def test_an_ape_tag_still_shows(tmp_path, id3v1):
    song, ape = bare_mp3(tmp_path), apev2.APEv2()
    names = NAMES | {"artist": "坂本"}
    ape.update({**names, "REPLAYGAIN_TRACK_GAIN": "-3 dB", "Cover Art (Front)": b"a\0\x89PNG"})
    ape.save(song)
    song.write_bytes(song.read_bytes() + id3v1)
    tags = id3.ID3(tagged(song))
    assert shown(song) == names
    assert (str(tags["TXXX:REPLAYGAIN_TRACK_GAIN"]), tags["APIC:"].data) == ("-3 dB", b"\x89PNG")


@pytest.mark.parametrize("suffix", [".wav", ".aiff"])
def test_text_chunks_still_show(tmp_path, suffix):
    song = tagged(encode(tmp_path / f"a{suffix}", tags=NAMES | {"author": "Nobody"}))
    tags = mutagen.File(song).tags
    assert (str(tags["TIT2"]), str(tags["TPE1"])) == ("Brücke", "Nobody")
    assert suffix == ".aiff" or shown(song) == NAMES


@pytest.mark.parametrize(
    ("version", "frame"), [(4, (b"TDRC", b"1999-04-30")), (3, (b"TYER", b"1999"))]
)
def test_an_inherited_date_takes_the_frame_of_the_tags_version(tmp_path, version, frame):
    song, ape = bare_mp3(tmp_path, id3_tag(version, 0, (b"TBPM", b"\x0099"))), apev2.APEv2()
    ape.update({"Title": "Blue", "Year": "1999-04-30"})
    ape.save(song)
    tags = id3.ID3(tagged(song), translate=False)
    dates = [(name.encode(), str(tags[name]).encode()) for name in ("TDRC", "TYER") if name in tags]
    assert dates == [frame]


def test_names_that_a_tag_of_only_a_tempo_hid_come_back(tmp_path):
    assert shown(tagged(bare_mp3(tmp_path, id3_tag(3, 0, (b"TBPM", b"\x0099")), ID3V1))) == NAMES


@pytest.mark.parametrize("size", [256, 300, 1000])
@pytest.mark.parametrize(("version", "flags"), [(3, 0x40), (4, 0x40), (4, 0)])
def test_a_false_extended_header_or_plain_sizes_lose_no_frame(tmp_path, version, flags, size):
    private = b"me\0" + bytes(size - 4) + b"!"
    frames = [(b"TIT2", b"\0Blue"), (b"PRIV", private), (b"TPE1", b"\0Nobody")]
    song = tagged(bare_mp3(tmp_path, id3_tag(version, flags, *frames)))
    tags = id3.ID3(song)
    assert (str(tags["TIT2"]), str(tags["TPE1"]), len(cues(song))) == ("Blue", "Nobody", 3)
    assert tags.getall("PRIV")[0].data == private[3:]


@pytest.mark.parametrize("encoding", [1, 2])
def test_a_lock_in_utf_16_is_obeyed(tmp_path, encoding):
    song, tags = bare_mp3(tmp_path), id3.ID3()
    tags.add(id3.GEOB(encoding, "a/b", "Ā", CUES, cue_tag((b"BPMLOCK", b"\1"))))
    tags.save(song)
    original = song.read_bytes()
    with pytest.warns(MusicalityWarning, match="locked"):
        write_beats(SONG, song, format="serato", in_place=True)
    assert song.read_bytes() == original
    assert len(cues(tagged(song, replace_locked=True))) == 3
    assert song.read_bytes().count(b"GEOB") == len(id3.ID3(song).getall("GEOB"))


@pytest.mark.parametrize("before", [b"", id3_tag(3, 0, (b"TIT2", b"\0Blue"))], ids=len)
def test_junk_before_the_first_frame_stays(tmp_path, before):
    song = bare_mp3(tmp_path, before + b"ICY 200 OK\r\n" * 9)
    rest = song.read_bytes()[len(before) :]
    assert tagged(song).read_bytes().endswith(rest)


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_an_m4a_may_end_in_id3v1(tmp_path, options):
    song = encode(tmp_path / "a.m4a", options=options, tags=NAMES)
    song.write_bytes(song.read_bytes() + ID3V1)
    assert shown(tagged(song)) == NAMES and song.read_bytes().endswith(ID3V1)


@pytest.mark.parametrize("size", [0, 4000, 0xFFFF_FFFF])
def test_an_unfinished_wav_is_refused(tmp_path, size):
    content = bytearray((song := encode(tmp_path / "a.wav")).read_bytes())
    at = content.index(b"data") + 4
    content[at : at + 4] = size.to_bytes(4, "little")
    content[4:8] = min(at - 4 + size, 0xFFFF_FFFF).to_bytes(4, "little")
    song.write_bytes(content)
    with pytest.raises(MusicalityError, match="does not give the length of its sound"):
        write_beats(SONG, song, format="serato", in_place=True)
    assert song.read_bytes() == content


@pytest.mark.parametrize(
    ("fault", "cause"), [("sound", "change its sound"), ("tags", "would not read back")]
)
def test_a_copy_that_does_not_read_back_replaces_nothing(tmp_path, monkeypatch, fault, cause):
    song, copy_spliced = encode(tmp_path / "a.mp3", tags=NAMES), containers.copy_spliced
    original = song.read_bytes()

    def faulty(source, target, splices):
        [new] = splices
        bare = Splice(new.start, new.stop, Id3().to_bytes())
        copy_spliced(source, target, [bare] if fault == "tags" else [new, Splice(3000, 3001, b"")])

    monkeypatch.setattr(containers, "copy_spliced", faulty)
    with pytest.raises(MusicalityError, match=cause):
        write_beats(SONG, song, format="serato", in_place=True)
    assert song.read_bytes() == original and os.listdir(tmp_path) == [song.name]


@on_linux
@pytest.mark.parametrize("is_linked", [False, True])
def test_in_place_keeps_links_attributes_and_owner(tmp_path, is_linked):
    song, link = encode(tmp_path / "music/a.flac"), tmp_path / "link.flac"
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(song, *owner)
    os.setxattr(song, "user.rating", b"5")
    song.chmod(0o664)
    if is_linked:
        link.hardlink_to(song)
    status = tagged(song).stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o664)
    assert os.getxattr(song, "user.rating") == b"5" and os.listdir(song.parent) == [song.name]
    assert not is_linked or link.samefile(song)


def test_a_linked_song_that_a_disk_fails_on_is_mended_by_the_next_run(tmp_path, monkeypatch):
    whole = tagged(encode(tmp_path / "whole.flac")).read_bytes()
    song, copy = encode(tmp_path / "music/a.flac"), shutil.copyfileobj
    (tmp_path / "link").hardlink_to(song)

    def failing(source, target, *length):
        if not length:
            monkeypatch.setattr(shutil, "copyfileobj", copy)
            target.write(source.read(5000))
            raise OSError(errno.EIO, "Input/output error")
        copy(source, target, *length)

    monkeypatch.setattr(shutil, "copyfileobj", failing)
    with pytest.raises(MusicalityError, match="the next run mends it"):
        write_beats(SONG, song, format="serato", in_place=True)
    with pytest.warns(MusicalityWarning, match="is now mended"):
        write_beats(SONG, song, format="serato", in_place=True)
    assert song.read_bytes() == whole and os.listdir(song.parent) == [song.name]
