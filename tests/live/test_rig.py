"""The clock, the outputs and the recorder, without the network."""

import fcntl
import json
import os
import shutil
import time
from types import SimpleNamespace

import mido
import numpy as np
import pytest

from musicality import LiveBeat, LiveTracker, MusicalityError, Rhythm, read_beats
from musicality.audio import read_mono
from musicality.formats import write_beats
from musicality.live import device, recorder
from musicality.live.midi import MidiClock
from musicality.live.outputs import DueBeat, split_address
from musicality.live.show import Show, StreamClock
from musicality.live.sources import PipedSamples
from musicality.live.text import BackgroundWriter, JsonLines

BLOCK = 0.02


def beat(time=0.0, position=1, tempo=300.0):
    return LiveBeat(time, position, position, 4, tempo, 1.0)


def run_clock(seconds, arrival_of):
    """Feeds a clock blocks that arrive up to 15 ms late. Gives its errors, loss and messages."""
    messages, errors, lost = [], [], 0.0
    clock, generator = StreamClock(messages.append), np.random.default_rng(0)
    arrival = 0.0
    for end in np.arange(BLOCK, seconds, BLOCK):
        sounded, arrived = arrival_of(end)
        arrival = max(arrival, arrived + generator.uniform(0, 0.015))
        lost += clock.observe(end + lost, arrival)
        errors.append(clock.start + end + lost - sounded)
    return np.abs(errors), lost, messages


@pytest.mark.parametrize(("ppm", "word"), [(300, "slow"), (-300, "fast")])
def test_a_drifting_sound_card_is_followed_and_reported_once(ppm, word):
    errors, lost, messages = run_clock(600, lambda end: [50 + end * (1 + ppm / 1e6)] * 2)
    assert errors[100:].max() < 0.002 and lost == 0
    [message] = messages
    assert word in message and int(message.split(" ppm")[0].split()[-1]) in range(280, 320)


def test_sound_that_comes_faster_than_it_plays_is_reported_once():
    [message] = run_clock(60, lambda end: [end / 10] * 2)[2]
    assert "faster than it would play" in message


def test_dropped_samples_are_made_up():
    errors, lost, messages = run_clock(20, lambda end: [end + 0.3 * (end > 10)] * 2)
    assert lost == pytest.approx(0.3, abs=0.002)
    assert errors[round(11 / BLOCK) :].max() < 0.002
    assert messages == []


def test_blocks_that_are_held_up_and_then_all_come_are_no_loss():
    errors, lost, messages = run_clock(20, lambda end: (end, 12 if 10 < end < 12 else end))
    assert (lost, messages) == (0, []) and errors[100:].max() < 0.002


def test_a_source_that_gives_a_second_at_a_time_loses_nothing():
    assert run_clock(20, lambda end: (end, np.ceil(end)))[1:] == (0, [])


class Port:
    def __init__(self, fails_at=None):
        self.parser, self.times, self.fails_at = mido.Parser(), [], fails_at

    def write(self, status):
        if len(self.times) == self.fails_at:
            raise MusicalityError("unplugged")
        self.parser.feed([status])
        self.times.append(time.perf_counter())

    def close(self):
        pass

    def summary(self):
        """Runs of ticks as their lengths."""
        words = "".join("." if each.type == "clock" else f" {each.type} " for each in self.parser)
        return [len(word) if "." in word else word for word in words.split()]


def play_clock(ports, positions, intervals, linger=0.0):
    messages = []
    clock = MidiClock(iter(ports).__next__, messages.append)
    clock.start()
    dues = time.perf_counter() + 0.2 + np.cumsum(intervals)
    for position, due in zip(positions, dues, strict=True):
        time.sleep(max(0, due - 0.15 - time.perf_counter()))
        clock.send(DueBeat(beat(position=position), due))
    time.sleep(linger)
    stopped = ports[-1].summary() if linger else None
    clock.close()
    return stopped or ports[-1].summary(), messages


def test_midi_clock_has_24_ticks_a_beat_however_it_moves_and_starts_on_a_one():
    summary, _ = play_clock([Port()], [4, 1, 2, 3, 4, 1], [0, 0.2, 0.14, 0.27, 0.2, 0.2])
    assert summary == [24, "start", 5 * 24, "stop"]


def test_midi_clock_starts_again_when_the_one_moves_and_stops_when_the_beat_does():
    summary, _ = play_clock([Port()], [1, 2, 1, 2], [0.2] * 4, linger=1.5)
    assert summary == ["start", 48, "stop", "start", 48, "stop"]


def test_a_lost_midi_port_is_opened_again():
    summary, messages = play_clock([Port(fails_at=30), Port()], [1, 2, 3, 4, 1], [0.2] * 5)
    assert summary[-3:] == ["start", 24, "stop"]
    assert messages == ["unplugged; waiting for it to come back", "the MIDI port is back"]


