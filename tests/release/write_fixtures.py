"""Write a small file in each format that a release was the first to store.

Run it with that release installed, once, and never change what it wrote:

    python tests/release/write_fixtures.py tests/release/COMMIT [ITS_SOURCE]

Given the release's source, it also lists the names and options that its user docs show.
"""

import inspect
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import click
import numpy as np
from click.testing import CliRunner

from musicality import Rhythm, Section, Tracker
from musicality.audio import write_audio
from musicality.cli import main
from musicality.datasets import Meta, save_annotation
from musicality.demo import groove
from musicality.formats import write_beats, write_rekordbox

TINY = "start_from=scratch width=8 blocks=2 attention_blocks=1 steps=2 batch_size=2 clip_seconds=4"
MODULES = [
    f"musicality{name}"
    for name in (
        ["", ".batch", ".datasets", ".evaluation", ".formats", ".postprocess"]
        + [
            f".metrics.{name}"
            for name in ("confusion", "f_measure", "frame_accuracy", "position_accuracy")
        ]
    )
]


def run(line):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_e430eba():
    for bpm in (100, 110, 120):
        samples, truth = groove(bpm=bpm, bars=4)
        truth = Rhythm(truth.beats, truth.positions, [*range(1, 9)] * 2)
        write_audio(f"dataset/tracks/{bpm}.wav", [(samples[None], 22_050)])
        meta = Meta(artist=f"Band {bpm}", tags=("rock",), extra={"year": 1999})
        save_annotation("dataset", str(bpm), truth, meta)
    save_annotation("dataset", "120", truth, Meta(state="suggested"), person="ana")
    Path("dataset/dataset.json").write_text('{"version": 1, "column": "positions"}\n')
    run("data split dataset --part train=0.6 --part validation=0.4")
    run("train dataset -o tiny.onnx " + " ".join(f"--set {each}" for each in TINY.split()))
    tracker = Tracker()
    activations = tracker.activations(samples[: 4 * 22_050], 22_050)
    activations.save("song.npz")
    for suffix in ("json", "jams"):
        write_beats(tracker.decode(activations), f"song.{suffix}")
    Path("tiny.curve.json").write_text(
        json.dumps(Tracker("tiny.onnx").activations(samples, 22_050).beat[:100].tolist())
    )
    run("track dataset/tracks -o library --summary summary.json")
    run("track dataset/tracks -o library --summary summary.csv")
    Path("evaluate.json").write_text(run("evaluate dataset library --json"))
    Path("calibrate.json").write_text(run("calibrate dataset --model tiny.onnx --json"))


def write_6cce688():
    samples, truth = groove(bpm=120, bars=4, sample_rate=44_100)
    write_audio("song.mp3", [(samples[None], 44_100)])
    write_beats(truth, "truth.json")
    tracker = Tracker()
    activations = tracker.activations(samples[: 4 * 44_100], 44_100)
    activations.save("song.npz")
    write_beats(tracker.decode(activations), "song.json")
    sections = [Section(0.5, 4.5, "A"), Section(4.5, 8.5, "Refr\u00e3o 2")]
    write_beats(truth.replace(sections=sections), "parts.beats")
    run("track song.mp3 -o library --meter 3 --downbeat 1.5")

    # Two tempi, since a grid of several markers is taken for a person's unless its digest is known.
    uneven = Rhythm(np.cumsum([0.5] * 8 + [0.45] * 8), [1, 2, 3, 4] * 4)
    write_beats(uneven, "uneven.json")
    Path("collection.xml").write_text(
        '<DJ_PLAYLISTS Version="1.0.0"><COLLECTION Entries="1"><TRACK TrackID="1" Name="song" '
        'TotalTime="9" Location="file://localhost/music/song.mp3"/></COLLECTION></DJ_PLAYLISTS>'
    )
    assert not write_rekordbox({"song.mp3": uneven}, "copy.xml", collection="collection.xml")

    live = [sys.executable, "-m", "musicality", "live", "song.mp3", "--json"]
    Path("live.jsonl").write_bytes(subprocess.run(live, capture_output=True, check=True).stdout)


