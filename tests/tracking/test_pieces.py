"""Albums, mixes and concerts: each song is a piece, and is read as it is alone."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from synth import RATE, drums, hiss, place, rhythm_of, silence, tone

from musicality import Hints, MusicalityError, Piece, Rhythm, read_beats
from musicality.audio import length_of, read_mono, write_audio
from musicality.cli import main
from musicality.formats import format_rhythm, write_beats
from musicality.metrics.f_measure import beat_f_measure

EIGHTHS = range(0, 16, 2)
KITS = [
    {"kick": [0, 8, 10], "snare": [4, 12], "hat": EIGHTHS},
    {"kick": [0, 4, 8, 12], "snare": [4, 12], "open hat": [2, 6, 10, 14]},
    {"kick": [0, 6, 8], "snare": [4, 12]},
    {"kick": [0, 4, 8, 12], "snare": [4, 12], "hat": range(16)},
    {"kick": [0, 10], "snare": [4, 12], "open hat": EIGHTHS},
    {"kick": [0, 8], "snare": [4, 12], "hat": [0, 4, 8, 12]},
]


def song(number, bpm, bars):
    """Each number has its own drums, key, chords and instrument."""
    random, bar = np.random.default_rng(number), 240 / bpm
    samples = (0.5 + 0.3 * (number % 3)) * drums([KITS[number]] * bars, bpm)
    roots = np.resize(number + np.array([0, *random.permutation([3, 5, 7, 8, 10])[:3]]), bars)
    partials = np.arange(1, (3, 12, 6, 2, 16, 8)[number], 1 + number % 2)
    for index, root in enumerate(roots):
        bass = 49 * 2 ** (root % 12 / 12)
        place(samples, [index * bar], 0.5 * tone([bass, 2 * bass], 0.95 * bar, 1.5))
        for step in (0, 3 + number % 2, 7):
            hertz = 196 * 2 ** ((root + step) % 12 / 12 + number % 3 // 2) * partials
            place(samples, [index * bar], 0.3 * tone(hertz, bar, 2))
    return samples


def join(songs, gap=0.0, overlap_bars=0):
    """`songs` are (number, bpm, bars). Gives the samples, and each song's own true rhythm."""
    samples, truths, start = silence(0), [], 0.0
    for index, (number, bpm, bars) in enumerate(songs):
        own, fade = song(number, bpm, bars), round(overlap_bars * 240 / bpm * RATE)
        rise = np.sqrt(np.linspace(0, 1, fade))
        own[:fade] *= rise if index else 1
        own[len(own) - fade :] *= rise[::-1] if index < len(songs) - 1 else 1
        samples = place(
            np.pad(samples, (0, round(start * RATE) + len(own) - len(samples))), [start], own
        )
        truths.append(rhythm_of([4] * bars, bpm, start))
        start += (bars - overlap_bars) * 240 / bpm + gap
    return samples, truths


def agreement(truth, found):
    """The lower of beat F and downbeat F, over the truth's span."""
    inside = (found.beats > truth.beats[0] - 0.1) & (found.beats < truth.beats[-1] + 0.1)
    beats, ones = found.beats[inside], found.positions[inside] == 1
    return min(beat_f_measure(truth.beats, beats), beat_f_measure(truth.downbeats, beats[ones]))


def album_of(seed):
    random = np.random.default_rng(seed)
    bpms = random.permutation([170, 96, 128, 110, 140, 122])
    return [(n, bpm, round(random.uniform(40, 70) * bpm / 240)) for n, bpm in enumerate(bpms)]


@pytest.fixture(scope="module")
def album(tracker):
    samples, truths = join(album_of(0)[:3], gap=2)
    activations = tracker.activations(samples, RATE)
    return samples, truths, activations, tracker.decode(activations)


@pytest.mark.parametrize("seed", range(2))
def test_each_song_of_an_album_is_a_piece_and_is_read_as_it_is_alone(tracker, seed):
    samples, truths = join(album_of(seed), gap=2)
    found = tracker(samples, RATE)
    assert len(found.pieces) == 6
    for own, part, truth in zip(album_of(seed), found.split(), truths, strict=True):
        alone, (piece,) = tracker(song(*own), RATE), part.pieces
        assert (piece.tempo, piece.meter) == (pytest.approx(alone.tempo, abs=0.02), 4)
        assert (piece.start, piece.end) == pytest.approx(truth.beats[[0, -1]], abs=1)
        assert agreement(alone.replace(beats=alone.beats + truth.beats[0]), part) > 0.99
        assert part.confidence == pytest.approx(alone.confidence, abs=0.1)
        assert part.sections[0].label == "A"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("has_ramps", [False, True], ids=["at 128", "with ramps"])
