"""Take a signal's rhythms one by one, the strongest first, and explain each."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxbearing.bearings import FAULT_TYPES
from jaxbearing.diagnosis.explanations import CLOSE, LEAD, SLIP, Explanation, Scene
from jaxbearing.diagnosis.machine import RPM_ERROR, Speed
from jaxbearing.diagnosis.rhythms import MOST_PER_LINE, PROOF, SMEAR, Line, Rhythm, decibels, proof_in
from jaxbearing.diagnosis.spectra import CLEAR

DEEP = 0.2  # Sound bearings modulate their noise at the fault frequencies too, by up to about 15%.
STRONG = 0.4  # Swells, and blunt rhythms that fit no part, reach 30% in sound machines.
SHARP_DB = 10.0  # The fifth harmonic of a brief impact is within this of the first.
USUAL_HZ = 50.0  # the slowest impacts that need the whole of DEEP
SLOW = 1.5  # orders; the cage's rhythm and the shaft's are slower, and the other parts' are faster
FAST_HARMONICS, SLOW_HARMONICS = 5, 10
MOST_RHYTHMS = 4  # of the fast ones, and of the slow ones
SHAFT_SIDEBANDS, CAGE_SIDEBANDS = 6, 3  # to each side of a harmonic, which belong to its rhythm
BALL_SLIP = 0.08  # A ball also spins sideways, which widens and lowers its line.
HUMP_DEVIATIONS = 5.0  # by which a hump must exceed the chance of noise
LEAST_HUMP = 3.0  # power over the floor, which is itself uneven by up to half of that


@dataclass(frozen=True)
class Family:
    """The best match to one fault's pattern.

    Attributes:
        expected_hz: From the bearing and the shaft's speed.
        band: The frequencies that were demodulated, in Hz.
        lines: Those that are visible and have no better explanation.
        depth: How deeply the harmonics modulate the amplitude, in the band where that is most. 0.2 is 20%.
        proven: Whether the lines are beyond chance.
        view: Which of the envelope spectra shows it.
        smeared: Whether it is a broad hump.
    """

    fault: str
    expected_hz: float
    hz: float
    band: tuple[float, ...]
    lines: tuple[Line, ...]
    depth: float
    proven: bool
    view: int = field(repr=False)
    smeared: bool = False

    @property
    def db(self) -> float:
        return max((line.db for line in self.lines), default=0.0)

    @property
    def sidebands(self) -> int:
        return sum(line.sideband != 0 for line in self.lines)


class Finding(NamedTuple):
    """A rhythm, its best explanation, and the others that come close, the closest first."""

    rhythm: Rhythm
    best: Explanation
    rivals: tuple[Explanation, ...] = ()
    smeared: bool = False

    @property
    def lines(self) -> tuple[Line, ...]:
        return self.rhythm.lines + self.best.sidebands

    @property
    def is_impacts(self) -> bool:
        """Whether the lines go on beyond the two that a smooth swell has. A cage's must pass the fifth."""
        if self.best.cause == "cage":
            return proof_in(tuple(line for line in self.lines if line.harmonic > FAST_HARMONICS)) >= PROOF
        return proof_in(self.lines, without=2) >= MOST_PER_LINE

    @property
    def is_sharp(self) -> bool:
        """Whether a harmonic from the fifth on is clear and nearly as high as any, as of brief impacts."""
        least = max(decibels(CLEAR), *(line.db - SHARP_DB for line in self.lines))
        return any(line.harmonic >= FAST_HARMONICS and line.db >= least for line in self.rhythm.lines)

    @property
    def is_strong(self) -> bool:
        if self.smeared:
            return True
        if self.is_impacts and self.best.cause in FAULT_TYPES:
            # Like impacts modulate less when they come less often, as at a cage or on a slow shaft.
            return self.rhythm.depth >= DEEP * min(1, max(1 / 3, self.rhythm.hz / USUAL_HZ))
        if self.is_impacts and self.is_sharp:
            return self.rhythm.depth >= DEEP
        return self.rhythm.depth >= STRONG and (self.best.cause in FAULT_TYPES or len(self.lines) > 1)

    @property
    def is_a_part(self) -> bool:
        """Whether these are impacts whose clearly best explanation is a part at about the given speed."""
        leads = all(self.best.score - rival.score >= LEAD for rival in self.rivals)
        return (
            self.best.cause in FAULT_TYPES
            and self.best.is_near
            and leads
            and (self.is_impacts or self.smeared)
        )

    @property
    def is_fault(self) -> bool:
        return self.is_a_part and self.is_strong


def findings_in(scene: Scene) -> list[Finding]:
    """The lines of each rhythm leave the scene's search, so that no line is counted twice."""
    search, shaft = scene.search, scene.machine.shaft
    ranges = (
        (SLOW * shaft, search.spectra.hz[-1] / 2, FAST_HARMONICS),
        (max(4 * search.spectra.bin, shaft / 10), SLOW * shaft, SLOW_HARMONICS),
    )
    findings = []
    for low, high, harmonics in ranges:
        for _ in range(MOST_RHYTHMS):
            rhythm = search.strongest(low, high, harmonics)
            if rhythm is None or proof_in(rhythm.lines) < MOST_PER_LINE:
                break
            finding = _explained(scene, rhythm)
            _remove(scene, finding)
            search.remove(np.array([line.hz for line in rhythm.lines]))
            # Without its first line, it is what remains of a rhythm that has been explained.
            if any(line.harmonic == 1 for line in finding.rhythm.lines):
                findings.append(finding)
    return findings


