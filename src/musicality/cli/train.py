"""`musicality train`, `musicality tune` and `musicality calibrate`."""

import json
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from musicality.cli.options import overwrite_option
from musicality.errors import InvalidValueError, MusicalityError, require_extra
from musicality.files import check_replaceable, replacing
from musicality.training.config import load_config

if TYPE_CHECKING:
    from musicality.training.validation import Comparison

_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_fold = click.option(
    "--fold",
    type=click.IntRange(0),
    metavar="K",
    help="Keep this published fold for the test, and validate on the next.",
)


@click.command(short_help="Fine-tune the model on your songs, or train a new one.")
@click.argument("datasets", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=_FILE,
    default="model.onnx",
    show_default=True,
    help="The model to write.",
)
@click.option("--config", "config_path", type=_FILE, help="A TOML file of settings.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one setting.")
@_fold
@click.option(
    "--work",
    type=_FOLDER,
    help="For features, checkpoints and logs.  [default: runs, beside the model]",
)
@overwrite_option
def train(
    datasets: tuple[Path, ...],
    output: Path,
    config_path: Path | None,
    overrides: tuple[str, ...],
    fold: int | None,
    work: Path | None,
    overwrite: bool,
) -> None:
    """Fine-tune the shipped model on folders of annotated songs, or train a new one.

    A fine-tuned model is compared with its start, and is not written if it is clearly worse.
    After a kill, the same command resumes.
    """
    require_extra("train", "torch", "lightning", "onnx", "symusic")
    try:
        config = load_config(config_path, overrides)
    except InvalidValueError as error:
        raise click.UsageError(str(error)) from error
    if fold is not None:
        config = replace(config, fold=fold)
    if datasets:
        config = replace(config, datasets={str(folder): 0 for folder in datasets})
    if config.tensorboard:
        require_extra("tensorboard", "tensorboard")
    if not config.datasets and (config.steps or config.beat_steps or config.is_fine_tuning):
        raise click.UsageError("name a folder of annotated songs, here or in the config file")
    from musicality.training import trainer

    with redirect_stdout(sys.stderr):  # Lightning draws its progress bar on standard output.
        outcome = trainer.train(config, output, work=work, progress=True, overwrite=overwrite)
    report = outcome.report
    if report.folds > 1:
        _show_changes(report.songs, f"songs, by {report.folds}-fold cross-validation")
    elif config.is_fine_tuning:
        _show_changes(report.songs, "held-out songs")
    else:
        _show_changes(report.songs, "held-out tracks, which may have chosen the checkpoint")
    if report.generated:
        _show_changes(report.generated, "generated pieces, where a loss shows forgetting")
    if not outcome.is_written:
        raise MusicalityError(
            f"{output}: not written, since the new model is clearly worse than its start. Check "
            "the annotations or lower learning_rate; with --set keep_worse=true, the same command "
            f"writes it without training again. Logs are in {outcome.logs}"
        )
    if report.is_clearly_worse:
        click.echo("Warning: the new model is clearly worse than its start.", err=True)
    elif report.has_forgotten:
        click.echo("Warning: the new model is better on your songs, and worse on others.", err=True)
    click.echo(f"Wrote {output}. Logs are in {outcome.logs}.", err=True)


def _show_changes(comparison: "Comparison", of_what: str) -> None:
    if not comparison.tracks:
        return
    click.echo(f"On {len(comparison.tracks)} {of_what}:")
    click.echo(f"{'':16}{'before':>8}{'after':>8}{'change':>8}  95% interval")
    for name, change in comparison.changes.items():
        numbers = f"{change.before:8.3f}{change.after:8.3f}{change.after - change.before:+8.3f}"
        interval = "{:+.3f} to {:+.3f}".format(*change.interval) if change.interval else "none"
        click.echo(f"{name:16}{numbers}  {interval}")


