"""An OSC message on each beat."""

import re
import socket

from musicality.errors import InvalidValueError, MusicalityError, require_extra
from musicality.live.follower import LiveBeat
from musicality.live.outputs import BeatOutput, split_address
from musicality.live.reports import Report, now_and_then

_ADDRESS = re.compile(r"(/[^\x00-\x20#*,/?\[\]{}\x7f-\U0010ffff]+)+")


class Osc(BeatOutput):
    """Sends position, count, tempo and confidence over UDP."""

    def __init__(self, target: str, address: str, report: Report) -> None:
        require_extra("live", "pythonosc")
        from pythonosc.osc_message_builder import OscMessageBuilder

        super().__init__()
        if not _ADDRESS.fullmatch(address):
            raise InvalidValueError(f"{address!r} is not an OSC address, such as /beat")
        try:
            found = socket.getaddrinfo(*split_address(target), type=socket.SOCK_DGRAM)
            # "localhost" may name IPv6 first, where few OSC programs listen.
            family, kind, _, _, receiver = sorted(found, key=lambda f: f[0] != socket.AF_INET)[0]
            self._socket = socket.socket(family, kind)
        except (OSError, UnicodeError) as error:
            raise MusicalityError(f"{target}: cannot find this host") from error
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._socket.setblocking(False)
        self._receiver = receiver
        self._builder = OscMessageBuilder
        self._target, self._address, self._report = target, address, now_and_then(report)

    def play(self, beat: LiveBeat) -> None:
        message = self._builder(self._address)
        for value in beat.position, beat.count, beat.tempo, beat.confidence:
            message.add_arg(value)
        try:
            self._socket.sendto(message.build().dgram, self._receiver)
        except OSError as error:
            self._report(f"cannot send OSC to {self._target}: {error.strerror}; still trying")

    def close(self) -> None:
        super().close()
        self._socket.close()
