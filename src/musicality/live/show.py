"""The loop that joins a source, the tracker and the outputs."""

import time
from collections.abc import Sequence

import numpy as np

from musicality.arrays import Floats
from musicality.live.clock import StreamClock
from musicality.live.outputs import LATE_SECONDS, BeatOutput, DueBeat
from musicality.live.recorder import Recorder
from musicality.live.reports import Report, now_and_then
from musicality.live.sources import SoundSource
from musicality.live.tracker import LiveTracker

_LONGEST_FILL_SECONDS = 20.0
"""By then the tracker has stopped, so more silence would only cost time."""


class Show:
    """`offset` is added to the moment at which each beat is sent."""

    def __init__(
        self,
        source: SoundSource,
        tracker: LiveTracker,
        outputs: Sequence[BeatOutput],
        report: Report,
        *,
        offset: float = 0.0,
        recorder: Recorder | None = None,
    ) -> None:
        self._source, self._tracker, self._outputs = source, tracker, outputs
        self._report, self._offset, self._recorder = now_and_then(report), offset, recorder
        self._clock = StreamClock(report)
        self._skipped = 0.0
        """Lost time that was not made up with silence."""
        self.tempo: float | None = None
        """Of the latest beat."""

    def run(self) -> None:
        """Until the source ends."""
        rate = self._source.sample_rate
        for samples, arrival in self._source:
            end = self._skipped + self._tracker.time + len(samples) / rate
            if lost := self._clock.observe(end, arrival):
                filled = min(lost, _LONGEST_FILL_SECONDS)
                self._skipped += lost - filled
                self._feed(np.zeros((round(filled * rate), samples.shape[1]), np.float32), True)
            self._feed(samples, self._clock.in_doubt)

    def stream_time(self, wall_time: float) -> float:
        """The tracker's time for a moment of `time.perf_counter`."""
        return self._clock.stream(wall_time) - self._skipped

    def _feed(self, samples: Floats, excused: bool) -> None:
        beats = self._tracker.feed(samples)
        for beat in beats:
            cue = DueBeat(beat, self._clock.wall(beat.time + self._skipped) + self._offset)
            self.tempo = beat.tempo
            if time.perf_counter() - cue.due > LATE_SECONDS and not excused:
                self._report(
                    "beats come too late to send: the computer is busy, or --lead is short"
                )
            for output in self._outputs:
                output.send(cue)
        if self._recorder:
            self._recorder.add(samples, beats)
