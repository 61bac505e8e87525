"""An evaluation as tables for a terminal."""

import re
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

LABELS = {
    "beat_f": "Beat F",
    "cmlt": "CMLt",
    "amlt": "AMLt",
    "cmlc": "CMLc",
    "amlc": "AMLc",
    "cemgil": "Cemgil",
    "cemgil_best": "Cemgil, best level",
    "goto": "Goto",
    "p_score": "P-score",
    "information_gain": "Information gain",
    "tempo_acc1": "Tempo Acc1",
    "tempo_acc2": "Tempo Acc2",
    "downbeat_f": "Downbeat F",
    "downbeat_cmlt": "Downbeat CMLt",
    "downbeat_amlt": "Downbeat AMLt",
    "f_last": "Last-beat F",
    "position_acc": "Position acc.",
    "position_acc_best_offset": "Position acc., best offset",
    "anchor_error": "Anchor error",
    "half_cycle_rate": "Half-cycle rate",
    "count_acc": "Count acc.",
    "count_acc_best_offset": "Count acc., best offset",
    "count_anchor_error": "Count anchor error",
    "count_half_cycle_rate": "Count half-cycle rate",
    "boundary_f": "Section boundary F, 0.5 s",
    "boundary_f_3s": "Section boundary F, 3 s",
    "pairwise_f": "Section pairwise F",
    "pairwise_f_one_section": "Pairwise F of one section",
    "name_acc": "Section name acc.",
}
HEADLINE = ("beat_f", "downbeat_f", "position_acc", "count_acc")
_FEW_TRACKS = 20
_WORST_TRACKS = 3
_FEW_GROUPS = 20
_FEW_SYSTEMS = 2
_USUAL_WIDTH = 100
# Control characters, and the stand-ins for bytes of a file name that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

Data = Mapping[str, Any]


