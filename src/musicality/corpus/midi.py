"""Reading MIDI files as scores, and moving their labels to what people would tap and count.

POP909's beats come from the set's own annotation, and its phrases from Dai, Zhang and Dannenberg's.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import symusic

from musicality.arrays import Floats, Ints
from musicality.corpus.score import (
    BASSES,
    CLAP,
    CRASH,
    DRUMS,
    NOTE,
    RIM,
    SNARE,
    Part,
    Score,
)
from musicality.errors import MusicalityError
from musicality.rhythm.bars import number_beats

MAX_BEATS = 20_000
_SUSTAIN, _VOLUME = 64, 7
_MELODY_NAME = re.compile(r"melod|vocal|voice|voix|canto|gesang|lead v", re.IGNORECASE)

POP909_BEAT_FILE = "beat_midi.txt"

_SNARES = (RIM, SNARE, CLAP, 40)
_CRASHES = (CRASH, 52, 55, 57)


def read_score(path: Path) -> Score:
    """Beats and bars come from the time signatures; 6/8, 9/8 and 12/8 count dotted quarters."""
    midi = load(path)
    edges, numerators = written_bars(midi, path)
    lengths, quarters = np.diff(edges), np.diff(edges) / midi.tpq
    is_compound = (numerators % 3 == 0) & (numerators > 3) & (quarters <= numerators / 2)
    counts = np.where(is_compound, numerators // 3, np.maximum(numerators, quarters)).astype(int)
    positions = number_beats(counts.tolist())
    ticks = np.repeat(edges[:-1], counts) + (positions - 1) * np.repeat(lengths / counts, counts)
    ticks = np.append(ticks, edges[-1])
    durations = np.diff(seconds_at(midi, ticks, path))
    return Score(read_parts(midi, ticks), durations, positions, np.full(len(positions), -1))


def written_bars(midi: Any, path: Path) -> tuple[Floats, Ints]:
    """The tick of each bar line and of the end, and the top number of each bar's signature."""
    meters = {0: (4, 4)} | {m.time: (m.numerator, m.denominator) for m in midi.time_signatures}
    stops = [*list(meters)[1:], midi.end() + midi.tpq]
    edges = [0.0]
    numerators: list[int] = []
    for (count, unit), stop in zip(meters.values(), stops, strict=True):
        if count < 1 or unit < 1:
            raise MusicalityError(f"{path}: has an impossible time signature")
        note = 4 * midi.tpq / unit
        while (left := round((stop - edges[-1]) / note)) > 0:  # A new signature may cut a bar.
            if max(stop / midi.tpq, len(numerators)) > MAX_BEATS:
                raise MusicalityError(f"{path}: longer than the limit of {MAX_BEATS} beats")
            numerators.append(min(count, left))
            edges.append(edges[-1] + note * count if left > count else stop)
    return np.array(edges), np.array(numerators)


def seconds_at(midi: Any, ticks: Floats, path: Path) -> Floats:
    changes = np.array([0, *(tempo.time for tempo in midi.tempos), midi.end() + ticks[-1]])
    tick_seconds = np.array([500_000, *(tempo.mspq for tempo in midi.tempos)]) / (1e6 * midi.tpq)
    if not tick_seconds.all():
        raise MusicalityError(f"{path}: has a tempo of zero")
    return np.interp(ticks, changes, np.append(0, np.cumsum(np.diff(changes) * tick_seconds)))


def load(path: Path) -> Any:
    try:
        midi = symusic.Score.from_midi(path.read_bytes()).sort()
    except (OSError, RuntimeError, ValueError) as error:
        raise MusicalityError(f"{path}: not a readable MIDI file") from error
    if not midi.note_num():
        raise MusicalityError(f"{path}: has no notes")
    return midi


def read_parts(midi: Any, beat_times: Floats) -> list[Part]:
    """The tracks, with times turned from the file's unit, that of `beat_times`, into beats."""
    parts, names = [], []
    for track in midi.tracks:
        if not len(track.notes):
            continue
        read, controls = track.notes.numpy(), track.controls.numpy()
        ends = _pedalled(read["time"] + read["duration"], controls)
        notes = np.zeros(len(ends), NOTE)
        notes["start"] = np.interp(read["time"], beat_times, np.arange(len(beat_times)))
        notes["end"] = np.interp(ends, beat_times, np.arange(len(beat_times)))
        notes["pitch"], notes["velocity"] = read["pitch"], read["velocity"] / 127
        is_heard = _control_at(read["time"], controls, _VOLUME, default=100) > 10
        notes = notes[is_heard & (read["time"] < beat_times[-1]) & (ends > beat_times[0])]
        if len(notes):
            parts.append(Part(DRUMS if track.is_drum else track.program, notes))
            names.append(_name(track))
    likeness = [_melody_likeness(part, name) for part, name in zip(parts, names, strict=True)]
    if max(likeness, default=0) > 0:
        best = int(np.argmax(likeness))
        parts[best] = replace(parts[best], melody=True)
    return parts


def _name(track: Any) -> str:
    try:
        return str(track.name)
    except UnicodeDecodeError:
        return ""


def _control_at(times: Floats, controls: Any, number: int, default: int) -> Ints:
    chosen = controls["number"] == number
    values = np.concatenate([[default], controls["value"][chosen]])
    return values[np.searchsorted(controls["time"][chosen], times, side="right")]


