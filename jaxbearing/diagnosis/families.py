"""Find each fault's family of lines in the envelope spectra: its harmonics and their sidebands."""

from dataclasses import dataclass, field

import numpy as np

from jaxbearing.bearings import FaultOrders
from jaxbearing.diagnosis.machine import LOBE, RPM_ERROR, Machine
from jaxbearing.diagnosis.spectra import FINE, POINTS_PER_LINE, Spectra

SLIP = 0.02
VISIBLE = 8.0  # power over the floor, 9 dB: noise reaches it in one bin of 3,000
LOUD = 100.0
# A line's power is its log-likelihood against noise. The search tries some 10,000 combs, and no one line
# may be proof, so a family needs two lines of 11.5 dB, three of 10.3 dB, or the like.
LINE_COST, MOST_PER_LINE, PROOF = 4.0, 14.0, 20.0
DEEP = 0.2  # Sound bearings modulate their noise at the fault frequencies too, by up to about 15%.
SPREAD = 0.003  # of a line's frequency, by slip that varies
SMEAR, BALL_SLIP = 0.02, 0.05  # a ball also spins sideways, which widens and lowers its line


@dataclass(frozen=True)
class Line:
    """A `harmonic` of the fault frequency (`sideband` 0) or its sideband (-1 or 1), in dB over the floor."""

    harmonic: int
    sideband: int
    hz: float
    db: float


@dataclass(frozen=True)
class Family:
    """The best match to one fault's pattern.

    Attributes:
        expected_hz: From the geometry and the shaft's speed.
        band: The frequencies that were demodulated, in Hz.
        lines: Those that are visible and are no harmonic of the shaft or the mains.
        depth: How deeply the harmonics modulate the amplitude, in the band where that is most. 0.2 is 20%.
        proven: Whether the lines are beyond chance, and no overtones of a slower rhythm.
        score: Ranks the families of one signal.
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
    score: float
    view: int = field(repr=False)
    smeared: bool = False

    @property
    def strong(self) -> bool:
        # A cage strikes some nine times less often than a race, so like impacts modulate less.
        return self.proven and self.depth >= (DEEP / 3 if self.sharp else DEEP)

    @property
    def sharp(self) -> bool:
        """Whether a cage's family reaches the high harmonics of impacts, and is no slow swell."""
        return len(self.lines) >= 6 and sum(line.harmonic > 5 for line in self.lines) >= 3

    @property
    def db(self) -> float:
        return max((line.db for line in self.lines), default=0.0)

    @property
    def sidebands(self) -> int:
        return sum(line.sideband != 0 for line in self.lines)

    @property
    def loud(self) -> bool:
        return self.db >= _db(LOUD)


