import csv
import io
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from formats.encoding import encode
from formats.rhythms import AWKWARD, in_four, with_sections

from musicality import MusicalityError, MusicalityWarning
from musicality.cli import main
from musicality.formats import format_rhythm, write_beats
from musicality.formats.timelines.timecode import FrameRate

LONG = in_four([3.07] * 240)
RATES = {"24": 24, "25": 25, "23.976": 24 / 1.001, "29.97": 30 / 1.001, "29.97df": 30 / 1.001}


def otio():
    return pytest.importorskip("opentimelineio", reason="it has no wheel for Python 3.14")


def text_of(rhythm, format, **options):
    return format_rhythm(rhythm, format, **options).decode()


def rows(rhythm, **options):
    return list(csv.reader(io.StringIO(text_of(rhythm, "reaper", **options))))[1:]


def markers_in(rhythm, format, **options):
    adapter = {"premiere": "fcp_xml", "final-cut": "fcpx_xml"}[format]
    read = otio().adapters.read_from_string(text_of(rhythm, format, **options), adapter)
    if format == "premiere":
        return read.tracks.markers
    return next(iter(read.find_clips())).markers


@pytest.mark.parametrize(
    ("markers", "count", "first"),
    [
        (None, 4, [["M1", "Bar 2", "0:00.800", "", ""], ["M2", "Bar 3", "0:02.800", "", ""]]),
        (
            "beats",
            17,
            [["M1", "Bar 1.4", "0:00.300", "", ""], ["M2", "Bar 2.1", "0:00.800", "", ""]],
        ),
        ("counts", 17, [["M1", "Count 8 (bar 1)", "0:00.300", "", ""]]),
        ("eights", 2, [["M1", "Eight 1 (bar 2)", "0:00.800", "", ""]]),
        ("sections", 2, [["R1", "Bar 2: A", "0:00.800", "0:04.800", "0:04.000"]]),
    ],
)
def test_reaper_gets_named_markers(steady, markers, count, first):
    found = rows(with_sections(steady), markers=markers)
    assert (len(found), found[: len(first)]) == (count, first)


@pytest.mark.parametrize("fps", RATES)
def test_an_edl_has_each_bar_on_its_nearest_frame(fps):
    text = text_of(LONG, "edl", fps=fps, title="x")
    # OpenTimelineIO counts non-drop timecode at the whole rate.
    rate = 30000 / 1001 if "df" in fps else round(RATES[fps])
    clips = otio().adapters.read_from_string(text, "cmx_3600", rate=rate).find_clips()
    hour = 107_892 if "df" in fps else 3600 * rate
    frames = [round(clip.source_range.start_time.value) - hour for clip in clips]
    assert frames == np.round(LONG.downbeats * RATES[fps]).tolist()
    assert ("FCM: DROP FRAME" in text) == ("df" in fps)
    assert " |C:ResolveColorBlue |M:Bar 61 |D:1\r\n" in text


@pytest.mark.parametrize("fps", RATES)
def test_premiere_has_each_bar_on_its_nearest_frame(fps):
    markers = markers_in(LONG, "premiere", fps=fps)
    seconds = [marker.marked_range.start_time.to_seconds() for marker in markers]
    np.testing.assert_allclose(seconds, LONG.downbeats, rtol=0, atol=0.501 / RATES[fps])
    assert markers[-1].name == "Bar 61"


@pytest.mark.parametrize("fps", RATES)
def test_final_cut_has_each_bar_on_its_nearest_frame(tmp_path, fps):
    root = ElementTree.fromstring(text_of(LONG, "final-cut", fps=fps))
    frame = Fraction(root.find("resources/format").get("frameDuration")[:-1])
    frames = [Fraction(marker.get("start")[:-1]) / frame for marker in root.iter("marker")]
    assert float(1 / frame) == pytest.approx(RATES[fps])
    assert frames == np.round(LONG.downbeats * RATES[fps]).tolist()
    if fps.isdecimal():  # The adapter rounds other rates down.
        read = markers_in(LONG, "final-cut", fps=fps, audio=encode(tmp_path / "a.wav"))
        starts = [marker.marked_range.start_time.value for marker in read]
        assert starts == pytest.approx(list(map(int, frames)), abs=1)  # It truncates floats.


