"""Trains a model's beat-level network further on ./beat-examples, and writes a copy.

    python train_beats.py MODEL OUTPUT

It keeps its state in ./runs/beats.pt, and the same command resumes from there.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from musicality.files import updating
from musicality.network.beat_features import FEATURE_COUNT
from musicality.network.beat_network import CHANNELS
from musicality.network.model import Model
from musicality.postprocess.settings import DecoderSettings
from musicality.training.export import beat_graph_of, export, onnx_graph, rebuild, weights_of
from musicality.training.lightning_module import MuonAdamW, moving_average

SHARES = {"lakh": 0.38, "changing": 0.06, "pop909": 0.12, "sketches": 0.12, "rendered": 0.32}
WIDTH = 96
DILATIONS = (1, 2, 4, 8, 3, 16, 1, 32, 4, 64, 8, 2)
BATCH_BEATS = 3072
CLIP_BEATS, SONG_BEATS = 64, 192
LEARNING_RATE = 0.0012
STEPS = 2400
AVERAGED_STEPS = 250
CHECK_EVERY = 200


class Block(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(WIDTH)
        self.spread = nn.Linear(3 * WIDTH, WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        here, reach = self.norm(x) * present, self.dilation
        padded = F.pad(here, (0, 0, reach, reach))
        around = torch.cat([padded[:, : -2 * reach], here, padded[:, 2 * reach :]], dim=2)
        return x + self.mix(F.relu(self.spread(around)))


class Network(nn.Module):
    """Dilated convolutions that reach 145 beats either way, and the mean of all the beats."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(FEATURE_COUNT, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.blocks = nn.ModuleList(Block(dilation) for dilation in DILATIONS)
        self.overall = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))
        self.frames = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, sum(CHANNELS.values())))

    def forward(self, features: Tensor, present: Tensor | None = None) -> Tensor:
        x = self.embed(features)
        present = torch.ones_like(x[..., :1]) if present is None else present.to(x.dtype)
        for number, block in enumerate(self.blocks):
            x = block(x, present)
            if number == len(DILATIONS) // 2:
                x = x + self.overall((x * present).sum(1, True) / present.sum(1, True))
        return self.frames(x)


class Shard:
    def __init__(self, name: str) -> None:
        with np.load(f"beat-examples/{name}.npz") as stored:
            self.features, self.classes = stored["features"], stored["classes"]
            self.lengths = stored["lengths"]
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.songs = np.flatnonzero(self.lengths > 2 * CLIP_BEATS)

    def draw(self, random: np.random.Generator, size: int) -> slice:
        if size == SONG_BEATS:
            example = self.songs[random.integers(len(self.songs))]
        else:
            example = random.integers(len(self.lengths))
        room = max(0, self.lengths[example] - size)
        first = self.starts[example] + np.clip(random.integers(-30, room + 30), 0, room)
        return slice(first, first + min(size, self.lengths[example]))


def batch(shards: dict[str, Shard], step: int) -> tuple[Tensor, Tensor, Tensor]:
    """Clips and long stretches take turns, since both will be tracked."""
    random = np.random.default_rng(step)
    size = SONG_BEATS if step % 2 else CLIP_BEATS
    shares = np.array(
        [SHARES[n] * (size == CLIP_BEATS or len(s.songs) > 30) for n, s in shards.items()]
    )
    names = random.choice(list(shards), BATCH_BEATS // size, p=shares / shares.sum())
    features = np.zeros((len(names), size, FEATURE_COUNT), np.float16)
    classes = np.full((len(names), size, len(CHANNELS)), -1)
    for row, shard in enumerate(shards[name] for name in names):
        rows = shard.draw(random, size)
        features[row, : rows.stop - rows.start] = shard.features[rows]
        classes[row, : rows.stop - rows.start] = shard.classes[rows]
    # Records are less tidy than outlines: cues are weakened, or lost for a beat or for good.
    shape = (len(names), 1, FEATURE_COUNT)
    gains = np.exp(random.normal(0, 0.25, shape)) * (random.random(shape) > 0.1)
    kept = random.random((len(names), size, 1)) > 0.04
    noise = np.roll(features, random.integers(1, len(names)), axis=0)[:, ::-1].copy()
    x = (
        torch.from_numpy(features).float()
        * torch.from_numpy(gains).float()
        * torch.from_numpy(kept)
    )
    x += torch.from_numpy(noise).float() * torch.rand(len(names), 1, 1) * 0.6
    return x, torch.from_numpy(classes), torch.from_numpy(classes[..., 1:2] >= 0)


def losses(logits: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """The summed loss of each output, over the beats where its class is known."""
    sums = {}
    parts = logits.float().flatten(0, 1).split(list(CHANNELS.values()), dim=1)
    for name, part, wanted in zip(CHANNELS, parts, classes.flatten(0, 1).long().T, strict=True):
        part = F.pad(part, (1, 0)) if part.shape[1] == 1 else part
        sums[name] = F.cross_entropy(part, wanted, ignore_index=-1, reduction="sum")
    return sums


def network_of(model: Model) -> Network:
    network = Network()
    network.load_state_dict(weights_of(beat_graph_of(model).graph))
    return network


def train(network: Network, state: Path) -> nn.Module:
    torch.manual_seed(0)
    average = moving_average(network, AVERAGED_STEPS)
    optimizer = MuonAdamW(network, LEARNING_RATE, 0.02, torch.float32)
    kept, done = (network, average, optimizer), 0
    if state.exists():
        done, *states = torch.load(state, weights_only=True)
        for part, stored in zip(kept, states, strict=True):
            part.load_state_dict(stored)
    shards = {name: Shard(name) for name in SHARES}
    for step in range(done + 1, STEPS + 1):
        for group in optimizer.param_groups:
            group["lr"] = LEARNING_RATE * min(1, step / 50, (STEPS - step + 1) / (0.7 * STEPS))
        features, classes, present = batch(shards, step)
        sums = losses(network(features, present), classes)
        optimizer.zero_grad()
        (sum(sums.values()) / BATCH_BEATS).backward()
        optimizer.step()
        average.update_parameters(network)
        if step % CHECK_EVERY == 0:
            print(step, {name: round(x.item() / BATCH_BEATS, 3) for name, x in sums.items()})
            with updating(state) as scratch:
                torch.save([step, *(part.state_dict() for part in kept)], scratch)
    return average.module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    network = train(network_of(Model(options.model)), Path("runs/beats.pt"))
    graph = onnx_graph(network, torch.zeros(1, 256, FEATURE_COUNT), "features", ["logits"])
    export(rebuild(Model(options.model)), DecoderSettings(), options.output, graph)


if __name__ == "__main__":
    main()
