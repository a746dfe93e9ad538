"""What commands show: results on standard output, progress and notes on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from pipelines.findings import Row, format_cell

_STEP_IN_LOGS = 0.05


def print_table(rows: Sequence[Row]) -> None:
    if not rows:
        return
    lines = [list(rows[0]), *([format_cell(row.get(name)) for name in rows[0]] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo(printable("  ".join(map(str.ljust, line, widths)).rstrip()))


def printable(text: str) -> str:
    """Users' text with anything that would steer a terminal spelled out."""
    return "".join(mark if mark.isprintable() or mark == "\n" else repr(mark)[1:-1] for mark in text)


@contextmanager
def progress_display() -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal; elsewhere a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        columns = (
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=1)
            yield lambda fraction, message: bar.update(task, completed=fraction, description=printable(message))
        return
    last_shown = -1.0

    def print_line(fraction: float, message: str) -> None:
        nonlocal last_shown
        if fraction >= last_shown + _STEP_IN_LOGS:
            last_shown = fraction
            click.echo(f"{fraction:4.0%} {printable(message)}", err=True)

    yield print_line
