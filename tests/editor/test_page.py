"""The page as people use it, in Chromium."""

import numpy as np
import pytest
from editor.driving import (
    SONG,
    answer,
    button,
    describe,
    drag,
    point,
    press,
    ready,
    saved,
    tap_at,
)
from editor.support import BEATS, MODELS_POSITIONS, TRUTH, files_in, write_song
from playwright.sync_api import expect

from musicality.audio import SAMPLE_RATE, read_mono, write_audio
from musicality.datasets import open_dataset, save_annotation
from musicality.formats import read_beats
from musicality.formats.song import read_header
from musicality.rhythm import Rhythm

HALF_A_BAR_OUT = Rhythm(BEATS, MODELS_POSITIONS)


def test_open_fix_a_wrong_bar_phase_undo_and_reload(open_tab, address, folder):
    tab = open_tab(address)
    tab.get_by_role("link", name="song").click()
    track = saved(ready(tab), folder)
    assert track.meta.state == "suggested"
    assert track.read().positions.tolist() == MODELS_POSITIONS.tolist()
    expect(tab.locator("#tempo")).to_have_text("120.0")

    press(tab, "ArrowRight " * 6 + "8")
    expect(tab.locator("#count")).to_have_text("1")
    expect(tab.locator("#verdict")).to_have_text("Differs from the model in 1 place")
    track = saved(tab, folder)
    assert (track.meta.state, track.read().counts[5]) == ("edited", 1)
    assert track.read().positions.tolist() == TRUTH.positions.tolist()

    press(tab, "Control+z")
    track = saved(tab, folder)
    assert track.meta.state == "suggested"
    assert track.read().positions.tolist() == MODELS_POSITIONS.tolist()

    press(tab, "Control+Shift+z c")
    tab.get_by_label("Notes").click()
    tab.keyboard.type("1 d h are keys, but not here")
    saved(tab, folder)
    tab.reload()
    expect(ready(tab).locator("#count")).to_have_text("1")
    expect(tab.get_by_label("Notes")).to_have_value("1 d h are keys, but not here")
    expect(tab.locator("#checked")).to_have_text("✓ Checked")

    press(tab, "?")
    expect(tab.get_by_role("dialog")).to_contain_text("This is a 1 of the bar")


def test_fixing_by_pointer_and_downloading(open_tab, address, folder):
    save_annotation(folder, "song", TRUTH)
    tab = ready(open_tab(address + SONG))
    drag(tab, 1.5, 1.6, "beats")
    tab.mouse.click(*point(tab, 2.5))
    button(tab, "Delete").click()
    tab.mouse.dblclick(*point(tab, 2.4))
    drag(tab, 2.8, 3.8)
    button(tab, "Later").click()
    button(tab, "Deselect").click()
    drag(tab, 4.8, 6.8)
    button(tab, "Clear").click()
    rhythm = saved(tab, folder).read()
    assert rhythm.beats[:10] == pytest.approx([0.5, 1, 1.6, 2, 2.4, 3, 3.5, 4, 4.5, 7], abs=0.012)
    assert rhythm.beats[5:8] == pytest.approx([3.005, 3.505, 4])
    assert rhythm.positions[:10].tolist() == [4, 1, 2, 3, 4, 1, 2, 3, 4, 1]

    tab.get_by_label("Format").select_option("json")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download").click()
    download.value.save_as(copy := folder.parent / download.value.suggested_filename)
    assert (copy.name, read_beats(copy).replace(sections=())) == ("song.json", rhythm)

    describe(tab, "Artist", "Troilo")
    tab.get_by_label("Format").select_option("traktor")
    with tab.expect_download() as download:
        button(tab, "Download").click()
    assert 'ARTIST="Troilo"' in download.value.path().read_text()
    raw = "(options) => options.filter((each) => each.text.startsWith(`${each.value} (`)).length"
    assert tab.locator("#format option").evaluate_all(raw) == 0

    tab.get_by_label("Format").select_option("edl")
    tab.get_by_label("Timeline's frame rate").select_option("29.97df")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download").click()
    assert "FCM: DROP FRAME" in download.value.path().read_text()


