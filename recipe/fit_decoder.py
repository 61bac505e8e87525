"""Fits the decoder's weights to annotated recordings, cross-validated, and stores them in a model.

    python fit_decoder.py MODEL CACHE SET... [-o OUTPUT] [--ablate]

`development_sets.py` says what a SET holds. CACHE keeps this model's activations. It also gets
held-out/SET/NAME.json, each recording's result under the weights that were fitted without its
fold, which the benchmarks score with --results. Without -o, the shipped model is replaced.

The cues of cuts, level and confidence are fitted by regression. Every other weight is tried at
half and double its value in decoder_start.toml, and moves only if that gains two standard errors.
"""

import argparse
import json
import multiprocessing
import shutil
import tempfile
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
from development_sets import FOLDS, Medley, Song, load_set, make_medleys, make_variants
from played_songs import CONFIDENT, SOUND, plain_sections, score_names
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit, log_softmax, softmax

from musicality import Hints, Rhythm
from musicality.evaluation.section_scores import score_sections
from musicality.files import updating
from musicality.metrics.f_measure import beat_f_measure
from musicality.model_file import DEFAULT_MODEL, Model
from musicality.postprocess import level, pieces
from musicality.postprocess.confidence import describe_result
from musicality.postprocess.constraints import Limits
from musicality.postprocess.decoder import decode, hear_piece, number_piece
from musicality.postprocess.names import name_sections
from musicality.postprocess.passage import Passage, number_passages
from musicality.postprocess.presence import find_presence
from musicality.postprocess.pulse import find_pulse
from musicality.postprocess.sections import find_sections
from musicality.postprocess.settings import SHIPPED_WEIGHTS, DecoderSettings
from musicality.rhythm.tempo import BPM_LIMITS

START = tomllib.loads(Path(__file__).with_name("decoder_start.toml").read_text())
FACTORS = (0.5, 2)
LEVEL_RIDGE = 4.0  # With a weaker one, a few songs change a cue's weight threefold between folds.
SMALLEST_GAIN = 0.001
WHOLE_SONG_WEIGHT = 3  # A whole song counts as this many clips.
TRUE_CUT_WEIGHT, SONG_WEIGHT = 6, 10  # Each is against a false place in a medley.
NEAR_MISS_STEPS = 50  # A place so near a true cut is neither right nor wrong.
FIRST_CUT_MARGIN = 0.5  # In log odds, over those of any cut in an ordinary song.
NAMED_SHARE = 0.6  # So much of the time gets a name.
SOUND_SHARE = 0.95  # In each set, at least so many of the confident results must be sound.
MOST_CAUTION = 0.8  # In log odds. A lower confidence would no longer be a probability.
DOUBTED_SHARE = 0.2  # More doubts about songs at the right level would not be heeded.

FORKED: list[Callable] = []

Weights = list[dict[str, float]]
"""For each fold, the weights that were fitted without it; and last, those fitted to all."""


def fit_folds(weights: Weights, items: Sequence[Song | Medley], fit: Callable) -> None:
    """`fit` is given a fold's settings so far, and a mask of the items that it may learn from."""
    for fold, own in enumerate(weights):
        found = fit(DecoderSettings(**own), np.array([item.fold != fold for item in items]))
        own.update({name: round(float(value), 3) for name, value in found.items()})


