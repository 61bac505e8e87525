"""`musicality calibrate`"""

import json
import tempfile
from pathlib import Path

import click

from musicality.errors import MusicalityError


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

    from musicality.network.model import Model
    from musicality.postprocess.settings import DecoderSettings
    from musicality.tuning import calibration
    from musicality.tuning.cache import annotated_tracks, prepare

    model = Model(model_path)
    tracks = annotated_tracks(dataset, split)
    with tempfile.TemporaryDirectory() as scratch:
        cases = prepare(model, tqdm(tracks.items(), "Tracking", disable=None), Path(scratch))
        curves = calibration.calibrate(cases, DecoderSettings.of(model), threshold)
    if not curves:
        raise MusicalityError(f"{dataset}: no annotation has a beat")
    if as_json:
        click.echo(json.dumps({"version": 1, "tracks": len(cases), "curves": curves}, indent=2))
        return
    click.echo(f"{f'{len(cases)} tracks':20}" + "".join(f"{name:>8}" for name in curves))
    for measure in curves["beat"]:
        click.echo(f"{measure:20}" + "".join(f"{row[measure]:8.3f}" for row in curves.values()))
