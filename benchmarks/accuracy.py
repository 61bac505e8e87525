"""The shipped model's scores on a folder of annotated recordings, as the tables in the docs.

    python benchmarks/accuracy.py FOLDER [PEERS_OUTPUT...] [--model FILE | --results FOLDER]

A clip's genre is the letters that start its name, as in blues_00000.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

from played_songs import add_source_options, print_levels_and_confidence, source_of

from musicality.datasets import open_dataset
from musicality.evaluation import evaluate
from musicality.formats import write_beats

COLUMNS = {
    "beat_f": "Beat F",
    "cmlt": "CMLt",
    "amlt": "AMLt",
    "downbeat_f": "Downbeat F",
    "position_acc": "Position acc.",
}
OURS = "musicality"


def print_table(corner: str, rows: Iterable[tuple[str, list[str]]]) -> None:
    print(f"\n| {corner} | {' | '.join(COLUMNS.values())} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells)} |")


def cell(value: float | None, interval: list[float] | None, sign: str = "") -> str:
    if value is None or interval is None:
        return "no bars"
    return f"{value:{sign}.3f} ({interval[0]:{sign}.2f}, {interval[1]:{sign}.2f})"


def difference_cell(paired: dict | None) -> str:
    return cell(paired["difference"], paired["interval"], "+") if paired else "no bars"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers", type=Path, nargs="*")
    add_source_options(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as ours:
        tracker, pairs = source_of(options), []
        for track in open_dataset(options.folder).tracks:
            pairs.append((track.read(), tracker(track.audio)))
            write_beats(pairs[-1][1], Path(ours, f"{track.id}.beats"))
        estimates = {OURS: ours, **{peer.name: peer for peer in options.peers}}
        result = evaluate(options.folder, estimates, tag_pattern="^[a-z]+")

    systems = result.systems
    print_table(
        "Tracker",
        (
            (name, [cell(s["mean"][k], s["interval"][k]) for k in COLUMNS])
            for name, s in systems.items()
        ),
    )
    differences = {c["second"]: c["metrics"] for c in result.comparisons if c["first"] == OURS}
    print_table(
        "Ours minus",
        ((name, [difference_cell(d.get(k)) for k in COLUMNS]) for name, d in differences.items()),
    )

    best_peer = sorted(differences, key=lambda name: systems[name]["mean"]["beat_f"])[-1:]
    genres = [systems[name]["breakdown"].get("tag", {}) for name in (OURS, *best_peer)]
    rows = (
        (
            f"{tag} ({group['tracks']})",
            [" / ".join(f"{g[tag]['mean'][k] or 0:.2f}" for g in genres) for k in COLUMNS],
        )
        for tag, group in genres[0].items()
    )
    print_table(" / ".join([OURS, *best_peer]), rows)
    print_levels_and_confidence(pairs)


if __name__ == "__main__":
    main()
