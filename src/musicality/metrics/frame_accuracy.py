"""Training monitors over (B, T) curves. Calling them needs PyTorch; importing them does not."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from musicality.errors import require_extra
from musicality.metrics.frames import frame_counts, peak_f

if TYPE_CHECKING:
    from torch import Tensor


def frame_accuracy(
    probs: "Tensor | ArrayLike",
    target: "Tensor | ArrayLike",
    mask: "Tensor | ArrayLike | None" = None,
    threshold: float = 0.5,
    balanced: bool = False,
) -> "Tensor":
    """Agreement of the curves, both cut at `> threshold`, pooled over frames where `mask > 0`.

    `balanced` gives the mean of the true-positive and true-negative rates, so that a model that
    never fires gets 0.5. It punishes wide peaks and, balanced, never sees precision.
    """
    counts = frame_counts(_to_numpy(probs), _to_numpy(target), _to_numpy(mask), threshold)
    return _to_tensor(counts.balanced_accuracy if balanced else counts.accuracy, beside=probs)


def peak_f_measure(
    probs: "Tensor | ArrayLike",
    target: "Tensor | ArrayLike",
    threshold: float = 0.5,
    min_distance: int = 4,
    tolerance_frames: float = 3.0,
) -> "Tensor":
    """The untrimmed beat F-measure between the curves' peaks, in frames, averaged over clips.

    A clip whose target has no peak is skipped; 0.0 if all are. A wide but centred peak is free.
    """
    score = peak_f(_to_numpy(probs), _to_numpy(target), threshold, min_distance, tolerance_frames)
    return _to_tensor(score, beside=probs)


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        require_extra("train", "torch")
        raise
    return torch


def _to_numpy(values: Any) -> Any:
    torch = _torch()
    if not isinstance(values, torch.Tensor):
        return values
    on_cpu = values.detach().cpu()
    return (on_cpu.float() if on_cpu.dtype == torch.bfloat16 else on_cpu).numpy()


def _to_tensor(score: float, beside: Any) -> "Tensor":
    torch = _torch()
    device = beside.device if isinstance(beside, torch.Tensor) else "cpu"
    return torch.tensor(score, dtype=torch.float32, device=device)
