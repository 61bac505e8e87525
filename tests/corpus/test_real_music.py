"""Written scores and played solos: their labels, and how they are performed."""

import mido
import numpy as np
import pytest
from click.testing import CliRunner
from onsets import onset_lag

from musicality import MusicalityError
from musicality.cli import main
from musicality.corpus.jazz import read_solo, with_combo
from musicality.corpus.notation import read_passage, rescored, tapped_beats
from musicality.corpus.performance import STYLES, Style, perform
from musicality.datasets import open_dataset

LOW, HIGH = 48, 72


def write_score(path, bars, bpm=100):
    """A high note on each eighth, and a low one where a bar's second value says it has a 1."""
    events, now = [(0, mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(bpm)))], 0
    for (count, unit), has_downbeat in bars:
        events.append((now, mido.MetaMessage("time_signature", numerator=count, denominator=unit)))
        eighths = range(now, now + count * 1920 // unit, 240)
        for tick, pitch in [(tick, HIGH) for tick in eighths] + [(now, LOW)] * has_downbeat:
            events.append((tick, mido.Message("note_on", note=pitch, velocity=80)))
            events.append((tick + 200, mido.Message("note_off", note=pitch)))
        now = eighths.stop
    track, last = mido.MidiTrack(), 0
    for tick, message in sorted(events, key=lambda event: event[0]):
        track.append(message.copy(time=tick - last))
        last = tick
    path.parent.mkdir(parents=True, exist_ok=True)
    mido.MidiFile(tracks=[track]).save(path)
    return path


def low_notes(score):
    notes = np.concatenate([part.notes for part in score.parts])
    return np.sort(notes["start"][notes["pitch"] == LOW])


def test_a_pickup_and_a_bar_that_a_repeat_splits_keep_their_places(tmp_path):
    whole = [((3, 4), True)] * 8
    bars = [((1, 4), False), *whole, ((2, 4), True), ((1, 4), False), *whole]
    score = read_passage(np.random.default_rng(0), write_score(tmp_path / "a.mid", bars))
    assert score.positions[:52].tolist() == [3] + [1, 2, 3] * 17
    np.testing.assert_allclose(low_notes(score), 1 + 3 * np.arange(17))


def test_a_passage_stays_within_one_movement(tmp_path):
    path = write_score(tmp_path / "a.mid", [((4, 4), True)] * 12 + [((9, 8), True)] * 12)
    scores = [read_passage(np.random.default_rng(seed), path) for seed in range(12)]
    assert {score.meter for score in scores} == {4, 3}
    for score in scores:
        assert len(low_notes(score)) == 12
        assert (score.positions[low_notes(score).round().astype(int)] == 1).all()


@pytest.mark.parametrize(
    ("numerator", "bar_seconds", "beats", "meter"),
    [
        (4, 2.0, 4, 4),
        (6, 1.5, 2, 2),  # A jig is in dotted quarters.
        (6, 4.0, 6, 6),  # A slow 6/8 is in eighths.
        (2, 4.0, 4, 4),  # So is an adagio in 2/4.
        (4, 8.0, 8, 4),
        (4, 0.9, 2, 2),  # A presto is in halves.
        (3, 0.6, 1, 1),  # A scherzo is one in a bar.
    ],
)
def test_people_tap_the_written_beat_unless_it_is_extreme(numerator, bar_seconds, beats, meter):
    assert tapped_beats(numerator, bar_seconds) == (beats, meter)


def test_rubato_slows_into_bar_lines_and_its_notes_stay_with_their_labels(tmp_path):
    path = write_score(tmp_path / "a.mid", [((4, 4), True)] * 24)
    free, by_position, lags = Style(by_machine=0, rubato=1), [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        played = perform(random, read_passage(random, path), free)
        intervals = np.log(np.diff(played.rhythm.beats[-88:-3]))
        by_position.append(intervals.reshape(-1, 4).mean(axis=0))
        assert 0.01 < intervals.std() < 0.4
        lags += list(low_notes(played)[-22:] - played.rhythm.downbeats[-22:])
    assert np.mean(by_position, axis=0).argmax() == 3
    assert np.median(np.abs(lags)) < 0.02


def test_new_players_keep_the_rhythm(tmp_path):
    random = np.random.default_rng(0)
    score = read_passage(random, write_score(tmp_path / "a.mid", [((4, 4), True)] * 8))
    for _ in range(10):
        notes = np.concatenate([part.notes for part in rescored(random, score).parts])
        np.testing.assert_allclose(np.sort(notes["start"]), np.sort(score.parts[0].notes["start"]))


@pytest.fixture
def solo(tmp_path):
    """Twenty bars that speed up, of Bb7 and Eb-7 in turn. The soloist is 60 ms behind each beat."""
    onsets = 3 + np.cumsum(np.linspace(0.5, 0.4, 81))
    beats = ["onset\tbar\tbeat\tsignature\tchord\tform\tchorus_id\tbass"]
    for n, at in enumerate(onsets):
        chord, form = ["Bb7", "Eb-7"][n // 4 % 2], "I1" if n < 16 else "A1"
        beats.append(f"{at}\t{n // 4}\t{n % 4 + 1}\t4/4\t{chord}\t{form}\t{n // 48}\t0")
    notes = ["onset\tduration\tpitch\tloud_median", *(f"{at + 0.06}\t0.2\t70\t" for at in onsets)]
    for folder, lines in (("beats", beats), ("solos", notes)):
        (tmp_path / "weimar" / folder).mkdir(parents=True)
        (tmp_path / "weimar" / folder / "AnnPlayer_Blues.tsv").write_text("\n".join(lines))
    return tmp_path / "weimar/beats/AnnPlayer_Blues.tsv"


def test_a_solo_keeps_its_timing_over_a_band_that_plays_its_chords(solo):
    random = np.random.default_rng(1)
    sheet = read_solo(random, solo, 100)
    assert sheet.chords[3:5] == [(10, "7"), (3, "m7")]
    assert sheet.score.phrase_bars[[0, 16, 44, 48]].tolist() == [-1, 0, 7, 0]
    played = perform(random, with_combo(random, sheet), STYLES["jazz"])
    beats, tune = played.rhythm.beats, next(part for part in played.parts if part.melody)
    intervals = np.diff(beats)
    assert intervals[0] / intervals[-1] == pytest.approx(1.24, abs=0.02)
    np.testing.assert_allclose((tune.notes["start"] - beats)[:-1] / intervals, 0.135, atol=0.02)
    bass = played.parts[1].notes
    on_ones = bass[np.abs(bass["start"] - played.rhythm.downbeats[:, None]).argmin(axis=1)]
    assert np.mean(on_ones["pitch"] % 12 == np.resize([10, 3], 20)) > 0.5


def test_solos_render_under_their_soloists_name(solo, tmp_path):
    arguments = [solo.parents[1], tmp_path / "out", "--style", "jazz", "--seconds", 10]
    result = CliRunner().invoke(main, ["data", "render", *map(str, arguments), "--count", "3"])
    assert result.exit_code == 0, result.output
    tracks = open_dataset(tmp_path / "out").tracks
    assert [track.group for track in tracks] == ["AnnPlayer"] * 3
    assert abs(onset_lag(tracks)) < 0.08


def test_a_broken_solo_is_named(solo):
    solo.write_text("onset\tbeat\nsoon\t1")
    with pytest.raises(MusicalityError, match=r"AnnPlayer_Blues\.tsv: not a table"):
        read_solo(np.random.default_rng(0), solo, 30)
