"""What beats must be like to become a grid or a tempo map."""

from pathlib import Path

import numpy as np

from musicality.errors import warn
from musicality.formats.faults import UnwritableError
from musicality.formats.times import require_nonnegative
from musicality.rhythm import Rhythm

MAX_HOURS = 24
SHORTEST_BEAT = 0.06


def require_pulse(rhythm: Rhythm, holder: str) -> None:
    beats = rhythm.beats
    if len(beats) < 2:
        raise UnwritableError(f"{holder} needs two beats or more, and there are {len(beats)}")
    require_nonnegative(rhythm, holder)
    if beats[-1] > MAX_HOURS * 3600:
        raise UnwritableError(f"{holder} is limited to {MAX_HOURS} hours")
    if len(close := np.flatnonzero(np.diff(beats) < SHORTEST_BEAT)):
        raise UnwritableError(
            f"{holder} cannot hold a tempo over {60 / SHORTEST_BEAT:g} BPM; "
            f"is the beat at {beats[close[0]]:.3f} s doubled?"
        )


def warn_unless_in_four(rhythm: Rhythm, audio: Path, program: str) -> None:
    if not rhythm.positions.any():
        warn(f"{audio}: no bar positions, so the grid counts 4/4 from the first beat")
    elif rhythm.meter not in (None, 2, 4):
        warn(f"{audio}: has bars of {rhythm.meter} beats, and {program} draws bars of 4")
