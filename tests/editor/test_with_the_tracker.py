"""Doubts, corrections that the tracker carries on from, and sections."""

import numpy as np
import pytest
from editor.driving import SONG, answer, button, drag, point, press, ready, saved
from editor.support import BEATS, TRUTH
from playwright.sync_api import expect

from musicality.rhythm import Doubt, Hints, Section

OFF_BEAT = TRUTH.replace(beats=np.where(BEATS >= 5, BEATS + 0.25, BEATS))
SECTIONS = [Section(1, 5, "A", 2, -3), Section(5, 16.5, "B", 6, 1)]


class DoubtingModel:
    """On the off-beat from 5 s, until a hint says otherwise."""

    stamp = "doubting"

    def suggest(self, audio, hints=None):
        if hints and any(np.abs(BEATS - time).min() < 0.05 for time in hints.beats):
            return TRUTH.replace(confidence=0.9, sections=SECTIONS)
        if hints and hints.bpm:
            beats = np.arange(0.5, 16.6, 0.25)
            return TRUTH.replace(beats=beats, positions=(np.arange(65) - 2) % 4 + 1, counts=None)
        doubts = [Doubt(5, 16.5, "phase", Hints(beats=[8]))]
        return OFF_BEAT.replace(confidence=0.5, doubts=doubts, sections=SECTIONS)

    def suggest_once(self, audio):
        return self.suggest(audio) if audio.stem == "song" else TRUTH.replace(confidence=0.1)


@pytest.fixture
def model():
    return DoubtingModel()


@pytest.fixture
def tab(open_tab, address):
    return ready(open_tab(address + SONG))


def test_a_doubts_other_reading_is_heard_and_then_accepted_with_one_key(tab, folder):
    expect(tab.locator("#next-doubt")).to_have_text("Next doubt (1)")
    press(tab, "g")
    expect(tab.locator("#proposal")).to_contain_text("may be on the off-beat")
    heard = "editor.player.playing && editor.player.beatsToClick()[9].time"
    assert tab.evaluate(heard) == 5
    press(tab, "r")
    assert tab.evaluate(heard) == 5.25
    assert saved(tab, folder).read() == OFF_BEAT
    press(tab, "y")
    assert saved(tab, folder).read() == TRUTH
    tab.reload()
    ready(tab).wait_for_function("() => editor.tracked")
    expect(tab.locator("#next-doubt")).to_be_hidden()


def test_the_list_sorts_by_doubt(open_tab, address, folder):
    (folder / "another.wav").touch()
    tab = open_tab(address)
    expect(tab.locator("#rows a").last).to_contain_text("1 doubt")
    tab.get_by_label("Order").focus()
    press(tab, "m")
    expect(tab.locator("#rows strong")).to_have_text(["song", "another"])


def test_one_moved_beat_corrects_the_rest_but_not_earlier_fixes(tab, folder):
    tab.mouse.click(*point(tab, 8.25))
    press(tab, "Delete Home ArrowRight . .")
    mine = saved(tab, folder).read()
    drag(tab, 6.25, 6, "beats")
    expect(tab.locator("#toast")).to_contain_text("The tracker carried on")
    beats = saved(tab, folder).read().beats
    assert beats == pytest.approx([0.51, *BEATS[1:15], *BEATS[16:]], abs=0.01)
    press(tab, "y")
    assert np.count_nonzero(saved(tab, folder).read().beats != mine.beats) == 1
    press(tab, "Control+z")
    assert saved(tab, folder).read() == mine


def test_an_added_beat_is_a_hint_too(tab, folder):
    tab.mouse.dblclick(*point(tab, 6))
    expect(tab.locator("#toast")).to_contain_text("The tracker carried on")
    rhythm = saved(tab, folder).read()
    assert rhythm.beats == pytest.approx(BEATS, abs=0.01)
    assert rhythm.counts.tolist() == TRUTH.counts.tolist()


def test_a_corrected_tempo_is_tracked_and_not_just_divided(tab, folder):
    press(tab, "d")
    expect(tab.locator("#toast")).to_contain_text("The tracker carried on")
    track = saved(tab, folder)
    assert np.diff(track.read().beats) == pytest.approx(0.25)
    assert track.meta.extra["marks"]["hints"] == {"bpm": pytest.approx(240)}


def test_sections_are_moved_renamed_looped_and_saved(tab, folder):
    def spans():
        return [(each.start, each.end, each.label) for each in saved(tab, folder).read().sections]

    assert spans() == []  # The model's are not the person's until one is edited.
    drag(tab, 5, 3.2, "sections")
    answer(tab, "<b>Verse 1")
    tab.mouse.dblclick(*point(tab, 2, "sections"))
    assert spans() == [(1, 3, "<b>Verse 1"), (3, 16.5, "B")]
    tab.reload()
    ready(tab).mouse.click(*point(tab, 7.25))
    press(tab, "b")
    assert spans()[1:] == [(3, 7.25, "B"), (7.25, 16.5, "A")]
    press(tab, "[ m")
    assert spans()[1:] == [(3, 5.25, "B"), (5.25, 16.5, "A")]
    press(tab, "j")
    button(tab, "Loop it").click()
    assert tab.evaluate("editor.player.playing && editor.player.loop") == [3, 16.5]
    assert saved(tab, folder).meta.state == "suggested"
    press(tab, "Control+z " * 3)
    assert spans() == [(1, 3, "<b>Verse 1"), (3, 16.5, "B")]
