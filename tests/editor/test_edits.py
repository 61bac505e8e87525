"""The page's editing and playback modules, run in the browser.

Beats are written as their positions, half a second apart from 1 s: a space only eases reading,
`_` is a beat's length of nothing, and `*` marks the beat before it as a person's 1.
"""

import json
from pathlib import Path

import numpy as np
import pytest

VECTORS = json.loads((Path(__file__).parents[1] / "rhythm" / "vectors.json").read_bytes())
IMPORTS = """
  const names = ["beats/grid", "beats/edits", "beats/numbering", "beats/taps",
                 "beats/rules", "beats/readings",
                 "beats/differences", "beats/sections", "sound/sound", "sound/player"];
  const modules = await Promise.all(names.map((name) => import(`/static/${name}.js`)));
  const m = Object.assign({}, ...modules);
"""


def beats_of(positions, counts=None):
    beats, time = [], 1.0
    for sign in positions.replace(" ", ""):
        if sign == "*":
            beats[-1]["mark"] = 1
            continue
        if sign != "_":
            beats.append({"time": time, "position": int(sign), "count": 0, "mark": 0})
        time += 0.5
    for beat, count in zip(beats, (counts or "").replace(" ", ""), strict=False):
        beat["count"] = int(count)
    return beats


def run(scripts, expression, b=None):
    """The value of `expression`, or the message of its refusal. `n` is the number of beats."""
    return scripts.evaluate(
        f"""async (b) => {{ {IMPORTS} const n = b?.length;
          try {{ return await ({expression}); }}
          catch (error) {{ if (error instanceof m.Refusal) return error.message; throw error; }}
        }}""",
        b,
    )


def written(beats, label="position"):
    signs = [str(beat[label]) for beat in beats]
    return "".join(f" {sign}" if sign == "1" else sign for sign in signs).strip()


def times(beats):
    return [beat["time"] for beat in beats]


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        # A wrong phase is one action, wherever in the song it is noticed.
        ("234 1234 1234 12", "m.markOne(b, 9, m.BAR)", "4 1234 1234 1234"),
        ("4 1234 1234 1234 12", "m.markOne(b, 7, m.BAR, 'onward')", "4 1234 12 1234 1234"),
        ("4 1*234 1234 1234 12", "m.markOne(b, 7, m.BAR)", "4 1234 12 1234 1234"),
        ("4 1*234 1234 1234", "m.markOne(b, 6, m.BAR)", "4 12345 1234 123"),
        ("4 1*234 1234 1234", "m.markOne(b, 7, m.BAR, 'back')", "234 1234 1234 12"),
        ("1234 1234 1*234 1234", "m.markOne(b, 2, m.BAR)", "34 1234 12 1234 1234"),
        ("4 1234 12 1234 1234 12 1234", "m.markOne(b, 9, m.BAR)", "4 1234 1234 1234 1234 1234"),
        ("1234 1234 ____ 1234 1234", "m.markOne(b, 9, m.BAR)", "1234 12344 1234 123"),
        ("123 123 123 123", "m.markOne(b, 4, m.BAR)", "3 123 123 123 12"),
        ("00000000", "m.markOne(b, 2, m.BAR)", "34 1234 12"),
        # Adding and deleting change no other beat. Counting on from them stops at a fix.
        ("4 1234 12_4 1234", "m.addBeat(b, 4.5)", "4 1234 1234 1234"),
        ("4 1234 1234 _234 1234", "m.addBeat(b, 5.5)", "4 1234 1234 1234 1234"),
        ("4 1234 1234 1_23 1234 1234", "m.addBeat(b, 6)", "4 1234 1234 1023 1234 1234"),
        ("4 1234 1_23 1234", "m.countedOn(m.addBeat(b, 4), 6)", "4 1234 1234 1234"),
        ("4 1_234 1234 1*234", "m.countedOn(m.addBeat(b, 2), 2)", "4 1234 12345 1234"),
        ("4 1234 1234", "m.addBeat(b, 0.5)", "34 1234 1234"),
        ("4 1234 12", "m.addBeat(b, 4.5)", "4 1234 123"),
        ("4 1234 1_______ 1234", "m.fillGaps(b, 1, 9)", "4 1234 1234 1234 1234"),
        ("4 1234 1", "m.fillGaps(b, 0, 5.6)", "234 1234 1234 1"),
        ("4 1234 1234", "m.deleteBeat(b, 0)", "1234 1234"),
        ("4 1234 1234 1234", "m.deleteBeat(b, 7)", "4 1234 124 1234"),
        ("4 1234 1234 1234", "m.deleteBeat(m.addBeat(b, 2.25), 3)", "4 1234 1234 1234"),
        ("4 1234 1234 1*234", "m.deleteBeat(m.addBeat(b, 2.25), 3)", "4 1234 1234 1234"),
        ("4 1234 1234 1234", "m.clearBeats(b, 5, 9)", "4 1234 1234"),
        ("4 1234 1", "m.doubleTempo(b, 0, n)", "34 1234 1234 1"),
        ("1234 1234 1234", "m.doubleTempo(b, 4, 8)", "1234 1234 1234 1234"),
        ("34 1234 1234 1", "m.halveTempo(b, 0, n)", "4 1234 1"),
        ("1234 1*234 1234", "m.halveTempo(b, 0, n)", "34 1234"),
        ("4 1234 1234", "m.shiftToOffBeat(b, 0, n, 1, 99)", "4 1234 1234"),
        ("4 1234 1234 1", "m.setMeter(b, 0, n, 3)", "3 123 123 123"),
        ("4 1234 1234 1*234", "m.setMeter(b, 0, n, 3)", "123 123 123 123 1"),
        ("4 1234 1234 12 1234", "m.setMeter(b, 5, 11, 3)", "4 1234 123 123 1234"),
        ("4 1234 12 123 1234", "m.setMeter(b, 0, n, 4)", "4 1234 1234 1234 1"),
    ],
)
def test_positions_after_an_edit(scripts, before, edit, after):
    assert written(run(scripts, edit, beats_of(before))) == after


