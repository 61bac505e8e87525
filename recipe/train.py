"""Trains one network of a model further, on the packs that render.py makes or is still making.

    python train.py frames|beats START.onnx OUTPUT.onnx [--minutes N] [--loaders N]

The run lasts a set time, so that it fits a rented GPU, and the same command resumes it. On a GPU
each step is replayed as a CUDA graph: these networks are so small that launching their kernels
would take longer than running them. `musicality train` is the trainer for everything else.
"""

import argparse
import json
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import torch
from mixture import SOURCES
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from musicality import Rhythm
from musicality.metrics.frame_accuracy import peak_f_measure
from musicality.training.batches import Batches
from musicality.training.beat_examples import BeatBatches, Shard
from musicality.training.config import Config
from musicality.training.examples import Example
from musicality.training.losses import beat_level_losses, head_losses
from musicality.training.networks import starting_networks
from musicality.training.optimizer import MuonAdamW

PACKS = Path("packs")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CONFIG = Config(batch_size=32, clip_seconds=30.72, learning_rate=1e-3, weight_decay=0.05)
AVERAGED_STEPS, WARM_UP_STEPS, DECAY_SHARE, CHECKS = 1000, 200, 0.65, 10
RESCAN_SECONDS, RECENT_BATCHES, ECHOES = 30, 400, 2

Batch = dict[str, Tensor]
Losses = Callable[[nn.Module, Batch], dict[str, Tensor]]


def frame_losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    return head_losses("bars", *network(batch["log_mel"]), batch)


def beat_losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    return beat_level_losses(network(batch["features"], batch["present"]), batch["classes"])


def examples_in(pack: Path) -> list[Example]:
    features, examples = np.load(pack.with_suffix(".npy"), mmap_mode="r"), []
    for label in json.loads(pack.with_suffix(".json").read_text()):
        held, features = np.asarray(features[: label["frames"]]), features[label["frames"] :]
        rhythm = Rhythm.from_dict(label["rhythm"])
        weight = len(held) ** 0.5  # A long track has less variety than as much time in short ones.
        examples.append(Example("", pack, pack, rhythm, weight, held, pack.parent.name))
    return examples


def packs_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[0-9]*.npz"))


class GrowingBatches(Dataset):
    """The frame network's batches, from all the clips that have been rendered so far."""

    def __init__(self, config: Config) -> None:
        self._config, self._packs, self._scanned = config, {}, -np.inf

    def __getitem__(self, step: int) -> Batch:
        if time.monotonic() > self._scanned + RESCAN_SECONDS:
            for pack in set(packs_in(PACKS / "train")) - set(self._packs):
                self._packs[pack] = examples_in(pack)
            examples, totals = [e for pack in self._packs.values() for e in pack], Counter()
            for example in examples:
                totals[example.group] += example.weight
            scale = {name: SOURCES[name].clips / total for name, total in totals.items()}
            weighted = [replace(e, weight=e.weight * scale[e.group]) for e in examples]
            self._batches, self._scanned = Batches(weighted, self._config), time.monotonic()
        return self._batches[step]


def beat_batches(config: Config) -> BeatBatches:
    shards = []
    for folder in (PACKS / "train").glob("*/*"):
        share, packs = getattr(SOURCES[folder.name], folder.parent.name), packs_in(folder)
        shards += [Shard.load(pack, share / len(packs)) for pack in packs]
    return BeatBatches(shards, config)


def checks(network: str) -> dict[str, list[Batch]]:
    """Fixed batches of each held-out source, and of the same source's training data."""
    plain, found = replace(CONFIG, augment=False), {}
    for folder in sorted((PACKS / "validation").glob("clips/*" if network == "frames" else "*/*")):
        for part in ("validation", "train"):
            if packs := packs_in(PACKS / part / folder.parent.name / folder.name)[:8]:
                if network == "frames":
                    batches = Batches([e for pack in packs for e in examples_in(pack)], plain)
                else:
                    batches = BeatBatches([Shard.load(pack) for pack in packs], plain)
                name = f"{part}/{folder.parent.name}/{folder.name}"
                found[name] = [{k: v.to(DEVICE) for k, v in batches[n].items()} for n in range(3)]
    return found