def _pedalled(ends: Floats, controls: Any) -> Floats:
    lifts = controls["time"][(controls["number"] == _SUSTAIN) & (controls["value"] < 64)]
    if not len(lifts):
        return ends
    next_lift = lifts[np.minimum(np.searchsorted(lifts, ends), len(lifts) - 1)]
    held = _control_at(ends, controls, _SUSTAIN, default=0) >= 64
    return np.where(held, np.maximum(next_lift, ends), ends)


def _melody_likeness(part: Part, name: str) -> float:
    """High for one varied line in a singer's range; 0 for what cannot be the tune."""
    notes = part.notes
    if part.program == DRUMS or part.program in BASSES or len(notes) < 40:
        return 0
    if _MELODY_NAME.search(name):
        return 1e9
    gaps = np.diff(notes["start"])
    if np.mean(gaps < 0.06) > 0.2 or not 52 <= np.median(notes["pitch"]) <= 86:
        return 0
    stepwise = np.mean(np.abs(np.diff(notes["pitch"])) <= 2)
    return float(min(len(notes), 400) * stepwise * np.minimum(gaps, 2).std())


def read_pop909(path: Path, phrases: Path | None) -> Score:
    """`phrases` is the folder that holds a folder of labels for each song."""
    try:
        times, _, is_downbeat = np.loadtxt(path.with_name(POP909_BEAT_FILE), ndmin=2).T
    except ValueError as error:
        raise MusicalityError(
            f"{path.with_name(POP909_BEAT_FILE)}: not POP909's three columns"
        ) from error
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


def at_tapped_level(score: Score) -> Score:
    """A quarter note is often double or half the felt beat: put the snare on 2 and 4."""
    if score.meter not in (2, 4):
        return score
    snares = score.drums[np.isin(score.drums["pitch"], _SNARES)]
    eighths = np.round(snares["start"] * 2).astype(np.int64)
    beats = np.minimum(eighths // 2, len(score.positions) - 1)
    slots = ((score.positions[beats] - 1) * 2 + eighths % 2) % 8
    share = np.bincount(slots, snares["velocity"] ** 3, minlength=8).astype(np.float64)
    share = share / share.sum() if len(snares) >= 24 else np.zeros(8)
    if share[1::2].sum() > 0.7 and score.bpm < 90:
        return doubled(score)
    half_time = share[4] > 0.6 and score.bpm > 120
    if half_time or score.bpm > (215 if share[2] + share[6] > 0.5 else 185):
        return _halved(score)
    return score


def with_checked_bars(score: Score) -> Score:
    """Without its positions, if the chords change clearly more on another beat than on 1."""
    if score.meter < 2:
        return score
    change, positions = score.chord_changes[2:-1], score.positions[2:-1]
    by_position = np.bincount(positions, change, minlength=3) / np.maximum(
        np.bincount(positions, minlength=3), 1
    )
    if by_position[2 : score.meter + 1].max(initial=0) > 1.2 * by_position[1] + 0.01:
        return replace(score, positions=np.zeros_like(score.positions))
    return score


def with_inferred_phrases(score: Score) -> Score:
    """Pair the bars wherever entries and crashes fall clearly on every other one."""
    starts = np.flatnonzero(score.positions == 1)
    if score.meter not in (3, 4) or len(starts) < 16:
        return score
    change = section_change(score, starts.astype(np.float64)) ** 2
    alternating = change * (-1) ** np.arange(len(starts))
    window = np.hanning(15)
    lead = np.convolve(alternating, window, "same") / (np.convolve(change, window, "same") + 0.5)
    parity = np.where(np.abs(lead) > 0.45, (np.arange(len(starts)) + (lead < 0)) % 2, -1)
    bar = np.cumsum(score.positions == 1) - 1
    return replace(score, phrase_bars=np.where(bar >= 0, parity[bar], -1))


def section_change(score: Score, starts: Floats) -> Floats:
    """For each bar: parts that enter and stay, or stop and stay out, and a crash on its 1."""
    change = np.zeros(len(starts))
    for part in score.pitched_parts:
        if not part.melody:  # A tune's pickup enters a bar early.
            playing = np.histogram(part.notes["start"] + 0.6, np.append(starts, np.inf))[0] > 0
            before, after = playing[:-3] | playing[1:-2], playing[2:-1] & playing[3:]
            was, now = playing[:-3] & playing[1:-2], playing[2:-1] | playing[3:]
            change[2:-1] += (after & ~before) + 0.3 * (was & ~now)
    crashes = score.drums["start"][np.isin(score.drums["pitch"], _CRASHES)]
    return np.minimum(change, 2) + np.isin(starts, np.round(crashes * 2) / 2)


def doubled(score: Score) -> Score:
    length = len(score.durations)
    positions = (np.repeat(score.positions - 1, 2) * 2 + np.tile([0, 1], length)) % 4 + 1
    parts = score.retimed(np.array([0.0, length]), np.array([0.0, 2 * length]))
    return Score(parts, np.repeat(score.durations / 2, 2), positions, np.full(2 * length, -1))


def _halved(score: Score) -> Score:
    kept = np.flatnonzero(score.positions % 2 == 1)
    edges = np.append(kept, len(score.durations)).astype(np.float64)
    # Which of two old bars starts a new one is known only where the phrases show it.
    parity = with_inferred_phrases(score).phrase_bars[kept]
    positions = np.where(parity >= 0, parity * 2 + (score.positions[kept] + 1) // 2, 0)
    return Score(
        score.retimed(edges, np.arange(len(edges), dtype=np.float64)),
        np.add.reduceat(score.durations, kept),
        positions,
        np.full(len(kept), -1),
    )
