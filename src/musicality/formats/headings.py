"""The names that people and programs give to the columns of a beat list, best first."""

import re
from collections.abc import Sequence

TIME = (
    "time times beattime beattimes seconds second sec secs timestamp start starttime onset "
    "milliseconds ms t s"
).split()
POSITION = (
    "position positions pos barposition beatposition beatpositions beatinbar positioninbar "
    "metreauto metre meter beatnumber beatnum label value"
).split()
COUNT = ["count", "counts", "8count"]
FLAG = ["downbeat", "isdownbeat", "downbeatflag"]
BEAT = ["beat", "beats"]
"""The times if no other column is, else the positions."""
END = ["end", "endtime", "stop"]
OTHER = "bar bars barnumber measure duration confidence tempo bpm note notes comment index".split()

_ALL = frozenset(TIME + POSITION + COUNT + FLAG + BEAT + END + OTHER)
_UNIT = re.compile(r"[(\[][^)\]]{0,20}[)\]]|[ _](?:in )?(?:s|secs?|seconds|ms|milliseconds)$")
_MILLISECONDS = re.compile(r"(?<![a-z])(?:ms|milliseconds)(?![a-z])")


def names_a_column(cell: str) -> bool:
    return _key(cell) in _ALL


def find(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns that have one of `names`, in the order of `names`."""
    keys = [_key(cell) for cell in header]
    return [keys.index(name) for name in names if name in keys]


def in_milliseconds(cell: str) -> bool:
    return bool(_MILLISECONDS.search(cell.lower()))


def _key(cell: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", cell[:100].strip().lower()))
