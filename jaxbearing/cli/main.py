"""The `jaxbearing` command. A sub-command imports JAX only when it runs, so that starting is quick."""

from collections.abc import Sequence
from typing import Any

import tyro

from jaxbearing.cli.diagnose import Diagnose
from jaxbearing.cli.errors import option_errors, user_errors
from jaxbearing.cli.export import Export
from jaxbearing.cli.info import Info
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
    with user_errors():
        with option_errors():
            command = tyro.extras.subcommand_cli_from_dict(
                COMMANDS,
                prog="jaxbearing",
                description="Rolling-bearing fault diagnosis.",
                args=arguments,
                config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
            )
        command.run()
