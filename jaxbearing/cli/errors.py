"""How every command ends when the cause is the user's: one plain line, never a traceback."""

import errno
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jaxbearing.cli.interrupts import interruptible
from jaxbearing.errors import ArgumentError, DataError, JaxbearingError, printable

CLOSED_PIPE = 141  # as a shell reports SIGPIPE, which Windows does not have


def print_error(error: Exception) -> None:
    """Write the error as one line on standard error, and any drafted manifest under it."""
    names_file = isinstance(error, OSError) and error.filename
    message = f"{error.filename}: {error.strerror}" if names_file else str(error)  # type: ignore[attr-defined]
    print("error:", message if isinstance(error, JaxbearingError) else printable(message), file=sys.stderr)


def for_each_file(files: Sequence[Path], job: Callable[[Path], None]) -> None:
    """One bad file does not stop the others, but the exit status tells of it."""
    if not files:
        raise ArgumentError("no file given; name one or more, or see --help")
    failed = False
    for path in files:
        try:
            job(path)
        except DataError as error:
            print_error(error)
            failed = True
    if failed:
        raise SystemExit(1)


def _flush() -> None:
    """A closed pipe or a full disk must show now, and not again while Python exits."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EINVAL:  # how Windows reports a closed pipe
            raise BrokenPipeError from error
        raise


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


@contextmanager
def _notices() -> Iterator[None]:
    """Show the library's notices, and other libraries' warnings, as plain lines on standard error."""
    handler, ours = logging.StreamHandler(), logging.getLogger("jaxbearing")
    handler.setFormatter(_OneLine())
    level = ours.level
    ours.setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        ours.setLevel(level)


@contextmanager
def user_errors() -> Iterator[None]:
    """Exit with status 1 on a user's mistake, with 130 on Ctrl-C, and quietly on a closed pipe."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal's encoding lacks
    try:
        try:
            with interruptible(), _notices():
                yield
        finally:
            _flush()
    except BrokenPipeError:
        raise SystemExit(CLOSED_PIPE) from None
    except (JaxbearingError, OSError) as error:
        print_error(error)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise SystemExit(128 + signal.SIGINT) from None
