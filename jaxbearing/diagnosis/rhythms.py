"""Find the rhythms in envelope spectra, whatever causes them: combs of lines, their sidebands, and humps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxbearing.diagnosis.spectra import (
    FINE,
    LOUD,
    POINTS_PER_LINE,
    VISIBLE,
    Spectra,
    pooled,
    vertex,
    weight_of,
)

# A line's power is its log-likelihood against noise. The search tries some 10,000 combs, and no one line
# may be proof, so a rhythm needs two lines of 11.5 dB, three of 10.3 dB, or the like.
LINE_COST, MOST_PER_LINE, PROOF = 4.0, 14.0, 20.0
SPREAD = 0.003  # of a line's frequency, by slip that varies
OVERTONE = 1 / 3  # A slower comb whose other lines have this share of the power is the true rhythm.
MOST_DIVISOR = 30
MOST_POINTS = 400  # of a spectrum, the tallest, that are tried as a comb's first line
SIDEBAND_HARMONICS = np.array([1, 2, 3])
SMEAR = 0.02  # half the width of a hump, as a share of its frequency


@dataclass(frozen=True)
class Line:
    """A `harmonic` of the fault frequency (`sideband` 0) or its sideband (-1 or 1), in dB over the floor."""

    harmonic: int
    sideband: int
    hz: float
    db: float


class Rhythm(NamedTuple):
    """A comb of lines in the envelope spectra.

    Attributes:
        hz: Its fundamental.
        error: How far that may be off, in Hz.
        view: Which envelope spectrum shows it best.
        lines: Its visible harmonics there.
        depth: How deeply they modulate the amplitude, in the view where that is most. 0.2 is 20%.
    """

    hz: float
    error: float
    view: int
    lines: tuple[Line, ...]
    depth: float


def proof_in(lines: tuple[Line, ...], *, without: int = 0) -> float:
    """The lines' log-likelihood against noise, `without` so many of the strongest. A sideband counts half."""
    ranked = sorted(lines, key=lambda line: -line.db)[without:]
    return sum(float(_proof(10 ** (line.db / 10))) / (2 if line.sideband else 1) for line in ranked)


