"""The work on one file, which is the same in this process, a local worker or a Dask worker.

A job only writes into a folder of its own. The process that runs the library moves the files into
place, so a worker that is killed, or that outlives its run, cannot harm a result.
"""

import sys
import threading
from collections.abc import Callable, Container, Generator, Iterable, Mapping
from contextlib import suppress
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
from musicality.files import StrPath, digest_of
from musicality.formats import FORMATS, format_rhythm, reading
from musicality.formats.options import WriteOptions
from musicality.formats.song import sound_digest
from musicality.formats.times import shifted
from musicality.formats.writing import write_file
from musicality.network.activations import Activations
from musicality.rhythm import Hints, Rhythm

if TYPE_CHECKING:
    from musicality.tracker import Tracker

STANDARD_INPUT = Path("-")
ACTIVATIONS, GRID = "activations", "grid"
"""Among a job's formats, the network's activations and a private copy of the whole result."""
ACTIVATIONS_SUFFIX = ".npz"


@dataclass(frozen=True)
class WorkerSetup:
    """What a worker loads once."""

    model: Path | None
    model_digest: str
    meters: tuple[int, ...] | None = None
    version: str = __version__


@dataclass(frozen=True, kw_only=True)
class SongJob:
    setup: WorkerSetup
    source: Path
    output: Path
    staging: Path
    files: Mapping[str, str]
    """The name within `output` of each file to make, by its format."""
    sidecars: tuple[str, ...]
    """These formats get a file only if they have something to hold."""
    options: Mapping[str, Any]
    hints: Hints
    edits: Mapping[str, tuple[Path, float | None]]
    """By format, each corrected file and the offset that it was written with."""
    checks_edits: bool
    """The ledger is lost, so tracking must tell the edits from the results that are unchanged."""

    def staged(self, format: str) -> Path:
        return self.staging / (format + Path(self.files[format]).suffix)


@dataclass(frozen=True)
class JobResult:
    error: str | None = None
    identity: dict[str, str] = field(default_factory=dict)
    findings: Mapping[str, Any] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)
    """Why a format could not be made. The others still were."""
    unedited: tuple[str, ...] = ()
    """The formats of the edits that proved to be just what the tracker finds."""


JobResults = Generator[tuple[SongJob, JobResult | None], None, None]
"""Each job with its result as it ends, or with `None` if its worker died."""


def is_saved_activations(source: Path) -> bool:
    return source.suffix.lower() == ACTIVATIONS_SUFFIX


def activations_of(tracker: "Tracker", source: Path) -> Activations:
    if is_saved_activations(source):
        return Activations.load(source)
    return tracker.activations(sys.stdin.buffer if source == STANDARD_INPUT else source)


def check_source(source: Path, format: str) -> None:
    if is_saved_activations(source) and FORMATS[format].needs_audio:
        raise InvalidValueError(f"{source}: {format} needs the song itself, not its activations")


