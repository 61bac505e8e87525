"""The one rule for what may be replaced, through every command and function that writes."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import click
import mutagen
import numpy as np
import pytest
from click.testing import CliRunner
from formats.dj.grids import grid_in, set_grid
from formats.encoding import encode
from formats.rhythms import in_four, with_sections

from musicality import Activations, MusicalityWarning, ProtectedFileError, Rhythm, read_beats
from musicality.audio import write_audio
from musicality.cli import main
from musicality.datasets import save_annotation
from musicality.demo import groove
from musicality.files import write_atomically
from musicality.formats import FORMATS, write_beats, write_rekordbox

MINE = b"A person made this.\n"
EXPORTS = ("xml", "nml")


def counted(bpm=120, beats=16):
    rhythm = in_four([60 / bpm] * (beats - 1))
    return with_sections(rhythm.replace(counts=np.arange(beats) % 8 + 1), "AB")


def run(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, tracker):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("musicality.batch.job._load", lambda setup: tracker)
    write_audio("a.wav", [(groove(bpm=120, bars=4)[0][None], 22_050)])
    write_beats(counted(), "a.beats")
    write_beats(counted(bpm=125), "faster.beats")
    write_beats(counted(), "backup.xml", audio="a.wav")
    write_beats(counted(), "backup.nml", audio="a.wav")


def format_lines():
    for name, format in FORMATS.items():
        output = f"out/a{format.suffix_for(Path('a.wav'))}"
        yield f"convert {{}} {output} -f {name} --audio a.wav --fps 25", output
        yield f"track a.wav -o out -f {name} --fps 25", output


# Each line, with {} for a file of beats, and a file that it writes.
WRITERS = [
    *format_lines(),
    ("convert {} out/a.beats", "out/a.counts"),
    ("convert {} out/a.beats", "out/a.sections"),
    ("convert {} out/c.xml --audio a.wav --collection backup.xml", "out/c.xml"),
    ("convert {} out/c.nml --audio a.wav --collection backup.nml", "out/c.nml"),
    ("track a.wav -o out -f rekordbox --collection backup.xml", "out/rekordbox.xml"),
    ("track a.wav -o out --save-activations", "out/a.npz"),
    ("track a.wav --summary out/s.csv", "out/s.csv"),
    ("track a.wav -o results --playlist out/p.m3u8", "out/p.m3u8"),
    ("practice a.wav out/b.mp3 --beats {}", "out/b.mp3"),
    ("straighten a.wav out/b.wav --beats {}", "out/b.wav"),
    ("straighten a.wav out/b.wav --stem a.wav out/c.wav --beats {}", "out/c.wav"),
    ("slice a.wav -o out --bars 2 --beats {}", "out/a bars 001-002.wav"),
    ("evaluate a.beats {} --csv out/s.csv", "out/s.csv"),
    ("evaluate a.beats {} --report out/r.html", "out/r.html"),
]


@pytest.mark.parametrize(("line", "output"), WRITERS)
@pytest.mark.slow
def test_a_writer_replaces_only_its_own_unchanged_output(line, output):
    def refuses(content):
        output.write_bytes(content)
        result = run(line.format("a.beats"))
        is_told = result.exit_code == 1 or (line.startswith("track") and "Warning" in result.stderr)
        return is_told and "left as it is" in result.stderr and output.read_bytes() == content

    (output := Path(output)).parent.mkdir()
    assert refuses(MINE)
    result = run(line.format("a.beats") + " --overwrite")
    assert result.exit_code == 0 and f"{output}: replaced" in result.stderr
    assert output.read_bytes() != MINE
    again = run(line.format("faster.beats") + " --bpm 60" * line.startswith("track"))
    assert again.exit_code == 0 and "left as it is" not in again.stderr
    assert refuses(output.read_bytes() + b"\n")
    output.unlink()
    versions = [run(["restore", str(output)]) and output.read_bytes() for _ in range(2)]
    assert MINE in versions
    assert not list(Path().rglob(".musicality-*"))


def test_no_command_is_missing_from_the_test_above():
    # These write nothing, add only new files, or change a store or a song at the user's word.
    others = {"calibrate", "demo", "live", "annotate", "data", "restore"}
    tested = {line.split()[0] for line, _ in WRITERS} | {"train", "tune"}
    assert set(main.list_commands(click.Context(main))) == tested | others


@pytest.mark.parametrize("command", ["train", "tune"])
@pytest.mark.slow
def test_a_model_that_we_did_not_write_is_refused_before_the_work(command):
    Path("model.onnx").write_bytes(MINE)
    result = run(f"{command} . -o model.onnx")
    assert result.exit_code == 1 and "left as it is" in result.stderr
    assert Path("model.onnx").read_bytes() == MINE


@pytest.mark.parametrize(
    ("output", "write"),
    [
        ("b.json", lambda rhythm, **more: write_beats(rhythm, "b.json", **more)),
        ("b.xml", lambda rhythm, **more: write_rekordbox({"a.wav": rhythm}, "b.xml", **more)),
        ("b.npz", lambda rhythm, **more: Activations(50, rhythm.beats / 9).save("b.npz", **more)),
        (
            "annotations/b.beats",
            lambda rhythm, **more: save_annotation(
                ".", "b", rhythm, {"state": "suggested"}, **more
            ),
        ),
    ],
)
def test_python_functions_follow_the_same_rule(output, write):
    Path("annotations").mkdir()
    Path(output).write_bytes(MINE)
    before = files()
    with pytest.raises(ProtectedFileError):
        write(counted())
    assert files() == before
    write(counted(), overwrite=True)
    first = Path(output).read_bytes()
    write(counted(bpm=125))
    assert Path(output).read_bytes() not in (MINE, first)


@pytest.mark.parametrize(
    "line", ["practice a.wav b.wav", "straighten a.wav b.wav", "convert a.beats b.wav"]
)
def test_a_second_song_is_not_taken_for_the_output_even_if_we_recorded_it(line):
    run("demo b.wav")
    before = files()
    assert run(line).exit_code == 1
    assert files() == before


def test_our_file_stays_ours_when_touched_or_moved_but_not_when_put_aside():
    write_atomically("out/a.txt", "first")
    Path("out").rename("moved")
    write_atomically("moved/a.txt", "second")
    os.utime("moved/a.txt", (0, 0))
    write_atomically("moved/a.txt", "third")
    shutil.copy2("moved/a.txt", "moved/best.txt")
    with pytest.raises(ProtectedFileError):
        write_atomically("moved/best.txt", "fourth")


def test_without_its_ledger_a_file_is_a_persons():
    write_atomically("out/a.txt", "the same")
    shutil.rmtree("out/.musicality")
    with pytest.raises(ProtectedFileError):
        write_atomically("out/a.txt", "other")
    write_atomically("out/a.txt", "the same")
    write_atomically("out/a.txt", "other")


def test_a_ledger_outlives_a_torn_line_and_a_merge_and_does_not_grow():
    ledger = Path("out/.musicality/ledger.jsonl")
    write_atomically("out/a.txt", "first")
    ledger.write_text(ledger.read_text() + '<<<<<<< ours\n["../a.beats", {}]\n["b.txt", {"ma')
    for number in range(300):
        write_atomically(f"out/{'ab'[number % 2]}.txt", str(number))
    assert len(ledger.read_text().splitlines()) < 110 and ".." not in ledger.read_text()
    before = ledger.read_bytes()
    write_atomically("out/b.txt", "299")
    assert ledger.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_scratch_file(stop):
    program = f"""
