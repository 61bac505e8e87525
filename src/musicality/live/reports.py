"""How the parts of a running show tell the user of faults."""

import math
import time
from collections.abc import Callable

Report = Callable[[str], None]
"""Shows one line, without waiting."""

_REMINDER_SECONDS = 30.0


def now_and_then(report: Report) -> Report:
    """For a fault that may come back with every beat."""
    last = -math.inf

    def remind(message: str) -> None:
        nonlocal last
        if time.monotonic() - last > _REMINDER_SECONDS:
            last = time.monotonic()
            report(message)

    return remind
