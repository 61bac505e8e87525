import csv
import json
import subprocess
import sys
import wave
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import musicality
from musicality import Hints
from musicality.cli.track import track as command
from musicality.formats import FORMATS


@pytest.fixture
def song(songs):
    return songs("a & ü.wav") / "a & ü.wav"


def test_one_file_goes_to_standard_output(song, track):
    result, rhythm = track(song), musicality.track(song)
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    assert (result.exit_code, result.stderr) == (0, "")
    assert len(rows) > 8
    assert [float(time) for time, _ in rows] == pytest.approx(rhythm.beats, abs=1e-3)
    assert [int(position) for _, position in rows] == rhythm.positions.tolist()
    keys = json.loads(track(song, "--format", "JSON").stdout).keys()
    assert keys >= {"version", "beats", "positions", "counts", "tempo", "confidence"}


def test_one_file_imports_nothing_slow(song):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "musicality", "track", song],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "onnxruntime" in imported
    slow = {"tqdm", "scipy", "mir_eval", "torch", "matplotlib", "distributed", "multiprocessing"}
    assert imported.isdisjoint(slow)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.slow
def test_every_format_is_the_same_in_a_folder_as_on_standard_output(song, track, format):
    assert track(song, "-o", "out", "-f", format, "--offset", 0.01, "--fps", 25).exit_code == 0
    written = Path("out", song.stem + FORMATS[format].suffix_for(song)).read_bytes()
    assert len(written) > 100 or format in ("sections", "reaper", "osu", "stepmania")
    assert written == track(song, "-f", format, "--offset", 0.01, "--fps", 25).stdout_bytes


def test_every_hint_has_a_flag():
    assert {field.name for field in fields(Hints)} <= {option.name for option in command.params}


@pytest.mark.parametrize(
    ("flags", "hints"),
    [
        (["--bpm", 60], Hints(bpm=60)),
        (["--min-bpm", 200, "--max-bpm", 300], Hints(min_bpm=200, max_bpm=300)),
        (["--meter", 5, "--steady"], Hints(meter=5, steady=True)),
        (["--meter", 4, "--downbeat", "0:03.3"], Hints(meter=4, downbeats=[3.3])),
        (["--count-one", 2.7, "--count-one", 8.1], Hints(count_ones=[2.7, 8.1])),
    ],
)
def test_hints_apply_to_saved_activations_without_the_network(
    song, track, monkeypatch, flags, hints
):
    expected = musicality.track(song, hints=hints)
    assert expected != musicality.track(song)
    assert track(song, "-o", "out", "--save-activations").exit_code == 0
    monkeypatch.delattr("musicality.network.graph.Graph.forward")
    result = json.loads(track(f"out/{song.stem}.npz", "-f", "json", *flags).stdout)
    assert result["beats"] == pytest.approx(expected.beats, abs=1e-3)
    assert result["positions"] == expected.positions.tolist()
    assert result["counts"] == expected.counts.tolist()


def test_activations_alone_make_no_click_track(song, track):
    track(song, "-o", "out", "--save-activations")
    result = track(f"out/{song.stem}.npz", "--format", "click-wav")
    assert result.exit_code == 1
    assert "needs the song itself" in result.stderr


def test_a_terminal_shows_progress(songs, track, monkeypatch, no_processes):
    songs("a.wav", "b.wav")
    assert "0/2" not in track("music", "-o", "out").stderr
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: True)
    assert "0/2" in track("music", "-o", "out").stderr
    assert track("music", "-o", "out", "--quiet").stderr == ""