def test_each_song_of_a_mix_is_a_piece_on_its_own_beats(tracker, has_ramps, seed):
    random = np.random.default_rng(seed)
    songs = [(number, 128, 4 * random.integers(12, 16)) for number in random.permutation(6)[:5]]
    samples, truths = join(songs, overlap_bars=4)
    if has_ramps:  # The turntable's speed changes during each crossfade.
        knots = [0, *(t.beats[0] + s for t in truths[1:] for s in (0, 7.5)), len(samples) / RATE]
        speeds = np.repeat(random.permutation([122, 126, 130, 134, 140]) / 128, 2)
        played = np.arange(len(samples)) / RATE
        clock = np.cumsum(1 / np.interp(played, knots, speeds)) / RATE
        samples = np.interp(np.arange(0, clock[-1], 1 / RATE), clock, samples)
        truths = [t.replace(beats=np.interp(t.beats, played, clock)) for t in truths]
    found = tracker(samples, RATE)
    assert min(agreement(truth, found) for truth in truths) > 0.98
    assert len(found.pieces) == 5
    for piece, truth in zip(found.pieces[1:], truths[1:], strict=True):
        assert truth.beats[0] - 5 < piece.start < truth.beats[16] + 5


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs the espeak-ng program")
@pytest.mark.parametrize("seed", range(3))
def test_applause_and_talk_around_a_song_get_at_most_a_bar(tracker, tmp_path, seed):
    text = (
        "Thank you very much, it is good to be back in this town. We wrote the next one on a night "
        "train, when none of us could sleep, and we have never played it the same way twice."
    )
    subprocess.run(["espeak-ng", "-w", tmp_path / "talk.wav", text], check=True)
    random, talk = np.random.default_rng(seed), read_mono(tmp_path / "talk.wav")

    def applause(seconds):
        crowd = silence(seconds)
        for _ in range(30):
            claps = np.cumsum(random.normal(random.uniform(0.2, 0.35), 0.02, 100)) - random.random()
            clap = np.convolve(hiss(0.03, 0.005), np.ones(random.integers(2, 9)))
            place(crowd, claps[claps > 0], random.uniform(0.01, 0.06) * clap)
        return crowd

    before = np.concatenate([applause(random.uniform(6, 15)), 0.5 * talk])
    music = song(seed, random.uniform(100, 140), 24)
    found = tracker(
        np.concatenate([before, music, applause(random.uniform(6, 15)), 0.5 * talk]), RATE
    )
    start, end = len(before) / RATE, (len(before) + len(music)) / RATE
    assert np.sum(found.beats < start - 0.07) <= 4
    assert np.sum(found.beats > end) <= 4
    (piece,) = found.pieces
    assert (piece.start, piece.end) == pytest.approx((start, end), abs=2.5)


def test_a_song_with_a_silent_break_is_one_piece(tracker):
    found = tracker(join([(0, 120, 32)] * 2, gap=4)[0], RATE)
    assert found.split() == [found]
    (piece,) = found.pieces
    assert (piece.tempo, piece.meter, piece.confidence) == (found.tempo, 4, found.confidence)


def test_a_hint_changes_only_its_own_piece(tracker, album):
    _, truths, activations, found = album
    tempi = [piece.tempo for piece in found.pieces]
    slower = tracker.decode(activations, Hints(piece_bpms=[(truths[1].beats[20], tempi[1] / 2)]))
    assert [piece.tempo for piece in slower.pieces] == pytest.approx(
        np.multiply(tempi, [1, 0.5, 1])
    )
    first, second, third = tracker.decode(
        activations, Hints(downbeats=truths[1].beats[1:2])
    ).split()
    assert [first, third] == found.split()[::2]
    assert second.positions[:3].tolist() == [4, 1, 2]


@pytest.mark.parametrize("suffix", ["json", "jams"])
def test_pieces_are_stored_and_move_with_an_offset(album, tmp_path, suffix):
    found = album[-1]
    write_beats(found, tmp_path / f"a.{suffix}", offset=1)
    stored = read_beats(tmp_path / f"a.{suffix}").pieces
    assert [(p.start - 1, p.tempo, p.meter, p.confidence) for p in stored] == [
        pytest.approx((p.start, p.tempo, p.meter, p.confidence)) for p in found.pieces
    ]


def test_a_cue_sheet_has_a_track_for_each_piece(tmp_path):
    pieces = [Piece(0.5, 200, 124), Piece(201.2, 3700, 127.355), Piece(3725.04, 3800)]
    sheet = format_rhythm(Rhythm(pieces=pieces), "cue", audio=tmp_path / "set.mp3", title='A\n"B"')
    assert sheet.decode().split("\r\n") == [
        "TITLE \"A 'B'\"",
        'FILE "set.mp3" MP3',
        *("  TRACK 01 AUDIO", '    TITLE "Piece 1"', "    REM BPM 124.00", "    INDEX 01 00:00:00"),
        *("  TRACK 02 AUDIO", '    TITLE "Piece 2"', "    REM BPM 127.36", "    INDEX 01 03:21:15"),
        *("  TRACK 03 AUDIO", '    TITLE "Piece 3"', "    INDEX 01 62:05:03"),
        "",
    ]
    with pytest.raises(MusicalityError, match="99 tracks"):
        format_rhythm(Rhythm(pieces=[Piece(n, n + 1) for n in range(100)]), "cue")


def test_the_commands_keep_to_a_piece(album, tmp_path, monkeypatch):
    samples, truths, _, found = album
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "album.wav", [(0.3 * samples[None], RATE)])

    def run(line):
        return CliRunner().invoke(main, line, catch_exceptions=False)

    tempo = found.pieces[1].tempo
    hinted = run(f"track album.wav -f json --piece-bpm {truths[1].beats[9]} {tempo / 2}").stdout
    assert json.loads(hinted)["pieces"][1]["tempo"] == pytest.approx(tempo / 2)
    run("practice album.wav second.wav --piece 2 --no-count-in")
    assert length_of(tmp_path / "second.wav") == pytest.approx(np.ptp(truths[1].beats), abs=1)
    assert "has no piece 4, only 3" in run("practice album.wav x.wav --piece 4").stderr
    loops = run("slice album.wav -o loops --bars 7").stdout.splitlines()
    bars = [7 * 240 / t.tempo for t in truths for _ in range(len(t.downbeats) // 7)]
    assert [length_of(tmp_path / loop) for loop in loops] == pytest.approx(bars, abs=0.02)
