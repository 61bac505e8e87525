"""The network's fixed first stage: views of the spectrogram that hold for any sound and level.

Shapes are (batch, channels, bands, time). This is part of the exported graph.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from musicality.network.features import BANDS
from musicality.network.heads import POOLING

_QUIETEST_LEVEL = -24.0  # Log power, about -105 dB. Below it, sound is not turned up further.
_SPANS = (3, 8, 20)  # Steps of 80 ms: about half a beat, a beat or two, and a bar.
_REACH = max(_SPANS)
_BANDS_PER_REGION = 8
CHANGES = 3 * len(_SPANS) * BANDS // _BANDS_PER_REGION


def levelled(log_mel: Tensor) -> Tensor:
    """From 0 to 2, for the 56 dB under the loudest sound within 2.5 s."""
    x = log_mel.transpose(1, 2)[:, None]
    peaks = log_mel.reshape(log_mel.shape[0], 1, 1, -1, POOLING * BANDS).amax(4)
    peaks = F.max_pool2d(peaks, (1, 31), stride=1, padding=(0, 15)).clamp(min=_QUIETEST_LEVEL)
    return 0.3 * torch.log(1 + torch.exp(0.5 * (x - _smoothed(peaks, 15)) + 6.5))


def onsets(x: Tensor) -> Tensor:
    """Four channels: the spectrum, and three kinds of its quick change."""
    before = torch.cat([x[..., :1], x[..., :1], x], dim=3)
    rise = F.relu(x - before[..., 1:-1])
    # Against the neighbouring bands too, so that vibrato is not an onset.
    earlier = F.pad(before[..., :-2], (0, 0, 1, 1))
    onset = F.relu(x - earlier[:, :, :-2].maximum(earlier[:, :, 1:-1]).maximum(earlier[:, :, 2:]))
    contrast = x - _smoothed(F.avg_pool2d(x, (1, POOLING)), 9)
    views = [x - 0.8, 4 * rise, 4 * onset, 2 * contrast]
    if (
        torch.compiler.is_exporting()
    ):  # PyTorch is quickest with channels last; ONNX has them first.
        return torch.cat(views, dim=1)
    return torch.stack(views, dim=4)[:, 0].permute(0, 3, 1, 2)


def changes(x: Tensor) -> Tensor:
    """(batch, CHANGES, 1, time / 4): partials that begin and end, and the level's change.

    Chord changes mark bar lines, and are plain band by band but hard to see once bands are mixed.
    """
    x = F.avg_pool2d(x, (1, 4))
    partials = F.relu(x - F.avg_pool2d(x, (7, 1), 1, (3, 0), count_include_pad=False))
    partial_sums, level_sums = _running_sums(partials), _running_sums(_by_region(x))
    views = []
    for span in _SPANS:
        change = _after_less_before(partial_sums, span)
        views += [_by_region(F.relu(change)), _by_region(F.relu(-change))]
        views.append(_after_less_before(level_sums, span))
    return torch.cat(views, dim=2).transpose(1, 2).contiguous(memory_format=torch.channels_last)


def stretched(x: Tensor, factor: int) -> Tensor:
    return F.interpolate(x, scale_factor=(1.0, float(factor)))


def _smoothed(pooled: Tensor, steps: int) -> Tensor:
    mean = F.avg_pool2d(pooled, (1, steps), 1, (0, steps // 2), count_include_pad=False)
    return stretched(mean, POOLING)


def _by_region(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, (_BANDS_PER_REGION, 1))


def _running_sums(x: Tensor) -> Tensor:
    return F.pad(x, (_REACH + 1, _REACH, 0, 0), mode="replicate").cumsum(3)


def _after_less_before(sums: Tensor, span: int) -> Tensor:
    after, here, before = (sums[..., _REACH + by : by - _REACH - 1] for by in (span, 0, -span))
    return (after + before - 2 * here) / span
