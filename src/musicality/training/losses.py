"""The loss of each head."""

from torch import Tensor
from torch.nn import functional as F


def head_losses(
    head: str, frames: Tensor, tempo: Tensor, batch: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Terms to add up. Frames without a label count for nothing in the terms that need one."""
    frames, tempo = frames.float(), tempo.float()
    losses = {
        "beat": _binary(frames[..., 0], batch["beat"], batch["beat_weight"]),
        "tempo": 0.04 * F.cross_entropy(tempo.flatten(0, 1), batch["tempo"].flatten(0, 1)),
    }
    # Every frame learns its nearest beat's label, but the decoder reads them at the beats.
    emphasis = 0.2 + batch["beat"]
    if head == "one_last":
        for channel, name in ((1, "one"), (2, "last")):
            losses[name] = _binary(frames[..., channel], batch[name], batch["labelled"])
    elif head == "positions":
        losses["position"] = 0.3 * _softmax(frames[..., 1:], batch["position"], emphasis)
    elif head == "bars":
        known = batch["first_bar"] >= 0
        losses["first_bar"] = 0.15 * _binary(
            frames[..., 1], batch["first_bar"] > 0, emphasis * known
        )
        losses["bar"] = 0.3 * _softmax(frames[..., 2:], batch["bar"], emphasis)
    return losses


def _binary(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, target.float(), weight)


def _softmax(logits: Tensor, classes: Tensor, weight: Tensor) -> Tensor:
    each = F.cross_entropy(
        logits.flatten(0, 1), classes.flatten(), ignore_index=-1, reduction="none"
    )
    return (each * weight.flatten()).mean()
