"""Progress on standard error. Users' names are never read as markup."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from jaxbearing.errors import printable
from jaxbearing.training.loop import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal. A log gets a line for each run, for each tenth of the work, and on resuming."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    columns = (
        *rich.progress.Progress.get_default_columns()[1:],
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    bar = rich.progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task, logged = bar.add_task("", total=None), set()

    def show(done: int, total: int, status: str) -> None:
        bar.update(task, completed=done, total=total, description=printable(status))
        if done < total:
            bar.start()
        else:  # The results are printed next, and more work may follow them.
            bar.stop()
            bar.reset(task)

    def log(done: int, total: int, status: str) -> None:
        run, _, stage = status.rpartition(": ")
        line = run, 10 * done // total, stage.startswith("resuming")
        if line not in logged:
            logged.add(line)
            console.print(f"{100 * done // total}%, {printable(status)}", soft_wrap=True)

    try:
        yield show if console.is_terminal else log
    finally:
        if console.is_terminal:
            bar.stop()
