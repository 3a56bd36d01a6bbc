"""The options that say how fast the shaft turns and which bearing carries it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jaxbearing.bearings import Geometry, checked_orders, geometry_of
from jaxbearing.cli.parsing import option
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError, require


@dataclass(frozen=True, kw_only=True)
class PhysicsOptions:
    rpm: float | None = option(
        "The shaft's speed, in turns per minute. By default the file's own, if it states one.", type=float
    )
    bearing: str | None = option("A bearing in the catalogue, such as 6203 or 6205.")
    geometry: Sequence[float] | None = option(
        "Any other bearing. The two diameters share any unit.",
        type=float,
        nargs=4,
        metavar=("BALLS", "BALL_DIAMETER", "PITCH_DIAMETER", "ANGLE_DEG"),
    )

    def __post_init__(self) -> None:
        if self.rpm is not None and not 0 < self.rpm < math.inf:
            raise ArgumentError(f"--rpm must be a positive number, got {self.rpm:g}")
        if self.bearing is not None and self.geometry is not None:
            raise ArgumentError("give --bearing or --geometry, not both")
        self.chosen_geometry()  # a mistake shows before any file is read

    def chosen_geometry(self) -> Geometry | None:
        if self.geometry is not None:
            balls, *sizes = self.geometry
            require(float(balls).is_integer(), "BALLS in --geometry", balls, "a whole number")
            return Geometry(int(balls), *sizes)
        return None if self.bearing is None else geometry_of(self.bearing)

    def applied_to(self, recording: Recording) -> Recording:
        """The recording with the speed and geometry that were given, in place of its own."""
        return replace(
            recording, rpm=self.rpm or recording.rpm, geometry=self.chosen_geometry() or recording.geometry
        )


@dataclass(frozen=True, kw_only=True)
class MachineOptions(PhysicsOptions):
    """For commands that need only the bearing's fault orders."""

    orders: Sequence[float] | None = option(
        "The maker's fault frequencies, as multiples of the shaft's speed. BALL may be the spin or twice it.",
        type=float,
        nargs=4,
        metavar=("INNER", "OUTER", "BALL", "CAGE"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.orders is not None:
            if self.chosen_geometry():
                raise ArgumentError("give only one of --bearing, --geometry and --orders")
            checked_orders(self.orders)
