"""The options that say how fast the shaft turns and which bearing carries it."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import tyro

from jaxbearing.bearings import Geometry, geometry_of
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError


@dataclass(frozen=True, kw_only=True)
class PhysicsOptions:
    rpm: float | None = None
    """The shaft's speed, in turns per minute. By default the file's own, if it states one."""
    bearing: str | None = None
    """A bearing in the catalogue, such as 6203 or 6205."""
    geometry: Annotated[
        tuple[int, float, float, float] | None,
        tyro.conf.arg(metavar="BALLS BALL_DIAMETER PITCH_DIAMETER ANGLE_DEG"),
    ] = None
    """Any other bearing. The two diameters share any unit."""

    def __post_init__(self) -> None:
        if self.rpm is not None and not 0 < self.rpm < math.inf:
            raise ArgumentError(f"--rpm must be a positive number, got {self.rpm:g}")
        if self.bearing is not None and self.geometry is not None:
            raise ArgumentError("give --bearing or --geometry, not both")
        self.chosen_geometry()  # a mistake shows before any file is read

    def chosen_geometry(self) -> Geometry | None:
        if self.geometry is not None:
            return Geometry(*self.geometry)
        return None if self.bearing is None else geometry_of(self.bearing)

    def applied_to(self, recording: Recording) -> Recording:
        """The recording with the speed and geometry that were given, in place of its own."""
        return replace(
            recording, rpm=self.rpm or recording.rpm, geometry=self.chosen_geometry() or recording.geometry
        )
