import json
from collections import Counter

import pytest

from musicality import MusicalityError, MusicalityWarning
from musicality.datasets import open_dataset
from musicality.datasets.splits import Splits, assign, extend

SHARES = {"train": 0.8, "validation": 0.1, "test": 0.1}


def add(make, **metas):
    files = {f"{id}.meta.json": json.dumps(meta) for id, meta in metas.items()}
    return make(*(f"{id}.beats" for id in metas), **files)


def placement(folder):
    parts = json.loads((folder / "splits.json").read_text())["parts"]
    return {id: part for part, ids in parts.items() for id in ids}


def test_assign_follows_the_shares_whatever_their_order_or_scale():
    parts = [assign(f"artist {n}", SHARES) for n in range(3000)]
    assert {part: count / 3000 for part, count in Counter(parts).items()} == pytest.approx(
        SHARES, abs=0.02
    )
    other = {"test": 1, "never": 0, "validation": 1, "train": 8}
    assert parts == [assign(f" Artist  {n}", other) for n in range(3000)]
    assert parts != [assign(f"artist {n}", SHARES, seed=1) for n in range(3000)]


def test_assign_never_changes_between_releases():
    assert "".join(assign(str(n), {"a": 1, "b": 1}) for n in range(12)) == "bbbaabbabaab"


@pytest.mark.parametrize("shares", [{}, {"a": 0}, {"a": -1, "b": 2}, {"a": float("nan")}])
def test_unusable_shares(shares):
    with pytest.raises(MusicalityError, match="shares"):
        assign("x", shares)


def test_adding_tracks_moves_none_and_keeps_artists_together(make, data):
    folder = add(make, **{f"t{n}": {"artist": f"A{n % 20}"} for n in range(40)})
    assert data("split", folder, "--part", "train=1", "--part", "test=1").exit_code == 0
    before = placement(folder)
    assert set(before.values()) == {"train", "test"}
    add(make, **{f"new{n}": {"artist": f"a{n}"} for n in range(30)})
    assert data("split", folder).exit_code == 0
    after = placement(folder)
    assert len(after) == 70
    assert before.items() <= after.items()
    assert all(after[f"t{n}"] == after[f"t{n + 20}"] == after[f"new{n}"] for n in range(20))
    test = {track.id for track in open_dataset(folder, split="test").tracks}
    assert test == {id for id, part in after.items() if part == "test"}


def test_versions_of_a_song_stay_together_across_artists(make):
    metas = {f"t{n}": {"artist": f"A{n}", "song": f"S{n % 10}"} for n in range(40)}
    parts = extend(Splits({"a": 1, "b": 1}), open_dataset(add(make, **metas)).tracks).parts
    songs = [{metas[id]["song"] for id in ids} for ids in parts.values()]
    assert all(songs) and songs[0].isdisjoint(songs[1])


@pytest.mark.parametrize("seed", range(5))
def test_three_songs_fill_three_parts(make, seed):
    tracks = open_dataset(add(make, x={}, y={}, z={})).tracks
    assert [len(ids) for ids in extend(Splits(seed=seed), tracks).parts.values()] == [1, 1, 1]


def test_by_song_may_part_an_artist(make):
    metas = {f"t{n}": {"artist": "A", "song": f"S{n}"} for n in range(20)}
    tracks = open_dataset(add(make, **metas)).tracks
    assert all(extend(Splits({"a": 1, "b": 1}, by="song"), tracks).parts.values())
    assert not all(extend(Splits({"a": 1, "b": 1}), tracks).parts.values())


def test_relatives_that_were_placed_apart_are_reported_but_not_moved(make):
    tracks = open_dataset(add(make, x={"artist": "A"}, y={"artist": "A"})).tracks
    stored = Splits({"a": 1, "b": 1}, parts={"a": ["x"], "b": ["y"]})
    with pytest.warns(MusicalityWarning, match="already placed in a and b"):
        assert extend(stored, tracks) == stored


def test_other_settings_need_reset(make, data):
    folder = add(make, **{f"t{n}": {} for n in range(30)})
    data("split", folder)
    before = placement(folder)
    refused = data("split", folder, "--seed", 1)
    assert (refused.exit_code, placement(folder)) == (1, before)
    assert "--reset" in refused.stderr
    assert data("split", folder, "--seed", 1, "--reset").exit_code == 0
    assert placement(folder) != before


@pytest.mark.parametrize("part", ["train", "=1", "train=x", "train=-1", "train=0"])
def test_a_bad_share_is_wrong_usage(make, data, part):
    assert data("split", make("a.beats"), "--part", part).exit_code == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "has no splits"),
        ('{"parts": {"train": ["a"]}}', "no part 'test', only train"),
        ('{"parts": {"train": ["a"], "test": ["a"]}}', "'a' is in both"),
        ('{"parts": {"test": [0, 1]}}', "list of ids"),
        ('{"version": 2}', "version 2"),
    ],
)
def test_a_part_that_cannot_be_opened(make, text, cause):
    folder = make("a.beats", **({"splits.json": text} if text else {}))
    with pytest.raises(MusicalityError, match=cause):
        open_dataset(folder, split="test")
