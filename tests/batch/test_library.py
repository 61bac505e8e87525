import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from musicality import Hints, MusicalityError, MusicalityWarning, read_beats
from musicality.batch import track_library
from musicality.batch.inputs import assign_stems, find_inputs
from musicality.model_file import DEFAULT_MODEL, Model

pytestmark = pytest.mark.usefixtures("no_processes")


def statuses(paths="music", **options):
    return [outcome.status for outcome in track_library(paths, "out", **options)]


@pytest.mark.parametrize(
    ("files", "given", "stems"),
    [
        (["m/a.mp3", "m/x/a.mp3", "m/No. 5.FLAC"], ["m"], ["No. 5", "a", "x/a"]),
        (["m/a.mp3", "m/.b.mp3", "m/a.click.wav", "m/a.npz", "m/a.jpg"], ["m"], ["a"]),
        (["m/a.npz", "m/a.beats"], ["m"], ["a"]),
        (["m/a.mp3"], ["m", "m/a.mp3", "m/../m"], ["a"]),
        (["m/a.mp3", "m/A.wav"], ["m"], ["A.wav", "a.mp3"]),
        (["m/a.mp3", "n/a.mp3", "n/b.mp3"], ["m", "n"], ["m/a", "n/a", "b"]),
        (["m/a.mp3", "n/a.mp3"], ["m/a.mp3", "n/a.mp3"], ["m/a", "n/a"]),
        (["m/a.mp3", "m/a.mp3.wav", "m/a.wav"], ["m"], ["m/a.mp3", "a.mp3", "m/a.wav"]),
    ],
)
def test_output_names(songs, files, given, stems):
    songs(*files, folder=".")
    assert list(assign_stems(find_inputs(map(Path, given))[0], {}).values()) == stems


def test_inputs_with_alike_folders_too_are_both_kept(songs):
    given = [songs("a.wav", folder="x/cd"), songs("a.wav", folder="y/cd", bpm=100)]
    first, second = track_library(given, "out")
    assert read_beats(first.output) != read_beats(second.output)


def test_a_later_run_does_not_displace_another_songs_result(songs):
    track_library(songs("a.wav"), "out")
    before = Path("out/a.beats").read_text()
    [outcome] = track_library(songs("a.wav", folder="other", bpm=100), "out")
    assert "holds the result for" in outcome.error
    assert Path("out/a.beats").read_text() == before
    assert statuses("other", overwrite=True) == ["tracked"]


def test_a_folder_without_audio_and_a_missing_path_fail_alone(songs):
    Path("empty").mkdir()
    assert statuses(["empty", "gone", songs("a.wav")]) == ["failed", "failed", "tracked"]


def test_a_second_run_tracks_nothing_and_gives_the_same_summary(songs, monkeypatch):
    seen = []
    track_library(songs("a.wav", "b.wav"), "out", summary="first.json")
    monkeypatch.delattr("musicality.network.graph.Graph.forward")
    stamp = Path("out/a.beats").stat().st_mtime_ns
    track_library("music", "out", summary="second.json", progress=lambda *args: seen.append(args))
    first, second = (
        json.loads(Path(f"{n}.json").read_text())["files"] for n in ("first", "second")
    )
    assert second == [{**row, "status": "up-to-date"} for row in first]
    assert first[0]["tempo"] > 0
    assert [total for _, total in seen] == [2, 2]
    assert Path("out/a.beats").stat().st_mtime_ns == stamp


def test_touching_or_moving_the_audio_changes_nothing(songs):
    track_library(songs("a.wav"), "out")
    os.utime("music/a.wav", (0, 0))
    shutil.copy(DEFAULT_MODEL, "same.onnx")
    assert statuses(model="same.onnx") == ["up-to-date"]
    assert statuses(Path("music").rename("moved")) == ["up-to-date"]


