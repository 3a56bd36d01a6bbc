"""Thirteen statistics of a window, from its moments and its power spectrum."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.arguments import as_signal
from jaxbearing.transforms.chunking import map_chunks
from jaxbearing.transforms.quantities import SAMPLE_RATES, as_numbers, peak_of, safe_sqrt

STATISTICS = (
    "mean",
    "standard_deviation",
    "kurtosis",
    "skewness",
    "peak_to_peak",
    "rms",
    "signal_to_noise_ratio",
    "variance",
    "spectral_centroid",
    "spectral_bandwidth",
    "dominant_frequency",
    "wavelet_energy",
    "wavelet_entropy",
)
WAVELET_SCALES = 2 ** np.arange(1, 7.5, 0.5)

_IN_HZ = np.isin(STATISTICS, ["spectral_centroid", "spectral_bandwidth", "dominant_frequency"])
_NOISE_FLOOR = 1e-10


def statistics(x: ArrayLike, *, sample_rate: ArrayLike) -> Array:
    """The statistics named in `STATISTICS`, `[..., time]` to `[..., 13]`."""
    x = as_signal(x, min_samples=2)
    if not isinstance(sample_rate, jax.core.Tracer):
        sample_rate = as_numbers("sample_rate", sample_rate, *SAMPLE_RATES).astype(x.dtype)
    if sample_rate.shape not in ((), x.shape[:-1]):
        raise ArgumentError(
            f"sample_rate must be one number, or one per signal {x.shape[:-1]}, got shape {sample_rate.shape}"
        )
    return _statistics(x, sample_rate)


@jax.jit
def _statistics(x: Array, sample_rate: Array) -> Array:
    values = map_chunks(_per_sample, x, row_bytes=16 * x.shape[-1])
    rates = jnp.broadcast_to(sample_rate.astype(x.dtype)[..., None], values.shape)
    return jnp.where(_IN_HZ, values * rates, values)


def _per_sample(x: Array) -> Array:
    """The statistics of `[row, time]`, with frequencies in cycles per sample."""
    # Subtracting a sample first removes a large offset without rounding, and a constant entirely.
    shifted = x - x[:, :1]
    peak = peak_of(shifted)
    unit = shifted / peak
    unit_mean = unit.mean(axis=1, keepdims=True)
    centred = unit - unit_mean
    mean, peak = (x[:, :1] + peak * unit_mean)[:, 0], peak[:, 0]

    m2, m3, m4 = ((centred**order).mean(axis=1) for order in (2, 3, 4))
    deviation = peak * safe_sqrt(m2)
    is_constant = m2 == 0
    m2 = jnp.where(is_constant, 1, m2)

    frequencies, power = _power_spectrum(centred)
    shares = power / m2[:, None]
    centroid = (shares * frequencies).sum(axis=1)
    dominant = jnp.where(power == power.max(axis=1, keepdims=True), frequencies, 1).min(axis=1)
    noise = jnp.where(frequencies == dominant[:, None], 0, shares).sum(axis=1)
    by_scale = jnp.matmul(power, _wavelet_gains(frequencies).T, precision="highest")

    values = {
        "mean": mean,
        "standard_deviation": deviation,
        "kurtosis": jnp.where(is_constant, 0, m4 / m2**2 - 3),
        "skewness": m3 / m2**1.5,
        "peak_to_peak": jnp.ptp(x, axis=1),
        "rms": _hypotenuse(mean, deviation),
        "signal_to_noise_ratio": 10 * jnp.log10((shares.max(axis=1) + _NOISE_FLOOR) / (noise + _NOISE_FLOOR)),
        "variance": deviation**2,
        "spectral_centroid": centroid,
        "spectral_bandwidth": safe_sqrt((shares * (frequencies - centroid[:, None]) ** 2).sum(axis=1)),
        "dominant_frequency": dominant,
        "wavelet_energy": peak * (peak * by_scale.sum(axis=1)),
        "wavelet_entropy": _entropy(by_scale),
    }
    return jnp.stack([values[name] for name in STATISTICS], axis=1)


def _power_spectrum(x: Array) -> tuple[Array, Array]:
    """Frequencies `[1, bin]` and the one-sided periodogram, which sums to the mean square."""
    length = x.shape[1]
    spectrum = jnp.fft.rfft(x)
    bins = jnp.arange(spectrum.shape[1])[None]
    sides = jnp.where((bins == 0) | (2 * bins == length), 1, 2).astype(x.dtype)
    return bins.astype(x.dtype) / length, (spectrum.real**2 + spectrum.imag**2) * (sides / length / length)


def _wavelet_gains(frequencies: Array) -> Array:
    """`[scale, bin]`: by Parseval's theorem, the mean |W|^2 of a sine of unit power."""
    scales = WAVELET_SCALES.astype(frequencies.dtype)[:, None]

    def gain(cycles: Array) -> Array:
        return np.pi**0.5 * scales * jnp.exp(-((2 * np.pi * cycles * scales - 6) ** 2))

    # The smallest wavelet reaches past Nyquist, to the sine's negative frequency.
    return gain(frequencies) + gain(1 - frequencies)


def _entropy(energies: Array) -> Array:
    shares = (energies + 1e-12) / (energies + 1e-12).sum(axis=1, keepdims=True)
    return jnp.where(energies.sum(axis=1) == 0, 0, -(shares * jnp.log(shares)).sum(axis=1))


def _hypotenuse(a: Array, b: Array) -> Array:
    sides = jnp.stack([a, b], axis=1)
    peak = peak_of(sides)
    return peak[:, 0] * safe_sqrt(((sides / peak) ** 2).sum(axis=1))
