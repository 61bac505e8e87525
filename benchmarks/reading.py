"""The CPU time to read a clean `.beats` file of 400 beats, and the same rows under a header."""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

from musicality import read_beats

ROWS = "".join(f"{0.3 + beat / 2:.6f}\t{beat % 4 + 1}\n" for beat in range(400))
CALLS = 200

with tempfile.TemporaryDirectory() as folder:
    for name, text in {"clean": ROWS, "with a header": f"time\tposition\n{ROWS}"}.items():
        path = Path(folder, "song.beats")
        path.write_text(text)
        best = min(
            timeit.repeat(
                partial(read_beats, path), timer=time.process_time, number=CALLS, repeat=9
            )
        )
        print(f"{name}: {1000 * best / CALLS:.2f} ms")
