import hashlib
from xml.etree import ElementTree

import numpy as np
import pytest
from formats.dj.test_serato import GRID, markers, tag
from formats.encoding import arc_checksum, encode, mp3
from formats.rhythms import AWKWARD, in_four, with_sections
from mutagen.mp4 import MP4
from pyrekordbox import RekordboxXml

from musicality import read_beats
from musicality.audio import read_mono
from musicality.formats import write_beats, write_rekordbox
from musicality.formats.dj.delays import program_delay
from musicality.formats.dj.rekordbox import location_of

SONG = with_sections(in_four([0.5] * 31, start=0.25), ["A", AWKWARD, "A"])


def marks(path):
    return [(mark.Num, mark.Start, mark.Name) for mark in RekordboxXml(path).get_track(0).marks]


def test_rekordbox_gets_memory_cues_and_hot_cues_where_asked(tmp_path):
    song, path = encode(tmp_path / "a.wav"), tmp_path / "a.xml"
    memory = [(-1, section.start, section.label) for section in SONG.sections]
    hot = [(pad, *cue[1:]) for pad, cue in enumerate(memory)]
    for cues, expected in {None: memory, "hot": memory + hot, "none": []}.items():
        write_beats(SONG, path, audio=song, cues=cues)
        assert marks(path) == expected


@pytest.mark.parametrize(("own_memory_cues", "added"), [(1, [4.25, 8.25]), (9, [8.25]), (10, [])])
def test_a_persons_cues_stay_and_ours_are_not_doubled(tmp_path, own_memory_cues, added):
    song, original, copy = encode(tmp_path / "a.wav"), tmp_path / "a.xml", tmp_path / "b.xml"
    write_beats(SONG, original, audio=song, cues="none")
    own = [(-1, 0.3 + index / 10, "mine") for index in range(own_memory_cues)] + [(1, 4.2, "drop")]
    document = ElementTree.parse(original)
    for pad, time, name in own:
        attributes = {"Name": name, "Type": "0", "Start": str(time), "Num": str(pad)}
        ElementTree.SubElement(document.find("COLLECTION/TRACK"), "POSITION_MARK", attributes)
    document.write(original)
    for _ in range(2):
        write_rekordbox({song: SONG}, copy, collection=original, cues="hot")
        assert marks(copy)[: len(own)] == own
        ours = [mark[:2] for mark in marks(copy)[len(own) :]]
        assert ours == [*((-1, time) for time in added), (0, 0.25), (2, 8.25)]
        original.write_bytes(copy.read_bytes())


@pytest.mark.parametrize("layout", ["mono", "stereo"])
@pytest.mark.parametrize(
    ("kind", "rate", "milliseconds"),
    [
        ("bare", 44100, [0, 0, 0]),
        ("xing", 44100, [0, 26, 26]),
        ("ffmpeg", 44100, [25, 51, 51]),
        ("broken", 44100, [25, 51, 51]),
        ("lame", 44100, [51, 51, 51]),
        ("ffmpeg", 48000, [23, 47, 47]),
        ("lame", 32000, [71, 71, 35]),
        ("bare", 32000, [0, 0, -36]),
        ("lame", 22050, [76, 76, 50]),
    ],
)
def test_each_program_has_its_own_start_in_an_mp3(tmp_path, kind, rate, milliseconds, layout):
    assert arc_checksum(b"123456789") == 0xBB3D
    song = mp3(tmp_path / "a.mp3", kind, rate=rate, layout=layout)
    delays = [program_delay(program, song) for program in ("rekordbox", "traktor", "serato")]
    assert [round(1000 * delay) for delay in delays] == milliseconds


@pytest.mark.parametrize("junk", [b"", bytes(99), b"\xff\xfb\x90 is not a frame"], ids=len)
@pytest.mark.parametrize("rate", [44100, 22050])
@pytest.mark.parametrize("kind", ["bare", "xing", "ffmpeg", "lame"])
def test_traktors_time_counts_every_sample_of_the_file(tmp_path, kind, rate, junk):
    song = mp3(tmp_path / "a.mp3", kind, rate=rate)
    content = song.read_bytes()
    start = content.index(b"\xff")
    song.write_bytes(content[:start] + junk + content[start:])
    noise = read_mono(encode(tmp_path / "a.wav", rate), rate)[:2000]
    heard = np.correlate(read_mono(song, rate)[:6000], noise).argmax() / rate
    encoded = (1105 + (kind != "bare") * (1152 if rate == 44100 else 576)) / rate
    assert heard + program_delay("traktor", song) == pytest.approx(encoded, abs=0.0006)


@pytest.mark.parametrize(("name", "text"), [("a.xml", '"0.311"'), ("a.nml", '"311.000000"')])
def test_the_start_adds_to_the_offset_and_comes_off_in_reading(tmp_path, name, text):
    write_beats(SONG, tmp_path / name, audio=mp3(tmp_path / "a.mp3", "lame"), offset=0.01)
    assert (tmp_path / name).read_text().count(text) == 2  # The grid and the first cue.
    assert read_beats(tmp_path / name).beats[:32] == pytest.approx(SONG.beats + 0.01)


@pytest.mark.parametrize(
    ("suffix", "start", "marker"),
    [
        (".flac", 0.7, 0.7),
        (".flac", 0.5, 0.5002),
        (".flac", 0.1, 2.1),
        (".flac", 0, 2.0002),
        (".mp3", 0.475, 0.5262),
        (".mp3", 0.47, 2.521),
    ],
)
def test_mixxx_gets_two_lines_and_none_at_0_s(tmp_path, suffix, start, marker):
    song = encode(tmp_path / f"a{suffix}")
    write_beats(in_four([0.5] * 31, start=start), song, format="serato", in_place=True)
    assert markers(tag(song, GRID)) == [(pytest.approx(marker, abs=1e-5), 120)]


