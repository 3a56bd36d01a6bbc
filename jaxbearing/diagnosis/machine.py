"""What is known of a machine, and the speeds and the mains frequency that its signal shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jaxbearing.bearings import FaultOrders, Geometry, checked_orders, geometry_of
from jaxbearing.data.recording import Recording
from jaxbearing.diagnosis.spectra import CLEAR, FINE, LOUD, Spectra, pooled, vertex, weight_of
from jaxbearing.errors import ArgumentError, DataError

RPM_ERROR = 0.08  # A nameplate's speed is often 5% off.
FURTHEST = 3.0  # Speeds up to this factor from the given one are tried as rivals.
HARMONICS = np.arange(1, 5)
MAINS_HZ = (50.0, 60.0)
MAINS_MULTIPLES = (1, 2, 3, 6)  # as motors, rectifiers and drives make them
MAINS_ERROR = 0.002
CLOCK_ERROR = 0.03  # of a sample rate that was rounded, as 20,480 Hz is to 20 kHz
WANDER = 0.002  # how far a harmonic of a steady shaft may lie from its place, as a share of its frequency
HARMONIC_COST = 4.0  # of a speed whose lines a better supported, slower one has too
TACHOMETER_SUPPORT = 10.0  # as much as a loud line and its harmonic


@dataclass(frozen=True)
class Machine:
    """The shaft's speed as it was given, and the bearing. Without a geometry, only orders are known."""

    rpm: float
    orders: FaultOrders
    geometry: Geometry | None = None

    @classmethod
    def of(
        cls,
        recording: Recording,
        rpm: float | None = None,
        bearing: str | int | Geometry | None = None,
        orders: Sequence[float] | None = None,
    ) -> "Machine":
        """From what the user gives, and for the rest from what the recording states."""
        if bearing is not None and orders is not None:
            raise ArgumentError("give the bearing or its orders, not both")
        rpm = recording.rpm if rpm is None else replace(recording, rpm=rpm).rpm
        geometry = recording.geometry if bearing is None else geometry_of(bearing)
        if rpm is None:
            raise DataError(
                f"{recording.name} does not state the shaft's speed: give it as rpm or --rpm, "
                "or name a tachometer channel as tach or --tach"
            )
        if orders is not None:
            return cls(float(rpm), checked_orders(orders))
        if geometry is None:
            raise DataError(
                f"{recording.name} does not state its bearing: give --bearing, --geometry or --orders"
            )
        return cls(float(rpm), geometry.orders, geometry)

    @property
    def shaft(self) -> float:
        return self.rpm / 60


class Speed(NamedTuple):
    """A speed that the shaft may have.

    Attributes:
        hz: The speed.
        error: How far that may be off, in Hz.
        support: The total weight of the lines at its harmonics.
        is_near: Whether it agrees with the given speed.
    """

    hz: float
    error: float
    support: float
    is_near: bool

    def harmonic_at(self, hz: float, error: float) -> int:
        """Which harmonic of this speed a frequency is, give or take its error, or 0."""
        whole = round(hz / self.hz)
        return whole if abs(hz - whole * self.hz) <= error + whole * self.error + WANDER * hz else 0


def speeds_in(spectra: Spectra, shaft: float, *, is_exact: bool) -> list[Speed]:
    """Every speed that has a clear line, or clear second and third harmonics, with the best supported first.

    Args:
        spectra: Of the signal.
        shaft: The given speed, in Hz.
        is_exact: Whether a tachometer gave it. Other speeds are then rivals only.
    """
    peaks = _peaks_of(spectra)
    clear = np.concatenate([hz[heights >= CLEAR] for hz, heights in peaks])
    guesses = np.concatenate([[shaft], clear, clear / 2])
    guesses = guesses[(guesses > shaft / FURTHEST) & (guesses < shaft * FURTHEST)]
    hz, errors, heights = _fit(peaks, guesses, spectra.bin)
    # Every shaft is a little out of balance, so its first line in the signal itself counts twice.
    supports = weight_of(heights).sum(axis=(0, 1)) + weight_of(heights[0, 0])
    is_clear = heights.max(axis=0) >= CLEAR
    is_shown = is_clear[0] | (is_clear[1] & is_clear[2])
    speeds = [Speed(shaft, 0.0, float(supports[0]) + TACHOMETER_SUPPORT, True)] if is_exact else []
    for best in np.flatnonzero(is_shown)[np.argsort(-supports[is_shown])]:
        is_near = not is_exact and abs(hz[best] / shaft - 1) <= RPM_ERROR + errors[best] / shaft
        is_new = all(abs(hz[best] - speed.hz) > spectra.bin for speed in speeds)
        if is_new and (is_near or not mains_multiple(hz[best], errors[best])):
            is_harmonic = any(speed.harmonic_at(hz[best], errors[best]) for speed in speeds)
            support = float(supports[best]) - HARMONIC_COST * is_harmonic
            speeds.append(Speed(float(hz[best]), float(errors[best]), support, bool(is_near)))
    return sorted(speeds, key=lambda speed: -speed.support)


