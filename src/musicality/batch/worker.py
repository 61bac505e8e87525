"""The program that a local worker runs: jobs come on standard input, and answers go back."""

import os
import pickle
import sys
import threading
from queue import SimpleQueue

from musicality.batch.job import Answer, Job, run_job
from musicality.errors import MusicalityError


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may get between the answers.
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_receive, args=(jobs,), daemon=True).start()
    while True:
        answer: Answer | MusicalityError
        try:
            answer = run_job(jobs.get())
        except MusicalityError as error:
            answer = error
        try:
            pickle.dump(answer, answers)
            answers.flush()
        except OSError:
            os._exit(0)


def _receive(jobs: "SimpleQueue[Job]") -> None:
    """The input ends when the run does, however it is killed; a worker never outlives it."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve()