def printable(text: str) -> str:
    """`text` with escapes for what would steer a terminal or cannot be encoded."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def describe_scope(results: Data) -> str:
    """What was scored, starting with how many."""
    count, left_out, trim = len(results["tracks"]), results["left_out"], results["trim_seconds"]
    total = count + len(left_out)
    text = f"{count} of {total} tracks" if left_out else f"{count} track{'s' * (count != 1)}"
    text += f" of {results['reference']}" + (f", without the first {trim:g} s" if trim else "")
    causes = ", ".join(f"{n} ({cause})" for cause, n in Counter(left_out.values()).most_common())
    return text + (causes and f". Left out: {causes}")


def summary_text(results: Data, verdicts: bool, details: bool, width: int | None) -> str:
    width = max(40, width or shutil.get_terminal_size((_USUAL_WIDTH, 0)).columns)
    systems, count = results["systems"], len(results["tracks"])
    first = next(iter(systems))
    is_brief = len(systems) > _FEW_SYSTEMS and not details
    diagnosed = {first: systems[first]} if is_brief else systems
    sections = [[describe_scope(results)], _means(systems, count, width)]
    if count > 1:
        pairs = [each for each in results["comparisons"] if details or each["first"] == first]
        sections.append(_comparisons(pairs, width))
        sections += [_budget(name, system, width) for name, system in diagnosed.items()]
        sections += _breakdowns(diagnosed, width)
    sections += [
        _verdicts(name, system["tracks"], verdicts or count <= _FEW_TRACKS)
        for name, system in (systems if verdicts else diagnosed).items()
    ]
    if is_brief:
        sections.append(["--details compares every pair, and gives the faults of every system."])
    blocks = ([_wrapped(printable(line), width) for line in lines] for lines in sections if lines)
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _wrapped(line: str, width: int) -> str:
    return textwrap.fill(line, width, subsequent_indent="    ", break_on_hyphens=False)


def _means(systems: Data, count: int, width: int) -> list[str]:
    def cell(system: Data, metric: str, with_interval: bool) -> str:
        text, interval = _number(system["mean"][metric]), system["interval"][metric]
        if interval and with_interval:
            text += f" [{interval[0]:.3f}, {interval[1]:.3f}]"
        return text

    def label(metric: str) -> str:
        """With the number of tracks, where the score does not apply to all."""
        sizes = [n for system in systems.values() if (n := system["n"][metric])] or [count]
        span = "-".join(map(str, sorted({min(sizes), max(sizes)})))
        return LABELS[metric] + (f" n={span}" if min(sizes) < count else "")

    lags = [system["timing"]["median_ms"] for system in systems.values()]
    below = [["Median lag", *("n/a" if lag is None else f"{round(lag):+d} ms" for lag in lags)]]
    paired = [system["paired"] for system in systems.values()]
    if any(each["tracks"] < count for each in paired):
        below.append(["Tracks with an estimate", *(str(each["tracks"]) for each in paired)])
        below += [
            [f"  {LABELS[metric]} on those", *(_number(each["mean"][metric]) for each in paired)]
            for metric in HEADLINE[:2]
        ]
    for title, with_intervals in ("Mean [95% interval]", True), ("Mean", False):
        rows = [
            [label(metric), *(cell(system, metric, with_intervals) for system in systems.values())]
            for metric in LABELS
            if metric in HEADLINE[:3] or any(system["n"][metric] for system in systems.values())
        ]
        heading = [title if count > 1 else "Score", *systems]
        if max(map(len, _table(heading, rows + below))) <= width:
            break
    return _table(heading, rows + below, width)


def _comparisons(comparisons: Sequence[Data], width: int) -> list[str]:
    def cell(result: Data | None, with_interval: bool) -> str:
        if result is None or result["interval"] is None:
            return "n/a"
        low, high = result["interval"]
        interval = f" [{low:+.3f}, {high:+.3f}]" * with_interval
        return (
            f"{result['difference']:+.3f}{interval}"
            + " *" * result["clear"]
            + " ?" * result["too_few"]
        )

    metrics = [name for name in HEADLINE if any(each["metrics"][name] for each in comparisons)]
    heading = ["Paired difference", *(LABELS[name] for name in metrics)]
    for with_intervals in True, False:
        rows = [
            [
                f"{each['first']} - {each['second']}",
                *(cell(each["metrics"][name], with_intervals) for name in metrics),
            ]
            for each in comparisons
        ]
        if max(map(len, _table(heading, rows))) <= width:
            break
    results = [
        result for each in comparisons for name in metrics if (result := each["metrics"][name])
    ]
    notes = {
        "? too few tracks to tell" if each["too_few"] else "* the 95% interval leaves out 0"
        for each in results
    }
    return [*_table(heading, rows, width), *sorted(notes)] if metrics else []


def _budget(name: str, system: Data, width: int) -> list[str]:
    metrics = [metric for metric in HEADLINE if system["n"][metric]]
    rows = [
        [
            entry["title"],
            str(entry["tracks"]),
            *(_number(entry["cost"][metric]) for metric in metrics),
            entry["look_at"],
        ]
        for entry in system["error_budget"]
    ]
    title = f"Score lost by {name} (no fault on {system['right']} of {system['n']['beat_f']})"
    heading = ["Fault", "Tracks", *(LABELS[metric] for metric in metrics), "Look at"]
    if max(map(len, _table(heading, rows))) > width:  # The verdicts also say where to look.
        heading, rows = heading[:-1], [row[:-1] for row in rows]
    return [title, *_table(heading, rows, width)] if rows else []


def _breakdowns(systems: Data, width: int) -> Iterator[list[str]]:
    def cell(group: Data) -> str:
        scores = group["mean"]["beat_f"], group["mean"]["position_acc"]
        return " / ".join(_number(score) for score in scores if score is not None) or "n/a"

    for way, groups in next(iter(systems.values()))["breakdown"].items():
        largest = set(sorted(groups, key=lambda name: -groups[name]["tracks"])[:_FEW_GROUPS])
        rows = [
            [
                name,
                str(group["tracks"]),
                *(cell(s["breakdown"][way][name]) for s in systems.values()),
            ]
            for name, group in groups.items()
            if name in largest
        ]
        is_scored = any(group["n"]["beat_f"] for group in groups.values())
        if is_scored and (len(rows) > 1 or way == "tag"):
            rest = len(groups) - len(rows)
            more = [f"and {rest} smaller groups, in the JSON and the report"] if rest else []
            table = _table([way.capitalize(), "Tracks", *systems], rows, width)
            yield [f"Beat F / position accuracy by {way}", *table, *more]


def _verdicts(system: str, tracks: Data, every: bool) -> list[str]:
    def lost(name: str) -> float:
        scores = tracks[name]
        if not scores["findings"]:
            return 0
        # Position and count accuracy judge only the beats that match, which may be a lucky few.
        weights = dict.fromkeys(("position_acc", "count_acc"), scores["beat_f"])
        return float(
            sum(1 - scores[m] * weights.get(m, 1) for m in HEADLINE if scores[m] is not None)
        )

    names = list(tracks) if every else sorted(filter(lost, tracks), key=lost, reverse=True)
    title = f"Verdicts on {system}" if every else f"Worst tracks of {system} (--verdicts shows all)"
    rows = [[name, tracks[name]["verdict"]] for name in (names if every else names[:_WORST_TRACKS])]
    return [title, *_table(rows[0], rows[1:])] if rows else []


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _table(heading: list[str], rows: list[list[str]], width: int | None = None) -> list[str]:
    """Columns that pass `width` go into another table below, under the same first column."""
    cells = [[printable(cell) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    fitting = len(widths)
    while width and fitting > 2 and sum(widths[:fitting]) + 2 * (fitting - 1) > width:
        fitting -= 1
    lines = ["  ".join(map(str.ljust, row[:fitting], widths)).rstrip() for row in cells]
    if fitting == len(widths):
        return lines
    rest = [[row[0], *row[fitting:]] for row in cells]
    return [*lines, "", *_table(rest[0], rest[1:], width)]
