"""Plays tracker modules with libopenmpt, and labels them from their own rows and patterns.

    python label_modules.py RECORDINGS

A module does not say how many rows make a beat. Only patterns of 32, 64 or 128 rows are kept, with
the power of two that gives a middling tempo, and only if the onsets agree.
"""

import ctypes
import sys
from pathlib import Path

import numpy as np
from passages import LONGEST_SECONDS, onset_strength, save_held_out, save_passage

from musicality import Rhythm
from musicality.audio import SAMPLE_RATE

SUFFIXES = (".mod", ".xm", ".s3m", ".it")
HELD_OUT = ("pingus-data", "freedroid-data")
SLOWEST_BPM = 82
BLOCK_SAMPLES = 96

openmpt = ctypes.CDLL("libopenmpt.so.0")
openmpt.openmpt_module_create_from_memory2.restype = ctypes.c_void_p


def play(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples, the time at which each row starts, and its number in its pattern."""
    content = path.read_bytes()
    module = ctypes.c_void_p(
        openmpt.openmpt_module_create_from_memory2(
            content, ctypes.c_size_t(len(content)), *[None] * 7
        )
    )
    samples = np.zeros(LONGEST_SECONDS * SAMPLE_RATE + BLOCK_SAMPLES, np.float32)
    done, times, rows = 0, [], []
    while module and done < LONGEST_SECONDS * SAMPLE_RATE:
        block = ctypes.c_void_p(samples.ctypes.data + done * samples.itemsize)
        size = ctypes.c_size_t(BLOCK_SAMPLES)
        if not (read := openmpt.openmpt_module_read_float_mono(module, SAMPLE_RATE, size, block)):
            break
        if [row := openmpt.openmpt_module_get_current_row(module)] != rows[-1:]:
            times.append((done + read / 2) / SAMPLE_RATE)
            rows.append(row)
        done += read
    if module:
        openmpt.openmpt_module_destroy(module)
    return samples[:done] / (np.abs(samples).max() + 0.1), np.array(times), np.array(rows)


def whole_patterns(times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The indices of the longest run of patterns that are played whole, at one tempo."""
    runs: list[list[np.ndarray]] = [[]]
    pace = 0.0
    for pattern in np.split(np.arange(len(rows)), np.flatnonzero(rows == 0)):
        if len(pattern) not in (32, 64, 128) or (np.diff(rows[pattern]) != 1).any():
            runs.append([])
            continue
        fours = np.diff(times[pattern[::4]])
        if np.ptp(fours) > 0.06 * fours.mean() or abs(fours.mean() / (pace or 1) - 1) > 0.03:
            runs.append([])
        if np.ptp(fours) <= 0.06 * fours.mean():
            runs[-1].append(pattern)
        pace = fours.mean()
    return np.concatenate([np.zeros(0, np.int64), *max(runs, key=len)])


def label(samples: np.ndarray, times: np.ndarray, rows: np.ndarray) -> Rhythm | None:
    kept = whole_patterns(times, rows)
    if len(kept) < 128:
        return None
    times, rows = times[kept], rows[kept]
    rows_a_minute = 60 * (len(times) - 1) / np.ptp(times)
    rows_in_beat = 2 ** int(np.log2(rows_a_minute / SLOWEST_BPM))
    if rows_in_beat not in (2, 4, 8):
        return None
    strength = onset_strength(samples, times)
    by_row = np.bincount(rows % rows_in_beat, strength)
    strength -= strength.mean()
    in_fours, in_threes = (strength[lag:] @ strength[:-lag] for lag in rows_in_beat * np.r_[4, 3])
    if by_row[0] < 1.05 * by_row[1:].max() or in_threes > in_fours:
        return None
    beats = rows[rows % rows_in_beat == 0] // rows_in_beat
    return Rhythm(times[rows % rows_in_beat == 0], beats % 4 + 1, beats % 8 + 1)


def main(recordings: Path) -> None:
    paths = [path for path in sorted(recordings.rglob("*")) if path.suffix.lower() in SUFFIXES]
    kept = 0
    for path in paths:
        samples, times, rows = play(path)
        if (rhythm := label(samples, times, rows)) is None:
            continue
        package = path.relative_to(recordings).parts[0]
        name = f"{package}_{path.stem}"
        meta = {"artist": package, "song": name, "state": "sequenced"}
        if package in HELD_OUT:
            save_held_out(name, samples, rhythm, meta)
        else:
            save_passage(Path("corpus/sequenced"), name, samples, rhythm, meta)
        kept += 1
    print(f"Kept {kept} of {len(paths)} modules.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
