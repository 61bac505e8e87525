"""An edit changes what the person meant it to, and nothing else."""

import numpy as np
import pytest
from editor.driving import SONG, button, drag, point, press, proposal, ready, saved, tap_at
from editor.support import BEATS, TRUTH, write_song
from playwright.sync_api import expect

from musicality.datasets import save_annotation
from musicality.rhythm import Rhythm, Section
from musicality.rhythm.record import with_beats


@pytest.mark.parametrize("lane", ["wave", "counts"])
def test_a_drag_from_a_beat_line_selects(song, folder, lane):
    drag(song, 2, 4, lane)
    expect(song.locator("#scope")).to_have_text("4 beats selected")
    expect(button(song, "Undo")).to_be_disabled()


@pytest.mark.parametrize("remove", ["key", "button", "button with a selection"])
def test_a_loop_selects_nothing_and_deleting_a_beat_deletes_one(song, folder, remove):
    press(song, "ArrowRight " * 3 + "l Space l")
    if remove == "key":
        press(song, "Delete")
    else:
        if "selection" in remove:
            drag(song, 5, 7)
        button(song, "Delete").click()
    assert len(saved(song, folder).read().beats) == 32


def test_pointing_at_a_tool_lights_up_what_it_would_touch(song):
    press(song, "ArrowRight " * 3)
    lit = []
    for name in ("Delete", "Double", None, "Double", "Later"):
        button(song, name).hover() if name else drag(song, 5, 7)
        lit.append(song.evaluate("editor.aim?.()"))
    assert lit == [[1.3, 1.7], [0, 17], None, [5, 7], [5, 7]]


@pytest.mark.parametrize("playing", [False, True])
def test_a_double_click_adds_a_beat_under_the_pointer(song, folder, playing):
    song.evaluate("editor.view.scrollTo(8.86 - editor.view.span)")
    if playing:
        press(song, "Space")
    song.mouse.move(*point(song, 8.75))
    for clicks in (1, 2):
        song.mouse.down(click_count=clicks)
        song.mouse.up(click_count=clicks)
        song.wait_for_timeout(120)
    beats = saved(song, folder).read().beats
    assert np.abs(beats - 8.75).min() < 0.02


def test_bars_of_three_in_a_passage_get_counts_that_go_with_them(song, folder):
    drag(song, 3, 6)
    press(song, "3")
    expect(song.locator("#toast")).to_contain_text("The count now breaks at")
    rhythm = saved(song, folder).read()
    assert rhythm.positions[1:11].tolist() == [1, 2, 3, 4, 1, 2, 3, 1, 2, 3]
    assert rhythm.counts[1:11].tolist() == [1, 2, 3, 4, 1, 2, 3, 4, 5, 6]


def test_a_1_of_the_count_in_mid_song_leaves_the_first_half(open_tab, address, folder, model):
    model.suggest = lambda audio, hints=None: TRUTH
    save_annotation(folder, "song", TRUTH)
    tab = ready(open_tab(address + SONG))
    tab.mouse.click(*point(tab, 7))
    press(tab, "8")
    expect(tab.locator("#toast")).to_contain_text("breaks at 0:07.0")
    expect(tab.locator("#verdict")).to_have_text("Differs from the model in 1 place")
    counts = saved(tab, folder).read().counts.tolist()
    assert counts[:21] == [*TRUTH.counts[:13], *range(1, 9)]
    press(tab, "i")
    assert saved(tab, folder).read().counts[1:6].tolist() == [5, 6, 7, 8, 1]


@pytest.mark.parametrize(
    "taps",
    [
        [2, 2.5, 3.5, 4, 4.5, 5, 5.5],
        [2, 2.5, 3, 3.22, 3.5, 4, 4.5, 5, 5.5],
        [2, 2.47, 3.03, 3.45, 4.02, 4.5, 4.97, 5.52],
    ],
    ids=["a miss", "a stumble", "unsteady"],
)
def test_taps_are_fitted_and_shown_before_they_replace_anything(song, folder, taps):
    tap_at(song, taps)
    expect(song.locator("#proposal")).to_contain_text("8 tapped beats at 120")
    assert saved(song, folder).read() == TRUTH
    song.on("dialog", lambda dialog: dialog.accept())
    song.reload()
    press(ready(song), "y")
    rhythm = saved(song, folder).read()
    assert rhythm.beats == pytest.approx(BEATS, abs=0.005)
    assert rhythm.counts[3:11].tolist() == [*range(1, 9)]


def test_early_taps_round_a_loop_number_it_once(song, folder):
    song.get_by_label("Snap to the audio").uncheck()
    press(song, "ArrowRight " * 3 + "l")
    tap_at(song, [1 + (0.5 * step - 0.035) % 4 for step in range(8, 21)])
    press(song, "y")
    rhythm = saved(song, folder).read()
    assert rhythm.beats[1:10] == pytest.approx([*(BEATS[1:9] - 0.035), 5], abs=0.002)
    assert (rhythm.positions == TRUTH.positions).all()
    assert (rhythm.counts == TRUTH.counts).all()


