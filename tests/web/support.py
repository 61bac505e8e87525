"""Running Node, hosting files, and a song whose parts, beats and pitch are known."""

import functools
import http.server
import socket
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
from synth import RATE, hiss, place, rhythm_of, silence, tone

from musicality.audio import to_mono, write_audio
from musicality.demo import play


def run(command, folder, **options):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def song_with_parts():
    """Half a second of silence, then a verse and a chorus of 8 bars at 120 BPM, twice."""
    verse = place(0.6 * play(rhythm_of([4] * 8, start=0), RATE), [0], 0.09 * hiss(1.5, 0.5))
    chorus = verse / 0.6
    for step, hertz in enumerate(np.resize([740, 932, 1109, 932, 831], 64)):
        place(chorus, [step / 4], 0.5 * tone([hertz, 1.5 * hertz, 2 * hertz], 0.24, 0.2))
    return 0.7 * np.concatenate([silence(0.5), *[verse, chorus] * 2])


def at_rate(samples, rate):
    return np.concatenate(list(to_mono([(samples[None], RATE)], rate)), dtype=np.float32)


def save(path, samples, rate=RATE):
    write_audio(path, [(np.atleast_2d(samples), rate)])
    return path


class Host(http.server.ThreadingHTTPServer):
    """A plain static host, with no special headers. Paths that have `broken` in them fail."""

    broken = None

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(_Files, directory=folder))
        self.address, self.asked = f"http://127.0.0.1:{self.server_port}/", []

    def cut_off(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A browser may hang up in the middle of a file."""


class _Files(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.broken and self.server.broken in self.path:
            return self.send_error(503)
        return super().do_GET()

    def end_headers(self):
        # Else the browser's own cache would pass for working offline.
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def hosting(folder):
    host = Host(folder)
    threading.Thread(target=host.serve_forever, daemon=True).start()
    try:
        yield host
    finally:
        host.cut_off()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
