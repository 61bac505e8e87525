"""The work on one file, which is the same in this process, a local worker or a Dask worker.

A job only writes into a folder of its own. The process that runs the library moves the files into
place, so a worker that is killed, or that outlives its run, cannot harm a result.
"""

import hashlib
import threading
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from musicality import __version__
from musicality.batch.source import ACTIVATIONS_SUFFIX, activations_of, song_options
from musicality.errors import MusicalityError, collected_warnings
from musicality.formats import FORMATS, write_beats
from musicality.rhythm import Hints

if TYPE_CHECKING:
    from musicality.tracker import Tracker

ACTIVATIONS = "activations"
"""Stands for the network's curves in a list of formats."""


@dataclass(frozen=True)
class Setup:
    """What a worker loads once."""

    model: Path | None
    model_digest: str
    meters: tuple[int, ...] | None
    version: str = __version__


@dataclass(frozen=True)
class Job:
    setup: Setup
    source: Path
    output: Path
    staging: Path
    formats: tuple[str, ...]
    hints: Hints | None
    export_options: Mapping[str, Any]

    def staged(self, format: str) -> Path:
        return self.staging / f"result{suffix_for(format)}"


@dataclass(frozen=True)
class Answer:
    error: str | None = None
    source_digest: str = ""
    findings: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Outcome`."""


Answers = Generator[tuple[Job, Answer | None], None, None]
"""Each job with its answer as it ends, or with `None` if its worker died."""


def suffix_for(format: str) -> str:
    return ACTIVATIONS_SUFFIX if format == ACTIVATIONS else FORMATS[format].suffix


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error


def model_digest(model: Path | None) -> str:
    from musicality.network.model import DEFAULT_MODEL

    return digest_of(model or DEFAULT_MODEL)


def run_job(job: Job) -> Answer:
    """A fault in the file is the answer. One that would spoil every file is raised."""
    with _loading:
        tracker = _load(job.setup)
    if not job.output.is_dir():
        raise MusicalityError(f"{job.output}: a worker cannot see the output folder")
    try:
        with collected_warnings() as heard:
            return _track(tracker, job, heard)
    except MusicalityError as error:
        message = str(error)
        for format in job.formats:
            message = message.replace(str(job.staged(format)), str(job.source))
        named = message.startswith(str(job.source))
        return Answer(message if named else f"{job.source}: {message}")
    except Exception as error:  # Out of memory, or a bug: the other files still get their turn.
        return Answer(f"{job.source}: {error!r}")


_loading = threading.Lock()


@lru_cache(maxsize=2)
def _load(setup: Setup) -> "Tracker":
    from musicality.tracker import Tracker

    if setup.version != __version__:
        raise MusicalityError(f"a worker has musicality {__version__}, not {setup.version}")
    if model_digest(setup.model) != setup.model_digest:
        raise MusicalityError(f"{setup.model or 'the default model'}: a worker has another file")
    return Tracker(setup.model, meters=setup.meters) if setup.meters else Tracker(setup.model)


def _track(tracker: "Tracker", job: Job, heard: list[str]) -> Answer:
    source_digest = digest_of(job.source)
    curves = activations_of(tracker, job.source)
    rhythm = tracker.decode(curves, job.hints)
    for format in job.formats:
        if format == ACTIVATIONS:
            curves.save(job.staged(format))
        else:
            options = {**job.export_options, **song_options(job.source, curves, format)}
            write_beats(rhythm, job.staged(format), format=format, **options)
    findings = {
        "tempo": rhythm.tempo,
        "meter": rhythm.meter,
        "confidence": rhythm.confidence,
        "beats": len(rhythm.beats),
        "warning": "; ".join(dict.fromkeys(heard)) or None,
    }
    return Answer(None, source_digest, findings)
