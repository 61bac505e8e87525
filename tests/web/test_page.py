"""The practice page in Chromium, at the size of a phone."""

import json
import shutil
from fractions import Fraction

import mido
import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from synth import RATE, encode, silence
from tracking.test_file_clock import record
from web.listening import assert_drill, beats_of, music_and_cues, onsets_of, read_track, write_song
from web.support import at_rate, save

from musicality import read_beats
from musicality.cli import main
from musicality.datasets import open_dataset
from musicality.demo import groove

# Whatever is connected to the speakers is copied to `heard` too.
LISTEN = """
const source = `registerProcessor("ear", class extends AudioWorkletProcessor {
    process([input]) { if (input.length) this.port.postMessage(input); return true; } })`;
const [connect, ears] = [AudioNode.prototype.connect, new Map()];
window.heard = [];
async function ear(context) {
    const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    await context.audioWorklet.addModule(url);
    const node = new AudioWorkletNode(context, "ear", { channelCountMode: "explicit" });
    node.port.onmessage = ({ data }) => heard.push(data);
    return node;
}
AudioNode.prototype.connect = function (target) {
    if (target === this.context.destination && this.context instanceof AudioContext) {
        if (!ears.has(this.context)) ears.set(this.context, ear(this.context));
        ears.get(this.context).then((node) => connect.call(this, node));
    }
    return connect.call(this, target);
};
"""


class Phone:
    def __init__(self, tab):
        self.tab = tab

    def __getitem__(self, id):
        return self.tab.locator(f"#{id}")

    def tap(self, *names, role="button"):
        for name in names:
            self.tab.get_by_role(role, name=name, exact=True).tap()

    def go(self, panel):
        self.tab.get_by_role("tab", name=panel).tap()

    def type(self, label, text):
        self.tab.get_by_label(label, exact=True).last.fill(text)
        self.tab.keyboard.press("Enter")

    def add(self, *paths):
        with self.tab.expect_file_chooser() as chooser:
            self.tap("Choose a song or video")
        chooser.value.set_files(paths)

    def download(self, name):
        with self.tab.expect_download() as download:
            self.tap(name)
        path = download.value.path()
        return path.rename(path.with_name(download.value.suggested_filename))

    def beats(self):
        self.go("Save")
        return read_beats(self.download("JSON"))

    def fix(self, name, says):
        self.go("Fix")
        self.tap(name)
        expect(self["toast"]).to_contain_text(says)
        return self.beats()

    def expect_problem(self, text):
        expect(self.tab.get_by_role("alert")).to_contain_text(text)
        self.tap("Dismiss")


@pytest.fixture
def phone(browser, host):
    """An uncaught error fails the test, and so does any request but for one of the site's files."""
    size = {"width": 375, "height": 700}
    with browser.new_context(viewport=size, has_touch=True, is_mobile=True) as context:
        errors, asked = [], []
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: errors.append(error.error.stack))
        context.on("request", lambda request: asked.append((request.method, request.url)))
        yield Phone(context.new_page())
    assert not errors
    assert all(method == "GET" and host.address in url for method, url in asked)


@pytest.fixture
def song(tmp_path):
    return write_song(tmp_path / "Tango <b>.wav")


