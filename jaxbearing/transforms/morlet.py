"""The Morlet filter bank: built once with NumPy, and applied to segments of signals by FFT."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array, lax

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.quantities import as_number, as_numbers

MIN_SCALE, MAX_SCALE = 1e-3, 2**22
MAX_SCALES = 2**14

# Standard deviations at which a Gaussian is cut, in time and in frequency. It has fallen to 8e-7 there.
GAUSSIAN_REACH = 5.3


def as_omega0(omega0: Any) -> float:
    return as_number("omega0", omega0, 0.1, 1000)


def as_scales(scales: Any) -> tuple[float, ...]:
    """Return the scales in a form that `jit` can take as static."""
    scales = as_numbers("scales", scales, MIN_SCALE, MAX_SCALE)
    if scales.ndim != 1 or not 1 <= scales.size <= MAX_SCALES:
        raise ArgumentError(f"scales must be a list of 1 to {MAX_SCALES} numbers, got shape {scales.shape}")
    return tuple(scales.tolist())


def split_octaves(
    scales: tuple[float, ...], length: int
) -> tuple[list[tuple[float, ...]], np.ndarray | None]:
    """Group scales that are alike enough to share an FFT size.

    Also returns the indices that put the joined groups back in the given order, or None if they are in it.
    """
    order = np.argsort(scales, stable=True)
    if np.all(np.diff(scales) <= 0):
        order = np.arange(len(scales))

    def octave(scale: float) -> float:
        # Octaves end on a power of two and include it; the first takes in all below.
        return math.inf if scale > length else max(2, math.ceil(math.log2(scale) - 1e-9))

    octaves = [tuple(group) for _, group in groupby((scales[i] for i in order), octave)]
    return octaves, np.argsort(order) if np.any(np.diff(order) < 0) else None


def reach_of(scales: tuple[float, ...], length: int) -> int:
    """How far from a coefficient a sample can be and still count."""
    return length - 1 if max(scales) > length else math.ceil(GAUSSIAN_REACH * max(scales))


def bandwidth_of(scales: tuple[float, ...], omega0: float, length: int) -> tuple[float, float]:
    """The frequencies, in cycles per sample, between which lie zero and all that the wavelets pass."""
    low, high = min(0, omega0 - GAUSSIAN_REACH), omega0 + GAUSSIAN_REACH
    cycle = 2 * math.pi * min(scales)
    # A wavelet cut off by the length of the signal spreads over every frequency, as does an aliased one.
    return (0, 1) if max(scales) > length or high - low >= cycle else (low / cycle, high / cycle)


@dataclass(frozen=True)
class FilterBank:
    """Wavelets as frequency responses, for overlap-save convolution.

    Attributes:
        responses: `[scale, bin]`, for the FFT bins from `first_bin` on; zero at all others. They are real,
            because the wavelet is Hermitian.
        size: The length of the FFT.
        hop: How many samples of a segment give valid coefficients,
        lead: and how many come before those.
        step: Samples between the coefficients that are computed. It divides `size`.
    """

    responses: np.ndarray
    first_bin: int
    size: int
    hop: int
    lead: int
    step: int

    def pad(self, x: Array) -> Array:
        """Add zeros to `[row, time]`, so that a segment can be cut at any start."""
        return jnp.pad(x, ((0, 0), (self.lead, self.size)))

    def coefficients(self, padded: Array, start: Array | int) -> Array:
        """`[row, scale, size // step]`, at the times `start - lead + step * k`."""
        segment = lax.dynamic_slice_in_dim(padded, start, self.size, axis=1)
        bins, points = self.responses.shape[1], self.size // self.step
        band = jnp.roll(jnp.fft.fft(segment), -self.first_bin, axis=1)[:, None, :bins]
        responses = self.responses.astype(padded.dtype)[None]
        filtered = lax.complex(band.real * responses, band.imag * responses)
        # The band fits in a shorter inverse FFT, which then gives every step-th coefficient exactly.
        filtered = jnp.pad(filtered, ((0, 0), (0, 0), (0, points - bins)))
        return jnp.fft.ifft(jnp.roll(filtered, self.first_bin, axis=2))


@lru_cache(maxsize=64)
def build_bank(scales: tuple[float, ...], omega0: float, length: int, hop: int, step: int = 1) -> FilterBank:
    """The bank that transforms signals of `length` samples, `hop` at a time."""
    reach = reach_of(scales, length)
    if step == 1:
        reach = min(reach, length - 1)
    # A whole signal needs zeros on one side only, since the FFT is circular.
    lead = reach if hop < length else 0
    points = scipy.fft.next_fast_len(-(-(lead + hop + reach) // step), real=True)
    size = points * step

    low, high = bandwidth_of(scales, omega0, length) if reach != length - 1 else (0, 1)
    bins = np.arange(math.ceil(low * size), math.ceil(high * size))[:points]
    lags = np.arange(-reach, reach + 1)

    def response(scale: float) -> np.ndarray:
        # Transforming the samples, rather than sampling the transform, keeps the aliasing of small scales.
        wrapped = np.zeros(size, complex)
        np.add.at(wrapped, lags % size, np.exp(1j * omega0 * lags / scale - (lags / scale) ** 2 / 2))
        return scipy.fft.fft(wrapped)[bins].real / (np.pi**0.25 * scale**0.5 * step)

    return FilterBank(np.stack([response(scale) for scale in scales]), int(bins[0]), size, hop, lead, step)