import signal
from musicality.files import replacing
signal.signal(signal.{stop}, signal.SIG_DFL)
with replacing("a.beats") as scratch:
    scratch.write_text("half")
    print(scratch.name, flush=True)
    signal.raise_signal(signal.{stop})
"""
    before = files()
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 128 + getattr(signal, stop)
    assert result.stdout.startswith(".") and not result.stdout.startswith("._")
    assert files() == before


def test_beats_counts_and_sections_are_replaced_as_a_set():
    bare = in_four([0.4] * 8)
    Path("a.sections").write_text("0\t4\tmy verse\n")
    before = files()
    with pytest.raises(ProtectedFileError, match=r"a\.sections"):
        write_beats(bare, "a.beats")
    assert files() == before
    write_beats(bare, "a.beats", overwrite=True)
    write_beats(bare, "faster.beats")
    for back in map(read_beats, ("a.beats", "faster.beats")):
        assert (len(back.beats), back.counts.any(), back.sections) == (9, False, ())


@pytest.mark.parametrize(
    ("start", "step", "first", "counts"),
    [
        (0.5, 0.5, 4, [8, *range(1, 9), 1]),
        (0.5, 0.5, 2, [2, 3, 4, 5]),
        (0.5, 1, 1, [*range(1, 9)]),
        (0.75, 0.5, 1, [*range(1, 9), 1]),
    ],
    ids=["a beat later", "a beat earlier", "half the tempo", "on the off-beats"],
)
def test_counts_that_were_left_behind_follow_the_bars(start, step, first, counts):
    times = enumerate(np.arange(start, 8.1, step), first - 1)
    Path("a.beats").write_text("".join(f"{time:.3f}\t{i % 4 + 1}\n" for i, time in times))
    with pytest.warns(MusicalityWarning) as caught:
        assert read_beats("a.beats").counts[: len(counts)].tolist() == counts
    assert "did not fit the bars" in str(caught[-1].message)
    printed = run("convert a.beats - --numbering counts").stdout.split()[1::2]
    assert list(map(int, printed[: len(counts)])) == counts
    assert "did not fit the bars" in run("practice a.wav --beats a.beats").stderr


def test_a_folder_of_loops_holds_one_run_of_a_take():
    shutil.copy("a.wav", "a b.wav")
    other = run("slice 'a b.wav' -o out --bars 2 --beats a.beats").stdout.splitlines()
    run("slice a.wav -o out --bars 1 --beats a.beats")
    latest = run("slice a.wav -o out --bars 2 --beats faster.beats").stdout.splitlines()
    assert other and latest
    assert sorted(map(str, Path("out").glob("*.wav"))) == sorted(other + latest)
    before = files()
    assert run("slice a.wav -o out --bars 9 --beats a.beats").exit_code == 1
    assert files() == before


def export_of(suffix, seconds):
    """A DJ's collection, whose songs are on another computer. It gives their lengths by name."""
    rekordbox = (
        '<TRACK TrackID="{0}" Name="{1}" TotalTime="{2}" Location="file://localhost/D:/{1}.wav">'
        '<TEMPO Inizio="0.1" Bpm="99" Metro="4/4" Battito="1"/>'
        '<POSITION_MARK Name="mine" Type="0" Start="2.5" Num="0"/></TRACK>'
    )
    traktor = (
        '<ENTRY TITLE="{1}"><LOCATION DIR="/:" FILE="{1}.wav" VOLUME="D:"/><INFO PLAYTIME="{2}"/>'
        '<TEMPO BPM="99"/><CUE_V2 TYPE="4" START="100" HOTCUE="-1"/>'
        '<CUE_V2 NAME="mine" TYPE="0" START="2500" HOTCUE="0"/></ENTRY>'
    )
    track, root = (rekordbox, "DJ_PLAYLISTS") if suffix == "xml" else (traktor, "NML")
    tracks = "".join(track.format(i, *each) for i, each in enumerate(seconds.items(), 1))
    Path(f"c.{suffix}").write_text(f"<{root}><COLLECTION>{tracks}</COLLECTION></{root}>")


