"""`musicality track -o DIR`: the progress bar and the messages of a run over many files."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from musicality.batch.library import track_library
from musicality.batch.outcome import Outcome
from musicality.errors import InvalidValueError


def run_library(paths: Sequence[Path], output: Path, options: dict[str, Any], quiet: bool) -> int:
    """The exit status."""
    display = _Display(with_bar=not quiet and sys.stderr.isatty())
    try:
        outcomes = track_library(paths, output, progress=display.advance, **options)
    except InvalidValueError as error:
        raise click.UsageError(str(error)) from error
    except KeyboardInterrupt:
        display.say("Interrupted. Run the same command to carry on.")
        return 1
    finally:
        display.close()
    for outcome in outcomes:  # A song can still fail as it goes into a collection.
        display.report(outcome)
    statuses = Counter(outcome.status for outcome in outcomes)
    # One input's error or warning has said it all.
    if not quiet and (len(outcomes) > 1 or "up-to-date" in statuses):
        tally = (f"{count} {status.replace('-', ' ')}" for status, count in statuses.most_common())
        display.say(f"{output}: {', '.join(tally)}.")
    return int("failed" in statuses)


class _Display:
    def __init__(self, with_bar: bool) -> None:
        self._with_bar = with_bar
        self._bar: Any = None
        self._said: set[str] = set()

    def advance(self, outcome: Outcome, total: int) -> None:
        if self._with_bar and self._bar is None and total > 1:
            from tqdm import tqdm

            self._bar = tqdm(total=total, unit="file", leave=False)
        self.report(outcome)
        if self._bar is not None:
            self._bar.update()

    def report(self, outcome: Outcome) -> None:
        if outcome.error:
            self.say(f"Error: {outcome.error}")
        elif outcome.warning and outcome.status != "up-to-date":
            self.say(f"Warning: {outcome.warning}")

    def say(self, line: str) -> None:
        if line in self._said:
            return
        self._said.add(line)
        if self._bar is not None:
            self._bar.clear()
        click.echo(line, err=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