class Search:
    """The envelope spectra, less the lines that have been explained."""

    def __init__(self, spectra: Spectra) -> None:
        self.spectra = spectra
        self.powers = spectra.envelopes.copy()

    def remove(self, lines: np.ndarray, spread: float = SPREAD) -> None:
        self.powers[:, self.spectra.near(lines[lines > 0], spread)] = 0

    def strongest(self, low: float, high: float, harmonics: int) -> Rhythm | None:
        """The comb with most weight whose first line is visible, between two frequencies."""
        spectra = self.spectra
        first, last = spectra.index(np.array([low, high]))
        tallest = self.powers[:, first : last + 1].max(axis=0)
        points = np.flatnonzero(tallest >= VISIBLE)
        points = first + points[np.argsort(-tallest[points])[:MOST_POINTS]]
        offsets = np.linspace(-0.5, 0.5, harmonics + 2)[1:-1]
        candidates = np.add.outer(points, offsets).ravel() * spectra.bin / FINE
        scores = self._scores(self._combs(candidates, harmonics))
        if not scores.any():
            return None
        return self.rhythm_at(float(candidates[scores.max(axis=0).argmax()]), harmonics)

    def rhythm_at(self, hz: float, harmonics: int) -> Rhythm:
        powers = self._combs(np.array([hz]), harmonics)[:, 0]
        view = int(self._scores(powers).argmax())
        multiples = hz * np.arange(1, harmonics + 1)
        # A wide band shows lines most clearly, but its noise dilutes them: take the deepest that proves them.
        counts = ~self.spectra.tonal | self.spectra.tonal[view]
        views = {view, *np.flatnonzero(counts & (_proof(powers).sum(axis=1) >= PROOF))}
        depth = max(
            self.depth(other, multiples[powers[other] >= VISIBLE], SPREAD, VISIBLE) for other in views
        )
        at = self.spectra.index(multiples).clip(1, len(self.spectra.direct) - 2)
        tops = at + vertex(*(np.log(self.spectra.envelopes[view, at + side] + 1e-9) for side in (-1, 0, 1)))
        numbers, step = np.arange(1, harmonics + 1), self.spectra.bin / FINE
        exact, error = pooled(tops * step / numbers, numbers, powers[view] * (powers[view] >= VISIBLE))
        hz = float(exact) if powers[view].max() >= VISIBLE else hz
        found = enumerate(powers[view], start=1)
        lines = tuple(Line(h, 0, h * hz, decibels(power)) for h, power in found if power >= VISIBLE)
        return Rhythm(hz, float(error) * self.spectra.bin, view, lines, depth)

    def divisor_of(self, rhythm: Rhythm) -> int:
        """Which overtone of a slower rhythm this one is, or 1."""
        spectra, power = self.spectra, self.spectra.envelopes[rhythm.view]
        least = max(VISIBLE, OVERTONE * power[spectra.index(rhythm.hz)])
        for divisor in range(min(MOST_DIVISOR, int(rhythm.hz / (4 * spectra.bin))), 1, -1):
            below = power[spectra.index(np.arange(1, divisor) * rhythm.hz / divisor)]
            if np.quantile(below, 0.25, method="lower") >= least:
                return divisor
        return 1

    def sidebands(self, rhythm: Rhythm, low: float, high: float) -> tuple[Line, ...]:
        """The visible sidebands of the first harmonics, at the best spacing from `low` to `high` Hz."""
        spectra = self.spectra
        spacings = np.linspace(low, high, int(2 * FINE * (high - low) / spectra.bin) + 1)
        harmonics, sides = np.repeat(SIDEBAND_HARMONICS, 2), np.tile([-1, 1], len(SIDEBAND_HARMONICS))
        hz = rhythm.hz * harmonics[None] + np.outer(spacings, sides)
        powers = self.powers[rhythm.view, spectra.index(hz)]
        best = weight_of(powers).sum(axis=1).argmax()
        found = zip(harmonics.tolist(), sides.tolist(), hz[best].tolist(), powers[best], strict=True)
        return tuple(Line(h, side, at, decibels(power)) for h, side, at, power in found if power >= VISIBLE)

    def levels(self, centres: np.ndarray) -> np.ndarray:
        """The typical power around each frequency, `[view, centre]`, which sharp lines do not raise."""
        powers = self.spectra.envelopes * ~self.spectra.tonal[:, None]
        spans = self.spectra.index(np.outer(centres, [1 - SMEAR, 1 + SMEAR]))
        return np.stack([np.median(powers[:, a : b + 1], axis=1) for a, b in spans], axis=1) / np.log(2)

    def depth(self, view: int, lines: np.ndarray, spread: float, least: float) -> float:
        """The root of the summed squared amplitudes of the points near the lines that reach `least`."""
        power = self.powers[view]
        counted = self.spectra.near(lines, spread) & (power >= least)
        excess = (power[counted] - 1) @ self.spectra.floors[view, counted]
        return float(np.sqrt(max(excess, 0) / POINTS_PER_LINE))

    def _combs(self, fundamentals: np.ndarray, harmonics: int) -> np.ndarray:
        """The powers `[view, fundamental, harmonic]`."""
        powers = self.powers[:, self.spectra.index(np.outer(fundamentals, np.arange(1, harmonics + 1)))]
        # Tones beat at all sorts of frequencies, so a view that keeps them must show three loud harmonics.
        is_beat = self.spectra.tonal[:, None] & (powers[..., :3] < LOUD).any(axis=2)
        return powers * ~is_beat[..., None]

    @staticmethod
    def _scores(powers: np.ndarray) -> np.ndarray:
        return weight_of(powers).sum(axis=-1) * (powers[..., 0] >= VISIBLE)


def decibels(power: float) -> float:
    return float(10 * np.log10(power))


def _proof(power: np.ndarray | float) -> np.ndarray:
    return np.minimum(power - LINE_COST, MOST_PER_LINE) * (power >= VISIBLE)
