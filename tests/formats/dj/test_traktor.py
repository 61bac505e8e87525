from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from formats.encoding import encode
from formats.rhythms import AWKWARD, in_four, performances, quick, with_sections
from hypothesis import given
from traktor_nml_utils import TraktorCollection

from musicality import MusicalityError, read_beats
from musicality.cli import main
from musicality.formats import write_beats

SONG = with_sections(in_four([0.5] * 31, start=0.25))
MARKER = '<CUE_V2 NAME="AutoGrid" DISPL_ORDER="0" TYPE="4" START="{}" LEN="0" REPEATS="-1" HOTCUE="{}"></CUE_V2>'  # noqa: E501


def entry(name, markers=((100, -1),), attributes="", more=""):
    return f"""<ENTRY TITLE="{name}" {attributes}>
<LOCATION DIR="/:Users/:dj/:Music/:" FILE="{name}.wav" VOLUME="Studio"></LOCATION>
<INFO PLAYTIME="3" COMMENT="two\nlines"></INFO><TEMPO BPM="100.000000" BPM_QUALITY="100"></TEMPO>
{"".join(MARKER.format(*marker) for marker in markers)}{more}</ENTRY>"""


def collection(*entries):
    return f"""<?xml version="1.0" encoding="UTF-8" standalone="no" ?>
<NML VERSION="19"><HEAD COMPANY="www.native-instruments.com" PROGRAM="Traktor"></HEAD>
<COLLECTION ENTRIES="{len(entries)}">{"".join(entries)}</COLLECTION></NML>"""


def marks(track):
    return [(cue.type, cue.start, cue.hotcue) for cue in track.cue_v2]


def test_an_outside_reader_finds_the_grid_the_cues_and_the_playlist(tmp_path):
    song, path = encode(tmp_path / "a & 'b'.wav"), tmp_path / "a.nml"
    rhythm = with_sections(SONG, [AWKWARD, "B"])
    write_beats(rhythm, path, audio=song, title=AWKWARD)
    nml = TraktorCollection(path).nml
    [track] = nml.collection.entry
    assert (track.title, track.tempo.bpm, track.location.file) == (AWKWARD, 120, song.name)
    assert track.location.dir == "".join(f"/:{part}" for part in tmp_path.parts[1:]) + "/:"
    assert marks(track) == [(4, 250, -1), (0, 250, -1), (0, 4250, -1)]
    assert (track.cue_v2[0].grid.bpm, track.cue_v2[1].name) == (120, AWKWARD)
    key = ElementTree.parse(path).find("PLAYLISTS/NODE/SUBNODES/NODE/PLAYLIST/ENTRY/PRIMARYKEY")
    assert key.get("KEY") == track.location.volume + track.location.dir + song.name
    write_beats(rhythm, path, audio=song, cues="hot")
    assert marks(TraktorCollection(path).nml.collection.entry[0])[1:] == [(0, 250, 0), (0, 4250, 1)]


@pytest.mark.filterwarnings("ignore:.*(no audio file|draws bars of 4)")
@quick
@given(performances() | performances(pauses=True))
def test_every_beat_reads_back_in_its_place_in_the_bar(tmp_path, rhythm):
    rhythm = rhythm.replace(beats=rhythm.beats + 0.03)
    write_beats(rhythm, tmp_path / "a.nml")
    back = read_beats(tmp_path / "a.nml")
    nearest = np.abs(back.beats - rhythm.beats[:, None]).argmin(axis=1)
    np.testing.assert_allclose(back.beats[nearest], rhythm.beats, rtol=0, atol=0.025)
    np.testing.assert_array_equal(back.positions[nearest], rhythm.positions)


def test_markers_of_a_drifting_song_are_on_downbeats(tmp_path):
    rhythm = in_four(np.linspace(0.6, 0.46, 200))
    write_beats(rhythm, tmp_path / "a.nml", audio=encode(tmp_path / "a.wav"))
    [track] = TraktorCollection(tmp_path / "a.nml").nml.collection.entry
    times = np.array([cue.start / 1000 for cue in track.cue_v2])
    assert 2 < len(times) < 20
    assert np.abs(times[:, None] - rhythm.downbeats).min(axis=1).max() <= 0.025


def test_an_older_grid_has_one_tempo_and_runs_both_ways(read):
    rhythm = read(collection(entry("a", [(1300, 0)]), entry("b")), "c.nml", track="A.wav")
    assert rhythm.beats.tolist() == pytest.approx([0.1, 0.7, 1.3, 1.9, 2.5])
    assert rhythm.positions.tolist() == [3, 4, 1, 2, 3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (collection(entry("a"), entry("b")), "2 tracks have a grid.*--track"),
        (collection(entry("a")).replace("100.000000", "17178"), "BPM must be"),
        (collection(entry("a", [("x", 0)])), "START must be"),
        (collection(entry("a")).replace('PLAYTIME="3"', ""), "--duration"),
        ("<DJ_PLAYLISTS/>", "not Traktor"),
        (collection(entry("a"))[:-20], "not valid XML"),
    ],
)
def test_a_broken_collection_names_the_cause(read, content, cause):
    with pytest.raises(MusicalityError, match=cause):
        read(content, "c.nml")


def test_merging_leaves_a_persons_work_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("plain", "locked", "edited", "new"):
        write_beats(SONG, f"music/{name}.beats")
        encode(tmp_path / f"music/{name}.wav")
    own_cue = MARKER.format(4260, 2).replace('TYPE="4"', 'TYPE="0"')
    original = tmp_path / "collection.nml"
    original.write_text(
        collection(
            entry("plain", [(1000, 0)], more=own_cue),
            entry("locked", attributes='LOCK="1"'),
            entry("edited", [(100, -1), (2000, -1)]),
        ).replace('PLAYTIME="3"', 'PLAYTIME="1"')  # The songs' own length.
    )

    def merged(*more):
        command = ["convert", "music", "out.nml", "--collection", "collection.nml", "--cues", "hot"]
        assert CliRunner().invoke(main, [*command, *more]).exit_code == 0
        return TraktorCollection(tmp_path / "out.nml").nml.collection.entry

    before = TraktorCollection(original).nml.collection.entry
    plain, locked, edited, new = merged()
    assert marks(plain) == [(0, 1000, 0), (0, 4260, 2), (4, 250, -1), (0, 250, 1), (0, 8250, 3)]
    assert (marks(locked), marks(edited)) == (marks(before[1]), marks(before[2]))
    assert (plain.info.comment, locked.tempo.bpm, plain.tempo.bpm) == ("two\nlines", 100, 120)
    assert new.location.file == "new.wav"
    original.write_bytes((tmp_path / "out.nml").read_bytes())
    assert sorted(marks(merged()[0])) == sorted(marks(plain))
    original.write_text(
        original.read_text().replace('TYPE="4" START="250.0', 'TYPE="4" START="270.0')
    )
    assert (4, 270, -1) in marks(merged()[0])
    assert [track.tempo.bpm for track in merged("--replace-grids", "--replace-locked")] == [120] * 4


def test_a_djs_collection_is_not_replaced_by_bare_grids(tmp_path):
    (tmp_path / "c.nml").write_text(collection(entry("a")))
    with pytest.raises(MusicalityError, match="--collection"):
        write_beats(SONG, tmp_path / "c.nml")
