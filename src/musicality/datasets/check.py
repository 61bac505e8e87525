"""Finding the slips that people make when they annotate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.datasets.dataset import Dataset
from musicality.datasets.duration import declared_seconds, decoded_seconds
from musicality.datasets.track import Track
from musicality.errors import MusicalityError, collected_warnings
from musicality.rhythm import Rhythm
from musicality.rhythm.pauses import RESTART_BEATS, relative_intervals, restarts

# Lengths of an interval, in beats of the tempo around it.
_DOUBLED, _MISSING = 0.62, 1.7
# Decoders disagree by up to this much on where an MP3 starts.
_EDGE_SECONDS = 0.05


@dataclass(frozen=True)
class Problem:
    kind: str
    time: float | None
    message: str


def check_dataset(dataset: Dataset) -> Iterator[tuple[Track, list[Problem]]]:
    """Each annotated track with its problems. A set of annotations alone is not missing audio."""
    expects_audio = any(track.audio for track in dataset.tracks)
    for track in dataset.tracks:
        if track.annotation is not None:
            problems = _check_track(track)
            if expects_audio and track.audio is None:
                problems.append(Problem("no-audio", None, "no audio file has this name"))
            yield track, problems


def check_rhythm(rhythm: Rhythm, seconds: float | None = None) -> list[Problem]:
    """Problems in order of time. `seconds` is the audio's length."""
    lengths, afresh = relative_intervals(rhythm.beats), restarts(rhythm.beats)
    problems = [
        *_odd_intervals(rhythm.beats, lengths),
        *_broken_numbering("position", rhythm.beats, rhythm.positions, afresh),
        *_broken_numbering("count", rhythm.beats, rhythm.counts, afresh),
        *_counts_off_the_bar(rhythm),
        *_outside_audio(rhythm.beats, seconds),
    ]
    return sorted(problems, key=lambda problem: problem.time or 0)


def _check_track(track: Track) -> list[Problem]:
    problems: list[Problem] = []
    with collected_warnings() as caught:
        rhythm, seconds = Rhythm(), None
        try:
            rhythm = track.read()
            _ = track.meta
        except MusicalityError as error:
            problems.append(Problem("unreadable", None, str(error)))
        try:
            if track.audio is not None:
                seconds = declared_seconds(track.audio)
                if (rhythm.beats > seconds).any():
                    seconds = decoded_seconds(track.audio)
        except MusicalityError as error:
            problems.append(Problem("unreadable", None, str(error)))
    problems += [Problem("damaged", None, message) for message in caught]
    return problems + check_rhythm(rhythm, seconds)


def _odd_intervals(beats: Floats, lengths: Floats) -> Iterator[Problem]:
    short = lengths < _DOUBLED
    # One extra beat can make two short intervals.
    for index in np.flatnonzero(short & ~np.concatenate([[False], short[:-1]])):
        gap = beats[index + 1] - beats[index]
        message = f"only {gap * 1000:.0f} ms after the beat before, {lengths[index]:.2f} of a beat"
        yield Problem("doubled-beat", float(beats[index + 1]), message)
    for index in np.flatnonzero((lengths > _MISSING) & (lengths <= RESTART_BEATS)):
        gap = beats[index + 1] - beats[index]
        message = f"the beats on either side are {lengths[index]:.1f} beats apart"
        yield Problem("missing-beat", float(beats[index] + gap / round(lengths[index])), message)


def _broken_numbering(name: str, beats: Floats, labels: Ints, pause: Bools) -> Iterator[Problem]:
    """A return to 1 is always allowed: it is a short bar or a new section."""
    if labels.max(initial=0) <= 1:  # Downbeats alone are marked.
        return
    before, after = labels[:-1], labels[1:]
    judged = (before > 0) & (after > 0) & ~pause
    repeated = after == before
    for index in np.flatnonzero(judged & (repeated | ((after != before + 1) & (after != 1)))):
        kind = f"{'repeated' if repeated[index] else 'skipped'}-{name}"
        message = f"{name} {after[index]} follows {before[index]}"
        yield Problem(kind, float(beats[index + 1]), message)


def _counts_off_the_bar(rhythm: Rhythm) -> Iterator[Problem]:
    wrong = rhythm.beats[(rhythm.counts == 1) & (rhythm.positions > 1)]
    if len(wrong):
        message = f"count 1 is not on a downbeat, {len(wrong)} in all"
        yield Problem("count-off-bar", float(wrong[0]), message)


def _outside_audio(beats: Floats, seconds: float | None) -> Iterator[Problem]:
    if len(early := beats[beats < -_EDGE_SECONDS]):
        yield Problem("before-start", float(early[0]), f"beats before time 0: {len(early)}")
    if seconds is not None and len(late := beats[beats > seconds + _EDGE_SECONDS]):
        message = f"beats after the audio ends at {seconds:.2f} s: {len(late)}"
        yield Problem("past-end", float(late[0]), message)
