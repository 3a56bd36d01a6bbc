"""Bearing geometry and the fault frequencies that follow from it."""

import math
import re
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


class Entry(NamedTuple):
    """A published geometry, with the unit of its diameters."""

    geometry: Geometry
    unit: str
    source: str


# Makers fill one bearing number differently. The name without a suffix is the one assumed.
ENTRIES = {
    "6203": Entry(Geometry(8, 0.2656, 1.122), "in", "SKF, from the CWRU Bearing Data Center"),
    "6203/ottawa": Entry(Geometry(8, 6.77, 28.5), "mm", "the Ottawa dataset, Sehri and Dumond 2023"),
    "6203/paderborn-28.55": Entry(
        Geometry(8, 6.75, 28.55), "mm", "the Paderborn dataset, Lessmeier et al. 2016"
    ),
    "6203/paderborn-29.05": Entry(
        Geometry(8, 6.75, 29.05), "mm", "the Paderborn dataset, Lessmeier et al. 2016"
    ),
    "6205": Entry(Geometry(9, 0.3126, 1.537), "in", "SKF, from the CWRU Bearing Data Center"),
    "mfpt": Entry(Geometry(8, 0.235, 1.245), "in", "the MFPT dataset's test rig, Bechhoefer"),
    "za-2115": Entry(
        Geometry(16, 0.331, 2.815, 15.17), "in", "Rexnord, from the IMS dataset, Lee et al. 2007"
    ),
}
CATALOGUE = {name: entry.geometry for name, entry in ENTRIES.items()}


def geometry_of(bearing: str | int | Geometry) -> Geometry:
    """The geometry of a name in the catalogue. Seals and clearance do not change it.

    >>> geometry_of("6205-2RS").balls
    9
    """
    if isinstance(bearing, Geometry):
        return bearing
    name = re.sub(r"^skf\s*|([-/ ]?(2?rs[hl1]?|2?z|zz|c[2-5]|jem))+$", "", str(bearing)[:99].strip().lower())
    if name not in CATALOGUE:
        raise ArgumentError(
            f"the bearing {bearing!r:.60} is not in the catalogue ({', '.join(CATALOGUE)}); give its "
            "geometry, as --geometry BALLS BALL_DIAMETER PITCH_DIAMETER ANGLE_DEG or a jaxbearing.Geometry"
        )
    return CATALOGUE[name]


def describe_geometry(geometry: Geometry) -> str:
    """Its dimensions and, for one of the catalogue, their source and the other bearings of that number."""
    name = next((name for name, known in CATALOGUE.items() if known == geometry), None)
    unit = f" {ENTRIES[name].unit}" if name else ""
    sizes = (
        f"{geometry.balls} rolling elements of {geometry.ball_diameter:g}{unit}, pitch diameter "
        f"{geometry.pitch_diameter:g}{unit}, contact angle {geometry.angle:g} degrees"
    )
    if name is None:
        return f"{sizes}."
    others = [other for other in CATALOGUE if other != name and other.split("/")[0] == name.split("/")[0]]
    also = f" Also known: {', '.join(others)}." if others else ""
    return f"{name} ({ENTRIES[name].source}): {sizes}. Other makers' may differ.{also}"
