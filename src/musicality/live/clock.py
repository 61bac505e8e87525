"""Tying the stream's own time, counted in samples, to the computer's clock."""

from collections import deque

from musicality.live.reports import Report

_MEMORY_SECONDS = 3.0
_LOSS_SECONDS = 0.03
_PATIENCE_SECONDS = 0.5
_SETTLING_SECONDS = 5.0
_DRIFT_SECONDS = 0.02
_AHEAD_SECONDS = 3.0


class StreamClock:
    """A block can arrive late but never early, so the promptest recent one sets the clock.

    That follows a sound card that runs fast or slow. When no block is prompt for half a second,
    samples were lost.
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self._promptest: deque[tuple[float, float]] = deque()
        """(arrival, when the stream began by that block), with both in rising order."""
        self._start = 0.0
        self._late: list[tuple[float, float]] = []
        self._datum: tuple[float, float] | None = None
        self._first_arrival = self._first_start = 0.0
        self._told_of_pace = False

    @property
    def in_doubt(self) -> bool:
        """Whether the latest block was late, so that samples may be missing."""
        return bool(self._late)

    def wall(self, stream_time: float) -> float:
        """When a moment of the stream sounds, by `time.perf_counter`."""
        return stream_time + self._start

    def stream(self, wall_time: float) -> float:
        return wall_time - self._start

    def observe(self, stream_time: float, arrival: float) -> float:
        """A block that ends at `stream_time` has arrived. Returns the seconds of sound lost.

        The caller must add that much to the stream.
        """
        start = arrival - stream_time
        if not self._promptest:
            self._first_arrival, self._first_start = arrival, start
        elif start > self._start + _LOSS_SECONDS:
            return self._observe_late(arrival, start)
        self._late.clear()
        while self._promptest and self._promptest[-1][1] >= start:
            self._promptest.pop()
        self._promptest.append((arrival, start))
        while self._promptest[0][0] < arrival - _MEMORY_SECONDS:
            self._promptest.popleft()
        self._start = self._promptest[0][1]
        self._check_pace(arrival)
        return 0.0

    def _observe_late(self, arrival: float, start: float) -> float:
        self._late.append((arrival, start))
        if arrival - self._late[0][0] < _PATIENCE_SECONDS:
            return 0.0
        lost = min(each for _, each in self._late) - self._start
        self._late.clear()
        self._report(f"lost {lost:.2f} s of sound; counted it as silence")
        return lost

    def _check_pace(self, now: float) -> None:
        start = self._start
        if self._told_of_pace:
            return
        if self._first_start - start > _AHEAD_SECONDS + 0.01 * (now - self._first_arrival):
            self._told_of_pace = True
            self._report("the sound arrives faster than it would play, so beats are not on time")
        elif self._datum is None:
            if now - self._first_arrival > _SETTLING_SECONDS:
                self._datum = now, start
        elif abs(drift := self._datum[1] - start) > _DRIFT_SECONDS:
            self._told_of_pace = True
            share = abs(drift) / max(now - self._datum[0], _MEMORY_SECONDS)
            pace = "fast" if drift > 0 else "slow"
            self._report(
                f"the source's clock runs about {share * 1e6:.0f} ppm {pace}; following it"
            )
