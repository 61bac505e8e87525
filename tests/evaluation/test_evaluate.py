"""From files to results, through the command and from Python."""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from musicality import MusicalityError, Rhythm
from musicality.evaluation import evaluate


@pytest.fixture
def scored(command):
    """The JSON of a run that must end with this exit status, and what went to stderr."""

    def run(*args, status=0):
        result = command(*args, "--json")
        assert result.exit_code == status, result.stderr
        return json.loads(result.stdout), result.stderr

    return run


@pytest.fixture
def songs(save, steady):
    """References a to d, and two trackers: `good` is right, `swapped` is half a bar off."""
    for name in "abcd":
        save(f"ref/{name}.beats", steady())
        save(f"good/{name}.beats", steady())
        save(f"swapped/{name}.txt", steady(first=3))


def test_the_command_prints_what_python_returns(songs, scored):
    results, stderr = scored("ref", "good", "swapped")
    assert results == evaluate("ref", ["good", "swapped"]).to_dict()
    assert (results["version"], stderr) == (1, "")
    good, swapped = results["systems"]["good"], results["systems"]["swapped"]
    assert [good["mean"][key] for key in ("beat_f", "cmlt", "amlt", "position_acc")] == [1] * 4
    assert (list(good["tracks"]), good["right"]) == (list("abcd"), 4)
    assert swapped["tracks"]["a"]["modal_offset"] == 2
    assert swapped["position_offsets"] == {"4": [0, 0, 4 * 54, 0]}


def test_the_summary_in_words(songs, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")  # A narrow terminal has no room for the intervals.
    text = command("ref", "good", "swapped").stdout
    assert "good - swapped" in text
    assert "+1.000 [+1.000, +1.000] ?" in text
    assert "a  Wrong bar phase held throughout: half a bar off" in text


def test_two_files_pair_whatever_their_names(save, steady, scored):
    save("truth.beats", steady())
    save("x/guess.beats", steady())
    save("y/guess.beats", steady(start=0.5))
    systems = scored("truth.beats", "x/guess.beats", "y/guess.beats")[0]["systems"]
    assert {name: each["tracks"]["truth"]["beat_f"] for name, each in systems.items()} == {
        "x/guess.beats": 1,
        "y/guess.beats": 0,
    }


@pytest.mark.parametrize(
    "name", ["Café.beats.txt", "Café.mp3.beats", "CAFÉ.TXT", "Cafe\u0301.csv", "run 1/Café.beats"]
)
def test_names_as_trackers_write_them(save, steady, name):
    save("ref/Café.beats", steady())
    save(f"est/{name}", steady())
    assert evaluate("ref", "est").systems["est"]["tracks"]["Café"]["beat_f"] == 1


@pytest.mark.parametrize(
    ("annotation", "estimate"),
    [
        ("set/annotations/song.beats", "song"),
        ("set/song.beats", "song"),
        ("set/annotations/beats/set_song.beats", "song"),
        ("set/annotations/beats/set_song.beats", "set_song"),
    ],
)
def test_every_dataset_layout(save, steady, annotation, estimate):
    save(annotation, steady())
    save(f"est/{estimate}.beats", steady())
    assert evaluate("set", "est").systems["est"]["tracks"]["song"]["beat_f"] == 1


def test_estimates_kept_inside_the_reference_folder_are_not_references(save, steady):
    save("songs/a.beats", steady())
    save("songs/out/a.beats", steady(first=3))
    result = evaluate("songs", "songs/out")
    assert (list(result.tracks), result.notes) == (["a"], [])
    assert result.systems["out"]["mean"]["position_acc"] == 0


@pytest.mark.parametrize("reference", ["set", "set/annotations", "set/annotations/a.beats"])
def test_a_second_annotator_as_the_estimate(save, steady, reference):
    save("set/tracks/a.wav", "")
    save("set/annotations/a.beats", steady())
    save("set/annotations/ana/a.beats", steady(first=3))
    save("set/annotations/bo/a.beats", steady())
    result = evaluate(reference, "set/annotations/ana")
    assert (list(result.tracks), result.notes) == (["a"], [])
    assert result.systems["ana"]["tracks"]["a"]["modal_offset"] == 2


def test_missing_and_unpaired_estimates_are_named(songs, scored):
    Path("good/a.beats").rename("good/stranger.beats")
    results, stderr = scored("ref", "good")
    good = results["systems"]["good"]
    assert good["mean"]["beat_f"] == good["mean"]["position_acc"] == 0.75
    assert (good["missing"], good["unpaired"]) == (["a"], [str(Path("good/stranger.beats"))])
    assert good["error_budget"][0]["kind"] == "no_estimate"
    assert "scored 0: a" in stderr
    assert "stranger.beats" in stderr


@pytest.mark.parametrize(
    "twin", ["good/a.txt", "good/old/a.beats", "good/a.beats.txt", "ref/a.txt"]
)
def test_two_files_with_one_name_are_an_error(songs, save, steady, scored, twin):
    save(twin, steady())
    results, stderr = scored("ref", "good", status=1)
    assert twin in stderr
    assert f"{twin.split('/')[0]}/a.beats" in stderr
    assert results["systems"]["good"]["tracks"]["b"]["beat_f"] == 1


def test_references_with_one_stem_are_told_apart_by_folder_or_refused(save, steady, scored):
    for album, bpm in ("one", 100), ("two", 133):
        save(f"ref/{album}/01.beats", steady(bpm))
        save(f"nested/{album}/01.beats", steady(bpm))
    save("flat/01.beats", steady(100))
    results, stderr = scored("ref", "nested", "flat", status=1)
    nested = results["systems"]["nested"]
    assert (list(nested["tracks"]), nested["mean"]["beat_f"]) == (["one/01", "two/01"], 1)
    assert list(nested["breakdown"]["dataset"]) == ["one", "two"]
    assert "ref/one/01.beats and ref/two/01.beats" in stderr


def test_an_unreadable_file_is_named_and_the_rest_are_scored(songs, save, scored):
    save("ref/a.beats", "5.0\t1\n5.5\t2\nsix\t3\n6.5\t4\n")
    save("good/b.beats", "5.0\t1\nnan\t2\n")
    results, stderr = scored("ref", "good", status=1)
    assert "a.beats: line 3" in stderr
    assert "b.beats: line 2" in stderr
    tracks = results["systems"]["good"]["tracks"]
    assert {name: track["beat_f"] for name, track in tracks.items()} == {"b": 0, "c": 1, "d": 1}


def test_every_reference_unreadable(save, steady, command, scored):
    save("ref.beats", "5.0\nsix\n7.0\n")
    save("est.beats", steady())
    assert scored("ref.beats", "est.beats", status=1)[0]["systems"]["est"]["tracks"] == {}
    result = command("ref.beats", "est.beats")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)


