"""The loop that joins a source, the tracker and the outputs, on the computer's clock."""

import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from musicality.arrays import Floats
from musicality.live.outputs import LATE_SECONDS, BeatOutput, DueBeat, Report, now_and_then
from musicality.live.recorder import Recorder
from musicality.live.sources import PipedSamples, SoundSource
from musicality.live.tracker import LiveTracker

_MEMORY_SECONDS = 3.0
_LOSS_SECONDS = 0.03
_PATIENCE_SECONDS = 0.5
_SETTLING_SECONDS = 5.0
_DRIFT_SECONDS = 0.02
_AHEAD_SECONDS = 3.0
_LONGEST_FILL_SECONDS = 20.0  # By then the tracker has stopped, so more would only cost time.


class StreamClock:
    """A block can arrive late but never early, so the promptest recent one sets the clock.

    That follows a sound card that runs fast or slow. When no block is prompt for half a second,
    samples were lost.
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self.start = 0.0
        """When the stream began, by `time.perf_counter`."""
        self.late: list[tuple[float, float]] = []
        """Blocks since the last prompt one: when each came, and when the stream began by it."""
        self._prompt: deque[tuple[float, float]] = deque()
        self._datum: tuple[float, float] | None = None
        self._told_of_pace = False

    def observe(self, stream_time: float, arrival: float) -> float:
        """A block that ends at `stream_time` has arrived. Returns the seconds of sound lost.

        The caller must add that much to the stream's time.
        """
        start = arrival - stream_time
        if self._prompt and start > self.start + _LOSS_SECONDS:
            self.late.append((arrival, start))
            if arrival - self.late[0][0] < _PATIENCE_SECONDS:
                return 0.0
            late, self.late = self.late, []
            return min(each for _, each in late) - self.start
        self.late = []
        while self._prompt and self._prompt[-1][1] >= start:  # So the first is the promptest.
            self._prompt.pop()
        self._prompt.append((arrival, start))
        while self._prompt[0][0] < arrival - _MEMORY_SECONDS:
            self._prompt.popleft()
        self.start = self._prompt[0][1]
        if stream_time < _SETTLING_SECONDS or not self._datum:
            self._datum = arrival, self.start
        elif not self._told_of_pace:
            self._check_pace(self._datum[1] - self.start, arrival - self._datum[0])
        return 0.0

    def _check_pace(self, gain: float, seconds: float) -> None:
        """The sound has gained so much on the computer's clock, in so many seconds."""
        if gain > _AHEAD_SECONDS:
            self._told_of_pace = True
            self._report("the sound arrives faster than it would play, so beats are not on time")
        elif abs(gain) > _DRIFT_SECONDS and seconds > _SETTLING_SECONDS:
            self._told_of_pace = True
            pace = f"{abs(gain) / seconds * 1e6:.0f} ppm {'fast' if gain > 0 else 'slow'}"
            self._report(f"the source's clock runs about {pace}; following it")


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
        self._clock, self._report_loss = StreamClock(report), report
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
                # A pipe loses nothing: its sound is only held up, or comes in large blocks.
                is_pipe = isinstance(self._source, PipedSamples)
                filled = 0 if is_pipe else min(lost, _LONGEST_FILL_SECONDS)
                self._skipped += lost - filled
                if filled:
                    self._report_loss(f"lost {lost:.2f} s of sound; counted it as silence")
                    silence = np.zeros((round(filled * rate), samples.shape[1]), np.float32)
                    self._feed(silence, excused=True)
            self._feed(samples, excused=bool(self._clock.late))

    def stream_time(self, wall_time: float) -> float:
        """The tracker's time for a moment of `time.perf_counter`."""
        return wall_time - self._clock.start - self._skipped

    def _feed(self, samples: Floats, *, excused: bool) -> None:
        """Late beats are `excused` where the sound itself came late."""
        beats = self._tracker.feed(samples)
        for beat in beats:
            cue = DueBeat(beat, self._clock.start + self._skipped + beat.time + self._offset)
            self.tempo = beat.tempo
            if time.perf_counter() - cue.due > LATE_SECONDS and not excused:
                self._report(
                    "beats come too late to send: the computer is busy, or --lead is short"
                )
            for output in self._outputs:
                output.send(cue)
        if self._recorder:
            self._recorder.add(samples, beats)
