"""The core path in Firefox."""

import numpy as np
import pytest
from editor.driving import LANES, SONG
from editor.support import BEATS, TRUTH, until
from marionette_driver import By
from marionette_driver.keys import Keys

from musicality.datasets import open_dataset


def test_fixing_typing_and_reloading(firefox, address, folder):
    def text(id):
        return "".join(each.text for each in firefox.find_elements(By.ID, id))

    def saved():
        until(lambda: text("save-status").startswith("Saved"))
        return open_dataset(folder).tracks[0]

    def press(keys):
        firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def drag(start, end, lane):
        box = firefox.find_element(By.ID, "timeline").rect
        at = [(round(box["x"] + 18 + 110 * t), round(box["y"] + LANES[lane])) for t in (start, end)]
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*at[0]).pointer_down().pointer_move(*at[1]).pointer_up().perform()

    firefox.navigate(address + SONG)
    assert saved().meta.state == "suggested"
    press(Keys.ARROW_RIGHT * 2 + "8")
    until(lambda: saved().read().positions.tolist() == TRUTH.positions.tolist())

    drag(2, 2.1, "beats")
    drag(5, 7, "wave")
    assert text("scope") == "4 beats selected"
    press("x")
    expected = np.delete(np.where(BEATS == 2, 2.1, BEATS), range(9, 13))
    assert saved().read().beats == pytest.approx(expected, abs=0.015)

    press("c ")
    assert firefox.find_element(By.ID, "play").get_attribute("aria-label") == "Pause"
    press(" ")
    firefox.find_element(By.CSS_SELECTOR, "[data-detail=notes]").click()
    press("x marks the spot")
    assert saved().meta.notes == "x marks the spot"
    place = text("clock")
    firefox.refresh()
    until(lambda: text("checked") == "✓ Checked")
    assert text("clock") == place
