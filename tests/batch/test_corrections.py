"""What a run keeps of a person's corrections, and how it reports what is left to check.

The network and the decoder are stood in for, since these tests are about files.
"""

import csv
import errno
import json
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from musicality import Activations, Hints, MusicalityError, Rhythm, Section, Tracker, read_beats
from musicality.batch import track_library
from musicality.cli import main
from musicality.files import digest_of
from musicality.ledger import Ledger
from musicality.rhythm import Doubt

BEAT = np.arange(16)


@pytest.fixture(autouse=True)
def passes(monkeypatch, no_processes):
    """The songs that were listened to. Beats start at the hinted downbeat, or else at 0.5 s."""
    heard = []

    def activations(self, source):
        heard.append(source.name)
        confidence = {"shaky": 0.25, "unsure": 0.375}.get(source.stem, 0.875)
        return Activations(50, np.array([confidence]))

    def decode(self, activations, hints):
        confidence, start = float(activations.beat[0]), (*hints.downbeats, 0.5)[0]
        return Rhythm(
            start + BEAT * 60 / (hints.bpm or 120),
            BEAT % 4 + 1,
            BEAT % 8 + 1,
            confidence,
            doubts=[Doubt(61, 75.5, "bar", Hints(downbeats=[62.25]))] * (confidence > 0.25),
            sections=[] if hints.meter else [Section(start, start + 4, "A")],
        )

    monkeypatch.setattr("musicality.tracker.Tracker.__init__", lambda *_, **__: None)
    monkeypatch.setattr("musicality.tracker.Tracker.activations", activations)
    monkeypatch.setattr("musicality.tracker.Tracker.decode", decode)
    monkeypatch.setattr("musicality.batch.job._load", lambda setup: Tracker())
    return heard


def start_and_tempo(path="out/a.beats"):
    rhythm = read_beats(path)
    return rhythm.beats[0], round(rhythm.tempo)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_songs_hints_are_kept_added_to_shown_and_dropped(songs, track, passes):
    songs("a.wav", "b.wav")
    track("music/a.wav", "-o", "out", "--downbeat", 12.4, "--min-bpm", 150)
    assert "--bpm 100 --downbeat 12.4" in track("music/a.wav", "-o", "out", "--bpm", 100).stderr
    passes.clear()
    assert "1 with hints" in track("music", "-o", "out", "--summary", "s.csv").stderr
    assert (start_and_tempo(), passes) == ((12.4, 100), ["b.wav"])
    assert [row["hints"] for row in rows("s.csv")] == ["with --bpm 100 --downbeat 12.4", ""]
    track("music", "-o", "out", "--bpm", 60)
    assert (start_and_tempo(), start_and_tempo("out/b.beats")) == ((12.4, 100), (0.5, 60))
    track("music", "-o", "out", "--forget-hints")
    track("music", "-o", "out")
    assert start_and_tempo() == start_and_tempo("out/b.beats") == (0.5, 120)


def test_hints_follow_a_song_to_another_name_format_and_place(songs):
    track_library(songs("x/a.wav") / "x/a.wav", "out", hints=Hints(downbeats=[3]))
    [outcome] = track_library(Path("music").rename("moved"), "out", format="json")
    assert (start_and_tempo("out/x/a.json"), outcome.hints) == ((3, 120), Hints(downbeats=[3]))


def test_hints_given_with_saved_activations_belong_to_the_song(songs):
    track_library(songs("a.wav", "b.wav"), "out", save_activations=True)
    track_library("out/a.npz", "out", hints=Hints(downbeats=[3]))
    track_library("music", "out")
    assert start_and_tempo() == (3, 120)


@pytest.mark.parametrize("moves", [False, True])
def test_a_corrected_result_stays_its_songs_as_namesakes_come_and_go(songs, moves):
    def run():
        return [(each.output.name, each.status) for each in track_library(music, "out")]

    music = songs("song.wav")
    run()
    Path("out/song.beats").write_text("1.0\t1\n")
    songs("song.mp3")
    music = music.rename("moved") if moves else music
    assert run() == [("song.mp3.beats", "tracked"), ("song.beats", "kept")]
    Path("out/song.mp3.beats").write_text("2.0\t1\n")
    (music / "song.wav").unlink()
    assert run() == [("song.mp3.beats", "kept")]


