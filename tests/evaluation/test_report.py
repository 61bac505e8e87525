"""The HTML report, opened in Chromium."""

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from musicality import Rhythm
from musicality.evaluation.text import LABELS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
MARKUP = "<img src=x onerror=alert(1)> $data &amp;"
TAG = "</script><script>alert(2)</script><!--"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_report(browser, command, tmp_path):
    """Opens a run's report, which must raise no error and ask for no other file."""
    page, complaints = browser.new_page(offline=True), []
    report = tmp_path / "report.html"
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda sent: sent.url != report.as_uri() and complaints.append(sent.url))

    def run(*args):
        assert command(*args, "--report", report).exit_code == 0
        page.goto(report.as_uri())
        return page

    yield run
    page.close()
    assert complaints == []


def test_compare_sort_filter_and_open_a_timeline(open_report, save, steady):
    estimates = {"10": steady(first=3), "2": steady(240, beats=128), "alpha": steady()}
    for name, estimate in estimates.items():
        save(f"ref/{name}.beats", steady())
        save(f"mine/{name}.beats", estimate)
    page = open_report("ref", "mine", "ref")
    expect(page.locator("#means tbody tr").first).to_contain_text("0.888")
    expect(page.locator("#differences")).to_contain_text("lower on 1, of 3")
    expect(page.locator("#histograms figure")).to_have_count(4)

    names = page.locator("tr.track td:first-child")
    page.locator("#system-filter").select_option(label="mine")
    expect(names).to_have_text(["2", "10", "alpha"])
    heading = page.locator("#track-table th", has_text="Downbeat F")
    heading.click()
    expect(names).to_have_text(["10", "2", "alpha"])
    heading.click()
    expect(names).to_have_text(["alpha", "2", "10"])

    page.locator("#budgets button", has_text="Double tempo").click()
    expect(names).to_have_text(["2"])
    names.click()
    # After the first 5 s: the reference's 54 beats, hit by both systems, and 55 between them.
    expect(page.locator(".timeline g.true")).to_have_count(54)
    expect(page.locator(".timeline g.hit, .timeline g.mislabelled")).to_have_count(108)
    expect(page.locator(".timeline g.miss")).to_have_count(55)
    page.get_by_role("button", name="Zoom in").click()
    expect(page.locator(".timeline g.true")).to_have_count(33)


def test_names_and_tags_stay_text(open_report, save, steady):
    save(f"ref/{MARKUP}.beats", steady())
    save(f"ref/{MARKUP}.meta.json", json.dumps({"version": 1, "tags": [TAG]}))
    save(f"<b>mine/{MARKUP}.beats", steady())
    page = open_report("ref", "<b>mine")
    expect(page.locator("tr.track td").first).to_have_text(MARKUP)
    expect(page.locator("#groups")).to_contain_text(TAG)
    expect(page.locator("#means th").last).to_have_text("<b>mine")
    expect(page.locator("img")).to_have_count(0)


def test_a_long_track_opens_at_its_fault(open_report, save, steady):
    save("ref.beats", steady(beats=8000))
    save("est.beats", steady(beats=7000))
    page = open_report("ref.beats", "est.beats")
    expect(page.locator(".timeline")).to_contain_text("3500 s")
    assert page.locator(".timeline g").count() < 200


def test_a_failed_track_shows_no_perfect_score_and_metrics_are_defined(open_report, save, steady):
    truth = steady()
    save("ref.beats", truth)
    save("est.beats", Rhythm(truth.beats + 0.25 * (np.arange(64) > 12), truth.positions))
    page = open_report("ref.beats", "est.beats")
    expect(page.locator("tr.track")).to_contain_text("only 3 of 54 matched")
    expect(page.locator("tr.track td", has_text="1.000")).to_have_count(0)
    shown = page.locator("#means tbody td:first-child").all_inner_texts()
    expect(page.locator("#definitions dt")).to_have_text(shown)
    assert page.evaluate("Object.keys(data.definitions)") == list(LABELS)


def test_zoom_holds_the_beat_under_the_pointer(open_report, save, steady):
    save("ref.beats", steady())
    page = open_report("ref.beats", "ref.beats")
    page.locator(".timeline").scroll_into_view_if_needed()
    beat = page.locator(".timeline g.true", has_text="24.250 s").locator("line")
    before = beat.bounding_box()
    page.mouse.move(before["x"] + before["width"] / 2, before["y"])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    expect(page.locator(".timeline g.true")).not_to_have_count(54)
    assert beat.bounding_box()["x"] == pytest.approx(before["x"], abs=2)


