import shutil
from dataclasses import replace
from pathlib import Path

import mido
import numpy as np
import pytest
from click.testing import CliRunner
from onsets import onset_lag
from synth import RATE, pitch_of, place, silence, tone, write_midi

from musicality.audio import write_audio
from musicality.cli import main
from musicality.corpus import build
from musicality.corpus.arrange import (
    excerpt,
    in_odd_eighths,
    pushed,
    rearrange,
    with_changing_meter,
)
from musicality.corpus.dsp import envelope
from musicality.corpus.instruments import Orchestra
from musicality.corpus.midi import at_tapped_level, read_pop909, read_score, with_checked_bars
from musicality.corpus.performance import STYLES, perform
from musicality.corpus.score import DRUMS, RAP, VOICE, Part, Score, make_notes
from musicality.corpus.sketches import SKETCHES
from musicality.datasets import open_dataset
from musicality.rhythm.bars import bar_lengths

SOUNDFONT = Path("/usr/share/sounds/sf2/TimGM6mb.sf2")


def render(*arguments):
    return CliRunner().invoke(main, ["data", "render", *map(str, arguments), "--seconds", "10"])


def test_a_folder_renders_and_its_broken_file_is_named(tmp_path):
    write_midi(tmp_path / "midi/Band/one.mid")
    write_midi(tmp_path / "midi/Band/two.MID", bpm=90)
    (tmp_path / "midi/broken.mid").write_text("not MIDI")
    result = render(tmp_path / "midi", tmp_path / "out")
    assert result.exit_code == 1
    assert "broken.mid: not a readable MIDI file" in result.stderr
    tracks = open_dataset(tmp_path / "out").tracks
    assert [track.group for track in tracks] == ["Band", "Band"]
    assert abs(onset_lag(tracks)) < 0.012


def test_the_same_seed_renders_the_same_audio_on_any_number_of_workers(tmp_path):
    for name, options in {"a": [], "b": ["--jobs", 2], "c": ["--seed", 1]}.items():
        assert render("machine", tmp_path / name, "--count", 2, *options).exit_code == 0
    a, b, c = ((tmp_path / name / "tracks/machine_00001.wav").read_bytes() for name in "abc")
    assert a == b != c


@pytest.mark.parametrize("style", STYLES)
def test_every_style_sounds_where_its_labels_are(tmp_path, style):
    assert render("groove", tmp_path, "--count", 5, "--style", style).exit_code == 0
    assert abs(onset_lag(open_dataset(tmp_path).tracks)) < 0.02


@pytest.mark.skipif(
    not (SOUNDFONT.exists() and shutil.which("mma")), reason="needs MMA and a soundfont"
)
def test_accompaniments_on_a_soundfont(tmp_path):
    pytest.importorskip("tinysoundfont")
    assert render("accompaniment", tmp_path, "--count", 5, "--soundfont", SOUNDFONT).exit_code == 0
    assert abs(onset_lag(open_dataset(tmp_path).tracks)) < 0.02


def test_beatless_tracks_have_audio_and_empty_labels(tmp_path):
    jobs = build.generated_jobs("beatless", 4)
    assert not any(build.render(build.Recipe(tmp_path, seconds=8), jobs))
    tracks = open_dataset(tmp_path).tracks
    assert [(track.audio.exists(), len(track.read().beats)) for track in tracks] == [(True, 0)] * 4


def test_six_eight_counts_dotted_quarters(tmp_path):
    score = read_score(write_midi(tmp_path / "a.mid", signature=(6, 8)))
    assert (score.meter, round(score.bpm)) == (2, 80)


@pytest.mark.parametrize(("written", "note_scale"), [(120, 1), (240, 2), (60, 0.5)])
def test_the_beat_is_where_the_snare_falls_on_two_and_four(tmp_path, written, note_scale):
    score = read_score(write_midi(tmp_path / "a.mid", bpm=written, scale=note_scale))
    assert at_tapped_level(score).bpm == pytest.approx(120)


def test_bar_lines_that_miss_the_chord_changes_are_dropped(tmp_path):
    score = read_score(write_midi(tmp_path / "a.mid"))
    assert with_checked_bars(score).positions.all()
    shifted = replace(score, positions=np.roll(score.positions, 2))
    assert not with_checked_bars(shifted).positions.any()


