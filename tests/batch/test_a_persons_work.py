"""A person's work outlives every run, here and in a copy elsewhere."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import av
import mutagen
import pytest
from click.testing import CliRunner
from formats.dj.grids import set_grid
from formats.dj.test_serato import GRID, markers, tag
from formats.encoding import encode, packets
from formats.rhythms import in_four
from mutagen import id3

from musicality import ProtectedFileError, Rhythm, read_beats
from musicality.batch import track_library
from musicality.cli import main
from musicality.datasets import Meta, open_dataset, save_annotation
from musicality.formats import write_beats

pytestmark = pytest.mark.usefixtures("no_processes")

EDITED = "".join(f"{1 + beat}.000\t{beat % 4 + 1}\n" for beat in range(8))


def run(line, status=0):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "--overwrite" not in result.stderr
    return result.stderr


def tempo(path, **options):
    return round(read_beats(path, **options).tempo)


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def library(songs):
    """`a` is at 120 BPM, and `b` at 100."""
    songs("a.wav")
    songs("b.wav", bpm=100)


@pytest.fixture
def go_elsewhere(tmp_path_factory, monkeypatch):
    """Carries on in a copy of the current folder, with new dates, as another user."""

    def go(ignored=()):
        home = tmp_path_factory.mktemp("home")
        ignore = shutil.ignore_patterns(*ignored)
        monkeypatch.chdir(
            shutil.copytree(".", home / "copy", copy_function=shutil.copy, ignore=ignore)
        )
        for name in "HOME", "XDG_STATE_HOME", "MUSICALITY_STATE":
            monkeypatch.setenv(name, str(home))
        return home

    return go


def collection(grids, locked=()):
    """A DJ's export of the library, with a tempo and a first beat for each song."""
    tracks = "".join(
        f'<TRACK TrackID="{name}" Location="file://localhost/elsewhere/{name}.wav">'
        f'<TEMPO Inizio="{start}" Bpm="{bpm}" Metro="4/4" Battito="1"/></TRACK>'
        for name, (bpm, start) in grids.items()
    )
    keys = "".join(f'<TRACK Key="{name}"/>' for name in locked)
    Path("c.xml").write_text(
        f'<DJ_PLAYLISTS><COLLECTION>{tracks}</COLLECTION><PLAYLISTS><NODE Name="Locked">{keys}'
        "</NODE></PLAYLISTS></DJ_PLAYLISTS>"
    )


def test_a_run_resumes_elsewhere_and_keeps_nothing_in_the_home_folder(library, go_elsewhere):
    line = "track music -o beats -f beats -f midi --summary s.csv --playlist p.m3u8"
    run(line)
    Path("beats/a.beats").write_text(EDITED)
    run(line)
    home = go_elsewhere()
    said = run(line)
    assert said.endswith("beats: 1 kept, 1 up to date.\n") and said.count("Warning") == 1
    assert Path("beats/a.beats").read_text() == EDITED and os.listdir(home) == ["copy"]


def test_a_summary_that_says_it_is_ours_is_replaced_where_no_ledger_came_along(
    library, go_elsewhere
):
    line = "track music -o beats --summary s.csv --playlist p.m3u8"
    run(line)
    Path("s.csv").write_text(notes := Path("s.csv").read_text() + "my notes\n")
    shutil.rmtree(".musicality")
    assert "s.csv: replaced" in run(line) and "up-to-date" in Path("s.csv").read_text()
    run("restore s.csv")
    assert Path("s.csv").read_text() == notes


def test_a_file_in_the_way_costs_only_that_file(library):
    Path("beats").mkdir()
    mine = [
        Path(name)
        for name in ("s.csv", "beats/a.mid", "beats/b.counts", "beats/rekordbox.xml", "r.html")
    ]
    for path in mine:
        path.write_text("mine")
    for _ in range(2):
        said = run("track music -o beats -f beats -f midi -f rekordbox --summary s.csv")
        assert said.count("left as it is") == 4
    assert "r.html" in run(
        "evaluate beats/a.beats beats/a.beats --report r.html --csv scores.csv", status=1
    )
    assert {path.read_text() for path in mine} == {"mine"}
    assert all(map(os.path.exists, ["beats/a.beats", "beats/b.mid", "scores.csv"]))