def test_two_stray_taps_change_nothing(song, folder):
    tap_at(song, [2.2, 5.1])
    press(song, "Space")
    expect(song.locator("#toast")).to_contain_text("Nothing changed")
    expect(button(song, "Undo")).to_be_disabled()


def test_a_closed_menu_passes_its_keys_on(song, folder):
    for label in ("Speed", "Meter"):
        song.get_by_label(label).click()
        press(song, "Escape 5")
        assert saved(song, folder).read().meter == 5
        expect(song.get_by_label("Speed")).to_have_value("1")
        press(song, "Control+z")


def test_a_menu_in_use_keeps_its_keys_and_the_delay_passes_on_the_rest(song):
    song.get_by_label("Meter").focus()
    press(song, "ArrowDown Escape")
    song.get_by_label("Delay").dblclick()
    press(song, "3 5")
    expect(button(song, "Undo")).to_be_disabled()
    press(song, "Space")
    expect(button(song, "Pause")).to_be_visible()
    song.reload()
    expect(song.get_by_label("Delay")).to_have_value("35")


def test_a_reload_keeps_the_place_the_loop_and_the_speed(song):
    press(song, "ArrowRight " * 27 + "s + l Space")
    place = "[editor.player.time(), editor.player.speed, ...editor.player.loop, editor.view.start]"
    before = song.evaluate(place)
    song.reload()
    assert ready(song).evaluate(place) == pytest.approx(before)
    assert before[1:4] == [0.85, 13, pytest.approx(17, abs=0.01)]


def test_a_selection_dragged_to_the_edge_scrolls(song):
    song.mouse.move(*point(song, 2))
    song.mouse.down()
    song.mouse.move(1085, point(song, 2)[1], steps=3)
    expect(song.locator("#scope")).to_have_text("30 beats selected")


def test_beats_move_earlier_though_the_first_is_at_0(open_tab, address, folder):
    save_annotation(folder, "song", TRUTH.replace(beats=BEATS - 0.5))
    tab = ready(open_tab(address + SONG))
    press(tab, "Control+a , ,")
    assert saved(tab, folder).read().beats == pytest.approx([0, *(BEATS[1:] - 0.51)])


def test_a_gap_is_filled_with_one_key(song, folder):
    drag(song, 3, 6.5)
    press(song, "x f")
    assert saved(song, folder).read() == TRUTH


def test_marking_a_bars_1_says_where_it_breaks_the_count(song):
    press(song, "ArrowRight " * 2 + "1 " + "ArrowRight " * 10 + "1")
    expect(song.locator("#toast")).to_contain_text("The count now breaks at 0:06.0.")


def test_a_1_of_the_bar_on_a_downbeat_changes_no_count(song, folder):
    song.mouse.click(*point(song, 7))
    press(song, "8")
    counted = saved(song, folder).read()
    song.mouse.click(*point(song, 3))
    press(song, "1")
    proposal(song)
    assert saved(song, folder).read() == counted


def test_an_added_beat_renumbers_the_rest_only_when_asked(open_tab, address, folder):
    missed = Rhythm(np.delete(BEATS, 7), TRUTH.positions[:-1], TRUTH.counts[:-1])
    save_annotation(folder, "song", missed)
    tab = ready(open_tab(address + SONG))
    tab.mouse.dblclick(*point(tab, 4))
    assert (np.delete(saved(tab, folder).read().counts, 7) == missed.counts).all()
    press(tab, "i")
    assert digits(saved(tab, folder).read().counts) == digits(TRUTH.counts)


def test_a_beat_added_beside_a_wrong_one_takes_its_number(song, folder):
    song.mouse.dblclick(*point(song, 3.7))
    song.mouse.click(*point(song, 3.5))
    press(song, "Delete")
    assert (saved(song, folder).read().counts == TRUTH.counts).all()


@pytest.mark.parametrize(("shift", "key"), [(0.25, "Shift+o"), (-0.25, "o")])
def test_off_beat_mends_a_passage_up_to_its_edges(open_tab, address, folder, shift, key):
    wrong = TRUTH.replace(beats=BEATS + shift * ((BEATS >= 3) & (BEATS <= 6)))
    save_annotation(folder, "song", wrong)
    tab = ready(open_tab(address + SONG))
    drag(tab, 2.87 + shift, 6.13 + shift)
    press(tab, key)
    assert saved(tab, folder).read().beats == pytest.approx(BEATS)


def test_one_bar_of_4_becomes_a_bar_of_3(song, folder):
    drag(song, 3, 5)
    press(song, "3")
    assert saved(song, folder).read().positions[9:].tolist() == TRUTH.positions[9:].tolist()
    press(song, "i")
    assert "".join(map(str, saved(song, folder).read().positions[1:13])) == "123412312341"


@pytest.mark.parametrize("lane", ["wave", "overview"])
def test_a_click_elsewhere_drops_the_selection(song, folder, lane):
    drag(song, 2, 4)
    song.mouse.click(*point(song, 7)) if lane == "wave" else song.locator("#overview").click()
    press(song, "Delete")
    assert len(saved(song, folder).read().beats) == 32