def fit_positive(loss: Callable, names: Sequence[str], ridge: float) -> dict[str, float]:
    """Minimise a function that gives its value and gradient. A cue that only harms gets 0."""

    def penalised(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(weights)
        return value + ridge * weights @ weights, gradient + 2 * ridge * weights

    found = minimize(penalised, np.zeros(len(names)), jac=True, bounds=[(0, None)] * len(names))
    return dict(zip(names, found.x, strict=True))


def fit_logistic(cues: list[dict], is_true: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    """Each of `cues` has one value under each name, or a row of them."""
    rows = np.array([np.hstack([each[name] for each in cues]) for name in cues[0]]).T

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = rows @ weights
        likelihood = counts @ log_expit(np.where(is_true, odds, -odds))
        return -likelihood, counts * (expit(odds) - is_true) @ rows

    return fit_positive(loss, list(cues[0]), 0.02)


def map_songs(function: Callable, songs: list[Song]) -> list:
    """Apply a function on every core. The workers are forked, since no network can be pickled."""
    FORKED[:] = [partial(function, song) for song in songs]
    with multiprocessing.get_context("fork").Pool() as pool:
        return pool.map(run_forked, range(len(songs)), chunksize=8)


def run_forked(number: int) -> object:
    return FORKED[number]()


def find_passages(song: Song, settings: DecoderSettings) -> list[Passage]:
    pulse = hear_piece(song.evidence, Hints(), Limits(), settings)
    return number_piece(pulse, Limits(), settings)[0]


def score_passages(truth: Rhythm, passages: list[Passage]) -> list[float]:
    """Beat F and downbeat F. Where the truth has no bars, beat F stands for both."""
    beats = np.hstack([[], *(p.beats.times[p.beats.audible] for p in passages)])
    ones = np.hstack([[], *(p.bars.positions[p.beats.audible] for p in passages)]) == 1
    beat_f = beat_f_measure(truth.beats, beats)
    if not len(truth.downbeats):
        return [beat_f, beat_f]
    return [beat_f, beat_f_measure(truth.downbeats, beats[ones])]


def weigh_songs(songs: list[Song]) -> np.ndarray:
    return np.array([WHOLE_SONG_WEIGHT if song.is_whole else 1 for song in songs])


def search(weights: Weights, stage: str, songs: list[Song], score: Callable, ablates: bool) -> None:
    """Try each of a stage's weights alone. `score` gives a song's scores under some settings."""
    sets, counts = np.array([song.set for song in songs]), weigh_songs(songs)
    starts = [DecoderSettings(**own) for own in weights]

    def score_all(changes: dict[str, float], row: str | None) -> np.ndarray:
        trials = [start.replace(**changes) for start in starts]
        scores = np.array(map_songs(lambda song: score(song, trials[song.fold]), songs))
        means = (scores[sets == name].mean(axis=0) for name in dict.fromkeys(sets))
        cells = (" / ".join(f"{mean:.3f}" for mean in cell) for cell in means)
        if row:
            print(f"| {row} | {' | '.join(cells)} |", flush=True)
        return scores.mean(axis=1)

    print(f"\n| {stage}, without | {' | '.join(dict.fromkeys(sets))} |")
    before = score_all({}, "nothing")
    for name, value in START[stage].items():
        if ablates:
            score_all({name: 0}, name)
        after = [score_all({name: value * factor}, None) for factor in FACTORS]
        gains = (np.array(after) - before) * counts / counts.mean()
        for fold, own in enumerate(weights):
            seen = gains[:, [song.fold != fold for song in songs]]
            margins = seen.mean(axis=1) - 2 * seen.std(axis=1) / np.sqrt(seen.shape[1])
            if margins.max() > 0 and seen[margins.argmax()].mean() > SMALLEST_GAIN:
                own[name] = value * FACTORS[margins.argmax()]


def search_stages(weights: Weights, songs: list[Song], ablates: bool) -> None:
    def score_beats(song: Song, settings: DecoderSettings) -> list[float]:
        return score_passages(song.truth, find_passages(song, settings))

    def score_bars(song: Song, settings: DecoderSettings) -> list[float]:
        runs = [passage.beats for passage in passages[song]]
        found = number_passages(song.evidence, runs, Hints(), Limits.meters, settings)
        return score_passages(song.truth, found)

    def score_form(song: Song, settings: DecoderSettings) -> list[float]:
        found = find_sections(song.evidence, passages[song], Hints(), settings)
        scores = score_sections(plain_sections(song.truth), found)
        return [scores["boundary_f_3s"] or 0, scores["pairwise_f"] or 0]

    def time_names(song: Song, settings: DecoderSettings) -> np.ndarray:
        names = name_sections(sections[song], settings, is_played=True)
        named = [replace(s, name=name) for s, name in zip(sections[song], names, strict=True)]
        return score_names(song.truth, named)

    def fit_threshold(settings: DecoderSettings, seen: np.ndarray) -> dict[str, float]:
        for threshold in np.arange(0.95, 0, -0.025):
            trial = settings.replace(name_threshold=float(threshold))
            named = [time_names(song, trial)[0] for song in compress(formed, seen)]
            if np.mean(named) > NAMED_SHARE:
                break
        return {"name_threshold": threshold}

    def settings_of(song: Song) -> DecoderSettings:
        return DecoderSettings(**weights[song.fold])

    search(weights, "beats", songs, score_beats, ablates)
    passages = {song: find_passages(song, settings_of(song)) for song in songs}
    search(weights, "bars", songs, score_bars, ablates)
    formed = [song for song in songs if song.truth.sections and passages[song]]
    search(weights, "form", formed, score_form, ablates)
    sections = {s: find_sections(s.evidence, passages[s], Hints(), settings_of(s)) for s in formed}
    search(weights, "names", formed, lambda song, settings: time_names(song, settings)[1:], ablates)
    fit_folds(weights, formed, fit_threshold)


def fit_level(weights: Weights, start: DecoderSettings, songs: list[Song]) -> None:
    """Maximise the expected beat F of the choice, and then calibrate its probabilities."""
    names = [name for name in start.to_dict() if "level_" in name]
    cues = np.zeros((len(songs), len(level.READINGS), len(names)))
    scores = np.full(cues.shape[:2], -1.0)
    for number, song in enumerate(songs):
        evidence = song.evidence
        candidates = find_pulse(evidence, find_presence(evidence, start), BPM_LIMITS, start)
        for place, each in enumerate(candidates if len(candidates) > 1 else ()):
            found = level.describe_reading(evidence, each) | level.judge_reading(evidence, each)
            cues[number, place] = [found[name] for name in names]
            scores[number, place] = beat_f_measure(song.truth.beats, each.times)
    absent = -1e3 * (scores < 0)

    def fit(_: DecoderSettings, seen: np.ndarray) -> dict[str, float]:
        counts = weigh_songs(songs) * seen

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            chances = softmax(cues @ weights + absent, axis=1)
            expected = np.sum(chances * scores, axis=1)
            slopes = chances * (scores - expected[:, None])
            return -counts @ expected, -np.einsum("s,sr,src->c", counts, slopes, cues)

        found = np.array([*fit_positive(loss, names, LEVEL_RIDGE).values()])
        clear = counts * (scores.max(axis=1) > SOUND)
        best = range(len(songs)), scores.argmax(axis=1)
        scale = minimize_scalar(
            lambda scale: -clear @ log_softmax(scale * cues @ found + absent, axis=1)[best],
            bounds=(0, 2),
        ).x
        return dict(zip(names, scale * found, strict=True))

    fit_folds(weights, songs, fit)


def fit_cuts(weights: Weights, medleys: list[Medley]) -> None:
    """A logistic model of a true cut. The first cut then costs what keeps songs whole."""
    cues, labels, counts = [], [], []
    for medley in medleys:
        blocks = pieces.describe_blocks(medley.evidence)
        places, own = pieces.describe_cuts(blocks, 0, len(blocks.cuts))
        label = np.zeros(len(places), bool)
        count = np.full(len(places), 1 if medley.cuts else SONG_WEIGHT)
        for step, slack in medley.cuts if len(places) else ():
            distances = np.abs(blocks.cuts[places] - step)
            count[distances < 2 * slack + NEAR_MISS_STEPS] = 0
            label[distances.argmin()] = True
            count[distances.argmin()] = TRUE_CUT_WEIGHT * (distances.min() < slack)
        cues.append(own)
        labels.append(label)
        counts.append(count)

    def fit(settings: DecoderSettings, seen: np.ndarray) -> dict[str, float]:
        rows = (np.hstack([*compress(column, seen)]) for column in (labels, counts))
        found = fit_logistic([*compress(cues, seen)], *rows)
        settings = settings.replace(**{name: float(value) for name, value in found.items()})
        alone = compress(cues, seen & [not medley.cuts for medley in medleys])
        highest = max(np.max(settings.weigh(own), initial=0) for own in alone)
        return found | {"first_cut_cost": highest + FIRST_CUT_MARGIN}

    fit_folds(weights, medleys, fit)


def print_pieces(weights: Weights, medleys: list[Medley]) -> None:
    """A song is one piece if there is a cut at each of its ends, and none between."""
    whole: dict[str, list[bool]] = {}
    for medley in medleys:
        settings = DecoderSettings(**weights[medley.fold])
        found = np.array([step for step, _ in pieces.find_cuts(medley.evidence, settings)])
        for (start, early), (end, late) in pairwise([(-np.inf, 0), *medley.cuts, (np.inf, 0)]):
            is_inside = (found > start + early) & (found < end - late)
            ends = [
                np.isinf(step) or any(abs(found - step) <= slack)
                for step, slack in ((start, early), (end, late))
            ]
            whole.setdefault(medley.kind, []).append(all(ends) and not is_inside.any())
    for kind, songs in whole.items():
        print(f"One piece, of {len(songs)} held-out songs ({kind}): {np.mean(songs):.1%}")


def fit_confidence(weights: Weights, songs: list[Song]) -> None:
    """A logistic model of a sound result. Its bonus is then lowered until each set bears it out."""
    kept, cues, scores, rivals = [], [], [], []
    for song in songs:
        settings = DecoderSettings(**weights[song.fold])
        pulse = hear_piece(song.evidence, Hints(), Limits(), settings)
        if passages := number_piece(pulse, Limits(), settings)[0]:
            kept.append(song)
            cues.append(describe_result(song.evidence, passages, Hints()))
            scores.append(score_passages(song.truth, passages))
            rivals.append(max((each.probability for each in pulse.allowed[1:]), default=0))
    is_sound, sets = np.min(scores, axis=1) >= SOUND, np.array([song.set for song in kept])
    is_real = np.array([song.evidence.has_sound for song in kept])

    def fit(_: DecoderSettings, seen: np.ndarray) -> dict[str, float]:
        found = fit_logistic(cues, is_sound, weigh_songs(kept) * seen)
        odds = np.array([sum(found[name] * own[name] for name in own) for own in cues])
        for caution in np.arange(0, MOST_CAUTION, 0.05):
            confident = seen & is_real & (expit(odds - caution) >= CONFIDENT)
            # Each set is allowed one result that is not sound, since a small set proves little.
            wrong = Counter(sets[confident & ~is_sound])
            if all(
                n <= max(1, (1 - SOUND_SHARE) * np.sum(confident & (sets == s)))
                for s, n in wrong.items()
            ):
                break
        doubtful = np.quantile(np.array(rivals)[seen & is_sound & is_real], 1 - DOUBTED_SHARE)
        return found | {
            "confidence_bonus": max(0, found["confidence_bonus"] - caution),
            "doubt_threshold": doubtful,
        }

    fit_folds(weights, kept, fit)


def write_held_out(weights: Weights, songs: list[Song], model: Model, folder: Path) -> None:
    for song in songs:
        settings = DecoderSettings(**weights[song.fold])
        found = decode(song.evidence.activations, settings, beat_network=model.beat_network)
        (folder / song.set).mkdir(parents=True, exist_ok=True)
        (folder / song.set / f"{song.name}.json").write_text(json.dumps(found.to_dict()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path)
    parser.add_argument("--ablate", action="store_true", help="also score each weight at 0")
    options = parser.parse_args()
    model, random = Model(options.model), np.random.default_rng(0)
    real = [song for folder in options.sets for song in load_set(model, folder, options.cache)]
    songs = [*real, *make_variants(real, random)]

    values = {name: value for stage in START.values() for name, value in stage.items()}
    weights = [dict.fromkeys(DecoderSettings().to_dict(), 0) | values for _ in range(FOLDS + 1)]
    fit_level(weights, DecoderSettings(**weights[-1]), songs)
    search_stages(weights, songs, options.ablate)
    fit_cuts(weights, medleys := list(make_medleys(real, random)))
    print_pieces(weights, medleys)
    fit_confidence(weights, songs)
    write_held_out(weights, real, model, options.cache / "held-out")

    print("\n| Weight | Fitted to all | Least and most in the folds |")
    for name, value in weights[-1].items():
        folds = [own[name] for own in weights[:-1]]
        if {value, *folds} != {values.get(name)}:
            print(f"| {name} | {value:g} | {min(folds):g} to {max(folds):g} |")
    with tempfile.TemporaryDirectory() as scratch:
        model.save_copy(copy := Path(scratch, "fitted.onnx"), weights[-1])
        with updating(options.output or DEFAULT_MODEL) as output:
            shutil.copyfile(copy, output)
    if not options.output:
        SHIPPED_WEIGHTS.write_text(json.dumps(weights[-1], indent=0) + "\n")


if __name__ == "__main__":
    main()
