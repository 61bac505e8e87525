"""What earlier releases' editors stored opens whole. They wrote the JSON files beside this."""

import json
import shutil
from pathlib import Path

import pytest
from editor.driving import SONG, button, press, ready, saved
from editor.support import BEATS, write_song
from playwright.sync_api import expect

from musicality.datasets import open_dataset
from musicality.editor.songs import key_of


@pytest.fixture
def stored(request):
    release = getattr(request, "param", "6cce688")
    return json.loads(Path(__file__).with_name(f"stored_by_{release}.json").read_bytes())


@pytest.fixture
def folder(tmp_path, stored):
    for name, text in stored["files"].items():
        path = tmp_path / "songs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_song(path) if text is None else path.write_bytes(text.encode())
    return tmp_path / "songs"


def test_an_annotation_and_its_versions(open_tab, address, folder):
    before = open_dataset(folder).tracks[-1]
    rhythm, meta = before.read(), before.meta
    assert (meta.state, meta.notes, rhythm.sections[-1].label) == ("checked", "late at 4", "Chorus")
    tab = ready(open_tab(address + SONG))
    expect(tab.locator("#checked")).to_have_text("✓ Checked")
    button(tab, "Earlier versions").click()
    expect(tab.locator("#version-rows button:enabled")).to_have_count(4)
    press(tab, "Escape Delete Control+z")
    after = saved(tab, folder)
    assert (after.read(), after.read().sections, after.meta) == (rhythm, rhythm.sections, meta)


def test_the_journal_and_the_bin(client, folder):
    cut_off = open_dataset(folder).tracks[0]
    assert (cut_off.read().beats.tolist(), cut_off.meta.artist) == ((BEATS + 0.25).tolist(), "Band")

    def versions(song):
        return len(client.get(f"/api/songs/{song['key']}/versions").json()["versions"])

    client.get(SONG.replace("#", "/api/songs/"))
    audio = (folder / "song.wav").read_bytes()
    assert versions(client.post("/api/songs?name=binned.mp3", content=audio).json()) == 0
    (binned,) = client.get("/api/songs/bin").json()["songs"]
    restored = client.post(f"/api/songs/bin/{binned['number']}").json()
    song = client.get(f"/api/songs/{restored['key']}").json()
    assert (len(song["content"]["beats"]), song["details"]["notes"]) == (32, "in the bin")
    assert versions(restored) == 2


def with_its_draft(tab, folder, stored):
    for name, value in stored["localStorage"].items():
        name = name.replace("FOLDER", key_of(str(folder.resolve())))
        tab.evaluate("([name, value]) => localStorage.setItem(name, value)", [name, value])
    tab.get_by_role("link", name="draft").click()
    return saved(ready(tab), folder, "draft")


@pytest.mark.parametrize("stored", ["565a80d"], indirect=True)
def test_marks_answers_versions_and_a_draft_of_version_2(open_tab, address, folder, stored):
    before = open_dataset(folder).tracks[-1]
    rhythm, meta = before.read(), before.meta
    assert meta.extra["marks"].keys() == {"downbeats", "count_ones", "hints", "confirmed"}
    tab = ready(open_tab(address + SONG))
    button(tab, "Earlier versions").click()
    kept = sum(name.endswith("/song.beats") for name in stored["files"]) - 1
    expect(tab.locator("#version-rows button:enabled")).to_have_count(kept)
    press(tab, "Escape Delete Control+z")
    after = saved(tab, folder)
    assert (after.read(), after.meta) == (rhythm, meta)
    track = with_its_draft(open_tab(address), folder, stored)
    assert (len(track.read().beats), track.meta.artist) == (32, "Band")


def test_a_draft(open_tab, address, folder, stored):
    track = with_its_draft(open_tab(address), folder, stored)
    assert (track.read().beats.tolist(), track.meta.notes) == (
        (BEATS + 0.25).tolist(),
        "never sent",
    )


def test_a_draft_and_the_list_of_songs_of_565a80d(open_tab, address, folder):
    release = Path(__file__).parents[1] / "release/565a80d"
    shutil.rmtree(folder)
    write_song(shutil.copytree(release / "songs", folder) / "tracks/song.wav")
    tab = open_tab(address)
    for name, value in json.loads((release / "localStorage.json").read_bytes()).items():
        name = name.replace("FOLDER", key_of(str(folder.resolve())))
        tab.evaluate("([name, value]) => localStorage.setItem(name, value)", [name, value])
    tab.get_by_role("link", name="song").click()
    assert saved(ready(tab), folder).meta.notes == "sent and never sent"
