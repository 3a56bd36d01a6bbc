"""The power spectrum of whole signals, and weighted sums of it, for a window or millions of samples."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing.transforms import fourier

LONG = 2**14  # Above this many samples, a table with an entry for each bin would make a program large.
BLOCKS, NODES = 1024, 8


def periodogram(x: Array) -> tuple[Any, Array]:
    """The frequencies `[1, bin]` and the one-sided power `[row, bin]`, which sums to the mean square."""
    length = x.shape[1]
    xp: Any = np if length <= LONG else jnp
    bins = xp.arange(length // 2 + 1)[None]
    sides = xp.where((bins == 0) | (2 * bins == length), 1, 2).astype(x.dtype)
    spectrum = fourier.rfft(x)
    power = spectrum.real**2 + spectrum.imag**2
    return bins.astype(x.dtype) / length, power * (sides / length / length)


def weighted_sums(power: Array, length: int, weights: Callable[[np.ndarray], np.ndarray]) -> Array:
    """`power @ weights(frequencies)`, for weights that are smooth across 1/2048 cycle per sample."""
    bins: Any = np.arange(power.shape[1])
    if length > LONG:
        # Within a block the weights are a polynomial, so its power can be moved to a few nodes.
        block = -(-len(bins) // BLOCKS)
        nodes = np.polynomial.chebyshev.chebpts1(NODES)
        at_bins, at_nodes = (np.vander(u, NODES) for u in (np.linspace(-1, 1, block), nodes))
        shares = (at_bins @ np.linalg.inv(at_nodes)).astype(power.dtype)
        blocks = jnp.pad(power, ((0, 0), (0, block * BLOCKS - len(bins)))).reshape(-1, BLOCKS, block)
        power = lax.collapse(jnp.dot(blocks, shares, precision="highest"), 1)
        bins = np.add.outer(block * np.arange(BLOCKS), (block - 1) * (nodes + 1) / 2).ravel()
    return jnp.dot(power, weights(bins / length).astype(power.dtype), precision="highest")
