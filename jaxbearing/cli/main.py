"""The `jaxbearing` command. A sub-command imports JAX only when it runs, so that starting is quick."""

import sys
from collections.abc import Sequence
from importlib import import_module

from jaxbearing.cli.errors import user_errors
from jaxbearing.cli.parsing import Parser, parse

# Each is a module with a class of the same name: a dataclass of options with a `run` method.
COMMANDS = ("info", "diagnose", "train", "predict", "export")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    with user_errors():  # around the imports too, which take long enough for a Ctrl-C
        kinds = {name: getattr(import_module(f"jaxbearing.cli.{name}"), name.title()) for name in COMMANDS}
        parser = Parser(prog="jaxbearing", description="Rolling-bearing fault diagnosis.")
        commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
        for name, kind in kinds.items():
            commands.add_parser(name, help=kind.__doc__)
        name = parser.parse_args(arguments[:1]).command
        parse(kinds[name], kinds[name].__doc__, arguments[1:], f"jaxbearing {name}").run()
