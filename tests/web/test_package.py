"""The npm package, packed and installed elsewhere, against Python."""

import json
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from editor.support import until
from processes import started
from synth import RATE, rhythm_of
from web.support import at_rate, free_port, hosting, run, save, song_with_parts

import musicality
from musicality import Activations, Hints, Rhythm
from musicality.demo import groove, play
from musicality.formats import format_rhythm

PRELUDE = """
import { readFileSync, writeFileSync } from "node:fs";
import { barAt, createTracker, timeOf } from "musicality";
globalThis.fetch = undefined;
const given = JSON.parse(readFileSync(0));
const samplesOf = (name) => new Float32Array(new Uint8Array(readFileSync(name)).buffer);
const failure = (promise) => promise.then(() => "none", ({ name, message }) => [name, message]);
"""


@pytest.fixture(scope="module")
def app(web, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    (folder / "package.json").write_text('{"type": "module"}')
    run(["npm", "install", "--offline", "--no-audit", *web.glob("*.tgz")], folder)
    groove(112)[0].tofile(folder / "groove.f32")
    return folder


def node(app, body, given=None):
    """What the body of an async function returns. Its PATH has no Python, and it must exit."""
    code = f"{PRELUDE} console.log(JSON.stringify(await (async () => {{ {body} }})()));"
    command = [shutil.which("node"), "--input-type=module", "--eval", code]
    return json.loads(run(command, app, input=json.dumps(given), env={"PATH": ""}, timeout=300))


def assert_same(found, expected):
    expected = expected.to_dict()
    assert found.keys() == expected.keys()
    assert found["beats"] == pytest.approx(expected["beats"], abs=0.001)
    for name in ("positions", "counts", "meter"):
        assert found[name] == expected[name]
    for name in ("sections", "pieces"):
        assert found[name] == [pytest.approx(each, abs=0.001) for each in expected[name]]


def test_the_package_has_the_projects_version(web):
    assert json.loads((web / "package.json").read_text())["version"] == musicality.__version__


def test_it_gives_pythons_results(app, tracker):
    rubato = play(rhythm_of([4] * 12, 110 + 12 * np.sin(np.arange(48) / 7)), RATE)
    songs = [
        (song_with_parts(), 44_100, {}),
        (rubato, 48_000, {}),
        (rubato, 48_000, {"count_ones": [3.7]}),
        (groove(150, meter=3)[0], 8_000, {"bpm": 75}),
        (groove(90)[0], RATE, {}),
        (np.zeros(RATE * 3, np.float32), RATE, {}),
        (np.zeros(0, np.float32), RATE, {}),
    ]
    songs = [(at_rate(samples, rate), rate, hints) for samples, rate, hints in songs]
    for index, (samples, _, _) in enumerate(songs):
        samples.tofile(app / f"{index}.f32")
    results = node(
        app,
        """const tracker = await createTracker();
        return Promise.all(given.map(([rate, hints], index) => (
            tracker.track(samplesOf(`${index}.f32`), rate, { hints }))));""",
        [song[1:] for song in songs],
    )
    assert len(results[0]["sections"]) > 1
    for found, (samples, rate, hints) in zip(results, songs, strict=True):
        assert_same(found, tracker(samples, rate, hints=Hints(**hints)))


def test_the_app_developers_guide(app):
    guide = (Path(__file__).parents[2] / "docs/guides/app-developer.md").read_text("utf-8")
    given = """import { readFileSync } from "node:fs";
        const samples = new Float32Array(readFileSync("groove.f32").buffer), sampleRate = 22050;"""
    (app / "guide.js").write_text(given + guide.split("```js")[1].split("```")[0])
    seconds, words = run(["node", "guide.js"], app).split(" ", 1)
    assert float(seconds) == pytest.approx(0.25 + 66 * 60 / 112, abs=0.03)
    assert words == "s is bar 17, beat 3\n"


def test_hints_progress_cancelling_and_errors(app, tracker):
    found = node(
        app,
        """const tracker = await createTracker();
        const samples = samplesOf("groove.f32"), stop = new AbortController();
        const shares = [], again = [], into = (list) => (share) => list.push(share);
        const watch = { signal: stop.signal, onProgress: () => stop.abort() };
        const cancelled = await failure(tracker.track(samples, 22050, watch));
        const rhythm = await tracker.track(samples, 22050, { onProgress: into(shares) });
        const options = { hints: { bpm: 56 }, onProgress: into(again) };
        const halved = await tracker.track(samples, 22050, options);
        writeFileSync("song.npz", await tracker.activations(samples, 22050));
        for (const name of ["json", "beats", "midi", "sheet"]) {
            writeFileSync(`song.${name}`, await tracker.format(rhythm, name, { title: "Né <b>" }));
        }
        const refused = await Promise.all([
            tracker.track(samples, 22050, { hints: { exactBpm: 120 } }),
            tracker.track(samples, 22050, { hints: { bpm: 5 } }),
            tracker.track(samples),
            tracker.track(samples, 0),
            tracker.track([0, 1], 22050),
            tracker.track(Float32Array.of(0, NaN), 22050),
            tracker.format(rhythm, "png"),
        ].map(failure));
        const pcm = Int16Array.from(samples, (sample) => 16000 * sample);
        const channels = { sampleRate: 22050, numberOfChannels: 2, getChannelData: () => pcm };
        const whole = await tracker.track(channels);
        const reused = await tracker.track(samples.fill(0), 22050);
        tracker.close();
        const closed = await failure(tracker.track(samples, 22050));
        return { cancelled, rhythm, shares, again, halved, refused, whole, reused, closed };""",
    )
    assert found["cancelled"][0] == "AbortError"
    assert found["rhythm"]["tempo"] == pytest.approx(112, abs=0.1)
    assert found["shares"] == sorted(found["shares"]) and found["shares"][-1] == 1
    assert len(found["shares"]) > 2
    # The frame network reports progress whenever it runs.
    assert found["again"] == [1] and found["halved"]["tempo"] == pytest.approx(56, abs=0.1)
    assert found["whole"]["beats"] == pytest.approx(found["rhythm"]["beats"], abs=0.001)
    assert found["reused"]["beats"] == []
    causes = ["exactBpm", "bpm must be", "sampleRate", "sample rate", "Float32Array", "NaN", "midi"]
    errors = [*found["refused"], found["closed"]]
    for (name, message), cause in zip(errors, [*causes, "closed"], strict=True):
        assert name == "MusicalityError" and cause in message and "\n" not in message

    assert_same(found["rhythm"], tracker.decode(Activations.load(app / "song.npz")))
    rhythm = Rhythm.from_dict(found["rhythm"])
    assert musicality.read_beats(app / "song.json") == rhythm
    for name in ("beats", "midi", "sheet"):
        assert (app / f"song.{name}").read_bytes() == format_rhythm(rhythm, name, title="Né <b>")


def test_bars_and_times_are_pythons(app):
    random = np.random.default_rng(0)
    cases = []
    while len(cases) < 200:
        bars = rhythm_of(random.integers(2, 6, random.integers(1, 6)))
        positions = bars.positions[random.integers(0, 3) :].copy()
        positions[random.random(len(positions)) < random.choice([0, 0.2])] = 0
        beats = np.cumsum(random.choice([0.4, 0.5, 0.53, 6], len(positions), p=[0.3] * 3 + [0.1]))
        if len(beats) > 1 and 1 in positions:
            times = [*beats, *random.uniform(-5, beats[-1] + 5, 20)]
            places = [(bar, beat) for bar in range(-2, 9) for beat in (1, 2.5, 4, 9.25)]
            cases.append((Rhythm(beats, positions), times, places))
    found = node(
        app,
        """return given.map(([rhythm, times, places]) => [
            times.map((time) => Object.values(barAt(rhythm, time))),
            places.map((place) => timeOf(rhythm, ...place)),
        ]);""",
        [
            ({"beats": each.beats.tolist(), "positions": each.positions.tolist()}, *rest)
            for each, *rest in cases
        ],
    )
    for (bars, seconds), (rhythm, times, places) in zip(found, cases, strict=True):
        np.testing.assert_allclose(bars, [rhythm.bar_at(time) for time in times], atol=1e-8)
        np.testing.assert_allclose(seconds, [rhythm.time_of(*each) for each in places], atol=1e-8)


@contextmanager
def static_host(app, web):
    with hosting(app) as host:
        yield f"{host.address}plain.html"


@contextmanager
def vite_build(app, web):
    run([web / "node_modules/.bin/vite", "build"], app)
    with hosting(app / "dist") as host:
        yield host.address


@contextmanager
def vite_dev_server(app, web):
    def answers():
        with suppress(OSError), urllib.request.urlopen(address):
            return True

    port = free_port()
    address = f"http://127.0.0.1:{port}/"
    command = [web / "node_modules/.bin/vite", "--host", "127.0.0.1", "--port", str(port)]
    with started(command, cwd=app, stdin=subprocess.PIPE):
        until(answers)
        yield address


@pytest.mark.parametrize("serve", [static_host, vite_build, vite_dev_server])
def test_a_page_tracks_a_file(serve, app, web, browser, tracker):
    script = """<input type="file"><script type="module">
        import { createTracker } from "%s";
        window.track = async ({ files }) => (await createTracker()).track(files[0]);
    </script>"""
    (app / "index.html").write_text(script % "musicality")
    (app / "plain.html").write_text(script % "./node_modules/musicality/dist/index.js")
    samples = at_rate(groove(112)[0], 44_100)
    song = save(app / "inverted.wav", np.stack([samples, -samples]), 44_100)
    with serve(app, web) as address, browser.new_context() as context:
        tab, asked = context.new_page(), []
        context.on("request", lambda request: asked.append(request.url))
        tab.goto(address)
        tab.set_input_files("input", song)
        found = tab.locator("input").evaluate("(input) => track(input)")
    assert len(found["beats"]) == 32
    assert_same(found, tracker(song))
    assert {url.split("/")[2] for url in asked if url.startswith("http")} == {address.split("/")[2]}
