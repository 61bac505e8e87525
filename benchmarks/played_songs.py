"""Scores on whole songs in played time, against people's annotations.

    python benchmarks/played_songs.py FOLDER [--model FILE | --results FOLDER]

FOLDER holds NAME.beats for each song, and may hold NAME.sections. Without --results, it also
holds the activations, as NAME.npz.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from musicality import Activations, Rhythm, Section, Tracker, read_beats
from musicality.evaluation.scores import score_track
from musicality.evaluation.section_scores import score_sections
from musicality.metrics.matching import TOLERANCE
from musicality.rhythm.tempo import nearest_beats

F_MEASURES = ("beat_f", "downbeat_f")
SOUND = 0.8
CONFIDENT = 0.8


def is_at_level(truth: Rhythm, found: Rhythm) -> bool:
    """Half or double the tempo is wrong."""
    if len(found.beats) < 2:
        return False
    return bool(abs(np.median(np.diff(found.beats)) / np.median(np.diff(truth.beats)) - 1) < 0.11)


def needs_no_correction(truth: Rhythm, found: Rhythm) -> bool:
    """Where there are annotations, 98% of each side's beats match, with the same position."""
    if not len(found.beats):
        return False
    nearest = nearest_beats(found.beats, truth.beats)
    right = np.abs(found.beats[nearest] - truth.beats) <= TOLERANCE
    right &= found.positions[nearest] == truth.positions
    inside = np.abs(found.beats - np.clip(found.beats, *truth.beats[[0, -1]])) <= TOLERANCE
    return bool(right.sum() >= 0.98 * max(len(truth.beats), inside.sum()))


def print_levels_and_confidence(pairs: list[tuple[Rhythm, Rhythm]]) -> None:
    """For (truth, found) of any set."""
    at_level = np.array([is_at_level(*pair) for pair in pairs])
    doubted = np.array([any(d.kind == "level" for d in found.doubts) for _, found in pairs])
    for name, chosen in (("right", at_level), ("wrong", ~at_level)):
        print(f"At the {name} level: {chosen.sum()}, of which {doubted[chosen].sum()} are doubted")
    scores = [score_track(truth, found) for truth, found in pairs if found.confidence >= CONFIDENT]
    unsound = sum(any(s[k] is not None and s[k] < SOUND for k in F_MEASURES) for s in scores)
    print(f"At confidence {CONFIDENT} or more: {len(scores)}, of which {unsound} are not sound")


def plain_sections(truth: Rhythm) -> list[Section]:
    """A label counts up to its first character that is no letter, so verse_(solo) is a verse."""
    return [replace(s, label=re.split("[^a-z]", s.label.lower())[0]) for s in truth.sections]


def score_names(truth: Rhythm, sections: Sequence[Section]) -> np.ndarray:
    """The shares of the annotated time that have a name, and that have the right one."""
    shares, true = np.zeros(2), plain_sections(truth)
    for own, other in product(true, sections):
        overlap = max(0, min(own.end, other.end) - max(own.start, other.start))
        shares += overlap * bool(other.name) * np.array([True, own.name == other.name])
    return shares / sum(own.end - own.start for own in true)


def print_sections(pairs: list[tuple[Rhythm, Rhythm]]) -> None:
    pairs = [pair for pair in pairs if pair[0].sections]
    whole = [[Section(t.sections[0].start, t.sections[-1].end, "verse")] for t, _ in pairs]
    rows = {"musicality": [found.sections for _, found in pairs], "one verse": whole}
    for name, results in rows.items() if pairs else ():
        both = [(truth, sections) for (truth, _), sections in zip(pairs, results, strict=True)]
        scores = [score_sections(plain_sections(truth), sections) for truth, sections in both]
        means = [np.mean([s[key] or 0 for s in scores]) for key in ("boundary_f_3s", "pairwise_f")]
        named, right = np.mean([score_names(*pair) for pair in both], axis=0)
        print(f"{name}: boundary F at 3 s {means[0]:.3f}, pairwise F {means[1]:.3f}", end=", ")
        print(f"{named:.1%} of the time named, {right / named:.1%} of that rightly")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--model", type=Path)
    group.add_argument("--results", type=Path, help="the held-out folder of recipe/fit_decoder.py")


def source_of(options: argparse.Namespace) -> Callable[[Path], Rhythm]:
    """The function that gives our result for a file of audio or activations."""
    if options.results:
        return lambda path: read_beats(options.results / path.parent.name / f"{path.stem}.json")
    tracker = Tracker(options.model)
    return lambda p: tracker.decode(Activations.load(p)) if p.suffix == ".npz" else tracker(p)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    add_source_options(parser)
    options = parser.parse_args()
    track = source_of(options)
    paths = sorted(options.folder.glob("*.beats"))
    pairs = [(read_beats(path), track(path.with_suffix(".npz"))) for path in paths]
    scores = [score_track(*pair) for pair in pairs]
    for name in F_MEASURES:
        print(f"{name}: {np.mean([row[name] for row in scores]):.3f}")
    print(
        f"Need no correction: {sum(needs_no_correction(*pair) for pair in pairs)} of {len(pairs)}"
    )
    print_levels_and_confidence(pairs)
    print_sections(pairs)


if __name__ == "__main__":
    main()
