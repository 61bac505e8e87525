"""The work on one file, which is the same in this process, a local worker or a Dask worker.

A job only writes into a folder of its own. The process that runs the library moves the files into
place, so a worker that is killed, or that outlives its run, cannot harm a result.
"""

import sys
import threading
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from musicality import __version__
from musicality.batch.outcomes import Outcome, Outcomes, Summaries, findings_of, outcome_of
from musicality.errors import (
    InvalidValueError,
    MusicalityError,
    UnwritableError,
    collected_warnings,
    warn,
)
from musicality.files import SCRATCH_PREFIX, digest_of
from musicality.formats import FORMATS, format_rhythm
from musicality.formats.options import WriteOptions
from musicality.formats.reading import (
    has_content,
    read_beats,
    with_counts,
    with_fitting_counts,
    with_sections,
)
from musicality.formats.song import sound_digest
from musicality.formats.times import shifted
from musicality.formats.writing import write_file
from musicality.network.activations import Activations
from musicality.rhythm import Hints, Rhythm

if TYPE_CHECKING:
    from musicality.tracker import Tracker


STANDARD_INPUT = Path("-")
ACTIVATIONS = "activations"
"""Stands for the network's activations in a list of formats."""
ACTIVATIONS_SUFFIX = ".npz"


@dataclass(frozen=True)
class WorkerSetup:
    """What a worker loads once."""

    model: Path | None
    model_digest: str
    meters: tuple[int, ...] | None
    version: str = __version__


@dataclass(frozen=True)
class PlannedFile:
    """One file to make from a song."""

    name: str
    """Its path within the output folder."""
    format: str
    options: Mapping[str, Any] = field(default_factory=dict)
    beside: str | None = None
    """For a sidecar, the name of its main file. It is made only if it has something to hold."""
    is_private: bool = False


@dataclass(frozen=True)
class EditedFile:
    """A result that a person has changed."""

    path: Path
    digest: str
    offset: float | None
    """What the run that wrote it added to its times."""


@dataclass(frozen=True)
class SongJob:
    setup: WorkerSetup
    source: Path
    output: Path
    staging: Path
    planned_files: tuple[PlannedFile, ...]
    hints: Hints
    edits: Mapping[str, EditedFile] = field(default_factory=dict)
    """By format. They take the place of what the tracker finds."""

    def staged(self, planned: PlannedFile) -> Path:
        return (
            self.staging
            / f"{SCRATCH_PREFIX}{self.planned_files.index(planned)}{Path(planned.name).suffix}"
        )


