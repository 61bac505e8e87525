"""MIDI clock: 24 ticks on every beat, with Start on a 1."""

import queue
import time
from collections.abc import Callable
from contextlib import suppress

from musicality.errors import MusicalityError
from musicality.live.follower import LiveBeat
from musicality.live.midi_ports import Port
from musicality.live.outputs import LATE_SECONDS, BeatOutput, DueBeat
from musicality.live.reports import Report

TICKS = 24
TICK, START, STOP = 0xF8, 0xFA, 0xFC

_STOP_AFTER_BEATS = 0.6  # Past the time of a beat that has not been announced.


class MidiClock(BeatOutput):
    """A receiver counts ticks, so none is ever dropped: they are stretched to meet each beat."""

    def __init__(self, open_port: Callable[[], Port], report: Report) -> None:
        super().__init__()
        self._open_port, self._report = open_port, report
        self._port: Port | None = open_port()
        self._playing = False
        self._expected = 0
        """The position that the receiver takes the next beat to have."""

    def run(self) -> None:
        cue = self._cues.get()
        while cue and self.wait_until(cue.due):
            # After a stall, a burst of stale ticks would be worse than a fresh start.
            if not self._playing and time.perf_counter() - cue.due > LATE_SECONDS:
                cue = self._cues.get()
                continue
            self._begin(cue.beat)
            try:
                cue = self._tick_on(cue)
            except queue.Empty:
                self._stop()
                cue = self._cues.get()
        self._stop()
        if self._port:
            self._port.close()

    def _begin(self, beat: LiveBeat) -> None:
        """The beat's first tick. A receiver whose bars are not ours starts again on our 1."""
        if beat.position == 1 and self._expected != 1:
            self._stop()
        if not self._playing and beat.position <= 1:
            self._write(START)
            self._playing, self._expected = True, beat.position
        self._write(TICK)
        self._expected = self._expected % beat.meter + 1 if beat.meter else 0
        if self._port is None:
            with suppress(MusicalityError):
                self._port, self._playing = self._open_port(), False
                self._report("the MIDI port is back")

    def _tick_on(self, cue: DueBeat) -> DueBeat | None:
        """Send the beat's other ticks, and return the next cue. Raises `Empty` if none comes."""
        period = 60 / cue.beat.tempo
        last, end = cue.due, cue.due + period
        coming: list[DueBeat | None] = []
        for left in range(TICKS, 1, -1):
            if not coming and not self._cues.empty():
                coming.append(self._cues.get())
                end = coming[0].due if coming[0] else end
            last += (end - last) / left
            if not self.wait_until(last):
                return None
            self._write(TICK)
        if coming:
            return coming[0]
        return self._cues.get(
            timeout=max(0, end - time.perf_counter()) + _STOP_AFTER_BEATS * period
        )

    def _stop(self) -> None:
        if self._playing:
            self._write(STOP)
        self._playing = False

    def _write(self, status: int) -> None:
        if self._port is None:
            return
        try:
            self._port.write(status)
        except MusicalityError as error:
            self._report(f"{error}; waiting for it to come back")
            self._port.close()
            self._port = None
