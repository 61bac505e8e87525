"""Reading text and JSON within our size limits, and writing CSV that is safe in a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

from musicality.errors import InvalidValueError, UnreadableError
from musicality.rhythm import Rhythm

MAX_LIST_MEGABYTES = 32
MAX_DOCUMENT_MEGABYTES = 256
MAX_BEATS = 1_000_000


def read_bytes(path: Path, megabytes: int) -> bytes:
    limit = megabytes << 20
    try:
        if path.is_dir():
            raise UnreadableError("is a folder, not a file of beats")
        size = path.stat().st_size
        with path.open("rb") as file:
            # A pipe reports no size.
            content = b"" if size > limit else file.read((size or limit) + 1)
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    if max(size, len(content)) > limit:
        raise UnreadableError(f"larger than the limit of {megabytes} MB")
    return content


def read_text(path: Path, megabytes: int, errors: str = "replace") -> str:
    # Where only digits carry meaning, a title or a comment in a legacy encoding does no harm.
    text = read_bytes(path, megabytes).decode("utf-8-sig", errors)
    if "\0" in text:
        raise UnreadableError("not UTF-8 text; if it holds beats, save it again as UTF-8")
    return text


def read_json(path: Path) -> Any:
    text = read_text(path, MAX_DOCUMENT_MEGABYTES)
    # An empty list takes 20 times more memory than text, so the size limit alone is not enough.
    if text.count("[") + text.count("{") > 10 * MAX_BEATS:
        raise UnreadableError(f"more than the limit of {10 * MAX_BEATS:,} lists and objects")
    try:
        # As floats, whole numbers of any length convert in linear time.
        return json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        raise UnreadableError(f"line {error.lineno}: not valid JSON: {error.msg}") from error


def read_stretches(document: dict[str, Any]) -> dict[str, Any]:
    """The `doubts`, `sections` and `pieces` of what `read_json` gave, as `Rhythm` takes them."""
    keys = ("doubts", "sections", "pieces")
    given = {key: _with_whole_numbers(document.get(key)) for key in keys}
    try:
        rhythm = Rhythm.from_dict({"beats": [], **given})
    except InvalidValueError as error:
        raise UnreadableError(f'in "doubts", "sections" or "pieces": {error}') from error
    return {key: getattr(rhythm, key) for key in keys}


def _with_whole_numbers(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_whole_numbers(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_whole_numbers, value))
    is_whole = key in ("bars", "meter") and isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else value


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """CSV in which text stays text: a string that could start a formula gets an apostrophe.

    Numbers are written as they are, so pass negative ones as numbers. `None` is an empty cell.
    """
    output = io.StringIO()
    csv.writer(output).writerows(map(_inert, row) for row in rows)
    return output.getvalue()


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, Real):
        return cell
    text = str(cell)
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky else text
