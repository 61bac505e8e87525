"""Using the page as a person does, with real keys and a real pointer."""

from playwright.sync_api import expect

from musicality.datasets import open_dataset
from musicality.editor.songs import key_of

SONG = f"#{key_of('song')}"
LANES = {"sections": 34, "beats": 86, "wave": 150, "counts": -58}
"""Pixels from the timeline's top, or from its bottom."""

# The page keeps its state to itself, so this catches it on its way past.
WATCH = """async () => {
  const { Editor } = await import("/static/song/editor.js");
  const { changed } = Editor.prototype;
  Editor.prototype.changed = function () { window.editor = this; changed.call(this); };
  document.getElementById("tools").dispatchEvent(new Event("pointerleave"));
}"""


def ready(tab):
    expect(tab.locator("#workbench")).not_to_have_attribute("inert", "")
    expect(tab.locator("#verdict")).not_to_contain_text("listening")
    tab.evaluate(WATCH)
    return tab


def press(tab, keys):
    for key in keys.split():
        tab.keyboard.press(key)


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def answer(tab, text=""):
    """Say yes to the next question that the page asks."""
    tab.once("dialog", lambda dialog: dialog.accept(text))


def proposal(tab):
    """The bar with the tracker's proposal, once the tracker has answered the last edit."""
    tab.wait_for_function("() => !editor.tracking.busy")
    return tab.locator("#proposal")


def describe(tab, label, text):
    tab.get_by_label(label, exact=True).click()
    press(tab, "Control+End")
    tab.keyboard.type(text)
    press(tab, "Escape")


def saved(tab, folder, id="song"):
    """The song's track, once the page says that all is saved."""
    expect(tab.locator("#save-status")).to_contain_text("Saved")
    return next(track for track in open_dataset(folder).tracks if track.id == id)


def point(tab, time, lane="wave"):
    """Where a time is on the page."""
    tab.locator("#timeline").scroll_into_view_if_needed()
    box = tab.locator("#timeline").bounding_box()
    x = tab.evaluate("(time) => editor.view.x(time)", time)
    return box["x"] + x, box["y"] + LANES[lane] % box["height"]


def drag(tab, start, end, lane="wave"):
    tab.mouse.move(*point(tab, start, lane))
    tab.mouse.down()
    tab.mouse.move(*point(tab, end, lane), steps=3)
    tab.mouse.up()


def tap_at(tab, times, tap=lambda tab: tab.keyboard.press("t")):
    """Tap when the song is at each of `times`. Its clock is set, so load cannot matter."""
    if not tab.evaluate("editor.player.playing"):
        tap(tab)
    for time in times:
        tab.evaluate(
            """(time) => { editor.player.time = (moment) => moment
              ? time + Math.min(0, moment - window.pressedAt) / 1000 : time;
              for (const name of ["keydown", "pointerdown"]) addEventListener(
                name, (event) => { window.pressedAt = event.timeStamp; }, { capture: true }) }""",
            float(time),
        )
        tap(tab)
    tab.evaluate("delete editor.player.time")
