"""Published splits and folds, in the layout of the Beat This! annotations."""

import shutil

import pytest
from click.testing import CliRunner

from musicality import MusicalityError, MusicalityWarning
from musicality.cli import main
from musicality.datasets import open_dataset


@pytest.fixture
def gtzan(tmp_path):
    """Six tracks in three folds, of which the first two are for validation."""
    folder, names = tmp_path / "all/gtzan", [f"gtzan_blues_0000{n}" for n in range(6)]
    (folder / "annotations/beats").mkdir(parents=True)
    for name in names:
        (folder / f"annotations/beats/{name}.beats").write_text("0.5\t1\n1.0\t2\n")
    parts = ["val"] * 2 + ["train"] * 4
    (folder / "single.split").write_text("".join(map("{}\t{}\n".format, names, parts)))
    (folder / "3-folds.split").write_text("".join(map("{}\t{}\n".format, names, [0, 1, 2] * 2)))
    return folder


def numbers(folder, **options):
    return [int(track.id[-1]) for track in open_dataset(folder, **options).tracks]


def add_audio(folder):
    (folder / "audio/blues").mkdir(parents=True)
    for number in range(6):
        (folder / f"audio/blues/blues.0000{number}.wav").touch()


@pytest.mark.parametrize("name", ["gtzan", "copy"])
@pytest.mark.parametrize("with_audio", [False, True])
def test_splits_and_folds_under_any_folder_name(gtzan, name, with_audio):
    if with_audio:
        add_audio(gtzan)
    folder = gtzan.rename(gtzan.with_name(name))
    tracks = open_dataset(folder).tracks
    assert [(bool(t.audio), bool(t.annotation)) for t in tracks] == [(with_audio, True)] * 6
    for opened in folder, folder.parent:
        assert numbers(opened, split="validation") == numbers(opened, split="val") == [0, 1]
        assert numbers(opened, split="train") == [2, 3, 4, 5]
        assert numbers(opened, split="test", fold=2) == numbers(opened, fold=2) == [2, 5]
        assert numbers(opened, split="validation", fold=2) == [0, 3]
        assert numbers(opened, split="train", fold=2) == [1, 4]


def test_our_splits_keep_the_published_ones_and_follow_a_renamed_folder(gtzan):
    assert CliRunner().invoke(main, ["data", "split", str(gtzan)]).exit_code == 0
    (gtzan / "single.split").unlink()
    assert numbers(gtzan.rename(gtzan.with_name("copy")), split="validation") == [0, 1]


def test_a_corrected_track_stays_in_its_fold(gtzan):
    add_audio(gtzan)
    (gtzan / "annotations/blues").mkdir()
    (gtzan / "annotations/blues/blues.00002.beats").write_text("0.6\t1\n1.1\t2\n")
    assert numbers(gtzan, fold=2) == [2, 5]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["gtzan_blues_00002.wav", "gtzan_blues_00002.beats", "blues.00002.au"]
)
def test_a_list_may_name_a_tracks_file(gtzan, name):
    add_audio(gtzan)
    path = gtzan / "3-folds.split"
    path.write_text(path.read_text().replace("gtzan_blues_00002", name))
    assert numbers(gtzan, fold=2) == [2, 5]


@pytest.mark.parametrize("options", [{"fold": 2}, {"split": "train"}])
def test_a_misspelt_name_is_named(gtzan, options):
    for path in gtzan.glob("*.split"):
        path.write_text(path.read_text().replace("blues_00002", "bleus_00002"))
    with pytest.warns(MusicalityWarning, match="lacks 1 of the tracks .* 'gtzan_bleus_00002'"):
        assert 2 not in numbers(gtzan, **options)


def test_a_total_is_no_fold(gtzan):
    with (gtzan / "3-folds.split").open("a") as file:
        file.write("Total\t6\n")
    with pytest.warns(MusicalityWarning, match="'Total' is no track, so 6 is no fold"):
        assert numbers(gtzan, split="validation", fold=2) == [0, 3]


def test_a_list_as_a_spreadsheet_saves_it(gtzan):
    lines = '\ufeff"gtzan_blues_00001";"Val"\r\n;\r\ngtzan_blues_00002,train,\r\n'
    (gtzan / "single.split").write_bytes(lines.encode())
    assert numbers(gtzan, split="validation") == [1]


@pytest.mark.parametrize(
    ("file", "content", "options", "words"),
    [
        ("3-folds.split", "gtzan_blues_00001\t0\n", {"fold": 8}, "no fold 8, only 0"),
        ("3-folds.split", "gtzan_blues_00001\tone\n", {"fold": 0}, "line 1"),
        ("single.split", "other\ttrain\n", {"split": "train"}, "names none"),
        ("single.split", "a\ttrain\na\tval\n", {"split": "train"}, "in both"),
        ("splits.json", '{"parts": {"train": ["gone"]}}', {"split": "train"}, "none of the 1"),
    ],
)
def test_a_bad_list_is_named(gtzan, file, content, options, words):
    (gtzan / file).write_text(content)
    with pytest.raises(MusicalityError, match=words):
        open_dataset(gtzan, **options)


def test_merging_keeps_each_track_in_its_fold(gtzan, tmp_path):
    other = shutil.copytree(gtzan, tmp_path / "other")
    for source in (gtzan, other, gtzan):
        result = CliRunner().invoke(main, ["data", "merge", str(source), "-o", f"{tmp_path}/both"])
        assert result.exit_code == 0, result.output
    assert numbers(tmp_path / "both", fold=1) == [1, 4, 1, 4]
    assert numbers(tmp_path / "both", fold=1, split="train") == [0, 3, 0, 3]
    assert len((tmp_path / "both/3-folds.split").read_text().splitlines()) == 12
