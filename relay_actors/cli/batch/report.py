"""What a batch shows: a JSON line for each row on stdout, and its progress and a summary on stderr."""

import time
from pathlib import Path
from typing import Self, TextIO

import click
import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..display.terminal import json_line, printable
from .outcomes import RowOutcome

_ERRORS_SHOWN = 10


def _error_of(outcome: RowOutcome) -> str:
    return f"row {outcome.number} (line {outcome.line}): {outcome.error}"


def _line_of(outcome: RowOutcome) -> str:
    fields: dict[str, object] = {"row": outcome.number, "agent": outcome.agent, "ok": outcome.cause is None}
    if outcome.cause is None:
        fields["result"] = msgspec.Raw(outcome.result)
    else:
        fields |= {"cause": outcome.cause, "error": printable(_error_of(outcome), multiline=True)}
    return json_line(fields)


def _lines_in(file: Path) -> int | None:
    """The bar's length. Counting rows would mean parsing the file twice, and a pipe cannot be read twice at all."""
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        lines = sum(chunk.count(b"\n") for chunk in iter(lambda: stream.read(1 << 20), b""))
    return lines if lines > 1 else None


class BatchReport:
    """Counts and prints outcomes. As a context manager, it shows the bar while stderr is a terminal."""

    def __init__(self, file: Path, results: TextIO) -> None:
        self.rows = self.failed = self._resumed = 0
        self._errors: list[str] = []
        self._results = results
        self._began = self._ended = time.monotonic()
        console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(self._counts(), total=_lines_in(file) if console.is_terminal else None)
        self._under_bar = console.is_terminal and results.isatty()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = time.monotonic()
        if not self._bar.disable:
            self._bar.stop()

    def add(self, outcome: RowOutcome) -> None:
        if self._under_bar:
            self._bar.console.out(_line_of(outcome), highlight=False)
        else:
            click.echo(_line_of(outcome), self._results)
        self.rows += 1
        self._resumed += outcome.resumed
        if outcome.cause:
            self.failed += 1
            if self.failed <= _ERRORS_SHOWN:
                self._errors.append(_error_of(outcome))
        self._bar.update(self._task, completed=outcome.line, description=self._counts())

    def summarize(self) -> None:
        for error in self._errors:
            click.echo(printable(error), err=True)
        if unshown := self.failed - len(self._errors):
            click.echo(f"... and {unshown} more, in the output.", err=True)
        resumed = f" {self._resumed} had been started by an earlier run." if self._resumed else ""
        click.echo(f"{self._counts()}, in {self._ended - self._began:.1f} s.{resumed}", err=True)

    def _counts(self) -> str:
        return f"{self.rows} {'row' if self.rows == 1 else 'rows'}: {self.rows - self.failed} ok, {self.failed} failed"
