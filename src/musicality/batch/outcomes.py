"""What became of each file, as a summary for a spreadsheet or a playlist to check by ear."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from musicality.errors import InvalidValueError, ProtectedFileError, warn
from musicality.files import write_atomically
from musicality.formats.song import as_text, read_header
from musicality.formats.text_files import csv_text
from musicality.rhythm import Doubt, Hints, Rhythm

Status = Literal["tracked", "up-to-date", "kept", "failed"]
_VERSION = 1
DOUBTFUL_BELOW = 0.5
"""The confidence under which a song is worth checking. Doubts do not count: most songs have one."""
# How an earlier summary or playlist of ours starts.
_SIGNATURE = rb'\A\W*(input,output,status,|version": 1,\s*"files"|EXTM3U\s*(\Z|#EXTINF:-1,.*\]\s))'


@dataclass(frozen=True)
class Outcome:
    """What `track_library` did with one file, and what it found.

    Example:
        >>> outcomes = track_library("Music", "beats")
        >>> failures = {each.input: each.error for each in outcomes if each.status == "failed"}
    """

    input: Path
    output: Path | None
    """The result in the first format."""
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
    doubts: tuple[Doubt, ...] = ()
    hints: Hints | None = None
    """Those that are kept with this song."""
    title: str | None = None
    """From the song's tags, or else its file's name."""
    artist: str | None = None
    duration: float | None = None
    """In seconds."""
    _old_warning: str = field(default="", repr=False, compare=False)
    """The start of `warning` that an earlier run has shown."""

    def _new_warning(self) -> str:
        return (self.warning or "").removeprefix(self._old_warning).removeprefix("; ")

    def with_error(self, error: str) -> "Outcome":
        """The outcome once one of the song's formats has failed."""
        errors = dict.fromkeys(filter(None, [self.error, error]))
        return replace(self, status="failed", error="; ".join(errors))

    def with_output(
        self, output: Path | None, warnings: Sequence[str], *, is_kept: bool
    ) -> "Outcome":
        """The outcome once the song's grid has gone into `output`, or a person's was kept there."""
        warning = "; ".join(filter(None, [self.warning, *warnings])) or None
        if is_kept and not self.error:  # Our figures would not describe that grid.
            kept = {name: getattr(self, name) for name in ("hints", "title", "artist", "duration")}
            return Outcome(self.input, self.output or output, "kept", warning=warning, **kept)
        return replace(self, output=self.output or output, warning=warning)


_COLUMNS = [each.name for each in fields(Outcome) if each.repr]


class Outcomes(list[Outcome]):
    """The outcomes of a run, and what its folders held that it did not take for a song."""

    def __init__(self, outcomes: Iterable[Outcome] = ()) -> None:
        super().__init__(outcomes)
        self.skipped: dict[Path, str] = {}
        """The reason for each path."""
        self.recalled: list[str] = []
        """Hints that an earlier run was given for a folder, and that this one used, as flags."""


def details_of(song: Path) -> dict[str, Any]:
    """The fields of an `Outcome` that come from the song's file."""
    tags, seconds = read_header(song) if song.is_file() else ({}, 0.0)
    return {
        "title": as_text(tags.get("title") or song.stem),
        "artist": as_text(tags.get("artist", "")) or None,
        "duration": seconds or None,
    }


def findings_of(song: Path, rhythm: Rhythm, warnings: Iterable[str]) -> dict[str, Any]:
    """The fields of an `Outcome` that describe the music, as JSON holds them."""
    return {
        **details_of(song),
        **{name: getattr(rhythm, name) for name in ("tempo", "meter", "confidence")},
        "doubts": Rhythm(doubts=rhythm.doubts).to_dict()["doubts"],
        "beats": len(rhythm.beats),
        "warning": "; ".join(dict.fromkeys(warnings)) or None,
    }


def outcome_of(input: Path, status: Status, findings: Mapping[str, Any]) -> Outcome:
    stored = findings.get("doubts") or ()
    doubts = tuple(
        Doubt(d["start"], d["end"], d["kind"], Hints.from_dict(d["hints"])) for d in stored
    )
    told = (status == "up-to-date" and findings.get("warning")) or ""
    return Outcome(input, None, status, **{**findings, "doubts": doubts}, _old_warning=told)


