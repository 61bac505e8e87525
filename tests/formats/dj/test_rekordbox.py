import os
import shutil
import unicodedata
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from formats.rhythms import in_four, performances, quick
from hypothesis import given, settings
from hypothesis import strategies as st
from pyrekordbox import RekordboxXml

from musicality import MusicalityError, MusicalityWarning, Rhythm, read_beats
from musicality.formats import write_beats, write_rekordbox
from musicality.formats.dj.rekordbox import path_of

COLLECTION = """<?xml version="1.0" encoding="UTF-8"?>
<DJ_PLAYLISTS Version="1.0.0">
  <PRODUCT Name="rekordbox" Version="6.8.0" Company="AlphaTheta"/>
  <COLLECTION Entries="4">
    <TRACK TrackID="7" Name="Caf\u00e9 &amp; Bar" TotalTime="4" AverageBpm="60.00" Rating="204"
           Comments="two&#10;lines" Location="file://localhost/D:/Music/Cafe%CC%81%20100%25.mp3">
      <TEMPO Inizio="0.500" Bpm="60.00" Metro="3/4" Battito="3"/>
      <TEMPO Inizio="2.501" Bpm="120.00" Metro="4/4" Battito="1"/>
      <POSITION_MARK Name="drop" Type="0" Start="2.5" Num="0" Red="40" Green="226" Blue="20"/>
    </TRACK>
    <TRACK TrackID="8" Name="Intro" TotalTime="2" Location="file://localhost/D:/A/intro.mp3">
      <TEMPO Inizio="1.000" Bpm="90.00" Metro="4/4" Battito="1"/>
    </TRACK>
    <TRACK TrackID="9" Name="Intro" TotalTime="2" Location="file://localhost/D:/B/intro.mp3"/>
    <TRACK TrackID="3" Name="Horn" TotalTime="1" Location="file://localhost/D:/horn.wav"/>
  </COLLECTION>
  <PLAYLISTS>
    <NODE Type="0" Name="ROOT" Count="1">
      <NODE Name="Friday" Type="1" KeyType="0" Entries="1"><TRACK Key="7"/></NODE>
    </NODE>
  </PLAYLISTS>
</DJ_PLAYLISTS>
"""
SHORT = in_four([0.5] * 4)
"""Beats that fit the lengths of the first three tracks."""


@pytest.fixture
def collection(tmp_path):
    (tmp_path / "collection.xml").write_text(COLLECTION, encoding="utf-8")
    return tmp_path / "collection.xml"


@pytest.fixture
def tempos(tmp_path):
    """The TEMPO elements for a rhythm, as pyrekordbox reads them."""

    def tempos(rhythm, **options):
        write_beats(rhythm, tmp_path / "grid.xml", audio="song.mp3", **options)
        track = RekordboxXml(tmp_path / "grid.xml").get_track(0)
        return [(t.Inizio, t.Bpm, t.Metro, t.Battito) for t in track.tempos]

    return tempos


@quick
@given(performances(), st.sampled_from([0.002, 0.025, 0.1]))
def test_a_grid_reads_back_within_its_error(tmp_path, tempos, rhythm, max_error):
    segments = tempos(rhythm, max_error=max_error)
    back, count = read_beats(tmp_path / "grid.xml"), len(rhythm.beats)
    np.testing.assert_allclose(back.beats[:count], rhythm.beats, rtol=0, atol=max_error)
    np.testing.assert_array_equal(back.positions[:count], rhythm.positions)
    # A player that draws each segment right up to the next one shows no beat twice.
    stops = [start for start, *_ in segments[1:]] + [back.beats[count - 1] + 0.001]
    drawn = [
        np.arange(a, b - 1e-6, 60 / bpm) for (a, bpm, *_), b in zip(segments, stops, strict=True)
    ]
    np.testing.assert_allclose(np.concatenate(drawn), rhythm.beats, rtol=0, atol=max_error)


@quick
@given(performances(pauses=True))
def test_beats_on_both_sides_of_a_pause_are_on_the_grid(tmp_path, tempos, rhythm):
    tempos(rhythm)
    back = read_beats(tmp_path / "grid.xml")
    nearest = np.abs(back.beats - rhythm.beats[:, None]).argmin(axis=1)
    np.testing.assert_allclose(back.beats[nearest], rhythm.beats, rtol=0, atol=0.025)
    np.testing.assert_array_equal(back.positions[nearest], rhythm.positions)


