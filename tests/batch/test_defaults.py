"""How many workers start, what the summary says of a song, and when a picture has curves."""

import os
from types import SimpleNamespace

import psutil
import pytest
from click.testing import CliRunner
from mutagen.flac import FLAC
from PIL import Image

from musicality.audio import write_audio
from musicality.batch import planning, pool, track_library
from musicality.cli import main
from musicality.demo import groove


@pytest.fixture
def song(tmp_path):
    path, tags = tmp_path / "music/a.flac", {"title": "Sur", "artist": "Troilo"}
    write_audio(path, [(groove(bars=4)[0][None, : 8 * 22_050], 22_050)], tags=tags)
    return path


@pytest.mark.parametrize(
    ("megabytes", "limits", "workers"),
    [
        (9000, {"cpu.max": "max 100000", "memory.max": "max"}, 8),
        (1300, {}, 3),
        (100, {}, 1),
        (9000, {"cpu.max": "200000 100000"}, 2),
        (9000, {"memory.max": str(2 << 30)}, 5),
        (9000, {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        (9000, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        (9000, {"memory/memory.limit_in_bytes": "500000000"}, 1),
        (9000, {"memory/memory.limit_in_bytes": "9223372036854771712"}, 8),
    ],
)
def test_a_worker_for_each_core_that_memory_allows(
    tmp_path, monkeypatch, megabytes, limits, workers
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(available=megabytes << 20)
    )
    monkeypatch.setattr(pool, "_CONTAINER_LIMITS", tmp_path)
    for name, text in limits.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert pool.default_jobs() == workers


def test_the_default_is_used_unless_jobs_are_given(song, tmp_path, monkeypatch):
    sizes = []
    song.with_name("b.flac").write_bytes(song.read_bytes())
    monkeypatch.setattr(planning, "default_jobs", lambda: 7)
    monkeypatch.setattr(
        planning, "run_on_pool", lambda jobs, n: sizes.append(n) or pool.run_here(jobs)
    )
    for name, options in ("a", []), ("b", ["--jobs", "1"]):
        CliRunner().invoke(main, ["track", str(song.parent), "-o", str(tmp_path / name), *options])
    assert sizes == [7, 1]


def test_the_summary_has_the_songs_tags_and_follows_new_ones(song, tmp_path):
    def row():
        (outcome,) = track_library(song, tmp_path / "out")
        return outcome.status, outcome.title, outcome.artist, outcome.duration

    assert row() == ("tracked", "Sur", "Troilo", 8)
    tags = FLAC(song)
    tags["title"] = "Malena"
    tags.save()
    assert row() == row() == ("up-to-date", "Malena", "Troilo", 8)


def test_a_picture_has_curves_only_when_asked(song, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def height(picture, *arguments):
        assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
        with Image.open(picture) as image:
            return image.height

    track = "out/a.png", "track", song, "-o", "out", "-f", "beats", "-f", "png"
    convert = "b.png", "convert", "out/a.beats", "b.png", "--audio", song
    plain, with_curves = height(*track), height(*track, "--curves")
    assert plain < with_curves == height(*convert, "--curves")
    monkeypatch.delattr("musicality.tracker.Tracker")
    assert height(*convert) == plain
