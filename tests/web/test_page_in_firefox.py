"""The practice page's main path in Firefox, with the host gone for the second visit."""

import pytest
from editor.support import until
from marionette_driver import By
from processes import pulse_server
from web.listening import assert_drill, beats_of, read_track, write_song
from web.support import save

from musicality import read_beats
from musicality.demo import groove


@pytest.fixture
def speakers(own_pulse, tmp_path):
    """Firefox plays nothing on a machine that has no sound device."""
    with pulse_server(tmp_path):
        yield


def test_tracking_playing_and_saving(speakers, firefox, host, tmp_path, tracker):
    def text(id):
        return firefox.find_element(By.ID, id).text

    def click(*selectors):
        for selector in selectors:
            firefox.find_element(By.CSS_SELECTOR, selector).click()

    def add(path):
        firefox.execute_script("document.getElementById('file').hidden = false")
        firefox.find_element(By.ID, "file").send_keys(str(path))
        until(lambda: text("title") == path.stem)

    def download(button, pattern):
        click("#save-tab", button)
        until(lambda: any(path.stat().st_size for path in saved.glob(pattern)))
        until(lambda: not any(saved.glob("*.part")))
        return next(saved.glob(pattern))

    saved = tmp_path / "saved"
    saved.mkdir()
    firefox.set_prefs({"browser.download.folderList": 2, "browser.download.dir": str(saved)})
    firefox.navigate(host.page)
    add(write_song(tmp_path / "tango.wav"))
    assert text("facts") == "120 BPM · 16 eights · 1:04"
    click("[aria-label='eight 2']", *["#slower"] * 4, "#keep", "#count-tab", "[value=clicks]")

    host.cut_off()
    firefox.navigate("about:blank")
    firefox.navigate(host.page)
    until(lambda: "1 loop" in text("songs"))
    click("#songs a")
    until(lambda: text("kept") == "Eight 2 · 80%")
    click("#play")
    until(lambda: text("clock").startswith("Repeat 2"))
    assert_drill(*read_track(download("#save-track", "*.wav")), beats_of([0.8] * 4, 8)[0])

    click("[aria-label='All songs']")
    add(song := save(tmp_path / "waltz.mp3", groove(150, 16, 3, 44_100)[0], 44_100))
    found, expected = read_beats(download("#save-json", "*.json")), tracker(song)
    assert found.beats == pytest.approx(expected.beats, abs=0.001)
    assert found.counts.tolist() == expected.counts.tolist()
