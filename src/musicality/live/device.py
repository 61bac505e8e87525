"""Sound from a device, through PortAudio."""

import queue
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.errors import MusicalityError, require_extra
from musicality.live.outputs import Report
from musicality.live.sources import BLOCK_SECONDS, Arrival

_BACKLOG_BLOCKS = 100
_UNPLUGGED_SECONDS = 1.5
_RETRY_SECONDS = 1.0
_LONGEST_LATENCY_SECONDS = 0.5


def list_devices() -> list[str]:
    """One line for each device that can record."""
    sounddevice = _sounddevice()
    default = sounddevice.default.device[0]
    hosts = [host["name"] for host in sounddevice.query_hostapis()]
    return [
        f"{each['index']:3}  {each['name']}  ({hosts[each['hostapi']]}, "
        f"{each['default_samplerate']:g} Hz{', the default' * (each['index'] == default)})"
        for each in sounddevice.query_devices()
        if each["max_input_channels"]
    ]


class Device:
    """Its callback only queues the samples. A device that goes away is waited for."""

    def __init__(
        self, name: str | None, sample_rate: int | None, channels: int | None, report: Report
    ) -> None:
        """`name` is a number from `list_devices`, a part of a name, or `None` for the default."""
        self._sounddevice, self._report = _sounddevice(), report
        wanted = int(name) if name and name.isdecimal() else self._on_default_host(name)
        try:
            found = self._sounddevice.query_devices(wanted, "input")
        except (ValueError, OverflowError, self._sounddevice.PortAudioError) as error:
            cause = "more than one" if "Multiple" in str(error) else "no"
            which = f"matches {name!r}" if name else "is the default"
            raise MusicalityError(f"{cause} input device {which}; see --list-devices") from error
        self._name, self._host, self._index = found["name"], found["hostapi"], found["index"]
        self._is_default = name is None
        self.sample_rate = sample_rate or round(found["default_samplerate"])
        self._channels = channels or min(2, found["max_input_channels"])
        self._blocks: queue.Queue[Arrival] = queue.Queue(_BACKLOG_BLOCKS)

    def _inputs(self, host: int) -> dict[int, str]:
        """The names of a host API's input devices, by their numbers."""
        found = [each for each in self._sounddevice.query_devices() if each["hostapi"] == host]
        return {each["index"]: each["name"] for each in found if each["max_input_channels"]}

    def _on_default_host(self, name: str | None) -> int | str | None:
        """Windows lists each device once for every host API, so a name alone would be ambiguous."""
        inputs = self._inputs(self._sounddevice.default.hostapi)
        matches = [n for n, each in inputs.items() if name and name.casefold() in each.casefold()]
        return matches[0] if len(matches) == 1 else name

    def __iter__(self) -> Iterator[Arrival]:
        try:
            stream = self._open(self._index)
        except self._sounddevice.PortAudioError as error:
            raise MusicalityError(f"{self._name}: {error.args[0]}") from error
        try:
            while True:
                try:
                    yield self._blocks.get(timeout=_UNPLUGGED_SECONDS)
                except queue.Empty:
                    self._report(f"{self._name} gives no sound; waiting for it to come back")
                    stream.close()
                    stream, first = self._reopen()
                    self._report(f"{self._name} is back")
                    yield first
        finally:
            stream.close()

    def _open(self, index: int | None) -> Any:
        stream = self._sounddevice.InputStream(
            device=index,
            samplerate=self.sample_rate,
            channels=self._channels,
            blocksize=round(BLOCK_SECONDS / 2 * self.sample_rate),
            dtype="float32",
            latency="low",
            callback=self._arrived,
        )
        stream.start()
        return stream

    def _arrived(self, samples: Floats, frames: int, times: Any, status: object) -> None:
        # The driver says when the block's first sample was recorded. Some give 0, or nonsense.
        age = times.currentTime - times.inputBufferAdcTime - frames / self.sample_rate
        is_known = times.inputBufferAdcTime and 0 < age < _LONGEST_LATENCY_SECONDS
        recorded = time.perf_counter() - age * bool(is_known)
        # The stream's clock notices and reports a block that is dropped, here or by the driver.
        with suppress(queue.Full):
            self._blocks.put_nowait((np.nan_to_num(samples, posinf=0, neginf=0), recorded))

    def _reopen(self) -> tuple[Any, Arrival]:
        while True:
            time.sleep(_RETRY_SECONDS)
            stream = None
            try:
                # PortAudio looks for devices only when it starts, and their numbers may change.
                self._sounddevice._terminate()
                self._sounddevice._initialize()
                stream = self._open(None if self._is_default else self._find())
                return stream, self._blocks.get(timeout=_UNPLUGGED_SECONDS)
            except (LookupError, queue.Empty, self._sounddevice.PortAudioError):
                if stream is not None:
                    stream.close()

    def _find(self) -> int:
        """ALSA ends a name with the card's number, as in (hw:1,0), and that may change too."""
        inputs, name = self._inputs(self._host), self._name.split(" (hw:")[0]
        matches = [number for number, each in inputs.items() if each.split(" (hw:")[0] == name]
        return sorted(matches, key=lambda number: inputs[number] != self._name)[0]


def _sounddevice() -> Any:
    require_extra("live", "sounddevice")
    try:
        import sounddevice
    except OSError as error:
        raise MusicalityError(
            "PortAudio is missing: install it, as with  apt install libportaudio2"
        ) from error
    return sounddevice