@pytest.mark.parametrize("bpm", [124, 127.35, 174.02])
def test_a_steady_song_gets_one_tempo(tempos, bpm):
    jitter = np.random.default_rng(0).uniform(-0.015, 0.015, 600)
    rhythm = Rhythm(0.3 + np.arange(600) * 60 / bpm + jitter, (np.arange(600) + 2) % 4 + 1)
    assert tempos(rhythm) == [(pytest.approx(0.3, abs=0.002), bpm, "4/4", 3)]


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([0.5] * 100 + [60 / 118] * 99, [(0.5, 120), (50.5, 118)]),
        ([0.4] * 40 + [0.3] * 39, [(0.5, 150), (pytest.approx(16.5, abs=0.31), 200)]),
        ([0.5] * 31 + [0.3] + [0.5] * 31, [(0.5, 120), (16.3, 120)]),
        ([0.5] * 31 + [12.5] + [0.5] * 31, [(0.5, 120)]),
        ([0.5] * 31 + [12.3] + [0.5] * 31, [(0.5, 120), (28.3, 120)]),
    ],
    ids=["slower", "faster", "edit", "break in time", "break out of time"],
)
def test_a_segment_starts_only_where_the_music_changes(tempos, intervals, expected):
    assert [segment[:2] for segment in tempos(in_four(intervals))] == expected


def test_a_short_bar_keeps_the_positions_after_it(tempos):
    rhythm = Rhythm(np.arange(18) / 2, [1, 2, 3, 4] * 2 + [1, 2] + [1, 2, 3, 4] * 2)
    assert tempos(rhythm) == [(0, 120, "4/4", 1), (4, 120, "2/4", 1), (5, 120, "4/4", 1)]


def test_without_positions_the_bars_are_declared_to_be_invented(tempos):
    with pytest.warns(MusicalityWarning, match="4/4 from the first beat"):
        assert tempos(Rhythm([1, 1.5, 2])) == [(1, 120, "4/4", 1)]


@pytest.mark.parametrize(
    "track", [7, "7", "CAFÉ & BAR", "Café 100%.mp3", r"D:\Music\Café 100%.mp3"]
)
def test_a_track_is_picked_from_a_collection(collection, track):
    expected = Rhythm([0.5, 1.5, 2.501, 3.001, 3.501], [3, 1, 1, 2, 3])
    assert read_beats(collection, track=track) == expected