def test_a_collection_takes_corrected_beats_and_keeps_a_corrected_grid(songs, track):
    track(songs("a.wav", "b.wav"), "-o", "out")
    Path("out/a.beats").write_text("1.0\t1\n2.0\t2\n")
    Path("out/a.counts").unlink()
    track("music", "-o", "out", "-f", "rekordbox")
    assert read_beats("out/rekordbox.xml", track="a").tempo == pytest.approx(60)
    exported = Path("out/rekordbox.xml").read_text().partition("<!--")[0] + "</DJ_PLAYLISTS>"
    Path("mine.xml").write_text(exported.replace('Inizio="0.500"', 'Inizio="0.750"'))
    options = {"format": "rekordbox", "collection": "mine.xml"}
    for replace, start in (False, 0.75), (False, 0.75), (True, 0.5):
        given = {"export_options": {"replace_grids": replace}, **options}
        a, b = track_library("music", "out", overwrite=True, **given)
        assert (a.status == "kept", b.status == "kept") == (False, not replace)
        assert read_beats(b.output, track="b").beats[0] == start


def test_the_doubtful_songs_come_first_and_make_a_playlist(songs, track):
    songs("fine.wav", "unsure.wav", "two\nlines/shaky.wav")
    result = track("music", "--summary", "s.csv", "--doubtful-first", "--playlist", "check.m3u8")
    assert "Check music/unsure.wav: 1:01-1:15 bar (try --downbeat 62.25)" in result.stderr
    assert "fine.wav" not in result.stderr  # It has a doubt too, but is confident.
    with open("s.csv", newline="") as file:
        assert [row["confidence"] for row in csv.DictReader(file)] == ["0.25", "0.375", "0.875"]
    assert Path("check.m3u8").read_text().splitlines()[::2] == [
        "#EXTM3U",
        Path("music/two\nlines/shaky.wav").absolute().as_uri(),
        str(Path("music/unsure.wav").absolute()),
    ]
    assert sorted(os.listdir()) == [".musicality", "check.m3u8", "music", "s.csv"]
    for _ in range(2):
        outcomes = track_library("music", "out")
        assert outcomes[2].doubts == (Doubt(61, 75.5, "bar", Hints(downbeats=[62.25])),)


def test_one_file_can_have_a_summary_and_go_to_standard_output(songs, track):
    result = track(songs("a.wav") / "a.wav", "--summary", "s.csv")
    assert result.stdout.startswith("0.500000\t1\n")
    assert rows("s.csv")[0]["tempo"] == "120.0"


def test_only_what_systems_hide_is_skipped_and_it_is_counted(songs, track):
    songs("...And More/01.wav", "...Ready.wav", ".38 Special/01.wav")
    songs(".DS_Store", "._song.wav", ".git/a.wav", "cover.jpg")
    result = track("music", "-o", "out", "--summary", "s.json")
    assert result.stderr == "out: 3 tracked; skipped 3 hidden, 1 not audio.\n"
    skipped = json.loads(Path("s.json").read_text())["skipped"]
    assert {"path": str(Path("music/.git")), "reason": "hidden"} in skipped


def test_the_longest_name_fails_alone(songs, track):
    songs("a.wav", "m" * 251 + ".wav", "z.wav")
    result = track("music", "-o", "out", "--summary", "s.csv")
    assert [row["status"] for row in rows("s.csv")] == ["tracked", "failed", "tracked"]
    assert "m.beats: cannot write: File name too long" in result.stderr


def test_several_formats_come_from_one_pass(songs, track, passes):
    track(songs("a.wav"), "-o", "out", "-f", "json", "-f", "csv", "-f", "rekordbox")
    assert sorted(os.listdir("out")) == [".musicality", "a.csv", "a.json", "rekordbox.xml"]
    assert passes == ["a.wav"]


