"""A command line as a dataclass: each field is an option, declared with `option` or `positional`."""

import argparse
from collections.abc import Sequence
from dataclasses import MISSING, field, fields
from typing import Any, NoReturn, TypeVar

from jaxbearing.errors import printable

Options = TypeVar("Options")


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {printable(message)}; see --help\n")


def option(explanation: str, default: Any = None, **settings: Any) -> Any:
    """A field that becomes `--its-name`. The `settings` are those of argparse's `add_argument`."""
    return field(default=default, metadata={"help": explanation, **settings})


def positional(explanation: str, metavar: str, **settings: Any) -> Any:
    return field(metadata={"help": explanation, "metavar": metavar, "positional": True, **settings})


def parse(
    kind: type[Options], description: str | None, arguments: Sequence[str] | None, prog: str | None = None
) -> Options:
    """A mistake ends the program with one line and status 2."""
    parser = Parser(prog=prog, description=description)
    for each in fields(kind):  # type: ignore[arg-type]
        settings = dict(each.metadata)
        if settings.pop("positional", False):
            parser.add_argument(each.name, **settings)
        else:
            flag = "--" + each.name.replace("_", "-")
            parser.add_argument(flag, default=argparse.SUPPRESS, required=each.default is MISSING, **settings)
    return kind(**vars(parser.parse_intermixed_args(arguments)))