def test_other_audio_of_the_same_size_and_date_is_tracked_again(songs):
    song = songs("a.wav") / "a.wav"
    track_library("music", "out")
    status = song.stat()
    song.write_bytes(song.read_bytes()[:-1000] + b"\1" * 1000)
    os.utime(song, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert statuses() == ["tracked"]


@pytest.mark.parametrize(
    "change",
    [
        {"hints": Hints(meter=3)},
        {"meters": [3]},
        {"export_options": {"offset": 0.02}},
        {"save_activations": True},
        {"model": "other.onnx"},
    ],
)
def test_other_settings_are_tracked_again(songs, change):
    track_library(songs("a.wav"), "out")
    Model().save_copy("other.onnx", {"beat_bonus": 1.4})
    assert statuses(**change) == ["tracked"]
    assert statuses(**change) == ["up-to-date"]


def test_a_deleted_result_is_made_again(songs):
    track_library(songs("a.wav", "b.wav"), "out")
    Path("out/b.beats").unlink()
    assert statuses() == ["up-to-date", "tracked"]


def test_a_persons_files_stay_until_told_otherwise(songs):
    track_library(songs("edited.wav", "ours.wav"), "out")
    songs("theirs.wav")
    personal = [Path("out/edited.beats"), Path("out/theirs.beats")]
    for path in personal:
        path.write_text("1.0\t1\n")
    assert statuses(hints=Hints(meter=3)) == ["kept", "tracked", "kept"]
    assert [path.read_text() for path in personal] == ["1.0\t1\n"] * 2
    assert statuses(hints=Hints(meter=3), overwrite=True) == ["tracked", "up-to-date", "tracked"]
    assert personal[0].read_text() == Path("out/ours.beats").read_text()


def test_an_edit_made_during_the_run_stays(songs):
    def edit(outcome, total):
        Path("out/b.beats").write_text("1.0\t1\n")

    assert statuses(songs("a.wav", "b.wav"), progress=edit) == ["tracked", "kept"]
    assert Path("out/b.beats").read_text() == "1.0\t1\n"


def test_a_stop_between_the_record_and_the_file_is_not_taken_for_an_edit(songs, monkeypatch):
    def stop(*args):
        raise KeyboardInterrupt

    track_library(songs("a.wav"), "out")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", stop)
        track_library("music", "out", hints=Hints(meter=5))
    assert statuses(hints=Hints(meter=5)) == ["tracked"]
    assert read_beats("out/a.beats").positions.max() == 5


def test_a_ledger_from_a_newer_release_is_refused(songs):
    track_library(songs("a.wav"), "out")
    Path("out/.musicality/ledger.jsonl").write_text('["", {"version": 2}]\n')
    with pytest.raises(MusicalityError, match="version 2, from a later release"):
        track_library("music", "out")


def test_saved_activations_of_a_library_decode_again(songs):
    track_library(songs("x/a.wav"), "out", save_activations=True)
    assert statuses("out", hints=Hints(meter=5)) == ["tracked"]
    assert read_beats("out/x/a.beats").positions.max() == 5


def test_click_tracks_beside_the_songs_are_not_taken_for_songs(songs):
    for status in ("tracked", "up-to-date"):
        [outcome] = track_library(songs("a.wav"), "music", format="click-wav")
        assert (outcome.status, outcome.output) == (status, Path("music/a.click.wav"))


def test_a_warning_belongs_to_its_file_and_is_shown_once(songs, track):
    from musicality.audio import decode_file, write_audio

    write_audio("whole.mp3", decode_file(songs("a.wav") / "a.wav"))
    Path("music/cut.mp3").write_bytes(Path("whole.mp3").read_bytes()[:150_000])
    whole, cut = track_library("music", "out")
    assert (whole.warning, cut.status) == (None, "tracked")
    assert "cut short" in cut.warning
    assert "Warning" not in track("music", "-o", "out", "--summary", "s.csv").stderr
    assert "cut short" in Path("s.csv").read_text()


def test_rekordbox_is_one_file_that_grows_with_the_library(songs):
    track_library(songs("a.wav"), "out", format="rekordbox")
    songs("x/b & c.wav", bpm=100)
    Path("music/broken.mp3").write_text("not audio")
    a, broken, b = track_library("music", "out", format="rekordbox")
    assert [a.status, broken.status, b.status] == ["up-to-date", "failed", "tracked"]
    assert list(Path("out").glob("[!.]*")) == [a.output] == [b.output]
    for outcome, title in ((a, "a"), (b, "b & c")):
        assert read_beats(a.output, track=title).tempo == pytest.approx(outcome.tempo, abs=0.5)
    a.output.write_text(a.output.read_text().replace("b &amp; c", "mine"))
    with pytest.warns(MusicalityWarning, match="left as it is"):
        track_library("music", "out", format=["rekordbox", "json"])
    assert "mine" in a.output.read_text() and Path("out/a.json").exists()


def test_rekordbox_copies_a_collection(songs):
    location = (songs("a.wav") / "a.wav").absolute().as_uri().replace("///", "//localhost/")
    Path("mine.xml").write_text(
        '<DJ_PLAYLISTS><PRODUCT Name="rekordbox"/><COLLECTION Entries="1">'
        f'<TRACK TrackID="7" Location="{location}"><POSITION_MARK Name="drop"/></TRACK>'
        "</COLLECTION></DJ_PLAYLISTS>"
    )
    for _ in range(2):
        [outcome] = track_library("music", "out", format="rekordbox", collection="mine.xml")
        [track] = ElementTree.parse(outcome.output).find("COLLECTION")
        assert {child.tag for child in track} == {"TEMPO", "POSITION_MARK"}
    with pytest.raises(MusicalityError, match="the collection itself"):
        track_library("music", "out", format="rekordbox", collection=outcome.output, overwrite=True)


def test_a_bad_collection_is_refused_before_any_tracking(songs):
    Path("mine.xml").write_text("<html/>")
    seen = []
    with pytest.raises(MusicalityError, match="not Rekordbox XML"):
        options = {"collection": "mine.xml", "progress": lambda *args: seen.append(args)}
        track_library(songs("a.wav"), "out", format="rekordbox", **options)
    assert not seen
