import numpy as np
import pytest
from synth import RATE, rhythm_of

from musicality import Activations, Hints, MusicalityError, Tracker
from musicality.demo import groove, play


@pytest.fixture(scope="module")
def activations(tracker):
    return tracker.activations(groove(120, bars=16)[0], RATE)


@pytest.mark.parametrize(
    ("hints", "bpm"),
    [
        (Hints(bpm=62), 60),
        (Hints(bpm=235), 240),
        (Hints(max_bpm=100), 60),
        (Hints(min_bpm=160), 240),
    ],
)
def test_a_tempo_hint_is_obeyed(tracker, activations, hints, bpm):
    found = tracker.decode(activations, hints)
    assert found.tempo == pytest.approx(bpm, abs=1)
    assert len(found.beats) >= 0.95 * 32 * bpm / 60
    np.testing.assert_allclose(np.diff(found.beats), 60 / bpm, atol=0.015)


@pytest.mark.parametrize(("low", "high"), [(40, 90), (130, 150), (75, 110), (122, 200), (100, 119)])
def test_a_range_is_obeyed_even_where_no_level_of_the_music_fits(activations, low, high):
    assert low <= Tracker(min_bpm=low, max_bpm=high).decode(activations).tempo <= high


@pytest.mark.parametrize("meter", [2, 3, 5, 9])
def test_a_meter_hint_is_obeyed(tracker, activations, meter):
    positions = tracker.decode(activations, Hints(meter=meter)).positions
    assert (positions[1:] == positions[:-1] % meter + 1).all()
    assert positions.max() == meter


def test_a_hinted_downbeat_is_obeyed_from_there_on(tracker, activations):
    beats = tracker.decode(activations).beats
    found = tracker.decode(activations, Hints(downbeats=[beats[10] + 0.06]))
    assert found.positions.tolist() == [(index - 10) % 4 + 1 for index in range(64)]
    assert ((found.counts - 1) % 4 + 1 == found.positions).all()


def test_a_later_downbeat_keeps_the_earlier_one(tracker, activations):
    beats = tracker.decode(activations).beats
    found = tracker.decode(activations, Hints(downbeats=beats[[1, 32]]))
    assert found.positions.tolist() == [4, *[1, 2, 3, 4] * 7, 1, 2, 3, *[1, 2, 3, 4] * 8]


@pytest.mark.parametrize("beat", [16, 20, 22])
def test_a_hinted_count_is_obeyed_from_there_on(tracker, activations, beat):
    time = tracker.decode(activations).beats[beat]
    counts = tracker.decode(activations, Hints(count_ones=[time])).counts
    assert counts[beat:].tolist() == [index % 8 + 1 for index in range(64 - beat)]


def test_steady_gives_an_even_grid(tracker):
    grid = rhythm_of([4] * 12, 123)
    loose = type(grid)(grid.beats + np.random.default_rng(0).normal(0, 0.012, 48), grid.positions)
    found = tracker(play(loose, RATE), RATE, hints=Hints(steady=True))
    assert np.ptp(np.diff(found.beats)) < 1e-9
    np.testing.assert_allclose(found.beats, grid.beats, atol=0.012)


def test_saved_activations_decode_the_same(tracker, activations, tmp_path):
    activations.save(tmp_path / "a.npz")
    assert tracker.decode(Activations.load(tmp_path / "a.npz")) == tracker.decode(activations)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"version": 3}, "newer"),
        ({"version": 1, "fps": 50}, "not a file of saved"),
        ({"version": 1, "fps": 50, "beat": np.array([{}])}, "not a file of saved"),
        ({"version": 1, "fps": 50, "beat": np.zeros(9), "bar": np.zeros(3)}, "not a file of saved"),
    ],
)
def test_other_files_are_not_activations(tmp_path, content, cause):
    np.savez(tmp_path / "a.npz", **content)
    with pytest.raises(MusicalityError, match=f"a.npz: .*{cause}"):
        Activations.load(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Hints(bpm=0),
        lambda: Hints(min_bpm=140, max_bpm=100),
        lambda: Hints(meter=1),
        lambda: Hints(downbeats=[float("nan")]),
        lambda: Tracker(min_bpm=200, max_bpm=100),
        lambda: Tracker(meters=()),
    ],
)
def test_impossible_settings_are_refused(make):
    with pytest.raises(MusicalityError):
        make()


def test_activations_outside_0_to_1_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", version=1, fps=50, beat=np.linspace(-3, 3, 99))
    with pytest.raises(MusicalityError, match=r"a\.npz: beat has values outside 0 to 1"):
        Activations.load(tmp_path / "a.npz")


def test_any_damage_to_a_files_directory_is_named_or_harmless(tmp_path):
    Activations(50, np.linspace(0, 1, 9)).save(path := tmp_path / "a.npz")
    whole, refused = path.read_bytes(), 0
    for index in range(whole.index(b"PK\x01\x02"), len(whole)):
        for flip in (0x01, 0x0E, 0xFF):
            path.write_bytes(whole[:index] + bytes([whole[index] ^ flip]) + whole[index + 1 :])
            try:
                assert Activations.load(path).beat.tolist() == np.linspace(0, 1, 9).tolist()
            except MusicalityError as error:
                assert "a.npz" in str(error)
                refused += 1
    assert refused > 100
