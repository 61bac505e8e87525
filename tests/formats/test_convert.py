import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from pyrekordbox import RekordboxXml

from musicality import read_beats
from musicality.cli import main
from musicality.formats import FORMATS, write_beats


@pytest.fixture(autouse=True)
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, ["convert", *line.split()], catch_exceptions=False)


@pytest.fixture
def library(steady, make_song):
    for name in ("house/a", "disco/a", "b"):
        make_song(Path(f"music/{name}.flac"), seconds=1)
        write_beats(steady, f"grids/{name}.beats")


@pytest.mark.parametrize(
    ("suffix", "start"),
    {
        "beats": b"0.300000\t4\n",
        "csv": b"time,position,count\n0.300000,4,8\n",
        "TXT": b"0.300000\t0.300000\t4\n",
        "jams": b'{\n "file_metadata"',
        "xml": b"<?xml",
        "mid": b"MThd",
        "wav": b"RIFF",
        "png": b"\x89PNG",
    }.items(),
)
def test_the_suffix_picks_the_format_and_the_song_is_found(
    convert, steady, make_song, suffix, start
):
    write_beats(steady, "song.json")
    make_song(Path("song.flac"), seconds=2)
    result = convert(f"song.json new/out.{suffix}")
    assert (result.exit_code, result.output) == (0, "")
    assert Path(f"new/out.{suffix}").read_bytes().startswith(start)


def test_options_reach_the_reader_and_the_writer(convert):
    Path("in.xml").write_text("500;7\n1000;8\n")
    reading = "--input-format csv --column counts --time-rate 1000"
    result = convert(f"in.xml - {reading} --format sonic-visualiser --numbering counts --offset 1")
    assert result.stdout == "1.500000,7\n2.000000,8\n"


def test_a_datasets_counts_and_audio_are_found(convert, make_song):
    make_song(Path("set/tracks/a.wav"), seconds=1)
    Path("set/annotations").mkdir()
    Path("set/annotations/a.beats").write_text("0.5\t1\n1.0\t2\n")
    Path("set/annotations/a.counts").write_text("0.5\t5\n1.0\t6\n")
    assert convert("set/annotations/a.beats out.mp3 --numbering counts").exit_code == 0
    convert("set/annotations/a.beats out.json")
    assert read_beats("out.json").counts.tolist() == [5, 6]


def test_a_folder_becomes_one_collection_despite_a_broken_file(convert, library):
    Path("grids/bad.beats").write_text("1.0\n0.5\n")
    result = convert("grids all.xml --audio music")
    assert result.exit_code == 1 and "bad.beats: line 2" in result.stderr
    locations = [Path("/", track.Location) for track in RekordboxXml("all.xml").get_tracks()]
    assert locations == sorted(Path("music").resolve().rglob("*.flac"))


def test_a_collection_is_updated_by_name_without_the_audio(convert, library):
    convert("grids mine.xml --audio music --offset 0.1")
    shutil.rmtree("music")
    result = convert("grids copy.xml --collection mine.xml")
    assert (result.exit_code, result.output.count("its bars move by -100 ms")) == (0, 3)
    assert [track.tempos[0].Inizio for track in RekordboxXml("copy.xml").get_tracks()] == [0.3] * 3


def test_several_formats_go_into_a_folder(convert, library):
    assert convert("grids/b.beats out -f json -f csv").exit_code == 0
    assert read_beats("out/b.csv").counts.tolist() == read_beats("out/b.json").counts.tolist()
    assert read_beats("out/b.csv").counts.max() == 8


@pytest.mark.parametrize("format", ["midi", "click-wav"])
def test_a_folder_becomes_a_folder(convert, library, format):
    assert convert(f"grids out --format {format} --audio music").exit_code == 0
    suffix = FORMATS[format].suffix
    written = {
        path.as_posix() for path in Path("out").rglob("*.*") if ".musicality" not in path.parts
    }
    assert written == {f"out/{name}{suffix}" for name in ("house/a", "disco/a", "b")}


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("grids/b.beats out.doc", 2, "--format"),
        ("grids out", 2, "--format"),
        ("grids/b.beats - --format midi", 2, "standard output"),
        ("grids/b.beats out.mid --collection grids/b.beats", 2, "--collection"),
        ("grids/b.beats out.xml --max-error nan", 2, "--max-error"),
        ("gone.beats out.csv", 1, "gone.beats: No such file"),
        ("music/b.flac out.csv", 1, "musicality track"),
        ("music out.xml", 1, "has no files of beats"),
        ("grids/b.beats grids/b.beats", 1, "the input itself"),
        ("grids/b.beats out.mp3", 1, "--audio"),
    ],
)
def test_mistakes_are_explained(convert, library, line, status, message):
    result = convert(line)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
    assert not list(Path().glob("out*"))
