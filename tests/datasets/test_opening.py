import json
import unicodedata

import pytest

from musicality import MusicalityError, MusicalityWarning, Rhythm
from musicality.datasets import Meta, open_dataset, save_annotation


def listing(folder, **options):
    def relative(path):
        return path and path.relative_to(folder).as_posix()

    tracks = open_dataset(folder, **options).tracks
    return {track.id: (relative(track.audio), relative(track.annotation)) for track in tracks}


@pytest.mark.parametrize(
    ("id", "audio", "annotation"),
    [
        ("a", "tracks/a.wav", "annotations/a.beats"),
        ("a", "a.mp3", "a.beats"),
        ("a", "tracks/a.wav", "annotations/beats/set_a.beats"),
        ("set_a", "audio/set_a.wav", "annotations/beats/set_a.beats"),
        ("a", None, "annotations/beats/set_a.beats"),
        ("a", "a.mp3", "annotations/a.beats"),
        ("x/a", "x/a.mp3", "annotations/x/a.beats"),
        ("beats/a", "beats/a.mp3", "annotations/beats/a.beats"),
        ("x/a", "tracks/x/a.wav", "annotations/a.beats"),
        ("x/y/a", "x/y/a.mp3", "x/y/a.txt"),
        ("x/a", None, "annotations/x/a.beats"),
        ("inner/a", "inner/tracks/a.wav", "inner/annotations/a.beats"),
        ("Song", "Tracks/Song.MP3", "Annotations/song.BEATS"),
        ("é", "é.mp3", unicodedata.normalize("NFD", "é.beats")),
        ("No. 5 v1.2", "No. 5 v1.2.flac", "No. 5 v1.2.beats"),
        ("a", "a.mp3", None),
        ("a", None, "a.csv"),
    ],
)
def test_layouts(make, id, audio, annotation):
    folder = make(*filter(None, [audio, annotation]))
    assert listing(folder) == {id: (audio, annotation)}


def test_other_files_are_not_tracks(make):
    others = [".hidden.mp3", "._a.beats", ".git/b.wav", "__MACOSX/c.mp3", "cover.jpg", "notes.txt"]
    folder = make("a.mp3", "a.beats", "a.counts", "a.click.wav", "annotations/info.json", *others)
    assert listing(folder) == {"a": ("a.mp3", "a.beats")}
    assert list(listing(make("a.txt", "README.txt", "splits.json", folder="bare"))) == ["a"]


def test_a_text_file_without_audio_counts_where_text_files_are_the_annotations(make):
    assert list(listing(make("a.mp3", "a.txt", "b.txt", "README.txt"))) == ["a", "b"]


def test_linked_folders_are_followed_but_not_round_a_loop(make):
    folder = make("annotations/a.beats")
    (folder / "tracks").symlink_to(make("a.mp3", folder="disk"))
    (folder / "annotations/again").symlink_to(folder)
    assert listing(folder) == {"a": ("tracks/a.mp3", "annotations/a.beats")}


def test_opening_reads_no_annotation_or_metadata(make):
    folder = make("a.mp3", **{"a.beats": "1.0\nwhat\n2.0\n", "a.meta.json": "{"})
    [track] = open_dataset(folder).tracks
    with pytest.raises(MusicalityError, match=r"a\.beats"):
        track.read()
    with pytest.raises(MusicalityError, match=r"a\.meta\.json: not valid JSON"):
        _ = track.meta


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(MusicalityError, match="nowhere: no such folder"):
        open_dataset(tmp_path / "nowhere")


def test_two_annotations_of_one_track_spoil_only_that_track(make):
    a, b = open_dataset(make("a.beats", "a.txt", "b.beats")).tracks
    with pytest.raises(MusicalityError, match=r"a\.beats and .*a\.txt both"):
        a.read()
    assert len(b.read().beats) == 8


def test_two_recordings_of_one_name_are_both_kept(make):
    folder = make("a.mp3", "a.wav", "a.wav.beats")
    assert listing(folder) == {"a.mp3": ("a.mp3", None), "a.wav": ("a.wav", "a.wav.beats")}
    with pytest.warns(MusicalityWarning, match="more than one audio file"):
        open_dataset(make("a.beats"))


def test_people(make):
    meta = {"annotations/a.meta.json": '{"artist": "Troilo", "state": "suggested", "notes": "?"}'}
    folder = make(
        *("tracks/a.wav", "tracks/x/b.wav", "annotations/a.beats", "annotations/x/b.beats"),
        "annotations/ana/a.beats",
        **meta,
    )
    assert open_dataset(folder).people == ("ana",)
    assert list(listing(folder)) == ["a", "x/b"]
    assert listing(folder, person="ana") == {
        "a": ("tracks/a.wav", "annotations/ana/a.beats"),
        "x/b": ("tracks/x/b.wav", None),
    }
    assert open_dataset(folder, person="ana").tracks[0].meta == Meta(artist="Troilo")


