"""What the beat-level network hears, from audio and from an outline of the notes."""

import numpy as np
import pytest
from synth import RATE, tone, write_midi

from musicality.corpus.arrange import with_changing_meter
from musicality.corpus.midi import read_score
from musicality.corpus.outline import outline
from musicality.corpus.performance import STYLES, perform
from musicality.corpus.sketches import SKETCHES
from musicality.demo import groove
from musicality.model_file import Model
from musicality.network.beat_features import BLOCK_BEATS
from musicality.network.heads import BAR_CLASSES
from musicality.rhythm.bars import bar_lengths


@pytest.mark.parametrize("block", [500, 1 << 20])
def test_chroma_tells_a_low_bass_note_from_its_neighbours(block):
    samples = np.concatenate([tone([55, 523.3], 3, 9), tone([58.27, 784], 4, 9)]).astype(np.float32)
    chroma = Model().infer(np.split(samples, range(block, len(samples), block))).chroma
    bass, treble = chroma[:, :12].argmax(axis=1), chroma[:, 12:].argmax(axis=1)
    change = round(3 * RATE / 1764)
    assert (set(bass[2 : change - 2]), set(bass[change + 2 : -2])) == ({9}, {10})
    assert (set(treble[2 : change - 2]), set(treble[change + 2 : -2])) == ({0}, {7})


def test_an_outline_has_the_chords_and_the_kicks_of_its_notes(tmp_path):
    random = np.random.default_rng(0)
    played = perform(random, read_score(write_midi(tmp_path / "a.mid")), STYLES["varied"])
    outlines = [outline(random, played) for _ in range(5)]
    registers, chroma = (np.mean(views, axis=0) for views in zip(*outlines, strict=True))
    frames = np.rint(played.rhythm.beats[:128] * 50).astype(int)
    treble = chroma[frames[::16] // 4 + 2, 12:].sum(axis=0)
    assert set(np.argsort(treble)[-3:]) <= {9, 1, 4, 8, 11}  # A major, and its fifths.
    assert registers[frames[::2], 0].mean() > registers[frames[1::2], 0].mean() + 1


def test_the_network_over_beats_reads_a_song_longer_than_a_block():
    model, (samples, rhythm) = Model(), groove(200, bars=BLOCK_BEATS // 4 + 20)
    opinion = model.beat_network(model.infer([samples]), rhythm.beats[2:])
    positions = np.array(BAR_CLASSES)[opinion.bar.argmax(axis=1), 1]
    assert np.mean(positions == rhythm.positions[2:]) > 0.98
    assert np.mean((opinion.repeats[:, 0] - np.arange(len(positions))) % 4 == 0) > 0.95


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