@pytest.mark.parametrize("first", [[3.13], [2.2, 3]], ids=["late", "a stray"])
def test_a_take_that_starts_poorly_is_numbered_from_its_1(song, folder, first):
    tap_at(song, [*first, *BEATS[6:13]])
    press(song, "y")
    assert saved(song, folder).read().counts[5:13].tolist() == [*range(1, 9)]


def test_a_double_click_on_the_pad_only_starts_the_song(song, folder):
    song.evaluate("editor.player.time = () => 0")
    button(song, "Tap").dblclick()
    tap_at(song, BEATS[:8])
    press(song, "y")
    assert saved(song, folder).read().positions[:8].tolist() == [1, 2, 3, 4] * 2


def test_tapping_past_the_end_does_not_restart_the_song(song):
    tap_at(song, BEATS[25:])
    song.evaluate("editor.goTo(17)")
    press(song, "t t t")
    expect(button(song, "Play")).to_be_visible()
    expect(song.locator("#proposal")).to_contain_text("8 tapped beats")


def digits(numbers):
    return "".join(map(str, numbers))


def test_missing_first_beats_get_their_own_numbers_in_any_order(open_tab, address, folder):
    save_annotation(folder, "song", with_beats(TRUTH, slice(3, None)))
    tab = ready(open_tab(address + SONG))
    for time in (0.5, 1.5, 1):
        tab.mouse.dblclick(*point(tab, time))
    rhythm = saved(tab, folder).read()
    assert (digits(rhythm.positions), digits(rhythm.counts)) == (
        digits(TRUTH.positions),
        digits(TRUTH.counts),
    )


def test_halving_after_an_extra_beat_is_deleted_keeps_the_true_beats(open_tab, address, folder):
    doubled = np.sort([*np.arange(0.5, 16.6, 0.25), 1.37])
    positions = (np.arange(len(doubled)) - 3) % 4 + 1
    save_annotation(
        folder, "song", Rhythm(doubled, positions, (np.arange(len(doubled)) - 3) % 8 + 1)
    )
    tab = ready(open_tab(address + SONG))
    press(tab, "ArrowRight " * 5 + "Delete h")
    assert saved(tab, folder).read().beats == pytest.approx(BEATS)


def test_a_meter_is_counted_through_a_hole(song, folder):
    song.mouse.click(*point(song, 4))
    press(song, "Delete 3 4")
    assert digits(saved(song, folder).read().positions) == digits(np.delete(TRUTH.positions, 7))


@pytest.mark.parametrize("key", ["x", "3"])
def test_an_edit_from_mid_bar_changes_no_number_outside_it(song, folder, key):
    drag(song, 3.8, 7.8)
    press(song, key)
    rhythm = saved(song, folder).read()
    outside = [with_beats(r, (r.beats < 3.8) | (r.beats > 7.8)) for r in (rhythm, TRUTH)]
    assert outside[0] == outside[1]
    assert rhythm != TRUTH


def test_a_1_of_the_count_on_a_2_leaves_the_bar_before(song, folder):
    song.mouse.click(*point(song, 7.5))
    press(song, "8")
    rhythm = saved(song, folder).read()
    assert with_beats(rhythm, slice(14)) == with_beats(TRUTH, slice(14))
    assert digits(rhythm.counts[14:23]) == "123456781"


def test_halving_and_doubling_leave_the_sections_where_they_are(open_tab, address, folder):
    sections = [Section(1, 7, "A"), Section(7, 16.5, "B")]
    save_annotation(folder, "song", TRUTH.replace(sections=sections))
    tab = ready(open_tab(address + SONG))
    for key in "hddh":
        press(tab, key)
        assert [each.start for each in saved(tab, folder).read().sections] == [1, 7]


def test_a_1_in_a_selection_renumbers_only_that(song, folder):
    drag(song, 3, 7)
    song.mouse.click(*point(song, 4))
    press(song, "1")
    positions = saved(song, folder).read().positions
    assert digits(positions) == "41234" + "34123412" + digits(TRUTH.positions[13:])


@pytest.mark.parametrize(("picked", "left"), [(True, 32), (False, 25)])
def test_delete_takes_the_beat_that_was_picked_in_a_selection(song, folder, picked, left):
    drag(song, 3, 7)
    if picked:
        song.mouse.click(*point(song, 4))
    press(song, "Delete")
    assert len(saved(song, folder).read().beats) == left


def test_a_first_tap_just_after_the_start_counts(open_tab, address, folder):
    write_song(folder / "song.wav", BEATS - 0.3)
    save_annotation(folder, "song", Rhythm())
    tab = ready(open_tab(address + SONG))
    tap_at(tab, BEATS[:8] - 0.3)
    press(tab, "y")
    rhythm = saved(tab, folder).read()
    assert (rhythm.beats[0], digits(rhythm.counts)) == (pytest.approx(0.2, abs=0.01), "12345678")
