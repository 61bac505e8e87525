"""The Lightning module."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader

from musicality.postprocess.settings import DecoderSettings
from musicality.training.clips import Batches
from musicality.training.config import Config
from musicality.training.examples import Example
from musicality.training.losses import head_losses
from musicality.training.network import Network
from musicality.training.optimizer import MuonAdamW, moving_average
from musicality.training.validation import validate


class Training(LightningModule):
    """An epoch is `validate_every` steps."""

    def __init__(
        self,
        network: Network,
        decoder: DecoderSettings,
        config: Config,
        training: Sequence[Example],
        validation: Sequence[Example],
    ) -> None:
        super().__init__()
        self.network = network
        self.average = moving_average(network, config.averaged_steps)
        self._decoder, self._config, self._validation = decoder, config, validation
        self._batches = Batches(training, config)

    def train_dataloader(self) -> DataLoader[dict[str, Tensor]]:
        first = self.global_step
        steps = range(first, min(first + self._config.validate_every, self._config.steps))
        return DataLoader(self._batches, None, sampler=steps, num_workers=self._config.loaders)

    def on_train_epoch_start(self) -> None:
        self.network.train()
        if self._config.freeze_statistics:
            for layer in self.network.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.eval()

    def training_step(self, batch: dict[str, Tensor], _: int) -> Tensor:
        frames, tempo = self.network(batch["log_mel"])
        losses = head_losses(self._config.head, frames, tempo, batch)
        for name, loss in losses.items():
            self.log(f"loss_{name}", loss, on_step=False, on_epoch=True, batch_size=1)
        return torch.stack(list(losses.values())).sum()

    def on_train_batch_end(self, *_: Any) -> None:
        self.average.update_parameters(self.network)

    @property
    def result(self) -> Network:
        """The weights to validate and to ship."""
        return cast(Network, self.average.module).eval()

    def on_train_epoch_end(self) -> None:
        scores = validate(self.result, self._validation, self._decoder, self._config.sigma_frames)
        for name, value in scores.items():
            self.log(name, value, prog_bar=name in ("beat_f", "position_acc"))

    def configure_optimizers(self) -> Any:
        config = self._config
        precision = torch.float32 if config.precision == "32" else torch.bfloat16
        optimizer = MuonAdamW(self.network, config.learning_rate, config.weight_decay, precision)
        warm_up = min(100, config.steps / 10)
        decay = max(1, config.steps * config.decay_share)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, (step + 1) / warm_up, (config.steps - step) / decay)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