def test_faults_the_filter_and_a_phone(open_report, save, steady):
    name = "a_name_with_no_place_to_break_" * 3
    wrong = steady(first=3)
    save(f"ref/{name}.beats", steady())
    save("ref/other.beats", steady())
    save(f"est/{name}.beats", wrong.replace(beats=wrong.beats + 0.04))
    page = open_report("ref", "est")
    first, second = (page.locator(".strip path").nth(row).bounding_box() for row in range(2))
    assert first["y"] + first["height"] <= second["y"] + 0.01
    page.get_by_label("Name or tag").press_sequentially("other ")
    expect(page.locator("tr.track td:first-child")).to_have_text(["other"])
    for width in (320, 375):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_nothing_to_score(open_report, save):
    save("empty.beats", "")
    page = open_report("empty.beats", "empty.beats")
    expect(page.locator("tr.track")).to_contain_text("Not scored: the annotation has no beats")


def test_the_worst_tracks_include_one_with_two_lucky_beats(command, save, steady):
    truth = steady()
    for number in range(22):
        save(f"ref/{number}.beats", truth)
        save(f"est/{number}.beats", steady(first=3) if number < 4 else truth)
    lucky = np.isin(np.arange(64), (21, 22))
    save("est/21.beats", truth.replace(beats=truth.beats + 0.25 * ~lucky))
    lines = command("ref", "est").stdout.partition("Worst tracks")[2].splitlines()
    assert lines[1].startswith("21 ")


def test_a_fault_throughout_is_shaded_from_end_to_end(open_report, save, steady):
    truth = steady()
    save("ref.beats", truth)
    save("est.beats", truth.replace(beats=truth.beats + 0.25 * (np.arange(64) < 60)))
    page = open_report("ref.beats", "est.beats")
    expect(page.locator("tr.track")).to_contain_text("On the off-beat throughout")
    shade = page.locator(".timeline .span", has_text="throughout").bounding_box()
    last = page.locator(".timeline g.true line").last.bounding_box()
    assert shade["x"] + shade["width"] > last["x"]


@pytest.mark.parametrize(
    ("wrong", "sentence"), [(1, "No system wins on Beat F: ref and est"), (6, "ref wins on Beat F")]
)
def test_only_a_lead_beyond_noise_is_bold_and_wins(open_report, save, steady, wrong, sentence):
    for number in range(6):
        save(f"ref/{number}.beats", steady())
        save(f"est/{number}.beats", steady(240, beats=128) if number < wrong else steady())
    page = open_report("ref", "est", "ref")
    expect(page.locator("#winner")).to_contain_text(sentence)
    expect(page.locator("#means tbody tr").first.locator(".best")).to_have_count(int(wrong > 1))
    expect(page.locator("#groups .best")).to_have_count(0)


@pytest.mark.parametrize("tracks", [1, 2])
def test_a_report_on_a_track_or_two_names_no_winner(open_report, save, steady, tracks):
    for number in range(tracks):
        save(f"ref/{number}.beats", steady())
        save(f"est/{number}.beats", steady(240, beats=128))
    page = open_report("ref", "est", "ref")
    expect(page.locator("#winner")).to_contain_text("Too few tracks to tell on Beat F")
    expect(page.locator(".best")).to_have_count(0)


def test_a_reload_keeps_the_view_and_a_phone_shows_the_verdict(open_report, save, steady):
    for name, first in {"a&1": 1, "a&2": 3, "b": 3}.items():
        save(f"ref/{name}.beats", steady())
        save(f"est/{name}.beats", steady(first=first))
    page = open_report("ref", "est", "ref")
    names = page.locator("tr.track td:first-child")
    names.first.click()
    page.locator("#system-filter").select_option(label="est")
    page.get_by_label("Name or tag").press_sequentially("a&")
    page.locator("#track-table th", has_text="Downbeat F").click()
    names.first.click()
    page.get_by_role("link", name="Comparison").click()
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    expect(names).to_have_text(["a&2", "a&1"])
    expect(page.locator("tr.open td:first-child")).to_have_text("a&2")
    page.locator("tr.open").scroll_into_view_if_needed()
    expect(page.locator("tr.open td").last).to_be_in_viewport(ratio=1)
    cut_off = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
    assert page.locator(".scroll:has(table)").evaluate_all(cut_off) == 0