@pytest.mark.parametrize(
    ("edit", "counts"),
    [
        ("m.markOne(b, 5, m.EIGHT)", "45678 12345678 1234"),
        ("m.markOne(b, 5, m.EIGHT, 'onward')", "8 1234 12345678 1234"),
        ("m.markOne(m.markOne(b, 1, m.EIGHT), 13, m.EIGHT)", "8 12345678 1234 1234"),
        ("m.markOne(b, 3, m.EIGHT)", "678 12345678 123456"),
        ("m.markOne(b, 2, m.BAR)", "78 12345678 1234567"),
        ("m.markOne(b, 11, m.BAR, 'onward')", "8 12345678 12 123456"),
        ("m.markOne(b, 4, m.BAR, 'onward')", "8 123 1234 12345678 1"),
        ("m.addBeat(b, 0.5)", "78 12345678 12345678"),
        ("m.addBeat(m.deleteBeat(b, 9), 5.5)", "8 12345678 12345678"),
        ("m.halveTempo(b, 0, n)", "12345678"),
        ("m.doubleTempo(b, 0, n)", "78 12345678 12345678 12345678 1234567"),
        ("m.setMeter(b, 0, n, 3)", "6 123456 123456 1234"),
    ],
)
def test_counts_after_an_edit(scripts, edit, counts):
    beats = beats_of("4 1234 1234 1234 1234", "8 12345678 12345678")
    assert written(run(scripts, edit, beats), "count") == counts


@pytest.mark.parametrize("grid", [[1, 1.5, 2, 2.5, 3], [1, 1.8, 2.5, 3.1, 3.6, 4, 4.35, 4.65, 4.9]])
@pytest.mark.parametrize("numbered", [True, False])
def test_a_short_or_varying_grid_is_halved_and_doubled(scripts, grid, numbered):
    beats = [
        {"time": time, "position": index % 4 + 1 if numbered else 0, "count": 0, "mark": 0}
        for index, time in enumerate(grid)
    ]
    assert times(run(scripts, "m.halveTempo(b, 0, n)", beats)) == grid[::2]
    halves = np.interp(np.arange(2 * len(grid) - 1) / 2, np.arange(len(grid)), grid)
    assert times(run(scripts, "m.doubleTempo(b, 0, n)", beats)) == pytest.approx(halves)