@pytest.mark.parametrize(
    ("track", "cause"),
    [(None, "2 tracks have a grid"), ("intro", "2 tracks match"), (1, "no tracks")],
)
def test_an_unclear_choice_names_the_option(collection, track, cause):
    with pytest.raises(MusicalityError, match=f"{cause}.*--track"):
        read_beats(collection, track=track)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><DJ_PLAYLISTS>&b;</DJ_PLAYLISTS>', "entities"),
        ("<a>" * 100, "limit of 64 levels"),
        (COLLECTION[:400], "not valid XML.*line"),
        ("<html/>", "not Rekordbox XML"),
        (COLLECTION.replace('Bpm="60.00" M', 'Bpm="0" M'), "track 7.*Bpm must be"),
        (COLLECTION.replace('TotalTime="4"', 'TotalTime="999999"'), "limit of 1,000,000 beats"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_xml(read, content, cause):
    with pytest.raises(MusicalityError, match=rf"a\.xml: .*{cause}"):
        read(content, "a.xml", track=7)


@settings(quick, max_examples=120)
@given(
    st.sampled_from(['"0.500"', '"60.00"', '"3/4"', '"3"', '"2.501"', '"4"', '"UTF-8"']),
    st.text("0123-.,/e n", max_size=5),
)
def test_any_attribute_gives_beats_or_one_line(read, old, new):
    try:
        rhythm = read(COLLECTION.replace(old, f'"{new}"'), "a.xml", track=7)
    except MusicalityError as error:
        assert "a.xml: " in str(error) and "\n" not in str(error)
    else:
        assert rhythm.positions.min() >= 1


def test_names_stay_text_and_one_bad_song_spares_the_rest(tmp_path, steady, make_song):
    names = ['=R&B "100%" <x> #1+?', "東京 Ёлка", "silence", "one beat"]
    songs = [make_song(tmp_path / f"{name}.wav", seconds=1) for name in names]
    rhythms = dict(zip(songs, [steady, steady, Rhythm(), Rhythm([1])], strict=True))
    failures = write_rekordbox(rhythms, tmp_path / "all.xml", offset=0.026)
    assert list(failures) == [songs[3]] and "two beats" in failures[songs[3]]
    xml = RekordboxXml(tmp_path / "all.xml")
    assert [track.Name for track in xml.get_tracks()] == names[:3]
    assert [Path("/", track.Location) for track in xml.get_tracks()] == songs[:3]
    assert [[t.Inizio for t in track.tempos] for track in xml.get_tracks()] == [
        [0.326],
        [0.326],
        [],
    ]
    assert xml.get_playlist("musicality").get_tracks() == [1, 2, 3]


def test_a_name_that_xml_cannot_hold_still_gives_valid_xml(tmp_path, steady):
    write_beats(steady, tmp_path / "a.xml", audio=os.fsdecode(b"/a\x01\xff.mp3"))
    track = ElementTree.parse(tmp_path / "a.xml").find("COLLECTION/TRACK")
    assert track.get("Location") == "file://localhost/a%01%FF.mp3"


def test_a_copy_of_a_collection_changes_in_its_grids_alone(tmp_path, collection):
    def all_but_grids(path):
        elements = (e for e in ElementTree.parse(path).iter() if e.tag != "TEMPO")
        return [(e.tag, e.attrib | {"AverageBpm": None}) for e in elements]

    songs = {unicodedata.normalize("NFC", "café 100%.MP3"): SHORT, "x/B/intro.mp3": SHORT}
    assert not write_rekordbox(
        songs, tmp_path / "copy.xml", collection=collection, replace_grids=True
    )
    assert all_but_grids(tmp_path / "copy.xml") == all_but_grids(collection)
    tracks = RekordboxXml(tmp_path / "copy.xml").get_tracks()
    assert [[t.Bpm for t in track.tempos] for track in tracks] == [[120], [90], [120], []]
    assert tracks[0].AverageBpm == 120
    assert collection.read_text(encoding="utf-8") == COLLECTION


def test_a_new_song_is_added_and_a_doubtful_one_left_out(tmp_path, collection, steady, make_song):
    songs = {make_song(tmp_path / "horn.flac", seconds=1): steady, Path("/x/intro.mp3"): SHORT}
    with pytest.warns(MusicalityWarning, match="lacked 1 of the songs"):
        failures = write_rekordbox(songs, tmp_path / "copy.xml", collection=collection)
    assert "cannot tell which track" in failures[Path("/x/intro.mp3")]
    tracks = RekordboxXml(tmp_path / "copy.xml").get_tracks()
    assert [(t.TrackID, len(t.tempos)) for t in tracks] == [(7, 2), (8, 1), (9, 0), (3, 0), (10, 1)]


def test_a_copy_of_a_song_stands_for_its_track_but_a_namesake_does_not(tmp_path, make_song):
    for folder in "home", "copy", "other":
        (tmp_path / folder).mkdir()
    song = make_song(tmp_path / "home/a.wav", seconds=4)
    copy, namesake = Path(shutil.copy(song, tmp_path / "copy")), tmp_path / "other/a.wav"
    content = song.read_bytes()
    namesake.write_bytes(content[:-100] + bytes(255 - byte for byte in content[-100:]))
    write_rekordbox({song: Rhythm()}, export := tmp_path / "export.xml")

    def tracks(*songs):
        (output := tmp_path / "new.xml").unlink(missing_ok=True)
        with warnings.catch_warnings(action="ignore"):
            assert not write_rekordbox(dict.fromkeys(songs, SHORT), output, collection=export)
        return [(Path("/", t.Location), len(t.tempos)) for t in RekordboxXml(output).get_tracks()]

    assert tracks(copy) == [(song, 1)]
    assert tracks(copy, song) == [(song, 1), (copy, 1)]
    assert tracks(namesake) == [(song, 0), (namesake, 1)]


def test_added_songs_join_a_playlist(tmp_path, collection, steady):
    with pytest.warns(MusicalityWarning):
        write_rekordbox({"/new.mp3": steady}, tmp_path / "copy.xml", collection=collection)
    xml = RekordboxXml(tmp_path / "copy.xml")
    assert [xml.get_playlist(name).get_tracks() for name in ("musicality", "Friday")] == [[10], [7]]


def test_corrected_and_locked_grids_stay_unless_asked(tmp_path, collection):
    def regrid(bpm, **options):
        songs = dict.fromkeys(["Café 100%.mp3", "x/A/intro.mp3"], in_four([60 / bpm] * 4))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            write_rekordbox(songs, copy, collection=collection, **options)
        tracks = RekordboxXml(copy).get_tracks()[:2]
        return [track.tempos[0].Bpm for track in tracks], " ".join(str(w.message) for w in caught)

    def export(old="", new=""):
        """As Rekordbox would after importing the copy: without our comment."""
        text = ElementTree.tostring(ElementTree.parse(copy).getroot(), encoding="unicode")
        collection.write_text(text.replace(old, new), encoding="utf-8")

    copy = tmp_path / "copy.xml"
    tempi, said = regrid(100)
    assert tempi == [60, 100] and "several markers" in said
    assert regrid(110)[0] == [60, 110]  # The copy was never imported.
    export()
    assert regrid(120)[0] == [60, 120]
    export('Bpm="120.00"', 'Bpm="120.50"')
    tempi, said = regrid(130)
    assert tempi == [60, 120.5] and "changed since the last run" in said
    assert regrid(130)[0] == [60, 120.5]
    assert regrid(130, overwrite=True)[0] == [60, 120.5]
    tempi, said = regrid(130, replace_grids=True)
    assert tempi == [130, 130] and said.count("replaced its grid") == 2
    export("Friday", "Locked")
    tempi, said = regrid(140)
    assert tempi == [130, 140] and "playlist 'locked'" in said
    assert regrid(140, overwrite=True, replace_grids=True)[0] == [130, 140]
    assert regrid(140, replace_locked=True)[0] == [140, 140]


@pytest.mark.parametrize("bpm", [87.5, 127.345, 174])
@pytest.mark.parametrize("start", [0, 0.0004, 0.37])
def test_even_beats_have_one_marker_with_no_minus_sign(tmp_path, tempos, bpm, start):
    assert len(tempos(in_four([60 / bpm] * 1000, start=start))) == 1
    assert 'Inizio="-' not in (tmp_path / "grid.xml").read_text()


def test_a_track_with_no_total_time(tmp_path, read, make_song):
    content = COLLECTION.replace('Name="Intro" TotalTime="2"', 'Name="Intro"')
    with pytest.raises(MusicalityError, match=r"no TotalTime.*--duration"):
        read(content, "a.xml", track=8)
    assert len(read(content, "a.xml", track=8, duration=3.1).beats) == 4
    make_song(tmp_path / "intro.mp3", seconds=4)
    assert len(read(content, "a.xml", track=8).beats) == 5


@pytest.mark.parametrize(
    "location", ["file://localhost//nas/music/a.mp3", "file://nas/music/a.mp3"]
)
def test_a_network_path_keeps_its_slashes(tmp_path, steady, location):
    assert path_of(ElementTree.Element("TRACK", Location=location)) == "//nas/music/a.mp3"
    write_beats(steady, tmp_path / "a.xml", audio="//nas/music/a.mp3")
    assert 'Location="file://localhost//nas/music/a.mp3"' in (tmp_path / "a.xml").read_text()


def test_the_users_own_export_is_never_overwritten(collection, steady):
    for write in (
        lambda: write_rekordbox({"a.mp3": steady}, collection, collection=collection),
        lambda: write_rekordbox({"a.mp3": steady}, collection),
        lambda: write_beats(steady, collection, audio="a.mp3"),
    ):
        with pytest.raises(MusicalityError, match="copy"):
            write()
    assert collection.read_text(encoding="utf-8") == COLLECTION
