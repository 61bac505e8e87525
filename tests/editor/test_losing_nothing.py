"""Work that a person has done in the page is never lost."""

import pytest
from editor.driving import SONG, answer, button, describe, point, press, ready, saved
from editor.support import BEATS, TRUTH, files_in, write_song
from playwright.sync_api import expect

from musicality.datasets import open_dataset, save_annotation
from musicality.editor.songs import key_of
from musicality.rhythm import Rhythm, Section


def test_details_can_be_typed(song, folder):
    typed = {"Annotator": "Zoe D", "Artist": "Band 18", "Tags": "salsa, live", "Notes": "x d h 3"}
    for label, text in typed.items():
        song.get_by_label(label, exact=True).click()
        song.keyboard.type(text)
    track = saved(song, folder)
    assert (track.meta.annotator, track.meta.artist) == ("Zoe D", "Band 18")
    assert (track.meta.tags, track.meta.notes, track.read()) == (
        ("salsa", "live"),
        "x d h 3",
        TRUTH,
    )


def test_one_tabs_save_leaves_anothers_draft(song, open_tab, address, folder):
    other = ready(open_tab(address + SONG))
    song.route("**/api/**", lambda route: route.abort())
    press(song, "o")
    expect(song.get_by_role("alert")).to_contain_text("kept in this browser")
    press(other, "Delete")
    assert len(saved(other, folder).read().beats) == 32
    song.close()

    again = ready(open_tab(address + SONG))
    button(again, "Keep mine").click()
    assert saved(again, folder).read().beats == pytest.approx(BEATS + 0.25)
    button(again, "Earlier versions").click()
    expect(again.locator("#version-rows button").first).to_contain_text("32 beats")
    expect(again.locator("#version-rows button").first).to_contain_text("replaced in a conflict")


@pytest.mark.parametrize("new_tab", [False, True])
def test_edits_that_lost_a_conflict_can_be_saved_later(song, open_tab, address, folder, new_tab):
    save_annotation(folder, "song", Rhythm(BEATS[:9]), overwrite=True)
    press(song, "o")
    banner = song.get_by_role("alert")
    expect(banner).to_contain_text("Conflict")
    song.get_by_label("All songs").click()
    expect(song.locator("#toast")).to_contain_text("Open it again")
    if new_tab:
        song.close()
        song = ready(open_tab(address + SONG))
        button(song, "Show them").click()
        press(song, "y")
    else:
        song.get_by_role("link", name="song").click()
        button(song, "Keep mine").click()
    assert saved(song, folder).read().beats == pytest.approx(BEATS + 0.25)
    song.reload()
    expect(ready(song).locator("#left-over")).to_be_hidden()


def test_escape_asks_before_it_discards_a_recording(open_tab, address, folder):
    tab, questions = open_tab(address), []
    tab.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    button(tab, "Record").click()
    expect(tab.locator("#recorded")).to_have_text("0:01")
    press(tab, "Escape Escape Escape")
    button(tab, "Stop and save").click()
    expect(tab.locator("#title")).to_contain_text("Recording")
    assert (len(questions), len(files_in(folder / "tracks"))) == (3, 1)


def test_a_song_cannot_be_checked_while_the_model_listens_or_after_it_fails(
    open_tab, address, folder
):
    tab, held = open_tab(address), []
    tab.route("**/suggestion", lambda route: held.append(route))
    tab.get_by_role("link", name="song").click()
    expect(tab.locator("#checked")).to_have_text("Mark as checked")
    for keys in ("c", "a"):
        press(tab, keys)
        expect(tab.locator("#toast")).to_contain_text("still listening")
    held[0].fulfill(status=500, body="out of memory")
    expect(tab.locator("#verdict")).to_have_text("No suggestion: out of memory")
    tab.locator("#checked").click()
    expect(tab.locator("#toast")).to_contain_text("There are no beats")
    expect(tab.locator("#save-status")).to_have_text("Not annotated yet")

    tab.unroute("**/suggestion")
    button(tab, "Try again").click()
    track = saved(tab, folder)
    assert (len(track.read().beats), track.meta.state) == (33, "suggested")


def test_a_version_is_described_and_previewed_before_it_is_restored(song, folder):
    for _ in range(2):
        press(song, "Delete")
        edited = saved(song, folder).read()
    button(song, "Earlier versions").click()
    rows = song.locator("#version-rows small")
    expect(rows).to_contain_text(["32 beats · 120.0 BPM · bars of 4 · edited", "33 beats"])
    press(song, "ArrowDown Enter")
    expect(song.locator("#proposal")).to_contain_text("would add 2 beats")
    assert song.evaluate("editor.player.beatsToClick().length") == 33
    press(song, "d")
    expect(song.locator("#toast")).to_contain_text("Accept the proposed beats first")
    assert saved(song, folder).read() == edited
    button(song, "Restore it").click()
    assert saved(song, folder).read() == TRUTH