@pytest.mark.parametrize(
    ("beats", "edit", "message"),
    [
        ("12", "m.halveTempo(b, 0, n)", "Halving needs at least 3 beats, and there are 2."),
        ("1", "m.doubleTempo(b, 0, n)", "Doubling needs at least 2 beats, and there is 1."),
        ("", "m.setMeter(b, 0, n, 3)", "Setting the meter needs a beat, and there are 0."),
        ("12", "m.addBeat(b, 1.51)", "There is a beat here already."),
    ],
)
def test_an_edit_that_cannot_be_done_says_why(scripts, beats, edit, message):
    assert run(scripts, edit, beats_of(beats)) == message


def test_pauses_and_ends_bound_the_moves(scripts):
    beats = beats_of("1234 ______ 1234")
    assert len(run(scripts, "m.doubleTempo(b, 0, n)", beats)) == 14
    shifted = run(scripts, "m.shiftToOffBeat(b, 0, n, 1, 7.6)", beats)
    assert times(shifted) == [1.25, 1.75, 2.25, 2.75, 6.25, 6.75, 7.25]
    assert times(run(scripts, "m.moveBeats(b, 0, 2, -5, 9)", beats))[:3] == pytest.approx(
        [0, 0.03, 2]
    )
    assert times(run(scripts, "m.moveBeats(b, 0, 2, 5, 9)", beats))[:3] == pytest.approx(
        [1.47, 1.97, 2]
    )


def test_the_rules_agree_with_the_librarys(scripts):
    answers = """(() => {
      const timed = (times) => times.map((time) => ({ time }));
      const pauses = b.pauses.map(({ beats }) => beats.slice(1).flatMap(
        (_, after) => (m.followsPause(timed(beats), after + 1) ? [after] : [])));
      const bars = b.bars.map(({ positions }) => positions.map((position) => ({ position })))
        .map((beats) => [m.barLengths(beats), m.prevailingMeter(beats)]);
      return [pauses, m.RESTART_BEATS, bars, b.counts.map(({ meter }) => m.countLength(meter)),
              b.tempo.map(({ beats }) => m.tempoOf(timed(beats)))];
    })()"""
    assert run(scripts, answers, VECTORS) == [
        [vector["after"] for vector in VECTORS["pauses"]],
        VECTORS["restart_beats"],
        [[vector["lengths"], vector["meter"]] for vector in VECTORS["bars"]],
        [vector["length"] for vector in VECTORS["counts"]],
        pytest.approx([vector["bpm"] for vector in VECTORS["tempo"]]),
    ]


@pytest.mark.parametrize(
    ("positions", "counts"),
    [
        ("4 1234 1234 1234 1234 1234 1234 12", "8 12345678 12345678 12345678 12"),
        ("4 1234 12 1234 ____ 123 123 123 000", "8 123456 1234 123456 123"),
    ],
)
def test_an_edit_of_a_passage_changes_nothing_outside_it(scripts, positions, counts):
    fuzz = """(() => {
      let seed = 1;
      const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
      const results = [];
      for (let step = 0, beats = b; step < 2000; step++) {
        if (step % 12 === 0 || !beats.length) beats = b;
        const [from, to] = [random(beats.length), random(beats.length) + 1].sort((x, y) => x - y);
        const edit = [
          () => m.markOne(beats, from, 1 + random(2), [from, to]),
          () => m.doubleTempo(beats, from, to), () => m.halveTempo(beats, from, to),
          () => m.shiftToOffBeat(beats, from, to, 2 * random(2) - 1, 20),
          () => m.setMeter(beats, from, to, 2 + random(6)), () => m.clearBeats(beats, from, to),
          () => m.moveBeats(beats, from, to, random(100) / 50 - 1, 20),
          () => m.fillGaps(beats, beats[from].time, beats[to - 1].time),
        ][random(8)];
        if (from >= to || Number.isNaN(m.placesOf(beats)[from])) continue;
        const [before, kept] = [beats, JSON.stringify(beats)];
        try { beats = edit(); } catch (error) { if (!(error instanceof m.Refusal)) throw error; }
        if (JSON.stringify(before) !== kept) throw new Error(`${edit} changed its input`);
        const outside = [...before.slice(0, from), ...before.slice(to)];
        results.push([`${edit} from ${from} to ${to}`, outside, beats]);
      }
      return JSON.stringify(results);
    })()"""
    for edit, outside, beats in json.loads(run(scripts, fuzz, beats_of(positions, counts))):
        rows = [(beat["time"], beat["position"], beat["count"]) for beat in beats]
        assert {(b["time"], b["position"], b["count"]) for b in outside} <= set(rows), edit
        assert (np.diff(times(beats)) > 0).all(), edit
        assert all(0 < position <= count for _, position, count in rows if count), edit
        assert all(beat["position"] == 1 for beat in beats if beat["mark"]), edit