class Learner:
    """A network with its optimizer, and a running average of its weights."""

    def __init__(self, network: nn.Module, losses: Losses, config: Config) -> None:
        self.network, self._losses, self._config = network.to(DEVICE).train(), losses, config
        if losses is frame_losses:
            network.to(memory_format=torch.channels_last)
        self.average = deepcopy(network).eval()
        self._rate = torch.zeros((), device=DEVICE)
        self.optimizer = MuonAdamW(network, 0, config.weight_decay, torch.bfloat16)
        self._graphs, self._uses = {}, Counter()

    def learn(self, batch: Batch, rate_share: float) -> None:
        self._rate.fill_(rate_share * self._config.learning_rate)
        shape = next(iter(batch.values())).shape
        self._uses[shape] += 1
        if DEVICE == "cpu" or self._uses[shape] < 3:  # The first steps choose the kernels.
            self._step(batch)
            return
        if shape not in self._graphs:
            self._graphs[shape] = torch.cuda.CUDAGraph(), deepcopy(batch)
            with torch.cuda.graph(self._graphs[shape][0], capture_error_mode="thread_local"):
                self._step(self._graphs[shape][1])
        graph, inputs = self._graphs[shape]
        for name, value in batch.items():
            inputs[name].copy_(value)
        graph.replay()

    def _step(self, batch: Batch) -> None:
        for group in self.optimizer.param_groups:
            group.update(lr=self._rate, capturable=DEVICE == "cuda")
        with torch.autocast(DEVICE, torch.bfloat16, cache_enabled=False):
            loss = sum(self._losses(self.network, batch).values())
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        means, weights = (
            [weight for weight in each.state_dict().values() if weight.is_floating_point()]
            for each in (self.average, self.network)
        )
        torch._foreach_lerp_(means, weights, 1 / AVERAGED_STEPS)

    @torch.no_grad()
    def scores(self, batches: list[Batch]) -> dict[str, float]:
        rows = []
        for batch in batches:
            rows.append(row := self._losses(self.average, batch))
            if "log_mel" in batch:
                beats = self.average(batch["log_mel"])[0][..., 0].sigmoid()
                row["peak_f"] = peak_f_measure(beats, batch["beat"], tolerance_frames=3.5)
        return {name: round(np.mean([float(r[name]) for r in rows]), 4) for name in rows[0]}

    def parts(self) -> dict[str, nn.Module | MuonAdamW]:
        return {"network": self.network, "average": self.average, "optimizer": self.optimizer}


def fit(
    learners: dict[str, Learner],
    batches: Iterable[Batch],
    fixed: dict[str, list[Batch]],
    seconds: float,
    checkpoint: Path,
) -> None:
    """All learners see the same batches. Each check adds to the learning curve, in JSON lines."""
    done = step = checked = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, DEVICE, weights_only=True)
        done, step, checked = saved["progress"]
        for name, learner in learners.items():
            for key, part in learner.parts().items():
                part.load_state_dict(saved[name][key])
    start = time.monotonic() - done * seconds
    for batch in batches:
        if done >= checked / CHECKS:
            checked += 1
            with checkpoint.with_suffix(".jsonl").open("a") as curve:
                for name, learner in learners.items():
                    scores = {source: learner.scores(own) for source, own in fixed.items()}
                    print(json.dumps({"name": name, "step": step, **scores}), file=curve)
            saved = {
                name: {key: part.state_dict() for key, part in learner.parts().items()}
                for name, learner in learners.items()
            }
            torch.save({"progress": (done, step, checked), **saved}, checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
            print(f"{done:.0%} done, at step {step}", flush=True)
        if done >= 1:
            return
        step, done = step + 1, (time.monotonic() - start) / seconds
        for learner in learners.values():
            learner.learn(batch, max(0, min(1, step / WARM_UP_STEPS, (1 - done) / DECAY_SHARE)))


def loader(network: str, workers: int) -> Iterator[Batch]:
    """A GPU learns faster than processes can augment clips, so each batch serves a few times."""
    config = replace(CONFIG, seed=int(time.time()))  # A resumed run must not repeat its batches.
    batches = GrowingBatches(config) if network == "frames" else beat_batches(config)
    random, recent = np.random.default_rng(config.seed), deque(maxlen=RECENT_BATCHES)
    is_gpu = DEVICE == "cuda"
    for batch in DataLoader(batches, None, sampler=count(), num_workers=workers, pin_memory=is_gpu):
        recent.append({name: value.to(DEVICE, non_blocking=True) for name, value in batch.items()})
        yield recent[-1]
        for _ in range(ECHOES * is_gpu):
            yield recent[random.integers(len(recent))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("network", choices=("frames", "beats"))
    parser.add_argument("start")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--loaders", type=int, default=5)
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    model, name = starting_networks(Config(start_from=options.start)), options.network
    learner = Learner(
        getattr(model, name), frame_losses if name == "frames" else beat_losses, CONFIG
    )
    batches, checkpoint = loader(name, options.loaders), options.output.with_suffix(".ckpt")
    fit({name: learner}, batches, checks(name), 60 * options.minutes, checkpoint)
    replace(model, **{name: learner.average.cpu()}).write(options.output)


if __name__ == "__main__":
    main()
