"""Each network's loss against its labels, and its divergence from a teacher."""

import torch
from torch import Tensor
from torch.nn import functional as F

from musicality.network.beat_network import CHANNELS

_WEIGHTS = {"tempo": 0.04, "position": 0.3, "bar": 0.3, "first_bar": 0.15}
# Every frame learns its nearest beat's label, but the decoder reads them at the beats.
_BETWEEN_BEATS = 0.2


def head_losses(
    head: str, frames: Tensor, tempo: Tensor, batch: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Terms to add up. Frames without a label count for nothing in the terms that need one."""
    emphasis = _BETWEEN_BEATS + batch["beat"]
    losses = {}
    for name, logits in _outputs(head, frames, tempo).items():
        target = batch[name]
        if name == "tempo":
            loss = F.cross_entropy(logits.flatten(0, 1), target.flatten(0, 1))
        elif name in ("beat", "one", "last"):
            weight = batch["beat_weight" if name == "beat" else "labelled"]
            loss = F.binary_cross_entropy_with_logits(logits[..., 0], target, weight)
        else:
            loss = (_cross_entropy(logits, target) * emphasis).mean()
        losses[name] = _WEIGHTS.get(name, 1) * loss
    return losses


def head_divergence(
    head: str, student: tuple[Tensor, Tensor], teacher: tuple[Tensor, Tensor]
) -> Tensor:
    """Over the outputs of `head`, weighed as in `head_losses`."""
    taught = _outputs(head, *teacher)
    emphasis = _BETWEEN_BEATS + taught["beat"][..., 0].sigmoid()
    terms = []
    for name, logits in _outputs(head, *student).items():
        weight = emphasis if name in ("position", "bar", "first_bar") else 1
        terms.append(_WEIGHTS.get(name, 1) * (weight * _divergence(logits, taught[name])).mean())
    return torch.stack(terms).sum()


def _outputs(head: str, frames: Tensor, tempo: Tensor) -> dict[str, Tensor]:
    frames = frames.float()
    of_head = {
        "beat": {},
        "one_last": {"one": frames[..., 1:2], "last": frames[..., 2:3]},
        "positions": {"position": frames[..., 1:]},
        "bars": {"first_bar": frames[..., 1:2], "bar": frames[..., 2:]},
    }
    return {"beat": frames[..., :1], "tempo": tempo.float(), **of_head[head]}


def beat_level_losses(logits: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """Terms to add up. A beat counts for nothing where its class is unknown."""
    pairs = zip(CHANNELS, _beat_level_outputs(logits), classes.unbind(-1), strict=True)
    return {name: _cross_entropy(part, wanted).mean() for name, part, wanted in pairs}


def beat_level_divergence(student: Tensor, teacher: Tensor, present: Tensor) -> Tensor:
    pairs = zip(_beat_level_outputs(student), _beat_level_outputs(teacher), strict=True)
    return torch.stack([(_divergence(*pair) * present).mean() for pair in pairs]).sum()


def _beat_level_outputs(logits: Tensor) -> tuple[Tensor, ...]:
    return logits.float().split(list(CHANNELS.values()), dim=-1)


def _log_probabilities(logits: Tensor) -> Tensor:
    """A single channel is a sigmoid, which is a softmax over 0 and itself."""
    return (F.pad(logits, (1, 0)) if logits.shape[-1] == 1 else logits).log_softmax(-1)


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    rows = _log_probabilities(logits).flatten(0, 1)
    return F.nll_loss(rows, classes.flatten(), ignore_index=-1, reduction="none").view_as(classes)


def _divergence(student: Tensor, teacher: Tensor) -> Tensor:
    """Kullback and Leibler's, at each step."""
    ours, theirs = _log_probabilities(student), _log_probabilities(teacher)
    return F.kl_div(ours, theirs, reduction="none", log_target=True).sum(-1)
