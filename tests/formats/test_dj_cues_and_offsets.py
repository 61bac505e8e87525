import re
from xml.etree import ElementTree

import pytest
from formats.media import arc_checksum, encode, mp3
from formats.rhythms import AWKWARD, in_four, with_sections
from pyrekordbox import RekordboxXml

from musicality import read_beats
from musicality.formats import write_beats, write_rekordbox
from musicality.formats.mp3_start import program_delay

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


@pytest.mark.parametrize(("own_memory_cues", "added"), [(1, [4.25, 8.25]), (9, [4.25]), (10, [])])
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
@pytest.mark.parametrize(("rate", "frame"), [(44100, 0.026), (48000, 0.024)])
@pytest.mark.parametrize(
    ("kind", "frames"),
    [("bare", (0, 0, 1)), ("xing", (0, 1, 1)), ("broken", (0, 1, 1)), ("lame", (1, 1, 1))],
)
def test_each_program_has_its_own_start_in_an_mp3(tmp_path, kind, frames, rate, frame, layout):
    assert arc_checksum(b"123456789") == 0xBB3D
    song = mp3(tmp_path / "a.mp3", kind, rate=rate, layout=layout)
    delays = [program_delay(program, song) for program in ("rekordbox", "traktor", "serato")]
    assert delays == [count * frame for count in frames]


@pytest.mark.parametrize(("name", "text"), [("a.xml", '"0.286"'), ("a.nml", '"286.000000"')])
def test_the_start_adds_to_the_offset_and_comes_off_in_reading(tmp_path, name, text):
    write_beats(SONG, tmp_path / name, audio=mp3(tmp_path / "a.mp3", "lame"), offset=0.01)
    assert (tmp_path / name).read_text().count(text) == 2  # The grid and the first cue.
    assert read_beats(tmp_path / name).beats[:32] == pytest.approx(SONG.beats + 0.01)


def test_an_export_from_before_that_allowance_reads_as_it_did(tmp_path):
    path = tmp_path / "a.xml"
    write_beats(SONG, path, audio=mp3(tmp_path / "a.mp3", "lame"))
    path.write_text(re.sub("<!--.*-->", "", path.read_text()).replace("0.276", "0.250"))
    assert read_beats(path).beats[0] == 0.25
