"""Albums, DJ mixes and excerpts made from whole songs, as the tables in docs/accuracy.md.

    python benchmarks/mixes.py FOLDER [--model FILE]

Each song in FOLDER has audio and beats, and one exact tempo in 4/4. In a mix, its speed and pitch
change together, as on a turntable, and eight bars of it overlap the next song.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from musicality import Rhythm, Tracker
from musicality.audio import SAMPLE_RATE, read_mono
from musicality.datasets import open_dataset
from musicality.metrics.f_measure import beat_f_measure

GAP_SECONDS = 2
SLACK_SECONDS = 5
MIX_SONGS, OVERLAP_BEATS, MOST_MIXED_BEATS = 5, 32, 320
ALBUM_SONGS = 6
EXCERPTS = 4  # Of each song, and of each kind.
AGREES = 0.9


@dataclass(frozen=True)
class Song:
    samples: np.ndarray
    truth: Rhythm
    alone: Rhythm


def count_whole(found: Rhythm, spans: list[tuple[float, float]]) -> int:
    """Count the songs whose span one piece covers for 80%, which reaches into no other song's."""
    overlaps = np.array(
        [
            [max(0, min(p.end, end) - max(p.start, start)) for p in found.pieces]
            for start, end in spans
        ]
    )
    touches = overlaps > SLACK_SECONDS
    is_own = touches & (touches.sum(axis=0) == 1) & (touches.sum(axis=1, keepdims=True) == 1)
    return int(np.sum((overlaps * is_own).sum(axis=1) > 0.8 * np.ptp(spans, axis=1)))


def score_album(tracker: Tracker, songs: list[Song]) -> tuple[int, list[float]]:
    """How many songs are one piece, and each one's beat F against its result alone."""
    gap = np.zeros(GAP_SECONDS * SAMPLE_RATE, np.float32)
    found = tracker(np.concatenate([part for s in songs for part in (s.samples, gap)]), SAMPLE_RATE)
    starts = np.cumsum([0, *(len(song.samples) / SAMPLE_RATE + GAP_SECONDS for song in songs)])
    spans = [tuple(start + s.alone.beats[[0, -1]]) for s, start in zip(songs, starts, strict=False)]
    own = np.split(found.beats, np.searchsorted(found.beats, starts[1:-1] - GAP_SECONDS / 2))
    pairs = zip(songs, own, starts, strict=False)
    return count_whole(found, spans), [beat_f_measure(s.alone.beats, b - t) for s, b, t in pairs]


