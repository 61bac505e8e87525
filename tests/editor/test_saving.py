import itertools
import json
import os

import pytest
from editor.support import BEATS, SONG, TRUTH, content_of, files_in, write_song

from musicality.datasets import open_dataset, saving
from musicality.editor import versions
from musicality.editor.songs import key_of
from musicality.errors import MusicalityError
from musicality.rhythm import Rhythm

OFF_BEAT = Rhythm(BEATS + 0.25, TRUTH.positions, TRUTH.counts)
serials = itertools.count(1)


def save(client, content, revision=None, writer="a", serial=None, song=SONG):
    revision = revision or client.get(song).json()["revision"]
    body = {"content": content, "revision": revision, "writer": writer}
    return client.put(song, json=body | {"serial": serial or next(serials)})


def stored(folder, person=None):
    return open_dataset(folder, person=person).tracks[0]


def test_a_save_is_a_dataset_and_leaves_the_audio_alone(client, folder):
    audio = (folder / "song.wav").read_bytes()
    assert client.get(SONG).json()["content"]["state"] == "new"
    content = content_of(annotator="Zoë", tags=["salsa"], notes="<b>late</b>")
    content["marks"] = {"downbeats": [1.0], "count_ones": [5.0]}
    assert save(client, content).status_code == 200

    track = stored(folder)
    assert track.read() == TRUTH
    assert (track.meta.state, track.meta.annotator) == ("checked", "Zoë")
    assert (track.meta.tags, track.meta.notes) == (("salsa",), "<b>late</b>")
    assert client.get(SONG).json()["content"]["marks"] == content["marks"]
    assert (folder / "song.wav").read_bytes() == audio
    saved = {f"annotations/song{suffix}" for suffix in (".beats", ".counts", ".meta.json")}
    assert files_in(folder) == {"song.wav", *saved}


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
    save(client, content_of(OFF_BEAT), song=f"/api/songs/{key_of('tango/song')}")
    assert stored(folder).read() == OFF_BEAT


def test_a_second_persons_annotation_sits_beside_the_first(client, folder):
    save(client, content_of(annotator="Ann", artist="Band", notes="mine"))
    theirs = client.get(f"{SONG}?person=Bo").json()["content"]
    assert (theirs["state"], theirs["beats"]) == ("new", [])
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


def test_the_previous_version_is_kept(client):
    save(client, content_of())
    save(client, content_of(OFF_BEAT))
    (stamp,) = client.get(f"{SONG}/versions").json()["stamps"]
    earlier = client.get(f"{SONG}/versions/{stamp}").json()
    assert Rhythm(earlier["beats"], earlier["positions"], earlier["counts"]) == TRUTH


def test_the_first_the_settled_and_the_recent_versions_stay(tmp_path):
    file = tmp_path / "song.beats"
    for second in [*range(1, 6), *range(1000, 1020)]:
        file.write_text(str(second))
        os.utime(file, (second, second))
        versions.keep(tmp_path / "kept", [file])
    kept = [stamp // 10**6 for stamp in versions.stamps(tmp_path / "kept")]
    assert kept == [1, 5, *range(1010, 1020)]


def test_a_save_cut_off_between_its_files_is_finished_at_the_next_start(start, folder, monkeypatch):
    client = start()
    save(client, content_of())
    write, left_by_a_kill = saving.write_atomically, {}

    def fail_at_the_beats(path, content):
        if path.suffix == ".beats":
            left_by_a_kill.update({name: (folder / name).read_bytes() for name in files_in(folder)})
            raise MusicalityError("killed")
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(saving, "write_atomically", fail_at_the_beats)
        assert save(client, content_of(OFF_BEAT)).json() == {"error": "killed"}
    for name, content in left_by_a_kill.items():
        (folder / name).write_bytes(content)
    start()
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
