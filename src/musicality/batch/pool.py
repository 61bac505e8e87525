"""Running jobs on local processes, each of which runs this module as its program.

The standard library's pools will not do. One dead worker breaks `ProcessPoolExecutor` for every
job and hangs `multiprocessing.Pool`, and both run the caller's script again in each worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from musicality.batch.job import JobResult, JobResults, SongJob, run_job
from musicality.errors import MusicalityError

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Some spare workers help on a slow network disk; more only fill the memory.
_MOST_PER_CORE = 4
_WORKER_BYTES = 400 << 20  # Enough for a recording of three hours.
_CONTAINER_LIMITS = Path("/sys/fs/cgroup")
_Replies = SimpleQueue[tuple["_Worker", JobResult | MusicalityError | None]]


def default_jobs() -> int:
    """One worker for each core that we may use, as far as the free memory allows."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, psutil.virtual_memory().available // _WORKER_BYTES]
    # A container sees all of its host's cores and memory. Without a limit, these say "max" or -1.
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):
            quota, period = _container_limit(names)
            limits += [-(-quota // period)] * (quota > 0)
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with suppress(OSError, ValueError):
            limits.append(_container_limit([name])[0] // _WORKER_BYTES)
    return max(1, min(limits))


def _container_limit(names: list[str]) -> list[int]:
    """The numbers in these files, which differ between versions 2 and 1 of cgroups."""
    return [int(word) for name in names for word in (_CONTAINER_LIMITS / name).read_text().split()]


def run_here(jobs: Sequence[SongJob]) -> JobResults:
    for job in jobs:
        yield job, run_job(job)


def run_on_pool(jobs: Sequence[SongJob], size: int) -> JobResults:
    size = min(size, len(jobs), _MOST_PER_CORE * (os.cpu_count() or 1))
    waiting = deque(jobs)
    replies: _Replies = SimpleQueue()
    in_hand: dict[_Worker, SongJob | None] = {}
    try:
        while waiting or any(in_hand.values()):
            while waiting and len(in_hand) < size:
                in_hand[_Worker(replies)] = None
            for worker, job in in_hand.items():
                if waiting and job is None:
                    in_hand[worker] = worker.give(waiting.popleft())
            worker, reply = replies.get()
            if isinstance(reply, MusicalityError):
                raise reply
            job, in_hand[worker] = in_hand[worker], None
            if reply is None:
                worker.stop()
                del in_hand[worker]
            if job is not None:
                yield job, reply
    finally:
        for worker in in_hand:
            worker.stop()


class _Worker:
    def __init__(self, replies: _Replies) -> None:
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "musicality.batch.pool"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, **_ONE_THREAD, "PYTHONPATH": search_path},
                # Workers get their own session, so Ctrl-C reaches only the main process, which
                # stops them.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise MusicalityError(f"cannot start a worker: {error.strerror}") from error
        threading.Thread(target=self._listen, args=(replies,), daemon=True).start()

    def give(self, job: SongJob) -> SongJob:
        assert self._process.stdin is not None
        with suppress(OSError):  # If it has died, the listener says so.
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
        return job

    def stop(self) -> None:
        assert self._process.stdin is not None
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self, replies: _Replies) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as answers, suppress(Exception):
            while True:
                replies.put((self, pickle.load(answers)))
        replies.put((self, None))


def _serve() -> None:
    """Be a worker: jobs come on standard input, and answers go back."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may get between the answers.
    jobs: SimpleQueue[SongJob] = SimpleQueue()
    threading.Thread(target=_receive, args=(jobs,), daemon=True).start()
    while True:
        answer: JobResult | MusicalityError
        try:
            answer = run_job(jobs.get())
        except MusicalityError as error:
            answer = error
        try:
            pickle.dump(answer, answers)
            answers.flush()
        except OSError:
            os._exit(0)


def _receive(jobs: "SimpleQueue[SongJob]") -> None:
    """The input ends when the run does, however it is killed; a worker never outlives it."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
