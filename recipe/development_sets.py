"""The recordings that `fit_decoder.py` fits to: their activations, and what is made from those.

A set is a folder with NAME.beats, and NAME.opus or another audio file. Where the audio cannot be
had, NAME.npz gives the chroma, and log-mel/NAME.npy.xz the spectrogram times 2.5, as int8.
"""

import io
import lzma
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from musicality import Activations, Rhythm, read_beats
from musicality.audio import AUDIO_SUFFIXES, decode_file, to_mono
from musicality.model_file import Model
from musicality.network.features import FPS
from musicality.network.heads import POOLING, TEMPO_BPMS
from musicality.postprocess.evidence import Evidence

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from songs import unknown_phases
from sure_peaks import FAULTS, draw_peaks, is_fast_enough

FOLDS = 5
LOG_MEL_SCALE = 2.5
STEPS_PER_SECOND = FPS / POOLING
WHOLE_SONG_SECONDS = 60  # A set whose median recording is longer holds whole songs.
CLIP_STEPS = 188
MIX_BPM = 128


@dataclass(frozen=True, eq=False)
class Song:
    set: str
    name: str
    fold: int
    evidence: Evidence
    truth: Rhythm
    is_whole: bool = False


@dataclass(frozen=True)
class Medley:
    """Songs in one recording, with the step of each cut and how many steps it may be off by."""

    kind: str
    fold: int
    evidence: Evidence
    cuts: list[tuple[float, float]]


def infer(model: Model, annotation: Path) -> Activations:
    for suffix in AUDIO_SUFFIXES:
        if (audio := annotation.with_suffix(suffix)).exists():
            return model.infer(to_mono(decode_file(audio)))
    packed = annotation.parent / "log-mel" / f"{annotation.stem}.npy.xz"
    log_mel = np.load(io.BytesIO(lzma.decompress(packed.read_bytes())))
    chroma = Activations.load(annotation.with_suffix(".npz")).chroma
    return replace(model([log_mel.astype(np.float32) / LOG_MEL_SCALE]), chroma=chroma)


def load_set(model: Model, folder: Path, cache: Path) -> list[Song]:
    """Run the frame network on the recordings that are not yet in `cache`."""
    songs, unknown = [], unknown_phases(folder)
    for number, annotation in enumerate(sorted(folder.glob("*.beats"))):
        if not (saved := cache / folder.name / f"{annotation.stem}.npz").exists():
            infer(model, annotation).save(saved)
        truth = read_beats(annotation)
        truth = truth.replace(positions=None) if annotation.stem in unknown else truth
        evidence = Evidence(Activations.load(saved), model.beat_network)
        songs.append(Song(folder.name, annotation.stem, number % FOLDS, evidence, truth))
    is_whole = np.median([song.evidence.seconds for song in songs]) > WHOLE_SONG_SECONDS
    return [replace(song, is_whole=bool(is_whole)) for song in songs]


def make_variants(songs: list[Song], random: np.random.Generator) -> Iterator[Song]:
    """Excerpts that are cut anywhere, and the curves of a better or a worse network."""
    for number, song in enumerate(songs):
        if song.is_whole and (room := len(song.evidence.loudness) - CLIP_STEPS) > 0:
            first = int(random.integers(room))
            beats = song.truth.beats - first / STEPS_PER_SECOND
            kept = (beats >= 0) & (beats < CLIP_STEPS / STEPS_PER_SECOND)
            excerpt = song.evidence.excerpt(first, first + CLIP_STEPS)
            truth = Rhythm(beats[kept], song.truth.positions[kept])
            yield Song("excerpts", song.name, song.fold, excerpt, truth)
        elif number % 2 and is_fast_enough(song.truth):
            name = ("sure", "a tenth dropped", "all three")[number // 2 % 3]
            evidence = Evidence(draw_peaks(song.truth, FAULTS[name], random))
            yield Song(
                "spoilt peaks" if FAULTS[name] else "sure peaks",
                song.name,
                song.fold,
                evidence,
                song.truth,
            )


def make_medleys(songs: list[Song], random: np.random.Generator) -> Iterator[Medley]:
    """Each whole song alone; and medleys of up to five songs of one set and fold."""
    groups: dict[tuple[str, int], list[Song]] = {}
    for song in filter(lambda song: song.is_whole, songs):
        groups.setdefault((song.set, song.fold), []).append(song)
        yield Medley("song", song.fold, song.evidence, [])
    for (_, fold), group in groups.items():
        for kind in ("album", "sampler", "mix", "crossfades") * 2:
            shuffled = [group[index] for index in random.permutation(len(group))]
            for half in (shuffled[::2], shuffled[1::2]):
                yield splice(kind, fold, [rows_of(song, kind, random) for song in half], random)


def rows_of(song: Song, kind: str, random: np.random.Generator) -> list[np.ndarray]:
    """A song's power, chroma and tempo output, in steps. Only an album has all of it."""
    evidence, steps = song.evidence, len(song.evidence.loudness) - 1
    power = np.exp(evidence.spectrum[:steps] - np.median(evidence.loudness) + random.normal(0, 0.3))
    chroma = evidence.chroma[: 2 * steps].reshape(steps, -1).astype(np.float32)
    tempo = evidence.tempo[:steps].copy()
    if kind == "mix":
        octaves = (np.log2(MIX_BPM / song.truth.tempo) + 0.5) % 1 - 0.5
        whole, share = divmod(octaves / np.log2(TEMPO_BPMS[1] / TEMPO_BPMS[0]), 1)
        lower, higher = (np.roll(tempo[:, :-1], int(whole) + up, axis=1) for up in (0, 1))
        tempo[:, :-1] = (1 - share) * lower + share * higher
    seconds = {"album": 1e4, "sampler": random.uniform(25, 60)}.get(kind, random.uniform(60, 200))
    length = min(steps, int(seconds * STEPS_PER_SECOND))
    first = random.integers(steps - length + 1)
    return [rows[first : first + length] for rows in (power, chroma, tempo)]


def splice(
    kind: str, fold: int, songs: list[list[np.ndarray]], random: np.random.Generator
) -> Medley:
    """Join songs by gaps of 1 to 3 s, or by crossfades of 4 to 30 s. A cut may be 5 s outside."""
    joined, cuts = songs[0], []
    for song in songs[1:]:
        if kind in ("album", "sampler"):
            steps = int(random.uniform(1, 3) * STEPS_PER_SECOND)
            gap = [np.zeros((steps, rows.shape[1]), np.float32) for rows in song]
            gap[0][:], gap[2][:, -1] = np.exp(random.uniform(-26, -12)), 1
            middle = len(joined[0]) + steps / 2
            joined = [np.vstack(parts) for parts in zip(joined, gap, song, strict=True)]
        else:
            steps = min(int(random.uniform(4, 30) * STEPS_PER_SECOND), len(song[0]) // 3)
            rise, middle = np.linspace(0, 1, steps)[:, None], len(joined[0]) - steps / 2
            joined = [
                np.vstack(
                    [old[:-steps], old[-steps:] * (1 - rise) + new[:steps] * rise, new[steps:]]
                )
                for old, new in zip(joined, song, strict=True)
            ]
        cuts.append((middle, steps / 2 + 5 * STEPS_PER_SECOND))
    power, chroma, tempo = joined
    activations = Activations(
        FPS,
        np.zeros(len(power) * POOLING, np.float16),
        tempo=tempo.astype(np.float32),
        spectrum=np.log(power + 1e-13).astype(np.float16),
        chroma=chroma.reshape(2 * len(power), -1).astype(np.float16),
    )
    return Medley(kind, fold, Evidence(activations), cuts)