def score_mix(tracker: Tracker, songs: list[Song], bpms: np.ndarray) -> tuple[int, float]:
    """How many songs are one piece, and the mix's beat F. The tempo moves during each overlap."""
    counts = [min(MOST_MIXED_BEATS, (len(song.truth.beats) - 1) // 16 * 16) for song in songs]
    firsts = np.cumsum([0, *(count - OVERLAP_BEATS for count in counts)])
    total = firsts[-1] + OVERLAP_BEATS
    knots = [0, *(first + beat for first in firsts[1:-1] for beat in (0, OVERLAP_BEATS)), total]
    beats = np.append(0, np.cumsum(60 / np.interp(np.arange(total), knots, np.repeat(bpms, 2))))
    places = np.interp(
        np.arange(int(beats[-1] * SAMPLE_RATE)) / SAMPLE_RATE, beats, range(total + 1)
    )
    mix, spans = np.zeros(len(places), np.float32), []
    for song, first, count in zip(songs, firsts, counts, strict=False):
        during = slice(*np.searchsorted(places, [first, first + count]))
        own = places[during] - first
        source = np.interp(own, np.arange(len(song.truth.beats)), song.truth.beats) * SAMPLE_RATE
        fade_in, fade_out = OVERLAP_BEATS * (first > 0), OVERLAP_BEATS * (first + count < total)
        gain = np.sqrt(
            np.interp(own, [-1e-9, fade_in, count - fade_out, count + 1e-9], [0, 1, 1, 0])
        )
        sound = np.interp(source, np.arange(len(song.samples)), song.samples)
        mix[during] += 0.1 * gain * sound / song.samples.std()
        spans.append((beats[first + fade_in], beats[first + count - fade_out]))
    found = tracker(mix, SAMPLE_RATE)
    return count_whole(found, spans), beat_f_measure(beats[:-1], found.beats)


def score_excerpt(tracker: Tracker, song: Song, start: float, seconds: float) -> list[bool]:
    """Whether its beats agree with those of the whole song, and whether its downbeats do too."""
    samples = song.samples[round(start * SAMPLE_RATE) :][: round(seconds * SAMPLE_RATE)]
    found, scores = tracker(samples, SAMPLE_RATE), []
    for whole, own in ((song.alone.beats, found.beats), (song.alone.downbeats, found.downbeats)):
        whole = whole[(whole >= start) & (whole < start + seconds)] - start
        scores.append(beat_f_measure(whole, own, trim=False))
    return [scores[0] > AGREES, min(scores) > AGREES]


def print_excerpts(tracker: Tracker, songs: list[Song], random: np.random.Generator) -> None:
    """Each cut is tried at a length of whole bars, and at one that is up to two beats off."""
    results: dict[tuple[str, str], list] = {}
    for song in songs:
        beat = 60 / song.truth.tempo
        for cut in ("on a beat or an off-beat", "anywhere") * (EXCERPTS // 2):
            seconds = 4 * beat * round(random.uniform(10, 30) / (4 * beat))
            start = random.uniform(0, len(song.samples) / SAMPLE_RATE - seconds - 5 * beat)
            if cut != "anywhere":
                start = song.truth.beats[0] + round(2 * start / beat) * beat / 2
            other = random.choice([-1, 1]) * random.uniform(0.2, 1.8) * beat
            for length, extra in (("whole bars", 0), ("other", other)):
                score = score_excerpt(tracker, song, start, seconds + extra)
                results.setdefault((cut, length), []).append(score)
    for (cut, length), scores in results.items():
        beats, bars = np.mean(scores, axis=0)
        print(
            f"{len(scores)} excerpts cut {cut}, length {length}: beats {beats:.0%}, bars {bars:.0%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    tracker, random, songs = Tracker(options.model), np.random.default_rng(0), []
    for track in open_dataset(options.folder).tracks:
        samples = read_mono(track.audio)
        songs.append(Song(samples, track.read(), tracker(samples, SAMPLE_RATE)))
    songs = [songs[index] for index in random.permutation(len(songs))]
    print(
        f"Songs that are one piece: {sum(len(s.alone.pieces) == 1 for s in songs)} of {len(songs)}"
    )

    albums = [
        score_album(tracker, songs[n : n + ALBUM_SONGS]) for n in range(0, len(songs), ALBUM_SONGS)
    ]
    same = np.concatenate([scores for _, scores in albums]) > AGREES
    print(
        f"In albums: {sum(whole for whole, _ in albums)} are one piece; {same.sum()} are as alone"
    )

    # A DJ mixes songs of like tempo.
    by_tempo = sorted(
        (s for s in songs if len(s.truth.beats) > 4 * OVERLAP_BEATS), key=lambda s: s.truth.tempo
    )
    groups = [
        by_tempo[n : n + MIX_SONGS] for n in range(0, len(by_tempo) - MIX_SONGS + 1, MIX_SONGS)
    ]
    groups = [[group[index] for index in random.permutation(MIX_SONGS)] for group in groups]
    alone = np.mean([beat_f_measure(s.truth.beats, s.alone.beats) for g in groups for s in g])
    for kind in ("at one tempo", "with ramps"):
        tempi = (np.array([song.truth.tempo for song in group]) for group in groups)
        tempi = (
            own if kind == "with ramps" else np.full(MIX_SONGS, np.median(own)) for own in tempi
        )
        whole, scores = np.transpose(
            [score_mix(tracker, *pair) for pair in zip(groups, tempi, strict=True)]
        )
        print(
            f"{len(groups)} mixes {kind}: beat F {scores.mean():.3f}, and {alone:.3f} alone",
            end="; ",
        )
        print(f"{whole.sum():.0f} of {MIX_SONGS * len(groups)} songs are one piece", flush=True)
    print_excerpts(tracker, songs, random)


if __name__ == "__main__":
    main()
