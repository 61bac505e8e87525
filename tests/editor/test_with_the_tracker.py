"""The tracker only proposes, only the user checks, and the rest follows from the document."""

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
    proposal,
    ready,
    saved,
    tap_at,
)
from editor.support import BEATS, OFF_BEAT, TRUTH, DoubtingModel, files_in, write_song
from playwright.sync_api import expect

from musicality.datasets import save_annotation
from musicality.rhythm import Doubt, Hints, Rhythm


@pytest.fixture
def model():
    return DoubtingModel()


@pytest.fixture
def tab(open_tab, address):
    return ready(open_tab(address + SONG))


def beats_in(tab, folder):
    return saved(tab, folder).read().replace(sections=())


def spans(tab, folder):
    return [(each.start, each.end, each.label) for each in saved(tab, folder).read().sections]


def assert_is_right(rhythm):
    assert rhythm.beats == pytest.approx(BEATS, abs=0.01)
    assert rhythm.counts.tolist() == TRUTH.counts.tolist()


def test_a_doubts_other_reading_is_heard_and_then_accepted_with_one_key(tab, folder):
    expect(tab.locator("#next-doubt")).to_have_text("Next doubt (3)")
    press(tab, "g")
    expect(tab.locator("#proposal")).to_contain_text("off-beat. The other reading would move 24")
    heard = "editor.player.playing && editor.player.beatsToClick()[9].time"
    assert tab.evaluate(heard) == 5
    press(tab, "r")
    assert tab.evaluate(heard) == 5.25
    assert beats_in(tab, folder) == OFF_BEAT
    press(tab, "r y")
    assert beats_in(tab, folder) == TRUTH
    tab.reload()
    expect(proposal(ready(tab))).to_be_hidden()
    assert tab.evaluate("editor.doubts.map((doubt) => doubt.kind)") == ["level"]


def test_each_doubt_is_reached_and_mine_can_be_right(tab, folder):
    for words in ("off-beat", "another beat", "240.0 BPM in place of 120.0"):
        press(tab, "g")
        expect(tab.locator("#proposal")).to_contain_text(words)
    expect(tab.locator("#tempo")).to_have_text("240.0")
    press(tab, "r")
    expect(tab.locator("#proposal")).to_contain_text("You are hearing yours")
    press(tab, "y g")
    button(tab, "Mine is right").click()
    assert beats_in(tab, folder) == OFF_BEAT
    tab.reload()
    expect(ready(tab).locator("#next-doubt")).to_have_text("Next doubt (1)")


@pytest.mark.parametrize("by", ["a doubt", "a mark"])
def test_fixing_the_bars_leaves_the_off_beat_in_doubt_and_easy_to_mend(tab, folder, by):
    if by == "a doubt":
        press(tab, "g g")
        expect(tab.locator("#proposal")).to_contain_text("another beat")
        press(tab, "y Space Home")
    else:
        tab.mouse.click(*point(tab, 7.25))
        press(tab, "1")
    proposal(tab)
    assert "phase" in tab.evaluate("editor.doubts.map((doubt) => doubt.kind)")
    drag(tab, 6.25, 6, "beats")
    expect(proposal(tab)).to_contain_text("move 23 beats")
    press(tab, "y")
    assert saved(tab, folder).read().beats == pytest.approx(BEATS, abs=0.01)


@pytest.mark.parametrize("keys", ["g", "o"])
def test_a_wrong_move_to_the_off_beat_is_mended_from_one_beat(
    open_tab, address, folder, model, keys
):
    def suggest(audio, hints=None):
        """It keeps to the phase of the nearest beat that it was given."""
        given = np.array(hints.beats or [0.5])
        nearest = given[np.abs(BEATS[:, None] - given).argmin(axis=1)]
        doubts = [] if hints.beats else [Doubt(10, 14, "phase", Hints(beats=[12.25]))]
        return TRUTH.replace(beats=BEATS + np.round(nearest * 4) % 2 / 4, doubts=doubts)

    model.suggest = suggest
    tab = ready(open_tab(address + SONG))
    press(tab, keys)
    if keys == "g":
        expect(tab.locator("#proposal")).to_contain_text("move 33 beats")
        press(tab, "y Space Home")
    drag(tab, 3.25, 3, "beats")
    expect(proposal(tab)).to_contain_text("move 32 beats")
    press(tab, "y")
    assert_is_right(saved(tab, folder).read())


