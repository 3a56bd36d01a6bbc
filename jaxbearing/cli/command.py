"""What surrounds a command that trains: its options, its process, its progress bar and its errors."""

import io
import logging
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import TYPE_CHECKING, TypeVar

from jaxbearing.cli.errors import user_errors
from jaxbearing.cli.options import ClusterOptions, RunOptions
from jaxbearing.cli.parsing import parse, program_name

if TYPE_CHECKING:
    from jaxbearing.runs.setup import Setup

Options = TypeVar("Options", bound=RunOptions)


@contextmanager
def command(
    kind: type[Options], description: str | None, arguments: Sequence[str] | None = None
) -> Iterator[tuple[Options, "Setup"]]:
    """Parse the command line, and give its options with the `jb.Setup` that they describe."""
    with user_errors():
        options = parse(kind, description, arguments)
        with running(options) as setup:
            yield options, setup


@contextmanager
def running(options: RunOptions) -> Iterator["Setup"]:
    """Set the process up and join any others. Only the first process prints results."""
    from jaxbearing.cli.process import set_up
    from jaxbearing.cli.progress import progress_bar
    from jaxbearing.runs.setup import Setup
    from jaxbearing.training.cluster import joined
    from jaxbearing.training.parallel import is_first_process

    with ExitStack() as stack:
        if isinstance(options, ClusterOptions) and not getattr(options, "is_study", False):
            stack.enter_context(joined(options.coordinator, options.processes, options.process_id))
        set_up(options.devices)
        if not is_first_process():
            stack.enter_context(redirect_stdout(io.StringIO()))
            logging.getLogger("jaxbearing").setLevel(logging.WARNING)
        typed = f"{program_name()} {shlex.join(sys.argv[1:])}".strip()
        yield Setup(**options.setup(), command=typed, progress=stack.enter_context(progress_bar()))
