"""`jaxbearing export`: a model as one file that runs on JAX alone."""

import json
from dataclasses import dataclass
from pathlib import Path

import tyro


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write a model's features and network as one jax.export file, and print what it reads and returns."""

    model: tyro.conf.Positional[Path]
    """The folder that `jaxbearing train` wrote."""
    file: tyro.conf.Positional[Path]
    """A new file."""

    def run(self) -> None:
        from jaxbearing.loading import load_model

        print(json.dumps(load_model(self.model).export(self.file)))
