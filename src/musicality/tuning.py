"""Scoring a trained model on annotated tracks, and searching its decoder's settings.

The network runs once for each track, and its activations are kept on disk. No PyTorch is needed.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from musicality.audio import decode_file, to_mono
from musicality.datasets import Track, open_dataset
from musicality.datasets.meta import MODEL_LABELLED, UNCHECKED
from musicality.datasets.splits import in_part
from musicality.errors import MusicalityError
from musicality.evaluation.scores import score_track
from musicality.evaluation.sources import ACTIVATION_SUFFIXES, list_by_suffix, pair
from musicality.metrics.f_measure import beat_f_measure
from musicality.metrics.frame_accuracy import FrameCounts, frame_counts, peak_f
from musicality.metrics.matching import TOLERANCE
from musicality.model_file import Model
from musicality.network.activations import VERSION, Activations
from musicality.network.beat_network import BeatNetwork
from musicality.network.targets import SIGMA_FRAMES, make_targets
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Rhythm
from musicality.rhythm.bars import bar_lengths
from musicality.rhythm.record import as_bars_and_counts

_UNTRUSTED = (*UNCHECKED, MODEL_LABELLED)


SEARCHED = (
    *("presence_threshold", "beat_bonus", "change_weight", "deviation_weight"),
    *("sure_beat_weight", "grid_break_cost", "off_grid_cost", "part_cost", "grid_shift_cost"),
    *("network_level_weight", "network_bar_weight", "sure_bar_weight", "irregular_bar_weight"),
    *("meter_prior_weight", "played_phase_weight", "exact_phase_weight", "first_downbeat_bonus"),
    *("restart_cost", "first_bar_weight", "network_count_weight", "entry_weight", "opening_bonus"),
    *("section_bonus", "boundary_cost", "new_letter_cost"),
)
"""The weights that differ most between kinds of music. The recipe fits the others too."""

_METRICS = ("beat_f", "cmlt", "amlt", "downbeat_f", "position_acc", "count_acc", "boundary_f")
_PROBABILITIES = ("presence_threshold",)
_FROM_ZERO = 0.5  # Where a weight that is switched off is first tried.
_STEP = 1.6
_MAX_MOVES = 4
_SMALLEST_GAIN = 0.001  # Less is chance, and following it fits the tracks and not the music.


@dataclass(frozen=True)
class Case:
    reference: Rhythm
    path: Path
    beat_network: BeatNetwork | None

    def activations(self) -> Activations:
        return Activations.load(self.path)

    def decoded(self, settings: DecoderSettings, activations: Activations | None = None) -> Rhythm:
        return decode(activations or self.activations(), settings, beat_network=self.beat_network)


def annotated_tracks(
    folder: Path, split: str | None, fold: int | None = None, activations: Path | None = None
) -> dict[str, Track]:
    """The tracks with audio and a trusted annotation, by the digest of their audio.

    The files in a folder of saved `activations` stand in for the audio.
    """
    every = open_dataset(folder).tracks
    chosen = in_part(folder, every, split, fold)
    if activations is not None:
        claims = pair(every, list_by_suffix(activations, ACTIVATION_SUFFIXES)).claims
        saved = {id: files[0].annotation for id, files in claims.items() if len(files) == 1}
        chosen = [replace(track, audio=saved.get(track.id)) for track in chosen]
    tracks = {
        _digest(track.audio): track
        for track in chosen
        if track.audio and track.annotation and track.meta.state not in _UNTRUSTED
    }
    if not tracks:
        part = f"the part '{split}' " if split else ""
        sound = f"activations in {activations}" if activations else "audio"
        raise MusicalityError(f"{folder}: {part}has no track with {sound} and a checked annotation")
    return tracks


def prepare(model: Model, tracks: Iterable[tuple[str, Track]], cache: Path) -> list[Case]:
    folder = cache / f"{_digest(model.path)}-{VERSION}"
    cases = []
    for digest, track in tracks:
        assert track.audio is not None
        is_saved = track.audio.suffix.lower() in ACTIVATION_SUFFIXES
        path = track.audio if is_saved else folder / f"{digest}.npz"
        cases.append(Case(as_bars_and_counts(track.read()), path, model.beat_network))
        if not path.exists():
            model.infer(to_mono(decode_file(track.audio))).save(path)
    return cases


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error


def compare_frame_and_event_scores(
    cases: Sequence[Case], settings: DecoderSettings, threshold: float
) -> dict[str, dict[str, float]]:
    """A row for each of the curves "beat", "one" and "last" that model and dataset both have."""
    counts: dict[str, FrameCounts] = defaultdict(FrameCounts)
    peak_scores, track_scores = defaultdict(list), defaultdict(list)
    for case in cases:
        curves, reference = case.activations(), case.reference
        size, window = curves.group_size, TOLERANCE * curves.fps
        targets = make_targets(
            reference, reference.beats * curves.fps, len(curves.beat), size, SIGMA_FRAMES
        )
        true, found = _events(reference, size), _events(case.decoded(settings, curves), size)
        for name, curve in zip(true, (curves.beat, *curves.group_edges()), strict=True):
            if curve is None or not len(true[name]):
                continue
            mask = None if name == "beat" else targets["labelled"]
            counts[name] += frame_counts(curve, targets[name], mask, threshold)
            peak_scores[name].append(
                peak_f(curve, targets[name], threshold, tolerance_frames=window)
            )
            track_scores[name].append(beat_f_measure(true[name], found[name], trim=False))
    return {
        name: {
            "frame_accuracy": frames.accuracy,
            "balanced_accuracy": frames.balanced_accuracy,
            "true_positive_rate": frames.true_positive_rate,
            "precision": frames.precision,
            "peak_f": fmean(peak_scores[name]),
            "full_track_f": fmean(track_scores[name]),
        }
        for name, frames in counts.items()
    }


def _events(rhythm: Rhythm, group_size: int) -> dict[str, list[float]]:
    labels = rhythm.counts if group_size == 8 else rhythm.positions
    return {
        "beat": rhythm.beats.tolist(),
        "one": rhythm.beats[labels == 1].tolist(),
        "last": rhythm.beats[(labels > 0) & (labels == bar_lengths(labels))].tolist(),
    }


def mean_scores(cases: Sequence[Case], settings: DecoderSettings) -> dict[str, float]:
    """ "left_empty" is the share of tracks annotated as having no beat that are given none."""
    scores = defaultdict(list)
    for case in cases:
        estimate = case.decoded(settings)
        track = score_track(case.reference, estimate)
        for name in _METRICS:
            if track[name] is not None:
                scores[name].append(track[name])
        if not len(case.reference.beats):
            scores["left_empty"].append(not len(estimate.beats))
    return {name: fmean(values) for name, values in scores.items()}


def search(
    cases: Sequence[Case], start: DecoderSettings, on_setting: Callable[[], object] = lambda: None
) -> DecoderSettings:
    """Move each setting up or down for as long as the mean of all the scores rises."""

    def objective(settings: DecoderSettings) -> float:
        return fmean(mean_scores(cases, settings).values() or [0])

    best, best_score = start, objective(start)
    for name in SEARCHED:
        for factor in (_STEP, 1 / _STEP):
            unmoved = best
            for _ in range(_MAX_MOVES):
                trial = _scaled(best, name, factor)
                if (score := objective(trial)) < best_score + _SMALLEST_GAIN:
                    break
                best, best_score = trial, score
            if best is not unmoved:
                break
        on_setting()
    return best


def _scaled(settings: DecoderSettings, name: str, factor: float) -> DecoderSettings:
    old = settings.to_dict()[name]
    new = old * factor / (1 - old + old * factor) if name in _PROBABILITIES else old * factor
    new = new or _FROM_ZERO * factor
    return settings.replace(**{name: round(new, 6)})
