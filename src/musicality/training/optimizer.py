"""Muon for the weight matrices, and AdamW for the rest.

PyTorch's own Muon takes only 2-D parameters, and ours are mostly convolution kernels.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_SMALLEST_MATRIX = 32


class MuonAdamW(torch.optim.AdamW):
    def __init__(
        self, network: nn.Module, learning_rate: float, weight_decay: float, precision: torch.dtype
    ) -> None:
        self._precision = precision
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in network.named_parameters():
            is_output = name.startswith(("frames.", "tempo."))
            is_matrix = weight.ndim > 1 and len(weight) >= _SMALLEST_MATRIX and not is_output
            (matrices if is_matrix else others).append(weight)
        groups: list[dict[str, Any]] = [
            {"params": others},
            {"params": matrices, "weight_decay": weight_decay},
        ]
        super().__init__(groups, learning_rate, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        self._step_matrices(self.param_groups[1])
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is None:  # A user's network may freeze a weight, or not use it.
                continue
            velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
            self.state[weight].setdefault("step", torch.zeros(()))  # AdamW expects it on loading.
            velocity.lerp_(weight.grad, 1 - _MOMENTUM)
            by_shape[weight.shape].append(
                (weight, weight.grad.lerp(velocity, _MOMENTUM).flatten(1))
            )
            weight.grad = None  # So that AdamW passes it over.
        for shape, pairs in by_shape.items():
            updates = _orthogonalised(
                torch.stack([direction for _, direction in pairs]).to(self._precision)
            )
            size = 0.2 * max(updates.shape[1:]) ** 0.5  # The RMS of a typical AdamW update.
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(shape).float() * (group["lr"] * size))


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near 1 (Jordan et al.'s constants)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
