import json

import pytest

from musicality import Rhythm
from musicality.datasets import open_dataset, save_annotation

WALTZ = "".join(f"{1 + beat / 3:.6f}\t{beat % 3 + 1}\n" for beat in range(9))


def test_summary(make, data):
    folder = make(
        *("a.wav", "a.beats", "b.wav", "c.wav", "todo.wav"),
        **{"b.beats": WALTZ, "c.beats": "", "b.meta.json": '{"tags": ["vals"], "artist": "B"}'},
    )
    [figures] = json.loads(data("summary", folder, "--json").stdout)["datasets"]
    expected = {
        "tracks": 4,
        "annotated": 3,
        "no_beat": 1,
        "beats": 17,
        "hours": pytest.approx(20 / 3600, abs=1e-4),
        "tempo": {"min": 120, "median": 150, "max": 180},
        "tempi": {"120-139": 1, "180-199": 1},
        "meters": {"3": 1, "4": 1},
        "tags": {"vals": 1},
        "artists": 1,
    }
    assert {name: figures[name] for name in expected} == expected
    assert "3: 1, 4: 1" in data("summary", folder).stdout


def test_summary_goes_on_past_a_bad_file(make, data):
    result = data("summary", make("a.beats", **{"b.beats": "1.0\nwhat\n2.0\n"}), "--json")
    assert result.exit_code == 1
    assert "b.beats" in result.stderr
    assert json.loads(result.stdout)["datasets"][0]["beats"] == 8


@pytest.mark.parametrize("command", ["summary", "check", "split"])
def test_an_empty_folder_is_an_error(make, data, command):
    result = data(command, make())
    assert result.exit_code == 1
    assert "has no audio or annotations" in result.stderr


def test_merge_keeps_namesakes_people_counts_and_splits(make, data, tmp_path):
    one = make(
        *("tracks/a.wav", "annotations/a.beats", "annotations/ana/a.beats"),
        folder="one",
        **{"splits.json": '{"shares": {"train": 1, "test": 0}, "parts": {"test": ["a"]}}'},
    )
    counts = {"a.txt": "1.0\t8\n2.0\t1\n", "dataset.json": '{"column": "counts"}'}
    two, merged = make("a.wav", folder="two", **counts), tmp_path / "both"
    assert data("merge", one, two, "-o", merged).exit_code == 0
    first, second = open_dataset(merged).tracks
    assert (first.id, second.id, second.meta.tags) == ("one_a", "two_a", ("two",))
    assert first.audio.read_bytes() == (one / "tracks/a.wav").read_bytes()
    assert second.read() == Rhythm([1, 2], [4, 1], [8, 1])
    assert open_dataset(merged, person="ana").tracks[0].read() == first.read()
    assert open_dataset(merged, split="test").tracks == [first]
    assert open_dataset(merged, split="train").tracks == [second]


def test_merging_again_keeps_corrections(make, data, tmp_path):
    source, merged = make("a.wav", "a.beats"), tmp_path / "merged"
    data("merge", source, "-o", merged, "--link")
    save_annotation(merged, "set_a", Rhythm([3.0]), overwrite=True)
    make("b.beats", **{"bad.beats": "1.0\nwhat\n2.0\n"})
    assert data("merge", source, "-o", merged, "--link").exit_code == 1
    a, b = open_dataset(merged).tracks
    assert (a.read(), b.id) == (Rhythm([3.0]), "set_b")
    assert a.audio.readlink() == source / "a.wav"


def test_merge_refuses_before_it_writes(make, data, tmp_path):
    one, two = make("a.beats", folder="x/set"), make("a.beats", folder="y/set")
    assert "would both become" in data("merge", one, two, "-o", tmp_path / "out").stderr
    assert "must lie outside" in data("merge", one, "-o", one / "out").stderr
    assert not (tmp_path / "out").exists() and not (one / "out").exists()


@pytest.fixture
def ballroom(make):
    """Three tracks laid out as mirdata downloads them: whole, without audio, and absent."""
    pytest.importorskip("mirdata")
    tracks = {
        id: {
            "audio": [f"B_1.0/audio/Waltz/{id}.wav", ""],
            "beats": [f"B_1.0/annotations/beats/{id}.beats", ""],
            "tempo": [None, None],
        }
        for id in ("whole", "silent", "absent")
    }
    beats = {f"B_1.0/annotations/beats/{id}.beats": "0.5 3\n1.0 1\n" for id in ("whole", "silent")}
    index = {"index.json": json.dumps({"version": "1.0", "tracks": tracks})}
    return make("B_1.0/audio/Waltz/whole.wav", folder="home", **beats, **index)


def test_import_from_mirdata(ballroom, data, tmp_path):
    out = tmp_path / "out"
    result = data("import", "ballroom", ballroom, "-o", out, "--index", ballroom / "index.json")
    assert result.exit_code == 1
    assert "ballroom track absent" in result.stderr
    silent, whole = open_dataset(out).tracks
    assert (silent.audio, whole.audio) == (None, out / "tracks/whole.wav")
    assert silent.read() == whole.read() == Rhythm([0.5, 1.0], [3, 1])
    assert whole.meta.tags == ("waltz",)
    credit = json.loads((out / "dataset.json").read_text())["sources"]["ballroom"]
    assert "Gouyon" in credit["citation"] and "Creative Commons" in credit["license"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nonesuch"], "no dataset 'nonesuch'"),
        (["ballroom", "--version", "9"], "Invalid version"),
        (["ballroom", "--version", "sample"], "give --index"),
    ],
)
def test_import_errors(ballroom, data, tmp_path, arguments, cause):
    result = data("import", *arguments, ballroom, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert cause in result.stderr
