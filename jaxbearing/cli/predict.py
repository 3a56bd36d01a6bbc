"""`jaxbearing predict`: a trained model's label for raw files."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from jaxbearing.cli.physics import PhysicsOptions
from jaxbearing.data.readers import read


@dataclass(frozen=True, kw_only=True)
class Predict(PhysicsOptions):
    """Label files with a trained model."""

    model: tyro.conf.Positional[Path]
    files: tyro.conf.Positional[tuple[Path, ...]]

    def run(self) -> None:
        from jaxbearing.loading import load_model

        model = load_model(self.model)
        for path in self.files:
            print(model.predict(self.applied_to(read(path))).label)