def is_doubtful(outcome: Outcome) -> bool:
    return outcome.confidence is not None and outcome.confidence < DOUBTFUL_BELOW


def most_doubtful_first(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """By rising confidence. Songs that have none come last."""
    return sorted(outcomes, key=lambda each: (each.confidence is None, each.confidence))


def what_to_check(outcome: Outcome) -> str:
    if outcome.doubts:
        return describe_doubt(outcome.doubts[0])
    return "low confidence" if outcome.beats else "no beat was found"


def describe_doubt(doubt: Doubt) -> str:
    span = "-".join(f"{time // 60:.0f}:{time % 60 // 1:02.0f}" for time in (doubt.start, doubt.end))
    advice = describe_hints(doubt.hints)
    return f"{span} {doubt.kind}" + (f" (try {advice})" if advice else "")


def describe_hints(hints: Hints | Mapping[str, Any]) -> str:
    """As the flags of `musicality track`."""
    words = []
    for name, value in (hints.to_dict() if isinstance(hints, Hints) else hints).items():
        flag = f"--{name.replace('_', '-')}"
        if name == "sections":
            words.append(f"{flag} ({len(value)})")
        elif name == "meters":
            words.append(f"{flag} {','.join(map(str, value))}")
        elif name == "piece_bpms":
            words += [f"--piece-bpm {time:g} {bpm:g}" for time, bpm in value]
        elif isinstance(value, list):
            words += [f"{flag.removesuffix('s')} {round(time, 3)}" for time in value]
        else:
            words.append(flag if value is True else f"{flag} {value:g}")
    return " ".join(words)


@dataclass(frozen=True)
class Summaries:
    """The files that describe a run."""

    summary: Path | None = None
    playlist: Path | None = None
    doubtful_first: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.summary and self.summary.suffix.lower() not in (".csv", ".json"):
            raise InvalidValueError(f"{self.summary}: a summary's name must end in .csv or .json")
        if self.playlist and self.playlist.suffix.lower() not in (".m3u", ".m3u8"):
            raise InvalidValueError(f"{self.playlist}: a playlist's name must end in .m3u or .m3u8")

    def write(self, outcomes: Outcomes) -> None:
        ranked = most_doubtful_first(outcomes)
        if self.summary:
            is_csv = self.summary.suffix.lower() == ".csv"
            rows = [_row(each, is_csv) for each in (ranked if self.doubtful_first else outcomes)]
            text = csv_text([_COLUMNS, *rows]) if is_csv else _json(rows, outcomes.skipped)
            self._put(self.summary, text.encode(errors="backslashreplace"))
        if self.playlist:
            text = "".join(["#EXTM3U\n", *map(_playlist_entry, filter(is_doubtful, ranked))])
            self._put(self.playlist, text.encode(errors="surrogateescape"))

    def _put(self, path: Path, content: bytes) -> None:
        try:
            write_atomically(path, content, overwrite=self.overwrite, signature=_SIGNATURE)
        except ProtectedFileError as error:
            warn(str(error))


def _row(outcome: Outcome, is_csv: bool) -> list[Any]:
    cells, hints = {name: _plain(getattr(outcome, name)) for name in _COLUMNS}, outcome.hints
    if is_csv:
        cells["doubts"] = "; ".join(map(describe_doubt, outcome.doubts))
        # A spreadsheet takes a cell that starts with a dash for a formula.
        cells["hints"] = hints and f"with {describe_hints(hints)}"
    else:
        cells["doubts"] = Rhythm(doubts=outcome.doubts).to_dict()["doubts"]
        cells["hints"] = hints and hints.to_dict()
    return list(cells.values())


def _json(rows: list[list[Any]], skipped: Mapping[Path, str]) -> str:
    files = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
    passed_over = [{"path": str(path), "reason": reason} for path, reason in skipped.items()]
    document = {"version": _VERSION, "files": files, "skipped": passed_over}
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 3)
    return str(value) if isinstance(value, Path) else value


def _playlist_entry(outcome: Outcome) -> str:
    path = Path(os.path.abspath(outcome.input))
    title = " ".join(f"{path.stem} [{what_to_check(outcome)}]".split())
    # A line cannot hold a name with a line break, but a URI can.
    location = str(path) if len(str(path).splitlines()) == 1 else path.as_uri()
    return f"#EXTINF:-1,{title}\n{location}\n"
