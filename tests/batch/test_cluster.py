"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import os
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest

from musicality import MusicalityError
from musicality.batch import track_library

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start_cluster(rig):
    file = rig.folder / "scheduler.json"
    options = [*LOOPBACK, "--scheduler-file", file]
    # With no retries of Dask's own, ours is the one that saves the file.
    no_retries = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    scheduler = rig.start("distributed.cli.dask_scheduler", *options, "--port", 0, **no_retries)
    options += ["--nthreads", 1, "--no-nanny", "--local-directory", rig.folder]
    workers = [rig.start("distributed.cli.dask_worker", *options) for _ in range(2)]
    rig.until(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=180)
    return address, scheduler, workers


def test_a_cluster_that_loses_a_worker_and_then_its_scheduler(songs, rig, monkeypatch):
    address, scheduler, workers = start_cluster(rig)
    music = songs("0 gate.wav", *(f"{number}.wav" for number in range(1, 9)))
    (music / "broken.mp3").write_text("not audio")
    futures, in_flight, submit = [], [], distributed.Client.submit

    def counting_submit(*args, **options):
        futures.append(submit(*args, **options))
        in_flight.append(sum(not future._cleared for future in futures))
        return futures[-1]

    def kill_one_worker(outcome, total):
        if not (rig.folder / "open").exists():
            os.kill(rig.worker_at_gate(), signal.SIGKILL)
            rig.open_gate()

    monkeypatch.setattr(distributed.Client, "submit", counting_submit)
    outcomes = track_library(music, "out", scheduler=address, progress=kill_one_worker)
    assert [outcome.status for outcome in outcomes] == ["tracked"] * 9 + ["failed"]
    assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    assert max(in_flight) == 4
    # Each worker reads the model once to verify it and once to load it.
    assert Counter(rig.model_reads()) == {worker.pid: 2 for worker in workers}
    [local] = track_library(music / "1.wav", "local")
    assert {path.read_text() for path in Path("out").glob("*.beats")} == {local.output.read_text()}

    monkeypatch.setattr("musicality.batch.cluster._POLL_SECONDS", 0.1)
    with pytest.raises(MusicalityError, match="lost the scheduler"):
        track_library(music, "again", scheduler=address, progress=lambda *_: scheduler.kill())
    assert list(Path("again").glob("*.beats"))


def test_a_lost_scheduler_gets_one_line(songs, rig):
    address, scheduler, _ = start_cluster(rig)
    run = rig.start("musicality", "track", songs("gate.wav"), "-o", "out", "--scheduler", address)
    rig.worker_at_gate()
    scheduler.kill()
    assert run.wait(120) == 1
    assert rig.stderr(run) == f"Error: {address}: lost the scheduler; run again to carry on\n"


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
def test_no_scheduler_at_the_address(songs, rig, scheme):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{unused.getsockname()[1]}"
        arguments = ["track", songs("a.wav"), "-o", "out", "--scheduler", address]
        run = rig.start("musicality", *arguments, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="2s")
        assert run.wait(120) == 1
    [line] = rig.stderr(run).splitlines()
    assert "cannot reach a Dask scheduler" in line


@pytest.mark.parametrize("address", ["", "http://127.0.0.1:1", "127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_is_wrong_usage(songs, track, address):
    assert track(songs("a.wav"), "-o", "out", "--scheduler", address).exit_code == 2