def test_an_authors_odd_numbering_survives_an_edit_elsewhere(scripts):
    beats = beats_of("1234 1342 1234 1234", "2345 6781 1234 5678")
    after = run(scripts, "m.deleteBeat(b, 15)", beats)
    assert after == beats[:15]


@pytest.mark.parametrize(
    ("group", "positions", "counts"),
    [
        (4, "1234 123 1234", "00000000000"),
        (8, "1234 123 1234", "1234567 1234"),
        (6, "123 123 1 123 1", "123456 1 1234"),
    ],
)
def test_taps_survive_a_bounce_a_miss_and_a_pause(scripts, group, positions, counts):
    taps = [1, 1.5, 1.53, 2, 2.5, 3.5, 4, 7, 7.5, 8, 8.5]
    beats = run(scripts, f"m.beatsFromTaps(b, {group}).flat()", taps)
    assert times(beats) == pytest.approx([1, 1.5, 2, 2.5, 3, 3.5, 4, 7, 7.5, 8, 8.5])
    assert (written(beats), written(beats, "count")) == (positions, counts)


def test_a_long_take_of_human_taps_keeps_its_count(scripts):
    random = np.random.default_rng(0)
    truth = np.cumsum(np.linspace(0.55, 0.45, 64))
    takes = []
    for _ in range(100):
        taps = truth + random.normal(0, 0.025, 64)
        stumbles = truth[random.choice(range(1, 63), 2)] + random.uniform(0.15, 0.35, 2)
        takes.append(sorted([*np.delete(taps, random.choice(range(2, 63), 4)), *stumbles]))
    for beats in run(scripts, "b.map((taps) => m.beatsFromTaps(taps, 8).flat())", takes):
        assert times(beats) == pytest.approx(truth, abs=0.07)
        assert [beat["count"] for beat in beats] == [*range(1, 9)] * 8


@pytest.mark.parametrize("period", [0.35, 0.5, 0.8])
@pytest.mark.parametrize(
    "start",
    [lambda _: [5.13], lambda p: [5 - 1.6 * p, 5], lambda p: [5 - 2 * p, 5], lambda _: [5, 5.15]],
    ids=["late", "a stray", "a stray on a beat", "a double click"],
)
def test_a_poor_start_does_not_misnumber_a_take(scripts, period, start):
    truth = 5 + period * np.arange(12)
    beats = run(scripts, "m.beatsFromTaps(b, 8).flat()", [*start(period), *truth[1:].tolist()])
    assert times(beats) == pytest.approx(truth, abs=0.07)
    assert written(beats, "count") == "12345678 1234"


def test_sections_keep_their_names_through_edits(scripts):
    edited = """(() => {
      const sections = [{ start: 1, end: 5, label: "A", name: "verse" }];
      const split = m.moveStart(m.startSection(sections, 3, 9), 1, 4);
      return m.followingBars(m.joinToPrevious(split, 1), b, m.shiftToOffBeat(b, 0, n, 1, 9));
    })()"""
    assert run(scripts, edited, beats_of("1234 1234")) == [
        {"start": 1.25, "end": 5, "label": "A", "name": "verse"}
    ]


