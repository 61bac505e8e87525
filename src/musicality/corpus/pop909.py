"""POP909: beats from the set's own annotation, and phrases from Dai, Zhang and Dannenberg's."""

import re
from pathlib import Path

import numpy as np

from musicality.arrays import Ints
from musicality.corpus.midi import load, read_parts
from musicality.corpus.score import Part, Score
from musicality.errors import MusicalityError

BEAT_FILE = "beat_midi.txt"


def read_song(path: Path, phrases: Path | None) -> Score:
    """`phrases` is the folder that holds a folder of labels for each song."""
    try:
        times, _, is_downbeat = np.loadtxt(path.with_name(BEAT_FILE), ndmin=2).T
    except ValueError as error:
        raise MusicalityError(f"{path.with_name(BEAT_FILE)}: not POP909's three columns") from error
    parts = read_parts(load(path).to("second"), times)
    index = np.arange(len(times) - 1)
    last_downbeat = np.maximum.accumulate(np.where(is_downbeat[:-1] > 0, index, -1))
    positions = np.where(last_downbeat >= 0, index - last_downbeat + 1, 0)
    phrase_bars = np.full(len(index), -1)
    letters = np.full(len(index), "")
    labels = phrases / path.parent.name if phrases else None
    if labels and labels.is_dir() and (first := _first_labelled_beat(labels, parts)) is not None:
        text = (labels / "human_label1.txt").read_text()
        form = [(name, int(length)) for name, length in re.findall(r"([A-Za-z])(\d+)", text)]
        bars = np.concatenate([np.arange(length) for _, length in form])
        names = np.array([name for name, length in form for _ in range(length)])
        covered = (index >= first) & (index < first + 4 * len(bars))
        if np.mean(((index - first) % 4 + 1 == positions)[covered]) > 0.95:
            phrase_bars[covered] = bars[(index[covered] - first) // 4]
            letters[covered] = names[(index[covered] - first) // 4]
        else:  # The two annotations disagree on the bar lines, and either may be wrong.
            positions[:] = 0
    return Score(parts, np.diff(times), positions, phrase_bars, letters=letters)


def _first_labelled_beat(labels: Path, parts: list[Part]) -> int | None:
    """The labels count from the start of `melody.txt`: slide that along the MIDI melody."""
    pitches, sixteenths = np.loadtxt(labels / "melody.txt", dtype=np.int64, ndmin=2).T
    written = _keys(np.cumsum(sixteenths) - sixteenths, pitches)[pitches > 0]
    for part in parts:
        if part.melody:
            played = _keys(np.round(part.notes["start"] * 4).astype(np.int64), part.notes["pitch"])
            matches = {beat: np.isin(written + beat * 48, played).mean() for beat in range(-16, 33)}
            best = max(matches, key=lambda beat: matches[beat])
            return best if matches[best] > 0.7 else None
    return None


def _keys(sixteenths: Ints, pitches: Ints) -> Ints:
    return sixteenths * 12 + pitches % 12
