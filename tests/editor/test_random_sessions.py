"""Long, seeded runs of whatever a person can do, in two tabs, with the promises checked throughout.

Set MUSICALITY_SESSIONS to run more seeds than the usual two.
"""

import os
import random
from dataclasses import dataclass

import numpy as np
import pytest
from editor.driving import SONG, answer, button, drag, point, press, proposal, ready
from editor.support import DoubtingModel
from playwright.sync_api import expect

from musicality.datasets import open_dataset

STEPS = 70
WHOLE_SONG = (-np.inf, np.inf)
NOTHING = (0, 0)


@pytest.fixture
def model():
    return DoubtingModel()


def document(tab):
    return tab.evaluate("editor.document")


def rows(beats):
    return [(round(beat["time"], 6), beat["position"], beat["count"]) for beat in beats]


def stored_rows(rhythm):
    columns = zip(rhythm.beats.tolist(), rhythm.positions, rhythm.counts, strict=True)
    return [(round(time, 6), position, count) for time, position, count in columns]


@dataclass
class Touched:
    """The seconds within which a step may move beats, and those within which it may number them."""

    times: tuple[float, float] = NOTHING
    numbers: tuple[float, float] | None = None
    """By default the same."""

    def check(self, before, after):
        numbered = self.numbers or self.times
        for (low, high), width in ((self.times, 1), (numbered, 3)):
            outside = [
                [row[:width] for row in rows(each["beats"]) if not low <= row[0] < high]
                for each in (before, after)
            ]
            assert outside[0] == outside[1]