def test_a_song_is_renamed_binned_and_put_back(song, folder):
    audio = (folder / "song.wav").read_bytes()
    press(song, "Delete")
    answer(song, "Tango")
    button(song, "Rename song").click()
    expect(song.locator("#title")).to_have_text("Tango")
    answer(ready(song))
    button(song, "Move to the bin").click()
    expect(song.locator("#nothing")).to_contain_text("No songs yet")
    assert [file.read_bytes() for file in folder.glob(".musicality-bin/*/*.wav")] == [audio]
    button(song, "Put it back").click()
    expect(song.locator("#rows strong")).to_have_text("Tango")
    assert len(open_dataset(folder).tracks[0].read().beats) == 32


def versions(tab):
    button(tab, "Earlier versions").click()
    expect(tab.locator("#version-list")).to_be_visible()
    return tab.locator("#version-rows button")


def test_a_tab_goes_on_saving_after_another_renames_its_song(song, open_tab, address, folder):
    other = ready(open_tab(address + SONG))
    answer(other, "Tango")
    button(other, "Rename song").click()
    expect(other.locator("#title")).to_have_text("Tango")
    press(song, "Delete")
    assert len(saved(song, folder, "Tango").read().beats) == 32
    expect(song.locator("#title")).to_have_text("Tango")


@pytest.mark.parametrize("action", ["Move to the bin", "Rename song"])
def test_a_song_keeps_its_work_when_its_twin_comes_and_goes(open_tab, address, folder, action):
    def twins():
        tracks = [track for track in open_dataset(folder).tracks if track.annotation]
        return {track.audio and track.audio.suffix: track.meta.notes for track in tracks}

    (folder / "song.wav").rename(folder / "twin.wav")
    write_song(folder / "twin.flac")
    save_annotation(folder, "twin.wav", TRUTH, {"notes": "leaves"})
    save_annotation(folder, "twin.flac", TRUTH, {"notes": "stays"})
    stays, leaves = (ready(open_tab(f"{address}#{key_of(n)}")) for n in ("twin.flac", "twin.wav"))
    answer(leaves, "other")
    with leaves.expect_response("**/api/songs?rescan"):
        button(leaves, action).click()
    press(stays, "Delete")
    track = saved(stays, folder, "twin")
    assert (len(track.read().beats), track.meta.notes) == (32, "stays")
    if "bin" in action:
        button(leaves, "Put it back").click()
        expect(leaves.locator("#rows strong")).to_have_count(2)
    assert twins() == {".wav": "leaves", ".flac": "stays"}
    expect(versions(stays)).to_have_count(1)


def test_a_new_song_with_a_binned_ones_name_is_another_song(song, folder):
    press(song, "Delete")
    answer(song)
    button(song, "Move to the bin").click()
    expect(song.locator("#nothing")).to_contain_text("No songs yet")
    write_song(folder / "song.wav")
    song.reload()
    song.get_by_role("link", name="song").click()
    saved(ready(song), folder)
    expect(versions(song)).to_have_count(0)
    press(song, "Escape")
    song.get_by_label("All songs").click()
    button(song, "Bin").click()
    song.get_by_role("button", name="Put back song").click()
    song.get_by_role("link", name="song (2)").click()
    assert len(saved(ready(song), folder, "song (2)").read().beats) == 32
    expect(versions(song)).to_have_count(1)


def test_notes_make_no_versions_and_the_original_annotation_is_one(open_tab, address, folder):
    (folder / "song.beats").write_text("".join(f"{time}\n" for time in BEATS[:20]))
    tab = ready(open_tab(address + SONG))
    for word in ("one ", "two ", "three"):
        describe(tab, "Notes", word)
        track = saved(tab, folder)
    assert (track.meta.notes, track.meta.state) == ("one two three", "checked")
    press(tab, "Delete")
    saved(tab, folder)
    expect(versions(tab)).to_have_count(1)
    expect(tab.locator("#version-rows")).to_contain_text("20 beats")
    expect(tab.locator("#version-rows")).to_contain_text("came with the song")


def test_keeping_mine_leaves_the_other_tabs_details(song, open_tab, address, folder):
    other = ready(open_tab(address + SONG))
    press(other, "Delete")
    describe(other, "Artist", "Troilo")
    describe(other, "Notes", "late")
    saved(other, folder)
    press(song, "o")
    describe(song, "Tags", "tango")
    button(song, "Keep mine").click()
    meta = saved(song, folder).meta
    assert (meta.artist, meta.notes, meta.tags) == ("Troilo", "late", ("tango",))
    expect(song.get_by_label("Artist", exact=True)).to_have_value("Troilo")


