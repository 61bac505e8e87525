"""Running a network over a recording of any length, in overlapping chunks."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from musicality.arrays import Floats
from musicality.network.activations import Activations
from musicality.network.features import BANDS, FPS, REGISTER_HERTZ, register_levels
from musicality.network.heads import BAR_CLASSES, POOLING, TEMPO_BPMS, channel_count

CHUNK_FRAMES = 2048
BORDER_FRAMES = 160
"""Dropped where two chunks meet: the network sees too little on one side there."""

Forward = Callable[[Floats], tuple[Floats, Floats]]
"""Log-mel (T, bands) to frame logits (T, channels) and tempo logits (T / POOLING, classes)."""


def activate(
    log_mel: Iterable[Floats], forward: Forward, head: str, group_size: int
) -> Activations:
    """`log_mel` comes in blocks of any length, and no more than a chunk of it is held."""
    empty = {
        **_curves(np.zeros((0, channel_count(head, group_size)), np.float32), head),
        "tempo": np.zeros((0, len(TEMPO_BPMS) + 1), np.float32),
        "spectrum": np.zeros((0, BANDS), np.float16),
        "registers": np.zeros((0, len(REGISTER_HERTZ)), np.float16),
    }
    # A bytearray grows in place. Joining a list of blocks would hold hours of them twice.
    stored = {name: bytearray() for name in empty}
    for chunk, start, stop in _chunks(log_mel):
        padded = np.pad(chunk, ((0, -len(chunk) % POOLING), (0, 0)), "edge")
        frame_logits, tempo_logits = forward(padded)
        steps = slice(start // POOLING, -(-stop // POOLING))
        rows = {
            **_curves(frame_logits[start:stop], head),
            "tempo": softmax(tempo_logits[steps]),
            "spectrum": padded.reshape(-1, POOLING, BANDS)[steps].max(axis=1),
            "registers": register_levels(chunk[start:stop]),
        }
        for name, block in rows.items():
            stored[name] += block.astype(empty[name].dtype, copy=False).tobytes()
    arrays = {
        name: np.frombuffer(stored[name], like.dtype).reshape(-1, *like.shape[1:])
        for name, like in empty.items()
    }
    return Activations(FPS, group_size=group_size, **arrays)


def _chunks(blocks: Iterable[Floats]) -> Iterator[tuple[Floats, int, int]]:
    """Each chunk, with the range of its frames to keep."""
    pending: list[Floats] = []
    held = start = 0
    for block in blocks:
        pending.append(block)
        held += len(block)
        # The margin leaves the last chunk long enough to judge tempo and bars from.
        while held >= CHUNK_FRAMES + 2 * BORDER_FRAMES:
            frames = np.concatenate(pending, dtype=np.float32)
            yield frames[:CHUNK_FRAMES], start, CHUNK_FRAMES - BORDER_FRAMES
            pending = [frames[CHUNK_FRAMES - 2 * BORDER_FRAMES :]]
            held, start = len(pending[0]), BORDER_FRAMES
    if held:
        yield np.concatenate(pending, dtype=np.float32), start, held


def _curves(logits: Floats, head: str) -> dict[str, Floats]:
    beat = _sigmoid(logits[:, 0])
    if head == "one_last":
        return {"beat": beat, "downbeat": _sigmoid(logits[:, 1]), "last": _sigmoid(logits[:, 2])}
    if head == "positions":
        positions = softmax(logits[:, 1:])
        return {"beat": beat, "downbeat": beat * positions[:, 0], "positions": positions}
    if head == "bars":
        bar = softmax(logits[:, 2:])
        downbeat = beat * bar[:, [position == 1 for _, position in BAR_CLASSES]].sum(axis=1)
        return {"beat": beat, "downbeat": downbeat, "bar": bar, "first_bar": _sigmoid(logits[:, 1])}
    return {"beat": beat}


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
