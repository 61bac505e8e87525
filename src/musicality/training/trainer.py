"""One training run, from datasets to a model file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from musicality.files import check_replaceable, digest_of, replacing, write_atomically
from musicality.training.config import Config
from musicality.training.examples import Example, load_examples
from musicality.training.fine_tuning import Report, fine_tune
from musicality.training.frame_network import OwnNetwork
from musicality.training.networks import Networks, starting_networks, teachers_of
from musicality.training.runner import Run
from musicality.training.validation import Comparison


@dataclass(frozen=True)
class TrainingResult:
    report: Report
    is_written: bool
    logs: Path


def train(
    config: Config,
    output: Path,
    *,
    work: Path | None = None,
    progress: bool = False,
    overwrite: bool = False,
) -> TrainingResult:
    """Write the new model to `output`, unless fine-tuning has made it clearly worse.

    The same call after a kill resumes from `work`.
    """
    check_replaceable([output], overwrite=overwrite)
    work = work or output.parent / "runs"
    if config.threads:
        torch.set_num_threads(config.threads)
    torch.manual_seed(config.seed)
    start, teachers = starting_networks(config), teachers_of(config)
    training, validation = load_examples(config, work / "features", progress)
    fingerprint = _fingerprint(config, [start, *teachers], [*training, *validation])
    folder = work / f"{output.stem}-{fingerprint}"
    settings = config.to_toml().encode(errors="replace")
    write_atomically(folder / "settings.toml", settings, overwrite=True)

    run = Run(config, start, teachers, training, validation, folder, progress)
    if config.is_fine_tuning:
        model, report = fine_tune(run, work)
    else:
        model = run.fit()
        report = Report(Comparison.of((e, start.track(e), model.track(e)) for e in validation))
    is_written = config.keep_worse or not (config.is_fine_tuning and report.is_clearly_worse)
    if is_written:
        with replacing(output, overwrite=overwrite) as scratch:
            model.write(scratch)
    return TrainingResult(report, is_written, folder)


def _fingerprint(config: Config, models: Sequence[Networks], examples: Sequence[Example]) -> str:
    """A run resumes only if its weights, data and settings for learning are the same."""
    learned_by = replace(config, threads=0, loaders=0, tensorboard=False, keep_worse=False)
    digest = hashlib.sha256(repr(learned_by).encode())
    for model in models:
        for weight in (*model.frames.parameters(), *model.beats.parameters()):
            digest.update(weight.detach().numpy().tobytes())
        if isinstance(model.frames, OwnNetwork):
            digest.update(model.frames.source)
    for name in config.shards:
        digest.update(digest_of(Path(name)).encode())
    for example in examples:
        digest.update(f"{example.features_path.name} {example.group}".encode(errors="replace"))
        for values in (example.rhythm.beats, example.rhythm.positions, example.rhythm.counts):
            digest.update(values.tobytes())
        digest.update(repr(example.rhythm.sections).encode())
    return digest.hexdigest()[:10]
