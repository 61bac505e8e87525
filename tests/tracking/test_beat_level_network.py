"""What the beat-level network hears, and what it makes of a long song."""

import numpy as np
import pytest
from synth import RATE, tone

from musicality.demo import groove
from musicality.model_file import Model
from musicality.network.beat_features import BLOCK_BEATS
from musicality.network.heads import BAR_CLASSES


@pytest.mark.parametrize("block", [500, 1 << 20])
def test_chroma_tells_a_low_bass_note_from_its_neighbours(block):
    samples = np.concatenate([tone([55, 523.3], 3, 9), tone([58.27, 784], 4, 9)]).astype(np.float32)
    chroma = Model().infer(np.split(samples, range(block, len(samples), block))).chroma
    bass, treble = chroma[:, :12].argmax(axis=1), chroma[:, 12:].argmax(axis=1)
    change = round(3 * RATE / 1764)
    assert (set(bass[2 : change - 2]), set(bass[change + 2 : -2])) == ({9}, {10})
    assert (set(treble[2 : change - 2]), set(treble[change + 2 : -2])) == ({0}, {7})


def test_the_network_over_beats_reads_a_song_longer_than_a_block():
    model, (samples, rhythm) = Model(), groove(200, bars=BLOCK_BEATS // 4 + 20)
    opinion = model.beat_network(model.infer([samples]), rhythm.beats[2:])
    positions = np.array(BAR_CLASSES)[opinion.bar.argmax(axis=1), 1]
    assert np.mean(positions == rhythm.positions[2:]) > 0.98
    assert np.mean((opinion.repeats[:, 0] - np.arange(len(positions))) % 4 == 0) > 0.95