@pytest.mark.parametrize("suffix", EXPORTS)
def test_a_backup_of_a_collection_does_not_replace_the_collection(suffix):
    export_of(suffix, {"a": 9})
    before = files()
    assert run(f"convert a.beats c.{suffix} --collection backup.{suffix}").exit_code == 1
    assert files() == before


@pytest.mark.parametrize("suffix", EXPORTS)
def test_a_copy_of_a_collection_keeps_the_songs_of_earlier_runs(suffix):
    export_of(suffix, {"a": 9, "faster": 9, "untouched": 9})
    shutil.copy("a.wav", "new.wav")
    write_beats(counted(bpm=130), "new.beats")
    for name in ("a", "new", "faster", "faster"):
        assert run(f"convert {name}.beats copy.{suffix} --collection c.{suffix}").exit_code == 0
    for name, bpm in {"a": 120, "new": 130, "faster": 125, "untouched": 99}.items():
        assert read_beats(f"copy.{suffix}", track=name).tempo == pytest.approx(bpm, abs=0.05)
    first = ElementTree.parse(f"copy.{suffix}").find("COLLECTION")[0]
    assert {"mine", "A", "B"} <= {cue.get("Name") or cue.get("NAME") for cue in first}


@pytest.mark.parametrize("suffix", EXPORTS)
@pytest.mark.parametrize("name", ["a", "faster"], ids=["with audio", "without"])
@pytest.mark.parametrize(("seconds", "matches"), [(9, True), (412, False), (4, False)])
def test_a_name_matches_only_with_the_length(suffix, name, seconds, matches):
    export_of(suffix, {name: seconds})
    assert run(f"convert {name}.beats copy.{suffix} --collection c.{suffix}").exit_code == 0
    assert (round(read_beats(f"copy.{suffix}", track=1).tempo) != 99) == matches