def test_meters(song, track):
    assert max(json.loads(track(song, "-f", "json", "--meters", "5, 7").stdout)["positions"]) > 4


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "music",
        "music/a.wav music/b.wav",
        "music/a.wav -f json -f csv",
        "music -o out -f csv -f sonic-visualiser",
        "music -o out --playlist check.txt",
        "music -o out --beat 1.5",
        "music/a.wav --save-activations",
        "music/a.wav --format mp4",
        "music/a.wav --bpm 0",
        "music/a.wav --bpm nan",
        "music/a.wav --min-bpm 200 --max-bpm 100",
        "music/a.wav --meters 1,4",
        "music/a.wav --meters 3/4",
        "music/a.wav --downbeat 1,5",
        "music -o out --jobs 0",
        "music -o music/a.wav",
        "music -o out --downbeat 1.5",
        "music -o out --summary s.xlsx",
        "music -o out --format csv --summary out/a.csv",
        "music -o out --collection c.xml",
    ],
)
def test_wrong_usage(songs, track, arguments):
    songs("a.wav", "b.wav")
    result = track(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert not Path("out").exists()


@pytest.mark.parametrize("to_folder", [[], ["-o", "out"]])
@pytest.mark.parametrize(
    ("name", "content"),
    [("gone.mp3", None), ("empty.mp3", ""), ("text.mp3", "la la"), ("text.npz", "la la")],
)
def test_bad_input_gets_one_line(songs, track, name, content, to_folder):
    if content is not None:
        Path(name).write_text(content)
    result = track(name, *to_folder)
    [line] = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (1, "")
    assert line.startswith(f"Error: {name}: ")
    assert {path.name for path in Path("out").rglob("*")} <= {".musicality", "lock"}


@pytest.mark.parametrize("arguments", ["music/a.wav", "music -o out"])
def test_a_bad_model_gets_one_line(songs, track, arguments):
    songs("a.wav", "b.wav")
    Path("model.onnx").write_text("no model")
    result = track(*arguments.split(), "--model", "model.onnx")
    [line] = result.stderr.splitlines()
    assert result.exit_code == 1
    assert "model.onnx: not a musicality model" in line


def test_a_folder_of_good_silent_broken_good(songs, track):
    music = songs("1 good.wav", "Deep/4 GOOD.WAV")
    with wave.open("music/2 silent.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(80_000))
    (music / "=3 broken.mp3").write_text("not audio")
    result = track(music, "-o", "out", "--jobs", 2, "--summary", "summary.csv")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.count("Error") == result.stderr.count("=3 broken.mp3") == 1
    beats = {path.as_posix(): path.read_text() for path in Path("out").rglob("*.beats")}
    good = track(music / "1 good.wav").stdout
    assert beats == {
        "out/1 good.beats": good,
        "out/2 silent.beats": "",
        "out/Deep/4 GOOD.beats": good,
    }
    first, silent, broken, _ = csv.DictReader(Path("summary.csv").read_text().splitlines())
    rhythm = musicality.track(music / "1 good.wav")
    assert float(first["tempo"]) == pytest.approx(rhythm.tempo, abs=1e-3)
    assert float(first["confidence"]) == pytest.approx(rhythm.confidence, abs=1e-3)
    assert (
        int(first["meter"]) == np.bincount(np.diff(np.flatnonzero(rhythm.positions == 1))).argmax()
    )
    assert (silent["status"], silent["tempo"], silent["beats"]) == ("tracked", "", "0")
    assert broken["status"] == "failed"
    assert "not an audio file" in broken["error"]


def test_serato_copies_keep_the_songs_names_and_stay_out_of_their_folder(
    songs, track, no_processes
):
    music = songs("a.wav", "set/b.wav")
    original = (music / "a.wav").read_bytes()
    assert track(music, "-o", "tagged", "-f", "serato").exit_code == 0
    assert all(b"Serato BeatGrid" in Path("tagged", n).read_bytes() for n in ("a.wav", "set/b.wav"))
    assert "2 up to date" in track(music, "-o", "tagged", "-f", "serato").stderr
    for path, output in ((music, music / "tagged"), (music / "a.wav", music)):
        result = track(path, "-o", output, "-f", "serato", "--overwrite")
        assert result.exit_code and "--in-place" in result.stderr
    assert (music / "a.wav").read_bytes() == original


def test_songs_tagged_in_place_are_not_tracked_again(songs, track, no_processes):
    music = songs("a.wav", "b.wav")
    command = (music, "-o", "beats", "-f", "beats", "-f", "serato", "--in-place")
    assert "2 tracked" in track(*command).stderr
    tagged = (music / "b.wav").read_bytes()
    assert b"Serato BeatGrid" in tagged and not list(Path("beats").glob("*.wav"))
    assert "2 up to date" in track(*command).stderr
    assert (music / "b.wav").read_bytes() == tagged
    assert track(music, "-o", "beats", "--in-place").exit_code == 2
