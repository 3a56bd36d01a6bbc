"""How every command ends when the cause is the user's: one plain line, never a traceback."""

import io
import logging
import os
import re
import signal
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

from jaxbearing.data.collection import UnlabelledFolderError
from jaxbearing.errors import ArgumentError, DataError, JaxbearingError


def printable(text: str) -> str:
    """Spell out line breaks and control codes, so that a user's text cannot steer the terminal."""
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def print_error(error: Exception) -> None:
    """Write the error as one line on standard error, and any drafted manifest under it."""
    names_file = isinstance(error, OSError) and error.filename
    message = f"{error.filename}: {error.strerror}" if names_file else str(error)  # type: ignore[attr-defined]
    lines = message.split("\n") if isinstance(error, UnlabelledFolderError) else [message]
    print("error:", "\n".join(map(printable, lines)), file=sys.stderr)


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
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


@contextmanager
def user_errors() -> Iterator[None]:
    """Exit with status 1 on a user's mistake, with 130 on Ctrl-C, and quietly on a closed pipe."""
    logging.basicConfig(format="%(message)s")  # before a library sets up a noisier format
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal's encoding lacks
    try:
        try:
            yield
        finally:
            _flush()
    except BrokenPipeError:
        raise SystemExit(128 + signal.SIGPIPE) from None
    except (JaxbearingError, OSError) as error:
        print_error(error)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise SystemExit(128 + signal.SIGINT) from None


@contextmanager
def option_errors() -> Iterator[None]:
    """Around a call of tyro: its boxed complaint about an option becomes one line."""
    box = io.StringIO()
    try:
        with redirect_stderr(box):
            yield
    finally:
        if complaint := re.sub(r"\x1b\[[\d;]*m", "", box.getvalue()):
            # The first paragraph lies between the box's top and the first rule or blank line in it.
            # Where standard output is not UTF-8, the top is a title over a rule of hyphens.
            body = re.sub(r"^.*\n([ -]+\n)?", "", complaint, count=1)
            paragraph = re.split(r"\n│[ ─]*│|\n╰|\n[ -]*\n", body)[0]
            print_error(
                ArgumentError(" ".join(paragraph.replace("│", "").split()).rstrip(".") + "; see --help")
            )
