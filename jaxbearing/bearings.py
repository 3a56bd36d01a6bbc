"""Bearing geometry and the fault frequencies that follow from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from jaxbearing.errors import ArgumentError


class FaultOrders(NamedTuple):
    """Impacts per shaft turn, with the outer race standing still. `ball` is twice the spin."""

    inner: float
    outer: float
    ball: float
    cage: float


FAULT_TYPES = FaultOrders._fields


@dataclass(frozen=True)
class Geometry:
    """A rolling bearing. The two diameters share any unit; the contact angle is in degrees."""

    balls: int
    ball_diameter: float
    pitch_diameter: float
    angle: float = 0.0

    def __post_init__(self) -> None:
        fits = 0 < self.ball_diameter < self.pitch_diameter < math.inf
        if not (self.balls >= 2 and fits and 0 <= self.angle <= 90):
            raise ArgumentError(
                f"{self} is impossible: expected 2 or more balls, 0 < ball diameter < pitch diameter, "
                "and an angle from 0 to 90 degrees"
            )

    @property
    def orders(self) -> FaultOrders:
        ratio = self.ball_diameter / self.pitch_diameter * math.cos(math.radians(self.angle))
        return FaultOrders(
            inner=self.balls / 2 * (1 + ratio),
            outer=self.balls / 2 * (1 - ratio),
            ball=self.pitch_diameter / self.ball_diameter * (1 - ratio**2),
            cage=(1 - ratio) / 2,
        )


# SKF's, in inches, as the CWRU Bearing Data Center lists them. Other makers' differ.
CATALOGUE = {
    "6203": Geometry(8, 0.2656, 1.122),
    "6205": Geometry(9, 0.3126, 1.537),
}
