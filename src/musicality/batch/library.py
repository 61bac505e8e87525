"""Tracking many files, and writing the one DJ collection that holds them all."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

from musicality.batch.inputs import Input, assign_stems, find_inputs
from musicality.batch.job import ACTIVATIONS, GRID, WorkerSetup, check_source, model_digest
from musicality.batch.outcomes import Outcome, Outcomes, Summaries
from musicality.batch.output_folder import collection_name, open_output, recipe_of
from musicality.batch.planning import LibraryRun
from musicality.errors import (
    InvalidValueError,
    MusicalityError,
    ProtectedFileError,
    require_extra,
    warn,
)
from musicality.files import StrPath, folded, mark_of, same_file
from musicality.formats import FORMATS
from musicality.formats.options import EXPORT_OPTIONS, Merged, WriteOptions, check_choice
from musicality.formats.registry import COLLECTIONS, check_formats
from musicality.formats.writing import write_collection
from musicality.ledger import Entry
from musicality.rhythm import Hints
from musicality.rhythm.bars import check_meter


def track_library(
    paths: StrPath | Iterable[StrPath],
    output: StrPath | None,
    *,
    format: str | Iterable[str] = "beats",
    model: StrPath | None = None,
    hints: Hints | None = None,
    meters: Iterable[int] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    save_activations: bool = False,
    collection: StrPath | None = None,
    summary: StrPath | None = None,
    progress: Callable[[Outcome, int], None] | None = None,
    export_options: dict[str, Any] | None = None,
    forget_hints: bool = False,
    doubtful_first: bool = False,
    playlist: StrPath | None = None,
    in_place: bool = False,
) -> Outcomes:
    """Track files and folders into `output`, and list what became of each, sorted by input.

    Results that are up to date are not made again. A file that fails is an outcome; only what
    would spoil every file, such as a bad model, is raised. With no `output`, no result is kept.

    Args:
        paths: Files and folders, which are searched with their sub-folders.
        output: The folder for the results.
        model: A model file from `musicality train`; by default the shipped one.
        meters: The bar lengths to allow. They are kept, as hints are.
        save_activations: Also write `NAME.npz`, which can be tracked again without the network.
        format: One name or several, which are all written from one pass over the audio.
        hints: They are kept with the results, and used by later runs.
        jobs: Local worker processes; by default one for each core, as far as memory allows.
        scheduler: A Dask address, whose workers run instead.
        overwrite: Also replace a person's files, and another song's results.
        collection: A DJ program's exported collection, to copy with new grids in its format.
        summary: A `.csv` or `.json` file to write the outcomes to.
        progress: Called with each outcome as it comes, and the number that there will be.
        export_options: `numbering`, `offset`, `cues`, `fps` and so on, as for `write_beats`.
        forget_hints: Drop the hints that are kept with these songs.
        doubtful_first: Sort the summary by rising confidence.
        playlist: An `.m3u` or `.m3u8` file to write the doubtful songs to.
        in_place: Put Serato's tags into the songs themselves, and not into copies in `output`.

    Returns:
        A list with an `Outcome` for each file. Its `skipped` says why other files were left out.

    Example:
        >>> for outcome in track_library("Music", "beats", format=["beats", "midi"]):
        ...     print(outcome.input, outcome.status, outcome.tempo)
    """
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    formats = tuple(dict.fromkeys([format] if isinstance(format, str) else format))
    options, hints, original = dict(export_options or {}), hints or Hints(), _path(collection)
    summaries = Summaries(_path(summary), _path(playlist), doubtful_first, overwrite)
    check_formats(formats, in_place, original)
    for name in options:
        check_choice("an export option", name, EXPORT_OPTIONS)
    WriteOptions(**options)
    _check_workers(jobs, scheduler)
    if output is None and (scheduler or original or save_activations or in_place):
        raise InvalidValueError(
            "a scheduler, a collection, activations or tags need an output folder"
        )
    songs, outcomes = find_inputs(given)
    is_one_file = [each.path for each in songs] == given[:1]
    times = hints.beats, hints.downbeats, hints.count_ones, hints.sections, hints.piece_bpms
    if len(songs) > 1 and any(times):
        raise InvalidValueError("a hint with a time belongs to one song, and there are several")
    formats = () if output is None else formats
    joined = [name for name in formats if name in COLLECTIONS and (original or not is_one_file)]
    tags = [name for name in formats if FORMATS[name].tags_the_song and in_place]
    files = [name for name in formats if name not in joined + tags]
    _check_outputs(given, songs, Path(output or ""), files, summaries.summary)
    files += [GRID] * bool(joined or tags or not formats) + [ACTIVATIONS] * save_activations
    model_file = None if model in (None, "default") else Path(model or "").absolute()
    with ExitStack() as stack:
        path = stack.enter_context(tempfile.TemporaryDirectory()) if output is None else output
        run = LibraryRun(
            setup=WorkerSetup(model_file, model_digest(model_file)),
            hints=_as_stored(hints, meters),
            folder=stack.enter_context(open_output(Path(path))),
            is_about_one_song=is_one_file or any(times),
            forget_hints=forget_hints,
            formats=files,
            tags=tags,
            options=dict(sorted(options.items())),
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
        )
        for name in joined:  # It raises now what it would otherwise raise after hours of tracking.
            _check_collection(run, name, original, songs)
        ended, tracked = [], stack.enter_context(closing(run.outcomes(songs)))
        for outcome in chain(outcomes, tracked):
            ended.append(outcome)
            if progress:
                progress(outcome, len(songs) + len(outcomes))
        outcomes[:] = sorted(ended, key=lambda outcome: outcome.input.parts)
        for name in joined:
            outcomes[:] = _write_collection(run, name, original, outcomes)
        summaries.write(outcomes)
    outcomes.recalled = sorted(run.recalled)
    return outcomes


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def _check_workers(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None and jobs < 1:
        raise InvalidValueError(f"jobs must be 1 or more, not {jobs}")
    if scheduler is None:
        return
    if not scheduler.strip():
        raise InvalidValueError("the scheduler's address is empty")
    if jobs and jobs > 1:
        raise InvalidValueError("give jobs or a scheduler, not both: a cluster has its own workers")
    require_extra("cluster", "distributed")


def _check_outputs(
    given: list[Path], songs: list[Input], output: Path, formats: list[str], summary: Path | None
) -> None:
    suffixes, real = [FORMATS[name].suffix for name in formats], output.resolve()
    for folder in filter(os.path.isdir, given) if "" in suffixes else ():
        if real.is_relative_to(folder.resolve()):  # The next run would take them for songs.
            raise InvalidValueError(
                f"{output}: the tagged copies would be among the songs; "
                f"choose a folder outside {folder}, or give --in-place"
            )
    if summary and summary.suffix.lower() in suffixes:
        stems = {folded(f"{real / stem}") for stem in assign_stems(songs, {}).values()}
        if folded(str(summary.resolve().with_suffix(""))) in stems:
            raise InvalidValueError(f"{summary}: is the name of a song's result; choose another")


def _as_stored(hints: Hints, meters: Iterable[int] | None) -> Entry:
    """As the ledger gives them back, with 120.0 as 120."""
    stored = hints.to_dict() | ({} if meters is None else {"meters": sorted(set(meters))})
    if stored.get("meters") == []:
        raise InvalidValueError("meters must name at least one bar length")
    for meter in stored.get("meters", ()):
        check_meter(meter)
    text = json.dumps(stored, default=float)
    return json.loads(text, parse_float=lambda n: int(float(n)) if n.endswith(".0") else float(n))


def _check_collection(run: LibraryRun, format: str, given: Path | None, songs: list[Input]) -> None:
    path = run.folder.path / collection_name(format)
    for song in songs:
        check_source(song.path, format)
    if given and same_file(path, given):
        raise InvalidValueError(f"{path}: is the collection itself; choose another folder")
    write_collection(format, {}, Path(os.devnull), WriteOptions(), given)


def _write_collection(
    run: LibraryRun, format: str, original: Path | None, outcomes: list[Outcome]
) -> list[Outcome]:
    """The outcomes again, with what became of each song's grid."""
    name, tasks = collection_name(format), dict(sorted(run.finished.items()))
    path, entry = run.folder.path / name, run.folder.entry(name)
    recipe = recipe_of(mark_of(original), [task.recipe(format) for task in tasks.values()])
    merged = Merged(kept={Path(song): text for song, text in entry.get("kept", {}).items()})
    try:
        if tasks and (entry.get("recipe"), entry.get("mark")) != (recipe, mark_of(path)):
            songs = {song: task.rhythm for song, task in tasks.items()}
            options = WriteOptions(**run.options, overwrite=run.overwrite)
            if not (merged := write_collection(format, songs, path, options, original)).failed:
                kept = {str(song): text for song, text in merged.kept.items()}
                run.folder.note(name, {"mark": mark_of(path), "recipe": recipe, "kept": kept})
    except ProtectedFileError as error:
        warn(str(error))
        return outcomes
    except MusicalityError as error:  # The run's other formats and its summary are still due.
        merged = Merged(failed=dict.fromkeys(tasks, str(error)))

    def amended(outcome: Outcome) -> Outcome:
        if error := merged.failed.get(song := outcome.input):
            return outcome.with_error(error)
        notes = [each[song] for each in (merged.kept, merged.changed) if song in each]
        return outcome.with_output(path, notes, is_kept=song in merged.kept)

    return [amended(outcome) if outcome.input in tasks else outcome for outcome in outcomes]
