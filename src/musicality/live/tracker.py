"""`LiveTracker`: blocks of samples in, beats out before they sound."""

import threading
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Floats
from musicality.audio import as_floats
from musicality.errors import InvalidValueError
from musicality.files import StrPath
from musicality.live.follower import Follower, LiveBeat
from musicality.live.history import STEP_SECONDS
from musicality.model_file import Model
from musicality.postprocess.constraints import Limits
from musicality.samples import why_unusable

LEAD_SECONDS = 0.1
MAX_LEAD_SECONDS = 2.0
MAX_CHANNELS = 64

_REACH_SECONDS = 60  # Further off, a time is from another clock.


class LiveTracker:
    """Follows one stream of sound, and announces each beat once, `lead` seconds before it.

    The beats depend only on the samples so far, not on how they were cut into blocks.
    `tap`, `mark_one` and `set_tempo_range` may be called from another thread than `feed`.

    Args:
        sample_rate: Of the samples that will be fed, in Hz.
        model: The path of a model from `musicality train`, or `None` for the shipped one.
        min_bpm: The slowest tempo to follow.
        max_bpm: The fastest.
        meters: The bar lengths to choose from.
        lead: How many seconds ahead to announce a beat, up to 2.

    Example:
        >>> live = LiveTracker(44_100)
        >>> for block in blocks:
        ...     for beat in live.feed(block):
        ...         print(beat.time, beat.position)
    """

    def __init__(
        self,
        sample_rate: float = 44_100,
        *,
        model: StrPath | None = None,
        min_bpm: float = 40,
        max_bpm: float = 320,
        meters: Iterable[int] = (2, 3, 4, 5, 6, 7),
        lead: float = LEAD_SECONDS,
    ) -> None:
        limits = Limits(min_bpm, max_bpm, tuple(meters))
        if cause := why_unusable(np.zeros(0), sample_rate, 0):
            raise InvalidValueError(f"sample_rate: {cause}")
        if not 0 <= lead <= MAX_LEAD_SECONDS:
            raise InvalidValueError(f"lead must be from 0 to {MAX_LEAD_SECONDS:g} s, not {lead}")
        self._rate = round(sample_rate)
        self._follower = Follower(Model(model), limits, lead)
        self._pending = [np.zeros((1, self._end_of(1)), np.float32)]
        """The last step that the follower was given, and the samples since."""
        self._steps = self._fed = 0
        self._lock = threading.Lock()

    @property
    def time(self) -> float:
        """Seconds of sound fed so far."""
        return self._fed / self._rate

    def feed(self, block: ArrayLike) -> list[LiveBeat]:
        """Take the next samples, (n,) or (n, channels), and return the beats that are now due."""
        samples = _checked(block)
        beats = []
        with self._lock:
            while samples.shape[1]:
                wanted = self._end_of(self._steps + 1) - self._fed
                self._pending.append(samples[:, :wanted].copy())
                self._fed, samples = self._fed + min(wanted, samples.shape[1]), samples[:, wanted:]
                beats += self._follower.announce(self.time)
                if self._fed == self._end_of(self._steps + 1):
                    self._steps += 1
                    if self._follower.is_due(self.time, self.time + STEP_SECONDS):
                        self._update()
                        beats += self._follower.announce(self.time)
        return beats

    def tap(self, time: float | None = None) -> None:
        """A beat falls at `time`, or now. Three or more taps in a row also set the tempo."""
        with self._lock:
            self._follower.tap(self._moment(time), self.time)

    def mark_one(self, time: float | None = None) -> None:
        """The beat nearest `time`, or now, is the 1 of the bar and of the count."""
        with self._lock:
            self._follower.mark_one(self._moment(time))

    def set_tempo_range(self, min_bpm: float = 40, max_bpm: float = 320) -> None:
        """Keep to this range from now on. It ends the effect of earlier taps."""
        with self._lock:
            self._follower.set_range(min_bpm, max_bpm, self.time)

    def _moment(self, time: float | None) -> float:
        if time is not None and not abs(time - self.time) <= _REACH_SECONDS:
            raise InvalidValueError(
                f"time must be within {_REACH_SECONDS} s of the stream's, {self.time:g}, not {time}"
            )
        return self.time if time is None else float(time)

    def _end_of(self, steps: int) -> int:
        """Steps end at fixed samples, so that nothing depends on how the sound was cut up."""
        return round(steps * STEP_SECONDS * self._rate)

    def _update(self) -> None:
        channels = len(self._pending[-1])  # The number may have changed on the way.
        samples = np.hstack(
            [x if len(x) == channels else np.tile(x.mean(0), (channels, 1)) for x in self._pending]
        )
        self._pending = [samples[:, -self._end_of(1) :]]
        self._follower.history.add(samples, self._rate)
        self._follower.update(self.time)


def _checked(block: ArrayLike) -> Floats:
    """Float32 of shape (channels, samples)."""
    array = np.asarray(block)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise InvalidValueError("block: must be an array of numbers, (n,) or (n, channels)")
    if array.ndim == 2 and not 1 <= array.shape[1] <= MAX_CHANNELS:
        raise InvalidValueError(
            f"block: must be (n, channels) with 1 to {MAX_CHANNELS} channels, not {array.shape}"
        )
    samples = as_floats(np.atleast_2d(array.T))
    if not np.isfinite(samples).all():
        raise InvalidValueError("block: has NaN or infinite samples")
    return samples