@pytest.mark.parametrize("fps", ["29.97df", "59.94df"])
def test_drop_frame_timecode_is_opentimelineios(fps):
    rate = FrameRate.parse(fps)
    for frame in [
        *range(1790, 1810),
        *range(3590, 3610),
        *range(17970, 17990),
        *range(0, 10**6, 997),
    ]:
        time = otio().opentime.RationalTime(frame, float(rate.fps))
        assert rate.timecode(frame) == time.to_timecode(time.rate, True)
        assert rate.frame_of(rate.timecode(frame)) == frame


@pytest.mark.parametrize(
    ("fps", "tags", "same_as"),
    [
        (25, {}, "25"),
        (Fraction(24000, 1001), {}, "23.976"),
        (Fraction(30000, 1001), {}, "29.97"),
        (Fraction(30000, 1001), {"timecode": "00:00:00;00"}, "29.97df"),
    ],
)
def test_the_frame_rate_is_the_videos(tmp_path, fps, tags, same_as):
    video = encode(tmp_path / "a.mov", fps=fps, tags=tags)
    assert text_of(LONG, "edl", audio=video) == text_of(LONG, "edl", title="a", fps=same_as)
    assert text_of(LONG, "edl", audio=video, fps=50) == text_of(LONG, "edl", title="a", fps=50)


def test_final_cut_counts_from_the_cameras_timecode(tmp_path):
    video = encode(tmp_path / "a.mov", fps=25, tags={"timecode": "00:00:10:00"})
    assert markers_in(LONG, "final-cut", audio=video)[1].marked_range.start_time.value == 250 + 320


def test_without_a_picture_an_edl_needs_the_rate_and_the_others_state_theirs(tmp_path):
    song = encode(tmp_path / "a.wav")
    with pytest.raises(MusicalityError, match="timeline's frame rate"):
        text_of(LONG, "edl", audio=song)
    with pytest.warns(MusicalityWarning, match="24 fps; --fps"):
        text_of(LONG, "premiere", audio=song)
    text = text_of(LONG, "edl", audio=song, fps=24, start_timecode="10:00:00:00")
    assert "10:00:00:12 10:00:00:13" in text


def test_names_stay_text(tmp_path, steady):
    rhythm, options = with_sections(steady, [AWKWARD]), {"markers": "sections", "title": AWKWARD}
    assert rows(rhythm, **options)[0][1] == 'Bar 2: =1+1 "A" & <b>|x 東京 🎵'
    lines = text_of(rhythm, "edl", fps=25, **options).splitlines()
    assert len(lines) == 6 and lines[4].split("|")[2:] == [
        'M:Bar 1: =1+1 "A" & <b>¦x 東京 🎵 ',
        "D:100",
    ]
    for format in ("premiere", "final-cut"):
        [marker] = markers_in(
            rhythm, format, fps=25, audio=encode(tmp_path / "a & b.wav"), **options
        )
        assert marker.name.replace("\r", "") == f"Bar 1: {AWKWARD}".replace("\r", "")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(({"fps": fps}, "frame rate") for fps in ("25df", "0", "nan", "27.3", "1/0", "999")),
        ({"fps": 25, "start_timecode": "1:00"}, "01:00:00:00"),
        ({"fps": "29.97df", "start_timecode": "00:01:00;00"}, "no timecode"),
        ({"fps": 25, "markers": "sections"}, "no sections"),
        ({"fps": 25, "markers": "eights"}, "no dancers' counts"),
    ],
)
def test_a_bad_option_names_the_cause(options, cause):
    with pytest.raises(MusicalityError, match=cause):
        text_of(LONG, "edl", **options)


def test_exports_among_the_beats_are_not_taken_for_beats(tmp_path, monkeypatch, steady):
    monkeypatch.chdir(tmp_path)
    for name in ("a.beats", "a.reaper.csv", "a.premiere.xml"):
        write_beats(steady, f"beats/{name}", fps=25)
    assert (tmp_path / "beats/a.reaper.csv").read_text().startswith("#,Name")
    result = CliRunner().invoke(main, "convert beats out -f edl -f final-cut --fps 25")
    assert (result.exit_code, result.output) == (0, "")
    assert {path.name for path in (tmp_path / "out").glob("a.*")} == {"a.edl", "a.fcpxml"}