@pytest.mark.skipif(not hasattr(fcntl, "F_SETPIPE_SZ"), reason="needs Linux's pipes")
def test_a_slow_reader_loses_old_lines_and_holds_nothing_up():
    read, write = os.pipe()
    fcntl.fcntl(write, fcntl.F_SETPIPE_SZ, 4096)
    messages = []
    output = JsonLines(BackgroundWriter(write), messages.append)
    for index in range(3000):
        output.send(DueBeat(beat(index), time.perf_counter()))
    assert len(messages) == 1 and "too slow" in messages[0]
    with open(read) as reader:
        times = [json.loads(reader.readline())["time"]]
        while times[-1] < 2999:
            times.append(json.loads(reader.readline())["time"])
        output.close()
    os.close(write)
    assert times == sorted(times) and len(times) < 3000


def test_a_recording_is_cut_into_parts_that_keep_their_own_beats(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "PART_SECONDS", 2)
    keeper = recorder.Recorder(tmp_path, 8000, pytest.fail)
    for second in range(3):
        keeper.add(np.full((8000, 3), 0.1 * second, np.float32), [beat(second + 1.05, second + 1)])
    keeper.close()
    first, second = sorted((tmp_path / "tracks").iterdir())
    assert (len(read_mono(first, 8000)), len(read_mono(second, 8000))) == (16_000, 8000)
    parts = [
        read_beats(tmp_path / "annotations" / f"{each.stem}.beats") for each in (first, second)
    ]
    assert [(part.beats.tolist(), part.positions.tolist()) for part in parts] == [
        ([1.05], [1]),
        ([0.05], [2]),
    ]


def test_a_recording_that_cannot_be_saved_says_so(tmp_path):
    (tmp_path / "annotations").write_text("in the way")
    messages = []
    keeper = recorder.Recorder(tmp_path, 8000, messages.append)
    keeper.add(np.zeros((8000, 1), np.float32), [])
    keeper.close()
    assert keeper.failed and "the recording has stopped" in messages[0]


def test_addresses():
    assert split_address("9000") == ("127.0.0.1", 9000)
    assert split_address("[::1]:7000") == ("::1", 7000)
    for wrong in "localhost", "localhost:0", "localhost:99999", "localhost:1/beat", "":
        with pytest.raises(MusicalityError, match="HOST:PORT"):
            split_address(wrong)


def test_midi_start_comes_a_millisecond_before_the_first_tick():
    play_clock([port := Port()], [1, 2], [0.2] * 2)
    assert port.times[1] - port.times[0] >= 0.001


def test_a_recording_is_whole_on_disk_while_it_runs(tmp_path):
    running = recorder.Recorder(tmp_path, 8000, print)
    for second in range(5):
        running.add(np.full((8000, 1), 0.25, np.float32), [beat(second + 0.5)])
    deadline = time.monotonic() + 30
    while sum(path.stat().st_size for path in tmp_path.glob("tracks/*")) < 5 * 16_000:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    crashed = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-crashed"))
    running.close()
    assert len(read_mono(*crashed.glob("tracks/*"), 8000)) == 5 * 8000
    assert len(read_beats(*crashed.glob("annotations/*.beats")).beats) == 4


def test_sound_that_a_pipe_holds_up_gets_no_silence():
    class Bursts(PipedSamples):
        def __init__(self):
            self.sample_rate = 8000

        def __iter__(self):
            for number in range(40):
                yield np.zeros((800, 1), np.float32), number / 10 + (number > 10)

    tracker = LiveTracker(8000)
    Show(Bursts(), tracker, [], print).run()
    assert tracker.time == 4


def test_a_device_that_each_host_api_lists_is_taken_from_the_default_one(monkeypatch):
    devices = [
        {"index": n, "name": "USB Audio", "hostapi": n, "max_input_channels": 2} for n in range(3)
    ]

    def query(wanted=None, kind=None):
        if isinstance(wanted, str):
            raise ValueError("Multiple input devices found")
        return (
            devices if wanted is None else devices[wanted] | {"default_samplerate": 8000 + wanted}
        )

    fake = SimpleNamespace(query_devices=query, default=SimpleNamespace(hostapi=1))
    monkeypatch.setattr(device, "_sounddevice", lambda: fake)
    assert device.Device("usb", None, None, print).sample_rate == 8001


@pytest.mark.filterwarnings("error")
def test_a_recording_in_which_the_tracker_changed_its_mind_is_read_back_whole(tmp_path):
    positions, counts = [1, 2, 3, 4, 1, 3, 4, 1, 2, 3, 4], [5, 6, 7, 4, 5, 3, 4, 5, 6, 7, 8]
    write_beats(Rhythm(np.arange(11) / 2, positions, counts), tmp_path / "live.beats")
    assert read_beats(tmp_path / "live.beats").counts.tolist() == counts
