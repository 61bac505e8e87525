"""One training run, from datasets to a model file."""

import hashlib
import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger

from musicality.files import check_replaceable, replacing
from musicality.network.model import Model
from musicality.postprocess.settings import DecoderSettings
from musicality.training.config import Config
from musicality.training.examples import Example, load_examples
from musicality.training.export import beat_graph_of, check_exportable, export, rebuild
from musicality.training.frame_network import AnyNetwork, Architecture, Network, OwnNetwork
from musicality.training.lightning_module import Training
from musicality.training.validation import drop_harmful_beat_weights, validate


@dataclass(frozen=True)
class TrainingResult:
    before: dict[str, float]
    after: dict[str, float]
    held_out: list[str]
    logs: Path


def train(
    config: Config,
    output: Path,
    *,
    work: Path | None = None,
    progress: bool = False,
    overwrite: bool = False,
) -> TrainingResult:
    """Write the best network to `output`. The same call after a kill resumes from `work`."""
    check_replaceable([output], overwrite=overwrite)
    work = work or output.parent / "runs"
    if config.threads:
        torch.set_num_threads(config.threads)
    torch.manual_seed(config.seed)
    source = None if config.start_from == "scratch" or config.network else Model(config.start_from)
    network, decoder = _starting_point(config, source)
    training, validation = load_examples(config, work / "features", progress)
    folder = work / f"{output.stem}-{_fingerprint(config, network, [*training, *validation])}"
    before = validate(network.eval(), validation, decoder, config.sigma_frames)

    network = network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    module = Training(network, decoder, config, training, validation)
    best = _fit(module, config, folder, progress)
    module.load_state_dict(torch.load(best, map_location="cpu", weights_only=True)["state_dict"])
    with replacing(output, overwrite=overwrite) as scratch:
        export(module.result, decoder, scratch, beat_graph_of(source) if source else None)
        if source:
            drop_harmful_beat_weights(scratch, validation)
    after = validate(module.result, validation, decoder, config.sigma_frames)
    return TrainingResult(before, after, [example.id for example in validation], folder)


def _starting_point(config: Config, model: Model | None) -> tuple[AnyNetwork, DecoderSettings]:
    if model is None:
        shape = Architecture(
            config.head, config.group_size, config.width, config.blocks, config.attention_blocks
        )
        fresh_network = OwnNetwork(config.network, shape) if config.network else Network(shape)
        if isinstance(fresh_network, OwnNetwork):
            check_exportable(fresh_network)
        return fresh_network, DecoderSettings().replace(
            beat_threshold=0.8 if config.head == "beat" else 0.5
        )
    source = rebuild(model)
    network = Network(replace(source.architecture, head=config.head, group_size=config.group_size))
    weights = source.state_dict()
    if network.frames.out_channels != source.frames.out_channels:
        for name, fresh in network.frames.state_dict(prefix="frames.").items():
            weights[name] = torch.cat([weights[name][:1], fresh[1:]])  # The beat is channel 0.
    network.load_state_dict(weights)
    return network, DecoderSettings.of(model)


def _fingerprint(config: Config, network: AnyNetwork, examples: Sequence[Example]) -> str:
    """A run resumes only if its settings, starting weights and data are all the same."""
    digest = hashlib.sha256(repr(replace(config, threads=0, loaders=0)).encode())
    digest.update(network.frames.weight.detach().numpy().tobytes())
    if isinstance(network, OwnNetwork):
        digest.update(network.source)
    for example in examples:
        digest.update(example.features_path.name.encode())
        for values in (example.rhythm.beats, example.rhythm.positions, example.rhythm.counts):
            digest.update(values.tobytes())
    return digest.hexdigest()[:10]


def _fit(module: Training, config: Config, folder: Path, progress: bool) -> Path:
    """Train, and return the checkpoint with the best event-level score."""
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    best = ModelCheckpoint(
        folder, "best", monitor="score", mode="max", enable_version_counter=False
    )
    latest = ModelCheckpoint(folder, "latest", enable_version_counter=False)
    resume = folder / "latest.ckpt"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        Trainer(
            accelerator="auto",
            devices=1,
            precision="bf16-mixed" if config.precision == "bf16-mixed" else "32-true",
            max_steps=config.steps,
            reload_dataloaders_every_n_epochs=1,
            logger=CSVLogger(folder, name="logs"),
            callbacks=[best, latest, *([TQDMProgressBar()] if progress else [])],
            enable_progress_bar=progress,
            enable_model_summary=False,
        ).fit(module, ckpt_path=resume if resume.exists() else None, weights_only=True)
    return folder / "best.ckpt"