@pytest.mark.parametrize(
    ("first_beat", "counts"), [(4, [0, 0, 0, 0, *range(1, 9), 1, 2, 3, 4, 1]), (2, [0] * 17)]
)
def test_pop909_phrases_are_aligned_by_the_melody(tmp_path, first_beat, counts):
    pitches = np.random.default_rng(0).integers(60, 72, 64).tolist()
    melody = mido.MidiTrack([mido.MetaMessage("track_name", name="MELODY")])
    for index, pitch in enumerate(pitches):
        melody.append(mido.Message("note_on", note=pitch, time=0 if index else 480 * first_beat))
        melody.append(mido.Message("note_off", note=pitch, time=480))
    song, labels = tmp_path / "001", tmp_path / "phrases/001"
    song.mkdir(), labels.mkdir(parents=True)
    mido.MidiFile(tracks=[melody]).save(song / "001.mid")
    np.savetxt(song / "beat_midi.txt", [(n / 2, n % 2 == 0, n % 4 == 0) for n in range(70)])
    np.savetxt(labels / "melody.txt", [(pitch, 4) for pitch in pitches], "%d")
    (labels / "human_label1.txt").write_text("i3A8B5")
    assert read_pop909(song / "001.mid", labels.parent).counts[:17].tolist() == counts


@pytest.mark.parametrize("seed", range(60))
def test_rearranging_keeps_counts_and_positions_in_step(seed):
    random = np.random.default_rng(seed)
    style = list(STYLES.values())[seed % 4]
    score = rearrange(
        random,
        excerpt(random, SKETCHES[["groove", "machine", "swing"][seed % 3]](random, 20), 20),
        [],
        style,
    )
    rhythm = perform(random, score, style).rhythm
    counted = rhythm.counts > 0
    assert len(rhythm.beats) >= 2
    assert rhythm.counts.max() <= 8
    assert ((rhythm.counts - rhythm.positions)[counted] % max(score.meter, 1) == 0).all()


@pytest.mark.parametrize(
    "kind", ["groove", "machine", "odd", "shuffle", "compound", "blues", "arpeggios", "swing"]
)
@pytest.mark.parametrize("seed", range(8))
def test_a_generated_piece_has_notes_on_its_bar_lines(kind, seed):
    score = SKETCHES[kind](np.random.default_rng(seed), 20)
    notes = np.concatenate([part.notes for part in score.parts])
    assert (notes["end"] > notes["start"]).all()
    # A metronome with no accent has beats but no bars, and so has position 0 throughout.
    assert np.isin(np.flatnonzero(score.positions <= 1), notes["start"]).mean() > 0.8


@pytest.fixture
def speaker(tmp_path):
    """Its syllables are at 150 Hz, with a formant at 900."""
    vowel = tone([150, 750, 900, 900, 1050], 0.2, 9) * np.hanning(round(0.2 * RATE)) ** 0.3
    talk = place(silence(13), np.arange(0.1, 12.5, 0.31), vowel)
    write_audio(tmp_path / "talk.wav", [(talk[None], RATE)])
    return Orchestra(voices=tmp_path)


