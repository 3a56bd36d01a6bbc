"""`jaxbearing export`: a model as one file that runs on JAX alone."""

import json
from dataclasses import dataclass
from pathlib import Path

import tyro

from jaxbearing.cli.predict import open_model


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write a model's features and network as one jax.export file, and print what it reads and returns."""

    model: tyro.conf.Positional[Path]
    """The --out folder of `jaxbearing train`, or the model/ in it."""
    file: tyro.conf.Positional[Path]
    """A new file."""

    def run(self) -> None:
        print(json.dumps(open_model(self.model).export(self.file)))
