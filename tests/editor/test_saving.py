import errno
import itertools
import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from editor.support import BEATS, SONG, TRUTH, content_of, files_in, write_song

from musicality.datasets import open_dataset
from musicality.editor import history
from musicality.editor.songs import key_of
from musicality.rhythm import Rhythm

OFF_BEAT = Rhythm(BEATS + 0.25, TRUTH.positions, TRUTH.counts)
serials = itertools.count(1)


def save(client, content, revision=None, writer="a", serial=None, song=SONG, **details):
    revision = revision or client.get(song).json()["revision"]
    body = {"content": content, "revision": revision, "writer": writer}
    body["details"] = {name: {"value": value, "replaces": [""]} for name, value in details.items()}
    return client.put(song, json=body | {"serial": serial or next(serials)})


def stamps(client):
    return [version["stamp"] for version in client.get(f"{SONG}/versions").json()["versions"]]


def stored(folder, person=None):
    return open_dataset(folder, person=person).tracks[0]


def test_a_save_is_a_dataset_and_leaves_the_audio_alone(client, folder):
    audio = (folder / "song.wav").read_bytes()
    assert client.get(SONG).json()["content"]["state"] == "new"
    content, details = content_of(), {"annotator": "Zoë", "tags": ["salsa"], "notes": "<b>late</b>"}
    content["marks"] = {"downbeats": [1.0], "count_ones": [5.0]}
    assert save(client, content, **details).status_code == 200

    track = stored(folder)
    assert track.read() == TRUTH
    assert (track.meta.state, track.meta.annotator) == ("checked", "Zoë")
    assert (track.meta.tags, track.meta.notes) == (("salsa",), "<b>late</b>")
    assert client.get(SONG).json()["content"]["marks"] == content["marks"]
    assert (folder / "song.wav").read_bytes() == audio
    saved = {f"annotations/song{suffix}" for suffix in (".beats", ".counts", ".meta.json")}
    assert files_in(folder) == {"song.wav", ".musicality/songs.json", *saved}


def test_an_annotation_beside_the_audio_opens_and_is_not_overwritten(client, folder):
    (folder / "song.beats").write_text("0.5\t4\n1.0\t1\n")
    assert client.get(SONG).json()["content"]["positions"] == [4, 1]
    save(client, content_of())
    assert stored(folder).read() == TRUTH
    assert (folder / "song.beats").read_text() == "0.5\t4\n1.0\t1\n"


def test_a_song_moved_to_a_subfolder_keeps_its_one_annotation(client, folder):
    save(client, content_of())
    (folder / "tango").mkdir()
    (folder / "song.wav").rename(folder / "tango" / "song.wav")
    save(client, content_of(OFF_BEAT))
    assert stored(folder).read() == OFF_BEAT


def test_a_second_persons_annotation_sits_beside_the_first(client, folder):
    save(client, content_of(), annotator="Ann", artist="Band", notes="mine")
    theirs = client.get(f"{SONG}?person=Bo").json()
    assert (theirs["content"]["state"], theirs["content"]["beats"]) == ("new", [])
    assert [theirs["details"][key] for key in ("annotator", "artist", "notes")] == [
        "Bo",
        "Band",
        "",
    ]
    save(client, content_of(OFF_BEAT), song=f"{SONG}?person=Bo")
    assert (stored(folder).read(), stored(folder, "Bo").read()) == (TRUTH, OFF_BEAT)
    assert client.get(SONG).json()["people"] == ["Bo"]


@pytest.mark.parametrize("person", ["..", "../x", "a/b", "a\\b", ".hidden", "beats", "Tango"])
def test_a_name_that_cannot_be_a_persons_folder_is_refused(client, folder, person):
    write_song(folder / "tango" / "other.wav", [0.5])
    client.get(SONG)
    before = files_in(folder.parent)
    body = {"content": content_of(), "revision": "", "writer": "a", "serial": 1}
    assert client.put(SONG, params={"person": person}, json=body).status_code == 400
    assert files_in(folder.parent) == before


def test_a_stale_tab_gets_a_conflict_even_from_a_restarted_server(start, folder):
    client = start()
    revision = client.get(SONG).json()["revision"]
    save(client, content_of(), revision)
    for server in (client, start()):
        assert save(server, content_of(OFF_BEAT), revision, writer="b").status_code == 409
    assert stored(folder).read() == TRUTH
    assert save(client, content_of(), revision, writer="b").status_code == 200  # The same beats.


def test_another_programs_change_is_a_conflict(client, folder):
    revision = save(client, content_of()).json()["revision"]
    (folder / "annotations" / "song.beats").write_text("".join(f"{t}\t1\n" for t in BEATS))
    assert save(client, content_of(OFF_BEAT), revision).status_code == 409


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_tabs_overlapping_saves_end_in_its_last(client, folder, order):
    revision = client.get(SONG).json()["revision"]
    for serial in order:
        content = content_of(OFF_BEAT if serial == 2 else TRUTH)
        assert save(client, content, revision, serial=serial).status_code == 200
    assert stored(folder).read() == OFF_BEAT


def test_a_detail_that_two_tabs_type_at_once_is_disputed(client, folder):
    revision = save(client, content_of()).json()["revision"]
    save(client, None, revision, artist="Ann")
    answer = save(client, None, revision, writer="b", artist="Bo", notes="late").json()
    meta = stored(folder).meta
    assert (meta.artist, meta.notes, answer["disputed"]) == ("Ann", "late", ["artist"])
    assert (meta.state, stamps(client)) == ("checked", [])


