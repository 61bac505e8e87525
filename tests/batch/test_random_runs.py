"""Random sequences of what a person and the runs do to a library.

A stand-in tracker hears each sound at a tempo of its own, and each edit has one too, so a file's
tempo tells whose beats it holds.
"""

import os
import shutil
import struct
import tempfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from formats.dj.test_serato import GRID, markers, tag
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)
from mutagen import id3

from musicality import Activations, Rhythm, read_beats
from musicality.audio import length_of, write_audio
from musicality.cli import main

SOUNDS = st.integers(0, 2)
NAMES = st.sampled_from(["a", "b", "c", "x/a", "x/d"])
FORMATS = st.lists(st.sampled_from(["beats", "json", "csv", "rekordbox"]), min_size=1, unique=True)


def beats_at(bpm):
    return Rhythm(0.5 + np.arange(8) * 60 / bpm, np.arange(8) % 4 + 1, confidence=0.9)


class Tracker:
    """Sound number n lasts 4 + n seconds, and is at 100 + n BPM unless it is hinted."""

    def activations(self, source):
        return Activations(1, np.zeros(round(length_of(source))))

    def decode(self, activations, hints):
        return beats_at(hints.bpm or 96 + len(activations.beat))


def run(line):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0 and "--overwrite" not in result.stderr, result.output
    return result


def tempo(path, **options):
    return round(read_beats(path, **options).tempo)


class Library(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(dir=Path.cwd()))
        os.chdir(self.root)
        self.names, self.tempi = ["a", "b", "c"], iter(range(110, 400))
        self.hints, self.edits, self.replaced, self.grids = {}, {}, {}, {}
        """By sound: the hint and the edit in force, the edits that were replaced, the DJ's grid."""
        self.theirs_shows = set()
        for sound in range(3):
            write_audio(self.song(sound), [(np.full((1, 8000 * (4 + sound)), 0.1), 8000)])
        self.track(["beats"])

    def teardown(self):
        os.chdir(self.root.parent)

    def song(self, sound):
        return Path(f"music/{self.names[sound]}.mp3")

    def result(self, sound, suffix=".beats"):
        return Path(f"out/{self.names[sound]}{suffix}")

    def expected(self, sound):
        return self.edits.get(sound) or self.hints.get(sound) or 100 + sound

    def assert_exported(self, folder, format):
        for sound, name in enumerate(self.names):
            if format == "rekordbox":
                found = tempo(f"{folder}/rekordbox.xml", track=str(self.song(sound).absolute()))
            else:
                found = tempo(f"{folder}/{name}.{format}")
            assert found == self.expected(sound)

    @rule(formats=FORMATS)
    def track_again(self, formats):
        self.track(formats)

    def track(self, formats, options=""):
        said = run(f"track music -o out --summary s.csv -f {' -f '.join(formats)} {options}").stderr
        assert (
            "matches none" not in said and "other audio" not in said and "not made by" not in said
        )
        for format in formats:
            self.assert_exported("out", format)
        return said

    def settle(self):
        """A person edits, or converts, the results that the last run showed them."""
        self.track(["beats"])

    @rule(sound=SOUNDS)
    def hint(self, sound):
        self.settle()
        self.hints[sound] = next(self.tempi)
        run(f"track {self.song(sound)} -o out --bpm {self.hints[sound]}")
        assert tempo(self.result(sound)) == self.expected(sound)

    @rule(sound=SOUNDS)
    def edit(self, sound):
        self.settle()
        self.edits[sound] = next(self.tempi)
        rows = zip(beats_at(self.edits[sound]).beats, [1, 2, 3, 4] * 2, strict=True)
        self.result(sound).write_text("".join(f"{time:.4f}\t{place}\n" for time, place in rows))

    @rule(formats=FORMATS)
    def overwrite(self, formats):
        lost = self.edits if "beats" in formats else {}
        for sound, bpm in lost.items():
            self.replaced.setdefault(sound, []).append(bpm)
        self.edits = {} if lost else self.edits
        said = self.track(formats, "--overwrite")
        assert all(f"{self.result(sound)}: replaced" in said for sound in lost)

    @rule(format=st.sampled_from(["json", "rekordbox"]))
    def export(self, format):
        self.settle()
        run(f"convert out exports -f {format} -f midi --audio music")
        self.assert_exported("exports", format)

    @rule(sound=SOUNDS)
    def make_a_grid_in_serato(self, sound):
        self.grids[sound] = bpm = next(self.tempi)
        tags, grid = id3.ID3(self.song(sound)), struct.pack(">2sIffx", b"\1\0", 1, 0.1, bpm)
        tags.add(id3.GEOB(encoding=0, mime="application/octet-stream", desc=GRID, data=grid))
        tags.add(id3.TBPM(encoding=0, text=f"{bpm}.25"))
        tags.save()
        self.theirs_shows.add(sound)

    @rule(replaces=st.booleans())
    def tag_songs(self, replaces):
        run("track music -o out -f beats -f serato --in-place" + " --replace-grids" * replaces)
        self.theirs_shows = set() if replaces else self.theirs_shows
        for sound in range(3):
            expected = self.grids[sound] if sound in self.theirs_shows else self.expected(sound)
            assert round(markers(tag(self.song(sound), GRID))[0][1]) == expected

    @rule()
    def restore(self):
        self.settle()
        run("restore out music")
        for sound, versions in self.replaced.items():
            if versions and sound not in self.edits:
                self.edits[sound] = versions.pop()
        self.theirs_shows = set(self.grids)

    @rule(sound=SOUNDS, name=NAMES)
    def rename(self, sound, name):
        """To a free name, or in a swap with the song that has it."""
        old = self.names[sound]
        self.song(sound).rename("aside.mp3")
        if name != old and name in self.names:
            other = self.names.index(name)
            os.renames(self.song(other), f"music/{old}.mp3")
            self.names[other] = old
        self.names[sound] = name
        os.renames("aside.mp3", self.song(sound))

    @rule()
    def move_to_a_fresh_home(self):
        home = Path(tempfile.mkdtemp(dir=self.root.parent))
        os.chdir(shutil.copytree(".", home / "copy", copy_function=shutil.copy))
        os.environ["HOME"] = str(home)

    @invariant()
    def all_that_the_person_made_can_be_had(self):
        """In a copy, by the one command, as often as there are versions."""
        here = Path.cwd()
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(shutil.copytree(".", f"{scratch}/copy"))
            try:
                run("track music -o out")
                run("restore music")
                for sound in range(3):
                    made = [*self.replaced.get(sound, ()), *filter(None, [self.edits.get(sound)])]
                    had = {tempo(self.result(sound))}
                    for _ in self.replaced.get(sound, ()):
                        run(f"restore {self.result(sound)}")
                        had.add(tempo(self.result(sound)))
                    assert had >= set(made)
                for sound, bpm in self.grids.items():
                    assert markers(tag(self.song(sound), GRID))[0][1] == bpm
                    assert id3.ID3(self.song(sound))["TBPM"].text == [f"{bpm}.25"]
            finally:
                os.chdir(here)


@pytest.mark.slow
def test_nothing_is_lost_and_every_export_has_the_latest_correction(
    tmp_path, monkeypatch, no_processes
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("musicality.batch.job._load", lambda setup: Tracker())
    run_state_machine_as_test(Library, settings=settings(max_examples=15, stateful_step_count=20))
