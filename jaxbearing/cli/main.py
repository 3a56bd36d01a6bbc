"""The `jaxbearing` command. A sub-command imports JAX only when it runs, so that starting is quick."""

import sys
from collections.abc import Sequence
from typing import Any

from jaxbearing.cli.diagnose import Diagnose
from jaxbearing.cli.errors import user_errors
from jaxbearing.cli.export import Export
from jaxbearing.cli.info import Info
from jaxbearing.cli.parsing import Parser, parse
from jaxbearing.cli.predict import Predict
from jaxbearing.cli.train import Train

# Each is a dataclass of options with a `run` method.
COMMANDS: dict[str, Any] = {
    "info": Info,
    "diagnose": Diagnose,
    "train": Train,
    "predict": Predict,
    "export": Export,
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = Parser(prog="jaxbearing", description="Rolling-bearing fault diagnosis.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, kind in COMMANDS.items():
        commands.add_parser(name, help=kind.__doc__)
    with user_errors():
        name = parser.parse_args(arguments[:1]).command
        parse(COMMANDS[name], COMMANDS[name].__doc__, arguments[1:], f"jaxbearing {name}").run()
