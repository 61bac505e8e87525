"""The guides' examples, run as a reader would run them, and the options that the manual names."""

import csv
import os
import re
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import numpy as np
import pytest
from pythonosc.osc_message import OscMessage
from synth import RATE, encode, hiss, place, rhythm_of, silence, tone, write_grooves

from musicality import read_beats
from musicality.audio import length_of, write_audio
from musicality.cli import main
from musicality.demo import groove, play
from musicality.formats import write_beats

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(<!-- not run.*\n)?```(sh|python)\n((?s:.*?))```")


def follow(guide, changes=()):
    """Run a guide's blocks in order, but for those after a comment that starts with "not run"."""
    text = (DOCS / "guides" / guide).read_text("utf-8")
    for old, new in dict(changes).items():
        assert old in text
        text = text.replace(old, new)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    names, printed = {}, ""
    for left_out, language, code in BLOCK.findall(text):
        if left_out:
            continue
        if language == "python":
            exec(code, names)
            continue
        result = subprocess.run(
            ["bash", "-ec", code], env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert result.returncode == 0, code + result.stdout + result.stderr
        printed += result.stdout
    return printed


def save(path, samples):
    write_audio(Path(path), [(samples[None], RATE)])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A song at 120 BPM with verses and choruses, and a library that has it and another."""
    monkeypatch.chdir(tmp_path)
    verse = place(0.6 * play(rhythm_of([4] * 8, start=0), RATE), [0], 0.09 * hiss(1.5, 0.5))
    intro, chorus = 0.25 * play(rhythm_of([4] * 4, start=0), RATE), verse / 0.6
    for step, hertz in enumerate(np.resize([740, 932, 1109, 932, 831], 64)):
        place(chorus, [step / 4], 0.5 * tone([hertz, 1.5 * hertz, 2 * hertz], 0.24, 0.2))
    song = 0.7 * np.concatenate([silence(0.5), intro, *[verse, chorus] * 3])
    save("song.mp3", song)
    save("Music/song.mp3", song)
    save("Music/other.flac", groove(100)[0])
    return tmp_path


@pytest.mark.slow
def test_the_dj_guide(folder):
    for name in ("collection.xml", "collection.nml"):
        write_beats(rhythm_of([4] * 20, bpm=90), name, audio="Music/song.mp3")
    follow("dj.md")
    for name in ("regridded.xml", "regridded.nml"):
        tempi = [read_beats(name, track=song).tempo for song in ("song.mp3", "other.flac")]
        assert tempi == pytest.approx([120, 100], abs=0.1)
    assert b"Serato BeatGrid" in Path("Tagged/song.mp3").read_bytes()


@pytest.mark.slow
def test_the_producer_guide(folder, tracker):
    take = play(rhythm_of([4] * 12, np.linspace(117, 127, 48), start=0.2), RATE)
    save("take.wav", take)
    save("bass.wav", take / 2)
    encode(folder / "clip.mov", take, RATE, "aac", with_video=True)
    follow("producer.md")
    assert tracker("bass-straight.wav").tempo == pytest.approx(120, abs=0.1)
    assert tracker("looser.wav").tempo == pytest.approx(120, abs=0.1)
    assert tracker("by-bars.wav").downbeats == pytest.approx(np.arange(2, 26, 2), abs=0.02)
    assert "audio/song.wav" in zipfile.ZipFile("take.dawproject").namelist()
    assert length_of(folder / "loops/straight bars 001-004.wav") == pytest.approx(8, abs=0.02)
    written = {path.name for path in Path("marks").iterdir()}
    assert {"clip.edl", "clip.premiere.xml", "clip.fcpxml", "song.edl"} <= written


@pytest.mark.slow
def test_the_dance_teacher_guide(folder):
    follow("dance-teacher.md")
    assert "chorus" in Path("class/song.html").read_text("utf-8")
    assert length_of(folder / "class/slow.mp3") > 104 / 0.8
    assert 16 < 0.8 * length_of(folder / "class/chorus.mp3") < 22
    assert len(list(Path("slow").glob("*.practice.mp3"))) == 2


@pytest.mark.slow
def test_the_python_guide(folder, capsys):
    follow("python.md")
    printed = capsys.readouterr().out
    assert "(chorus), 8 bars" in printed and "\n100.0 BPM\n" in printed
    rows = csv.DictReader(Path("songs.csv").read_text("utf-8-sig").splitlines())
    assert sorted(round(float(row["tempo"])) for row in rows) == [100, 120]


@pytest.mark.slow
def test_the_live_guide(folder):
    with socket.socket(type=socket.SOCK_DGRAM) as lights:
        lights.bind(("127.0.0.1", 0))
        lights.settimeout(1)
        follow("live.md", {"--osc 7000": f"--osc {lights.getsockname()[1]}"})
        messages = [OscMessage(lights.recv(1024)) for _ in range(8)]
    assert messages[-1].address == "/beat"
    assert messages[-1].params[2] == pytest.approx(112, abs=2)
    assert read_beats(next(Path("tonight").rglob("*.beats"))).tempo == pytest.approx(112, abs=2)


@pytest.mark.slow
def test_the_fine_tuning_guide(folder):
    write_grooves(folder / "songs", range(100, 130, 5))
    briefly = "--set steps=2 --set batch_size=2 --set clip_seconds=6"
    briefly += " --set beat_steps=0 --set generated_pieces=1"
    printed = follow("fine-tuning.md", {"musicality train ": f"musicality train {briefly} "})
    assert [line[-1] for line in printed.splitlines()[-8:]] == list("12341234")
    assert "mine" in Path("report.html").read_text("utf-8")


@pytest.mark.slow
def test_the_app_developers_guide(folder, capsys):
    printed = follow("app-developer.md")
    assert "is bar 17, beat 3" in capsys.readouterr().out
    assert "[TimingPoints]" in printed and "#BPMS:0.000=120.0" in printed


def options_of(command):
    yield from (name for each in command.params for name in each.opts + each.secondary_opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from options_of(command.get_command(context, name))


@pytest.mark.parametrize(
    "page", sorted(DOCS.glob("*/*.md")), ids=lambda page: f"{page.parent.name}/{page.name}"
)
def test_the_options_that_a_page_names_exist(page):
    ours = re.findall(
        r"(?:^musicality |`musicality |`(?=--))[^`\n]*", page.read_text("utf-8"), re.M
    )
    named = set(re.findall(r"--[a-z][a-z-]*", " ".join(ours)))
    assert named - {"--help", *options_of(main)} == set()