@pytest.mark.parametrize(
    ("snap", "delay", "group", "counts"),
    [(False, "80", "8s", [1, 2, 3, 4, 5, 6]), (True, "50", "4s", [0] * 6)],
)
def test_tapping_from_nothing_on_a_phone(open_tab, address, folder, snap, delay, group, counts):
    save_annotation(folder, "song", Rhythm())
    tab = ready(open_tab(address + SONG, phone=True))
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
    button(tab, "Taps").tap()
    tab.get_by_label("Delay").tap()
    press(tab, "Control+a")
    tab.keyboard.type(delay)
    tab.get_by_label("Snap to the audio").set_checked(snap)
    tab.get_by_role("button", name=group).tap()
    tap_at(tab, BEATS[1:7] + 0.08, lambda tab: button(tab, "Tap").tap())
    button(tab, "Use them").tap()
    assert float(tab.locator("#tempo").inner_text()) == pytest.approx(120, abs=1)
    rhythm = saved(tab, folder).read()
    assert rhythm.beats == pytest.approx(BEATS[1:7], abs=0.012)
    assert (rhythm.positions.tolist(), rhythm.counts.tolist()) == ([1, 2, 3, 4, 1, 2], counts)
    button(tab, "Fix").tap()
    button(tab, "Undo").tap()
    assert len(saved(tab, folder).read().beats) == 0


def test_recording_and_dropping_in_files(open_tab, address, folder):
    tab = open_tab(address)
    tab.get_by_role("button", name="Record").click()
    tab.get_by_label("Name").click(click_count=3)
    tab.keyboard.type("First class")
    expect(tab.locator("#recorded")).not_to_have_text("0:00")
    tab.get_by_role("button", name="Stop and save").click()
    expect(tab.locator("#title")).to_have_text("First class")
    assert len(read_mono(folder / "tracks" / "First class.webm")) > 0.3 * SAMPLE_RATE

    text = tab.evaluate_handle("""() => {
      const data = new DataTransfer();
      data.items.add(new File(["some words"], "<i>notes.mp3"));
      return data;
    }""")
    tab.dispatch_event("body", "drop", {"dataTransfer": text})
    expect(tab.locator("#uploads")).to_contain_text("notes.mp3: not an audio file")
    tab.locator("#files").set_input_files(folder / "song.wav")
    expect(tab.locator("#title")).to_have_text("song (2)")
    assert files_in(folder / "tracks") == {"First class.webm", "song (2).wav"}


def test_two_tabs_on_one_song_get_a_conflict(open_tab, address, folder):
    save_annotation(folder, "song", TRUTH)
    first, second = (ready(open_tab(address + SONG)) for _ in range(2))
    press(first, "d")
    assert saved(first, folder).read().tempo == pytest.approx(240)
    press(second, "h")
    expect(second.get_by_role("alert")).to_contain_text("changed in another tab")
    assert saved(first, folder).read().tempo == pytest.approx(240)

    first.reload()
    expect(first.locator("#tempo")).to_have_text("240.0")

    second.get_by_role("button", name="Keep mine").click()
    assert saved(second, folder).read().tempo == pytest.approx(60)
    press(first, "o")
    first.get_by_role("button", name="Load the other version").click()
    expect(first.locator("#tempo")).to_have_text("60.0")
    assert saved(first, folder).read().beats[0] == 1


def test_edits_outlive_a_lost_server_and_a_closed_tab(open_tab, address, folder):
    save_annotation(folder, "song", HALF_A_BAR_OUT)
    tab = ready(open_tab(address + SONG))
    tab.route("**/api/**", lambda route: route.abort())
    press(tab, "ArrowRight ArrowRight 1")
    expect(tab.get_by_role("alert")).to_contain_text("Not saved: the server does not answer")
    tab.close()

    tab = ready(open_tab(address + SONG))
    assert saved(tab, folder).read().positions.tolist() == TRUTH.positions.tolist()
    press(tab, "o")
    tab.close()  # At once, before the save that the edit asked for.
    expect(ready(open_tab(address + SONG)).locator("#save-status")).to_contain_text("Saved")
    assert open_dataset(folder).tracks[0].read().beats == pytest.approx(BEATS + 0.25)


def test_a_song_with_an_unreadable_annotation_can_start_afresh(open_tab, address, folder):
    (folder / "song.txt").write_text("0.5\t1\nsoon\t2\n1.5\t3\n")
    tab = open_tab(address + SONG)
    expect(tab.get_by_role("alert")).to_contain_text("Cannot open this song: song.txt")
    tab.get_by_role("button", name="Start without that file").click()
    assert saved(ready(tab), folder).read().tempo == pytest.approx(120, abs=0.1)
    assert (folder / "song.txt").read_text().startswith("0.5")


def test_the_list_sorts_searches_and_keeps_text_as_text(open_tab, address, folder):
    markup = "<img src=x onerror=alert(1)>"
    for name in [*(f"take {number}" for number in range(130)), f"zz hard {markup}"]:
        (folder / f"{name}.wav").touch()
    write_song(folder / f"zz hard {markup}.wav", np.arange(1, 3))
    save_annotation(folder, "song", TRUTH, {"artist": "Héctor", "tags": [markup], "notes": markup})
    tab = open_tab(address)
    names = tab.locator("#rows strong")
    expect(names.first).to_have_text(f"zz hard {markup}")
    expect(names).to_have_count(100)
    names.last.scroll_into_view_if_needed()
    expect(names).to_have_count(132)

    tab.get_by_label("Search").press_sequentially("HECTOR img")
    expect(tab.locator("#rows a")).to_have_text([f"songHéctor · {markup}checked120.0 BPM90%"])
    names.first.click()
    expect(tab.get_by_label("Notes")).to_have_value(markup)
    expect(tab.locator("img[src=x]")).to_have_count(0)


