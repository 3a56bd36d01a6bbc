"""`jaxbearing train`: a model, its score and a report from your own labelled files."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from jaxbearing import methods
from jaxbearing.cli.options import ExperimentOptions
from jaxbearing.cli.physics import PhysicsOptions


@dataclass(frozen=True, kw_only=True)
class Train(PhysicsOptions):
    """Train on your own labelled files."""

    source: tyro.conf.Positional[Path]
    out: Path

    def run(self) -> None:
        from jaxbearing.cli.experiment import run

        run(methods.MFFD(), ExperimentOptions(source=self.source, out=self.out))