def test_a_restored_version_has_what_its_preview_showed(open_tab, address, folder):
    save_annotation(folder, "song", TRUTH, {"artist": "Troilo"})
    tab = ready(open_tab(address + SONG))
    press(tab, "o")
    saved(tab, folder)
    tab.get_by_label("Artist", exact=True).click()
    press(tab, "Control+a Delete Escape")
    tab.mouse.click(*point(tab, 7.25))
    press(tab, "b")
    saved(tab, folder)
    versions(tab).last.click()
    expect(tab.locator("#proposal")).to_contain_text("The version of")
    shown = [Section(**each) for each in tab.evaluate("editor.sections")]
    press(tab, "y")
    track = saved(tab, folder)
    assert [(s.start, s.label) for s in track.read().sections] == [
        (s.start, s.label) for s in shown
    ]
    assert (shown[-1].start, track.meta.artist, track.meta.state) == (7, "Troilo", "edited")


@pytest.mark.filterwarnings("ignore:.*cut short")
def test_a_cut_off_file_is_said_to_be(open_tab, address, folder):
    (folder / "song.wav").unlink()
    whole = write_song(folder / "song.mp3", rate=44_100).read_bytes()
    tab = ready(open_tab(address + SONG))
    expect(tab.locator("#damage")).to_be_hidden()
    (folder / "song.mp3").write_bytes(whole[: len(whole) // 2])
    tab.reload()
    expect(tab.locator("#damage")).to_contain_text("only 0:08 of its 0:17")


def test_a_dropped_folder_is_added_and_a_failure_stays_in_view(open_tab, address, folder, tmp_path):
    for number in range(40):
        (folder / f"take {number}.wav").touch()
    write_song(tmp_path / "album" / "disc 1" / "one.wav", [0.5])
    for name in ("cover.jpg", "broken.mp3"):
        (tmp_path / "album" / name).write_text("not a sound")
    tab = open_tab(address)
    expect(tab.locator("#rows a")).to_have_count(41)
    # A scripted drop has no later dragover, so it is lost if its row is redrawn just then.
    expect(tab.locator("#progress")).not_to_contain_text("to hear")
    tab.wait_for_load_state("networkidle")
    press(tab, "End")
    expect(tab.locator("#folder")).not_to_be_in_viewport()
    tab.wait_for_function("() => scrollY + innerHeight >= document.body.scrollHeight - 1")
    browser = tab.context.new_cdp_session(tab)
    data = {"items": [], "files": [str(tmp_path / "album")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": data})
    expect(tab.locator("#rows a")).to_have_count(42)
    expect(tab.locator("#uploads li")).to_contain_text(["broken.mp3: not an audio file"])
    expect(tab.locator("#uploads li")).to_be_in_viewport()
    assert files_in(folder / "tracks") == {"one.wav"}


@pytest.mark.parametrize(
    ("choice", "artist"), [("Keep mine", "Peter Tosh"), ("Load the other version", "Bob Marley")]
)
def test_two_artists_from_two_tabs_are_chosen_between(
    song, open_tab, address, folder, choice, artist
):
    other = ready(open_tab(address + SONG))
    describe(song, "Artist", "Bob Marley")
    saved(song, folder)
    other.get_by_label("Artist", exact=True).click()
    other.keyboard.type("Peter Tosh", delay=90)
    describe(other, "Notes", "live")
    expect(other.get_by_role("alert")).to_contain_text("the artist became “Bob Marley”")
    assert saved(song, folder).meta.artist == "Bob Marley"
    button(other, choice).click()
    meta = saved(other, folder).meta
    assert (meta.artist, meta.notes) == (artist, "live")
    expect(other.get_by_label("Artist", exact=True)).to_have_value(artist)


def test_an_artist_that_came_with_a_song_can_be_cleared(open_tab, address, folder):
    (folder / "song.meta.json").write_text('{"artist": "Troilo"}')
    tab = ready(open_tab(address + SONG))
    tab.get_by_label("Artist", exact=True).click()
    press(tab, "Control+a Delete Escape")
    assert saved(tab, folder).meta.artist == ""
    press(tab, "Delete")
    assert saved(tab, folder).meta.artist == ""
    tab.reload()
    expect(ready(tab).get_by_label("Artist", exact=True)).to_have_value("")


def test_a_song_renamed_in_a_file_manager_keeps_its_corrections(song, folder):
    press(song, "Delete c")
    before = saved(song, folder).read()
    (folder / "song.wav").rename(folder / "tango.wav")
    song.reload()
    track = saved(ready(song), folder, "tango")
    assert (track.read(), track.meta.state) == (before, "checked")
    expect(versions(song)).not_to_have_count(0)