def song_options(
    source: Path, activations: Activations | None, format: str, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The export options, with what the writer of `format` can be told about this input."""
    check_source(source, format)
    song = {"title": source.stem} if is_saved_activations(source) else {"audio": source}
    # A picture draws any activations that it gets. Other formats take only the song's length.
    if "curves" in FORMATS[format].takes and not options.get("curves"):
        activations = None
    return {**options, **({} if source == STANDARD_INPUT else song), "activations": activations}


def model_digest(model: Path | None) -> str:
    from musicality.model_file import DEFAULT_MODEL

    return digest_of(model or DEFAULT_MODEL)


def track_one(
    tracker: "Tracker",
    source: Path,
    format: str,
    hints: Hints,
    options: Mapping[str, Any],
    emit: Callable[[bytes], None],
    summaries: Summaries,
) -> None:
    """Track one song with no output folder, and pass the result in `format` to `emit`."""
    try:
        with collected_warnings() as warnings:
            rhythm = tracker.decode(activations := activations_of(tracker, source), hints)
            content = format_rhythm(
                rhythm, format, **song_options(source, activations, format, options)
            )
    except MusicalityError as error:
        if isinstance(error, UnwritableError | InvalidValueError):
            name = Path("standard input") if source == STANDARD_INPUT else source
            error.args = (failure_message(name, error),)
        summaries.write(Outcomes([Outcome(source, None, "failed", error=str(error))]))
        raise
    for message in dict.fromkeys(warnings):
        warn(message)
    emit(content)
    if summaries.summary or summaries.playlist:
        outcome = outcome_of(source, "tracked", findings_of(source, rhythm, warnings))
        summaries.write(Outcomes([outcome]))


def run_job(job: SongJob) -> JobResult:
    """Track one song. Its errors go into the result; one that would affect every song is raised."""
    with _loading:
        tracker = _load(job.setup)
    if not job.output.is_dir():
        raise MusicalityError(f"{job.output}: a worker cannot see the output folder")
    try:
        with collected_warnings() as warnings:
            return _track(tracker, job, warnings)
    except Exception as error:  # Even out of memory, or a bug: the other files get their turn.
        return JobResult(failure_message(job.source, error))


def failure_message(source: Path, error: Exception) -> str:
    message = str(error) if isinstance(error, MusicalityError | OSError) else repr(error)
    is_named = message.startswith(str(source)) or ": cannot write: " in message
    return message if is_named else f"{source}: {message}"


_loading = threading.Lock()


@lru_cache(maxsize=4)
def _load(setup: WorkerSetup) -> "Tracker":
    if setup.version != __version__:
        raise MusicalityError(f"a worker has musicality {__version__}, not {setup.version}")
    if model_digest(setup.model) != setup.model_digest:
        raise MusicalityError(f"{setup.model or 'the default model'}: a worker has another file")
    return tracker_for(setup.model, setup.meters, threads=1)


def tracker_for(model: StrPath | None, meters: Iterable[int] | None, threads: int = 2) -> "Tracker":
    from musicality.tracker import Tracker

    limits: dict[str, Any] = {"meters": meters} if meters else {}
    return Tracker(model, threads=threads, **limits)


def _track(tracker: "Tracker", job: SongJob, warnings: list[str]) -> JobResult:
    source, edits, faults = job.source, dict(job.edits), {}
    sound = "" if is_saved_activations(source) else sound_digest(source)
    identity = {"sound": sound, **dict.fromkeys(("digest", "edition"), digest_of(source))}
    is_tracked = "beats" not in edits or job.checks_edits
    is_needed = is_tracked or not sound or ACTIVATIONS in job.files or job.options.get("curves")
    activations = activations_of(tracker, source) if is_needed else None
    rhythm = tracker.decode(activations, job.hints) if activations and is_tracked else Rhythm()
    for format, (path, offset) in job.edits.items() if job.checks_edits else ():
        with suppress(MusicalityError):
            if path.read_bytes() == format_rhythm(rhythm, format, offset=offset):
                del edits[format]
    rhythm = _corrected(rhythm, edits)
    for format, name in job.files.items():
        staged = job.staged(format)
        try:
            if activations and format == ACTIVATIONS:
                activations.save(staged)
            elif format == GRID:
                write_file(rhythm, staged, "json", WriteOptions())
            elif format not in job.sidecars or reading.has_content(rhythm, format):
                options = song_options(source, activations, format, job.options)
                write_file(rhythm, staged, format, WriteOptions(**options))
        except Exception as error:
            message = failure_message(source, error)
            faults[format] = message.replace(str(staged), str(job.output / name))
    findings = findings_of(source, rhythm, warnings)
    return JobResult(None, identity, findings, faults, tuple(job.edits.keys() - edits))


def sidecars_of(formats: Container[str]) -> tuple[str, ...]:
    return FORMATS["beats"].sidecars if "beats" in formats else ()


def read_result(path: Path, offset: float | None) -> Rhythm:
    """Without the `offset` that it was written with."""
    return shifted(reading.read_beats(path), -offset if offset else None)


def _corrected(rhythm: Rhythm, edits: Mapping[str, tuple[Path, float | None]]) -> Rhythm:
    if edit := edits.get("beats"):
        return read_result(*edit)
    if edit := edits.get("counts"):
        counted, path = read_result(*edit), edit[0]
        rhythm = reading.with_counts(rhythm, counted, path)
        rhythm = reading.with_fitting_counts(rhythm, counted, path)
    if edit := edits.get("sections"):
        rhythm = reading.with_sections(rhythm, read_result(*edit).sections)
    return rhythm
