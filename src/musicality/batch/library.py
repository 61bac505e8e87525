"""The one public way to track many files."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from musicality.batch.collection import GRIDS_PREFIX, Collection
from musicality.batch.inputs import Input, find_inputs
from musicality.batch.job import Setup, model_digest
from musicality.batch.outcome import Outcome, check_summary_name, write_summary
from musicality.batch.run import Run
from musicality.batch.store import Store
from musicality.errors import InvalidValueError, require_extra
from musicality.files import StrPath, folded
from musicality.formats import FORMATS
from musicality.formats.options import WriteOptions, check_choice
from musicality.rhythm import Hints
from musicality.rhythm.bars import check_meter


def track_library(
    paths: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    format: str = "beats",
    model: StrPath | None = None,
    hints: Hints | None = None,
    meters: Iterable[int] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    overwrite: bool = False,
    save_activations: bool = False,
    collection: StrPath | None = None,
    summary: StrPath | None = None,
    progress: Callable[[Outcome, int], None] | None = None,
    export_options: dict[str, Any] | None = None,
) -> list[Outcome]:
    """Track files and folders into `output`, and say what became of each, sorted by input.

    Results that are up to date are not made again. A file that fails is an outcome; only what
    would spoil every file, such as a bad model, is raised.

    jobs: local worker processes. With `scheduler`, a Dask address, its workers run instead.
    overwrite: also replace files that a person has edited, or that another song's result holds.
    collection: with the format "rekordbox", an exported collection to copy with new grids.
    summary: a `.csv` or `.json` file to write the outcomes to.
    progress: called with each outcome as it comes, and the number that there will be.
    export_options: `numbering`, `offset` and `max_error`, as for `write_beats`.
    """
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    options = _checked_options(format, export_options or {}, collection)
    _check_workers(jobs, scheduler)
    inputs, failures = find_inputs(given)
    hints = hints or Hints()
    if len(inputs) > 1 and (hints.downbeats or hints.count_ones):
        raise InvalidValueError("the time of a 1 belongs to one song, and there are several")
    if summary is not None:
        _check_summary(Path(summary), Path(output), inputs, format)
    setup = _setup(model, meters)
    with closing(Store(Path(output))) as store:
        one_file = None
        if format == "rekordbox" and (collection or [each.path for each in inputs] != given[:1]):
            options.pop("numbering", None)
            one_file = Collection(
                store, Path(collection) if collection else None, options, overwrite
            )
            one_file.check([each.path for each in inputs])
        run = Run(
            store=store,
            setup=setup,
            hints=hints,
            format="json" if one_file else format,
            export_options={} if one_file else options,
            prefix=GRIDS_PREFIX if one_file else "",
            save_activations=save_activations,
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
        )
        outcomes = []
        with closing(run.outcomes(inputs)) as ended:
            for outcome in chain(failures, ended):
                outcomes.append(outcome)
                if progress:
                    progress(outcome, len(inputs) + len(failures))
        outcomes.sort(key=lambda outcome: outcome.input)
        if one_file:
            outcomes = one_file.write(outcomes)
    if summary is not None:
        write_summary(Path(summary), outcomes)
    return outcomes


def _checked_options(
    format: str, options: dict[str, Any], collection: StrPath | None
) -> dict[str, Any]:
    check_choice("format", format, FORMATS)
    for name in options:
        check_choice("an export option", name, ("numbering", "offset", "max_error"))
    WriteOptions(**options)
    if collection is not None and format != "rekordbox":
        raise InvalidValueError("a collection can only be given with the format rekordbox")
    if format == "png":
        require_extra("plot", "matplotlib")
    return dict(options)


def _check_workers(jobs: int, scheduler: str | None) -> None:
    if jobs < 1:
        raise InvalidValueError(f"jobs must be 1 or more, not {jobs}")
    if scheduler is None:
        return
    if not scheduler.strip():
        raise InvalidValueError("the scheduler's address is empty")
    if jobs > 1:
        raise InvalidValueError("give jobs or a scheduler, not both: a cluster has its own workers")
    require_extra("cluster", "distributed")


def _check_summary(summary: Path, output: Path, inputs: list[Input], format: str) -> None:
    check_summary_name(summary)
    wanted, folder = folded(os.path.realpath(summary)), os.path.realpath(output)
    for each in inputs:
        if folded(os.path.normpath(f"{folder}/{each.stem}{FORMATS[format].suffix}")) == wanted:
            raise InvalidValueError(
                f"{summary}: is the result for {each.path}; choose another name"
            )


def _setup(model: StrPath | None, meters: Iterable[int] | None) -> Setup:
    allowed = None if meters is None else tuple(sorted(set(meters)))
    if allowed == ():
        raise InvalidValueError("meters must name at least one bar length")
    for meter in allowed or ():
        check_meter(meter)
    path = None if model in (None, "default") else Path(model or "")
    return Setup(path and path.absolute(), model_digest(path), allowed)