def test_an_empty_annotation_means_no_beat(make):
    assert open_dataset(make(**{"a.beats": ""})).tracks[0].read() == Rhythm()


EIGHTS = "".join(f"{beat + 1}.0\t{beat + 1}\n" for beat in range(8))


def test_the_second_column_holds_counts_only_when_told(make):
    folder = make(**{"a.beats": EIGHTS})
    as_written = open_dataset(folder).tracks[0].read()
    assert as_written.positions.tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert not as_written.counts.any()
    told = open_dataset(folder, column="counts").tracks[0].read()
    assert told == Rhythm(range(1, 9), [1, 2, 3, 4] * 2, range(1, 9))
    make(**{"dataset.json": '{"column": "counts"}'})
    assert open_dataset(folder).tracks[0].read() == told
    assert open_dataset(folder).tracks[0].read(column="ignore") == Rhythm(range(1, 9))
    assert open_dataset(folder, column="positions").tracks[0].read() == as_written


def test_counts_follow_their_beats_when_the_beats_were_edited(make):
    folder = make(
        **{"a.beats": "0.5\t4\n1.01\t1\n3.0\t3\n", "a.counts": "1.0\t5\n2.0\t6\n3.0\t7\n"}
    )
    with pytest.warns(MusicalityWarning, match="left out 1 of 3"):
        assert open_dataset(folder).tracks[0].read().counts.tolist() == [0, 5, 7]


@pytest.mark.parametrize(
    ("text", "meta"),
    [
        ('\ufeff{"song": 1999, "tags": "pop, 80s"}', Meta(song="1999", tags=("pop", "80s"))),
        ('{"artist": null, "State": " Suggested"}', Meta(state="suggested")),
    ],
)
def test_metadata_as_people_type_it(make, text, meta):
    assert open_dataset(make("a.beats", **{"a.meta.json": text})).tracks[0].meta == meta


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2}', "version 2"),
        ("[]", "one JSON object"),
        ('{"state": "done"}', "state must be"),
        ('{"artist": {}}', "artist must be text"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_bad_metadata(make, text, cause):
    [track] = open_dataset(make("a.beats", **{"a.meta.json": text})).tracks
    with pytest.raises(MusicalityError, match=rf"a\.meta\.json: .*{cause}"):
        _ = track.meta


def test_group_is_artist_else_song_else_id(make):
    metas = {"a.meta.json": '{"artist": "X", "song": "Y"}', "b.meta.json": '{"song": "Y"}'}
    tracks = open_dataset(make("a.mp3", "b.mp3", "c.mp3", **metas)).tracks
    assert [track.group for track in tracks] == ["X", "Y", "c"]


COUNTED = Rhythm([0.5, 1.0, 1.5], [4, 1, 2], [8, 1, 2])


@pytest.mark.parametrize("person", [None, "Zoë"])
@pytest.mark.parametrize(
    ("id", "files"),
    [
        ("x/Año 1.5", ["x/Año 1.5.mp3"]),
        ("a", ["a.mp3", "a.beats"]),
        ("a", ["tracks/a.wav", "annotations/a.txt"]),
        ("a", ["tracks/a.wav", "annotations/beats/set_a.beats"]),
        ("inner/a", ["inner/tracks/a.wav", "inner/annotations/a.beats"]),
    ],
)
def test_what_is_saved_is_what_opens(make, id, files, person):
    folder, meta = make(*files), Meta(artist="Ästhet", tags=("vals",), state="suggested")
    save_annotation(folder, id, COUNTED, meta, person=person)
    [track] = open_dataset(folder, person=person).tracks
    assert (track.id, track.read(), track.meta) == (id, COUNTED, meta)
    assert track.audio == folder / files[0]


def test_saving_keeps_unknown_keys_and_drops_stale_counts(make):
    folder = make(**{"annotations/a.meta.json": '{"artist": "Old", "isrc": "X1"}'})
    save_annotation(folder, "a", COUNTED)
    save_annotation(folder, "a", Rhythm([1.0], [1]), {"song": "New"}, overwrite=True)
    stored = json.loads((folder / "annotations/a.meta.json").read_text())
    assert stored == {"version": 1, "song": "New", "state": "checked", "isrc": "X1"}
    assert open_dataset(folder).tracks[0].read() == Rhythm([1.0], [1])


def test_positions_saved_into_a_dataset_of_counts_stay_positions(make):
    folder, rhythm = make(**{"dataset.json": '{"column": "counts"}'}), Rhythm([1, 2], [5, 1])
    save_annotation(folder, "a", rhythm)
    assert open_dataset(folder).tracks[0].read() == rhythm


@pytest.mark.parametrize(
    ("id", "person"), [("../a", None), ("/a", None), ("", None), ("a", ".."), ("a", "x/y")]
)
def test_saving_stays_inside_the_dataset(tmp_path, id, person):
    with pytest.raises(MusicalityError, match="cannot be"):
        save_annotation(tmp_path / "set", id, COUNTED, person=person)
    assert not list(tmp_path.iterdir())