@dataclass(frozen=True)
class JobResult:
    error: str | None = None
    source_digest: str = ""
    findings: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Outcome`."""
    empty: tuple[str, ...] = ()
    """The names of the sidecars that were not made."""
    sound: str = ""
    faults: Mapping[str, str] = field(default_factory=dict)
    """Why a file could not be made, by its name. The other files still were."""


JobResults = Generator[tuple[SongJob, JobResult | None], None, None]
"""Each job with its result as it ends, or with `None` if its worker died."""


def is_saved_activations(source: Path) -> bool:
    return source.suffix.lower() == ACTIVATIONS_SUFFIX


def activations_of(tracker: "Tracker", source: Path) -> Activations:
    return Activations.load(source) if is_saved_activations(source) else tracker.activations(source)


def check_source(source: Path, format: str) -> None:
    if is_saved_activations(source) and FORMATS[format].needs_audio:
        raise InvalidValueError(f"{source}: {format} needs the song itself, not its activations")


def song_options(
    source: Path, activations: Activations | None, format: str, options: Mapping[str, Any]
) -> dict[str, Any]:
    """What the writer of `format` can be told about this input."""
    check_source(source, format)
    song = {"title": source.stem} if is_saved_activations(source) else {"audio": source}
    # A picture draws any activations that it gets. Other formats take only the song's length.
    if "curves" in FORMATS[format].takes and not options.get("curves"):
        activations = None
    return {**({} if source == STANDARD_INPUT else song), "activations": activations}


def model_digest(model: Path | None) -> str:
    from musicality.model_file import DEFAULT_MODEL

    return digest_of(model or DEFAULT_MODEL)


def track_one(
    source: Path,
    format: str,
    emit: Callable[[bytes], None],
    summaries: Summaries,
    *,
    model: str | None,
    hints: Hints,
    meters: tuple[int, ...] | None,
    options: Mapping[str, Any],
) -> None:
    """Track one song with no output folder, and pass the result in `format` to `emit`."""
    try:
        with collected_warnings() as warnings:
            tracker = tracker_for_one_song(model, meters)
            rhythm, content = _track_to_bytes(tracker, source, format, hints, options)
    except MusicalityError as error:
        summaries.write(Outcomes([Outcome(source, None, "failed", error=str(error))], {}))
        raise
    for message in dict.fromkeys(warnings):
        warn(message)
    emit(content)
    if summaries.summary or summaries.playlist:
        outcome = outcome_of(source, None, "tracked", findings_of(source, rhythm, warnings))
        summaries.write(Outcomes([outcome], {}))


def _track_to_bytes(
    tracker: "Tracker", source: Path, format: str, hints: Hints, options: Mapping[str, Any]
) -> tuple[Rhythm, bytes]:
    is_piped = source == STANDARD_INPUT
    activations = (
        tracker.activations(sys.stdin.buffer) if is_piped else activations_of(tracker, source)
    )
    try:
        rhythm = tracker.decode(activations, hints)
        song = song_options(source, activations, format, options)
        return rhythm, format_rhythm(rhythm, format, **options, **song)
    except (UnwritableError, InvalidValueError) as error:
        name = Path("standard input") if is_piped else source
        raise MusicalityError(failure_message(name, error)) from error


def run_job(job: SongJob) -> JobResult:
    """Track one song. Its errors go into the result; one that would affect every song is raised."""
    with _loading:
        tracker = _load(job.setup)
    if not job.output.is_dir():
        raise MusicalityError(f"{job.output}: a worker cannot see the output folder")
    try:
        return _track(tracker, job)
    except Exception as error:  # Even out of memory, or a bug: the other files get their turn.
        return JobResult(failure_message(job.source, error))


def failure_message(source: Path, error: Exception) -> str:
    message = str(error) if isinstance(error, MusicalityError | OSError) else repr(error)
    is_named = message.startswith(str(source)) or ": cannot write: " in message
    return message if is_named else f"{source}: {message}"


_loading = threading.Lock()


@lru_cache(maxsize=2)
def _load(setup: WorkerSetup) -> "Tracker":
    from musicality.tracker import Tracker

    if setup.version != __version__:
        raise MusicalityError(f"a worker has musicality {__version__}, not {setup.version}")
    if model_digest(setup.model) != setup.model_digest:
        raise MusicalityError(f"{setup.model or 'the default model'}: a worker has another file")
    return Tracker(setup.model, meters=setup.meters) if setup.meters else Tracker(setup.model)


def _track(tracker: "Tracker", job: SongJob) -> JobResult:
    empty, faults, is_saved = [], {}, is_saved_activations(job.source)
    with collected_warnings() as warnings:
        source_digest, sound = digest_of(job.source), "" if is_saved else sound_digest(job.source)
        if "beats" in job.edits:
            rhythm = _read_edit(job.edits["beats"])
            is_needed = is_saved or any(map(_needs_activations, job.planned_files))
            activations = activations_of(tracker, job.source) if is_needed else None
        else:
            activations = activations_of(tracker, job.source)
            rhythm = _with_edited_sidecars(tracker.decode(activations, job.hints), job.edits)
        for planned in job.planned_files:
            staged = job.staged(planned)
            try:
                if activations and planned.format == ACTIVATIONS:
                    activations.save(staged)
                elif planned.beside and not has_content(rhythm, planned.format):
                    empty.append(planned.name)
                else:
                    song = song_options(job.source, activations, planned.format, planned.options)
                    write_file(
                        rhythm, staged, planned.format, WriteOptions(**planned.options, **song)
                    )
            # If one format fails, the others are still written.
            except Exception as error:
                message = failure_message(job.source, error)
                faults[planned.name] = message.replace(str(staged), str(job.output / planned.name))
    return JobResult(
        None, source_digest, findings_of(job.source, rhythm, warnings), tuple(empty), sound, faults
    )


def _needs_activations(planned: PlannedFile) -> bool:
    return planned.format == ACTIVATIONS or FORMATS[planned.format].shows_curves(planned.options)


def _read_edit(edit: EditedFile) -> Rhythm:
    return shifted(read_beats(edit.path), -edit.offset if edit.offset else None)


def _with_edited_sidecars(rhythm: Rhythm, edits: Mapping[str, EditedFile]) -> Rhythm:
    if edit := edits.get("counts"):
        counted = _read_edit(edit)
        rhythm = with_fitting_counts(with_counts(rhythm, counted, edit.path), counted, edit.path)
    if edit := edits.get("sections"):
        rhythm = with_sections(rhythm, _read_edit(edit).sections)
    return rhythm


def tracker_for_one_song(model: str | None, meters: tuple[int, ...] | None) -> "Tracker":
    from musicality.tracker import Tracker

    return Tracker(model, meters=meters, threads=2) if meters else Tracker(model, threads=2)