def _explained(scene: Scene, rhythm: Rhythm) -> Finding:
    if (divisor := scene.search.divisor_of(rhythm)) > 1:
        hz = rhythm.hz / divisor
        rhythm = scene.search.rhythm_at(
            hz, SLOW_HARMONICS if hz < SLOW * scene.machine.shaft else FAST_HARMONICS
        )
    best, *others = scene.explain(rhythm)
    return Finding(rhythm, best, tuple(each for each in others if best.score - each.score < CLOSE))


def _remove(scene: Scene, finding: Finding) -> None:
    search, hz, shaft = scene.search, finding.rhythm.hz, finding.best.shaft
    spacing = shaft if finding.best.cause == "shaft" and finding.best.speed else hz
    search.remove(np.arange(spacing, search.spectra.hz[-1], spacing), 0)
    harmonics = hz * np.arange(1, 2 * FAST_HARMONICS + 1)
    search.remove(harmonics)
    if hz > SLOW * shaft and finding.is_impacts and finding.best.cause != "shaft":
        cage = shaft * scene.machine.orders.cage
        offsets = np.append(
            shaft * np.arange(-SHAFT_SIDEBANDS, SHAFT_SIDEBANDS + 1),
            cage * np.arange(-CAGE_SIDEBANDS, CAGE_SIDEBANDS + 1),
        )
        search.remove(np.add.outer(harmonics[:FAST_HARMONICS], offsets).ravel())


def ball_hump(scene: Scene, speed: Speed, findings: list[Finding]) -> Finding | None:
    """A damaged ball strikes only while its defect is on the track. That leaves humps, and no lines."""
    search, orders = scene.search, scene.machine.orders
    if any(each.is_strong and each.best.cause in ("inner", "outer", "ball") for each in findings):
        return None  # Strong impacts have skirts and sidebands everywhere.
    candidates = orders.ball * speed.hz * np.linspace(1 - BALL_SLIP, 1, 9)
    multiples = np.array([0.5, 1, 2])
    levels = np.array([search.levels(multiple * candidates) for multiple in multiples]).clip(1e-9)
    bins = 2 * SMEAR * multiples * candidates[0] / search.spectra.bin
    # The logarithm of the median of n bins of noise has a deviation of 1.8 over the root of n.
    below, own, above = np.log(levels) * np.sqrt(bins)[:, None, None] / 1.8
    scores = own + (below.clip(0) + above.clip(0)) / 2
    view, best = divmod(int(scores.argmax()), len(candidates))
    height, hz = levels[1, view, best], float(candidates[best])

    # An unsteady speed smears the races' and the shaft's lines into humps too, and then not only here.
    others = np.array([orders.inner, orders.outer, np.floor(orders.ball - 0.5), np.ceil(orders.ball + 0.5)])
    elsewhere = search.levels(np.outer(others, speed.hz * np.linspace(0.97, 1.03, 7)).ravel())[view].max()
    knocks = [
        each.rhythm.hz for each in findings if each.is_strong and each.is_sharp and each.best.cause != "cage"
    ]
    is_skirt = any(abs(math.remainder(hz, rate)) < 2 * SMEAR * hz for rate in knocks)
    stands_out = height >= LEAST_HUMP and height - 1 >= 2 * (elsewhere - 1)  # each over the floor, which is 1
    if scores[view, best] < HUMP_DEVIATIONS or not stands_out or is_skirt:
        return None
    depth = search.depth(view, np.array([hz]), 1.5 * SMEAR, 1e-9)
    rhythm = Rhythm(hz, SMEAR * hz, view, (Line(1, 0, hz, decibels(height)),), depth)
    return Finding(rhythm, Explanation("ball", speed, speed.hz, 0.0), smeared=True)


def family_of(fault: str, scene: Scene, findings: list[Finding], shaft: float, is_measured: bool) -> Family:
    """The evidence for one fault: the finding that it explains, or else the best of the remaining lines."""
    expected = getattr(scene.machine.orders, fault) * shaft
    finding = next((each for each in findings if each.best.cause == fault and each.best.is_near), None)
    if finding:
        rhythm, lines, smeared = finding.rhythm, finding.lines, finding.smeared
    else:
        margin = 0 if is_measured else RPM_ERROR
        harmonics = SLOW_HARMONICS if fault == "cage" else FAST_HARMONICS
        low, high = expected * (SLIP[fault][0] - margin), expected * (SLIP[fault][1] + margin)
        rhythm = scene.search.strongest(low, high, harmonics) or Rhythm(expected, 0.0, 0, (), 0.0)
        lines, smeared = rhythm.lines, False
    band = tuple(scene.search.spectra.bands[rhythm.view].tolist())
    proven = smeared or proof_in(lines) >= PROOF
    return Family(fault, expected, rhythm.hz, band, lines, rhythm.depth, proven, rhythm.view, smeared)