def test_the_lists_order_and_filter_outlast_a_reload(open_tab, address):
    tab = open_tab(address)
    tab.get_by_label("Order").select_option("tempo")
    tab.get_by_label("State").select_option("edited")
    tab.reload()
    expect(tab.get_by_label("Order")).to_have_value("tempo")
    expect(tab.locator("#nothing")).to_have_text("No song matches.")


def test_a_double_click_on_record_opens_the_microphone_once(open_tab, address):
    tab = open_tab(address)
    tab.evaluate("""() => {
      const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
      const allowed = new Promise((resolve) => { window.allow = resolve; });
      window.streams = [];
      navigator.mediaDevices.getUserMedia = async (wanted) => {
        await allowed;
        streams.push(await open(wanted));
        return streams.at(-1);
      };
    }""")
    button(tab, "Record").dblclick()
    tab.evaluate("allow()")
    answer(tab)
    button(tab, "Discard").click()
    assert tab.evaluate("streams.map((stream) => stream.active)") == [False]


def test_a_dropped_click_track_is_listed(open_tab, address, folder):
    tab, audio = open_tab(address), (folder / "song.wav").read_bytes()
    tab.locator("#files").set_input_files({"name": "a.click.wav", "mimeType": "", "buffer": audio})
    expect(tab.locator("#title")).to_have_text("a click")


def download(tab, folder, format):
    tab.get_by_label("Format").select_option(format)
    with tab.expect_download() as coming:
        button(tab, "Download").click()
    coming.value.save_as(path := folder.parent / coming.value.suggested_filename)
    return path


def test_a_download_is_never_of_other_beats_in_silence(song, open_tab, address, folder):
    other = ready(open_tab(address + SONG))
    press(other, "Delete")
    saved(other, folder)
    button(other, "Earlier versions").click()
    other.locator("#version-rows button").click()
    expect(other.locator("#proposal")).to_be_visible()
    button(other, "Download").click()
    expect(other.locator("#toast")).to_contain_text("accept the proposed beats first")
    assert len(read_beats(download(song, folder, "beats")).beats) == 33
    expect(song.locator("#toast")).to_contain_text("has saved newer ones")


def test_an_exports_warning_reaches_the_page(open_tab, address, folder):
    save_annotation(folder, "song", Rhythm(BEATS, np.arange(33) % 3 + 1))
    tab = ready(open_tab(address + SONG))
    download(tab, folder, "traktor")
    expect(tab.locator("#toast")).to_contain_text("Traktor draws bars of 4")


def test_the_practice_track_has_the_passage_at_the_chosen_speed(song, folder):
    drag(song, 1, 5)
    song.get_by_label("Speed").select_option("0.5")
    path = download(song, folder, "practice")
    # Four beats of count-in and eight of the song, at a second each.
    assert len(read_mono(path)) / SAMPLE_RATE == pytest.approx(12.25, abs=0.1)


def test_a_typed_artist_reaches_the_click_track_and_the_count_sheet(song, folder):
    describe(song, "Artist", "Troilo")
    assert "Troilo" in download(song, folder, "sheet").read_text()
    assert read_header(download(song, folder, "click-mp3"))[0]["artist"] == "Troilo"


def test_search_finds_the_artist_in_a_files_own_tags(open_tab, address, folder):
    write_audio(folder / "b.mp3", [(np.zeros((1, 9000)), 44_100)], tags={"artist": "Pugliese"})
    tab = open_tab(address)
    tab.get_by_label("Search").press_sequentially("pugl")
    expect(tab.locator("#rows strong")).to_have_text(["b"])


def test_taking_the_models_beats_says_that_the_song_is_unchecked(song):
    press(song, "u")
    expect(song.locator("#toast")).to_contain_text("no longer checked")


def test_next_song_is_there_after_a_check_and_a_reload(open_tab, address, folder):
    write_song(folder / "waiting.wav")
    tab = ready(open_tab(address + SONG))
    press(tab, "c")
    saved(tab, folder)
    tab.reload()
    expect(ready(tab).locator("#next-song")).to_have_attribute("aria-disabled", "false")
    tab.locator("#next-song").click()
    expect(tab.locator("#title")).to_have_text("waiting")
