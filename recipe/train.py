"""Trains one network of a model further, on the packs that render.py makes or is still making.

    python train.py frames|beats START.onnx OUTPUT.onnx [--minutes N] [--batch-size N]

The run lasts a set time, and the same command resumes it. OUTPUT.jsonl gets the learning curve, on
held-out and on training tracks. `musicality train` is the trainer for everything else.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import torch
from mixture import SOURCES
from torch import Tensor, nn

from musicality import Rhythm
from musicality.metrics.frame_accuracy import peak_f_measure
from musicality.training.batches import Batches
from musicality.training.beat_examples import BeatBatches, Shard
from musicality.training.config import Config
from musicality.training.examples import Example
from musicality.training.lightning_module import moving_average
from musicality.training.losses import beat_level_losses, head_losses
from musicality.training.networks import average, starting_networks
from musicality.training.optimizer import MuonAdamW

PACKS = Path("packs")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CONFIGS = {
    "frames": Config(batch_size=6, clip_seconds=25.6, learning_rate=8e-4, weight_decay=0.05),
    "beats": Config(batch_size=8, learning_rate=5e-4, weight_decay=0.1),
}
AVERAGED_STEPS, WARM_UP_STEPS, DECAY_SHARE = 500, 200, 0.65
CHECKS, RESCAN_STEPS = 8, 150

Batch = dict[str, Tensor]


def losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    if "log_mel" in batch:
        return head_losses("bars", *network(batch["log_mel"]), batch)
    return beat_level_losses(network(batch["features"], batch["present"]), batch["classes"])


def packs_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[0-9]*.npz"))


def examples_in(pack: Path) -> Iterator[Example]:
    features = np.load(pack.with_suffix(".npy"), mmap_mode="r")
    for label in json.loads(pack.with_suffix(".json").read_text()):
        held, features = np.asarray(features[: label["frames"]]), features[label["frames"] :]
        weight = len(held) ** 0.5  # A long track has less variety than as much time in short ones.
        rhythm = Rhythm.from_dict(label["rhythm"])
        yield Example("", pack, pack, rhythm, weight, held, pack.parent.name)


def batches_of(network: str, packs: list[Path], config: Config) -> Batches | BeatBatches:
    """Each source keeps its share, however many of its packs there are."""
    if network == "beats":
        sizes = Counter(pack.parent for pack in packs)
        shares = {f: getattr(SOURCES[f.name], f.parent.name) / size for f, size in sizes.items()}
        return BeatBatches([Shard.load(pack, shares[pack.parent]) for pack in packs], config)
    examples, totals = [example for pack in packs for example in examples_in(pack)], Counter()
    for example in examples:
        totals[example.group] += example.weight
    scale = {name: SOURCES[name].clips / total for name, total in totals.items()}
    return Batches([replace(e, weight=e.weight * scale[e.group]) for e in examples], config)


def on_device(batch: Batch) -> Batch:
    return {name: value.to(DEVICE) for name, value in batch.items()}


@torch.no_grad()
def scores(name: str, network: nn.Module, config: Config) -> dict[str, dict[str, float]]:
    """On fixed batches of each held-out source, and of the same source's training tracks."""
    found = {}
    for held_out in sorted((PACKS / "validation").glob("*/*")):
        for folder in (held_out, PACKS / "train" / held_out.relative_to(PACKS / "validation")):
            if not (packs := packs_in(folder)[:8]):
                continue
            batches, rows = batches_of(name, packs, replace(config, augment=False)), []
            for batch in (on_device(batches[number]) for number in range(3)):
                rows.append(row := losses(network, batch))
                if name == "frames":
                    beats = network(batch["log_mel"])[0][..., 0].sigmoid()
                    row["peak_f"] = peak_f_measure(beats, batch["beat"], tolerance_frames=3.5)
            found[str(folder)] = {key: np.mean([float(r[key]) for r in rows]) for key in rows[0]}
    return found


def fit(name: str, start: nn.Module, config: Config, seconds: float, output: Path) -> nn.Module:
    network = deepcopy(start).to(DEVICE).train()
    if name == "frames":
        network.to(memory_format=torch.channels_last)
    mean = moving_average(network, AVERAGED_STEPS)
    optimizer = MuonAdamW(network, 0, config.weight_decay, torch.bfloat16)
    parts = {"network": network, "mean": mean, "optimizer": optimizer}
    checkpoint, saved = output.with_suffix(".ckpt"), {"step": 0, "done": 0, "checks": []}
    if checkpoint.exists():
        saved = torch.load(checkpoint, DEVICE, weights_only=True)
        for key, part in parts.items():
            part.load_state_dict(saved[key])
    began, checks, packs = time.monotonic() - saved["done"] * seconds, saved["checks"], []
    for step in count(saved["step"]):
        done = (time.monotonic() - began) / seconds
        if done >= len(checks) / CHECKS:
            checks.append(deepcopy(mean.module.state_dict()))
            with output.with_suffix(".jsonl").open("a") as curve:
                print(
                    json.dumps({"step": step, **scores(name, mean.module.eval(), config)}),
                    file=curve,
                )
            state = {key: part.state_dict() for key, part in parts.items()}
            torch.save({"step": step, "done": done, "checks": checks, **state}, f"{checkpoint}.new")
            Path(f"{checkpoint}.new").replace(checkpoint)
        if done >= 1:
            break
        if not packs or (step % RESCAN_STEPS == 0 and packs != packs_in(PACKS / "train")):
            batches = batches_of(name, packs := packs_in(PACKS / "train"), config)
        for group in optimizer.param_groups:
            share = min(1, (step + 1) / WARM_UP_STEPS, (1 - done) / DECAY_SHARE)
            group["lr"] = share * config.learning_rate
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = sum(losses(network, on_device(batches[step])).values())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        mean.update_parameters(network)
    # On records, the mean of the whole run does better than its end. The first check is the start.
    stages = [deepcopy(start) for _ in checks[1:]]
    for each, weights in zip(stages, checks[1:], strict=True):
        each.load_state_dict(weights)
    return average(stages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("network", choices=list(CONFIGS))
    parser.add_argument("start")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--batch-size", type=int)
    options = parser.parse_args()
    name, model = options.network, starting_networks(Config(start_from=options.start))
    config = replace(CONFIGS[name], batch_size=options.batch_size or CONFIGS[name].batch_size)
    trained = fit(name, getattr(model, name), config, 60 * options.minutes, options.output)
    replace(model, **{name: trained}).write(options.output)


if __name__ == "__main__":
    main()
