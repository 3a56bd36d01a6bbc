"""Bearing geometry and the fault frequencies that follow from it."""

import math
import re
from collections.abc import Sequence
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
# The share of the pitch circle that the rolling elements fill. Real bearings have a half or more, and mixing
# inches with millimetres leaves a 25th of that. The upper limit has room for rounded dimensions.
LEAST_FILL, MOST_FILL = 0.1, 1.02
ORDERS_ROUNDING = 0.05  # how far published orders may disagree with each other
MAKERS = re.compile(r"^(skf|nsk|fag|ina|ntn|snr|koyo|jtekt|nachi|timken|zkl|nke|nmb|rexnord)[-_ ]*")
# Seals, shields, clearance and grease. A suffix that changes the inside, such as ETN9, is not among them.
SUFFIXES = re.compile(
    r"(?:[-/._ ]*(?:2?(?:rs[hlr1]?|rz|hrs|brs|nse9?|nke|z[ze]?r?)|dd?u|dd|vv?|ll?[ubh]|ee"
    r"|c[2-5mn]|jem|ns7s?|5k))++$"
)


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
        fill = self.balls * math.asin(self.ball_diameter / self.pitch_diameter) / math.pi
        if fill > MOST_FILL:
            raise ArgumentError(
                f"{self} is impossible: only {int(self.balls / fill)} such balls fit on the pitch circle; "
                "count the balls of one row, and give both diameters in one unit"
            )
        if fill < LEAST_FILL:
            raise ArgumentError(
                f"{self} is impossible: the balls would fill {fill:.0%} of the pitch circle; "
                "give both diameters in one unit"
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
    """The geometry of a name in the catalogue. The maker, seals and clearance do not change it.

    >>> geometry_of("NSK 6205 DDU").balls
    9
    """
    if isinstance(bearing, Geometry):
        return bearing
    name = SUFFIXES.sub("", MAKERS.sub("", str(bearing)[:99].strip().lower()))
    if name not in CATALOGUE:
        raise ArgumentError(
            f"the bearing {bearing!r:.60} is not in the catalogue ({', '.join(CATALOGUE)}); give its "
            "geometry, as --geometry BALLS BALL_DIAMETER PITCH_DIAMETER ANGLE_DEG or a jaxbearing.Geometry"
        )
    return CATALOGUE[name]


def checked_orders(orders: Sequence[float]) -> FaultOrders:
    """A maker's fault orders: inner, outer, ball and cage, in impacts per turn of the shaft.

    Makers give either the ball's spin or its impacts, which are twice as many. The races' orders tell which.

    >>> checked_orders([5.415, 3.585, 2.357, 0.398]).ball
    4.714
    """
    try:
        inner, outer, ball, cage = given = FaultOrders(*map(float, orders))
    except (TypeError, ValueError):
        raise ArgumentError(
            f"the orders must be four numbers: inner, outer, ball and cage; got {orders!r:.60}"
        ) from None
    # The races' orders add up to the number of balls, and every ball passes once in a turn of the cage.
    is_ranked = 0 < cage < 1 < outer <= inner < math.inf and 0 < ball < math.inf
    if not (is_ranked and abs(cage * (inner + outer) / outer - 1) <= ORDERS_ROUNDING):
        raise ArgumentError(
            f"the orders {inner:g} {outer:g} {ball:g} {cage:g} fit no bearing whose outer race stands still; "
            "give INNER OUTER BALL CAGE in that order, as multiples of the shaft's speed and not in Hz"
        )
    ratio = (inner - outer) / (inner + outer)
    # This is the cosine of the contact angle for impacts, and half of it for the spin.
    cosine = ball * ratio / (1 - ratio**2)
    return given._replace(ball=2 * ball) if 1 / 3 < cosine < 0.55 else given


def describe_orders(orders: FaultOrders) -> str:
    listed = ", ".join(f"{fault} {order:g}" for fault, order in orders._asdict().items())
    return f"impacts per turn of the shaft: {listed}."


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
