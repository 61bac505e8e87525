"""One run over a library: deciding what is left to do, doing it, and putting results in place."""

import hashlib
import os
import shutil
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from musicality.batch.inputs import Input
from musicality.batch.job import ACTIVATIONS, Answer, Answers, Job, Setup, digest_of, suffix_for
from musicality.batch.outcome import Outcome, Status
from musicality.batch.pool import run_here, run_on_pool
from musicality.batch.source import is_saved_activations
from musicality.batch.store import Record, Store, stamp_of
from musicality.errors import MusicalityError
from musicality.rhythm import Hints


@dataclass(frozen=True, kw_only=True)
class Run:
    store: Store
    setup: Setup
    hints: Hints
    format: str
    export_options: Mapping[str, Any]
    prefix: str
    """Goes before the name of each result in `format`."""
    save_activations: bool
    overwrite: bool
    jobs: int
    scheduler: str | None

    def outcomes(self, inputs: Sequence[Input]) -> Generator[Outcome, None, None]:
        """One for each input, as soon as it is known."""
        tasks: dict[Path, _Task] = {}
        for each in inputs:
            try:
                task = _Task(self, each)
            except MusicalityError as error:
                yield _failure(each, str(error))
                continue
            if task.job is None:
                yield task.outcome()
            else:
                tasks[task.job.staging] = task
        jobs = [task.job for task in tasks.values() if task.job]
        # With one input, a crash has no other file to lose, so a worker's start-up can be spared.
        here = len(inputs) == 1 and self.scheduler is None
        try:
            with closing(run_here(jobs) if here else self._answers(jobs)) as answers:
                for job, answer in answers:
                    outcome = tasks[job.staging].finish(job, answer)
                    shutil.rmtree(job.staging, ignore_errors=True)
                    yield outcome
        finally:
            for staging in tasks:
                shutil.rmtree(staging, ignore_errors=True)

    def _answers(self, jobs: list[Job]) -> Answers:
        """A job whose worker died gets a second try, alone, in case the fault was not its own."""
        lost = []
        with closing(self._execute(jobs, alone=False)) as answers:
            for job, answer in answers:
                if answer is None:
                    lost.append(job)
                else:
                    yield job, answer
        yield from self._execute(lost, alone=True)

    def _execute(self, jobs: list[Job], *, alone: bool) -> Answers:
        if not jobs:
            return
        if self.scheduler is not None:
            from musicality.batch.cluster import run_on_cluster

            yield from run_on_cluster(jobs, self.scheduler, one_at_a_time=alone)
        else:
            yield from run_on_pool(jobs, 1 if alone else self.jobs)


class _Task:
    """One input's outputs, and the job that makes those that are missing or stale."""

    def __init__(self, run: Run, each: Input) -> None:
        self._run, self._input = run, each
        self._stamp = stamp_of(each.path)
        self._source = os.path.abspath(each.path)
        self._names = {run.format: f"{run.prefix}{each.stem}{suffix_for(run.format)}"}
        if run.save_activations and not is_saved_activations(each.path):
            self._names[ACTIVATIONS] = each.stem + suffix_for(ACTIVATIONS)
        self._status: Status = "up-to-date"
        self._findings: Mapping[str, Any] = {}
        self._kept: list[str] = []
        self.job = None
        if formats := tuple(self._stale_formats()):
            # Dask's workers do not share our current folder.
            source = Path(self._source) if run.scheduler else each.path
            staging = run.store.staging_folder(each.stem)
            output = run.store.folder.absolute()
            self.job = Job(
                run.setup, source, output, staging, formats, run.hints, run.export_options
            )

    def finish(self, job: Job, answer: Answer | None) -> Outcome:
        if answer is None:
            cause = "every worker that took it died; the file may be damaged, or memory short"
            return _failure(self._input, f"{self._input.path}: {cause}")
        if answer.error:
            return _failure(self._input, answer.error)
        self._status, self._findings = "tracked", answer.findings
        record = Record(self._source, self._stamp, answer.source_digest, findings=answer.findings)
        try:
            for format in job.formats:
                made = replace(record, recipe=self._recipe(format))
                name, overwrite = self._names[format], self._may_overwrite(format)
                if not self._run.store.put(name, job.staged(format), made, overwrite=overwrite):
                    self._kept.append(name)
        except MusicalityError as error:
            return _failure(self._input, str(error))
        return self.outcome()

    def outcome(self) -> Outcome:
        folder, name = self._run.store.folder, self._names[self._run.format]
        outcome = Outcome(self._input.path, folder / name, self._status, **self._findings)
        if name in self._kept:  # Our figures would not describe that file.
            outcome = Outcome(self._input.path, folder / name, "kept")
        notes = [outcome.warning, *(kept_message(folder / kept) for kept in self._kept)]
        return replace(outcome, warning="; ".join(filter(None, notes)) or None)

    def _stale_formats(self) -> Iterator[str]:
        for format, name in self._names.items():
            overwrite = self._may_overwrite(format)
            existing = self._run.store.look(name, forgiving=overwrite)
            record = existing.record
            if existing.is_a_persons and not overwrite:
                self._kept.append(name)
            elif record is None:
                yield format
            elif not self._has_same_source(name, record):
                if not overwrite:
                    self._refuse_to_displace(name, record)
                yield format
            elif record.recipe != self._recipe(format):
                yield format
            elif format == self._run.format:
                self._findings = record.findings

    def _has_same_source(self, name: str, record: Record) -> bool:
        """A file that was only touched, moved or copied is read once, but not tracked again."""
        if (record.source, record.source_stamp) == (self._source, self._stamp):
            return True
        if digest_of(self._input.path) != record.source_digest:
            return False
        self._run.store.note(name, replace(record, source=self._source, source_stamp=self._stamp))
        return True

    def _refuse_to_displace(self, name: str, record: Record) -> None:
        """An earlier run may have given this name to another song."""
        earlier, source = Path(record.source), self._input.path
        if is_saved_activations(earlier) or is_saved_activations(source):
            return
        if os.path.exists(earlier) and not os.path.samefile(earlier, source):
            raise MusicalityError(
                f"{source}: {self._run.store.folder / name} holds the result for {earlier}; "
                "track the two in one run, choose another folder, or give --overwrite"
            )

    def _may_overwrite(self, format: str) -> bool:
        is_private = bool(self._run.prefix) and format == self._run.format
        return self._run.overwrite or is_private

    def _recipe(self, format: str) -> str:
        run = self._run
        parts: list[object] = [run.setup.version, run.setup.model_digest, format]
        if format != ACTIVATIONS:
            parts += [run.setup.meters, run.hints, sorted(run.export_options.items())]
        if format == "rekordbox":  # It holds the song's path.
            parts.append(self._source)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def kept_message(path: Path) -> str:
    return f"{path}: edited, or not made by musicality, so left as it is; --overwrite replaces it"


def _failure(each: Input, message: str) -> Outcome:
    return Outcome(each.path, None, "failed", error=message)
