"""The Lightning module that trains either network, and what is particular to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from musicality.postprocess.settings import DecoderSettings
from musicality.training.beat_level_network import BeatLevelNetwork
from musicality.training.config import Config
from musicality.training.examples import Example
from musicality.training.frame_network import AnyNetwork
from musicality.training.losses import (
    beat_level_divergence,
    beat_level_losses,
    head_divergence,
    head_losses,
)
from musicality.training.optimizer import MuonAdamW
from musicality.training.validation import validate

Batch = dict[str, Tensor]
_Network = TypeVar("_Network", bound=nn.Module)


@dataclass(frozen=True)
class Material:
    """Batches by their step."""

    training: Dataset[Batch]
    validation: Dataset[Batch] | None
    rehearsal: Dataset[Batch] | None
    """Music on which the network has only to agree with its teachers."""


class Training(LightningModule, Generic[_Network]):
    """An epoch is `validate_every` steps."""

    validation_batches: int

    def __init__(
        self, network: _Network, teachers: Sequence[_Network], material: Material, config: Config
    ) -> None:
        super().__init__()
        self.network, self.config = network, config
        self.average = moving_average(network, config.averaged_steps)
        self._teachers, self._material = list(teachers), material  # A list is not checkpointed.

    def outputs(self, network: _Network, batch: Batch) -> Any:
        raise NotImplementedError

    def losses(self, outputs: Any, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError

    def divergence(self, outputs: Any, teacher: _Network, batch: Batch) -> Tensor:
        raise NotImplementedError

    def scores(self, validation_loss: float) -> dict[str, float]:
        """What each validation logs. The highest "score" marks the best checkpoint."""
        return {"score": -validation_loss}

    @property
    def result(self) -> _Network:
        """The weights to validate and to ship."""
        return cast(_Network, self.average.module).eval()

    def train_dataloader(self) -> dict[str, DataLoader[Batch]]:
        first, every = self.global_step, self.config.validate_every
        steps = range(first, min((first // every + 1) * every, self.config.steps))
        sources = {"training": self._material.training, "rehearsal": self._material.rehearsal}
        return {
            name: DataLoader(batches, None, sampler=steps, num_workers=self.config.loaders)
            for name, batches in sources.items()
            if batches
        }

    def on_fit_start(self) -> None:
        for teacher in self._teachers:
            teacher.to(self.device).requires_grad_(False)

    def on_train_start(self) -> None:
        self.network.train()
        if self.config.freeze_statistics and not self.config.network:
            for layer in self.network.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.eval()

    def training_step(self, batches: dict[str, Batch], _: int) -> Tensor:
        batch, share = batches["training"], self.config.teacher_share * bool(self._teachers)
        outputs = self.outputs(self.network, batch)
        losses = self.losses(outputs, batch)
        total = (1 - share) * _sum(losses)
        if share:
            losses["teacher"] = self._from_teachers(outputs, batch)
            total = total + share * losses["teacher"]
        if rehearsed := batches.get("rehearsal"):
            outputs = self.outputs(self.network, rehearsed)
            losses["rehearsal"] = self._from_teachers(outputs, rehearsed)
            total = total + self.config.rehearsal_weight * losses["rehearsal"]
        logged = {f"loss_{name}": loss for name, loss in losses.items()}
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        logged |= {"training_loss": total, "learning_rate": torch.tensor(rate)}
        self.log_dict(logged, on_step=False, on_epoch=True, batch_size=1)
        return total

    def _from_teachers(self, outputs: Any, batch: Batch) -> Tensor:
        """The mean divergence, whose gradient is that towards the teachers' mean probabilities."""
        return torch.stack([self.divergence(outputs, t, batch) for t in self._teachers]).mean()

    def on_train_batch_end(self, *_: Any) -> None:
        self.average.update_parameters(self.network)

    @property
    def is_at_validation(self) -> bool:
        """On resuming, Lightning ends an epoch after one step, which an unbroken run does not."""
        step = self.global_step
        return step % self.config.validate_every == 0 or step >= self.config.steps

    @torch.no_grad()
    def on_train_epoch_end(self) -> None:
        if not self.is_at_validation or not (held_out := self._material.validation):
            self.log("score", -torch.inf)
            return
        batches = (
            {name: value.to(self.device) for name, value in held_out[number].items()}
            for number in range(self.validation_batches)
        )
        losses = [_sum(self.losses(self.outputs(self.result, batch), batch)) for batch in batches]
        loss = float(torch.stack(losses).mean())
        self.log_dict({"validation_loss": loss, **self.scores(loss)})

    def configure_optimizers(self) -> Any:
        config = self.config
        precision = torch.float32 if config.precision == "32" else torch.bfloat16
        optimizer = MuonAdamW(self.network, config.learning_rate, config.weight_decay, precision)
        warm_up = min(100, config.steps / 10)
        decay = max(1, config.steps * config.decay_share)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, (step + 1) / warm_up, (config.steps - step) / decay)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class FrameTraining(Training[AnyNetwork]):
    validation_batches = 2

    def __init__(
        self,
        network: AnyNetwork,
        teachers: Sequence[AnyNetwork],
        material: Material,
        config: Config,
        songs: Sequence[Example],
        decoder: DecoderSettings,
    ) -> None:
        """`songs` are decoded at each validation."""
        super().__init__(network, teachers, material, config)
        self._songs, self._decoder = songs, decoder
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def outputs(self, network: AnyNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
        return network(batch["log_mel"])

    def losses(self, outputs: tuple[Tensor, Tensor], batch: Batch) -> dict[str, Tensor]:
        return head_losses(self.config.head, *outputs, batch)

    def divergence(self, outputs: Any, teacher: AnyNetwork, batch: Batch) -> Tensor:
        """A teacher with another head has only the beat and the tempo to teach."""
        ours, theirs = self.network.architecture, teacher.architecture
        is_alike = (ours.head, ours.group_size) == (theirs.head, theirs.group_size)
        taught = self.outputs(teacher, batch)
        return head_divergence(ours.head if is_alike else "beat", outputs, taught)

    def scores(self, validation_loss: float) -> dict[str, float]:
        return validate(self.result, self._songs, self._decoder, self.config.sigma_frames)


class BeatLevelTraining(Training[BeatLevelNetwork]):
    validation_batches = 12

    def outputs(self, network: BeatLevelNetwork, batch: Batch) -> Tensor:
        return network(batch["features"], batch["present"])

    def losses(self, outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        return beat_level_losses(outputs, batch["classes"])

    def divergence(self, outputs: Tensor, teacher: BeatLevelNetwork, batch: Batch) -> Tensor:
        return beat_level_divergence(outputs, self.outputs(teacher, batch), batch["present"])


def _sum(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(losses.values())).sum()


def moving_average(network: nn.Module, steps: int) -> AveragedModel:
    """A copy of the network that follows the mean of about its last `steps` weights."""
    update = get_ema_multi_avg_fn(1 - 1 / max(1, steps))
    return AveragedModel(network, multi_avg_fn=update, use_buffers=True)