def test_a_class_is_prepared_and_is_there_offline(phone, host, song, tmp_path):
    tab = phone.tab
    tab.goto(host.page)
    phone.add(song)
    expect(phone["title"]).to_have_text("Tango <b>")
    expect(phone["facts"]).to_have_text("120 BPM · 16 eights · 1:04")
    assert sum(path.endswith((".wasm", ".onnx")) for path in host.asked) == 3
    assert tab.evaluate("document.documentElement.scrollWidth") == 375

    first = phone.beats()
    assert phone.fix("Half tempo", "half as fast").tempo == pytest.approx(60, abs=0.1)
    assert phone.fix("Undo", "Undone") == first
    assert phone.fix("Double tempo", "twice as fast").tempo == pytest.approx(240, abs=0.1)
    assert phone.fix("Remove all fixes", "first found") == first
    moved = phone.fix("Off-beat", "half a beat").beats
    assert moved % 0.5 == pytest.approx(0.25, abs=0.02)
    phone.fix("Undo", "Undone")
    phone.go("Loop")
    phone.tap("eight 1", "End loop")
    phone.go("Fix")
    phone.tap(*["Next beat"] * 4)
    expect(phone["number"]).to_have_text("5")
    counts = phone.fix("This is the 1", "now a 1").counts
    assert counts[:16].tolist() == ((first.counts[:16] + 3) % 8 + 1).tolist()

    phone.go("Loop")
    tab.get_by_role("button", name="Rename").last.tap()
    phone.type("Rename this part", "<i>Finale")
    phone.tap("eight 2", "eight 3", *["Slower"] * 4, "Keep")
    expect(phone["loop-name"]).to_have_text("Eights 2\N{EN DASH}3")
    mended = phone.beats()
    assert mended.sections[-1].label == "<i>Finale"
    beats = shutil.copy(phone.download("JSON"), song.with_suffix(".json"))
    assert open_dataset(tmp_path).tracks[0].read() == mended
    command = [
        "practice",
        song,
        tmp_path / "end.wav",
        "--beats",
        beats,
        "--section",
        "<i>Finale",
    ]
    assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
    midi = mido.MidiFile(phone.download("MIDI"))
    assert sum(message.type == "note_on" for message in midi) == len(mended.beats)
    phone.tap("View and print")
    sheet = phone["sheet-frame"].content_frame
    expect(sheet.locator(".section").last).to_contain_text("<i>Finale")
    phone["sheet-frame"].evaluate("(frame) => { frame.contentWindow.print = () => frame.remove() }")
    phone.tap("Print")
    expect(phone["sheet-frame"]).to_have_count(0)

    host.cut_off()
    tab.reload()
    expect(phone["loop-name"]).to_have_text("Eights 2\N{EN DASH}3")
    expect(phone["kept"]).to_have_text("Eights 2\N{EN DASH}3 · 80%")
    assert phone.beats() == mended
    phone.go("Count")
    phone.tap("Clicks", role="radio")
    phone.go("Speed")
    phone.type("Tempo, in BPM", "84")
    tab.get_by_label("Faster each repeat").select_option("10")
    phone.type("Up to, in %", "90")
    phone.tap(*["A semitone higher"] * 2)
    phone.go("Save")
    music, cues = read_track(phone.download("Save as audio"))
    times, end = beats_of([0.7, 0.8, 0.9, 0.9], 16)
    assert_drill(music, cues, times, semitones=2)
    assert len(music) / RATE == pytest.approx(onsets_of(cues)[0] + end, abs=0.005)

    phone.tap("All songs", role="link")
    samples = at_rate(groove(100)[0], 48_000)
    phone.add(encode(tmp_path / "clip.mp4", samples, 48_000, "aac", with_video=True), song)
    expect(phone["songs"].get_by_role("link")).to_have_text(
        ["clip 0:19 100 BPM", "Tango <b> 1:04 · 1 loop 120 BPM"]
    )
    phone.tap("Delete Tango <b>", "Cancel", "Delete clip", "Delete")
    expect(phone["songs"].get_by_role("link")).to_have_count(1)
    tab.reload()
    expect(phone["songs"]).to_have_text("Tango <b> 1:04 · 1 loop 120 BPM")


