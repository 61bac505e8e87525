"""A dataset's own settings, in `dataset.json`."""

from pathlib import Path

from musicality.datasets.stored import read_stored
from musicality.errors import MusicalityError

SETTINGS_FILE = "dataset.json"
COLUMNS = ("positions", "counts")


def stored_column(folder: Path) -> str | None:
    """What the dataset says that the second column of its beat lists holds."""
    column: str | None = read_stored(folder / SETTINGS_FILE).get("column")
    if column is not None and column not in COLUMNS:
        raise MusicalityError(f"{folder / SETTINGS_FILE}: column must be {' or '.join(COLUMNS)}")
    return column