@pytest.mark.parametrize("lost", [(), [".musicality"]], ids=["whole", "without the ledgers"])
def test_a_lock_holds_elsewhere_and_gives_way_only_by_name(library, go_elsewhere, lost):
    line = "convert beats new.xml --audio music --collection c.xml"
    run("track music -o beats")
    collection({"a": (99, 0.1), "b": (99, 0.1)}, locked=["a"])
    run(line)
    go_elsewhere(lost)
    Path("beats/b.beats").write_text(EDITED)
    for options in "", " --overwrite --replace-grids":
        assert "a.wav: kept its grid" in run(line + options)
        assert [tempo("new.xml", track=name, duration=9) for name in "ab"] == [99, 60]
    assert "a.wav: replaced its grid" in run(line + " --replace-locked")
    assert tempo("new.xml", track="a", duration=9) == 120
    shutil.copy("new.xml", "c.xml")
    run("restore new.xml")
    assert tempo("new.xml", track="a", duration=9) == 99


def test_overwrite_names_each_edit_and_one_command_brings_them_back(library):
    line = "track music -o beats -f beats -f json"
    run(line)
    edits = {Path("beats/a.beats"): EDITED, Path("beats/b.sections"): "0.5\t4.5\tmy verse\n"}
    for path, text in edits.items():
        path.write_text(text)
    said = run(line + " --overwrite")
    assert all(f"{path}: replaced" in said for path in edits) and said.count("replaced") == 2
    assert tempo("beats/a.beats") == tempo("beats/a.json") == 120
    run("restore beats")
    assert {path: path.read_text() for path in edits} == edits
    run(line)
    assert tempo("beats/a.json") == 60
    assert read_beats("beats/b.json").sections[0].label == "my verse"


def test_restoring_costs_no_newer_work(library):
    run("track music -o beats")
    (path := Path("beats/a.beats")).write_text(EDITED)
    run("track music -o beats --overwrite")
    path.write_text(newer := EDITED + "9.000\t1\n")
    assert "newer work" in run("restore beats") and path.read_text() == newer
    for expected in EDITED, newer, EDITED:
        run("restore beats/a.beats")
        assert path.read_text() == expected


@pytest.mark.parametrize("earlier", ["", "-f json"])
def test_an_edit_reaches_every_export_though_the_hidden_folder_is_lost(library, earlier):
    run(f"track music -o beats -f beats {earlier}")
    Path("beats/a.beats").write_text(EDITED)
    shutil.rmtree("beats/.musicality")
    run("track music -o beats -f json -f rekordbox")
    assert tempo("beats/a.json") == tempo("beats/rekordbox.xml", track="a") == 60
    assert read_beats("beats/b.json").confidence is not None
    run("track music -o beats --bpm 200")
    assert (tempo("beats/a.beats"), tempo("beats/b.beats")) == (60, 200)


def test_a_folders_range_and_meters_hold_when_one_song_gets_a_hint(songs):
    songs("x/a.wav", "x/b.wav", bpm=100)
    run("track music -o beats --min-bpm 150 --max-bpm 300 --meters 8")
    before = read_beats("beats/x/a.beats")
    run(f"track music/x/a.wav -o beats --downbeat {before.beats[before.positions == 3][0]}")
    after = read_beats("beats/x/a.beats")
    assert (round(after.tempo), after.meter) == (200, 8)
    assert after.beats == pytest.approx(before.beats, abs=0.02)
    assert after.positions[before.positions == 3][0] == 1 and not Path("beats/a.beats").exists()

    songs("y/new.wav", bpm=100)
    songs("other.wav", folder="elsewhere", bpm=100)
    said = run("track music -o beats")
    assert "2 up to date, 1 tracked" in said and "--max-bpm 300 --meters 8 --min-bpm 150" in said
    run("track elsewhere -o beats")
    assert (tempo("beats/y/new.beats"), tempo("beats/other.beats")) == (200, 100)
    assert "forgot --downbeat" in run("track music -o beats --forget-hints")
    assert tempo("beats/x/a.beats") == tempo("beats/y/new.beats") == 100


def bpm_tag(song, value=None):
    file = mutagen.File(song)
    key = {".flac": "bpm", ".m4a": "tmpo"}.get(song.suffix, "TBPM")
    if value is not None:
        if file.tags is None:
            file.add_tags()
        file[key] = id3.TBPM(encoding=1, text=value) if key == "TBPM" else [value]
        file.save()
    return file[key][0] if key in file else None


