"""One evaluation, from paths to results."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from tqdm import tqdm

from musicality.errors import InvalidValueError
from musicality.evaluation import statistics, summary
from musicality.evaluation.diagnosis import Diagnosis, diagnose, single_cause
from musicality.evaluation.excerpt import Excerpt
from musicality.evaluation.findings import Fault
from musicality.evaluation.result import Evaluation
from musicality.evaluation.scores import (
    BAR_DETAILS,
    BAR_METRICS,
    COUNT_DETAILS,
    COUNT_METRICS,
    score_excerpts,
)
from musicality.evaluation.section_scores import SECTION_METRICS
from musicality.evaluation.sources import (
    Problems,
    Reference,
    list_tracks,
    read_references,
    some,
    without_estimates,
)
from musicality.evaluation.systems import (
    Estimates,
    Files,
    Output,
    Progress,
    TrackedAudio,
    is_model,
    name_systems,
)
from musicality.files import StrPath
from musicality.formats.options import ReadOptions
from musicality.metrics.matching import TRIM_SECONDS
from musicality.rhythm import Rhythm
from musicality.rhythm.tempo import fit_tempo

_TRIMMED_AWAY = f"trimming the first {TRIM_SECONDS:g} s left nothing (--no-trim keeps them)"
_NO_BEATS = "the annotation has no beats"


def evaluate(
    reference: StrPath,
    estimates: Estimates,
    *,
    trim: bool = True,
    split: str | None = None,
    tag_pattern: str | None = None,
    reference_options: Mapping[str, Any] | None = None,
    estimate_options: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> Evaluation:
    """Score, compare and diagnose trackers. A file that fails is listed in the result's `errors`.

    reference: an annotation file, or a folder or dataset of them.
    estimates: one path, a list of paths, or a dict of them by system name. Each is a file, a
        folder, a model (`.onnx`) to run on the reference's audio, or "default" for the shipped one.
        "live" and "live:MODEL.onnx" track live, and keep only the beats announced in time.
    trim: drop events before 5 s from both sides, for every metric.
    split: score only this part of the dataset's stored splits.
    tag_pattern: a regular expression; its groups in a track's name, or else its match, are tags.
    reference_options, estimate_options: arguments for `read_beats`.
    progress: show progress bars on standard error, if that is a terminal.
    """
    path, problems = Path(reference), Problems([], [])
    ReadOptions(**reference_options or {})  # A bad option is the caller's fault, not each file's.
    ReadOptions(**estimate_options or {})
    pattern = _compile(tag_pattern)
    paths = name_systems(estimates)
    tracks = without_estimates(list_tracks(path), path, paths.values())
    references = read_references(
        path,
        tracks,
        split=split,
        tag_pattern=pattern,
        options=reference_options or {},
        problems=problems,
    )
    # All are opened before any is run, so that a mistyped path fails at once.
    lone = not os.path.isdir(path)
    sources = {
        name: TrackedAudio(each)
        if is_model(each)
        else Files(each, tracks, lone, estimate_options or {})
        for name, each in paths.items()
    }

    def shown(items: Sequence[Reference], label: str) -> Iterable[Reference]:
        return tqdm(items, label, leave=False, unit="track", delay=1, disable=not progress or None)

    outputs = {
        name: each.output(name, references, problems, shown) for name, each in sources.items()
    }
    excerpts = {each.name: Excerpt.of(each.rhythm, trim) for each in references}
    _note_unscored(references, excerpts, problems)
    facts = {each.name: summary.describe(each, excerpts[each.name]) for each in references}
    groups = summary.group_tracks(facts.values())
    systems = {
        name: {"source": str(paths[name])}
        | _judge(name, output, references, excerpts, groups, trim, shown)
        for name, output in outputs.items()
    }
    return Evaluation(
        reference=str(path),
        trim_seconds=TRIM_SECONDS if trim else 0.0,
        systems=systems,
        comparisons=_compare(systems),
        tracks=facts,
        errors=list(dict.fromkeys(problems.errors)),
        notes=problems.notes,
        _references={each.name: each.rhythm for each in references},
        _estimates={name: output.rhythms for name, output in outputs.items()},
    )


def _compile(tag_pattern: str | None) -> re.Pattern[str] | None:
    try:
        return None if tag_pattern is None else re.compile(tag_pattern)
    except (re.error, OverflowError) as error:
        raise InvalidValueError(f"the tag pattern is not a regular expression: {error}") from error


def _why_unscored(reference: Reference) -> str:
    return _TRIMMED_AWAY if len(reference.rhythm.beats) else _NO_BEATS


def _note_unscored(
    references: list[Reference], excerpts: dict[str, Excerpt], problems: Problems
) -> None:
    empty = [each for each in references if len(excerpts[each.name].beats) == 0]
    for cause in _TRIMMED_AWAY, _NO_BEATS:
        if names := [each.name for each in empty if _why_unscored(each) == cause]:
            problems.notes.append(f"not scored, because {cause}: {some(names)}")


def _judge(
    name: str,
    output: Output,
    references: list[Reference],
    excerpts: dict[str, Excerpt],
    groups: summary.Groups,
    trim: bool,
    progress: Progress,
) -> dict[str, Any]:
    has_bars, has_counts = output.gives_labels()
    not_given = dict.fromkeys(() if has_bars else BAR_METRICS + BAR_DETAILS)
    not_given |= dict.fromkeys(() if has_counts else COUNT_METRICS + COUNT_DETAILS)
    has_sections = any(rhythm.sections for rhythm in output.rhythms.values())
    not_given |= dict.fromkeys(() if has_sections else SECTION_METRICS)
    tracks, diagnoses, pairs = {}, [], []
    for reference in progress(references, f"Scoring {name}"):
        truth = excerpts[reference.name]
        estimate = Excerpt.of(output.rhythms.get(reference.name, Rhythm()), trim)
        scores = score_excerpts(truth, estimate) | not_given
        if len(truth.beats) == 0:
            diagnosis = Diagnosis(f"Not scored: {_why_unscored(reference)}.", [], {})
        elif reference.name in output.rhythms:
            diagnosis = diagnose(truth, estimate, scores)
        else:
            cause = output.failures.get(reference.name)
            text = f"No usable estimate: {cause}" if cause else "No estimate"
            diagnosis = single_cause(Fault.NO_ESTIMATE, text, truth, scores)
        tracks[reference.name] = scores | {"tempo": fit_tempo(estimate.beats)} | diagnosis.to_dict()
        diagnoses.append(diagnosis)
        pairs.append((truth, estimate))

    table = statistics.score_table(tracks.values())
    return {
        **statistics.means(table),
        "interval": statistics.intervals(table),
        "right": sum(bool(each.costs) and not each.findings for each in diagnoses),
        "error_budget": summary.error_budget(diagnoses),
        "breakdown": summary.breakdown(table, groups),
        "position_offsets": summary.offset_histograms(tracks.values(), "histogram"),
        "count_offsets": summary.offset_histograms(tracks.values(), "count_histogram"),
        "timing": summary.timing(pairs),
        "missing": output.missing,
        "unpaired": output.unpaired,
        "tracks": tracks,
    }


def _compare(systems: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    tables = {
        name: statistics.score_table(each["tracks"].values()) for name, each in systems.items()
    }
    return [
        {"first": a, "second": b, "metrics": statistics.compare(tables[a], tables[b])}
        for a, b in combinations(systems, 2)
    ]
