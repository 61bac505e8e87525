import io
from itertools import pairwise
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
from click.testing import CliRunner
from formats.rhythms import performances, quick, with_sections
from hypothesis import given
from synth import RATE, clicks, rhythm_of, silence

from musicality import MusicalityError
from musicality.audio import read_mono, write_audio
from musicality.cli import main
from musicality.formats import format_rhythm, write_beats


def columns(elements, *names):
    return np.array([[float(each.get(name)) for name in names] for each in elements]).T


class Opened:
    """A project as a DAW lays it out."""

    def __init__(self, content):
        self.archive = ZipFile(io.BytesIO(content))
        self.root = root = ElementTree.fromstring(self.archive.read("project.xml"))
        self.changes, self.bpms = columns(root.iter("RealPoint"), "time", "value")
        starts, self.meters = columns(root.iter("TimeSignaturePoint"), "time", "numerator")
        self.clip_start = float(root.find(".//Clip").get("time"))
        bounds = zip(pairwise([*starts, starts[-1] + 2000]), self.meters, strict=True)
        self.bar_lines = np.concatenate([np.arange(*span, meter) for span, meter in bounds])
        assert not (np.diff(starts) % self.meters[:-1]).any()

    def in_audio(self, places):
        """Their times in the audio, if that plays at its own speed."""
        knots = np.append(self.changes, 1e6)
        seconds = np.append(0, np.cumsum(np.diff(knots) * 60 / self.bpms))
        return np.interp(places, knots, seconds) - np.interp(self.clip_start, knots, seconds)


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    path = tmp_path_factory.mktemp("song") / "song.wav"
    write_audio(path, [(silence(10)[None], RATE)])
    return path


@quick
@given(rhythm=performances(pauses=True))
def test_downbeats_are_on_bar_lines_and_the_audio_is_not_stretched(song, rhythm):
    project = Opened(format_rhythm(rhythm, "dawproject", audio=song))
    lines = project.in_audio(project.bar_lines)
    assert np.abs(lines - rhythm.downbeats[:, None]).min(axis=1).max() <= 0.0101
    places, times = columns(project.root.iter("Warp"), "time", "contentTime")
    np.testing.assert_allclose(project.in_audio(project.clip_start + places), times, atol=1e-5)
    assert (times[0], times[-1], project.clip_start >= 0) == (0, 10, True)
    assert float(project.root.find(".//Clip").get("duration")) == places[-1]


@pytest.mark.parametrize("start", [0, 0.03, 0.08, 0.9, 7.3])
def test_a_song_made_to_a_click_has_one_tempo_and_one_meter(song, start):
    rhythm = rhythm_of([3] * 40, 127.35, start)
    project = Opened(format_rhythm(rhythm, "dawproject", audio=song))
    assert (project.bpms.tolist(), project.meters.tolist()) == ([pytest.approx(127.35, 1e-5)], [3])
    assert project.root.find("Transport/TimeSignature").get("numerator") == "3"


def test_it_holds_the_decoded_song_its_title_and_its_sections(tmp_path):
    rhythm = with_sections(rhythm_of([4] * 4, start=0.3), ["A (verse)", "<東京> & =1"])
    tags = {"title": "Tom & Jerry", "artist": "<Nobody>"}
    write_audio(song := tmp_path / "a.mp3", [(0.5 * clicks(rhythm.beats)[None], RATE)], tags=tags)
    write_beats(rhythm, tmp_path / "a.beats")
    arguments = ["convert", str(tmp_path / "a.beats"), str(tmp_path / "a.dawproject")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    project = Opened(content := (tmp_path / "a.dawproject").read_bytes())
    assert content == format_rhythm(rhythm, "dawproject", audio=song)

    metadata = ElementTree.fromstring(project.archive.read("metadata.xml"))
    assert {each.tag.lower(): each.text for each in metadata} == tags
    markers = list(project.root.iter("Marker"))
    assert [each.get("name") for each in markers] == ["A (verse)", "<東京> & =1"]
    assert project.in_audio(columns(markers, "time")[0]) == pytest.approx([0.3, 4.3])
    inside = project.archive.extract(project.root.find(".//File").get("path"), tmp_path)
    np.testing.assert_allclose(read_mono(inside, RATE), read_mono(song, RATE), atol=1e-4)


def test_it_needs_the_song(steady):
    with pytest.raises(MusicalityError, match="give it with --audio"):
        format_rhythm(steady, "dawproject")
