"""Fits the decoder's priors to people's beat annotations, and writes them into the package.

    python fit_priors.py ANNOTATIONS

ANNOTATIONS is a copy of CPJKU/beat_this_annotations. It also holds the Harmonix Set's segment
files, in harmonix_sections/segments. GTZAN and the Beatles are never read: they score the tracker.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import lomax

from musicality.network.heads import TEMPO_BPMS
from musicality.postprocess import priors
from musicality.rhythm.sections import NAMES

# Recordings as people listen to them. The other sets are one style each, or one player to a click.
SETS = ("ballroom", "hainsworth", "harmonix", "hjdb", "jaah", "rwc", "simac", "smc", "tapcorrect")
WHOLE_SONGS = ("harmonix", "rwc", "tapcorrect")
MOST_SONGS = 300  # A larger set counts as this many, so that no one style sets the prior.
CLICK_SECONDS = 0.015  # Beats this near one line, in RMS, were made to a click.
TEMPO_SMOOTHING = 0.12  # Octaves.
METERS = range(2, 8)
PARTS = {"prechorus": "verse", "postchorus": "chorus"} | dict.fromkeys(
    ["inst", "instrumental", "solo", "transition", "breakdown"], "break"
)


class Song:
    def __init__(self, path: Path, weight: float) -> None:
        rows = np.loadtxt(path, ndmin=2)
        self.weight, self.is_whole = weight, path.parts[-4] in WHOLE_SONGS
        self.beats, first = np.unique(rows[:, 0], return_index=True)
        self.bars = np.diff(np.flatnonzero(rows[first, -1] == 1)) if rows.shape[1] > 1 else []

    @property
    def is_sequenced(self) -> bool:
        index = np.arange(len(self.beats))
        line = np.polyval(np.polyfit(index, self.beats, 1), index)
        return bool(np.std(self.beats - line) < CLICK_SECONDS)


def tapped_tempi(songs: list[Song]) -> list[float]:
    """The log density at each class of the tempo output, 0 at its peak."""
    octaves = np.log2([60 / np.median(np.diff(song.beats)) for song in songs])
    kernels = np.exp(-0.5 * ((np.log2(TEMPO_BPMS)[:, None] - octaves) / TEMPO_SMOOTHING) ** 2)
    density = kernels @ [song.weight for song in songs]
    return np.log(density / density.max() + 0.003).round(2).tolist()


def bar_rates(songs: list[Song]) -> dict[str, object]:
    """Which meters songs are in; and in whole songs, how often a bar is of another length."""
    counted = [song for song in songs if len(song.bars) >= 4]
    meters = [np.bincount(song.bars).argmax() for song in counted]
    shares = np.bincount(meters, [song.weight for song in counted], METERS.stop)[METERS] + 1
    bars, changes, lengths = 0, 1, np.ones(4)
    for song, meter in zip(counted, meters, strict=True):
        if song.is_whole and meter == 4:
            bars += len(song.bars)
            for run in np.split(song.bars, np.flatnonzero(np.diff(song.bars)) + 1):
                changes += len(run) > 2 and run[0] != meter
                # A bar of 6 is a bar of 4 and a bar of 2.
                lengths[run[0] % meter] += len(run) * (len(run) <= 2)
    return {
        "meters": (shares / shares.sum()).round(4).tolist(),
        "short_bars": (lengths[1:] / bars).round(5).tolist(),
        "meter_change": round(float(changes / bars), 5),
    }


def tail(samples: list[np.ndarray]) -> list[float]:
    """A Lomax distribution's shape and scale."""
    values = np.concatenate(samples)[::5]
    # Annotations are rounded to frames, so many are exactly 0, which no density fits.
    shape, _, scale = lomax.fit(np.maximum(values, values.mean() / 10), floc=0)
    return [round(shape, 2), round(scale, 4)]


def playing(songs: list[Song]) -> dict[str, object]:
    """How the tempo of played music moves: beat to beat, about its local median, and slowly."""
    changes, deviations, wanders = [], [], []
    for song in songs:
        log_intervals = np.log(np.diff(song.beats))
        changes.append(np.abs(np.diff(log_intervals)))
        if len(log_intervals) >= 64:
            local = np.median(sliding_window_view(log_intervals, 33), axis=1)
            deviation = np.abs(log_intervals[16:-16] - local)
            deviations.append(deviation / (deviation.mean() + 1e-3))
            blocks = song.beats[: len(song.beats) // 16 * 16].reshape(-1, 16).mean(axis=1)
            # For a tempo on a random walk, this is its step in seconds for each beat.
            wanders.append(np.std(np.diff(blocks, 2)) / np.sqrt(0.55 * 16**3))
    return {
        "interval_change": tail(changes),
        "interval_deviation": tail(deviations),
        "tempo_wander": np.quantile(wanders, [0.1, 0.3, 0.6, 0.9]).round(5).tolist(),
    }


def form(folder: Path) -> dict[str, object]:
    """The order, places and lengths of parts. Sections in a row with one name are one part."""
    order = np.full((len(NAMES) + 1,) * 2, 0.5)  # The last row is the start, and column the end.
    places, lengths, sections = np.ones((len(NAMES), 10)), [[] for _ in NAMES], []
    for path in sorted(folder.glob("*.txt")):
        rows = [line.split() for line in path.read_text().splitlines() if line.strip()]
        times = np.array([float(row[0]) for row in rows])
        words = [re.sub(r"\d", "", row[1]) for row in rows[:-1]]
        names = np.array([NAMES.index(n) if (n := PARTS.get(w, w)) in NAMES else -1 for w in words])
        sections += np.diff(times)[np.isin(words, ["verse", "chorus", "bridge"])].tolist()
        runs = np.split(np.arange(len(names)), np.flatnonzero(np.diff(names)) + 1)
        runs = [run for run in runs if names[run[0]] >= 0]
        chain = [-1, *(names[run[0]] for run in runs), -1]
        np.add.at(order, (chain[:-1], chain[1:]), 1)
        for run in runs:
            start, end = times[[run[0], run[-1] + 1]]
            places[names[run[0]], int(4.999 * (start + end) / times[-1])] += 1
            lengths[names[run[0]]].append(end - start)
    # We may give a part two letters, so a name can follow itself.
    order[:-1, :-1] += np.diag(order[:-1].sum(axis=1) * 0.15)

    def log_moments(seconds: list[float]) -> list[float]:
        logs = np.log(np.maximum(seconds, 1))
        return [round(logs.mean(), 2), round(logs.std(), 2)]

    return {
        "section_length": log_moments(sections),
        "name_order": (order / order.sum(axis=1, keepdims=True)).round(4).tolist(),
        "name_places": (places / places.sum(axis=1, keepdims=True)).round(4).tolist(),
        "name_lengths": [log_moments(seconds) for seconds in lengths],
    }


def main(folder: Path) -> None:
    songs = []
    for name in SETS:
        paths = sorted((folder / name / "annotations" / "beats").glob("*.beats"))
        songs += [Song(path, min(1, MOST_SONGS / len(paths))) for path in paths]
    songs = [song for song in songs if len(song.beats) >= 24]
    played, sequenced = ([s for s in songs if s.is_sequenced == kind] for kind in (False, True))
    entries = {
        "tempi": tapped_tempi(played),
        "played": bar_rates(played),
        "sequenced": bar_rates(sequenced),
        **playing(played),
        **form(folder / "harmonix_sections" / "segments"),
    }
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
    priors.PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Fitted to {len(played)} played and {len(sequenced)} sequenced pieces")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