@click.command(short_help="Search the decoder's settings on a dataset.")
@click.argument("dataset", type=_FOLDER)
@click.argument("report_dataset", type=_FOLDER, required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The copy to write.",
)
@click.option(
    "--model",
    "model_path",
    default="default",
    help="The model to tune.  [default: the shipped one]",
)
@click.option("--tune-on", metavar="PART", help="[default: validation; with two datasets, all]")
@click.option("--report-on", metavar="PART", help="[default: test; with two datasets, all]")
@_fold
@click.option(
    "--activations",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Tune on another network's saved activations, named as the tracks are.",
)
@click.option("--cache", type=_FOLDER, help="Keep the activations here for the next run.")
@overwrite_option
def tune(
    dataset: Path,
    report_dataset: Path | None,
    output: Path,
    model_path: str,
    tune_on: str | None,
    report_on: str | None,
    fold: int | None,
    activations: Path | None,
    cache: Path | None,
    overwrite: bool,
) -> None:
    """Search the decoder's settings on some tracks, and report on others."""
    from tqdm import tqdm

    from musicality.model_file import Model
    from musicality.postprocess.settings import DecoderSettings
    from musicality.tuning import SEARCHED, annotated_tracks, mean_scores, prepare, search

    model = Model(model_path)
    stored = DecoderSettings.of(model)
    if output.exists() and output.samefile(model.path):
        raise click.UsageError("-o must not be the model itself: tune writes a copy")
    check_replaceable([output], overwrite=overwrite)
    if fold is not None and report_dataset is not None:
        raise click.UsageError("--fold takes one dataset")
    if report_dataset is None:
        report_dataset, tune_on, report_on = dataset, tune_on or "validation", report_on or "test"
    tuning = annotated_tracks(dataset, tune_on, fold, activations)
    reporting = annotated_tracks(report_dataset, report_on, fold, activations)
    if shared := [track.id for digest, track in reporting.items() if digest in tuning]:
        raise MusicalityError(
            f"{report_dataset}: refusing to report on the {len(shared)} tracks whose audio is also "
            f"tuned on, such as '{shared[0]}': their scores would flatter the settings"
        )
    with tempfile.TemporaryDirectory() as scratch:
        tuning_cases, reporting_cases = (
            prepare(model, tqdm(tracks.items(), "Tracking", disable=None), cache or Path(scratch))
            for tracks in (tuning, reporting)
        )
        with tqdm(desc="Searching", total=len(SEARCHED), disable=None) as bar:
            tuned = search(tuning_cases, stored, bar.update)
        before, after = (mean_scores(reporting_cases, s) for s in (stored, tuned))
    with replacing(output, overwrite=overwrite) as copy:
        model.save_copy(copy, tuned.to_dict())

    click.echo(f"Tuned on {len(tuning)} tracks:")
    changes = [
        (name, old, new)
        for name, old in stored.to_dict().items()
        if (new := tuned.to_dict()[name]) != old
    ]
    for name, old, new in changes:
        click.echo(f"{name:24}{old:10g}{new:10g}")
    if not changes:
        click.echo("no change of a setting helped")
    click.echo(f"\nOn {len(reporting)} other tracks:\n{'':20}{'before':>8}{'after':>8}")
    for name in before:
        click.echo(f"{name:20}{before[name]:8.3f}{after[name]:8.3f}")
    click.echo(f"Wrote {output}.", err=True)


@click.command(short_help="Compare a model's frame-level and full-track scores.")
@click.argument("dataset", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", "model_path", default="default", help="[default: the shipped one]")
@click.option("--split", metavar="PART", help="Only this part of the dataset's splits.")
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.5, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
def calibrate(
    dataset: Path, model_path: str, split: str | None, threshold: float, as_json: bool
) -> None:
    """Show a model's frame-level numbers beside its full-track scores."""
    from tqdm import tqdm

    from musicality.model_file import Model
    from musicality.postprocess.settings import DecoderSettings
    from musicality.tuning import annotated_tracks, compare_frame_and_event_scores, prepare

    model = Model(model_path)
    tracks = annotated_tracks(dataset, split)
    with tempfile.TemporaryDirectory() as scratch:
        cases = prepare(model, tqdm(tracks.items(), "Tracking", disable=None), Path(scratch))
        curves = compare_frame_and_event_scores(cases, DecoderSettings.of(model), threshold)
    if not curves:
        raise MusicalityError(f"{dataset}: no annotation has a beat")
    if as_json:
        click.echo(json.dumps({"version": 1, "tracks": len(cases), "curves": curves}, indent=2))
        return
    click.echo(f"{f'{len(cases)} tracks':20}" + "".join(f"{name:>8}" for name in curves))
    for measure in curves["beat"]:
        click.echo(f"{measure:20}" + "".join(f"{row[measure]:8.3f}" for row in curves.values()))
