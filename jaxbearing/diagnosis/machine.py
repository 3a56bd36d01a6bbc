"""What a sound machine puts into a spectrum: the harmonics of its shaft and of the mains."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxbearing.bearings import FaultOrders
from jaxbearing.diagnosis.spectra import FINE, Spectra

RPM_ERROR = 0.025
MAINS_HZ = (50.0, 60.0)
MAINS_ERROR = 0.004
CLOCK_ERROR = 0.03  # of a sample rate that was rounded, as 20,480 Hz is to 20 kHz
CLEAR = 15.0  # power over the floor: noise reaches it in one bin of three million
LOBE = 1.5  # bins to each side of a line that belong to it
WANDER = 0.015  # how far a shaft harmonic can spread, as a share of its frequency


class Comb(NamedTuple):
    score: float
    hz: float
    error: float


@dataclass(frozen=True)
class Machine:
    """The shaft's speed and the mains frequency in Hz, and the points `[view, point]` that they mask.

    Where the signal does not show the speed, `shaft` is the given one and masks nothing.
    """

    shaft: float
    measured: bool
    mains: float | None
    masked: np.ndarray


def measure(spectra: Spectra, shaft: float, orders: FaultOrders) -> Machine:
    # The largest of several noisy spectra is higher than one by about the logarithm of their number.
    envelope = spectra.envelopes[~spectra.tonal].max(axis=0) - np.log(len(spectra.bands))
    both = np.stack([spectra.direct, np.maximum(envelope, 0)])
    # A lightly loaded motor's harmonics lie just below the grid's, so look at its nominal frequency first.
    mains = _mains(spectra, both, MAINS_ERROR / 8) or _mains(spectra, both, MAINS_ERROR)
    # A fault's own lines must not pass for the shaft's. Its sidebands crowd the higher harmonics.
    faults = np.outer([orders.inner, orders.outer, orders.ball], np.arange(1, 6)).ravel()
    harmonics = [k for k in range(1, 5) if k == 1 or np.abs(faults / k - 1).min() > 2 * RPM_ERROR]
    speed = _comb(spectra, both, shaft, RPM_ERROR, np.array(harmonics), but=mains)
    if speed is None:
        # The machine may be standing still, and then any tone that could be the mains is.
        mains = _mains(spectra, both[:1], CLOCK_ERROR) or mains
    elif mains and _near(spectra, speed, 0.5)[spectra.index(mains.hz * np.arange(1, 7))].all():
        mains = None  # it was a harmonic of the shaft
    masked = np.tile(_near(spectra, mains) | _near(spectra, speed), (len(spectra.bands), 1))
    if speed:
        masked |= _skirts(spectra, speed.hz)
    return Machine(speed.hz if speed else shaft, bool(speed), mains.hz if mains else None, masked)


def _mains(spectra: Spectra, powers: np.ndarray, tolerance: float) -> Comb | None:
    found = [_comb(spectra, powers, hz, tolerance, np.arange(1, 7)) for hz in MAINS_HZ]
    return max(filter(None, found), default=None)


def _comb(
    spectra: Spectra,
    powers: np.ndarray,
    guess: float,
    tolerance: float,
    harmonics: np.ndarray,
    but: Comb | None = None,
) -> Comb | None:
    """The best comb near `guess` with a clear first line, or a clear second and another, that `but` lacks."""
    candidates = guess * np.linspace(1 - tolerance, 1 + tolerance, 1001)
    wanted = np.outer(harmonics, candidates)
    peaks = [_peaks(spectra, power, wanted) for power in powers]
    hz, heights = np.array(peaks).swapaxes(0, 1)  # each [spectrum, harmonic, candidate]
    # A candidate earns a peak's height as far as it agrees with the peak's frequency.
    lines = heights * np.exp(-(((hz - wanted[None]) / (0.7 * spectra.bin)) ** 2))
    own = (lines >= CLEAR) & ~_near(spectra, but, 0.5)[spectra.index(hz)]
    clear = own.any(axis=0)
    anchored = clear[0] | (clear[harmonics == 2].any(axis=0) & (clear.sum(axis=0) >= 2))
    # Many lines count for more than one loud one, which may be another machine's.
    scores = np.log1p(lines / 4).sum(axis=(0, 1)) * anchored
    best = scores.argmax()
    if not scores[best]:
        return None
    # The higher and the stronger a line, the more exactly it gives the frequency.
    weights = harmonics[None] ** 2 * np.minimum(lines[..., best], 1000) * own[..., best]
    estimate = float(np.average(hz[..., best] / harmonics[None], weights=weights))
    error = float(2 * spectra.bin / np.sqrt(weights.sum()))
    return (
        Comb(float(scores[best]), estimate, error)
        if abs(estimate - guess) <= tolerance * guess + error
        else None
    )


def _peaks(spectra: Spectra, power: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequency and the height of the local maximum nearest to each wanted frequency."""
    level = np.log(power + 1e-9)
    at = np.flatnonzero((level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:])) + 1
    if not len(at):
        return wanted, 0 * wanted
    left, middle, right = level[at - 1], level[at], level[at + 1]
    hz = (at + (right - left) / (2 * (2 * middle - left - right))) * spectra.bin / FINE  # a parabola's top
    nearest = np.rint(np.interp(wanted, hz, np.arange(len(at)))).astype(int)
    return hz[nearest], power[at[nearest]]


def _near(spectra: Spectra, comb: Comb | None, bins: float = LOBE) -> np.ndarray:
    """Which points cannot be told from a line of the comb."""
    if comb is None:
        return np.zeros(len(spectra.direct), bool)
    k = np.rint(spectra.hz / comb.hz)
    return np.abs(spectra.hz - k * comb.hz) <= bins * spectra.bin + k * comb.error


def _skirts(spectra: Spectra, shaft: float) -> np.ndarray:
    """An unsteady speed spreads a harmonic to both sides. A fault's line beside it has no mirror image."""
    masked = np.zeros(spectra.envelopes.shape, bool)
    for k in range(1, min(int(spectra.hz[-1] / shaft), int(0.5 / WANDER))):
        offsets = np.arange(FINE * LOBE, WANDER * k * shaft * FINE / spectra.bin) * spectra.bin / FINE
        for side in (1, -1):
            here = spectra.index(k * shaft + side * offsets)
            mirror = np.maximum.accumulate(spectra.envelopes[:, spectra.index(k * shaft - side * offsets)], 1)
            masked[:, here] |= mirror >= np.maximum(CLEAR, spectra.envelopes[:, here] / 10)
    return masked
