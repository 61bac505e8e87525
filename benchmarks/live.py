"""Live tracking on a folder of annotated recordings, as the tables in docs/accuracy.md.

    python benchmarks/live.py FOLDER [--peers PYTHON] [--every N] [--model FILE]
    python benchmarks/live.py FOLDER --whole-songs [--seconds S] [the same options]

All clips are scored clean. The room, the peers, the changes of song and the breaks take every Nth.
Whole songs are all scored, and every Nth again beside the peers, cut to S seconds. Their true
counts are taken to run on from the first bar. PYTHON is an interpreter that has the other
trackers; see live_peers.py.
"""

import argparse
import platform
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import signal

from musicality import Rhythm
from musicality.audio import decode_file, read_mono, write_audio
from musicality.datasets import open_dataset
from musicality.evaluation import evaluate
from musicality.evaluation.scores import score_track
from musicality.formats import read_beats, write_beats
from musicality.live.replay import replay

RATE = 44_100
TOLERANCE = 0.07
LOCKED_BEATS = 4
OURS = "musicality"
CHANGE_SECONDS = 12


def through_a_room(samples, generator):
    """Reverberation of 0.6 s, as loud as the direct sound; then a small microphone, in noise."""
    seconds = np.arange(round(0.6 * RATE)) / RATE
    response = generator.standard_normal(len(seconds)) * 10 ** (-3 * seconds / 0.6)
    response[seconds < 0.005] = 0
    response /= np.linalg.norm(response)
    response[0] = 1
    heard = signal.fftconvolve(samples, response)[: len(samples)]
    noise = signal.lfilter([1], [1, -0.9], generator.standard_normal(len(heard)))
    band = signal.butter(2, (200, 7000), "bandpass", fs=RATE, output="sos")
    heard, noise = signal.sosfilt(band, [heard, noise])
    heard = heard / heard.std() + 0.1 * noise / noise.std()
    return (0.5 * np.tanh(heard / 3)).astype(np.float32)


def hits(beats, truth):
    return np.abs(truth[:, None] - beats).min(axis=1, initial=np.inf) <= TOLERANCE


def lock_time(beats, truth):
    """When the first of four true beats in a row is hit, with no beat between them."""
    hit = hits(beats, truth)
    for first in range(len(truth) - LOCKED_BEATS + 1):
        start, stop = truth[first], truth[first + LOCKED_BEATS - 1]
        inside = np.sum((beats >= start - TOLERANCE) & (beats <= stop + TOLERANCE))
        if hit[first : first + LOCKED_BEATS].all() and inside == LOCKED_BEATS:
            return start
    return np.inf


def print_scores(title, references, folders):
    print(f"\n| {title} | Beat F | CMLt | Downbeat F | Median lock | Locked in 4 s |")
    print("|---" * 6 + "|")
    for name, system in evaluate(references, folders).systems.items():
        locks = np.array(
            [
                lock_time(
                    read_beats(folders[name] / f"{clip}.beats").beats,
                    read_beats(references / f"{clip}.beats").beats,
                )
                for clip in system["tracks"]
            ]
        )
        means = (system["mean"][key] for key in ("beat_f", "cmlt", "downbeat_f"))
        cells = " | ".join("no bars" if mean is None else f"{mean:.3f}" for mean in means)
        print(f"| {name} | {cells} | {np.median(locks):.1f} s | {np.mean(locks <= 4):.0%} |")