def test_write_rekordbox_spares_a_locked_grid():
    export_of("xml", {"a": 9})
    locked = '<PLAYLISTS><NODE Name="Locked"><TRACK Key="1"/></NODE></PLAYLISTS></DJ_PLAYLISTS>'
    Path("c.xml").write_text(Path("c.xml").read_text().replace("</DJ_PLAYLISTS>", locked))
    for options in ({}, {"replace_grids": True}):
        with pytest.warns(MusicalityWarning, match="kept its grid"):
            write_rekordbox({"a.wav": counted()}, "copy.xml", collection="c.xml", **options)
        assert round(read_beats("copy.xml").tempo) == 99


@pytest.mark.parametrize(("suffix", "key"), [("mp3", "TBPM"), ("flac", "bpm"), ("m4a", "tmpo")])
def test_a_serato_grid_is_kept_or_replaced_with_a_way_back(suffix, key):
    def tag(beats, options=""):
        return run(f"convert {beats}.beats {song} -f serato --in-place {options}")

    song = encode(Path(f"music/b.{suffix}"))
    content, grid = set_grid(song, 0.125)
    assert "--replace-grids" in tag("a").stderr and song.read_bytes() == content
    said = tag("a", "--replace-grids").stderr
    assert "replaced its grid" in said and "replaced its BPM tag" in said
    first = grid_in(song)
    assert tag("faster").stderr == ""  # Ours needs no option, and the backup outlives it.
    assert len({grid, first, grid_in(song)}) == 3
    song = Path("music").rename("moved") / song.name
    assert run("restore moved").stdout == f"{song}\n"
    assert grid_in(song) == grid and str(mutagen.File(song)[key][0]) == "99"
    assert "kept its grid" in tag("a").stderr

    tag("a", "--replace-grids")
    content, _ = set_grid(song, 0.25)
    assert "has changed since" in run("restore moved").stderr
    assert "kept its grid" in tag("a").stderr and song.read_bytes() == content


def test_a_section_label_in_another_encoding_is_not_garbled():
    Path("a.sections").write_bytes("0.5\t4.5\tBrücke\n".encode("cp1252"))
    result = run("convert a.beats a.json")
    assert result.exit_code == 1 and "line 1: the encoding is not UTF-8" in result.stderr


@pytest.mark.parametrize("end", [8.485, 8.5])
def test_a_last_section_of_no_length_is_left_out(end):
    Path("a.sections").write_text(f"0.5\t8.5\tverse\n8.5\t{end}\tsilence\n")
    with pytest.warns(MusicalityWarning, match=r"left out the last section, at 8\.5 s"):
        assert [section.label for section in read_beats("a.beats").sections] == ["verse"]


def test_one_format_that_fails_does_not_cost_convert_the_others():
    write_beats(Rhythm(counted().beats, counted().positions), "set/a.beats")
    Path("out").mkdir()
    Path("out/rekordbox.xml").write_bytes(MINE)
    result = run("convert set out -f rekordbox -f edl -f json --audio .")
    assert result.exit_code == 1 and "timeline's frame rate" in result.stderr
    assert sorted(os.listdir("out")) == [".musicality", "a.json", "rekordbox.xml"]
