"""Text for a reader who may be slow: JSON lines, messages, and the line that shows the beat."""

import json
import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from musicality.live.follower import LiveBeat
from musicality.live.outputs import BeatOutput, DueBeat, Report, now_and_then

VERSION = 1
"""Of the JSON lines. Keys may be added without raising it."""

_BACKLOG_LINES = 256
_CLOSING_SECONDS = 2.0
_IDLE_BEATS = 2
_CLEAR_LINE = "\r" + " " * 72 + "\r"


class BackgroundWriter:
    """Writes to a file descriptor from its own thread, and drops the oldest text if that backs up.

    It bypasses `sys.stdout`, whose lock a blocked thread would still hold when Python exits.
    """

    def __init__(self, descriptor: int, on_closed: Callable[[], None] = lambda: None) -> None:
        self._descriptor, self._on_closed = descriptor, on_closed
        self._texts: queue.Queue[str] = queue.Queue(_BACKLOG_LINES)
        self._adding = threading.Lock()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def write(self, text: str) -> bool:
        """False if older text had to make room."""
        with self._adding:
            if full := self._texts.full():
                with suppress(queue.Empty):
                    self._texts.get_nowait()
            self._texts.put_nowait(text)
        return not full

    def close(self) -> None:
        self.write("")
        self._thread.join(_CLOSING_SECONDS)

    def _run(self) -> None:
        try:
            while data := self._texts.get().encode(errors="replace"):
                while data:
                    data = data[os.write(self._descriptor, data) :]
        except OSError:
            self._on_closed()


class JsonLines(BeatOutput):
    """One line as soon as a beat is announced, with `at`, the Unix time at which it is due."""

    def __init__(self, writer: BackgroundWriter, report: Report) -> None:
        super().__init__()
        self._writer, self._report = writer, now_and_then(report)

    def start(self) -> None:
        """The writer has its own thread."""

    def send(self, cue: DueBeat) -> None:
        values = asdict(cue.beat) | {"at": cue.due - time.perf_counter() + time.time()}
        line = json.dumps({"version": VERSION} | {k: round(v, 4) for k, v in values.items()})
        if not self._writer.write(line + "\n"):
            self._report("the reader of the JSON lines is too slow; dropping the oldest")

    def close(self) -> None:
        self._writer.close()


class Display(BeatOutput):
    """The beat, bar and tempo: one line, redrawn in a terminal; else a line for each beat."""

    def __init__(self, writer: BackgroundWriter, *, redraw: bool) -> None:
        super().__init__()
        self._writer, self._redraw = writer, redraw
        self._bar = 0

    def run(self) -> None:
        patience = None
        self._show("listening")
        while True:
            try:
                cue = self._cues.get(timeout=patience)
            except queue.Empty:
                self._show("listening")
                self._bar, patience = 0, None
                continue
            if not (cue and self.wait_until(cue.due)):
                break
            self.play(cue.beat)
            patience = _IDLE_BEATS * 60 / cue.beat.tempo
        if self._redraw:
            self._writer.write(_CLEAR_LINE)

    def play(self, beat: LiveBeat) -> None:
        self._bar += beat.position == 1
        places = (str(n) if n == beat.position else "." for n in range(1, beat.meter + 1))
        self._show(
            f"{' '.join(places):<8} bar {self._bar:<4} count {beat.count}  {beat.tempo:5.1f} BPM  "
            f"confidence {beat.confidence:.2f}"
        )

    def _show(self, line: str) -> None:
        self._writer.write(_CLEAR_LINE + line if self._redraw else line + "\n")


def write_warning(writer: BackgroundWriter, message: str, *, redraw: bool) -> None:
    writer.write(f"{_CLEAR_LINE * redraw}Warning: {message}\n")
