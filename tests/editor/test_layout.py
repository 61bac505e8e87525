"""The song page fits the window, and no control moves or is covered, whatever the page says."""

import pytest
from editor.driving import SONG, button, drag, point, press, proposal, ready, tap_at
from editor.support import BEATS, DoubtingModel
from playwright.sync_api import expect

from musicality.datasets import open_dataset, save_annotation

SIZES = {"laptop": (1366, 650), "desk": (1280, 800), "tablet": (768, 1024), "phone": (375, 667)}
CONTROLS = """() => [...song.querySelectorAll("a, button, select, input, textarea, canvas")]
  .map((control, index) => [control, index, control.getBoundingClientRect()])
  .filter(([control]) => control.checkVisibility({ visibilityProperty: true }))
  .map(([control, index, { x, y, width, height }]) => {
    const found = document.elementFromPoint(x + width / 2, y + height / 2);
    control.dataset.name ??= control.closest("#toast") ? "offer" : `${control.id} ${index}`;
    const fits = x >= 0 && y >= 0 && x + width <= innerWidth && y + height <= innerHeight;
    const showsAll = !control.matches("button") || control.scrollWidth <= width + 1;
    const isUsable = fits && showsAll && control.contains(found);
    return [control.dataset.name, [x, y, width, height], isUsable];
  })"""


@pytest.fixture
def model():
    return DoubtingModel()


@pytest.mark.parametrize("size", SIZES)
def test_each_control_stays_under_its_own_centre(open_tab, address, folder, size):
    tab, places = open_tab(address + SONG), {}
    tab.set_viewport_size(dict(zip(("width", "height"), SIZES[size], strict=True)))
    ready(tab)

    def check(state):
        assert tab.evaluate("document.documentElement.scrollHeight") <= SIZES[size][1], state
        for name, box, is_usable in tab.evaluate(CONTROLS):
            assert is_usable, f"{name}, {state}"
            assert name == "offer" or places.setdefault(name, box) == box, f"{name}, {state}"

    def show(tools):
        if tab.locator("#tabs").is_visible():
            tab.locator("#tabs").get_by_text(tools).click()

    for tools in ("Listen", "Taps", "Details", "Files", "Fix"):
        show(tools)
        check(tools)
    drag(tab, 1, 3)
    check("a selection")
    press(tab, "3")
    expect(tab.locator("#toast button")).to_be_visible()
    check("a message with an offer")
    press(tab, "Control+z Escape c")
    check("checked")
    press(tab, "c g")
    expect(tab.locator("#proposal")).to_contain_text("Doubt")
    check("a doubt")
    box = button(tab, "Hear mine").bounding_box()
    for heard in ("yours", "that", "yours"):
        tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(tab.locator("#proposal")).to_contain_text(f"You are hearing {heard}")
        check("comparing")
    press(tab, "Escape Space Home")

    show("Taps")
    box = button(tab, "Tap").bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] - 4)
    tap_at(tab, BEATS[1:9], lambda tab: (tab.mouse.down(), tab.mouse.up(), check("tapping")))
    expect(tab.locator("#proposal")).to_contain_text("8 tapped beats")
    press(tab, "Space Escape Home")

    show("Details")
    tab.get_by_label("Notes").click()
    for key in "a long note " * 8:
        tab.keyboard.press(key)
    press(tab, "Escape")
    check("typing")
    expect(tab.locator("#save-status")).to_contain_text("Saved")
    rhythm = open_dataset(folder).tracks[0].read()
    save_annotation(folder, "song", rhythm.replace(beats=rhythm.beats + 0.01), overwrite=True)
    tab.mouse.click(*point(tab, 1))
    press(tab, "Delete")
    proposal(tab)
    expect(button(tab, "Keep mine")).to_be_visible()
    check("a conflict")