def test_off_beat_takes_the_sections_along_and_ends_the_old_doubts(tab, folder):
    answer(tab, "Intro")
    tab.mouse.dblclick(*point(tab, 2, "sections"))
    tab.mouse.click(*point(tab, 5.25))
    press(tab, "Shift+ArrowRight " * 24 + "Shift+o")
    assert saved(tab, folder).read().beats == pytest.approx(BEATS)
    assert spans(tab, folder) == [(1, 5, "Intro"), (5, 16.5, "B")]
    expect(proposal(tab)).to_be_hidden()
    assert tab.evaluate("editor.doubts.map((doubt) => doubt.kind)") == ["level"]


def test_the_list_sorts_by_doubt(open_tab, address, folder):
    (folder / "another.wav").touch()
    tab = open_tab(address)
    expect(tab.locator("#rows a").last).to_contain_text("3 doubts")
    tab.get_by_label("Order").focus()
    press(tab, "m")
    expect(tab.locator("#rows strong")).to_have_text(["song", "another"])


@pytest.mark.parametrize("edit", ["drag", "add"])
def test_one_beat_of_a_right_song_moves_no_other(song, folder, edit):
    tap_at(song, BEATS[9:17])
    press(song, "y Space Home")
    before = saved(song, folder).read().beats
    drag(song, 2, 2.08, "beats") if edit == "drag" else song.mouse.dblclick(*point(song, 2.25))
    proposal(song)
    assert len(np.setdiff1d(saved(song, folder).read().beats, before)) == 1
    expect(song.locator("#proposal")).to_be_hidden()


def test_halving_keeps_the_beats_that_the_tracker_does_not_hear(song, folder):
    press(song, "h p")
    expect(song.locator("#proposal")).to_contain_text("The tracker would renumber")
    press(song, "y")
    assert saved(song, folder).read().beats == pytest.approx(BEATS[1::2])


@pytest.mark.parametrize("keys", ["h o", "o", "d", "ArrowRight " * 14 + "8", "3", "x"])
def test_the_tracker_never_proposes_to_undo_an_edit(open_tab, address, folder, model, keys):
    model.suggest = lambda audio, hints=None: TRUTH  # It is deaf to every hint.
    tab = ready(open_tab(address + SONG))
    if keys == "x":
        drag(tab, 3, 6)
    press(tab, keys)
    expect(proposal(tab)).to_be_hidden()
    press(tab, "p")
    expect(tab.locator("#toast")).to_contain_text("nothing to add")


def test_a_proposal_leaves_a_passage_in_three_and_a_deleted_beat(tab, folder):
    drag(tab, 5.25, 8.25)
    press(tab, "3 Escape")
    tab.mouse.click(*point(tab, 8.75))
    press(tab, "Delete")
    mine = saved(tab, folder).read()
    drag(tab, 6.25, 6, "beats")
    expect(proposal(tab)).to_contain_text("would move 22 beats")
    press(tab, "y")
    rhythm = saved(tab, folder).read()
    assert rhythm.beats == pytest.approx(np.delete(BEATS, 16), abs=0.01)
    assert (rhythm.counts.tolist(), rhythm.positions[9:15].tolist()) == (
        mine.counts.tolist(),
        [1, 2, 3] * 2,
    )


def test_a_beat_that_keys_move_to_the_other_phase_is_a_correction(tab, folder):
    tab.mouse.click(*point(tab, 6.25))
    press(tab, ", " * 50)
    expect(proposal(tab)).to_contain_text("would move 23 beats")
    press(tab, "y")
    assert_is_right(saved(tab, folder).read())


def test_one_answer_settles_the_off_beat_for_the_song(open_tab, address, folder, model):
    doubts = [Doubt(at, at + 2, "phase", Hints(beats=[at + 0.25])) for at in range(1, 13, 2)]
    model.suggest = lambda audio, hints=None: (
        TRUTH.replace(beats=BEATS + 0.25) if hints and hints.beats else TRUTH.replace(doubts=doubts)
    )
    tab = open_tab(address)
    expect(tab.locator("#rows a")).to_contain_text("6 doubts")
    tab.get_by_role("link", name="song").click()
    press(ready(tab), "g")
    button(tab, "Mine is right").click()
    expect(tab.locator("#next-doubt")).to_be_disabled()
    saved(tab, folder)
    tab.get_by_label("All songs").click()
    expect(tab.locator("#rows .state")).to_have_text("edited")
    expect(tab.locator("#rows a")).not_to_contain_text("doubt")


