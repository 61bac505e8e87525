"""What release 6cce688 stored still opens, and what its docs or 565a80d's show still exists."""

import inspect
import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from musicality import Activations, Hints, MusicalityWarning, read_beats
from musicality.batch import track_library
from musicality.cli import main
from musicality.formats import write_rekordbox

RELEASE = Path(__file__).with_name("6cce688")
DOCUMENTED = [
    each
    for release in (RELEASE, RELEASE.with_name("565a80d"))
    for each in json.loads((release / "documented.json").read_bytes()).items()
]
# Each has its upgrade step in the changelog.
RENAMED = {("musicality live", "--meter"): "--meters"}


@pytest.fixture
def copy(tmp_path, monkeypatch):
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("path", "shown"), [each for each in DOCUMENTED if "." in each[0]])
def test_a_documented_name_takes_its_documented_arguments_in_order(path, shown):
    value = pkgutil.resolve_name(path)
    parameters = inspect.signature(value).parameters if shown else {}
    assert set(shown) <= set(parameters)
    positional = [name for name, p in parameters.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
    assert [name for name in positional if name in shown] == [n for n in shown if n in positional]


@pytest.mark.parametrize(("line", "shown"), [each for each in DOCUMENTED if "." not in each[0]])
def test_a_command_takes_its_documented_options(line, shown):
    command = main
    for name in line.split()[1:]:
        command = command.get_command(None, name)
    flags = {flag for each in command.params for flag in each.opts + each.secondary_opts}
    assert {RENAMED.get((line, flag), flag) for flag in shown} <= flags


def test_activations_decode_to_their_beats(tracker):
    activations, old = Activations.load(RELEASE / "song.npz"), read_beats(RELEASE / "song.json")
    assert activations.chroma is not None and len(old.beats) > 4
    assert tracker.decode(activations).beats == pytest.approx(old.beats, abs=0.03)


def test_sections_beside_a_beat_list():
    sections = read_beats(RELEASE / "parts.beats").sections
    expected = [(0.5, 4.5, "A"), (4.5, 8.5, "Refr\u00e3o 2")]
    assert [(each.start, each.end, each.label) for each in sections] == expected


def test_kept_hints_follow_their_song_to_another_folder(copy):
    [outcome] = track_library("song.mp3", "library")
    assert (outcome.status, outcome.meter) == ("tracked", 3)
    assert outcome.hints == Hints(meter=3, downbeats=[1.5])


def test_an_mp3s_rekordbox_grid_reads_at_the_times_that_were_written():
    written = read_beats(RELEASE / "uneven.json").beats
    assert read_beats(RELEASE / "copy.xml").beats[: len(written)] == pytest.approx(
        written, abs=2e-3
    )


def test_a_collections_digests_tell_our_grid_from_an_edited_one(copy):
    even, ours = read_beats("truth.json"), Path("copy.xml").read_text("utf-8")
    with pytest.warns(MusicalityWarning, match="its bars move"):
        assert write_rekordbox({"song.mp3": even}, "again.xml", collection="copy.xml") == {}
    assert read_beats("again.xml").beats[: len(even.beats)] == pytest.approx(even.beats, abs=2e-3)
    Path("edited.xml").write_text(ours.replace('Bpm="120.00"', 'Bpm="121.00"'), "utf-8")
    with pytest.warns(MusicalityWarning, match="has changed since the last run"):
        write_rekordbox({"song.mp3": even}, "kept.xml", collection="edited.xml")
    assert 'Bpm="121.00"' in Path("kept.xml").read_text("utf-8")


@pytest.mark.slow
def test_live_json_lines_keep_their_version_and_keys():
    command = [sys.executable, "-m", "musicality", "live", RELEASE / "song.mp3", "--json"]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    old, new = (
        json.loads(text.splitlines()[-1])
        for text in ((RELEASE / "live.jsonl").read_bytes(), output)
    )
    assert new["version"] == old["version"]
    assert {key: type(new.get(key)) for key in old} == {key: type(old[key]) for key in old}
    assert new["tempo"] == pytest.approx(old["tempo"], rel=0.02)