def mains_multiple(hz: float, error: float) -> float | None:
    """The multiple of the mains that lies at a frequency, give or take its error."""
    lines = np.outer(MAINS_HZ, MAINS_MULTIPLES).ravel()
    return next((float(line) for line in lines if abs(hz - line) <= MAINS_ERROR * line + error), None)


def is_hum(spectra: Spectra, hz: float) -> bool:
    """Whether a frequency is a multiple of a loud tone that may be the mains at a rounded sample rate."""
    tones = hz / np.array(MAINS_MULTIPLES)
    is_close = np.abs(np.divide.outer(tones, MAINS_HZ) - 1).min(axis=1) <= CLOCK_ERROR
    return bool((spectra.direct[spectra.index(tones[is_close])] >= LOUD).any())


def mains_in(spectra: Spectra, speed: Speed | None) -> float | None:
    """The mains frequency, where it has a clear line that is no harmonic of the shaft."""
    hz, errors, heights = _fit(_peaks_of(spectra), np.array(MAINS_HZ), spectra.bin)
    for found, error, lines, nominal in zip(hz, errors, heights.max(axis=0).T, MAINS_HZ, strict=True):
        own = found * HARMONICS[:2][lines[:2] >= CLEAR]
        if speed:
            own = own[np.abs(own - np.rint(own / speed.hz) * speed.hz) > spectra.bin / 2]
        if len(own) and abs(found - nominal) <= MAINS_ERROR * nominal + error:
            return float(found)
    return None


def _peaks_of(spectra: Spectra) -> list[tuple[np.ndarray, np.ndarray]]:
    """The frequencies and heights of the local maxima, in the signal's spectrum and in the envelopes'."""
    # The largest of several noisy spectra is higher than one by about the logarithm of their number.
    envelope = spectra.envelopes[~spectra.tonal].max(axis=0) - np.log(len(spectra.bands))
    peaks = []
    for power in (spectra.direct, np.maximum(envelope, 0)):
        level = np.log(power + 1e-9)
        at = np.flatnonzero((level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:])) + 1
        tops = at + vertex(level[at - 1], level[at], level[at + 1])
        peaks.append((np.append(0, tops * spectra.bin / FINE), np.append(0, power[at])))
    return peaks


def _fit(peaks: list, guesses: np.ndarray, resolution: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each guess made exact by the peaks at its harmonics, its error, and their heights.

    The heights are `[spectrum, harmonic, guess]`, and zero where no peak is close.
    """
    wanted = np.outer(HARMONICS, guesses)
    nearest = [np.rint(np.interp(wanted, hz, np.arange(len(hz)))).astype(int) for hz, _ in peaks]
    hz, heights = np.array(
        [(hz[at], tops[at]) for (hz, tops), at in zip(peaks, nearest, strict=True)]
    ).swapaxes(0, 1)
    heights = heights * (np.abs(hz - wanted[None]) <= resolution * (0.5 + 0.1 * HARMONICS[None, :, None]))
    harmonics, shape = np.tile(HARMONICS, len(peaks))[:, None], (-1, len(guesses))
    estimates, errors = pooled(
        hz.reshape(shape) / harmonics, harmonics, (heights * (heights >= CLEAR)).reshape(shape)
    )
    return estimates, errors * resolution, heights