def test_a_loop_plays_with_no_gap_and_a_whole_song_is_saved(phone, host, song):
    tab = phone.tab
    tab.add_init_script(LISTEN)
    tab.goto(host.page)
    phone.add(song)
    phone.tap("bars", role="radio")
    phone.tap("bar 3")
    phone.go("Count")
    phone.tap("Clicks", role="radio")
    phone.go("Speed")
    phone.type("Speed, in %", "80")
    tab.get_by_label("Faster each repeat").select_option("10")
    phone.tap("Play")
    expect(phone["where"]).to_have_text("Count-in")
    tab.wait_for_function("heard.length > 12 * 44100 / 128")
    expect(phone["pace"]).to_have_text("100%")
    phone.tap("Pause")
    heard = "JSON.stringify([0, 1].map((side) => heard.flatMap((block) => [...block[side]])))"
    channels = np.array(json.loads(tab.evaluate(heard)), np.float32)
    assert_drill(*music_and_cues(channels, 44_100), beats_of([0.8, 0.9, 1, 1], 4)[0])

    phone.go("Loop")
    phone.tap("End loop")
    phone.go("Save")
    assert_drill(
        *read_track(phone.download("Save as audio")), beats_of([0.8], 128)[0], intro=0.5 / 0.8
    )

    phone.go("Loop")
    phone.tap("bar 3", "bar 4")
    phone.go("Count")
    phone.tap("Voice", "Salsa", "None", role="radio")
    phone.go("Save")
    phone["repeats"].select_option("1")
    _, voice = read_track(phone.download("Save as audio"))
    stresses = np.rint((0.25 + np.arange(8) * 0.5 / 0.8) * RATE).astype(int)
    is_spoken = voice[stresses[:, None] + np.arange(RATE // 20)].std(axis=1) > 0.02
    assert (np.flatnonzero(is_spoken) + 1).tolist() == [1, 2, 3, 5, 6, 7]


@pytest.mark.parametrize(
    ("name", "codec", "picture"), [("a.mp4", "aac", 0), ("a.webm", "libopus", 1)]
)
def test_a_videos_beats_are_on_its_pictures_clock(phone, host, tmp_path, name, codec, picture):
    samples, truth = groove(100)
    clock = {"picture": picture, "start": picture + Fraction(1, 2)}
    video = record(tmp_path / name, codec, at_rate(samples, 48_000), 48_000, **clock)
    phone.tab.goto(host.page)
    phone.add(video)
    assert phone.beats().beats == pytest.approx(truth.beats + 0.5, abs=0.02)


def test_each_failure_has_a_message_and_loses_nothing(phone, host, song, tmp_path):
    tab, host.broken = phone.tab, "model"
    tab.goto(host.page)
    phone.expect_problem("could not be downloaded")
    phone.add(song)
    expect(phone["problem"]).to_contain_text("could not be downloaded")
    expect(phone["songs"]).to_contain_text("not counted yet")
    host.broken = None
    phone.tap("Try again")
    expect(phone["facts"]).to_contain_text("120 BPM")
    phone.tap("All songs", role="link")
    expect(phone["readiness"]).to_have_text("Ready, and works offline")

    (tmp_path / "notes.mp3").write_text("5, 6, 7, 8")
    save(tmp_path / "mix.flac", np.zeros(21 * 60 * 8000, np.float32), 8000)
    save(tmp_path / "quiet.wav", silence(5))
    for name, cause in [
        ("notes.mp3", "notes.mp3 has no sound that this browser can decode"),
        ("mix.flac", "mix.flac is longer than the limit of 20 minutes"),
        ("quiet.wav", "No beat was found in quiet"),
    ]:
        phone.add(tmp_path / name)
        phone.expect_problem(cause)

    tab.reload()
    expect(phone["songs"]).to_have_text("Tango <b> 1:04 120 BPM")


def test_work_waits_while_the_store_is_full(phone, host, tmp_path):
    tab, origin = phone.tab, {"origin": host.address.rstrip("/")}
    tab.goto(host.address)
    devtools = tab.context.new_cdp_session(tab)
    devtools.send("Storage.overrideQuotaForOrigin", origin | {"quotaSize": 100_000})
    tab.goto(host.page)
    phone.add(save(tmp_path / "jig.wav", groove(100)[0]))
    phone.tap("eight 2", "Keep")
    phone.tap("All songs", role="link")
    expect(phone["problem"]).to_contain_text("jig works for now, but is not stored. This browser's")
    expect(phone["songs"]).to_have_text("jig 0:19 · not stored · 1 loop 100 BPM")
    devtools.send("Storage.overrideQuotaForOrigin", origin)
    phone.tap("Try again")
    expect(phone["songs"]).to_have_text("jig 0:19 · 1 loop 100 BPM")
    tab.reload()
    phone["songs"].get_by_role("link").tap()
    expect(phone["kept"]).to_have_text("Eight 2 · 100%")


def test_the_keyboard_alone_will_do(phone, host):
    tab = phone.tab

    def reach(name, key="Enter"):
        target = tab.get_by_role("button", name=name).or_(tab.get_by_role("tab", name=name)).first
        for _ in range(60):
            if target.evaluate("(node) => node === document.activeElement"):
                return tab.keyboard.press(key)
            tab.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {name}")

    tab.goto(host.page)
    reach("Try the demo")
    expect(phone["facts"]).to_have_text("116 BPM · 18 eights · 1:14")
    for key in ["ArrowRight", "ArrowRight", ".", ".", "-"]:
        tab.keyboard.press(key)
    slider = tab.get_by_role("slider", name="Place in the song")
    assert slider.get_attribute("aria-valuetext").endswith("eight 2, count 3")
    expect(phone["pace"]).to_have_text("95%")
    reach("eight 1", "ArrowRight")
    tab.keyboard.press("Space")
    expect(phone["loop-name"]).to_have_text("Eight 2")
    reach("Play", "Space")
    expect(phone["where"]).to_have_text("Count-in")
    tab.keyboard.press("Space")
    expect(phone["play"]).to_have_accessible_name("Play")
    reach("Loop", "End")
    with tab.expect_download() as download:
        reach("MIDI")
    assert download.value.suggested_filename == "Demo song.mid"
    for name in ("Loop", "Speed", "Count", "Fix", "Save"):
        phone.go(name)
        roles = phone["song"].aria_snapshot().splitlines()
        unnamed = ("- button", "- slider", "- spinbutton", "- combobox", "- radio", "- checkbox")
        assert not [line for line in roles if line.strip().split(":")[0] in unnamed]


STORE = """async ([version, entry, sound]) => {
    const opening = indexedDB.open("musicality-practice", version);
    opening.onupgradeneeded = ({ oldVersion }) => {
        if (oldVersion) return;
        const [songs, sounds] = ["songs", "sounds", "activations"].map(
            (name) => opening.result.createObjectStore(name));
        songs.put(entry, entry.id);
        sounds.put(new Blob([Uint8Array.from(sound)]), entry.id);
    };
    await new Promise((resolve) => (opening.onsuccess = resolve));
    opening.result.close();
}"""


def test_version_1_of_the_store_opens_and_a_newer_one_is_refused(phone, host, tmp_path):
    loop = {"start": 4.25, "end": 8.25, "unit": "bars"}
    drill = {"loop": loop, "speed": 70, "rise": 5, "goal": 90, "semitones": -1, "cue": "clicks"}
    drill |= {"pattern": "1 5", "countIn": "always"}
    entry = {"id": "a", "title": "Old", "added": 0, "seconds": 16.25, "rhythm": None}
    entry |= {"hints": {"count_ones": [2.25]}, "names": [{"time": 9, "name": "Solo"}]}
    entry |= {"drill": drill, "kept": [drill]}
    sound = list(save(tmp_path / "old.mp3", groove()[0]).read_bytes())
    phone.tab.goto(host.address)
    phone.tab.evaluate(STORE, [1, entry, sound])
    phone.tab.goto(f"{host.page}#a")
    expect(phone["kept"]).to_have_text("Bars 3\N{EN DASH}4 · 70\N{EN DASH}90%")
    expect(phone["number"]).to_have_text("5")
    expect(phone["parts"]).to_contain_text("Solo")
    phone.tab.evaluate(STORE, [2, entry, []])
    phone.tab.reload()
    phone.expect_problem("stored by a newer version")
