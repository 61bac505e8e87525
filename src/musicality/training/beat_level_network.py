"""The beat-level network: a row of features for each beat in; level, bar and phrase logits out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from musicality.network.beat_features import FEATURE_COUNT
from musicality.network.beat_network import CHANNELS

_WIDTH = 96
_DILATIONS = (1, 2, 4, 8, 3, 16, 1, 32, 4, 64, 8, 2)


class BeatLevelNetwork(nn.Module):
    """Dilated convolutions that reach 145 beats either way, and the mean of all the beats."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(FEATURE_COUNT, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH)
        )
        self.blocks = nn.ModuleList(_Block(dilation) for dilation in _DILATIONS)
        self.overall = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH))
        self.frames = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, sum(CHANNELS.values())))

    def forward(self, features: Tensor, present: Tensor | None = None) -> Tensor:
        """(batch, beats, features) to (batch, beats, channels). `present` is 0 on padding."""
        x = self.embed(features)
        present = torch.ones_like(x[..., :1]) if present is None else present[..., None].to(x.dtype)
        for number, block in enumerate(self.blocks):
            x = block(x, present)
            if number == len(_DILATIONS) // 2:
                x = x + self.overall((x * present).sum(1, True) / present.sum(1, True))
        return self.frames(x)


class _Block(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(_WIDTH)
        self.spread = nn.Linear(3 * _WIDTH, _WIDTH)
        self.mix = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        here, reach = self.norm(x) * present, self.dilation
        padded = F.pad(here, (0, 0, reach, reach))
        around = torch.cat([padded[:, : -2 * reach], here, padded[:, 2 * reach :]], dim=2)
        return x + self.mix(F.relu(self.spread(around)))
