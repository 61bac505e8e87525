"""Fine-tuning that keeps what the model knew, and finds out whether it helped.

No checkpoint is chosen, so the held-out songs give a fair score. When they are few, the songs are
cross-validated, and the model to deliver is the average of the folds' networks.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from musicality import __version__
from musicality.corpus import build
from musicality.datasets import open_dataset
from musicality.errors import warn
from musicality.evaluation import statistics
from musicality.evaluation.scores import score_track
from musicality.training.config import Config
from musicality.training.examples import Example, examples_of, folds_of, spread
from musicality.training.networks import Networks, average
from musicality.training.runner import Run
from musicality.training.validation import Comparison

_ENOUGH_HELD_OUT = 20
_SMALLEST_CHANGE = 0.01
_TOLERATED_FORGETTING = 0.05
_SONGS_TO_COMPARE = 20
_RELEARNING: dict[str, Any] = {
    "teacher_share": 0,
    "rehearsal_weight": 0,
    "learning_rate": 2e-3,
    "beat_learning_rate": 2e-3,
    "steps": 80,
    "beat_steps": 50,
}
"""In place of the defaults, which hold a model too near its start to count in another way.

With nothing to hold it, more steps only forget more.
"""

_PIECE_SECONDS = 24
_STYLES = (
    *(("groove", "varied"), ("club", "club"), ("swing", "jazz"), ("machine", "varied")),
    *(("groove", "loud"), ("latin", "ballroom"), ("compound", "concert"), ("shuffle", "live")),
    *(("groove", "live"), ("odd", "varied"), ("groove", "concert"), ("beatless", "varied")),
)
"""The kind and the style of each generated piece in turn."""
_REHEARSAL_SEED, _CHECK_SEED = 101, 102


@dataclass(frozen=True)
class Report:
    songs: Comparison
    """On songs that the scored networks did not learn from."""
    generated: Comparison | None = None
    """On generated pieces that were not rehearsed. Only fine-tuning has it."""
    folds: int = 1

    @property
    def has_forgotten(self) -> bool:
        return self.generated is not None and self.generated.clear_gain < -_TOLERATED_FORGETTING

    @property
    def is_clearly_worse(self) -> bool:
        """A user who counts in another way must lose on our pieces to gain on their own."""
        gain = self.songs.clear_gain
        return gain < -_SMALLEST_CHANGE or (self.has_forgotten and gain < _SMALLEST_CHANGE)


def fine_tune(run: Run, work: Path) -> tuple[Networks, Report]:
    """The model to deliver, and how it compares with its start. `work` keeps the pieces."""
    if _is_counted_another_way(run):
        warn("these songs are counted in another way, so the model may forget its own way")
        unset = (name for name in _RELEARNING if getattr(run.config, name) == getattr(Config, name))
        run = replace(
            run, config=replace(run.config, **{name: _RELEARNING[name] for name in unset})
        )
    config, start = run.config, run.start
    if config.rehearsal_weight and (pieces := _generated(run, work, _REHEARSAL_SEED)):
        half_batch = replace(config, batch_size=-(-config.batch_size // 2))
        run = replace(run, rehearsal=pieces, config=half_batch)
    folds = _folds(run)
    models = [part.fit() for part in folds or [run]]
    frames, beats = average([m.frames for m in models]), average([m.beats for m in models])
    delivered = replace(start, frames=frames, beats=beats)
    judged = [*zip(folds, models, strict=False), (run, delivered)]
    songs = Comparison.of(
        (song, start.track(song), model.track(song))
        for part, model in judged
        for song in part.validation
    )
    pieces = _generated(run, work, _CHECK_SEED)
    generated = Comparison.of(
        (piece, start.track(piece), delivered.track(piece)) for piece in pieces
    )
    return delivered, Report(songs, generated if pieces else None, len(models))


def _is_counted_another_way(run: Run) -> bool:
    """Whether the start finds the pulse, but mostly at another level, phase or first beat."""
    songs = spread(run.training, _SONGS_TO_COMPARE)
    table = statistics.score_table(score_track(s.rhythm, run.start.track(s)) for s in songs)
    mean = {name: value or 0 for name, value in statistics.means(table)["mean"].items()}
    return max(mean["amlt"] - mean["cmlt"], mean["anchor_error"], mean["count_anchor_error"]) > 0.5


def _folds(run: Run) -> list[Run]:
    """A run for each fold of the training songs; none if enough songs are held out already."""
    folds = folds_of(run.training, run.config.cross_validation)
    if len(folds) < 2 or len(run.validation) >= _ENOUGH_HELD_OUT:
        return []
    return [
        replace(
            run,
            config=replace(run.config, seed=run.config.seed + number),
            training=[song for song in run.training if song.group not in groups],
            validation=spread(
                [s for s in run.training if s.group in groups and not s.is_model_labelled],
                run.config.validation_tracks // len(folds) or 1,
            ),
            folder=run.folder / f"fold-{number + 1}",
        )
        for number, groups in enumerate(folds)
    ]


def _generated(run: Run, work: Path, seed: int) -> list[Example]:
    """Pieces played by the corpus's own synthesisers. One release always makes the same."""
    # Hidden, or they would join the user's songs if `work` lay in their folder.
    folder, count = work / f".generated-{__version__}-{seed}", run.config.generated_pieces
    names = [f"{number:05}" for number in range(count)]
    shown = tqdm(names, "Generating", unit="piece", disable=not run.progress or None)
    for number, name in enumerate(shown):
        kind, style = _STYLES[number % len(_STYLES)]
        recipe = build.Recipe(folder, seconds=_PIECE_SECONDS, seed=seed, style=style)
        next(build.render(recipe, [build.Job(name, kind, name, name)]))
    tracks = open_dataset(folder).tracks if count else []
    return list(examples_of([t for t in tracks if t.audio and t.id in names], work / "features"))