def test_a_tempo_doubt_loops_a_passage(open_tab, address, folder, model):
    beats = 0.5 + 0.5 * np.arange(120)
    write_song(folder / "song.wav", beats)
    doubts = [Doubt(0.5, 60, "level", Hints(bpm=60))]
    model.suggest = lambda audio, hints: Rhythm(beats[:: 1 + bool(hints.bpm)], doubts=doubts)
    tab = ready(open_tab(address + SONG))
    press(tab, "g")
    expect(tab.locator("#proposal")).to_contain_text("60.0 BPM")
    assert tab.evaluate("editor.player.loop") == [22.25, 38.25]


@pytest.mark.parametrize("speed", [1, 0.85, 0.7, 0.5])
def test_both_readings_of_a_doubt_are_clicked_on_their_beats_round_its_loop(tab, speed):
    render = """async (speed) => {
      const { Player } = await import("/static/sound/player.js");
      const [{ sound, player: { loop, beatsToClick } }, seconds] = [editor, 15 / speed];
      const context = new OfflineAudioContext(1, seconds * sound.rate, sound.rate);
      const player = new Player(sound, beatsToClick, Object.assign(context, { resume() {} }));
      player.music.gain.value = 0;
      player.set({ speed, loop });
      Object.assign(player, { time: () => loop[0] }).play();
      player.queue(seconds);
      const samples = (await context.startRendering()).getChannelData(0);
      player.pause();
      const onsets = [];
      samples.forEach((sample, index) => {
        if (Math.abs(sample) > 0.2 && !(index - onsets.at(-1) < 2000)) onsets.push(index);
      });
      return [loop, onsets.map((index) => index / sound.rate - 0.05)];
    }"""
    press(tab, "g")
    expect(tab.locator("#proposal")).to_contain_text("off-beat")
    press(tab, "Space")
    for reading in (TRUTH, OFF_BEAT):
        (start, end), onsets = tab.evaluate(render, speed)
        inside = reading.beats[(reading.beats >= start) & (reading.beats < end)] - start
        due = np.append(inside, inside + end - start) / speed
        assert due[len(inside)] < onsets[-1]
        assert onsets == pytest.approx(due[: len(onsets)], abs=0.005)
        press(tab, "r")


def test_one_moved_beat_and_one_key_correct_the_rest_but_not_earlier_fixes(tab, folder):
    drag(tab, 7.25, 8.25)
    press(tab, "x Home ArrowRight . .")
    mine = saved(tab, folder).read()
    drag(tab, 6.25, 6, "beats")
    expect(proposal(tab)).to_contain_text("The tracker would move 21 beats")
    moved = saved(tab, folder).read()
    assert np.count_nonzero(moved.beats != mine.beats) == 1
    press(tab, "y")
    beats = saved(tab, folder).read().beats
    assert (beats[0], beats[-1]) == pytest.approx((0.51, 16.5))
    assert not ((beats > 7.1) & (beats < 7.9)).any()
    press(tab, "Control+z")
    assert saved(tab, folder).read() == moved


@pytest.mark.parametrize("is_dismissed", [False, True])
def test_a_proposal_outlasts_a_reload_and_so_does_its_dismissal(tab, folder, is_dismissed):
    tab.mouse.click(*point(tab, 6.25))
    press(tab, "Delete")
    tab.mouse.dblclick(*point(tab, 6))
    expect(proposal(tab)).to_contain_text("move 23 beats")
    press(tab, "Escape" * is_dismissed)
    saved(tab, folder)
    tab.reload()
    expect(proposal(ready(tab))).to_be_visible(visible=not is_dismissed)
    press(tab, "p" if is_dismissed else "r")
    expect(tab.locator("#proposal")).to_contain_text("You are hearing that")
    assert tab.evaluate("editor.player.beatsToClick()[9].time") == 5
    press(tab, "y")
    assert saved(tab, folder).read().beats[9:] == pytest.approx(BEATS[9:], abs=0.01)


