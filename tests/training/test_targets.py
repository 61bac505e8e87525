import numpy as np
import pytest
import torch

from musicality import Rhythm
from musicality.demo import groove
from musicality.network.features import log_mel
from musicality.network.heads import BAR_CLASSES, HEADS, TEMPO_BPMS, channel_count
from musicality.network.targets import make_targets
from musicality.postprocess import pick_peaks
from musicality.training.batches import Batches
from musicality.training.config import Config
from musicality.training.examples import Example
from musicality.training.losses import head_losses


def targets_of(rhythm, group_size=4):
    return make_targets(rhythm, rhythm.beats * 50, 400, group_size, 1.5)


def test_targets_mark_each_event():
    rhythm = Rhythm(np.arange(1, 10) / 2, [4, 1, 2, 3, 4, 1, 2, 3, 4], [8, *range(1, 9)])
    targets = targets_of(rhythm)
    assert targets["beat"][25:28] == pytest.approx(np.exp(-0.5 * (np.arange(3) / 1.5) ** 2))
    assert pick_peaks(targets["one"]).tolist() == [50, 150]
    assert pick_peaks(targets_of(rhythm, 8)["last"]).tolist() == [25, 225]
    assert BAR_CLASSES[targets["bar"][75]] == (4, 2)
    assert targets["first_bar"][[25, 50, 150, 390]].tolist() == [0, 1, 0, -1]
    assert TEMPO_BPMS[targets["tempo"][10].argmax()] == pytest.approx(120, rel=0.03)
    assert targets["tempo"][-1, -1] == 1


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("positions", [None, [1, 2, 3, 4] * 2])
def test_only_tracks_with_positions_train_the_bar_outputs(head, positions):
    targets = targets_of(Rhythm(np.arange(1, 9) / 2, positions))
    frames = torch.zeros(1, 400, channel_count(head, 4), requires_grad=True)
    batch = {name: torch.from_numpy(value)[None] for name, value in targets.items()}
    sum(head_losses(head, frames, torch.zeros(1, 50, 49), batch).values()).backward()
    assert frames.grad[..., 0].any()
    assert frames.grad[..., 1:].any() == (positions is not None and head != "beat")


def test_augmented_clips_keep_their_targets_on_the_onsets(tmp_path):
    samples, rhythm = groove(100, bars=12)
    np.save(tmp_path / "a.npy", log_mel([samples]))
    example = Example("a", tmp_path / "a.wav", tmp_path / "a.npy", rhythm, 1)
    batch = Batches([example], Config(batch_size=16))[0]
    spacings = set()
    for clip, target in zip(batch["log_mel"].numpy(), batch["beat"].numpy(), strict=True):
        peaks = pick_peaks(target)[1:-1]
        rise = np.maximum(np.diff(clip, axis=0, prepend=clip[:1]), 0).mean(axis=1)
        assert rise[peaks[:, None] + np.arange(-5, 6)].mean(axis=0).argmax() - 5 in (-1, 0, 1)
        spacings.add(round(np.diff(peaks).mean()))
    assert len(spacings) > 2
