"""`jaxbearing diagnose`: a verdict from the bearing's physics, with no training."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from jaxbearing.cli.physics import PhysicsOptions


@dataclass(frozen=True, kw_only=True)
class Diagnose(PhysicsOptions):
    """Look for a bearing's fault frequencies in vibration files. It needs no training."""

    files: tyro.conf.Positional[tuple[Path, ...]]
    """CSV or other text, MAT, WAV, FLAC, NPY, NPZ or TDMS."""

    def run(self) -> None:
        raise NotImplementedError
