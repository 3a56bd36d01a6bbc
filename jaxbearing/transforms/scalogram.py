"""The wavelet transform as an image of a chosen width, without computing every coefficient."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Numbers
from scipy.fft import prev_fast_len

from jaxbearing.transforms.arguments import as_integer, as_signal, check_elements
from jaxbearing.transforms.chunking import map_chunks
from jaxbearing.transforms.cpu.threads import row_wise
from jaxbearing.transforms.morlet import (
    FilterBank,
    Octave,
    as_omega0,
    as_scales,
    build_bank,
    split_octaves,
)
from jaxbearing.transforms.quantities import peak_of, safe_sqrt


def scalogram(x: ArrayLike, scales: Numbers, *, width: int, omega0: float = 6.0) -> Array:
    """The RMS of `cwt` over each of `width` stretches of time, `[..., time]` to `[..., scale, width]`.

    Column j covers the samples from `j * time // width` up to `(j + 1) * time // width`, so every sample
    counts once and no impact falls between columns. The other arguments are those of `cwt`.

    >>> scalogram(np.zeros((3, 100)), [2, 4.5], width=8).shape
    (3, 2, 8)
    """
    x, checked = as_signal(x), as_scales(scales)
    width = as_integer("width", width, 1, x.shape[-1], "the length of the signal")
    check_elements("the image of one signal", len(checked) * width, "lower width or use fewer scales")
    return _scalogram(x, scales=checked, width=width, omega0=as_omega0(omega0))


@row_wise(lambda length, scales, **_: 1.6 * length * len(scales))
def _scalogram(x: Array, *, scales: tuple[float, ...], width: int, omega0: float) -> Array:
    length = x.shape[-1]
    edges = np.arange(width + 1) * length // width
    octaves, order = split_octaves(scales, omega0, x, small=4)
    banks = [_decimating_bank(octave, width) for octave in octaves]

    def kernel(rows: Array) -> Array:
        peak = peak_of(rows)
        unit = rows / peak
        energy = jnp.concatenate([_column_energy(unit, bank, edges) for bank in banks], axis=1)[:, order]
        return peak[..., None] * safe_sqrt(energy / np.diff(edges).astype(rows.dtype)[None, None])

    points = sum(len(bank.responses) * bank.size // bank.step + bank.size for bank in banks)
    return map_chunks(kernel, x, row_bytes=2 * (points + length + len(scales) * width))


def _decimating_bank(octave: Octave, width: int) -> FilterBank:
    """The bank with the longest step from which the power between the steps can be interpolated."""
    length, (low, high) = octave.length, octave.band
    if max(octave.scales) > length:  # Decimation would pad with far more zeros than there are samples.
        return build_bank(octave, hop=length)
    # The spectrum of |W|^2 falls as exp(-(scale omega / 2)^2): to 5e-5 at the Nyquist frequency of this step.
    step = prev_fast_len(max(1, int(min(min(octave.scales) / 2, 1 / (high - low)))), real=True)
    if length <= 8192 and length * width <= 2**19:
        return build_bank(octave, hop=length, step=step)
    # Pooling costs a segment's points times its columns, so a segment covers few columns where it can.
    column = length // width
    hop = min(max(8 * octave.reach, min(2048 * step, 32 * column)), 4096 * column, length)
    if hop < min(octave.reach, length):  # Segments would be mostly overlap.
        return build_bank(octave, hop=length)
    return build_bank(octave, hop=hop, step=step)


def _column_energy(rows: Array, bank: FilterBank, edges: np.ndarray) -> Array:
    """The sum of |W|^2 between each pair of edges, `[row, scale, column]`."""
    segments, length, width = bank.segments(rows), edges[-1], len(edges) - 1
    if bank.hop == length and bank.step == 1:
        return _sum_columns(_power(bank, segments[0]), edges)
    summed_sinc = _summed_sinc(bank).astype(rows.dtype)

    def segment_energy(segment: Array, local_edges: Any) -> Array:
        # Interpolating the power to every sample and summing over each column is one linear map.
        xp = local_edges.__array_namespace__()
        lags = local_edges[None] - xp.arange(0, bank.size, bank.step)[:, None]
        weights = xp.diff(xp.asarray(summed_sinc)[bank.size + lags], axis=1)
        return jnp.dot(_power(bank, segment), weights, precision="highest")

    if bank.hop == length:
        return segment_energy(segments[0], edges)

    # Each segment adds its part to the columns that it meets.
    begins = np.arange(0, length, bank.hop)[:, None]
    columns = np.searchsorted(edges, begins, "right") - 1 + np.arange(-(-bank.hop // (length // width)) + 2)
    own_edges = np.clip(edges[np.minimum(columns, width)], begins, begins + bank.hop)
    local_edges = own_edges - bank.starts[:, None] + bank.lead
    parts = lax.map(jax.checkpoint(lambda pair: segment_energy(*pair)), (segments, local_edges))
    energy = jnp.zeros_like(parts, shape=(width, *parts.shape[1:3]))
    return jnp.moveaxis(energy.at[columns[:, :-1]].add(jnp.moveaxis(parts, 3, 1), mode="drop"), 0, 2)


def _power(bank: FilterBank, segment: Array) -> Array:
    coefficients = bank.coefficients(segment)
    return coefficients.real**2 + coefficients.imag**2


def _sum_columns(power: Array, edges: np.ndarray) -> Array:
    """Sum the last axis between the edges."""
    lengths = np.diff(edges)
    shortest = lengths.min()
    if shortest == lengths.max():
        return power[..., : edges[-1]].reshape(*power.shape[:2], len(lengths), shortest).sum(axis=-1)
    runs = jax.vmap(lambda edge: lax.dynamic_slice_in_dim(power, edge, shortest, 2), out_axes=2)(edges[:-1])
    return runs.sum(axis=-1) + jnp.where(lengths > shortest, power[..., edges[1:] - 1], 0)


def _summed_sinc(bank: FilterBank) -> np.ndarray:
    """Entry `size + lag`: a coefficient's weight in the running sum of samples, up to `lag` after it."""
    points = bank.size // bank.step
    spectrum = np.ones(points // 2 + 1)
    if points % 2 == 0 and bank.step > 1:
        spectrum[-1] = 0.5  # The Nyquist bin splits between its two signs.
    sinc = np.fft.irfft(spectrum, bank.size) * bank.step
    # Rounding keeps the weights at a step of 1 exactly 0 and 1.
    return np.cumsum(np.r_[0, sinc, sinc]).round(9) - bank.step