class Session:
    def __init__(self, tabs, folder, seed):
        self.tabs, self.folder, self.random = tabs, folder, random.Random(seed)
        self.tab = tabs[0]
        self.notes, self.checked, self.log = [], [], []

    def track(self):
        (track,) = open_dataset(self.folder).tracks
        return track

    def step(self):
        if self.random.random() < 0.12:
            self.tab = self.tabs[self.tab is self.tabs[0]]
        self.tab.bring_to_front()  # A tab behind another is slow to draw.
        actions = [getattr(self, name) for name in dir(self) if name.startswith("do_")]
        action = self.random.choice([*actions, self.do_passage, self.do_accept, self.do_drag])
        self.log.append(action.__name__)
        before, acknowledged = document(self.tab), stored_rows(self.track().read())
        press(self.tab, "Home")
        touched = action()
        proposal(self.tab)
        after = document(self.tab)
        if touched:
            touched.check(before, after)
            if action != self.do_section:
                labels = [[each["label"] for each in d["sections"]] for d in (before, after)]
                assert labels[0] == labels[1]
        if after != before and action not in (self.do_reload, self.do_note):
            self.check_saved(acknowledged)
        self.check_promises()

    def check_saved(self, acknowledged):
        """The edit is stored. After a conflict, so is the version that it replaces."""
        status = self.tab.locator("#save-status")
        expect(status).not_to_have_text("Saving…")
        if status.inner_text() == "Not saved":
            assert stored_rows(self.track().read()) == acknowledged
            button(self.tab, "Keep mine").click()
            expect(status).to_contain_text("Saved")
            kept = [
                open_dataset(each).tracks[0].read() for each in self.folder.glob("*/versions/*/*")
            ]
            assert acknowledged in map(stored_rows, kept)
        mine, rhythm = document(self.tab), self.track().read()
        assert stored_rows(rhythm) == rows(mine["beats"])
        starts = [each["start"] for each in mine["sections"]]
        assert [each.start for each in rhythm.sections] == pytest.approx(starts, abs=1e-5)

    def check_promises(self):
        track = self.track()
        assert all(note in track.meta.notes for note in self.notes)
        assert track.meta.state != "checked" or stored_rows(track.read()) in self.checked

    def go_to_a_beat(self):
        """Returns its time."""
        times = [beat["time"] for beat in document(self.tab)["beats"] if beat["time"] < 8.5]
        time = self.random.choice(times or [1])
        self.tab.mouse.click(*point(self.tab, time))
        return self.tab.evaluate("editor.beats[editor.current()]?.time") or 0

    def do_drag(self):
        time = self.go_to_a_beat()
        drag(self.tab, time, time + self.random.choice([-0.25, 0.08, 0.25]), "beats")
        return Touched((time - 0.3, time + 0.3))

    def do_add(self):
        time = self.random.uniform(0.2, 8.5)
        self.tab.mouse.dblclick(*point(self.tab, time))
        return Touched((time - 0.02, time + 0.02))

    def do_delete_or_nudge(self):
        time = self.go_to_a_beat()
        press(self.tab, self.random.choice(["Delete", ". .", ","]))
        # A beat too many takes its number out of its bar.
        return Touched((time - 0.02, time + 0.02), (time - 0.6, time + 3.1))

    def do_mark(self):
        self.go_to_a_beat()
        press(self.tab, self.random.choice(["1", "8", "1 i"]))
        return Touched(NOTHING, WHOLE_SONG)

    def do_passage(self):
        start = self.random.uniform(0.5, 6)
        end = start + self.random.uniform(1, 3)
        drag(self.tab, start, end)
        press(self.tab, self.random.choice(["d", "h", "o", "Shift+o", "3", "x", "f", "u", "."]))
        return Touched((start - 1, end + 1))

    def do_whole_song(self):
        beats = len(document(self.tab)["beats"])
        press(self.tab, self.random.choice(["o", "4", "u", "h" if beats > 25 else "d"]))
        return Touched(WHOLE_SONG)

    def do_section(self):
        self.go_to_a_beat()
        press(self.tab, self.random.choice("bbmj"))
        return Touched()

    def do_accept(self):
        before, proposed = document(self.tab), self.tab.evaluate("editor.proposal")
        press(self.tab, "y")
        after = document(self.tab)["beats"]
        assert rows(after) == rows(proposed or before["beats"])
        placed = {beat["time"] for beat in before["beats"] if beat.get("placed")}
        assert placed <= {beat["time"] for beat in after}
        return Touched(WHOLE_SONG)

    def do_doubt(self):
        if not self.tab.evaluate("editor.doubts.length"):
            return Touched()
        press(self.tab, "g")
        self.tab.wait_for_function("() => editor.trial || /settled/.test(toast.textContent)")
        if not self.tab.evaluate("editor.trial?.doubt"):
            return Touched()
        heard, keys = (
            self.tab.evaluate("editor.shown"),
            self.random.choice(["y", "v", "r y", "Escape"]),
        )
        press(self.tab, f"Space {keys}")
        if keys == "y":
            assert rows(document(self.tab)["beats"]) == rows(heard)
        return Touched(WHOLE_SONG if keys == "y" else NOTHING)

    def do_undo(self):
        before = document(self.tab)
        if self.tab.evaluate("editor.annotation.canUndo"):
            press(self.tab, "Control+z Control+y")
            assert document(self.tab) == before
            press(self.tab, "Control+z")

    def do_check(self):
        press(self.tab, "c")
        self.checked.append(rows(document(self.tab)["beats"]))
        return Touched()

    def do_note(self):
        self.notes.append(f"<{len(self.log)}>")
        self.tab.get_by_label("Notes").click()
        press(self.tab, "Control+End")
        self.tab.keyboard.insert_text(self.notes[-1])
        press(self.tab, "Escape")
        expect(status := self.tab.locator("#save-status")).not_to_have_text("Saving…")
        if status.inner_text() == "Not saved":  # The other tab has changed them too.
            button(self.tab, "Load the other version").click()
            expect(status).to_contain_text("Saved")
            ready(self.tab)
            self.notes.pop()
            return None
        return Touched()

    def do_rename(self):
        answer(self.tab, name := f"take {len(self.log)}")
        button(self.tab, "Rename song").click()
        expect(self.tab.locator("#title")).to_have_text(name)
        return Touched()

    def do_reload(self):
        self.tab.reload()
        assert rows(document(ready(self.tab))["beats"]) == stored_rows(self.track().read())


@pytest.mark.parametrize("seed", range(int(os.environ.get("MUSICALITY_SESSIONS", "2"))))
def test_a_long_session_keeps_every_promise(open_tab, address, folder, seed):
    first = ready(open_tab(address + SONG))
    expect(first.locator("#save-status")).to_contain_text("Saved")
    session = Session([first, ready(open_tab(address + SONG))], folder, seed)
    for _ in range(STEPS):
        try:
            session.step()
        except AssertionError as error:
            error.add_note(f"after {session.log}")
            raise
