"""What release 565a80d stored still opens, and the first run after it needs no --overwrite."""

import json
import os
import shutil
from pathlib import Path

import mutagen
import numpy as np
import pytest
from click.testing import CliRunner
from formats.dj.test_serato import GRID, markers, tag

from musicality import Hints, Tracker, read_beats
from musicality.batch import track_library
from musicality.cli import main
from musicality.demo import groove

RELEASE = Path(__file__).with_name("565a80d")
TRACK = "track music -o library -f beats -f json -f rekordbox --summary s.csv --playlist p.m3u8"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run(line):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stderr


def test_a_model_gives_the_activations_that_it_gave_and_decodes():
    tracker = Tracker(RELEASE / "tiny.onnx")
    samples, truth = groove(bpm=120, bars=3)
    stored = json.loads((RELEASE / "tiny.curve.json").read_bytes())
    np.testing.assert_allclose(tracker.activations(samples, 22_050).beat[:100], stored, atol=1e-3)
    # Its frame network had two steps of training, so the rest is tried on the shipped one's output.
    found = tracker.decode(Tracker().activations(samples, 22_050))
    assert found.beats == pytest.approx(truth.beats, abs=0.03)


def test_a_library_keeps_its_edit_and_hints_and_has_nothing_else_in_its_way(copy):
    said = run(TRACK)
    assert said.count("left as it is") == 1 and "x/edited.beats: is your correction" in said
    assert read_beats("library/x/edited.json").beats.tolist() == [1, 2, 3]
    assert read_beats("library/rekordbox.xml", track="edited").tempo == pytest.approx(60)
    assert "--meter 3" in Path("s.csv").read_text()
    assert not {"records", "hints.json"} & {*os.listdir("library/.musicality")}
    edited, hinted, plain = track_library("music", "library")
    assert (edited.status, hinted.status, plain.status) == ("kept", "up-to-date", "up-to-date")
    assert (hinted.hints, hinted.meter, hinted.output.parent.name) == (Hints(meter=3), 3, "x")


def test_an_edit_and_hints_follow_songs_that_were_renamed_before_the_upgrade(copy):
    for name in "edited", "hinted":
        os.rename(f"music/x/{name}.mp3", f"music/{name} 2.mp3")
    edited, hinted, _ = track_library("music", "library", format="json")
    assert (read_beats(edited.output).beats.tolist(), hinted.hints) == ([1, 2, 3], Hints(meter=3))


def test_a_receipt_still_vouches_for_an_export(copy, monkeypatch):
    monkeypatch.setenv("MUSICALITY_STATE", "state")
    date = json.loads(Path("dates.json").read_bytes())["plain.mid"]
    os.utime("plain.mid", ns=(date, date))
    receipts = sorted(Path("state").rglob("*"))
    assert run("convert library/x/hinted.beats plain.mid") == ""
    assert Path("plain.mid").read_bytes() != (RELEASE / "plain.mid").read_bytes()
    assert sorted(Path("state").rglob("*")) == receipts


@pytest.mark.parametrize("is_tagged_again", [False, True])
def test_a_songs_replaced_grid_and_tempo_come_back(copy, is_tagged_again):
    if is_tagged_again:
        assert (
            run("convert library/x/edited.beats song.m4a -f serato --in-place").count("kept") == 0
        )
        assert mutagen.File("song.m4a")["tmpo"] == [60]
    run("restore song.m4a")
    assert markers(tag(Path("song.m4a"), GRID)) == [(0.125, 99)]
    assert mutagen.File("song.m4a")["tmpo"] == [99]


def test_an_m4as_rekordbox_grid_reads_at_the_times_that_were_written():
    written = read_beats(RELEASE / "truth.json").beats
    assert read_beats(RELEASE / "m4a.xml").beats[: len(written)] == pytest.approx(written, abs=2e-3)
