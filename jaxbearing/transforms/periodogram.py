"""The power spectrum of whole signals, and weighted sums of it, for a window or millions of samples."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

LONG = 2**14  # Above this many samples, a table with an entry for each bin would make a program large.
BLOCKS, NODES = 1024, 8


def periodogram(x: Array) -> tuple[Any, Array]:
    """The frequencies `[1, bin]` and the one-sided power `[row, bin]`, which sums to the mean square."""
    length = x.shape[1]
    xp: Any = np if length <= LONG else jnp
    bins = xp.arange(length // 2 + 1)[None]
    sides = xp.where((bins == 0) | (2 * bins == length), 1, 2).astype(x.dtype)
    short = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    in_two_steps = 4 * LONG < length <= 16 * short**2
    power = _power_in_two_steps(x, short) if in_two_steps else _power(jnp.fft.rfft(x))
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


def _power(spectrum: Array) -> Array:
    return spectrum.real**2 + spectrum.imag**2


def _power_in_two_steps(x: Array, short: int) -> Array:
    """|rfft(x)|^2 by one Cooley-Tukey step: many short FFTs use vector lanes and threads, unlike one long."""
    length = x.shape[1]
    long = length // short
    columns = jnp.fft.rfft(x.reshape(-1, long, short).mT).mT  # [row, k1, n2], for the bins k1 + long k2
    # Two small tables, whose products are exp(-2 pi i k1 n2 / length).
    phases = -2j * np.pi * np.arange(long // 2 + 1) / length
    coarse, fine = (
        np.exp(np.outer(phases, n2)).astype(columns.dtype) for n2 in (range(0, short, 32), range(32))
    )
    twiddles = lax.collapse(jnp.asarray(coarse)[:, :, None] * fine[:, None], 1)[None, :, :short]
    power = _power(jnp.fft.fft(columns * twiddles)).mT
    # A real signal has the same power at bin k and at bin length - k, which gives the other values of k1.
    mirrored = power[:, ::-1, (long - 1) // 2 : 0 : -1]
    lower_half = jnp.concatenate([power, mirrored], axis=2)[:, : short // 2 + 1]
    return lax.collapse(lower_half, 1)[:, : length // 2 + 1]
