"""Counts and sections beside their baselines, and what each cue adds.

    python benchmarks/phrases.py DATASET... [--model FILE] [--cues] [--four-bar-phrases PATTERN]

The baseline for counts runs on from the first of our own downbeats, so only the choice of the 1
differs. That for sections is Laplacian segmentation, and needs librosa and scikit-learn.
Songs with no counts are left out, unless their names match the pattern: those are taken to be made
of four-bar phrases from their first bar.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from musicality import Rhythm, Section
from musicality.audio import SAMPLE_RATE, read_mono
from musicality.datasets import open_dataset
from musicality.evaluation.scores import score_track
from musicality.evaluation.section_scores import SECTION_METRICS
from musicality.model_file import Model
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings

COLUMNS = ("count_acc", *SECTION_METRICS)
CUES = ("first_bar_weight", "network_count_weight", "entry_weight", "opening_bonus")
CLUSTERS = 5


def from_first_downbeat(rhythm: Rhythm) -> Rhythm:
    second_bar = np.cumsum(rhythm.positions == 1) % 2 == 0
    return rhythm.replace(counts=rhythm.positions + 4 * second_bar, sections=())


def laplacian(samples: np.ndarray) -> Rhythm:
    """Spectral clustering of beats (McFee and Ellis, 2014), with the usual librosa settings."""
    import librosa
    from scipy import linalg, ndimage, sparse
    from sklearn.cluster import KMeans

    beats = librosa.beat.beat_track(y=samples, trim=False)[1]
    pitch = librosa.amplitude_to_db(np.abs(librosa.cqt(samples, n_bins=252, bins_per_octave=36)))
    pitch = librosa.util.sync(pitch, beats, aggregate=np.median)
    repeats = librosa.segment.recurrence_matrix(pitch, width=3, mode="affinity", sym=True)
    repeats = librosa.segment.timelag_filter(ndimage.median_filter)(repeats, size=(1, 7))
    steps = np.square(np.diff(librosa.util.sync(librosa.feature.mfcc(y=samples), beats))).sum(0)
    chain = np.diag(np.exp(-steps / np.median(steps)), 1)
    chain += chain.T
    degrees = chain.sum(1) + repeats.sum(1)
    balance = chain.sum(1) @ degrees / (degrees @ degrees)
    graph = sparse.csgraph.laplacian(balance * repeats + (1 - balance) * chain, normed=True)
    vectors = ndimage.median_filter(linalg.eigh(graph)[1][:, :CLUSTERS], size=(9, 1))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    labels = KMeans(CLUSTERS, n_init=10, random_state=0).fit_predict(vectors)
    times = librosa.frames_to_time(librosa.util.fix_frames(beats, x_min=0))
    times = np.append(times, len(samples) / SAMPLE_RATE + 0.01)
    edges = [*np.flatnonzero(np.diff(labels, prepend=-1)), len(labels)]
    return Rhythm(
        sections=[Section(times[a], times[b], str(labels[a])) for a, b in pairwise(edges)]
    )


def readings(model: Model, samples: np.ndarray, cues: bool) -> Iterator[tuple[str, Rhythm]]:
    curves, settings = model.infer([samples]), DecoderSettings.of(model)
    yield "musicality", (ours := decode(curves, settings, beat_network=model.beat_network))
    yield "counting from the first bar", from_first_downbeat(ours)
    for cue in CUES if cues else ():
        without = settings.replace(**{cue: 0})
        yield f"without {cue}", decode(curves, without, beat_network=model.beat_network)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--cues", action="store_true")
    parser.add_argument("--four-bar-phrases", default="^$", metavar="PATTERN")
    options = parser.parse_args()
    model = Model(options.model)
    for dataset in options.datasets:
        scores, tracks = defaultdict(list), open_dataset(dataset).tracks
        on_lines = []
        for track in tracks:
            truth, regular = track.read(), re.search(options.four_bar_phrases, track.id)
            if not (regular or truth.counts.any()):
                continue
            samples = read_mono(track.audio)
            found = dict(readings(model, samples, options.cues))
            if regular:
                truth, starts = from_first_downbeat(truth), found["musicality"].sections[1:]
                on_lines += [np.abs(truth.downbeats[::4] - s.start).min() < 0.1 for s in starts]
            if truth.sections:
                found["Laplacian segmentation"] = laplacian(samples)
            for name, rhythm in found.items():
                row, given = (
                    score_track(truth, rhythm),
                    (rhythm.counts.any(), *[rhythm.sections] * len(SECTION_METRICS)),
                )
                scores[name].append(
                    [row[k] if g else None for k, g in zip(COLUMNS, given, strict=True)]
                )
        print(f"\n| {len(scores['musicality'])} of {dataset} | {' | '.join(COLUMNS)} |")
        print("|" + "---|" * (1 + len(COLUMNS)))
        for name, rows in scores.items():
            known = (
                [value for value in column if value is not None]
                for column in zip(*rows, strict=True)
            )
            print(f"| {name} | {' | '.join(f'{np.mean(v):.3f}' if v else '' for v in known)} |")
        if on_lines:
            print(f"\n{sum(on_lines)} of {len(on_lines)} section changes are on a four-bar line.")


if __name__ == "__main__":
    main()