def test_a_steady_lag_is_measured_and_an_unsteady_one_is_not(scripts):
    beats = beats_of("1234 1234 1234")
    assert run(scripts, "m.steadyLag(b.map((x) => x.time + 0.06), b)", beats) == pytest.approx(0.06)
    assert run(scripts, "m.steadyLag(b.map((x) => x.time * 0.87), b)", beats) is None


def test_differences_are_found_by_kind(scripts):
    pair = [beats_of("1234 1_34 1234 1234"), beats_of("1234 1234 1234 3412")]
    found = run(scripts, "m.differences(b[0], b[1])", pair)
    assert [(each["kind"], each["start"], each["end"]) for each in found] == [
        ("time", 3.25, 3.75),
        ("bar", 6.75, 8.75),
    ]


def test_snapping_finds_a_hit_and_leaves_silence_alone(scripts):
    snapped = """(() => {
      const hit = (_, i) => (i < 32000 ? 0 : 2e4 * Math.sin(i) * Math.exp((32000 - i) / 1000));
      const sound = new m.Sound(Int16Array.from({ length: 96000 }, hit), 32000);
      return [0.96, 1.05, 2].map((time) => sound.snap(time));
    })()"""
    assert run(scripts, snapped) == pytest.approx([1, 1, 2], abs=0.003)


def played(scripts, samples, beats, settings):
    """Two seconds of the player's music and of its clicks, from where the music starts."""
    render = f"""(async () => {{
      const context = new OfflineAudioContext(2, 66000, 32000);
      context.resume = () => {{}};
      const sound = new m.Sound(Int16Array.from({{ length: 96000 }}, (_, i) => {samples}), 32000);
      const player = new m.Player(sound, () => b, context);
      const merger = new ChannelMergerNode(context, {{ numberOfInputs: 2 }});
      [player.music, player.clicks].forEach((node, side) => {{
        node.disconnect();
        node.connect(merger, 0, side);
      }});
      merger.connect(context.destination);
      player.set({settings});
      player.time = () => 0;
      player.play();
      player.queue(2.1);
      const buffer = await context.startRendering();
      player.pause();
      return [0, 1].map((side) => buffer.getChannelData(side).slice(1600, 65600).join(" "));
    }})()"""
    return [np.array(side.split(), float) for side in run(scripts, render, beats)]


def onsets(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.2)
    return loud[np.diff(loud, prepend=-9999) > 2000].tolist()


def test_clicks_fall_on_the_musics_own_samples_round_a_loop(scripts):
    beats = beats_of("12")
    beats[1]["time"] = 40_001 / 32_000
    impulses = "(i === 32000 || i === 40001 ? 30000 : 0)"
    music, clicks = played(scripts, impulses, beats, "{ loop: [0.9, 1.61] }")
    expected = [start + turn * 22_720 for turn in range(3) for start in (3200, 11_201)]
    assert onsets(music) == onsets(clicks) == expected
    assert clicks[3200] > 1.5 * clicks[11_201]  # The 1 is accented.


@pytest.mark.parametrize("speed", [1, 0.5])
def test_clicks_are_within_5_ms_of_the_beats_across_a_loops_join(scripts, speed):
    beats = [{"time": time, "position": 1, "count": 0} for time in (0.9, 1.1234, 1.25, 1.37)]
    _, clicks = played(scripts, "0", beats, f"{{ loop: [0.9, 1.37], speed: {speed} }}")
    due = (np.array([0, 0.2234, 0.35]) + 0.47 * np.arange(5)[:, None]).ravel() / speed
    assert np.array(onsets(clicks)) / 32_000 == pytest.approx(due[due < 2], abs=0.005)


def test_slowing_down_keeps_the_pitch_and_the_clicks_with_the_music(scripts):
    tone = "(i < 16000 ? 0 : 20000 * Math.sin(2 * Math.PI * 440 * i / 32000))"
    beats = [{"time": 0.5, "position": 1, "count": 0}]
    music, clicks = played(scripts, tone, beats, "{ speed: 0.5 }")
    assert onsets(clicks) == [32_000]
    assert onsets(music) == [pytest.approx(32_000, abs=0.03 * 32_000)]
    assert np.abs(np.fft.rfft(music[32_000:])).argmax() == pytest.approx(440, abs=2)
