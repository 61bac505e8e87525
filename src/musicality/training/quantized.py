"""A network as a model file runs it: with its large products in 8-bit integers.

Inputs are scaled by their own range as they come, so no calibration data is needed. The copies
made here only export; PyTorch cannot run them.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval
from torch.onnx.ops import symbolic, symbolic_multi_out

from musicality.training.network import Dilated, from_rows, to_rows

OPSET = 18
# Without VNNI, an x86 adds two products in 16 bits, which weights up to 127 would overflow.
_LARGEST_WEIGHT = 63


def quantized(network: nn.Module) -> nn.Module:
    """A copy with each linear layer, and each run of dilated blocks, in integers."""
    return _replaced(deepcopy(network).cpu().eval())


def _replaced(module: nn.Module) -> nn.Module:
    if isinstance(module, nn.Linear):
        return _Product(module.weight, module.bias)
    if isinstance(module, nn.Sequential) and all(isinstance(part, Dilated) for part in module):
        return _OverRows(*(_DilatedRows(block) for block in module.children()))  # type: ignore[arg-type]
    for name, child in module.named_children():
        setattr(module, name, _replaced(child))
    return module


class _Product(nn.Module):
    """ONNX Runtime fuses these steps into one."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        step = weight.detach().abs().amax(dim=1) / _LARGEST_WEIGHT + 1e-12
        self.integers = nn.Buffer((weight.detach().T / step).round().to(torch.int8).contiguous())
        self.step, self.bias = nn.Buffer(step), bias

    def forward(self, x: Tensor) -> Tensor:
        return self.of_bytes(*_as_bytes(x))

    def of_bytes(self, x: Tensor, step: Tensor, zero: Tensor) -> Tensor:
        shape = (*x.shape[:-1], len(self.step))
        sums = symbolic(
            "MatMulInteger", (x, self.integers, zero), dtype=torch.int32, shape=shape, version=OPSET
        )
        product = sums.float() * (step * self.step)
        return product if self.bias is None else product + self.bias


class _DilatedRows(nn.Module):
    """The convolution is a product with three shifted copies, laid side by side."""

    def __init__(self, block: Dilated) -> None:
        super().__init__()
        spread = fuse_conv_bn_eval(*block.spread[:2])  # type: ignore[misc]
        self.reach = spread.dilation[1]
        self.spread = _Product(spread.weight.permute(0, 2, 3, 1).flatten(1), spread.bias)
        self.mix = _Product(block.mix.weight.flatten(1), None)

    def forward(self, x: Tensor) -> Tensor:
        reach = self.reach
        padded, step, zero = _as_bytes(F.pad(x, (0, 0, reach, reach)))
        shifted = [padded[:, : -2 * reach], padded[:, reach:-reach], padded[:, 2 * reach :]]
        return x + self.mix(F.relu(self.spread.of_bytes(torch.cat(shifted, dim=2), step, zero)))


class _OverRows(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return from_rows(super().forward(to_rows(x)))


def _as_bytes(x: Tensor) -> tuple[Tensor, ...]:
    """The bytes, the size of one step, and the byte that stands for zero."""
    dtypes, shapes = (torch.uint8, torch.float32, torch.uint8), (x.shape, (), ())
    return tuple(
        symbolic_multi_out(
            "DynamicQuantizeLinear", (x,), dtypes=dtypes, shapes=shapes, version=OPSET
        )
    )
