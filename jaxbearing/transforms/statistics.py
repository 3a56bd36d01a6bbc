"""Thirteen statistics of a window, from its moments and its power spectrum."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxbearing.transforms.arguments import as_signal
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import RowBytes, map_chunks
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.fourier import cached_bytes
from jaxbearing.transforms.periodogram import periodogram, weighted_sums
from jaxbearing.transforms.quantities import as_rates, peak_of, safe_sqrt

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
_FLOOR = 1e-10  # of the variance


def statistics(x: ArrayLike, *, sample_rate: ArrayLike, axis: int = -1) -> Array:
    """Compute the statistics named in `STATISTICS`, from `[..., time]` to `[..., 13]`.

    With m_k the k-th central moment (population), P(f) the one-sided periodogram of the centred, untapered
    window, which sums to m_2, and E(a) the mean |W(a, t)|^2 of that window repeated periodically, at the
    half-octave scales a = 2, 2.83, ..., 128 (`cwt` with omega0 = 6):

        mean, peak_to_peak, rms    of the samples as given
        standard_deviation         sqrt(m_2)
        kurtosis                   m_4 / m_2^2 - 3
        skewness                   m_3 / m_2^1.5
        signal_to_noise_ratio      10 log10(max P / the sum of the other P), at most 100 dB
        variance                   m_2
        spectral_centroid          c = sum f P(f) / m_2, in Hz
        spectral_bandwidth         sqrt(sum (f - c)^2 P(f) / m_2), in Hz
        dominant_frequency         the f of the largest P, in Hz
        wavelet_energy             sum E(a)
        wavelet_entropy            -sum p ln p, with p = E(a) / sum E(a)

    A constant window gives zero for all but its mean and RMS.

    Args:
        x: Real signals of at least two samples.
        sample_rate: In Hz: one number, or one for each signal. It may be traced.
        axis: The time axis of `x`. The statistics take its place.

    Returns:
        The 13 values of each signal, in the order of `STATISTICS`.

    >>> values = statistics(np.sin(np.pi / 4 * np.arange(64)), sample_rate=8000)
    >>> float(values[STATISTICS.index("dominant_frequency")])
    1000.0
    """
    x = as_signal(time_last(x, axis), min_samples=2)
    return in_place_of_time(_statistics(x, as_rates(sample_rate, x)), axis)


@row_wise(lambda length: 5 * length, ranks=[0])
def _statistics(x: Array, sample_rate: Array) -> Array:
    length = x.shape[-1]
    held = 10 * length + 256
    values = map_chunks(_per_sample, x, row_bytes=RowBytes(cached_bytes(length, 8), held, 2 * held))
    rates = jnp.broadcast_to(sample_rate.astype(x.dtype)[..., None], values.shape)
    return jnp.where(_IN_HZ, values * rates, values)


def _per_sample(x: Array) -> Array:
    """The statistics of `[row, time]`, with frequencies in cycles per sample."""
    span = jnp.ptp(x, axis=1)
    is_constant = span == 0
    # Subtracting a sample first removes a large offset without rounding, and a constant entirely.
    # In units of the span, no power overflows or vanishes.
    unit = peak_of(span[:, None])[:, 0]
    shifted = (x - x[:, :1]) / unit[:, None]
    shifted_mean = shifted.mean(axis=1)
    centred = shifted - shifted_mean[:, None]
    mean = x[:, 0] + unit * shifted_mean

    m2, m3, m4 = ((centred**order).mean(axis=1) for order in (2, 3, 4))
    deviation = unit * safe_sqrt(m2)
    m2 = jnp.where(is_constant, 1, m2)

    frequencies, power = periodogram(centred)
    sums = weighted_sums(power, x.shape[1], lambda cycles: np.c_[cycles, _wavelet_gains(cycles)])
    centroid, by_scale = sums[:, 0] / m2, sums[:, 1:]
    strongest = power.max(axis=1)
    dominant = jnp.where(power == strongest[:, None], frequencies, jnp.inf).min(axis=1)
    noise = jnp.where(frequencies == dominant[:, None], 0, power).sum(axis=1)

    values = {
        "mean": mean,
        "standard_deviation": deviation,
        "kurtosis": jnp.where(is_constant, 0, m4 / m2**2 - 3),
        "skewness": m3 / m2**1.5,
        "peak_to_peak": span,
        "rms": _hypotenuse(mean, deviation),
        "signal_to_noise_ratio": 10 * jnp.log10((strongest + _FLOOR * m2) / (noise + _FLOOR * m2)),
        "variance": deviation**2,
        "spectral_centroid": centroid,
        "spectral_bandwidth": safe_sqrt((power * (frequencies - centroid[:, None]) ** 2).sum(axis=1) / m2),
        "dominant_frequency": jnp.where(jnp.isnan(strongest), jnp.nan, dominant),
        "wavelet_energy": unit * (unit * by_scale.sum(axis=1)),
        "wavelet_entropy": jnp.where(is_constant, 0, _entropy(by_scale + _FLOOR * m2[:, None])),
    }
    return jnp.stack([values[name] for name in STATISTICS], axis=1)


def _wavelet_gains(cycles: np.ndarray) -> np.ndarray:
    """`[frequency, scale]`. By Parseval's theorem they turn power into the mean |W|^2."""
    # The smallest wavelets reach past Nyquist, to negative frequencies.
    radians = np.multiply.outer([cycles, 1 - cycles], 2 * np.pi * WAVELET_SCALES)
    # The limit keeps denormal numbers, which are slow, out of the product with the power.
    return np.pi**0.5 * WAVELET_SCALES[None] * np.exp(-np.minimum((radians - 6) ** 2, 50)).sum(axis=0)


def _entropy(energies: Array) -> Array:
    shares = energies / energies.sum(axis=1, keepdims=True)
    return -(shares * jnp.log(shares)).sum(axis=1)


def _hypotenuse(a: Array, b: Array) -> Array:
    """As `jnp.hypot`, whose gradient is not finite for very small sides."""
    sides = jnp.stack([a, b], axis=1)
    peak = peak_of(sides)
    return peak[:, 0] * safe_sqrt(((sides / peak) ** 2).sum(axis=1))
