"""One run over a library: deciding what is left to do, doing it, and putting results in place."""

import secrets
import shutil
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from musicality.batch import job as worker
from musicality.batch.inputs import Input
from musicality.batch.job import ACTIVATIONS, GRID, JobResult, JobResults, SongJob, WorkerSetup
from musicality.batch.outcomes import Outcome, describe_hints, outcome_of
from musicality.batch.output_folder import OutputFolder, grid_name, recipe_of
from musicality.batch.pool import default_jobs, run_here, run_on_pool
from musicality.errors import GRID_KEPT, MusicalityError, ProtectedFileError, collected_warnings
from musicality.files import FILE_KEPT, Terms, kept_message, put, same_file
from musicality.formats import FORMATS
from musicality.formats.options import ReadOptions, WriteOptions
from musicality.formats.reading import read_file
from musicality.formats.writing import write_file
from musicality.ledger import Entry
from musicality.rhythm import Hints, Rhythm

_CORRECTED = ("beats", *FORMATS["beats"].sidecars)
"""The formats in which a person's edit is a correction, which the other formats then take."""
# The hints in a group constrain the same thing, so a new one replaces the whole group.
_HINT_KINDS = ({"bpm", "exact_bpm", "min_bpm", "max_bpm"}, {"downbeats", "count_ones"})
# Our JSON, CSV and JAMS say that they are ours, so they are made again where the ledger is lost.
_SIGNATURE = rb'\A(\{\s*"version": 1,\s*"tempo"|\W*time,position,count\s)|"musicality": \{'
_WORKERS_DIED = "every worker that took it died; the file may be damaged, or memory short"


@dataclass(frozen=True, kw_only=True)
class LibraryRun:
    folder: OutputFolder
    setup: WorkerSetup
    hints: Entry
    """The hints and the meters that the user gave to this run."""
    is_about_one_song: bool
    forget_hints: bool
    formats: Sequence[str]
    """Those with a file for each song, among which may be `ACTIVATIONS` and `GRID`."""
    tags: Sequence[str]
    """The formats that go into the songs themselves."""
    options: Entry
    overwrite: bool
    jobs: int | None
    scheduler: str | None
    finished: dict[Path, "SongTask"] = field(default_factory=dict)
    """The songs whose grids are up to date, even if one of their formats failed."""
    recalled: set[str] = field(default_factory=set)
    """The hints of folders that earlier runs were given, as flags."""

    def outcomes(self, inputs: Sequence[Input]) -> Generator[Outcome, None, None]:
        """One for each input, as soon as it is known. No error in one song ends the run."""
        tasks = {}
        for song, stem in self.folder.place(inputs, overwrite=self.overwrite).items():
            try:
                if isinstance(stem, Exception):
                    raise stem
                if (task := SongTask(self, song, stem)).job:
                    tasks[task.job.staging] = task
                else:
                    yield task.finish(None)
            except Exception as error:
                yield _failure(song, error)
        jobs = [task.job for task in tasks.values() if task.job]
        # With one input, a crash has no other file to lose, so a worker's start-up can be spared.
        here = len(inputs) == 1 and self.scheduler is None
        with closing(run_here(jobs) if here else self._results(jobs)) as results:
            for job, result in results:
                try:
                    yield tasks[job.staging].finish(result or JobResult(_WORKERS_DIED))
                except Exception as error:
                    yield _failure(tasks[job.staging].song, error)
                shutil.rmtree(job.staging, ignore_errors=True)

    def inherited_hints(self, song: Input) -> Entry:
        """For a new song, the hints of all the songs in its folder or the nearest above."""
        folders, known = Path(song.absolute).parents[: song.within.count("/") + 1], self._by_folder
        return next((known[folder] for folder in folders if folder in known), {})

    @cached_property
    def _by_folder(self) -> dict[Path, Entry]:
        found: dict[Path, Entry] = {}
        for entry in (each for each in self.folder.ledger.entries.values() if "shared" in each):
            for folder in self.folder.song_of(entry).path.parents:
                if found.setdefault(folder, entry["shared"]) != entry["shared"]:
                    found[folder] = {}
        return found

    def _results(self, jobs: list[SongJob], *, alone: bool = False) -> JobResults:
        """A job whose worker died gets a second try, alone, in case the fault was not its own."""
        if not jobs:
            return
        if self.scheduler is None:
            results = run_on_pool(jobs, 1 if alone else self.jobs or default_jobs())
        else:
            from musicality.batch.cluster import run_on_cluster

            results = run_on_cluster(jobs, self.scheduler, one_at_a_time=alone)
        lost = []
        with closing(results):
            for job, result in results:
                if result or alone:
                    yield job, result
                else:
                    lost.append(job)
        yield from self._results(lost, alone=True)


