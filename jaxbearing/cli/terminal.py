"""Progress on standard error, and tables on standard output. Users' names are never read as markup."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import rich.progress
import rich.table
from rich.console import Console

from jaxbearing.cli.errors import printable
from jaxbearing.report.tables import Table
from jaxbearing.training.loop import Progress

UNBOUNDED = 10_000  # columns


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bar(name: str) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line for each tenth of the work and for each `run: status`'s run."""
    console, name = _console(stderr=True), printable(name)
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        *rich.progress.Progress.get_default_columns()[1:],
        rich.progress.TextColumn("{task.fields[status]}", markup=False),
    )
    with rich.progress.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task, logged = bar.add_task(name, total=None, status="reading"), set()

        def update(done: int, total: int, status: str) -> None:
            bar.update(task, completed=done, total=total, status=printable(status))
            stage = 10 * done // total, status.rpartition(": ")[0]
            if not console.is_terminal and stage not in logged:
                logged.add(stage)
                console.print(f"{name}: {100 * done // total}%, {printable(status)}", soft_wrap=True)

        yield update


def print_tables(title: str, tables: Iterable[Table], notes: Iterable[str]) -> None:
    console = _console()
    if not console.is_terminal:
        console.width = UNBOUNDED  # a log would otherwise wrap its cells at 80
    console.print(printable(title), soft_wrap=True)
    for header, rows in tables:
        columns = [
            rich.table.Column(printable(name), justify="right" if index else "left", overflow="fold")
            for index, name in enumerate(header)
        ]
        table = rich.table.Table(*columns)
        for row in rows:
            table.add_row(*map(printable, row))
        console.print(table)
    for note in notes:
        console.print(printable(note), soft_wrap=True)
