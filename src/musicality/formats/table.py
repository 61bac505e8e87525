"""Text to rows of cells, as people, programs and spreadsheets write them."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from musicality.formats.faults import UnreadableError, quoted
from musicality.formats.headings import names_a_column
from musicality.formats.source import MAX_BEATS

MAX_COLUMNS = 256
_TITLE_ROWS = 50

_NUMBER = re.compile(
    r"([-+]?)(?:(?:([0-9]{1,3}):)?([0-9]{1,4}):)?((?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]++)?)"
    r"(?: ?s)?"
)
_MEANT_AS_NUMBER = re.compile(r"[-+]?(?:[0-9]*+[.,][0-9]\S*|nan|inf)", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_SPACED_NUMBERS = re.compile(r'[-+0-9.,:eE"]*[0-9"] +[-+0-9"]')
_ONE_COMMA = re.compile(r"(-?[0-9]{1,9})(?:,([0-9]{1,20}))?")


@dataclass(frozen=True)
class Table:
    header: list[str]
    """The row above the data, which may also be a title or missing."""
    rows: list[list[str]]
    lines: list[int]

    @property
    def width(self) -> int:
        return max(map(len, self.rows), default=0)

    def column(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows]

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}"


def number(cell: str) -> float | None:
    """A number with a decimal point or comma, or a clock time such as 1:02.5."""
    match = _NUMBER.fullmatch(cell.lower().replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not match:
        return None
    sign, hours, minutes, seconds = match.groups()
    value = 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds)
    return -value if sign == "-" else value


def parse_table(text: str, decimal: str | None) -> Table:
    if max(text.count("\n"), text.count("\r")) > MAX_BEATS:
        raise UnreadableError(f"more than the limit of {MAX_BEATS:,} lines")
    lines = {
        line_number: line
        for line_number, raw in enumerate(re.split(r"\r\n?|\n", text), 1)
        if _has_content(line := _COMMENT.sub("", raw).strip(" \xa0\x1a\ufeff"))
    }
    separator = _separator(list(lines.values()), decimal)
    rows = [_cells(line, separator, line_number) for line_number, line in lines.items()]
    line_numbers = list(lines)
    start = _first_data_row(rows)
    header = rows[start - 1] if start else []
    named = any(map(names_a_column, header))
    if rows and start == len(rows) and not named:
        first = line_numbers[0]
        raise UnreadableError(f"line {first}: expected beat times, not {quoted(lines[first])}")
    body = rows[start:]
    if separator == "\t" and not named:  # Typed by hand, several tabs may be one gap.
        body = [[cell for cell in row if cell] for row in body]
    if separator == " " and len(header) != max(map(len, body), default=0):
        header = []
    return Table(header, body, line_numbers[start:])


def _has_content(line: str) -> bool:
    # Audacity puts a label's frequency range on a line of its own, after a backslash.
    return line.lstrip(' \t,;"')[:1] not in ("", "#", "\\")


def _separator(lines: list[str], decimal: str | None) -> str:
    """The separator of most lines. A space stands for any white space."""
    probe = lines[-_TITLE_ROWS:]
    data = [line for line in probe if line.lstrip('\t,;"-+.')[:1].isdigit()] or probe
    votes = Counter(filter(None, map(_line_separator, data)))
    separator = votes.most_common(1)[0][0] if votes else " "
    if separator == "," and _commas_are_decimal(lines, decimal):
        return "\t"
    return separator


def _line_separator(line: str) -> str | None:
    for separator in "\t;|":
        if separator in line:
            return separator
    if _SPACED_NUMBERS.match(line):
        return " "
    return "," if "," in line else " " if " " in line else None


def _commas_are_decimal(lines: list[str], decimal: str | None) -> bool:
    """Whether "1,5" is one and a half seconds, or position 5 at one second."""
    data = [line for line in lines if line.lstrip("-")[:1].isdigit()]
    matches = [match for line in data if (match := _ONE_COMMA.fullmatch(line))]
    if decimal or not matches or len(matches) < len(data) - 1 or "." in "".join(data):
        return decimal == "comma" and not any('"' in line for line in data)
    if any(sum(map(names_a_column, line.split(","))) > 1 for line in lines[:_TITLE_ROWS]):
        return False
    seconds = [int(match[1]) for match in matches]
    labels = [match[2] or "" for match in matches]
    if any(a >= b for a, b in pairwise(seconds)) or any(len(label) > 2 for label in labels):
        return True
    raise UnreadableError(
        f"{quoted(matches[0][0])} may be one time or a time and a position; "
        "choose with --decimal comma or --decimal point"
    )


def _cells(line: str, separator: str, line_number: int) -> list[str]:
    if separator == " " or (separator == "\t" and separator not in line):
        cells = [cell.strip('"') for cell in line.split(maxsplit=MAX_COLUMNS)]
    elif '"' not in line:
        cells = line.split(separator, MAX_COLUMNS)
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise UnreadableError(f"line {line_number}: {error}") from error
    if len(cells) > MAX_COLUMNS:
        raise UnreadableError(f"line {line_number}: more than the limit of {MAX_COLUMNS} columns")
    return [cell.strip() for cell in cells]


def _first_data_row(rows: list[list[str]]) -> int:
    """Titles and the header come before it. A mistyped time is data, so that it is reported."""
    numeric = ([i for i, cell in enumerate(row) if _is_numeric(cell)] for row in reversed(rows))
    column = next((found[0] for found in numeric if found), 0)
    first = len(rows)
    for index, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        if all(map(_is_numeric, filled)) or index > first + 3:
            return min(first, index)
        if any(map(_is_numeric, row[: column + 1])):
            first = min(first, index)
        elif sum(map(names_a_column, row)) and not any(map(_is_numeric, row)):
            # A header: what looked like data above it was a title such as "1, 2 Step".
            first = first if first < index and _starts_with_time(rows[first]) else len(rows)
    return first


def _is_numeric(cell: str) -> bool:
    return number(cell) is not None or bool(_MEANT_AS_NUMBER.fullmatch(cell))


def _starts_with_time(row: list[str]) -> bool:
    return bool(_MEANT_AS_NUMBER.fullmatch(row[0]))
