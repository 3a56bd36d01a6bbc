"""Envelope analysis: the envelope spectrum, cepstral pre-whitening, and the choice of band by kurtosis."""

from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms import fourier
from jaxbearing.transforms.arguments import as_integer, as_signal, is_traced
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import RowBytes, map_chunks
from jaxbearing.transforms.cpu import kurtosis
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.frames import frames
from jaxbearing.transforms.quantities import SAMPLE_RATES, as_numbers, as_rates, peak_of, safe_sqrt

_NYQUIST = 0.5 * (1 + 1e-6)  # in cycles per sample, with room for rounding
_FLOOR = 1e-12  # of the squared peak: weaker power is rounding


def envelope_spectrum(
    x: ArrayLike, *, sample_rate: ArrayLike, band: Any = None, squared: bool = False, axis: int = -1
) -> tuple[Array, Array]:
    """Take the spectrum of the envelope, from `[..., time]` to `[..., time // 2 + 1]`.

    The envelope is the modulus of the analytic signal, of the Fourier bins inside `band` and without the
    mean. The amplitudes are one-sided and untapered, and zero at 0 Hz: (1 + m cos 2 pi f t) times a unit
    carrier gives m at f.

    Args:
        x: Real signals of at least two samples.
        sample_rate: In Hz: one number, or one for each signal. It may be traced.
        band: (low, high) in Hz, or an array `[..., 2]` with a pair for each signal. It may be traced,
            and then gives NaN, in place of an error, unless 0 <= low < high <= half the sample rate.
        squared: Take the spectrum of the squared envelope.
        axis: The time axis of `x`. The bins take its place. Pairs for each signal lie along the same axis of
            `band`, as `kurtosis_band` gives them.

    Returns:
        The frequencies in Hz, and the amplitudes. The frequencies have one axis unless `sample_rate` has any.

    >>> t = np.arange(8000) / 8000
    >>> x = (1 + 0.5 * np.cos(2 * np.pi * 90 * t)) * np.sin(2 * np.pi * 2000 * t)
    >>> hz, amplitudes = envelope_spectrum(x, sample_rate=8000, band=(1000, 3000))
    >>> float(hz[amplitudes.argmax()]), round(float(amplitudes.max()), 3)
    (90.0, 0.5)
    """
    x = as_signal(time_last(x, axis), min_samples=2)
    rates = as_rates(sample_rate, x)
    if band is None:
        edges = _plain_band((0, 0.5), 1, x.dtype)
    elif type(band) is tuple and all(type(number) in (int, float) for number in (sample_rate, *band)):
        edges = _plain_band(band, sample_rate, x.dtype)  # type: ignore[arg-type]
    else:
        edges = _as_band(band, rates, x.shape[:-1], x.dtype, axis)
    amplitudes = _envelope_spectrum(x, edges, squared=bool(squared))  # first, to run beside the next call
    frequencies = _frequencies(rates, x.shape[-1], x.dtype)
    return in_place_of_time(frequencies, axis), in_place_of_time(amplitudes, axis)


def prewhiten(x: ArrayLike, *, axis: int = -1) -> Array:
    """Pre-whiten signals by their cepstrum, from `[..., time]` to the same shape.

    Zeroing the real cepstrum leaves the phase, X / |X|. Tones and resonances go, and impacts stay
    (Borghesani et al. 2013, Mech. Syst. Signal Process. 36:370). A constant gives zeros. A loud tone that
    does not end as it began leaves a click at both ends: taper such a signal first.

    Args:
        x: Real signals of at least two samples.
        axis: The time axis of `x`.

    Returns:
        Signals with a flat spectrum, zero mean and a variance of 1.

    >>> modulus = np.abs(np.fft.rfft(prewhiten(np.arange(8) ** 2)))
    >>> bool(np.allclose(modulus[1:], modulus[1]))
    True
    """
    return in_place_of_time(_prewhiten(as_signal(time_last(x, axis), min_samples=2)), axis)


