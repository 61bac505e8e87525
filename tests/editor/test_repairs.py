"""True annotations are damaged in several ways at once, and the manual's actions must restore them.

The repairs come in random order. Each is what a listener would do on hearing that fault, and the
page's own functions carry it out.
"""

import numpy as np
import pytest

SEEDS = 400
REPAIR = """async (songs) => {
  const names = ["beats/grid", "song/fixes", "song/annotation", "song/editor", "sound/sound"];
  const m = Object.assign({}, ...await Promise.all(names.map((n) => import(`/static/${n}.js`))));
  const tracking = Object.assign(new EventTarget(), { model: null, isListening: false });
  const annotation = new m.Annotation({ ...songs[0].damaged, marks: {}, state: "edited" });
  const editor = new m.Editor(annotation, tracking, new m.Sound(new Int16Array(9), 32000));
  editor.sound.duration = 100;
  const actions = {
    add: (time) => m.addBeat(editor, time), delete: () => m.deleteBeat(editor),
    fill: () => m.fill(editor), halve: () => m.halve(editor), double: () => m.double(editor),
    later: () => m.offBeat(editor, 1), earlier: () => m.offBeat(editor, -1),
    meter: (meter) => m.setMeter(editor, meter),
    1: () => m.markAsOne(editor, m.BAR), 8: () => m.markAsOne(editor, m.EIGHT),
  };
  return songs.map(({ damaged, repairs }) => {
    annotation.document = m.documentOf({ ...damaged, marks: {}, state: "edited" });
    for (const { action, at = 0, passage = null, value = at } of repairs) {
      editor.goTo(at);
      editor.select(passage);
      try { actions[action](value); } catch (e) { if (e.constructor.name !== "Refusal") throw e; }
    }
    const sections = editor.sections.map(({ start }) => start);
    return { ...m.toColumns(editor.beats), sections };
  });
}"""


def numbered(places, meter, bar_shift=0, count_shift=0):
    """Positions and counts, for a pickup of one beat before place 1."""
    steps = places - 1 + bar_shift
    return steps % meter + 1, (steps + meter * count_shift) % (2 * meter) + 1


def damaged_song(random):
    """The truth, its damaged copy, and the repairs."""
    meter, size = int(random.choice([4, 4, 3])), 65
    drift = random.uniform(-0.06, 0.06) * np.sin(np.arange(size + 2) / 9)
    times = 1 + np.cumsum(random.uniform(0.36, 0.7) * np.exp(drift))

    def at(place):
        return np.interp(place, np.arange(-1, size + 1), times)

    places, repairs, last = np.arange(size), [], []
    positions, counts = numbered(places, meter)
    truth = {"beats": at(places), "positions": positions, "counts": counts}
    # At half or double tempo, the beats that are there fall on the true ones.
    step, offset = [(1, 0), (1, 0), (0.5, 0), (2, 0), (1, 0.5), (1, -0.5)][random.integers(6)]
    heard = np.arange(0, size - 0.5, step) + offset
    key = {0.5: "halve", 2: "double"}.get(step) or {0.5: "earlier", -0.5: "later"}.get(offset)
    repairs += [{"action": key}] * bool(key)
    bar_shift, count_shift = int(random.integers(meter) * random.integers(2)), random.integers(2)
    wrong_meter = 7 - meter if random.random() < 0.15 and step == 1 else meter
    # Halving keeps the half that has the downbeats, so there the damage keeps them on true beats.
    numbering = np.arange(len(heard)) + (1 if step == 0.5 else 0)
    bar_shift, wrong_meter = (2 * bar_shift, 4) if step == 0.5 else (bar_shift, wrong_meter)
    positions, counts = numbered(numbering, wrong_meter, bar_shift, count_shift)
    repairs += [{"action": "meter", "value": meter}] * (wrong_meter != meter)

    # Holes and extra beats, well apart. Each is mended wherever the beats then lie.
    faults = random.choice(np.arange(6, len(heard) - 6, 7), random.integers(1, 4), replace=False)
    is_kept, extras = np.ones(len(heard), bool), []
    for index in faults:
        if random.random() < 0.5:
            is_kept[index : index + random.integers(1, 4 if step < 2 else 2)] = False
        elif step == 1:
            extras.append(heard[index] + random.choice([0.35, 0.5, 0.65]))
    beats = np.append(at(heard[is_kept]), at(np.array(extras)))
    order = np.argsort(beats)
    columns = [np.pad(each[is_kept], (0, len(extras)))[order] for each in (positions, counts)]
    if step == 1 and random.random() < 0.4:  # A tracker counts straight through its own slips.
        columns = numbered(np.arange(len(beats)), wrong_meter, bar_shift, count_shift)
        repairs += [{"action": "meter", "value": meter}] * (wrong_meter == meter)
    damaged = dict(zip(("positions", "counts"), columns, strict=True), beats=beats[order])
    repairs += [{"action": "delete", "place": place} for place in extras]
    repairs += [{"action": "fill", "passage": [at(-0.6), at(size - 0.4)]}] * (not is_kept.all())
    random.shuffle(repairs)
    moved = 0
    for repair in repairs:
        moved -= offset * (repair["action"] in ("earlier", "later"))
        if "place" in repair:
            repair["at"] = float(at(repair.pop("place") + moved))
        if "passage" in repair:
            repair["passage"] = [float(at(edge + offset + moved)) for edge in (-0.4, size - 0.8)]
    # A 1 can only be marked on a beat that is there, and the count once its bars are right.
    last.append({"action": "1", "at": float(at(1 + meter * random.integers(size // meter)))})
    last.append({"action": "8", "at": float(at(1))})
    damaged = {name: column.tolist() for name, column in damaged.items()}
    return truth, {"damaged": damaged, "repairs": [*repairs, *last]}


def test_the_true_annotation_comes_back(scripts):
    songs = [damaged_song(np.random.default_rng(seed)) for seed in range(SEEDS)]
    results = scripts.evaluate(REPAIR, [song for _, song in songs])
    for seed, ((truth, song), result) in enumerate(zip(songs, results, strict=True)):
        about = f"seed {seed}: {song['repairs']}"
        assert result["beats"] == pytest.approx(truth["beats"], abs=0.02), about
        assert result["positions"] == truth["positions"].tolist(), about
        assert result["counts"] == truth["counts"].tolist(), about