class SongTask:
    """One song's outputs, and the job that makes those that are missing or stale."""

    def __init__(self, run: LibraryRun, song: Input, stem: str) -> None:
        self._run, self._folder, self.song, self._stem = run, run.folder, song, stem
        known = run.folder.entry(f"{stem}/")
        self._has_audio = not worker.is_saved_activations(song.path)
        self._entry = known | self._hints_to_store(known)
        self._hints = _merged(self._entry.get("shared", {}), self._entry["hints"])
        formats = [*run.formats, *worker.sidecars_of(run.formats)]
        self._files = {f: self._name(f) for f in formats if self._has_audio or f != ACTIVATIONS}
        self._kept: dict[str, str] = {}
        """Why each output stays as it is, by its format."""
        self._edits: dict[str, str] = {}
        """The marks of the person's corrections, by format."""
        for format in _CORRECTED:
            self._look_for_edit(format)
        if "beats" in formats and self._kept.keys() <= self._edits.keys():
            self._files.pop(GRID, None)  # The `.beats` file and its sidecars hold the same.
        # The song's own recipe is that of the figures for the summary.
        has_figures = known.get("recipe") == self.recipe() or "beats" in self._kept
        stale = {format: name for format, name in self._files.items() if self._is_stale(format)}
        self.job = None
        if stale or not (known and has_figures):
            here = Path.cwd() if run.scheduler else Path()  # Dask's workers start elsewhere.
            output = here / run.folder.path
            self.job = SongJob(
                setup=replace(run.setup, meters=tuple(self._hints.get("meters", ())) or None),
                source=here / song.path,
                output=output,
                staging=run.folder.work / secrets.token_hex(16),
                files=stale,
                sidecars=worker.sidecars_of(run.formats),
                options=run.options,
                hints=Hints.from_dict(self._hints),
                edits={f: (output / self._name(f), self._offset(f)) for f in self._edits},
                checks_edits=bool(self._edits) and not known,
            )

    def finish(self, result: JobResult | None) -> Outcome:
        """Take the job's result, if there was a job. Hints that failed are not kept."""
        if result and result.error:
            raise MusicalityError(result.error)
        faults = self._put_in_place(self.job, result) if result and self.job else {}
        self._folder.note(f"{self._stem}/", self._entry)
        findings = self._entry.get("findings", {})
        outcome = outcome_of(self.song.path, "tracked" if result else "up-to-date", findings)
        if hints := {name: hint for name, hint in self._entry["hints"].items() if name != "meters"}:
            outcome = replace(outcome, hints=Hints.from_dict(hints))
        first, name = next(iter(self._files.items()))
        output = None if first == GRID or first in faults else self._folder.path / name
        notes = [*self.song.notes, *self._kept.values()]
        outcome = outcome.with_output(output, notes, is_kept=first in self._kept)
        for fault in faults.values():
            outcome = outcome.with_error(fault)
        if faults.keys().isdisjoint([GRID] if GRID in self._files else _CORRECTED):
            self._run.finished[self.song.path] = self
            for format in self._run.tags:
                outcome = self._tag(format, outcome)
        return outcome

    def rhythm(self) -> Rhythm:
        """The whole result, with a person's corrections."""
        format, offset = (GRID, None) if GRID in self._files else ("beats", self._offset("beats"))
        return worker.read_result(self._folder.path / self._files[format], offset)

    def recipe(self, format: str = GRID) -> str:
        """A digest of all that goes into this format of the song's result."""
        setup, song, spec = self._run.setup, self.song, FORMATS.get(format)
        return recipe_of(
            (setup.version, setup.model_digest, format),
            self._entry.get("sound") if self._has_audio else song.digest,
            format != ACTIVATIONS and (self._hints, self._edits),
            spec and self._run.options,
            spec and spec.uses_audio and (self._entry.get("edition"), song.path.name),
            spec and spec.holds_audio_path and song.absolute,
        )

    def _name(self, format: str) -> str:
        if format == GRID:
            return grid_name(self._stem)
        if not (spec := FORMATS.get(format)):
            return self._stem + worker.ACTIVATIONS_SUFFIX
        name = self._stem + spec.suffix_for(self.song.path)
        if spec.tags_the_song and same_file(self._folder.path / name, self.song.path):
            raise MusicalityError("its copy would replace it; give --in-place, or another folder")
        return name

    def _offset(self, format: str) -> float | None:
        """What was added to the times in that file."""
        return (self._folder.entry(self._name(format)) or self._run.options).get("offset")

    def _hints_to_store(self, known: Entry) -> Entry:
        """The song's own hints, and those that it shares with its folder."""
        run, own = self._run, known.get("hints", {})
        shared = known["shared"] if "shared" in known else run.inherited_hints(self.song)
        if run.forget_hints:
            self.song.notes += [f"{self.song.path}: forgot {describe_hints(own)}"] * bool(own)
            own, shared = {}, shared if run.is_about_one_song else {}
        if recalled := {k: v for k, v in _merged(shared, run.hints).items() if k not in run.hints}:
            run.recalled.add(describe_hints(recalled))
        if run.is_about_one_song:
            return {"hints": _merged(own, run.hints)} | ({"shared": shared} if shared else {})
        return {"hints": own, "shared": _merged(shared, run.hints)}

    def _look_for_edit(self, format: str) -> None:
        if not (mark := self._folder.edit_in(name := self._name(format))):
            return
        path, entry = self._folder.path / name, dict(self._folder.entry(name))
        if self._run.overwrite and format in self._files:
            self._folder.note(name, {})  # Even if `convert` put it here, it is a person's.
        elif entry.pop("sound", None) not in (None, self._entry.get("sound", "")):
            self._kept[format] = f"{path}: was edited for other audio, {FILE_KEPT}, but not used"
        elif not entry and (fault := _why_unreadable(path, format)):
            self._kept[format] = f"{fault}; {FILE_KEPT}, but not used"
        else:
            self._folder.note(name, entry or None)
            self._edits[format] = mark
            if format in self._files:
                self._kept[format] = f"{path}: is your correction, {FILE_KEPT}"

    def _is_stale(self, format: str) -> bool:
        """An export that a person has edited is not, and is noted as kept."""
        if format in self._kept or (format in worker.sidecars_of(self._kept)):
            return False
        edit, entry = self._folder.edit_in(name := self._files[format]), self._folder.entry(name)
        if edit and entry and not self._run.overwrite:
            self._kept[format] = kept_message(self._folder.path / name)
            return False
        is_whole = edit == "" or (edit is None and not entry.get("mark"))
        return not is_whole or "was" in entry or entry.get("recipe") != self.recipe(format)

    def _put_in_place(self, job: SongJob, result: JobResult) -> dict[str, str]:
        """Returns the faults by format."""
        folder, faults = self._folder, dict(result.faults)
        place = {"source": folder.source_of(self.song), "stamp": self.song.stamp}
        self._entry = place | result.identity | self._entry | {"findings": result.findings}
        for format, mark in {format: self._edits.pop(format) for format in result.unedited}.items():
            self._kept.pop(format, None)
            folder.note(self._name(format), {"mark": mark, **self._facts(format)})
        for format, name in job.files.items():
            if format in faults or format in worker.sidecars_of(faults | self._kept):
                continue
            kind = FORMATS[format].kind if format in FORMATS else None
            terms = Terms(overwrite=self._run.overwrite, kind=kind, signature=_SIGNATURE)
            terms |= Terms(ledger=folder.ledger, facts=self._facts(format))
            try:
                new = job.staged(format)
                put(folder.path / name, new if new.exists() else None, **terms)
            except ProtectedFileError as error:
                self._kept[format] = str(error)
                folder.note(name, folder.entry(name) or {"mark": ""})  # It need not be made again.
            except MusicalityError as error:
                faults[format] = worker.failure_message(self.song.path, error)
        self._entry["recipe"] = self.recipe()
        return faults

    def _facts(self, format: str) -> Entry:
        return {"recipe": self.recipe(format), "offset": self._run.options.get("offset")}

    def _tag(self, format: str, outcome: Outcome) -> Outcome:
        """The outcome again, with what became of the song's own tags."""
        song, warnings = self.song.path, list[str]()
        if self._entry.get("tagged") != self.recipe(format):
            try:
                options = WriteOptions(**worker.song_options(song, None, format, self._run.options))
                with collected_warnings() as warnings:
                    write_file(self.rhythm(), song, format, options)
            except MusicalityError as error:
                return outcome.with_error(str(error))
            # Its `edition` stays, since our own tags make no export out of date.
            now, tagged = Input.named(song), not warnings and self.recipe(format)
            self._entry = self._entry | {"stamp": now.stamp, "digest": now.digest, "tagged": tagged}
            self._folder.note(f"{self._stem}/", self._entry)
        is_kept = any(GRID_KEPT in message for message in warnings)
        return outcome.with_output(song, warnings, is_kept=is_kept)


def _why_unreadable(path: Path, format: str) -> MusicalityError | None:
    try:
        read_file(path, ReadOptions(format=format))
    except MusicalityError as error:
        return error
    return None


def _merged(under: Entry, over: Entry) -> Entry:
    """Two sets of hints. Where both constrain the same thing, `over` wins."""
    replaced = {name for kind in _HINT_KINDS if not kind.isdisjoint(over) for name in kind}
    kept = {name: value for name, value in under.items() if name not in replaced}
    return dict(sorted((kept | over).items()))


def _failure(song: Input, error: Exception) -> Outcome:
    return Outcome(song.path, None, "failed", error=worker.failure_message(song.path, error))
