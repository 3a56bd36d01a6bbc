"""FFTs of long signals `[row, time]`, as many short ones.

One long FFT uses neither vector lanes nor threads. So it takes one Cooley-Tukey step: with N = tall x wide,
sample `wide n1 + n2` lies at [n2, n1] of a grid, and bin `k1 + tall k2` at [k1, k2].
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing.backend import CPU_LONG_SIGNAL

TWIDDLE_STEP = 32


def grid_sides(length: int) -> tuple[int, int] | None:
    """(tall, wide), or None where the signal is short or its length has no factor near its square root."""
    wide = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    return (length // wide, wide) if CPU_LONG_SIGNAL <= length <= 16 * wide**2 else None


def rfft(x: Array, tall: int, wide: int) -> Array:
    half = jnp.fft.fft(_turned(jnp.fft.rfft(_grid(x, tall, wide)), -tall * wide)).mT
    # Bin N - k is the conjugate of bin k, which gives the other values of k1.
    mirrored = half[:, ::-1, (tall - 1) // 2 : 0 : -1].conj()
    lower = jnp.concatenate([part[:, : wide // 2 + 1] for part in (half, mirrored)], axis=2)
    return lax.collapse(lower, 1)[:, : tall * wide // 2 + 1]


def irfft(spectrum: Array, tall: int, wide: int) -> Array:
    whole = jnp.concatenate([spectrum, spectrum[:, (tall * wide - 1) // 2 : 0 : -1].conj()], axis=1)
    columns = jnp.fft.ifft(_grid(whole, wide, tall)[:, : tall // 2 + 1])
    return lax.collapse(jnp.fft.irfft(_turned(columns, tall * wide), tall).mT, 1)


def ifft(spectrum: Array, tall: int, wide: int) -> Array:
    columns = jnp.fft.ifft(_grid(spectrum, wide, tall))
    return lax.collapse(jnp.fft.ifft(_turned(columns, tall * wide)).mT, 1)


def _grid(x: Array, rows: int, columns: int) -> Array:
    """Padded with zeros, and transposed."""
    return jnp.pad(x, ((0, 0), (0, rows * columns - x.shape[1]))).reshape(-1, rows, columns).mT


def _turned(grid: Array, period: int) -> Array:
    """Transposed, and times exp(2 pi i row column / period), which is the product of two small tables."""
    _, columns, rows = grid.shape
    phases = 2j * np.pi * np.arange(rows) / period
    steps = range(0, columns, TWIDDLE_STEP), range(TWIDDLE_STEP)
    coarse, fine = (np.exp(np.outer(phases, step)).astype(grid.dtype) for step in steps)
    return grid.mT * lax.collapse(jnp.asarray(coarse)[:, :, None] * fine[:, None], 1)[None, :, :columns]