def kurtosis_band(x: ArrayLike, *, sample_rate: ArrayLike, levels: int = 4, axis: int = -1) -> Array:
    """Find the most impulsive band of each signal, from `[..., time]` to `[..., 2]`.

    It has the largest spectral kurtosis, mean |S|^4 / (mean |S|^2)^2 over time, among the bins of
    half-overlapping Hann STFTs of 8, 16, ... samples (Antoni and Randall 2006, Mech. Syst. Signal Process.
    20:308). A bin's band reaches to its two neighbours. The gradient is zero.

    Args:
        x: Real signals of at least 2^(levels + 3) samples.
        sample_rate: In Hz: one number, or one for each signal. It may be traced.
        levels: How many band widths to try: a quarter of the sample rate, an eighth, and so on.
        axis: The time axis of `x`. The band's two edges take its place.

    Returns:
        (low, high) in Hz, which is a `band` for `envelope_spectrum`.

    >>> n = np.arange(4096)
    >>> bursts = 9 * np.exp(-(n % 512) / 20) * np.sin(2 * np.pi * 0.375 * n)
    >>> low, high = kurtosis_band(bursts + np.random.default_rng(0).normal(size=4096), sample_rate=8000)
    >>> bool(low < 3000 < high)
    True
    """
    levels = as_integer("levels", levels, 1, 8)
    x = as_signal(time_last(x, axis), min_samples=2 ** (levels + 3))
    return in_place_of_time(_kurtosis_band(x, as_rates(sample_rate, x), levels=levels), axis)


def _as_band(band: Any, rates: Any, leading: tuple[int, ...], dtype: np.dtype, axis: int = -1) -> Any:
    """In cycles per sample. A traced band that is out of range cannot be refused, and becomes NaN."""
    edges = jnp.asarray(band) if is_traced(band) else as_numbers("band", band, 0, SAMPLE_RATES[1])
    if edges.ndim == len(leading) + 1:
        edges = time_last(edges, axis, "band")
    if edges.shape not in ((2,), (*leading, 2)):
        raise ArgumentError(f"band must be (low, high) in Hz, or a pair per signal, got shape {edges.shape}")
    if is_traced((edges, rates)):
        cycles = jnp.divide(*jnp.broadcast_arrays(edges, rates[..., None])).astype(dtype)
        start, stop = cycles[..., :1], cycles[..., 1:]
        return jnp.where((start >= 0) & (start < stop) & (stop <= _NYQUIST), cycles, jnp.nan)
    rates = np.asarray(rates)
    low, high, nyquist = np.broadcast_arrays(edges[..., 0], edges[..., 1], rates / 2)
    if (bad := (low >= high) | (high > 2 * nyquist * _NYQUIST)).any():
        raise ArgumentError(
            f"band must have 0 <= low < high <= {nyquist[bad][0]:g} Hz (half the sample rate), "
            f"got ({low[bad][0]:g}, {high[bad][0]:g})"
        )
    return (edges / rates[..., None]).astype(dtype)


@lru_cache(maxsize=64)
def _plain_band(band: tuple, sample_rate: float, dtype: np.dtype) -> Array:
    """Checking and copying two numbers would take longer than one window."""
    with jax.ensure_compile_time_eval():
        return jnp.asarray(_as_band(band, sample_rate, (), dtype))


