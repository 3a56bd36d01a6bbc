"""Depthwise 2-D convolution with an odd kernel, padded evenly."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxbearing.derivatives import linear_map
from jaxbearing.layers.cpu.barrier import unfused

DENSE_ENTRIES = 64 * 64  # above this, a pixels x outputs matrix per channel costs more than the other forms
FEW_TAPS = 25  # above this, a pass over the map per tap costs more than the DFTs


def depthwise(
    x: Float[Array, "batch height width channels"],
    kernel: Float[Array, "tall wide channels"],
    strides: tuple[int, ...],
) -> Float[Array, "batch rows columns channels"]:
    if math.prod(x.shape[1:3]) ** 2 <= DENSE_ENTRIES * math.prod(strides):
        return _by_toeplitz(x, kernel, strides)
    if math.prod(kernel.shape[:2]) <= FEW_TAPS:
        return _by_shifts(x, kernel, strides)
    return _by_dft(x, kernel)[:, :: strides[0], :: strides[1]]


def _by_toeplitz(x: Array, kernel: Array, strides: tuple[int, ...]) -> Array:
    batch, height, width, channels = x.shape
    down, across = (  # [tap, input, output]: 1 where the tap joins the two
        np.array([np.eye(length, k=taps // 2 - tap)[:, ::stride] for tap in range(taps)], x.dtype)
        for length, taps, stride in zip((height, width), kernel.shape[:2], strides, strict=True)
    )
    joins = np.kron(down, across)
    matrices = jnp.tensordot(kernel.reshape(-1, channels), joins, (0, 0))
    planes = x.reshape(batch, height * width, channels).transpose(2, 0, 1)
    return (planes @ matrices).transpose(1, 2, 0).reshape(batch, down.shape[2], across.shape[2], channels)


def _shifts(padded: Array, size: tuple[int, ...], strides: tuple[int, ...]) -> list[Array]:
    """What each tap meets."""
    height, width = padded.shape[1] - size[0] + 1, padded.shape[2] - size[1] + 1
    return [
        lax.slice_in_dim(lax.slice_in_dim(padded, i, i + height, strides[0], 1), j, j + width, strides[1], 2)
        for i, j in np.ndindex(size)
    ]


def _correlate(padded: Array, kernel: Array, strides: tuple[int, ...]) -> Array:
    def in_one_loop(padded: Array, kernel: Array) -> Array:
        taps = kernel.reshape(-1, 1, 1, 1, kernel.shape[2])
        return sum(map(jnp.multiply, _shifts(padded, kernel.shape[:2], strides), taps))  # type: ignore

    return unfused(in_one_loop, padded, kernel)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _by_shifts(x: Array, kernel: Array, strides: tuple[int, ...]) -> Array:
    return _correlate(_padded(x, kernel), kernel, strides)


def _padded(x: Array, kernel: Array) -> Array:
    return jnp.pad(x, [(0, 0), *((taps // 2,) * 2 for taps in kernel.shape[:2]), (0, 0)])


@_by_shifts.defjvp
def _derivative(strides: tuple[int, ...], primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    def forward(saved: tuple, tangents: tuple) -> Array:
        (padded, kernel), (dx, dkernel) = saved, tangents
        return _by_shifts(dx, kernel, strides) + _correlate(padded, dkernel, strides)

    saved = _padded(*primals), primals[1]
    y = _correlate(*saved, strides)
    return y, linear_map(forward, partial(_backward, strides), saved, tangents, like=y)


def _backward(strides: tuple[int, ...], saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    """dx is the correlation of the mirrored kernel with dy, spread back to where its outputs lay."""
    padded, kernel = saved
    size, channels = kernel.shape[:2], kernel.shape[2]
    sides = zip(padded.shape[1:3], size, strides, strict=True)
    gaps = [(k // 2, k // 2 + (length - k) % stride, stride - 1) for length, k, stride in sides]
    spread = lax.pad(dy, jnp.zeros((), dy.dtype), [(0, 0, 0), *gaps, (0, 0, 0)])

    def per_tap(dy: Array, padded: Array) -> Array:
        return jnp.stack([(x * dy).reshape(-1, channels).sum(axis=0) for x in _shifts(padded, size, strides)])

    return _correlate(spread, kernel[::-1, ::-1], (1, 1)), unfused(per_tap, dy, padded).reshape(kernel.shape)


def _dft(frequencies: int, positions: np.ndarray, period: int) -> np.ndarray:
    return np.exp(-2j * np.pi * np.outer(np.arange(frequencies), positions) / period)


def _by_dft(x: Array, kernel: Array) -> Array:
    """A product of spectra, with real and imaginary parts stacked so that every step is a real product."""
    batch, height, width, channels = x.shape
    if height > width:  # the first transform is real, and so halves the longer axis
        return _by_dft(x.swapaxes(1, 2), kernel.swapaxes(0, 1)).swapaxes(1, 2)
    reach_h, reach_w = kernel.shape[0] // 2, kernel.shape[1] // 2
    # One reach of padding is enough: what wraps round lands in the padding.
    period_h, period_w = height + reach_h, width + reach_w
    half = period_w // 2 + 1

    along_w, along_h = _dft(half, np.arange(width), period_w), _dft(period_h, np.arange(height), period_h)
    forward_w = np.stack([along_w.real, along_w.imag], axis=1).reshape(2 * half, width)
    forward_h = np.block([[along_h.real, -along_h.imag], [along_h.imag, along_h.real]])
    mirrored = np.where(2 * np.arange(half) % period_w == 0, 1, 2)
    inverse_w = forward_w.T * np.repeat(mirrored, 2) / (period_h * period_w)
    taps = np.einsum(
        "fj,gi->fgij",
        _dft(half, np.arange(reach_w, -reach_w - 1, -1), period_w),
        _dft(period_h, np.arange(reach_h, -reach_h - 1, -1), period_h),
    ).reshape(half * period_h, -1)

    def times(matrix: np.ndarray, values: Array) -> Array:
        return jnp.broadcast_to(matrix.astype(x.dtype), values.shape[:-2] + matrix.shape) @ values

    real, imaginary = (
        times(part, kernel.reshape(-1, channels)).reshape(half, period_h, 1, channels)
        for part in (taps.real, taps.imag)
    )
    spectrum = times(forward_w, x.transpose(2, 1, 0, 3).reshape(width, -1))
    spectrum = times(forward_h, spectrum.reshape(half, 2 * height, -1))
    a, b = jnp.unstack(spectrum.reshape(half, 2, period_h, batch, channels), axis=1)
    product = jnp.stack([a * real - b * imaginary, a * imaginary + b * real], axis=1)
    y = times(forward_h.T, product.reshape(half, 2 * period_h, -1))
    y = times(inverse_w, y.reshape(2 * half, -1))
    return y.reshape(width, height, batch, channels).transpose(2, 1, 0, 3)
