"""The wavelet transform as an image of a chosen width, without computing every coefficient."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Numbers

from jaxbearing.transforms.arguments import as_integer, as_signal, check_elements
from jaxbearing.transforms.chunking import map_chunks
from jaxbearing.transforms.morlet import (
    FilterBank,
    as_omega0,
    as_scales,
    bandwidth_of,
    build_bank,
    reach_of,
    split_octaves,
)
from jaxbearing.transforms.quantities import peak_of, safe_sqrt


def scalogram(x: ArrayLike, scales: Numbers, *, width: int, omega0: float = 6.0) -> Array:
    """The RMS of `cwt` over each of `width` stretches of time, `[..., time]` to `[..., scale, width]`."""
    x, checked = as_signal(x), as_scales(scales)
    width = as_integer("width", width, 1, x.shape[-1], "the length of the signal")
    check_elements("the image of one signal", len(checked) * width, "lower width or use fewer scales")
    return _scalogram(x, checked, width, as_omega0(omega0))


@partial(jax.jit, static_argnums=(1, 2, 3))
def _scalogram(x: Array, scales: tuple[float, ...], width: int, omega0: float) -> Array:
    length = x.shape[-1]
    edges = np.arange(width + 1) * length // width
    octaves, order = split_octaves(scales, length)
    banks = [_decimating_bank(octave, omega0, length, width) for octave in octaves]

    def kernel(rows: Array) -> Array:
        peak = peak_of(rows)
        unit = rows / peak
        energy = jnp.concatenate([_column_energy(unit, bank, edges) for bank in banks], axis=1)
        image = peak[..., None] * safe_sqrt(energy / np.diff(edges).astype(rows.dtype)[None, None])
        return image if order is None else image[:, order]

    points = sum(len(bank.responses) * bank.size // bank.step for bank in banks)
    return map_chunks(kernel, x, row_bytes=8 * (points + length + len(scales) * width))


def _decimating_bank(scales: tuple[float, ...], omega0: float, length: int, width: int) -> FilterBank:
    """The bank with the longest step from which the power between the steps can be interpolated."""
    low, high = bandwidth_of(scales, omega0, length)
    # The spectrum of |W|^2 falls as exp(-(scale omega / 2)^2): to 5e-5 at the Nyquist frequency of this step.
    step = max(1, int(min(min(scales) / 2, 1 / (high - low))))
    # Pooling costs a segment's points times its columns, so segments are kept to few columns.
    column = length / width
    hop = min(max(8 * reach_of(scales, length), min(2048 * step, 32 * column)), 4096 * column)
    is_short = length <= 8192 and length * width <= 2**19
    return build_bank(scales, omega0, length, length if is_short else min(length, int(hop)), step)


def _column_energy(rows: Array, bank: FilterBank, edges: np.ndarray) -> Array:
    """The sum of |W|^2 between each pair of edges, `[row, scale, column]`."""
    padded, table = bank.pad(rows), _summed_sinc(bank).astype(rows.dtype)

    def segment_energy(start: Any, local_edges: Any) -> Array:
        # Interpolating the power to every sample and summing over a column is one linear map.
        xp = local_edges.__array_namespace__()
        lags = local_edges[None] - xp.arange(0, bank.size, bank.step)[:, None]
        weights = xp.diff(xp.asarray(table)[lags + bank.size], axis=1)
        coefficients = bank.coefficients(padded, start)
        return jnp.matmul(coefficients.real**2 + coefficients.imag**2, weights, precision="highest")

    length, width = edges[-1], len(edges) - 1
    if bank.hop == length:
        return segment_energy(0, edges)

    starts = np.arange(0, length, bank.hop)
    first_columns = np.searchsorted(edges, starts, side="right") - 1
    columns = first_columns[:, None] + np.arange(-(-bank.hop // (length // width)) + 2)
    local_edges = np.clip(edges[np.minimum(columns, width)] - starts[:, None], 0, bank.hop) + bank.lead
    parts = lax.map(jax.checkpoint(lambda pair: segment_energy(*pair)), (starts, local_edges))
    energy = jnp.zeros_like(parts, shape=(width, *parts.shape[1:3]))
    return jnp.moveaxis(energy.at[columns[:, :-1]].add(jnp.moveaxis(parts, 3, 1), mode="drop"), 0, 2)


def _summed_sinc(bank: FilterBank) -> np.ndarray:
    """Entry `size + lag`: the weight of a coefficient in the sum of all samples less than `lag` after it."""
    points = bank.size // bank.step
    sinc = (
        scipy.fft.irfft(np.clip(points / 2 + 0.5 - np.arange(points // 2 + 1), 0, 1), bank.size) * bank.step
    )
    if bank.step == 1:
        sinc = np.arange(bank.size) == 0
    return np.cumsum(np.r_[0, sinc, sinc]) - bank.step
