"""What every output shares: a thread of its own, so that it holds up nothing else."""

import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from musicality.errors import InvalidValueError
from musicality.live.follower import LiveBeat

LATE_SECONDS = 0.05
"""A beat that comes later than this is of no use."""

_BACKLOG = 64
_CLOSING_SECONDS = 1.0


@dataclass(frozen=True)
class DueBeat:
    beat: LiveBeat
    due: float
    """When to act on it, by `time.perf_counter`."""


class BeatOutput:
    """By default, `play` is called for each beat when it is due."""

    def __init__(self) -> None:
        self._cues: queue.Queue[DueBeat | None] = queue.Queue(_BACKLOG)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self.run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def send(self, cue: DueBeat) -> None:
        """Never waits. Only sound that comes faster than it plays can fill the queue."""
        with suppress(queue.Full):
            self._cues.put_nowait(cue)

    def close(self) -> None:
        """Play the beats that are about to fall due, and stop."""
        with suppress(queue.Full):
            self._cues.put_nowait(None)
        self._thread.join(_CLOSING_SECONDS)
        self._closing.set()
        self._thread.join(_CLOSING_SECONDS)

    def run(self) -> None:
        while (cue := self._cues.get()) and self.wait_until(cue.due):
            if time.perf_counter() - cue.due < LATE_SECONDS:
                self.play(cue.beat)

    def play(self, beat: LiveBeat) -> None:
        raise NotImplementedError

    def wait_until(self, due: float) -> bool:
        """False if the output was closed meanwhile. An event's timeout is coarse on Windows."""
        if self._closing.wait(max(0, due - time.perf_counter() - 0.02)):
            return False
        time.sleep(max(0, due - time.perf_counter()))
        return True


def split_address(address: str) -> tuple[str, int]:
    """HOST:PORT, [IPV6]:PORT, or a port on this computer."""
    try:
        parts = urlsplit(f"//127.0.0.1:{address}" if address.isdecimal() else f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InvalidValueError(f"{address!r} is not HOST:PORT with a port from 1 to 65535")
