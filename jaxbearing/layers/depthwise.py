"""Depthwise 2-D convolution (odd kernel, stride 1, same size out) as matrix products."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

DENSE_PIXELS = 64  # above this, a pixels x pixels matrix per channel costs more than the DFTs


def depthwise(
    x: Float[Array, "batch height width channels"], kernel: Float[Array, "rows columns channels"]
) -> Float[Array, "batch height width channels"]:
    small = x.shape[1] * x.shape[2] <= DENSE_PIXELS
    return _by_toeplitz(x, kernel) if small else _by_dft(x, kernel)


def _by_toeplitz(x: Array, kernel: Array) -> Array:
    batch, height, width, channels = x.shape

    def tap_joins(size: int, taps: int) -> Array:
        return jnp.asarray([np.eye(size, k=taps // 2 - tap) for tap in range(taps)], x.dtype)

    joins = tap_joins(height, kernel.shape[0]), tap_joins(width, kernel.shape[1])
    matrices = jnp.einsum("iha,jwb,ijc->chwab", *joins, kernel).reshape(channels, height * width, -1)
    planes = x.reshape(batch, height * width, channels).transpose(2, 0, 1)
    return (planes @ matrices).transpose(1, 2, 0).reshape(x.shape)


def _dft(frequencies: int, positions: np.ndarray, period: int) -> np.ndarray:
    return np.exp(-2j * np.pi * np.outer(np.arange(frequencies), positions) / period)


def _by_dft(x: Array, kernel: Array) -> Array:
    """A product of spectra, with real and imaginary parts stacked so that every step is a real product."""
    batch, height, width, channels = x.shape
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