def test_times_too_dense_to_be_beats_are_refused(songs, save):
    save("good/a.beats", Rhythm(6 + np.arange(500) / 1000))
    assert "more than 120 beats in the second after 6 s" in evaluate("ref", "good").errors[0]


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["nowhere", "good"], 1, "nowhere: no such file"),
        (["ref", "nowhere"], 1, "nowhere: no such file"),
        (["empty", "good"], 1, "empty: has no annotations"),
        (["ref", "empty"], 1, "empty: no beat file here"),
        (["ref", "fake.onnx"], 1, "fake.onnx"),
        (["ref", "good", "--split", "test"], 1, "has no splits"),
        (["ref", "good", "--report", "fake.onnx/out.html"], 1, "write: Not a directory"),
        (["ref"], 2, "ESTIMATE"),
        (["ref", "good", "--tag-pattern", "("], 2, "not a regular expression"),
        (["ref", "good", "--json", "--csv", "-"], 2, "Only one"),
        (["ref", "good", "--csv", "swapped/a.txt"], 2, "would overwrite"),
    ],
)
def test_bad_input_gets_a_message(songs, save, command, args, status, words):
    Path("empty").mkdir()
    save("fake.onnx", "not a model")
    result = command(*args)
    assert result.exit_code == status
    assert words in result.stderr


def test_a_short_clip_says_that_trimming_left_nothing(save, steady, command, scored):
    save("clip.beats", steady(beats=8))
    results, stderr = scored("clip.beats", "clip.beats")
    assert results["systems"]["clip"]["mean"]["beat_f"] is None
    assert "left nothing" in stderr
    assert "left nothing" in command("clip.beats", "clip.beats").stdout
    assert scored("clip.beats", "clip.beats", "--no-trim")[0]["systems"]["clip"]["right"] == 1


def test_what_does_not_apply_is_left_out_of_the_mean(songs, save, steady, command):
    save("ref/a.beats", "")
    save("ref/b.beats", Rhythm(steady().beats))
    good = evaluate("ref", "good").systems["good"]
    assert (good["n"]["beat_f"], good["n"]["position_acc"]) == (3, 2)
    assert good["mean"]["beat_f"] == good["mean"]["position_acc"] == 1
    assert good["tracks"]["a"]["verdict"] == "Not scored: the annotation has no beats."
    assert "n=2" in command("ref", "good").stdout


def test_a_tracker_without_bars_has_no_bar_scores_but_one_that_drops_them_loses(
    songs, save, steady
):
    for name in "abc":
        save(f"plain/{name}.beats", Rhythm(steady().beats))
    save("good/a.beats", Rhythm(steady().beats))
    systems = evaluate("ref", ["plain", "good"]).systems
    assert (
        systems["plain"]["mean"]["position_acc"] is systems["plain"]["mean"]["downbeat_f"] is None
    )
    assert systems["good"]["mean"]["position_acc"] == 0.75


