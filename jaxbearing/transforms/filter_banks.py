"""Banks of Morlet or Ricker wavelets: built once with NumPy, and applied to segments of signals by FFT."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array, lax

from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.arguments import check_elements
from jaxbearing.transforms.quantities import as_number, as_numbers

MIN_SCALE, MAX_SCALE = 1e-3, 2**22
MAX_SCALES = 2**14
OMEGA0_RANGE = (0.1, 1000)

# Above this many bins, a bank holds only its pass band, which keeps a program's constants small.
_MAX_STORED_BINS = 2**14


def as_omega0(omega0: Any) -> float:
    return as_number("omega0", omega0, *OMEGA0_RANGE)


def as_scales(scales: Any) -> tuple[float, ...]:
    """Return the scales in a form that `jit` can take as static."""
    if (
        type(scales) is np.ndarray
        and scales.ndim == 1
        and scales.dtype == float
        and scales.size <= MAX_SCALES
    ):
        return _known_scales(scales.tobytes())
    return _checked_scales(scales)


@lru_cache(maxsize=64)
def _known_scales(raw: bytes) -> tuple[float, ...]:
    """Checking them again would take a tenth of the time of one window."""
    return _checked_scales(np.frombuffer(raw))


def _checked_scales(scales: Any) -> tuple[float, ...]:
    scales = as_numbers("scales", scales, MIN_SCALE, MAX_SCALE)
    check_count(scales)
    return tuple(scales.tolist())


def check_count(scales: Any) -> None:
    if scales.ndim != 1 or not 1 <= scales.size <= MAX_SCALES:
        raise ArgumentError(f"scales must be a list of 1 to {MAX_SCALES} numbers, got shape {scales.shape}")


@dataclass(frozen=True)
class Octave:
    """Wavelets alike enough to share an FFT size, for signals of one length and type."""

    name: str
    scales: tuple[float, ...]
    omega0: float
    length: int
    dtype: np.dtype

    @property
    def deviations(self) -> float:
        """Where the Gaussian is cut, in time and in frequency: the tails hold about one rounding error."""
        gaussian = 5.3 if self.dtype == np.float32 else 8.3
        return gaussian + 0.8 if self.name == "ricker" else gaussian  # for its factor of u^2

    @property
    def reach(self) -> int:
        """How far the widest wavelet extends to each side, in samples."""
        return math.ceil(self.deviations * max(self.scales))

    @property
    def band(self) -> tuple[float, float]:
        """The frequencies, in cycles per sample, between which lie zero and all that the wavelets pass."""
        cycle = 2 * math.pi * min(self.scales)
        centre = 0 if self.name == "ricker" else self.omega0
        return min(0, centre - self.deviations) / cycle, (centre + self.deviations) / cycle

    def psi(self, u: np.ndarray) -> np.ndarray:
        carrier = 2 / 3**0.5 * (1 - u**2) if self.name == "ricker" else np.exp(1j * self.omega0 * u)
        return carrier * np.exp(-(u**2) / 2) / np.pi**0.25


def split_octaves(wavelets: Octave, *, small: float) -> tuple[list[Octave], Any]:
    """Group the scales by octave, except those up to `small` and those above the signals' length.

    On an accelerator, neighbouring octaves are joined until few groups are left.
    Also returns an index that puts the joined groups in the given order.
    """
    scales, length = wavelets.scales, wavelets.length

    def octave(scale: float) -> float:
        # An octave includes the power of two at its top.
        return math.inf if scale > length else math.ceil(math.log2(max(scale, small)) - 1e-9)

    octaves = sorted(set(map(octave, scales)))
    count = len(octaves) if backend.on_cpu() else min(len(octaves), backend.ACCELERATOR_FILTER_BANKS)

    def group(scale: float) -> int:
        # Rounding up leaves the smallest scales, which cost the most, in a group of their own.
        return math.ceil(octaves.index(octave(scale)) * (count - 1) / max(1, len(octaves) - 1))

    runs = [tuple(run) for _, run in groupby(scales, group)]
    index: Any = slice(None)
    if len(runs) > count:
        runs = [tuple(run) for _, run in groupby(sorted(scales), group)]
        index = np.searchsorted(sorted(scales), scales)
    return [replace(wavelets, scales=run) for run in runs], index


@dataclass(frozen=True)
class FilterBank:
    """Wavelets as frequency responses, for overlap-save convolution.

    Attributes:
        responses: `[scale, bin]`, for the FFT bins from `first_bin` on; zero at all others. They are real,
            because the wavelet is Hermitian.
        size: The length of a segment, and of its FFT.
        starts: The first time that each segment is valid for.
        hop: How many times it is valid for.
        lead: How many of its samples come before those.
        step: Samples between the coefficients that are computed. It divides `size`.
    """

    responses: np.ndarray
    first_bin: int
    size: int
    starts: np.ndarray
    hop: int
    lead: int
    step: int

    @property
    def row_bytes(self) -> int:
        """The memory for one segment's spectrum and coefficients, in complex64."""
        return 8 * (self.size + len(self.responses) * self.size // self.step)

    def segments(self, x: Array) -> Array:
        """Cut `[row, time]` into `[segment, row, size]`."""
        padded = jnp.pad(x, ((0, 0), (self.lead, self.size - self.lead - self.hop)))
        if len(self.starts) == 1:
            return padded[None]
        return jax.vmap(lambda start: lax.dynamic_slice_in_dim(padded, start, self.size, 1))(self.starts)

    def coefficients(self, segment: Array) -> Array:
        """Transform `[row, size]` to `[row, scale, size // step]`."""
        bins, points = self.responses.shape[1], self.size // self.step
        if self.first_bin == 0 and 2 * bins <= self.size:
            spectrum = jnp.fft.rfft(segment)
        else:
            spectrum = jnp.roll(jnp.fft.fft(segment), -self.first_bin, axis=1)
        spectrum, responses = spectrum[:, None, :bins], self.responses[None]
        band = lax.complex(
            spectrum.real * responses, spectrum.imag * responses
        )  # a third of a complex product
        # The band fits in a shorter inverse FFT, which then gives every step-th coefficient.
        band = jnp.pad(band, ((0, 0), (0, 0), (0, points - bins)))
        return jnp.fft.ifft(jnp.roll(band, self.first_bin, axis=2))


@lru_cache(maxsize=64)
def build_bank(octave: Octave, *, hop: int, step: int = 1) -> FilterBank:
    """The bank that gives the coefficients at every `step`-th sample, for `hop` samples at a time."""
    # Lags beyond the length meet no sample. Cutting them off spreads the band, so decimation keeps them.
    reach = min(octave.reach, octave.length - 1) if step == 1 else octave.reach
    # A whole signal needs zeros on one side only, since the FFT is circular.
    lead = reach if hop < octave.length else 0
    points = scipy.fft.next_fast_len(-(-(lead + hop + reach) // step), real=True)
    size = points * step
    check_elements("the wavelets of one octave", len(octave.scales) * points, "use fewer or smaller scales")

    low, high = (math.ceil(edge * size) for edge in octave.band)
    if step == 1 and (points <= _MAX_STORED_BINS or reach < octave.reach):
        low, high = 0, points
    bins = low + np.arange(points if step > 1 else min(points, high - low))
    lags = np.arange(-reach, reach + 1)

    def response(scale: float) -> np.ndarray:
        # Transforming the samples, rather than sampling the transform, keeps the aliasing of small scales.
        wrapped = np.zeros(size, complex)
        np.add.at(wrapped, lags % size, octave.psi(lags / scale))
        return np.fft.fft(wrapped)[bins % size].real / (scale**0.5 * step)

    responses = np.array([response(scale) for scale in octave.scales], octave.dtype)
    # The last segment overlaps the one before it, and ends with the signal.
    starts = np.minimum(np.arange(0, octave.length, hop), octave.length - hop)
    return FilterBank(responses, low, size, starts, hop, lead, step)
