"""Weigh what may cause a rhythm: a part of the bearing at some speed, the shaft, the mains, or the logger.

An explanation gains the weight of the further lines that it accounts for: the shaft's harmonics and the
rhythm's sidebands. It pays for what it must assume. The unit is that of `spectra.weight_of`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxbearing.diagnosis.logger import Logger
from jaxbearing.diagnosis.machine import RPM_ERROR, Machine, Speed, is_hum, mains_multiple
from jaxbearing.diagnosis.rhythms import Line, Rhythm, Search
from jaxbearing.diagnosis.spectra import weight_of

# A part's frequency over the geometric one. Dimensions and contact angles are uncertain by 2%. A lightly
# loaded cage also lags, which lowers every frequency but the inner race's.
SLIP = {"inner": (0.98, 1.03), "outer": (0.95, 1.02), "ball": (0.95, 1.02), "cage": (0.95, 1.02)}
FAR_COST = 4.0  # of supposing that the given speed is wrong by more than RPM_ERROR
STRAY_COST = 12.0  # of supposing a source that is not known, such as another shaft
# Couplings, vanes and pistons commonly knock up to six times a turn. A higher harmonic alone is unusual.
USUAL_KNOCKS, UNUSUAL_COST = 6, 3.0
COINCIDENCE = 0.02  # orders; a match to a high harmonic that is less exact than this may be chance
APART = 0.02  # of a line's frequency, beyond the reach of a harmonic of an unsteady shaft
LEAD = 2.0  # by which the best explanation must beat the others: about one clear line
CLOSE = 5.0  # A rival within this of the best is named beside it.


class Explanation(NamedTuple):
    """One account of a rhythm.

    Attributes:
        cause: A part of the bearing, `shaft`, `mains`, `logger`, or `stray` for a source that is not known.
        speed: None where the signal does not show it.
        shaft: The speed that it supposes, in Hz.
        score: Its gains less its costs.
        sidebands: Those that belong to a part's pattern.
        is_sure: Whether the rhythm lies so exactly on a harmonic of the shaft or the mains that it is theirs.
    """

    cause: str
    speed: Speed | None
    shaft: float
    score: float
    sidebands: tuple[Line, ...] = ()
    is_sure: bool = False

    @property
    def is_near(self) -> bool:
        return self.speed is None or self.speed.is_near


@dataclass(frozen=True)
class Scene:
    """All that explanations are weighed against."""

    search: Search
    machine: Machine
    speeds: list[Speed]
    logger: Logger

    @property
    def best_speed(self) -> Speed | None:
        return next((speed for speed in self.speeds if speed.is_near), None)

    def explain(self, rhythm: Rhythm) -> list[Explanation]:
        """The best explanation for each cause, the best first."""
        speed = self.best_speed
        shaft = speed.hz if speed else self.machine.shaft
        found = [each for speed in self.speeds for each in self._at_speed(rhythm, speed)]
        found += self._at_unseen_speed(rhythm)
        support = speed.support if speed else 0.0
        found.append(Explanation("stray", speed, shaft, support - STRAY_COST))
        # The mains and the logger keep time so exactly that a match is no coincidence.
        top = max(support, *(each.score for each in found))
        if mains_multiple(rhythm.hz, rhythm.error):
            found.insert(0, Explanation("mains", speed, shaft, top, is_sure=True))
        elif speed is None and is_hum(self.search.spectra, rhythm.hz):  # The machine may be standing still.
            found.insert(0, Explanation("mains", speed, shaft, top))
        if self._is_the_loggers(rhythm, found):
            found.insert(0, Explanation("logger", speed, shaft, top))
        best: dict[str, Explanation] = {}
        for each in sorted(found, key=lambda each: (-each.score, each.cause in SLIP)):  # A part loses a tie.
            best.setdefault(each.cause, each)
        return list(best.values())

    def _is_the_loggers(self, rhythm: Rhythm, found: list[Explanation]) -> bool:
        if any(each.is_sure and each.is_near for each in found):  # 50 Hz is 512 samples at 25.6 kHz.
            return False
        is_like_cage = any(each.cause == "cage" for each in found)
        return self.logger.causes(rhythm) or (
            is_like_cage and self.logger.causes_slow(rhythm, self.search.spectra)
        )

    def _fits(self, fault: str, hz: float, shaft: float) -> bool:
        low, high = SLIP[fault]
        ratio = hz / (getattr(self.machine.orders, fault) * shaft)
        # A ball's defect strikes the two races unequally, so its rhythm may be the spin, at half the rate.
        return low <= ratio <= high or (fault == "ball" and low <= 2 * ratio <= high)

    def _at_speed(self, rhythm: Rhythm, speed: Speed) -> Iterator[Explanation]:
        faults = [fault for fault in SLIP if self._fits(fault, rhythm.hz, speed.hz)]
        # The given speed may be twice or three times the true one, whose harmonic then seems to confirm it.
        is_possible = speed.is_near or any(
            speed.harmonic_at(each.hz, each.error) for each in self.speeds if each.is_near
        )
        # The cage's own lines are no sign of another speed.
        is_cage = any(
            self._fits("cage", speed.hz, each.hz)
            for each in self.speeds
            if each.is_near and each.support > speed.support
        )
        if is_cage or not (faults or is_possible):
            return
        # Whatever turns with a shaft may be modulated by it, so these sidebands speak for the speed.
        at_shaft = self.search.sidebands(rhythm, speed.hz, speed.hz) if rhythm.hz > 1.5 * speed.hz else ()
        score = speed.support + _weight(at_shaft) - (0 if speed.is_near else FAR_COST)
        whole = speed.harmonic_at(rhythm.hz, rhythm.error)
        if is_possible and whole:
            is_unusual = whole > USUAL_KNOCKS and whole * speed.error > COINCIDENCE * speed.hz
            yield Explanation(
                "shaft", speed, speed.hz, score - UNUSUAL_COST * is_unusual, is_sure=not is_unusual
            )
        elif is_possible:
            yield Explanation("stray", speed, speed.hz, score - STRAY_COST)
        # Without its sidebands, an inner race's line beside a harmonic of the shaft could be that harmonic.
        is_apart = abs(math.remainder(rhythm.hz, speed.hz)) > APART * rhythm.hz
        for fault in faults:
            if fault == "ball":
                if sidebands := self._sidebands_of(fault, rhythm, speed.hz, speed.hz):
                    yield Explanation(fault, speed, speed.hz, score + _weight(sidebands), sidebands)
            elif fault == "inner":
                if at_shaft or is_apart:
                    yield Explanation(fault, speed, speed.hz, score, at_shaft)
            elif fault == "outer" or speed.is_near:
                yield Explanation(fault, speed, speed.hz, score)

    def _at_unseen_speed(self, rhythm: Rhythm) -> Iterator[Explanation]:
        """Only an outer race strikes evenly. The other parts must show the speed in their sidebands."""
        given = self.machine.shaft
        slowest, fastest = given * (1 - RPM_ERROR), given * (1 + RPM_ERROR)
        for fault in ("inner", "outer", "ball"):
            shaft = rhythm.hz / getattr(self.machine.orders, fault)
            if slowest <= shaft <= fastest:
                sidebands = self._sidebands_of(fault, rhythm, shaft / SLIP[fault][1], shaft / SLIP[fault][0])
                if sidebands or fault == "outer":
                    yield Explanation(fault, None, shaft, _weight(sidebands), sidebands)
        whole = max(1, round(rhythm.hz / given))
        if slowest <= rhythm.hz / whole <= fastest:
            yield Explanation("shaft", None, rhythm.hz / whole, -UNUSUAL_COST * (whole > USUAL_KNOCKS))

    def _sidebands_of(self, fault: str, rhythm: Rhythm, slowest: float, fastest: float) -> tuple[Line, ...]:
        """An inner defect passes through the load zone once a turn, and a ball once per turn of the cage."""
        if fault == "outer":
            return ()
        low, high = (1, 1) if fault == "inner" else self.machine.orders.cage * np.array(SLIP["cage"])
        lines = self.search.sidebands(rhythm, low * slowest, high * fastest)
        # Modulation leaves lines on both sides. Those on one side only are a beat with some other rhythm.
        return lines if len({line.sideband for line in lines}) == 2 else ()


def _weight(sidebands: tuple[Line, ...]) -> float:
    return float(weight_of(np.array([10 ** (line.db / 10) for line in sidebands])).sum()) / 2