def test_counts_from_side_files_and_from_the_position_column(save, steady, scored):
    save("dance/a.beats", steady(meter=8))
    save("est/a.beats", steady())
    save("est/a.counts", steady(meter=8, first=5))
    as_written = scored("dance", "est")[0]["systems"]["est"]["tracks"]["a"]
    assert as_written["count_acc"] is None
    assert "--column counts" in as_written["verdict"]

    options = "--column", "counts", "--options-for", "reference"
    mean = scored("dance", "est", *options)[0]["systems"]["est"]["mean"]
    assert (mean["position_acc"], mean["count_acc"], mean["count_half_cycle_rate"]) == (1, 0, 1)
    save("dance/dataset.json", '{"version": 1, "column": "counts"}')
    assert scored("dance", "est")[0]["systems"]["est"]["mean"] == mean


def test_bar_positions_read_as_counts_are_not_scored_as_counts(save, steady, scored):
    save("dance.beats", steady(meter=8))
    save("est.beats", steady())
    mean = scored("dance.beats", "est.beats", "--column", "counts")[0]["systems"]["est"]["mean"]
    assert (mean["position_acc"], mean["count_acc"]) == (1, None)


def test_reading_options_for_the_estimates_alone(songs, save, steady, scored):
    save("ms/a.txt", "".join(f"{round(1000 * time)}\n" for time in steady().beats))
    results, _ = scored("ref/a.beats", "ms", "--time-rate", 1000, "--options-for", "estimates")
    assert results["systems"]["ms"]["mean"]["beat_f"] == 1


def test_a_split_and_unchecked_annotations_are_left_out(songs, save, scored):
    from musicality.datasets.splits import Splits, write_splits

    parts = {"train": ["a"], "test": ["b", "c", "d"]}
    write_splits(Path("ref"), Splits(shares={"train": 0.5, "test": 0.5}, parts=parts))
    save("ref/d.meta.json", '{"version": 1, "state": "suggested"}')
    results, stderr = scored("ref", "good", "--split", "test")
    assert list(results["tracks"]) == ["b", "c"]
    assert stderr == "Warning: left out, as not checked: d\n"


def test_breakdowns(save, steady, scored):
    tracks = {"blues_1": steady(70), "blues_2": steady(120), "waltz_1": steady(180, meter=3)}
    for name, rhythm in tracks.items():
        save(f"ref/{name}.beats", rhythm)
        save(f"est/{name}.beats", Rhythm() if name == "blues_1" else rhythm)
    save("ref/waltz_1.meta.json", '{"version": 1, "tags": ["live"]}')
    breakdown = scored("ref", "est", "--tag-pattern", "^[a-z]+")[0]["systems"]["est"]["breakdown"]
    assert {
        way: {name: group["mean"]["beat_f"] for name, group in groups.items()}
        for way, groups in breakdown.items()
    } == {
        "dataset": {"ref": 2 / 3},
        "tag": {"blues": 0.5, "live": 1, "waltz": 1},
        "tempo": {"under 80": 0, "110-139": 1, "180 and over": 1},
        "meter": {"3": 1, "4": 0.5},
    }


def test_the_budget_is_ranked_and_adds_up_to_the_lost_score(songs, save, steady):
    save("swapped/d.txt", steady(240, beats=128))
    system = evaluate("ref", {"mine": "swapped"}).systems["mine"]
    budget = system["error_budget"]
    assert [(row["kind"], row["tracks"]) for row in budget[:2]] == [
        ("half_bar", 3),
        ("double_tempo", 1),
    ]
    for metric in "beat_f", "downbeat_f", "position_acc":
        assert sum(row["cost"][metric] for row in budget) + system["mean"][metric] == pytest.approx(
            1
        )


def test_names_and_tags_stay_text_in_csv(save, steady, command):
    save("ref/=1+1.beats", steady())
    save("ref/=1+1.meta.json", '{"version": 1, "tags": ["@sum(1)", "a,b"]}')
    save("+est/=1+1.beats", steady())
    assert command("ref", "+est", "--csv", "out.csv").exit_code == 0
    (row,) = csv.DictReader(Path("out.csv").read_text(encoding="utf-8").splitlines())
    assert (row["system"], row["track"], row["tags"]) == ("'+est", "'=1+1", "'@sum(1)|a,b")
    assert (row["beat_f"], row["count_acc"], row["verdict"]) == ("1.0", "", "Right.")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_printable_or_not_utf8(save, steady, command):
    save(os.fsdecode(b"ref/caf\xe9\x1b[2J.beats"), steady())
    result = command("ref", "ref", "--csv", "out.csv", "--report", "out.html")
    assert result.exit_code == 0
    assert r"caf\udce9\x1b[2J" in result.stdout


def test_from_python_a_bad_option_is_one_error(songs):
    with pytest.raises(MusicalityError, match="column"):
        evaluate("ref", "good", estimate_options={"column": "third"})
