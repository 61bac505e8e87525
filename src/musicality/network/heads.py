"""What a network's output channels mean. Training and inference both read it from here."""

import numpy as np

HEADS = ("beat", "one_last", "positions", "bars")
"""Each gives the beat in channel 0. After it:

one_last    "this is the first" and "this is the last" of a group, each a sigmoid
positions   a softmax over the positions of a group, given that there is a beat
bars        "this downbeat is a dancer's 1", then a softmax over `BAR_CLASSES`, given a beat
"""

BAR_CLASSES = tuple((meter, position) for meter in range(2, 8) for position in range(1, meter + 1))
"""(beats in the bar, position in it)."""

POOLING = 8
"""Frames in one step of the tempo output. A network's input is a whole number of these."""

TEMPO_BPMS = np.geomspace(36, 340, 48)
"""The classes of the tempo output. One more, the last, means that there is no beat."""


def channel_count(head: str, group_size: int) -> int:
    return {"beat": 1, "one_last": 3, "positions": 1 + group_size, "bars": 2 + len(BAR_CLASSES)}[
        head
    ]