def print_changes_and_breaks(clips, model):
    """Each clip follows the one half the list away, and later loses two bars to silence."""
    locks, held = [], []
    for index, (audio, truth) in enumerate(clips):
        before = read_mono(clips[index - len(clips) // 2][0], RATE)[: CHANGE_SECONDS * RATE]
        samples = read_mono(audio, RATE)
        bars = truth.downbeats[truth.downbeats > 14][:4]
        if len(bars) == 4:
            samples[round(bars[0] * RATE) : round(bars[2] * RATE)] = 0
        end = bars[3] if len(bars) == 4 else 14
        joined = np.concatenate([before, samples[: round((end + 0.2) * RATE)]])
        beats = replay([(joined[None], RATE)], model).beats - len(before) / RATE
        locks.append(lock_time(beats, truth.beats[truth.beats < 14]))
        if len(bars) == 4:
            first, last = np.searchsorted(truth.beats, bars[[0, 3]])
            hit = hits(beats, truth.beats)
            if hit[first - LOCKED_BEATS : first].all():
                held.append(hit[first:last].all())
    print(
        f"\nAfter a cut to another song: median lock {np.median(locks):.1f} s, "
        f"{np.mean(np.array(locks) <= 6):.0%} of {len(locks)} within 6 s"
    )
    print(f"Held through two silent bars and the next: {sum(held)} of {len(held)} locked clips")


def replay_all(recordings, model):
    """Their beats. Prints the cost, which leaves out decoding but not loading the model."""
    found, used, heard = [], 0.0, 0.0
    for audio, _ in recordings:
        blocks = list(decode_file(audio))
        start = time.process_time()
        found.append(replay(blocks, model))
        used += time.process_time() - start
        heard += sum(samples.shape[1] / rate for samples, rate in blocks)
    print(f"{platform.machine()}: {used / heard:.1%} of a core")
    return found


def run_peers(python, folder, output):
    subprocess.run([python, Path(__file__).with_name("live_peers.py"), folder, output], check=True)


def score_song(truth, rhythm, end=np.inf):
    """After the first 20 s of a song that was made to a click."""
    true = truth.beats[(truth.beats > 20) & (truth.beats < end)]
    beats = rhythm.beats[(rhythm.beats > 20) & (rhythm.beats < true[-1])]
    octaves = np.log2(np.diff(beats)[np.diff(beats) < 2] * truth.tempo / 60)
    bars = octaves[: len(octaves) // 4 * 4].reshape(-1, 4)
    counts = np.nan
    if truth.positions.any() and rhythm.counts.any():
        in_pairs = truth.positions + 4 * (np.cumsum(truth.positions == 1) % 2 == 0)
        counts = score_track(truth.replace(counts=in_pairs), rhythm)["count_acc"]
    return (
        len(set(np.rint(np.median(bars, axis=1)))) == 1,
        np.abs(2 ** (octaves - np.rint(octaves)) - 1),
        # At half or double the tempo, the sparser of the two lists must lie on the other.
        max(hits(beats, true).mean(), hits(true, beats).sum() / max(1, len(beats))),
        counts,
    )


def print_song_scores(title, rows):
    """`rows` has a list of songs' scores for each name."""
    print(f"\n| {title} | One level | Intervals within 0.5% | Within 2% | In lock | Count acc. |")
    print("|---" * 6 + "|")
    for name, songs in rows.items():
        levels, errors, locked, counts = zip(*songs, strict=True)
        even = " | ".join(f"{np.mean(np.concatenate(errors) < e):.1%}" for e in (0.005, 0.02))
        count = "none" if np.isnan(counts).all() else f"{np.nanmean(counts):.3f}"
        print(f"| {name} | {sum(levels)} | {even} | {np.mean(locked):.0%} | {count} |")


def print_whole_songs(songs, options):
    found = replay_all(songs, options.model)
    scores = [score_song(truth, rhythm) for (_, truth), rhythm in zip(songs, found, strict=True)]
    rows = {audio.stem: [row] for (audio, _), row in zip(songs, scores, strict=True)}
    print_song_scores(f"{len(songs)} songs", rows | {"all": scores})
    if not options.peers:
        return
    songs, found = songs[:: options.every], {OURS: found[:: options.every]}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for index, (audio, _) in enumerate(songs):
            start = read_mono(audio, RATE)[None, : options.seconds * RATE]
            write_audio(scratch / f"{index}.wav", [(start, RATE)])
        run_peers(options.peers, scratch, scratch / "beats")
        for peer in sorted((scratch / "beats").iterdir(), reverse=True):
            found[peer.name] = [read_beats(peer / f"{n}.beats") for n in range(len(songs))]
    rows = {
        name: [score_song(t, r, options.seconds) for (_, t), r in zip(songs, rhythms, strict=True)]
        for name, rhythms in found.items()
    }
    print_song_scores(f"{len(songs)} songs, to {options.seconds} s", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--every", metavar="N", type=int, default=4)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--whole-songs", action="store_true")
    parser.add_argument("--seconds", metavar="S", type=int, default=100)
    options = parser.parse_args()
    tracks = [t for t in open_dataset(options.folder).tracks if t.audio and t.annotation]
    clips = [(track.audio, read_beats(track.annotation)) for track in tracks]
    if options.whole_songs:
        return print_whole_songs(clips, options)
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for index, (found, (_, truth)) in enumerate(
            zip(replay_all(clips, options.model), clips, strict=True)
        ):
            write_beats(found, scratch / "ours" / f"{index}.beats")
            write_beats(Rhythm(truth.beats, truth.positions), scratch / "all" / f"{index}.beats")
        print_scores(f"{len(clips)} clips, clean", scratch / "all", {OURS: scratch / "ours"})

        for folder in "some", f"clean-beats/{OURS}":
            (scratch / folder).mkdir(parents=True)
        for index in range(0, len(clips), options.every):
            name = f"{index}.beats"
            shutil.copy(scratch / "all" / name, scratch / "some")
            shutil.copy(scratch / "ours" / name, scratch / "clean-beats" / OURS)
            clean = read_mono(clips[index][0], RATE)
            room = through_a_room(clean, generator)
            write_beats(
                replay([(room[None], RATE)], options.model), scratch / "room-beats" / OURS / name
            )
            for sound, samples in ("clean", clean), ("room", room):
                write_audio(scratch / sound / f"{index}.wav", [(samples[None], RATE)])
        some = clips[:: options.every]
        for sound in "clean", "room":
            output = scratch / f"{sound}-beats"
            if options.peers:
                run_peers(options.peers, scratch / sound, output)
            folders = {folder.name: folder for folder in sorted(output.iterdir(), reverse=True)}
            print_scores(f"{len(some)} clips, {sound}", scratch / "some", folders)
    print_changes_and_breaks(some, options.model)


if __name__ == "__main__":
    main()
