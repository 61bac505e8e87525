"""Which columns of a table hold the times, the labels and the counts."""

from dataclasses import dataclass
from itertools import pairwise

from musicality.formats import headings
from musicality.formats.faults import UnreadableError, quoted
from musicality.formats.options import ReadOptions
from musicality.formats.table import Table, number


@dataclass(frozen=True)
class Columns:
    time: int
    label: int | None
    count: int | None


def choose_columns(table: Table, options: ReadOptions) -> Columns:
    if options.time_column is None:
        time = _time_column(table)
    else:
        time = _chosen(table, options.time_column, "--time-column")
    count = next(iter(headings.find(table.header, headings.COUNT)), None)
    if options.column == "ignore":
        return Columns(time, None, None)
    if options.label_column is not None:
        label: int | None = _chosen(table, options.label_column, "--label-column")
    else:
        label = _label_column(table, time, options.format == "audacity")
    return Columns(time, label, None if count in (time, label) else count)


def _chosen(table: Table, choice: int | str, option: str) -> int:
    name = str(choice).strip().lower()
    by_number = {str(index + 1): index for index in range(table.width)}
    by_name = {cell.lower(): index for index, cell in enumerate(table.header)}
    if (index := (by_name | by_number).get(name)) is None:
        raise UnreadableError(
            f"{option} {quoted(choice)} is neither in the header nor from 1 to {table.width}"
        )
    return index


def _time_column(table: Table) -> int:
    if named := headings.find(table.header, headings.TIME):
        return named[0]
    for index in headings.find(table.header, headings.BEAT):
        if _rises(table.column(index)) and not _numbers_rows(table.column(index)):
            return index
    first = next((index for index in range(table.width) if any(table.column(index))), 0)
    following = table.column(first + 1)
    if not (_numbers_rows(table.column(first)) and _has_decimals(following)):
        return first
    if len(table.header) > first + 1:
        return first + 1
    raise UnreadableError(
        f"{table.place(0)}: the first column may hold times or row numbers; "
        f"choose with --time-column {first + 1} or --time-column {first + 2}"
    )


def _label_column(table: Table, time: int, audacity: bool) -> int | None:
    names = headings.POSITION + headings.BEAT + headings.FLAG
    if named := [index for index in headings.find(table.header, names) if index != time]:
        return named[0]
    after = time + 1
    if audacity or after in headings.find(table.header, headings.END) or _has_ends(table, time):
        after += 1
    if after >= table.width:
        return None
    if after < len(table.header) and headings.names_a_column(table.header[after]):
        return None
    return after


def _has_ends(table: Table, time: int) -> bool:
    """Whether the rows are Audacity's: a start, then an end."""
    starts, ends = table.column(time), table.column(time + 1)
    starts = [start or end for start, end in zip(starts, ends, strict=True)]
    if not _has_decimals(ends):
        return False
    if starts == ends:
        return True
    edges = [value for pair in zip(starts, ends, strict=True) for value in map(number, pair)]
    times = [value for value in edges if value is not None]
    if len(times) < len(edges):
        return False
    if table.ends_in_tabs and _rises(ends) and all(map(float.__le__, times[::2], times[1::2])):
        return True  # Even if the regions overlap.
    ordered = len(starts) > 1 and all(a <= b + 1e-3 for a, b in pairwise(times))
    # With no third column, whole numbers are more likely the positions of one bar.
    return ordered and (table.width > time + 2 or any(end % 1 for end in times[1::2]))


def _rises(cells: list[str]) -> bool:
    values = [value for cell in cells if (value := number(cell)) is not None]
    return bool(values) and all(a < b for a, b in pairwise(values))


def _numbers_rows(cells: list[str]) -> bool:
    first = 0 if cells[0] == "0" else 1
    return len(cells) > 1 and all(cell == str(n) for n, cell in enumerate(cells, first))


def _has_decimals(cells: list[str]) -> bool:
    return any("." in cell or "," in cell for cell in cells)
