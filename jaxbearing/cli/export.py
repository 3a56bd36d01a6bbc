"""`jaxbearing export`: a model as one file that runs on JAX alone."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from jaxbearing.cli.predict import open_model


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write a model's features and network as one jax.export file, and print what it reads and returns."""

    model: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="MODEL")]
    """The --out folder of `jaxbearing train`, or the model/ in it."""
    file: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="FILE")]
    """A new file."""

    def run(self) -> None:
        print(json.dumps(open_model(self.model).export(self.file)))