@dataclass(frozen=True)
class Search:
    spectra: Spectra
    machine: Machine
    orders: FaultOrders

    def family(self, fault: str) -> Family:
        family = self._comb(fault, tonal=False)
        if family.strong or not self.spectra.tonal.any():
            return family
        periodic = self._comb(fault, tonal=True)
        return periodic if periodic.proven and periodic.depth >= 1.5 * DEEP else family

    def _comb(self, fault: str, tonal: bool) -> Family:
        spectra, machine = self.spectra, self.machine
        expected = getattr(self.orders, fault) * machine.shaft
        count = 10 if fault == "cage" else 5
        step = spectra.bin / FINE / count
        reach = int((SLIP if machine.measured else SLIP + RPM_ERROR) * expected / step)
        candidates = expected + step * np.arange(-reach, reach + 1)
        # An inner defect passes through the load zone once a turn, and a ball once per turn of the cage.
        spacing = {"inner": 1.0, "ball": self.orders.cage}.get(fault, 0.0) * machine.shaft
        sidebands = [(h, side) for h in (1, 2, 3) for side in (-1, 1) if spacing]
        harmonics, sides = np.array([(h, 0) for h in range(1, count + 1)] + sidebands).T
        hz = np.outer(candidates, harmonics) + spacing * sides[None]
        views = np.flatnonzero(spectra.tonal == tonal)
        at = views[:, None, None], spectra.index(hz)[None]  # [view, candidate, line]
        free = np.where(machine.masked[at], 0, spectra.envelopes[at])

        visible = free >= VISIBLE
        weights = np.where(sides == 0, 1, 0.5)
        proven = (np.minimum(free - LINE_COST, MOST_PER_LINE) * visible) @ weights >= PROOF
        proven &= (spectra.envelopes[at][..., 0] >= VISIBLE) & visible[..., :count].any(axis=2)
        if tonal:  # tones beat at all sorts of frequencies
            proven &= (free[..., :3] >= LOUD).all(axis=2)
        scores = np.log1p(free / LINE_COST) @ weights**2
        row, best = np.unravel_index(np.argmax(scores + scores.max() * proven), scores.shape)
        lines = zip(harmonics.tolist(), sides.tolist(), hz[best].tolist(), free[row, best], strict=True)
        # A wide band shows lines most clearly, but its noise dilutes them: take the deepest that proves them.
        depth = max(
            self._depth(views[other], hz[best, :count][visible[other, best, :count]], SPREAD, VISIBLE)
            for other in {row, *np.flatnonzero(proven[:, best])}
        )
        return Family(
            fault,
            expected,
            float(candidates[best]),
            tuple(spectra.bands[views[row]].tolist()),
            tuple(Line(h, side, at, _db(power)) for h, side, at, power in lines if power >= VISIBLE),
            depth,
            bool(proven[row, best]) and not self._is_overtone(int(views[row]), candidates[best], fault),
            float(scores[row, best]),
            int(views[row]),
        )

    def _is_overtone(self, view: int, hz: float, fault: str) -> bool:
        """Whether a comb at a whole fraction of `hz` has its other lines about as strong."""
        spectra, machine = self.spectra, self.machine
        power = spectra.envelopes[view]
        own = np.median(power[spectra.index(hz * np.arange(1, 4))])
        # A ball's defect strikes the two races unequally, so half its frequency is its own.
        for divisor in range(3 if fault == "ball" else 2, min(21, int(hz / (4 * spectra.bin)))):
            others = np.array([k for k in range(1, 3 * divisor) if k % divisor])
            least = max(VISIBLE / 2, own / 10)
            if machine.measured and abs(hz / divisor / machine.shaft - 1) < RPM_ERROR:
                # The family's own sidebands lie close to such a comb, so it must fit better than they do.
                nearest = np.rint(others / divisor)
                sidebands = nearest * hz + (others - nearest * divisor) * machine.shaft
                least = max(least, 1.25 * np.median(power[spectra.index(sidebands)]))
            if np.median(power[spectra.index(others * hz / divisor)]) >= least:
                return True
        return False

    def hump(self) -> Family | None:
        """A damaged ball strikes only while its defect is on the track. That leaves a hump, not a line."""
        spectra, machine = self.spectra, self.machine
        if not machine.measured:  # it could be anything's
            return None
        expected = self.orders.ball * machine.shaft
        candidates = expected * np.linspace(1 - BALL_SLIP, 1, 6)
        heights = self._levels(spectra.envelopes * ~(machine.masked | spectra.tonal[:, None]), candidates)
        view, best = divmod(int(heights.argmax()), len(candidates))
        height, hz = heights[view, best], float(candidates[best])
        # Five standard deviations of the logarithm of the median of so many bins of noise.
        chance = np.exp(5 * 1.8 / np.sqrt(2 * SMEAR * hz / spectra.bin))
        # A changing speed smears the races' lines too, and an inner one's sideband can lie here.
        races = np.outer([self.orders.inner, self.orders.outer], machine.shaft * np.linspace(0.97, 1.03, 7))
        if height < max(3, chance, 2 * self._levels(spectra.envelopes[[view]], races.ravel()).max()):
            return None
        band, line = tuple(spectra.bands[view].tolist()), Line(1, 0, hz, _db(height))
        depth = self._depth(view, np.array([hz]), 1.5 * SMEAR, 0)
        return Family("ball", expected, hz, band, (line,), depth, True, 0.0, view, smeared=True)

    def _levels(self, powers: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """The typical power around each centre, `[view, centre]`, which sharp lines do not raise."""
        spans = self.spectra.index(np.outer(centres, [1 - SMEAR, 1 + SMEAR]))
        return np.stack([np.median(powers[:, a : b + 1], axis=1) for a, b in spans], axis=1) / np.log(2)

    def _depth(self, view: int, lines: np.ndarray, width: float, least: float) -> float:
        """The root of the summed squared amplitudes, over the points within a relative `width` of a line."""
        spectra = self.spectra
        reach = np.maximum(width * lines, LOBE * spectra.bin)
        near = (np.abs(spectra.hz[None] - lines[:, None]) <= reach[:, None]).any(axis=0)
        power = spectra.envelopes[view]
        excess = ((power - 1) * spectra.floors[view])[near & (power >= least) & ~self.machine.masked[view]]
        return float(np.sqrt(max(excess.sum(), 0) / POINTS_PER_LINE))


def _db(power: float) -> float:
    return float(10 * np.log10(power))