def write_565a80d():
    """It needs Chromium, and that release's `tests` on the path for the editor's helpers."""
    import synth
    from formats.encoding import encode

    from musicality.formats.dj.tags.containers import copy_tagged, read_tags

    os.environ["MUSICALITY_STATE"] = "state"
    os.makedirs("music/x")
    for name, bpm in {"edited": 100, "hinted": 110, "plain": 120}.items():
        samples, truth = groove(bpm=bpm, bars=3)
        synth.encode(f"music/x/{name}.mp3", samples, 22_050, "libmp3lame")
        write_audio(f"dataset/tracks/{name}.wav", [(samples[None], 22_050)])
        save_annotation("dataset", name, truth)
    run("train dataset -o tiny.onnx " + " ".join(f"--set {each}" for each in TINY.split()))
    curve = Tracker("tiny.onnx").activations(samples, 22_050).beat[:100]
    Path("tiny.curve.json").write_text(json.dumps(curve.tolist()))
    shutil.rmtree("dataset")

    track = "track music -o library -f beats -f json -f rekordbox --summary s.csv --playlist p.m3u8"
    run("track music/x/hinted.mp3 -o library --meter 3")
    run(track)
    Path("library/x/edited.beats").write_text("1.0\t1\n2.0\t2\n3.0\t3\n")
    run("convert library/x/plain.beats plain.mid")

    write_beats(truth, "truth.json")
    with encode(Path("bare.m4a")).open("rb") as song, open("song.m4a", "w+b") as copy:
        tags = read_tags(song, ".m4a")
        tags.put("Serato BeatGrid", struct.pack(">2sIffx", b"\1\0", 1, 0.125, 99))
        tags.put_bpm(99)
        copy_tagged(song, copy, ".m4a", tags)
    run("convert truth.json song.m4a -f serato --in-place --replace-grids")
    write_beats(truth, "m4a.xml", audio="song.m4a")
    os.remove("bare.m4a")

    # A receipt holds for a file that has kept its name and its date, which git does not store.
    Path("dates.json").write_text(json.dumps({"plain.mid": os.stat("plain.mid").st_mtime_ns}))
    write_editors_stores()


def write_editors_stores():
    from editor.conftest import serving
    from editor.driving import SONG, describe, ready, saved
    from editor.support import TRUTH, WrongPhaseModel, write_song
    from playwright.sync_api import sync_playwright

    from musicality.editor.songs import key_of

    folder = write_song(Path("songs/tracks/song.wav").absolute()).parents[1]
    save_annotation(folder, "song", TRUTH)
    with serving(folder, WrongPhaseModel()) as address, sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(address + SONG)
        describe(ready(tab), "Notes", "sent")
        saved(tab, folder)
        tab.route("**/api/**", lambda route: route.abort())
        describe(tab, "Notes", " and never sent")
        tab.wait_for_function("() => JSON.stringify(localStorage).includes('never sent')")
        stored = json.dumps(tab.evaluate("({...localStorage})"))
    Path("localStorage.json").write_text(stored.replace(key_of(str(folder.resolve())), "FOLDER"))


def write_documented(source):
    pages = [source / "README.md", *source.glob("docs/**/*.md")]
    text = "".join(page.read_text("utf-8") for page in pages if "design" not in page.parts)
    code = " ".join(match[2] for match in re.finditer(r"(`+)([^`]+)\1", text))
    code += " ".join(re.findall("^:::.*", text, re.M))  # The manual generates these entries.
    words = set(re.findall(r"-{0,2}\w[\w-]*", code))
    entries = {**documented_names(words), **documented_options(main, "musicality", words)}
    lines = (f"{json.dumps(name)}: {json.dumps(shown)}" for name, shown in entries.items())
    Path("documented.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def documented_names(words):
    """Each dotted path that the docs name, with those of its parameters that they name."""
    found = {}
    for path in MODULES:
        module = import_module(path)
        own = [name for name, v in vars(module).items() if getattr(v, "__module__", "") == path]
        for name in sorted(words.intersection(getattr(module, "__all__", own))):
            found[f"{path}.{name}"] = value = getattr(module, name)
            if inspect.isclass(value) and not issubclass(value, Exception):
                for member in sorted(words.intersection(dir(value))):
                    if inspect.isroutine(method := getattr(value, member)):
                        found[f"{path}.{name}.{member}"] = method
    return {
        path: [name for name in inspect.signature(value).parameters if name in words]
        if callable(value) and not path.endswith(("Error", "Warning"))
        else []
        for path, value in found.items()
    }


def documented_options(command, path, words):
    flags = (flag for each in command.params for flag in each.opts + each.secondary_opts)
    found = {path: [flag for flag in flags if flag.startswith("-") and flag in words]}
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        found |= documented_options(command.get_command(None, name), f"{path} {name}", words)
    return found


if __name__ == "__main__":
    target, *source = (Path(argument).absolute() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        globals()[f"write_{target.name}"]()
        if source:
            write_documented(*source)
        shutil.copytree(scratch, target, ignore=shutil.ignore_patterns("tracks", "runs"))
