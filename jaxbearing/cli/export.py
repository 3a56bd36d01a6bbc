"""`jaxbearing export`: a model as one file that runs on JAX alone."""

import json
from dataclasses import dataclass
from pathlib import Path

from jaxbearing.cli.options import model_argument
from jaxbearing.cli.parsing import positional
from jaxbearing.cli.predict import open_model


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write a model's features and network as one jax.export file, and print what it reads and returns."""

    model: Path = model_argument()
    file: Path = positional("A new file.", "FILE", type=Path)

    def run(self) -> None:
        print(json.dumps(open_model(self.model).export(self.file)))