@pytest.mark.parametrize("has_grid", [False, True])
@pytest.mark.parametrize(
    ("suffix", "bpm"),
    [(".mp3", "127.53"), (".wav", "63"), (".flac", "127.530"), (".m4a", 64), (".mp3", None)],
)
def test_a_bpm_tag_goes_only_on_request_and_comes_back_as_it_was(songs, suffix, bpm, has_grid):
    song = encode(Path(f"music/a{suffix}"))
    write_beats(in_four([0.5] * 15), "a.beats")
    if has_grid:
        set_grid(song, 0.125, bpm="")
    bpm_tag(song, bpm)
    run("convert a.beats music -f serato --in-place")
    assert bpm is None or bpm_tag(song) == bpm
    said = run("convert a.beats music -f serato --in-place --replace-grids")
    assert str(bpm_tag(song)) == "120" and ("replaced its BPM tag" in said) == bool(bpm)
    run("restore music")
    assert bpm_tag(song) == bpm or not (bpm or has_grid)
    assert markers(tag(song, GRID))[0][1] == (99 if has_grid else 120)


@pytest.mark.parametrize(
    "command", ["convert beats new.xml", "track music -o beats -f beats -f rekordbox"]
)
def test_a_run_lists_the_tracks_whose_tempo_or_phase_it_changes(songs, command):
    songs("half.wav", "late.wav", "right.wav")
    run("track music -o beats")
    one = read_beats("beats/right.beats").downbeats[0]
    collection({"half": (60, one), "late": (120, one + 0.5), "right": (120, one + 2.01)})
    said = run(f"{command} --collection c.xml" + " --audio music" * command.startswith("convert"))
    assert "half.wav: its tempo changes from 60.00 to 120.0" in said
    assert "late.wav: its bars move by -" in said and "right.wav" not in said


TAGGER = """
import os, signal, sys
from musicality.cli import main

calls = 0
WATCHED = "tag_in_place copy_spliced _write_through copyfileobj _fill _sync read".split()

def watch(frame, event, function):
    global calls
    is_watched = event == "c_return" and frame.f_code.co_name in WATCHED
    if is_watched and function.__name__ in sys.argv[3].split():
        calls += 1
        if calls == int(sys.argv[2]):
            os.kill(os.getpid(), getattr(signal, sys.argv[1]))

import shutil, musicality.formats.dj.serato
shutil.COPY_BUFSIZE = 1 << 15
signal.signal(signal.SIGTERM, signal.SIG_DFL)
sys.setprofile(watch)
main("convert a.beats music -f serato --in-place".split())
"""


def stopped_taggings(song, stop, calls):
    """Tags the song again and again, with a signal after ever more of these system calls."""
    write_beats(in_four([0.5] * 15), "a.beats")
    original, number = song.read_bytes(), 0
    while True:
        song.write_bytes(original)
        command = [sys.executable, "-c", TAGGER, stop, str(number := number + 1), calls]
        if not subprocess.run(command).returncode:
            assert number > 3
            return
        yield


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    "line", ["track music -o out", "restore music", "convert a.beats a.xml --audio music"]
)
def test_the_next_run_mends_a_linked_song_after_a_kill(songs, line):
    song = encode(Path("music/a.flac"), rate=96_000)
    Path("link.flac").hardlink_to(song)
    sound, damaged = packets(song), 0
    for _ in stopped_taggings(song, "SIGKILL", "write fsync"):
        try:
            is_whole = packets(song) == sound
        except Exception:
            is_whole = False
        said = run(line)
        damaged += not is_whole
        assert is_whole or "a.flac: was being tagged when a run was killed" in said
        assert packets(Path("link.flac")) == sound and os.listdir("music") == ["a.flac"]
    assert damaged


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_song_that_was_replaced_after_a_kill_is_not_mended_away(songs):
    song = songs("a.wav") / "a.wav"
    songs("a.wav", folder="music/.musicality-tagging", bpm=100)
    os.utime(song, (time.time() + 9999,) * 2)
    before = files("music")
    assert "music/.musicality-tagging/a.wav" in run("track music -o out")
    assert files("music") == before


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_sigterm_at_any_moment_of_tagging_a_wav_leaves_no_copy(songs):
    sound = packets(song := encode(Path("music/a.wav")))
    for _ in stopped_taggings(song, "SIGTERM", "read write fsync replace"):
        assert packets(song) == sound and os.listdir("music") == ["a.wav"]