def test_the_first_of_several_markers_is_not_at_0_s(tmp_path):
    song, rhythm = encode(tmp_path / "a.flac"), in_four([0.5] * 16 + [0.4] * 15, start=0)
    write_beats(rhythm, song, format="serato", in_place=True)
    assert [marker[0] for marker in markers(tag(song, GRID))] == pytest.approx([0.0002, 8])


TIMES_2 = "<!-- musicality times, version 2: as Rekordbox counts them -->"
OUR_NML = "<!-- musicality wrote this file, version 1 -->"


def digests(song, start):
    """The comment that ends a released copy of a collection."""
    parts = (str(song).casefold(), [[start, 120.0, 1.0]])
    entry = ":".join(hashlib.sha256(ascii(part).encode()).hexdigest()[:12] for part in parts)
    return f"<!-- musicality grids, version 1: {entry} -->"


def rekordbox_xml(song, product, start, comment):
    return f"""<DJ_PLAYLISTS Version="1.0.0"><PRODUCT Name="{product}" Version="0.1.0"/>
    <COLLECTION><TRACK TrackID="1" Name="a" TotalTime="9" Location="{location_of(song)}">
    <TEMPO Inizio="{start}" Bpm="120.00" Metro="4/4" Battito="1"/></TRACK></COLLECTION>
    {comment}</DJ_PLAYLISTS>"""


@pytest.mark.filterwarnings("ignore:.*lacked 1 of the songs")
@pytest.mark.parametrize(
    ("kind", "product", "start", "comment"),
    [
        ("lame", "musicality", 0.25, ""),
        ("lame", "musicality", 0.276, TIMES_2),
        ("ffmpeg", "musicality", 0.25, TIMES_2),
        ("lame", "rekordbox", 0.276, "our digests"),
        ("lame", "rekordbox", 0.301, "another grid's digests"),
        ("lame", "rekordbox", 0.301, ""),
    ],
)
def test_rekordbox_times_of_each_release_read_back(tmp_path, kind, product, start, comment):
    song, other = mp3(tmp_path / "a.mp3", kind), mp3(tmp_path / "b.mp3", kind)
    old, mixed, renewed = (tmp_path / f"{name}.xml" for name in ("old", "mixed", "renewed"))
    comment = digests(song, 0.276) if "digests" in comment else comment
    old.write_text(rekordbox_xml(song, product, start, comment))
    write_rekordbox({other: SONG}, mixed, collection=old)
    write_rekordbox({song: SONG}, renewed, collection=mixed, replace_grids=True)
    for path, track in [(old, "a"), (mixed, "a"), (mixed, "b"), (renewed, "a"), (renewed, "b")]:
        assert read_beats(path, track=track).beats[0] == pytest.approx(0.25)


def m4a(path, priming):
    """FFmpeg's encoder has a delay of 1,024 samples. Apple's has 2,112, and states it in a tag."""
    if priming == 1024:
        return encode(path)
    tags = MP4(encode(path, options={"use_editlist": "0"}))
    tags["----:com.apple.iTunes:iTunSMPB"] = b" 00000000 %08X 00000000 %016X" % (priming, 20_000)
    tags.save()
    return path


@pytest.mark.parametrize(("priming", "start"), [(1024, "0.273"), (2112, "0.298")])
def test_rekordbox_counts_the_encoders_delay_in_an_m4a(tmp_path, priming, start):
    song = m4a(tmp_path / "a.m4a", priming)
    write_beats(SONG, path := tmp_path / "a.xml", audio=song)
    assert path.read_text().count(f'"{start}"') == 2  # The grid and the first cue.
    assert read_beats(path).beats[:32] == pytest.approx(SONG.beats)
    assert program_delay("traktor", song) == program_delay("serato", song) == 0


@pytest.mark.filterwarnings("ignore:.*lacked 1 of the songs")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("product", ["musicality", "rekordbox"])
def test_an_m4a_in_an_earlier_collection_reads_back(tmp_path, product, version):
    song, other = encode(tmp_path / "a.m4a"), encode(tmp_path / "b.m4a")
    comments = f"<!-- musicality times, version {version} -->{digests(song, 0.25)}"
    (old := tmp_path / "old.xml").write_text(rekordbox_xml(song, product, 0.25, comments))
    write_rekordbox({other: SONG}, mixed := tmp_path / "mixed.xml", collection=old)
    for path, track in [(old, "a"), (mixed, "a"), (mixed, "b")]:
        assert read_beats(path, track=track).beats[0] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("name", "start", "comment"),
    [
        ("Beat 1 of 4", 276, OUR_NML),
        ("Beat 1 of 4", 276, "<!-- musicality grids, version 1: 0a:0b -->"),
        ("Beat 1 of 4", 301, OUR_NML + "<!-- musicality times, version 3 -->"),
        ("AutoGrid", 301, "<!-- musicality grids, version 1: 0a:0b -->"),
        ("Beat 1 of 4", 301, ""),
    ],
)
def test_traktor_times_of_each_release_read_back(tmp_path, name, start, comment):
    mp3(tmp_path / "a.mp3", "ffmpeg")
    (path := tmp_path / "old.nml").write_text(
        f"""<NML VERSION="20">{comment}<COLLECTION><ENTRY><LOCATION DIR="/:" FILE="a.mp3"/>
        <INFO PLAYTIME="9"/><CUE_V2 NAME="{name}" TYPE="4" START="{start}"><GRID BPM="120"/>
        </CUE_V2></ENTRY></COLLECTION></NML>"""
    )
    assert read_beats(path).beats[0] == pytest.approx(0.25)
