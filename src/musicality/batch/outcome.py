"""What became of each file, and the summary of a run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from musicality.errors import InvalidValueError
from musicality.files import write_atomically
from musicality.formats.spreadsheet import csv_text

Status = Literal["tracked", "up-to-date", "kept", "failed"]
_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    input: Path
    output: Path | None
    status: Status
    """If "kept", the output is a person's work, and was left as it is."""
    tempo: float | None = None
    meter: int | None = None
    """The length of the bars that hold the most beats."""
    confidence: float | None = None
    beats: int | None = None
    """How many."""
    error: str | None = None
    warning: str | None = None


def check_summary_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".json"):
        raise InvalidValueError(f"{path}: a summary's name must end in .csv or .json")


def write_summary(path: Path, outcomes: Sequence[Outcome]) -> None:
    columns = [field.name for field in fields(Outcome)]
    rows = [[_plain(getattr(outcome, name)) for name in columns] for outcome in outcomes]
    if path.suffix.lower() == ".csv":
        text = csv_text([columns, *rows])
    else:
        files = [dict(zip(columns, row, strict=True)) for row in rows]
        text = json.dumps({"version": _VERSION, "files": files}, ensure_ascii=False, indent=2)
        text += "\n"
    write_atomically(path, text.encode(errors="backslashreplace"))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 3)
    return str(value) if isinstance(value, Path) else value