def test_ffmpeg_calls_no_python_code_to_check_a_tagged_copy(songs, monkeypatch):
    """A signal that lands in such a call ends the process on the spot, with its scratch files."""
    opened, real = [], av.open
    song = encode(Path("music/a.wav"))
    monkeypatch.setattr(
        av, "open", lambda file, *a, **k: opened.append(file) or real(file, *a, **k)
    )
    write_beats(in_four([0.5] * 15), "copy.wav", format="serato", audio=song)
    assert {type(file) for file in opened} == {str}


def test_a_checked_annotation_is_not_saved_over(songs):
    theirs, other = in_four([0.5] * 7), in_four([0.4] * 7)
    save_annotation("set", "a", theirs, Meta(state="suggested"))
    path = save_annotation("set", "a", theirs, Meta(annotator="Ana"))
    before = files("set")
    for meta in None, Meta(state="suggested"):
        with pytest.raises(ProtectedFileError, match="a person has checked it"):
            save_annotation("set", "a", other, meta)
    with pytest.raises(ProtectedFileError):
        write_beats(other, path)
    assert files("set") == before
    with pytest.warns(match="replaced"):
        save_annotation("set", "a", other, Meta(state="suggested"), overwrite=True)
    run("restore set")
    [track] = open_dataset("set").tracks
    assert (track.read(), track.meta) == (theirs, Meta(annotator="Ana"))


@pytest.mark.parametrize("name", ["mine.beats", "mine.json"])
def test_taps_stay_a_persons_through_convert(library, name):
    Path("taps.txt").write_text("1.0\n2.0\n3.0\n")
    run("track music -o beats")
    run(f"convert taps.txt {name}")
    os.remove("taps.txt")
    assert f"{name}: replaced" in run(f"convert beats/a.beats {name}")
    assert run(f"convert beats/b.beats {name}") == ""
    run(f"restore {name}")
    assert read_beats(name) == Rhythm([1.0, 2.0, 3.0])


def test_results_follow_songs_that_swap_names(library):
    line = "track music -o beats -f beats -f json"
    run(line)
    run("track music/b.wav -o beats --meter 3")
    Path("beats/a.beats").write_text(EDITED)
    for old, new in ("a", "c"), ("b", "a"), ("c", "b"):
        os.rename(f"music/{old}.wav", f"music/{new}.wav")
    assert run("convert beats all.xml --audio music", status=1).count("for other audio") == 2
    run(line)
    assert Path("beats/b.beats").read_text() == EDITED and tempo("beats/b.json") == 60
    assert (tempo("beats/a.beats"), read_beats("beats/a.json").meter) == (100, 3)


def test_an_unedited_result_follows_its_song_and_an_orphan_is_named(library):
    run("track music -o beats -f beats -f json")
    os.renames("music/a.wav", "music/x/new.wav")
    os.remove("music/b.wav")
    said = run("track music -o beats")
    assert "1 up to date" in said and "beats/b.beats: matches none of these songs" in said
    assert sorted(map(str, Path("beats").rglob("*.json"))) == ["beats/b.json", "beats/x/new.json"]


def test_a_result_that_was_renamed_along_with_its_song_stays_its_correction(library):
    run("track music -o beats -f beats -f json")
    Path("beats/a.beats").write_text(EDITED)
    os.rename("music/a.wav", "music/c.wav")
    os.rename("beats/a.beats", "beats/c.beats")
    run("track music -o beats -f json")
    assert tempo("beats/c.json") == 60 and not list(Path("beats").glob("a.*"))


def test_a_rerun_reads_no_song_and_writes_nothing(library, monkeypatch):
    options = {"format": ["beats", "midi", "rekordbox", "serato"], "in_place": True}
    for _ in range(2):
        track_library("music", "beats", summary="s.json", **options)
    before = {path: (path.stat().st_mtime_ns, content) for path, content in files().items()}
    monkeypatch.delattr("av.open")
    outcomes = track_library("music", "beats", summary="s.json", **options)
    after = {path: (path.stat().st_mtime_ns, content) for path, content in files().items()}
    assert {path.name for path in after if after[path] != before.get(path)} <= {"lock"}
    assert [each.status for each in outcomes] == ["up-to-date"] * 2
    ledger = Path("beats/.musicality/ledger.jsonl").read_text().splitlines()
    assert len({json.loads(line)[0] for line in ledger}) == len(ledger)
    assert sum(map(len, files("beats/.musicality").values())) < 2 * 2500
