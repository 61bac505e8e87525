import json

import jams
import pytest
from formats.rhythms import quick
from hypothesis import given, settings
from hypothesis import strategies as st

from musicality import MusicalityError, Rhythm, read_beats
from musicality.formats import format_rhythm, write_beats


def jams_text(*annotations):
    return json.dumps({"annotations": [{"namespace": n, "data": d} for n, d in annotations]})


def observations(times, values):
    return [{"time": time, "value": value} for time, value in zip(times, values, strict=True)]


def test_our_json_has_the_promised_keys(steady):
    document = json.loads(format_rhythm(steady, "json"))
    assert document == {
        "tempo_map": [{"start": 0.3, "bpm": 120.0, "meter": 4, "position": 4}],
        "version": 1,
        "beats": steady.beats.tolist(),
        "positions": steady.positions.tolist(),
        "counts": steady.counts.tolist(),
        "tempo": pytest.approx(120),
        "confidence": 0.75,
        "meter": 4,
        "doubts": [],
        "sections": [],
        "pieces": [],
    }


def test_json_with_downbeats_in_place_of_positions(read):
    content = '\ufeff{"beats": [1, 2, 3, 4], "downbeats": [2, 4]}'
    assert read(content, "a.JSON") == Rhythm([1, 2, 3, 4], [2, 1, 2, 1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"version": 2, "beats": []}', "newer than this release"),
        ('{"beats": [1,\n2', "line 2: not valid JSON"),
        ('{"beats": [1, "2"]}', "beat 2: '2' is not a time"),
        ('{"beats": [1, NaN]}', "beat 2: nan is not a time"),
        ('{"beats": [1, 2], "positions": [1]}', "each of the 2 beats"),
        ('{"beats": [1], "confidence": 7}', "from 0 to 1"),
        ("[1, 2]", 'list of "beats"'),
        ("[" * 500_000, "nested too deeply"),
        (jams_text(("chord", [])), "no annotation in the namespace beat"),
        (jams_text(("beat", [1])), "list of observations"),
    ],
    ids=lambda value: value[:30],
)
def test_broken_json(read, content, cause):
    with pytest.raises(MusicalityError, match=rf"a\.json: .*{cause}"):
        read(content, "a.json")


@pytest.mark.parametrize(
    "annotation",
    [
        ("beat", observations([0.5, 1, 1.5], [4, 1, None])),
        ("beat", observations([1.5, 0.5, 1], [None, 4.0, 1.0])),
        ("beat", {"time": [0.5, 1, 1.5], "value": [4, 1, None]}),
        ("beat_position", observations([0.5, 1, 1.5], [{"position": p} for p in (4, 1, 0)])),
    ],
)
def test_jams_dialects(read, annotation):
    content = jams_text(("tempo", observations([0], [120])), annotation)
    assert read(content, "a.jams") == Rhythm([0.5, 1, 1.5], [4, 1, 0])


def test_beat_annotations_that_differ_need_a_choice(read):
    first, second = ("beat", observations([1], [None])), ("beat", observations([2], [3]))
    with pytest.raises(MusicalityError, match="--track 1 to 2"):
        read(jams_text(first, second), "a.jams")
    assert read(jams_text(first, second), "a.jams", track=2) == Rhythm([2], [3])
    assert read(jams_text(first, ("beat", observations([1], [3]))), "a.jams") == Rhythm([1], [3])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_jams_package_validates_ours_and_we_read_what_it_saves(tmp_path, steady, make_song):
    path, title = tmp_path / "a.jams", '=Rock & "Roll" 100% 東京'
    write_beats(steady, path, audio=make_song(tmp_path / f"{title}.wav"))
    jam = jams.load(str(path), validate=True, strict=True)
    times, values = jam.annotations["beat", 0].to_event_values()
    assert (times.tolist(), values) == (steady.beats.tolist(), steady.positions.tolist())
    assert (jam.file_metadata.title, jam.file_metadata.duration) == (title, 9)
    jam.save(str(path))
    assert read_beats(path) == steady
    write_beats(Rhythm(), path, overwrite=True)
    assert len(jams.load(str(path), validate=True).annotations["beat", 0].data) == 0


KEYS = "beats positions counts downbeats version confidence annotations data time value position"
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 1, 2.5, 1e308, float("nan"), "beat", "\n"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(quick, max_examples=120)
@given(VALUES, st.sampled_from([*KEYS.split()[:6], "data", "sandbox"]))
@pytest.mark.filterwarnings("error")
def test_any_json_value_gives_beats_or_one_line(read, value, key):
    annotation = {"namespace": "beat", "data": observations([1, 2], [value, 1]), key: value}
    for document in ({"beats": [1, 2], key: value}, {"annotations": [annotation]}):
        try:
            rhythm = read(json.dumps(document), "a.json")
        except MusicalityError as error:
            assert "a.json: " in str(error) and "\n" not in str(error)
        else:
            assert len(rhythm.beats) <= 3
