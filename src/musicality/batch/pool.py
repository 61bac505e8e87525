"""Running jobs on local processes, each of which runs this module as its program.

The standard library's pools will not do. One dead worker breaks `ProcessPoolExecutor` for every
job and hangs `multiprocessing.Pool`, and both run the caller's script again in each worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from musicality.batch.job import JobResult, JobResults, SongJob, run_job
from musicality.errors import MusicalityError

_THREAD_LIMITS = "OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS VECLIB_MAXIMUM_THREADS"
_MOST_PER_CORE = 4  # Some spare workers help on a slow network disk; more only fill the memory.
_WORKER_BYTES = 400 << 20  # Enough for a recording of three hours.
_CONTAINER_LIMITS = Path("/sys/fs/cgroup")


def default_jobs() -> int:
    """One worker for each core that we may use, as far as the free memory allows."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, psutil.virtual_memory().available // _WORKER_BYTES]
    # A container sees all of its host. Versions 2 and 1 of cgroups say "max" or -1 for no limit.
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):
            words = " ".join((_CONTAINER_LIMITS / name).read_text() for name in names).split()
            quota, period = map(int, words)
            limits += [-(-quota // period)] * (quota > 0)
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with suppress(OSError, ValueError):
            limits.append(int((_CONTAINER_LIMITS / name).read_text()) // _WORKER_BYTES)
    return max(1, min(limits))


def run_here(jobs: Sequence[SongJob]) -> JobResults:
    return ((job, run_job(job)) for job in jobs)


def run_on_pool(jobs: Sequence[SongJob], size: int) -> JobResults:
    """Each thread hands jobs to a worker of its own, and starts another if that one dies."""
    threads = ThreadPoolExecutor(min(size, _MOST_PER_CORE * (os.cpu_count() or 1)))
    workers: dict[int, subprocess.Popen[bytes]] = {}
    has_ended = threading.Event()

    def run(job: SongJob) -> tuple[SongJob, JobResult | None]:
        if (thread := threading.get_ident()) not in workers:
            workers[thread] = _start_worker()
        worker, reply = workers[thread], None
        assert worker.stdin and worker.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            if not has_ended.is_set():
                pickle.dump(job, worker.stdin)
                worker.stdin.flush()
                reply = pickle.load(worker.stdout)
        if isinstance(reply, MusicalityError):
            raise reply
        if reply is None:
            _stop(workers.pop(thread))
        return job, reply

    try:
        yield from (each.result() for each in as_completed(threads.submit(run, j) for j in jobs))
    finally:
        has_ended.set()
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(workers.values()):
            worker.kill()
        threads.shutdown()
        for worker in workers.values():
            _stop(worker)


def _start_worker() -> "subprocess.Popen[bytes]":
    settings = dict.fromkeys(_THREAD_LIMITS.split(), "1")
    settings["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "musicality.batch.pool"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings,
            # In a session of its own, a worker is spared the Ctrl-C that is meant for the run.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except OSError as error:
        raise MusicalityError(f"cannot start a worker: {error.strerror}") from error


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()


def _serve() -> None:
    """Be a worker. The input ends when the run does, however it is killed, and so do we."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may get between the answers.

    def answer(job: SongJob) -> None:
        try:
            pickle.dump(run_job(job), answers)
        except Exception as error:
            pickle.dump(error if isinstance(error, MusicalityError) else None, answers)
        answers.flush()

    thread = ThreadPoolExecutor(1)
    try:
        while True:
            thread.submit(answer, pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
