"""Switches off each of the decoder's cues in turn, as the table in docs/design/decoder.md.

    python benchmarks/ablation.py FOLDER...

Each FOLDER has NAME.npz, as `musicality track --save-activations` writes it, and the true beats as
NAME.beats or NAME.json. A cell is beat F / downbeat F.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np

from musicality import Activations, read_beats
from musicality.metrics.f_measure import beat_f_measure
from musicality.model_file import Model
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings

WITHOUT = {
    "nothing": {},
    "the second pass": {"deviation_weight": 0},
    "the tempo output, in Viterbi decoding": {"tempo_weight": 0},
    "the cost of beats off a grid": {"off_grid_cost": 0},
    "the cost of shifting a grid": {"grid_shift_cost": 0},
    "the beat-level network's level": {"network_level_weight": 0},
    "the beat-level network's bars": {"network_bar_weight": 0},
    "the usual phase": {"played_phase_weight": 0, "exact_phase_weight": 0},
    "the opening downbeat": {"first_downbeat_bonus": 0},
}


@cache
def songs(folder: Path) -> list:
    paths = sorted(path for path in folder.iterdir() if path.suffix in (".beats", ".json"))
    return [(Activations.load(path.with_suffix(".npz")), read_beats(path)) for path in paths]


def cell(folder: Path, settings: DecoderSettings, model: Model) -> str:
    beats, downbeats = [], []
    for activations, truth in songs(folder):
        found = decode(activations, settings, beat_network=model.beat_network)
        beats.append(beat_f_measure(truth.beats, found.beats))
        if len(truth.downbeats):
            downbeats.append(beat_f_measure(truth.downbeats, found.downbeats))
    return f"{np.mean(beats):.3f} / {np.mean(downbeats):.3f}"


def main(*folders: Path) -> None:
    model = Model()
    print(f"| Without | {' | '.join(f.name for f in folders)} |\n|{'---|' * (len(folders) + 1)}")
    for name, changes in WITHOUT.items():
        settings = DecoderSettings.of(model).replace(**changes)
        print(f"| {name} | {' | '.join(cell(f, settings, model) for f in folders)} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