@pytest.mark.parametrize("trouble", ["a failed request", "a second edit"])
def test_a_proposal_comes_in_spite_of(tab, folder, trouble):
    held = []
    tab.route("**/suggestion", lambda route: held.append(route) if not held else route.continue_())
    drag(tab, 6.25, 6, "beats")
    expect(tab.locator("#save-status")).to_contain_text("edited")
    if trouble == "a failed request":
        held[0].abort()
    else:
        press(tab, "Home ArrowRight .")
        held[0].continue_()
    expect(tab.locator("#proposal")).to_contain_text("The tracker would move")
    press(tab, "y")
    assert_is_right(saved(tab, folder).read())


def test_beats_from_an_older_model_are_mended_from_one_beat(open_tab, address, folder, model):
    model.suggest = lambda audio, hints=None: TRUTH
    save_annotation(folder, "song", OFF_BEAT, {"state": "suggested"})
    tab = ready(open_tab(address + SONG))
    drag(tab, 6.25, 6, "beats")
    expect(proposal(tab)).to_contain_text("move 23 beats")


def test_a_corrected_tempo_is_tracked_and_not_just_divided(tab, folder):
    press(tab, "d p")
    expect(tab.locator("#proposal")).to_be_visible()
    press(tab, "y")
    assert np.diff(saved(tab, folder).read().beats) == pytest.approx(0.25)


def test_only_the_user_checks_a_song(tab, folder):
    states = []
    for keys in ("h", "c", "b", "Delete", "Control+z"):
        tab.mouse.click(*point(tab, 9.25))
        press(tab, keys)
        states.append(saved(tab, folder).meta.state)
    assert states == ["edited", "checked", "checked", "edited", "checked"]
    press(tab, "c")
    saved(tab, folder)
    tab.get_by_label("All songs").click()
    expect(tab.locator("#rows a")).to_contain_text("2 doubtsedited")


@pytest.mark.parametrize("lyrics", ["La la la\n", "One, two\nThree, four\nI was 17\n"])
def test_lyrics_beside_a_song_are_no_annotation(open_tab, address, folder, lyrics):
    (folder / "song.txt").write_text(lyrics)
    tab = open_tab(address)
    expect(tab.locator("#rows .state")).to_have_text("new")
    tab.get_by_role("link", name="song").click()
    assert saved(ready(tab), folder).meta.state == "suggested"


@pytest.mark.parametrize("annotated", [False, True])
def test_details_and_sections_while_the_model_listens(open_tab, address, folder, annotated):
    if annotated:
        save_annotation(folder, "song", OFF_BEAT, {"state": "suggested"})
    tab, held = open_tab(address), []
    tab.route("**/suggestion", lambda route: held.append(route))
    tab.get_by_role("link", name="song").click()
    with tab.expect_response(lambda response: response.request.method == "PUT"):
        describe(tab, "Artist", "Troilo")
    press(tab, "b")
    expect(tab.locator("#toast")).to_contain_text("still listening")
    assert ("song.beats" in files_in(folder / "annotations")) == annotated
    held[0].continue_()
    track = saved(ready(tab), folder)
    assert beats_in(tab, folder) == OFF_BEAT
    assert (track.meta.artist, track.meta.state) == ("Troilo", "suggested")


def test_sections_are_moved_renamed_looped_and_saved(tab, folder):
    assert spans(tab, folder) == [(1, 5.25, "A"), (5.25, 16.5, "B")]
    drag(tab, 5.25, 3.2, "sections")
    answer(tab, "<b>Verse 1")
    tab.mouse.dblclick(*point(tab, 2, "sections"))
    assert spans(tab, folder) == [(1, 3, "<b>Verse 1"), (3, 16.5, "B")]
    tab.reload()
    ready(tab).mouse.click(*point(tab, 7.25))
    press(tab, "b")
    assert spans(tab, folder)[1:] == [(3, 7.25, "B"), (7.25, 16.5, "A")]
    press(tab, "[ m")
    assert spans(tab, folder)[1:] == [(3, 5.25, "B"), (5.25, 16.5, "A")]
    press(tab, "j")
    button(tab, "Loop it").click()
    assert tab.evaluate("editor.player.playing && editor.player.loop") == [3, 16.5]
    assert saved(tab, folder).meta.state == "edited"
    press(tab, "Control+z " * 3)
    assert spans(tab, folder) == [(1, 3, "<b>Verse 1"), (3, 16.5, "B")]