def test_recorded_syllables_are_rapped_on_the_notes(speaker, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    starts = np.array([0.5, 1.1, 2.0])
    part = Part(RAP, make_notes((start, start + 0.4, 60, 1) for start in starts))
    sound = np.abs(speaker.play(np.random.default_rng(0), part, 3 * RATE, synthetic=False))
    onsets = [
        start - 0.2 + np.argmax(sound[round((start - 0.2) * RATE) :] > 0.5) / RATE
        for start in starts
    ]
    np.testing.assert_allclose(onsets, starts, atol=0.07)


@pytest.mark.parametrize("seed", range(4))
def test_a_voice_sings_the_notes_pitch_whoever_lends_it(speaker, seed):
    part = Part(VOICE, make_notes([(0.2, 2, 61, 1)]))
    sound = speaker.play(np.random.default_rng(seed), part, 2 * RATE, synthetic=False)
    # A partial of that note, in any octave, and as far out as a wide vibrato goes.
    assert pitch_of(sound[RATE // 2 :], 470, 640) == pytest.approx(554, rel=0.065)


def test_some_pieces_are_counted_in_and_some_end_on_a_held_chord():
    counted_in = ended = 0
    for seed in range(150):
        random = np.random.default_rng(seed)
        plain = excerpt(random, SKETCHES["shuffle"](random, 15), 15)
        score = rearrange(random, plain, [], STYLES["ballroom"])
        starts = np.concatenate([part.notes["start"] for part in score.parts])
        opening = np.sort(starts[starts < score.meter - 0.1])
        counted_in += opening.tolist() == list(range(score.meter)) and score.positions[0] == 1
        last = np.flatnonzero(score.positions == 1)[-1]
        ended += starts.max() == last < len(score.positions) - 1
    assert 1 <= counted_in <= 15
    assert 4 <= ended <= 25


def test_chords_come_ahead_of_the_bar_line_while_the_bass_and_drums_keep_it():
    parts = [
        Part(program, make_notes((at, at + 4, pitch, 0.8) for at in range(0, 64, 4)))
        for program, pitch in ((DRUMS, 36), (32, 40), (0, 64))
    ]
    score = Score(parts, np.full(64, 0.5), np.arange(64) % 4 + 1, np.full(64, -1))
    places = set()
    for seed in range(10):
        drums, bass, chords = pushed(np.random.default_rng(seed), score).parts
        assert drums.notes.tolist() == parts[0].notes.tolist()
        assert bass.notes.tolist() == parts[1].notes.tolist()
        # Each chord rings until the next, and no longer.
        assert chords.notes["end"][:-1].tolist() == chords.notes["start"][1:].tolist()
        places |= set(chords.notes["start"] % 4)
    assert places == {0, 3, 3.5}


@pytest.mark.parametrize("seed", range(4))
def test_a_shuffle_has_three_to_a_beat(seed):
    score = SKETCHES["shuffle"](np.random.default_rng(seed), 20)
    thirds = 3 * np.concatenate([part.notes["start"] for part in score.parts])
    np.testing.assert_allclose(thirds, thirds.round(), atol=1e-6)
    assert (thirds.round() % 3 == 2).any()


def test_a_change_of_meter_keeps_whole_bars(tmp_path):
    score = read_score(write_midi(tmp_path / "a.mid"))
    changed = [with_changing_meter(np.random.default_rng(seed), score) for seed in range(8)]
    assert all(len(set(bar_lengths(each.positions))) > 1 for each in changed)
    assert all(((np.diff(c.positions) == 1) | (c.positions[1:] == 1)).all() for c in changed)


def test_a_generated_form_gives_sections_that_open_on_a_one():
    random = np.random.default_rng(1)
    rhythm = perform(random, SKETCHES["groove"](random, 90), STYLES["varied"]).rhythm
    assert len(rhythm.sections) > 2
    assert {s.start for s in rhythm.sections[1:]} <= set(rhythm.beats[rhythm.counts == 1])


def test_seven_eight_counts_eighths_and_keeps_every_bar_line(tmp_path):
    score = read_score(write_midi(tmp_path / "a.mid"))
    odd = in_odd_eighths(np.random.default_rng(3), score)
    assert odd.meter in (5, 7)
    assert odd.bpm == pytest.approx(240)
    chords = np.unique(odd.pitched_parts[0].notes["start"])
    np.testing.assert_allclose(chords, np.flatnonzero(odd.positions == 1))


@pytest.mark.parametrize(("name", "hertz"), [("A3", 220), ("bb1_fa", 58.27), ("Cs5", 554.4)])
def test_a_recorded_instrument_plays_each_note_at_its_pitch_and_time(tmp_path, name, hertz):
    write_audio(tmp_path / f"24-25-guitar/{name}.wav", [(0.5 * tone([hertz], 2, 9)[None], RATE)])
    pitch = round(69 + 12 * np.log2(hertz / 440)) + 3
    part = Part(25, make_notes([(0.5, 1.9, pitch, 1)]))
    orchestra = Orchestra(instruments=tmp_path)
    sound = orchestra.play(np.random.default_rng(0), part, 2 * RATE, synthetic=False)
    assert pitch_of(sound, 30, 3000) == pytest.approx(hertz * 2 ** (3 / 12), rel=0.02)
    assert np.argmax(np.abs(sound) > 0.1) / RATE == pytest.approx(0.5, abs=0.01)


def heard_at(orchestra, program, seed):
    """When a note that is written at 0.5 s reaches half the level of its first 0.2 s."""
    part = Part(program, make_notes([(0.5, 1.9, 69, 0.7)]))
    sound = orchestra.play(np.random.default_rng(seed), part, 2 * RATE, synthetic=False)
    level = envelope(sound[: round(0.7 * RATE)], 100)
    return np.argmax(level > level.max() / 2) * 100 / RATE


@pytest.mark.parametrize("seed", range(6))
def test_a_recorded_note_with_a_slow_attack_is_heard_on_its_beat(tmp_path, seed):
    swell = np.minimum(np.arange(3 * RATE) / (0.16 * RATE), 1)
    bowed = 0.5 * swell * np.sin(2 * np.pi * 440 * np.arange(3 * RATE) / RATE)
    write_audio(tmp_path / "40-violin/A4.wav", [(bowed[None], RATE)])
    assert heard_at(Orchestra(instruments=tmp_path), 40, seed) == pytest.approx(0.5, abs=0.015)


@pytest.mark.skipif(not SOUNDFONT.exists(), reason="needs the timgm6mb-soundfont package")
@pytest.mark.parametrize("program", [0, 40, 52, 60])
def test_a_soundfonts_note_is_heard_on_its_beat(program):
    pytest.importorskip("tinysoundfont")
    assert heard_at(Orchestra([SOUNDFONT]), program, 0) == pytest.approx(0.5, abs=0.015)