@partial(jax.jit, static_argnums=(1, 2))
def _frequencies(rates: Array, length: int, dtype: np.dtype) -> Array:
    step = rates.astype(dtype)[..., None] / length
    return step * jax.lax.broadcast_to_rank(jnp.arange(length // 2 + 1, dtype=dtype), step.ndim)


def _normalised(x: Array) -> tuple[Array, Array]:
    """Rows near 1, and their unit. Subtracting a sample removes a large offset without rounding."""
    shifted = x - x[:, :1]
    unit = peak_of(shifted)
    return shifted / unit, unit


@row_wise(lambda length, **_: 9 * length, ranks=[1])
def _envelope_spectrum(x: Array, band: Array, *, squared: bool) -> Array:
    length = x.shape[-1]

    def kernel(rows: Array, edges: Array) -> Array:
        rows, unit = _normalised(rows)
        bins = jnp.arange(length // 2 + 1, dtype=x.dtype)[None]
        sides = jnp.where(bins == 0, 0, jnp.where(2 * bins == length, 1, 2)).astype(x.dtype)
        inside = (edges[:, :1] <= bins) & (bins <= edges[:, 1:])
        analytic = fourier.ifft(fourier.rfft(rows) * (sides * inside), length)
        power = analytic.real**2 + analytic.imag**2
        amplitudes = _modulus(fourier.rfft(power if squared else safe_sqrt(power))) * (sides / length) * unit
        return jnp.where(jnp.isnan(edges[:, :1]), jnp.nan, amplitudes * unit if squared else amplitudes)

    # In bins. The slack keeps a bin that lies on an edge inside, whichever way the division rounds.
    slack: Any = np.array([1 - 2e-7, 1 + 2e-7], x.dtype)
    band, slack = (jnp.broadcast_to(a, (*x.shape[:-1], 2)) for a in (band, slack))
    row_bytes = RowBytes(fourier.cached_bytes(length, 24), 24 * length, 32 * length)
    return map_chunks(kernel, x, band * length * slack, row_bytes=row_bytes)


def _modulus(z: Array) -> Array:
    """Quicker than `abs`, which guards against an overflow that normalised rows cannot have."""
    return safe_sqrt(z.real**2 + z.imag**2)


@row_wise(lambda length: 5 * length)
def _prewhiten(x: Array) -> Array:
    length = x.shape[-1]

    def kernel(rows: Array) -> Array:
        spectrum = fourier.rfft(_normalised(rows)[0])
        power = spectrum.real**2 + spectrum.imag**2
        gain = length / (length - 1) ** 0.5 * jax.lax.rsqrt(power + _FLOOR)
        return fourier.irfft(spectrum * jnp.where(jnp.arange(length // 2 + 1)[None] == 0, 0, gain), length)

    return map_chunks(
        kernel, x, row_bytes=RowBytes(fourier.cached_bytes(length, 16), 12 * length, 20 * length)
    )


@row_wise(lambda length, levels: 4 * length * levels, ranks=[0])
def _kurtosis_band(x: Array, rates: Array, *, levels: int) -> Array:
    sizes = [2 ** (level + 3) for level in range(levels)]
    bands = np.array([((k - 1) / size, (k + 1) / size) for size in sizes for k in range(1, size // 2)])

    def kernel(rows: Array) -> Array:
        rows = _normalised(rows)[0]
        rows -= rows.mean(axis=1, keepdims=True)
        by_band = jnp.concatenate([_spectral_kurtosis(rows, size) for size in sizes], axis=1)
        best = jnp.asarray(bands, x.dtype)[by_band.argmax(axis=1)]
        return jnp.where(jnp.isnan(by_band[:, :1]), jnp.nan, best)

    length = x.shape[-1]
    row_bytes = RowBytes(24 * length, 26 * length, 26 * length)
    cycles = map_chunks(kernel, jax.lax.stop_gradient(x), row_bytes=row_bytes)
    return cycles * jnp.broadcast_to(rates.astype(x.dtype)[..., None], cycles.shape)


def _spectral_kurtosis(x: Array, size: int) -> Array:
    """`[row, time]` to `[row, bin]`, without the real bins at 0 Hz and Nyquist."""
    taper = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size)
    if backend.on_cpu():
        mean, mean_square = kurtosis.power_moments(x, taper)
    else:
        spectra = jnp.fft.rfft(frames(x, size, size // 2) * taper.astype(x.dtype)[None, None])[..., 1:-1]
        power = spectra.real**2 + spectra.imag**2
        mean, mean_square = power.mean(axis=1).T, (power**2).mean(axis=1).T
    return (mean_square / (mean + _FLOOR) ** 2).T
