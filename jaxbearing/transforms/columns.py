"""Sum the power of wavelet coefficients `[row, scale, time]` over each column of a scalogram."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing.transforms.filter_banks import FilterBank


def summed(coefficients: Array, edges: np.ndarray) -> Array:
    """The sum of |W|^2 between each pair of edges, from a coefficient at every sample."""
    power, lengths = _power(coefficients), np.diff(edges)
    shortest = lengths.min()
    if shortest == lengths.max():
        return power[..., : edges[-1]].reshape(*power.shape[:2], len(lengths), shortest).sum(axis=-1)
    runs = jax.vmap(lambda edge: lax.dynamic_slice_in_dim(power, edge, shortest, 2), out_axes=2)(edges[:-1])
    return runs.sum(axis=-1) + jnp.where(lengths > shortest, power[..., edges[1:] - 1], 0)


def interpolated(coefficients: Array, bank: FilterBank, edges: Any) -> Array:
    """The same from a decimating bank: interpolating the power and summing it is one linear map."""
    xp = edges.__array_namespace__()
    lags = edges[None] - xp.arange(0, bank.size, bank.step)[:, None]
    summed_sinc = xp.asarray(_summed_sinc(bank).astype(bank.responses.dtype))
    weights = xp.diff(summed_sinc[bank.size + lags], axis=1)
    return jnp.dot(_power(coefficients), weights, precision="highest")


def _power(coefficients: Array) -> Array:
    return coefficients.real**2 + coefficients.imag**2


def _summed_sinc(bank: FilterBank) -> np.ndarray:
    """Entry `size + lag`: a coefficient's weight in the running sum of samples, up to `lag` after it."""
    points = bank.size // bank.step
    spectrum = np.ones(points // 2 + 1)
    if points % 2 == 0 and bank.step > 1:
        spectrum[-1] = 0.5  # The Nyquist bin splits between its two signs.
    sinc = np.fft.irfft(spectrum, bank.size) * bank.step
    # Rounding keeps the weights at a step of 1 exactly 0 and 1.
    return np.cumsum(np.r_[0, sinc, sinc]).round(9) - bank.step
