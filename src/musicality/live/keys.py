"""Single key presses from the terminal, each with the moment that it came."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def listening_for_keys(pressed: Callable[[str, float], None]) -> Iterator[None]:
    """Call `pressed` from another thread. Does nothing where there is no terminal."""
    with _keyboard() as read:

        def listen() -> None:
            while read and (key := read()):
                pressed(key, time.perf_counter())

        threading.Thread(target=listen, daemon=True).start()
        yield


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def _keyboard() -> Iterator[Callable[[], str] | None]:
        yield msvcrt.getwch if os.isatty(2) else None

else:
    import termios
    import tty

    @contextmanager
    def _keyboard() -> Iterator[Callable[[], str] | None]:
        """Standard input may carry the sound, so the terminal is opened by its name."""
        try:
            in_front = os.tcgetpgrp(2) == os.getpgrp()  # A background job must leave it alone.
        except OSError:
            in_front = False
        if not in_front:
            yield None
            return
        terminal = os.open("/dev/tty", os.O_RDONLY)
        settings = termios.tcgetattr(terminal)
        tty.setcbreak(terminal)
        try:
            yield lambda: os.read(terminal, 1).decode("latin-1")
        finally:
            with suppress(termios.error):  # The terminal may have been closed.
                termios.tcsetattr(terminal, termios.TCSAFLUSH, settings)
