"""Training each network in turn under Lightning, with logs and checkpoints to resume from."""

import logging
import sys
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger
from tqdm import tqdm

from musicality.errors import warn
from musicality.training.batches import Batches
from musicality.training.beat_examples import BeatBatches, Shard, shard_of_songs
from musicality.training.beat_level_network import BeatLevelNetwork
from musicality.training.config import Config
from musicality.training.examples import Example
from musicality.training.frame_network import AnyNetwork
from musicality.training.lightning_module import (
    BeatLevelTraining,
    FrameTraining,
    Material,
    Training,
)
from musicality.training.networks import Networks

_WATCHED = ("training_loss", "validation_loss", "beat_f", "position_acc")


@dataclass(frozen=True)
class Run:
    """The two networks learn apart, since neither sees the other's output."""

    config: Config
    start: Networks
    teachers: Sequence[Networks]
    training: list[Example]
    validation: list[Example]
    folder: Path
    progress: bool
    rehearsal: Sequence[Example] = ()

    def fit(self) -> Networks:
        frames = self._fit_frames() if self.config.steps else self.start.frames
        beats = self._fit_beat_level() if self.config.beat_steps else self.start.beats
        return replace(self.start, frames=frames, beats=beats)

    def _fit_frames(self) -> AnyNetwork:
        config = self.config
        material = Material(
            Batches(self.training, config),
            Batches(self.validation, replace(config, augment=False)),
            Batches(self.rehearsal, config) if self.rehearsal else None,
        )
        network, teachers = deepcopy(self.start.frames), [each.frames for each in self.teachers]
        module = FrameTraining(
            network, teachers, material, config, self.validation, self.start.decoder
        )
        self._fit(module, "frames", choose_best=not config.is_fine_tuning)
        return module.result.cpu()

    def _fit_beat_level(self) -> BeatLevelNetwork:
        config = replace(
            self.config, steps=self.config.beat_steps, learning_rate=self.config.beat_learning_rate
        )
        training = [shard_of_songs(self.training, config)]
        validation = [shard_of_songs(self.validation, config)]
        for name, share in config.shards.items():
            learned, held_out = Shard.load(Path(name), share).split(config.validation_share)
            training.append(learned)
            validation.append(held_out)
        material = Material(
            BeatBatches(training, config),
            BeatBatches(validation, replace(config, augment=False)),
            BeatBatches([shard_of_songs(self.rehearsal, config)], config),
        )
        if not material.training:
            warn("the beat-level network stays as it was: it needs songs of 16 beats or more")
            return self.start.beats
        teachers = [each.beats for each in self.teachers]
        module = BeatLevelTraining(deepcopy(self.start.beats), teachers, material, config)
        choose_best = bool(material.validation) and not config.is_fine_tuning
        self._fit(module, "beats", choose_best=choose_best)
        return module.result.cpu()

    def _fit(self, module: Training[Any], name: str, *, choose_best: bool) -> None:
        """Leave the module with its best weights, or with its last."""
        config, folder = module.config, self.folder / name
        logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
        loggers: list[Logger] = [CSVLogger(folder, name="logs")]
        if config.tensorboard:
            loggers.append(TensorBoardLogger(folder, "tensorboard", "", default_hp_metric=False))
        callbacks: list[Callback] = []
        if choose_best:  # First, so that a kill cannot leave it behind the latest.
            callbacks.append(
                ModelCheckpoint(folder, "best", "score", mode="max", enable_version_counter=False)
            )
        callbacks.append(ModelCheckpoint(folder, "latest", enable_version_counter=False))
        has_bar = self.progress and sys.stderr.isatty()
        if self.progress:
            callbacks.append(_ProgressLines(folder))
        if has_bar:
            callbacks.append(TQDMProgressBar())
        latest = folder / "latest.ckpt"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            Trainer(
                accelerator="auto",
                devices=1,
                precision="bf16-mixed" if config.precision == "bf16-mixed" else "32-true",
                max_steps=config.steps,
                reload_dataloaders_every_n_epochs=1,
                logger=loggers,
                callbacks=callbacks,
                enable_progress_bar=has_bar,
                enable_model_summary=False,
            ).fit(module, ckpt_path=latest if latest.exists() else None, weights_only=True)
        chosen = folder / "best.ckpt" if choose_best else latest
        module.load_state_dict(torch.load(chosen, "cpu", weights_only=True)["state_dict"])


class _ProgressLines(Callback):
    """A line for each validation, which suits a log file as a bar does not."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A callback's own end of an epoch comes before the module has validated.
        self.on_train_end(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        logged = trainer.callback_metrics
        if values := [f"{name} {logged[name]:.3f}" for name in _WATCHED if name in logged]:
            step = f"step {trainer.global_step} of {trainer.max_steps}"
            tqdm.write(f"{self._folder}: {step}: {', '.join(values)}", sys.stderr)
