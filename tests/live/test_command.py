"""`musicality live`, run as a user runs it."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import termios
import time
from contextlib import ExitStack
from pathlib import Path

import mido
import numpy as np
import pytest
from click.testing import CliRunner
from processes import pulse_server, started
from pythonosc.osc_message import OscMessage
from synth import RATE

from musicality import LiveTracker, read_beats
from musicality.audio import read_mono, write_audio
from musicality.cli import main
from musicality.demo import groove

LIVE = [sys.executable, "-m", "musicality", "live"]
RAW = [*LIVE, "-", "--sample-rate", str(RATE)]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def song(folder, bars):
    write_audio(folder / "song.wav", [(groove(120, bars)[0][None], RATE)])
    return folder / "song.wav"


def test_raw_samples_give_the_beats_of_the_class_and_a_recording(tmp_path):
    samples = np.column_stack([groove(bars=5)[0] * 30_000] * 2).astype("<i2")
    command = [*RAW, "--channels", "2", "--json", "--record", tmp_path]
    done = subprocess.run(command, input=samples.tobytes() + b"\0", check=True, **PIPES)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    beats = LiveTracker(RATE).feed(samples)
    assert [(line["time"], line["count"]) for line in lines] == [
        (round(beat.time, 4), beat.count) for beat in beats
    ]
    [audio] = (tmp_path / "tracks").iterdir()
    np.testing.assert_allclose(read_mono(audio), samples[:, 0] / 2**15, atol=1e-4)
    kept = read_beats(tmp_path / "annotations" / f"{audio.stem}.beats")
    assert len(kept.beats) > 10
    assert kept.counts.tolist() == [beat.count for beat in beats][: len(kept.beats)]


def test_a_file_is_played_in_real_time_to_osc_and_midi(tmp_path):
    with (
        socket.socket(type=socket.SOCK_DGRAM) as osc,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        osc.bind(("127.0.0.1", 0))
        options = f"--json --offset -0.2 --osc-address /a/b --osc {osc.getsockname()[1]} "
        options += f"--midi tcp://127.0.0.1:{server.getsockname()[1]}"
        osc.settimeout(60)
        with started([*LIVE, song(tmp_path, 4), *options.split()], **PIPES) as process:
            received = [(OscMessage(osc.recv(256)), time.time()) for _ in range(6)]
            lines = [json.loads(line) for line in process.communicate()[0].splitlines()]
        with server.accept()[0].makefile("rb") as connection:
            kinds = [message.type for message in mido.parse_all(connection.read())]
    assert process.returncode == 0
    lateness = []
    for message, arrival in received:
        line = min(lines, key=lambda line: abs(line["at"] - arrival))
        values = [line[key] for key in ("position", "count", "tempo", "confidence")]
        assert (message.address, message.params) == ("/a/b", pytest.approx(values, abs=1e-3))
        lateness.append(arrival - line["at"])
    assert -0.001 < np.median(lateness) < 0.05
    assert np.ptp([line["at"] - line["time"] for line in lines]) < 0.05
    assert kinds.count("clock") % 24 == 0 and "start" in kinds and kinds[-1] == "stop"


def test_a_signal_ends_it_well_while_the_input_is_silent(tmp_path):
    with started([*RAW, "--json", "--record", tmp_path], stdin=subprocess.PIPE, **PIPES) as process:
        process.stdin.write((groove(bars=2)[0] * 30_000).astype("<i2").tobytes())
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert b"Traceback" not in process.stderr.read()
    assert len(read_mono(next(tmp_path.glob("tracks/*.flac")))) > RATE


def test_it_ends_when_its_reader_does(tmp_path):
    with started([*LIVE, song(tmp_path, 60), "--json"], **PIPES) as process:
        process.stdout.close()
        assert process.wait(60) == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_terminal_shows_the_beat_takes_keys_and_is_left_as_it_was(tmp_path):
    command = [*LIVE, str(song(tmp_path, 30))]
    child, terminal = pty.fork()
    if not child:
        os.execv(command[0], command)

    def wait_for(pattern):
        shown = ""
        while not re.search(pattern, shown):
            shown += os.read(terminal, 1024).decode()

    wait_for(r"\. 2 \. \. +bar \d+ +count [26] +1[12]\d\.\d BPM")
    assert not termios.tcgetattr(terminal)[3] & termios.ECHO
    os.write(terminal, b"-")
    wait_for(r" [56]\d\.\d BPM")
    os.write(terminal, b"q")
    assert os.waitpid(child, 0)[1] == 0
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    os.close(terminal)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--offset 40", 2, "seconds"),
        ("--offset nan", 2, "seconds"),
        ("--osc localhost", 2, "HOST:PORT"),
        ("--midi tcp://localhost", 2, "HOST:PORT"),
        ("--osc 1 --osc-address beat", 2, "OSC address"),
        ("--device 1", 2, "not both"),
        ("--meters 1", 2, "meter"),
        ("--model missing.onnx", 1, "missing.onnx"),
    ],
)
def test_wrong_options_are_named(tmp_path, options, status, cause):
    result = CliRunner().invoke(main, ["live", str(song(tmp_path, 1)), *options.split()])
    assert result.exit_code == status and cause in result.stderr


def test_samples_in_another_format_are_refused():
    noise = np.random.default_rng(0).bytes(40_000)
    done = subprocess.run([*RAW, "--sample-format", "f32le"], input=noise, **PIPES)
    assert done.returncode == 1 and b"not f32le samples" in done.stderr


def test_a_real_device_is_followed_lost_and_found_again(tmp_path, own_pulse):
    play = ["paplay", song(tmp_path, 20)]

    def assert_locks(process):
        with started(play):
            lines = [json.loads(process.stdout.readline()) for _ in range(10)]
        assert np.median(np.diff([line["at"] for line in lines])) == pytest.approx(0.5, abs=0.01)
        assert lines[-1]["at"] == pytest.approx(time.time(), abs=1)

    with ExitStack() as stack:
        with pulse_server(tmp_path):
            listed = subprocess.run([*LIVE, "--list-devices"], check=True, text=True, **PIPES)
            assert re.search(r"\d+  pulse  \(ALSA", listed.stdout)
            missing = subprocess.run([*LIVE, "--device", "tuba"], text=True, **PIPES)
            assert missing.returncode == 1 and "no input device matches" in missing.stderr
            command = ["timeout", "120", *LIVE, "--device", "pulse", "--json"]
            process = stack.enter_context(subprocess.Popen(command, text=True, **PIPES))
            stack.callback(process.terminate)
            assert_locks(process)
        assert any("waiting for it to come back" in line for line in process.stderr)
        with pulse_server(tmp_path):
            assert any("pulse is back" in line for line in process.stderr)
            assert_locks(process)
            process.terminate()
            assert process.wait() == 0


def test_the_example_in_the_docs_flashes_once_a_bar(tmp_path, own_pulse):
    page = (Path(__file__).parents[2] / "docs/guides/live.md").read_text("utf-8")
    command = [sys.executable, "-u", "-c", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]]
    with (
        pulse_server(tmp_path),
        started(command, stdout=subprocess.PIPE) as example,
        started(["paplay", song(tmp_path, 30)]),
    ):
        flashes = [time.time() for _ in range(5) if example.stdout.readline() == b"FLASH\n"]
    assert flashes[4] - flashes[3] == pytest.approx(2, abs=0.25)
