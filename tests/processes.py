"""Programs that run beside a test."""

import subprocess
import time
from contextlib import contextmanager


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def pulse_server(folder):
    """A PulseAudio of our own, whose default source is what is played to it."""
    modules = [
        f"module-native-protocol-unix socket={folder}/socket",
        "module-null-sink norewinds=1",
    ]
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no"]
    command += [f"--load={module}" for module in modules]
    with started(command, stderr=subprocess.DEVNULL) as server:
        while subprocess.run(["pactl", "info"], capture_output=True).returncode:
            assert server.poll() is None
            time.sleep(0.1)
        yield