def test_a_folder_of_several_formats_converts_from_its_beats(songs, track):
    track(songs("a.wav", "b.wav"), "-o", "out", "-f", "beats", "-f", "json", "-f", "rekordbox")
    assert CliRunner().invoke(main, "convert out maps -f midi").exit_code == 0
    assert sorted(os.listdir("maps")) == [".musicality", "a.mid", "b.mid"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_standard_output_gets_one_line(tmp_path):
    (tmp_path / "a.beats").write_text("1.0\t1\n")
    command = [sys.executable, "-m", "musicality", "convert", tmp_path / "a.beats", "-"]
    with open("/dev/full", "wb") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr == "Error: standard output: cannot write: No space left on device\n"


def test_an_output_named_like_a_file_gets_a_warning(songs, track):
    assert "-f midi > out.mid" in track(songs("a.wav") / "a.wav", "-o", "out.mid").stderr


def test_counts_survive_every_path(songs, track):
    def numbers(result):
        return [int(line.split("\t")[-1]) for line in result.stdout.splitlines()]

    counts = (BEAT % 8 + 1).tolist()
    assert numbers(track(songs("a.wav") / "a.wav", "--numbering", "counts")) == counts
    assert "no effect" in track("music/a.wav", "-f", "beats", "--numbering", "counts").stderr
    track("music", "-o", "out", "--numbering", "counts")
    assert np.loadtxt("out/a.beats")[:, 1].max() == 4
    for options in ("--numbering counts", "--numbering counts -f audacity --column positions"):
        assert numbers(CliRunner().invoke(main, f"convert out/a.beats - {options}")) == counts


def test_sidecars_follow_their_beats_but_a_persons_stay(songs):
    track_library(songs("a.wav", "b.wav"), "out")
    Path("out/b.sections").write_text("1\t2\tmine\n")
    for status in ("tracked", "up-to-date"):
        outcomes = track_library("music", "out", hints=Hints(meter=4))
        assert [outcome.status for outcome in outcomes] == [status] * 2
    assert read_beats("out/a.beats").sections == ()
    assert read_beats("out/b.beats").sections[0].label == "mine"


def test_a_run_leaves_the_warning_handler_alone(songs, monkeypatch):
    def watching(*_):
        seen.append((warnings.showwarning, list(warnings.filters)))
        return Activations(50, np.ones(1))

    seen = []
    monkeypatch.setattr("musicality.tracker.Tracker.activations", watching)
    track_library(songs("a.wav"), "out")
    assert seen == [(warnings.showwarning, warnings.filters)]


@pytest.mark.parametrize("is_update", [False, True], ids=["new", "update"])
@pytest.mark.slow
def test_after_any_one_write_fails_a_second_run_ends_as_a_clean_one(songs, monkeypatch, is_update):
    def run(bpm=100):
        options = {"format": ["beats", "rekordbox"], "save_activations": True, "jobs": 1}
        track_library("music/a.wav", "out", hints=Hints(bpm=bpm), **options)
        return track_library("music", "out", summary="s.json", playlist="p.m3u", **options)

    def files():
        paths = [*Path("out").rglob("*"), Path("p.m3u")]
        kept = [path for path in paths if path.is_file() and path.suffix not in (".jsonl", ".npz")]
        return {path: path.read_text().partition("<!--")[0] for path in kept}, sorted(paths)

    def failing(real):
        def write(*arguments):
            writes.append(arguments)
            if len(writes) == fatal:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        return write

    def afresh(failing_write):
        nonlocal fatal
        fatal = None
        shutil.rmtree("out", ignore_errors=True)
        if is_update:
            run(bpm=90)
        writes.clear()
        fatal = failing_write

    songs("a.wav", "b.wav")
    writes, fatal = [], None
    monkeypatch.setattr(os, "replace", failing(os.replace))
    monkeypatch.setattr(Ledger, "note", failing(Ledger.note))
    afresh(None)
    run()
    clean, count = files(), len(writes)
    assert count > 20
    for number in range(1, count + 1):
        afresh(number)
        try:
            errors = [outcome.error for outcome in run() if outcome.error]
        except MusicalityError as error:
            errors = [str(error)]
        fatal = None
        for error in errors:
            assert error.endswith(": cannot write: No space left on device")
            assert "work" not in error and not error.startswith("music")
        assert "failed" not in {outcome.status for outcome in run()}
        assert files() == clean, f"after write {number}"


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of a file")
@pytest.mark.parametrize("format", ["click-wav", "click-mp3"])
@pytest.mark.slow
def test_a_click_track_on_a_full_disk_names_the_output(songs, format):
    program = (
        "import resource, sys; from musicality.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); main(sys.argv[1:])"
    )
    arguments = ["track", songs("a.wav") / "a.wav", "-o", "out", "-f", format]
    result = subprocess.run([sys.executable, "-Bc", program, *arguments], capture_output=True)
    name = f"out/a.{format.replace('-', '.')}"
    assert result.stderr.decode() == f"Error: {name}: cannot write: File too large\n"


EDITED = "".join(f"{1 + beat}.000\t{beat % 4 + 1}\n" for beat in range(8))


def convert(line):
    return CliRunner().invoke(main, f"convert {line}", catch_exceptions=False)


def test_an_edited_result_reaches_every_export_each_time_it_changes(songs, track, passes):
    formats = ["-f", "rekordbox", "-f", "csv", "-f", "edl", "--fps", 25]
    track(songs("a.wav"), "-o", "out")
    track("music", "-o", "out", *formats)
    for start in (1, 0.6):
        Path("out/a.beats").write_text(EDITED.replace("1.000", f"{start:.3f}"))
        assert track("music", "-o", "out", *formats).exit_code == 0
        assert read_beats("out/a.csv").beats[0] == read_beats("out/rekordbox.xml").beats[0] == start
    assert "01:00:00:15" in Path("out/a.edl").read_text()
    assert "1 up to date" in track("music", "-o", "out", *formats).stderr
    assert passes == ["a.wav"] * 2


def test_edited_sections_reach_the_exports_and_an_offset_is_added_once(songs):
    options = {"format": ["beats", "json"], "export_options": {"offset": 0.25}}
    track_library(songs("a.wav"), "out", **options)
    Path("out/a.sections").write_text("0.75\t4.75\tmy verse\n")
    track_library("music", "out", **options)
    [section] = read_beats("out/a.json").sections
    assert (section.start, section.label) == (0.75, "my verse")
    Path("out/a.beats").write_text(EDITED)
    track_library("music", "out", **options)
    assert start_and_tempo("out/a.json") == (1, 60)


@pytest.mark.parametrize("tagger", ["track", "convert"])
@pytest.mark.parametrize("place", ["moved/{}.wav", "music/new/{} (live).wav"])
def test_corrections_survive_tagging_and_moving(songs, track, tagger, place):
    track(songs("hinted.wav") / "hinted.wav", "-o", "out", "--downbeat", 3)
    track(songs("edited.wav", bpm=100), "-o", "out")
    Path("out/edited.beats").write_text(EDITED)
    size = Path("music/edited.wav").stat().st_size
    if tagger == "track":
        track("music", "-o", "out", "-f", "serato", "--in-place")
    else:
        convert("out music -f serato --in-place")
    assert Path("music/edited.wav").stat().st_size > size
    for name in ("edited", "hinted"):
        os.renames(f"music/{name}.wav", place.format(name))
    edited, hinted = track_library(place.partition("/")[0], "out", format="json")
    assert (start_and_tempo(edited.output), start_and_tempo(hinted.output)) == ((1, 60), (3, 120))


def test_tagging_does_not_make_beats_out_of_date(songs):
    track_library(songs("a.wav"), "out")
    convert("out music -f serato --in-place")
    assert track_library("music", "out")[0].status == "up-to-date"


def test_corrections_do_not_pass_to_other_audio_of_that_name(songs, track):
    track(songs("hinted.wav") / "hinted.wav", "-o", "out", "--downbeat", 3)
    track(songs("edited.wav"), "-o", "out")
    Path("out/edited.beats").write_text(EDITED)
    songs("edited.wav", "hinted.wav", bpm=100)
    for outcome in track_library("music", "out", format=["json", "beats"]):
        assert start_and_tempo(outcome.output) == (0.5, 120) and "other audio" in outcome.warning
    assert Path("out/edited.beats").read_text() == EDITED
    result = convert("out grids.xml --audio music")
    assert result.exit_code == 1 and "edited.beats: was made for other audio" in result.stderr
    songs("edited.wav", "hinted.wav")
    edited, hinted = track_library("music", "out", format="json")
    assert (start_and_tempo(edited.output), start_and_tempo(hinted.output)) == ((1, 60), (3, 120))


def test_hints_of_the_last_release_are_used_and_learn_their_sound(songs):
    song = songs("a.wav") / "a.wav"
    entry = {"size": song.stat().st_size, "digest": digest_of(song), "hints": {"downbeats": [3]}}
    Path("out/.musicality").mkdir(parents=True)
    kept = {"version": 1, "songs": {os.path.abspath("elsewhere/a.wav"): entry}}
    Path("out/.musicality/hints.json").write_text(json.dumps(kept))
    assert track_library("music", "out")[0].hints == Hints(downbeats=[3])
    songs("a.wav", bpm=100)
    assert track_library("music", "out")[0].hints is None


def test_a_format_that_fails_costs_the_song_no_other(songs, track, passes):
    line = ["-o", "out", "-f", "edl", "-f", "json", "-f", "rekordbox", "-f", "serato", "--in-place"]
    size = (songs("a.wav") / "a.wav").stat().st_size
    result = track("music", *line)
    assert result.exit_code == 1 and "out/a.edl: the song has no picture" in result.stderr
    assert sorted(os.listdir("out")) == [".musicality", "a.json", "rekordbox.xml"]
    assert start_and_tempo("out/rekordbox.xml") == (0.5, 120)
    assert Path("music/a.wav").stat().st_size > size
