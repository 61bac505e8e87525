"""A live session: a sound source, the tracker, its outputs and the keyboard."""

import _thread
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from musicality.errors import InvalidValueError
from musicality.live.device import Device
from musicality.live.midi import MidiClock, open_port
from musicality.live.outputs import BeatOutput, Osc, Report
from musicality.live.recorder import Recorder
from musicality.live.show import Show
from musicality.live.sources import PipedSamples, PlayedFile, SoundSource
from musicality.live.text import BackgroundWriter, Display, JsonLines, write_warning
from musicality.live.tracker import LiveTracker

_STDIN, _STDOUT, _STDERR = range(3)
_KEYS = "Keys: space taps, 1 marks the 1, + doubles, - halves, 0 frees the tempo, q quits.\n"
_SWITCH_SECONDS = 0.0002
# A key such as F2 sends several characters at once: an escape code or, on Windows, a pair.
_UNFINISHED_CODE = re.compile(r"\x1b+(\[\[?[ -?]*|O[0-9;]*)?|[\0\xe0]")
_CODE_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class SessionOptions:
    """The options of `musicality live`, whose help describes them."""

    source: str | None
    device: str | None
    sample_rate: int | None
    channels: int | None
    sample_format: str
    as_json: bool
    osc: tuple[str, ...]
    osc_address: str
    midi: tuple[str, ...]
    offset: float
    lead: float
    record: Path | None
    min_bpm: float
    max_bpm: float
    meters: tuple[int, ...] | None
    model: Path | None
    quiet: bool

    def __post_init__(self) -> None:
        if not -1 <= self.offset <= 1:
            raise InvalidValueError(f"--offset is in seconds, from -1 to 1, not {self.offset:g}.")
        if not 0 <= self.lead <= 1:
            raise InvalidValueError(f"--lead is in seconds, from 0 to 1, not {self.lead:g}.")
        if self.source and self.device:
            raise InvalidValueError("Give SOURCE or --device, not both.")


def run_session(options: SessionOptions) -> bool:
    """Run until the source ends or the user stops. Returns False if a recording was not saved."""
    terminal = os.isatty(_STDERR)
    with ExitStack() as stack:
        messages = stack.enter_context(closing(BackgroundWriter(_STDERR)))
        report = partial(write_warning, messages, redraw=terminal)
        source = _open_source(options, report)
        tracker = LiveTracker(
            source.sample_rate,
            model=options.model,
            min_bpm=options.min_bpm,
            max_bpm=options.max_bpm,
            meters=options.meters or range(2, 8),
            lead=options.lead + max(0, -options.offset),
        )
        outputs = _open_outputs(options, messages, report)
        recorder = Recorder(options.record, source.sample_rate, report) if options.record else None
        show = Show(source, tracker, outputs, report, offset=options.offset, recorder=recorder)
        # Python lets a thread keep running for 5 ms, which would be the messages' jitter.
        sys.setswitchinterval(_SWITCH_SECONDS)
        if terminal and not options.quiet:
            messages.write(_KEYS)
        for output in outputs:
            stack.enter_context(closing(output)).start()
        if recorder:
            stack.callback(recorder.close)
        stack.enter_context(listening_for_keys(partial(_handle_key, show, tracker, options)))
        _run_until_stopped(show)
    return not (recorder and recorder.failed)


def _open_source(options: SessionOptions, report: Report) -> SoundSource:
    if options.source is None:
        return Device(options.device, options.sample_rate, options.channels, report)
    if options.source != "-":
        return PlayedFile(options.source)
    if os.isatty(_STDIN):
        raise InvalidValueError("Pipe a WAV or raw samples to standard input, or leave out the -.")
    rate, channels = options.sample_rate or 44_100, options.channels or 1
    return PipedSamples(_STDIN, rate, channels, options.sample_format)


def _open_outputs(
    options: SessionOptions, messages: BackgroundWriter, report: Report
) -> list[BeatOutput]:
    terminal = os.isatty(_STDERR)
    outputs: list[BeatOutput] = [Osc(target, options.osc_address, report) for target in options.osc]
    outputs += [MidiClock(partial(open_port, name), report) for name in options.midi]
    if options.as_json:
        outputs.append(JsonLines(BackgroundWriter(_STDOUT, on_closed=_interrupt), report))
    if not options.quiet and not (options.as_json and (os.isatty(_STDOUT) or not terminal)):
        outputs.append(Display(messages, redraw=terminal))
    return outputs


def _handle_key(
    show: Show, tracker: LiveTracker, options: SessionOptions, key: str, moment: float
) -> None:
    if key == " ":
        tracker.tap(show.stream_time(moment))
    elif key == "1":
        tracker.mark_one(show.stream_time(moment))
    elif key in "+=-" and show.tempo:
        bpm = show.tempo / 2 if key == "-" else show.tempo * 2
        with suppress(InvalidValueError):  # There is no such tempo.
            tracker.set_tempo_range(bpm / 1.4, bpm * 1.4)
    elif key == "0":
        tracker.set_tempo_range(options.min_bpm, options.max_bpm)
    elif key in "qQ\x03":
        _interrupt()


def _interrupt() -> None:
    """End the run from another thread. Only a real signal wakes a read that is waiting."""
    if sys.platform == "win32":
        _thread.interrupt_main(signal.SIGTERM)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _run_until_stopped(show: Show) -> None:
    """Ctrl-C is the usual way to end, and no later signal may cut short the saving."""
    stops = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]
    stops = [stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN]

    with suppress(KeyboardInterrupt):
        try:
            for stop in stops:
                signal.signal(stop, signal.default_int_handler)
            show.run()
        finally:
            for stop in stops:
                signal.signal(stop, signal.SIG_IGN)


@contextmanager
def listening_for_keys(pressed: Callable[[str, float], None]) -> Iterator[None]:
    """Call `pressed` from another thread, for each plain key of the terminal, if there is one."""
    with _keyboard() as read:

        def listen() -> None:
            code, last = "", 0.0
            while read and (character := read()):
                now = time.perf_counter()
                code, last = (code if now - last < _CODE_SECONDS else "") + character, now
                if not _UNFINISHED_CODE.fullmatch(code):
                    if len(code) == 1:
                        pressed(code, now)
                    code = ""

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