def test_the_previous_version_is_kept(client):
    save(client, content_of())
    save(client, content_of(OFF_BEAT))
    (stamp,) = stamps(client)
    earlier = client.get(f"{SONG}/versions/{stamp}").json()
    assert Rhythm(earlier["beats"], earlier["positions"], earlier["counts"]) == TRUTH


def test_the_first_the_settled_and_the_recent_versions_stay(tmp_path):
    for second in [*range(1, 6), *range(1000, 1020)]:
        reason = "conflict" if second == 1003 else ""
        history.keep_version(tmp_path / "kept", {"song.beats": b"%d" % second}, second, reason)
    kept = [stamp // 10**6 for stamp in history.stamps(tmp_path / "kept")]
    assert kept == [1, 5, 1003, *range(1010, 1020)]


def earlier_rhythms(client):
    contents = [client.get(f"{SONG}/versions/{stamp}").json() for stamp in stamps(client)]
    return [Rhythm(each["beats"], each["positions"], each["counts"]) for each in contents]


def test_the_version_that_lost_a_conflict_outlasts_later_saves(client):
    for shift in range(25):
        rhythm = OFF_BEAT if shift == 5 else TRUTH.replace(beats=BEATS + shift / 1000)
        assert save(client, content_of(rhythm), writer="b" if shift > 5 else "a").status_code == 200
    kept = earlier_rhythms(client)
    assert OFF_BEAT in kept
    assert len(kept) < 15


@contextmanager
def before_each_write(monkeypatch, action):
    """Calls `action` before each file is written, or put in its place."""

    def watched(function):
        return lambda *args: (action(), function(*args))[1]

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", watched(Path.write_bytes))
        patch.setattr(os, "replace", watched(os.replace))
        yield


def snapshot(folder):
    return {name: (folder / name).read_bytes() for name in files_in(folder)}


def restore(folder, files):
    for name in files_in(folder):
        (folder / name).unlink()
    for stamp in folder.glob(".musicality/versions/*/*"):
        stamp.rmdir()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("state", ["checked", "suggested"])
def test_a_save_that_fails_at_any_write_changes_nothing(start, folder, monkeypatch, state):
    save(start(), content_of())
    whole, annotation = snapshot(folder), snapshot(folder / "annotations")
    for failing in itertools.count():
        restore(folder, whole)
        client, writes = start(), itertools.count()

        def fail(writes=writes, failing=failing):
            if next(writes) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with before_each_write(monkeypatch, fail):
            response = save(client, content_of(OFF_BEAT, state))
        if response.status_code == 200:
            break
        assert "No space left" in response.json()["error"]
        assert snapshot(folder / "annotations") == annotation
        assert earlier_rhythms(client) in ([], [TRUTH])
        assert save(client, content_of(OFF_BEAT, state)).status_code == 200
        assert (stored(folder).read(), earlier_rhythms(client)) == (OFF_BEAT, [TRUTH])
    assert failing > 15


@pytest.fixture
def kills(start, folder, monkeypatch):
    """The folder as a kill before each write of a save would leave it."""
    client, left = start(), []
    save(client, content_of())
    with before_each_write(monkeypatch, lambda: left.append(snapshot(folder))):
        save(client, content_of(OFF_BEAT))
    return left


def test_a_killed_save_is_finished_or_never_began(start, folder, kills):
    for files in kills:
        restore(folder, files)
        client = start()
        begun = ".musicality/saving.json" in files
        assert stored(folder).read() == (OFF_BEAT if begun else TRUTH)
        assert earlier_rhythms(client) in ([], [TRUTH])


@pytest.mark.filterwarnings("ignore:.*on no beat")
def test_an_edit_by_hand_after_a_kill_stays(start, folder, kills):
    begun = [files for files in kills if ".musicality/saving.json" in files]
    assert len(begun) > 5
    for files in begun:
        restore(folder, files | {"annotations/song.beats": b"1.0\t1\n2.0\t2\n"})
        assert earlier_rhythms(start()) == [TRUTH, OFF_BEAT]
        assert stored(folder).read().beats.tolist() == [1, 2]


def test_a_journal_without_digests_is_finished_and_what_it_replaces_is_kept(start, folder):
    save(start(), content_of())
    entry = {"version": 1, "id": "song", "person": None, "content": content_of(OFF_BEAT)}
    (folder / ".musicality" / "saving.json").write_text(json.dumps(entry))
    assert earlier_rhythms(start()) == [TRUTH]
    assert stored(folder).read() == OFF_BEAT


@pytest.mark.parametrize(
    "change",
    [
        {"beats": [2, 1] * 16 + [0]},
        {"beats": "soon"},
        {"positions": [1]},
        {"counts": None, "beats": [float("nan")] * 33},
        {"state": "maybe"},
        {"details": 3},
        {"details": {"notes": ["x"]}},
        {"marks": {"confirmed": [{"start": "x"}]}},
        {"marks": {"downbeats": ["x"]}},
    ],
)
def test_a_malformed_save_is_refused_and_changes_nothing(client, folder, change):
    revision = save(client, content_of()).json()["revision"]
    body = {"content": content_of() | change, "revision": revision, "writer": "b", "serial": 1}
    assert client.put(SONG, content=json.dumps(body)).status_code == 400
    assert client.get(SONG).json()["revision"] == revision


def test_an_unreadable_annotation_is_named_and_not_opened(client, folder):
    (folder / "song.beats").write_text("0.5\t1\nsoon\t2\n1.5\t3\n")
    assert client.get(SONG).json()["error"].startswith("song.beats")


def test_a_song_that_is_gone_is_not_saved(client):
    body = {"content": content_of(), "revision": "", "writer": "a", "serial": 1}
    assert client.put(f"/api/songs/{key_of('gone')}", json=body).status_code == 404
