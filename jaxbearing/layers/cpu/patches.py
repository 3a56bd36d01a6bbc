"""Any 2-D convolution as one product of every output's patch with the kernel."""

from functools import partial

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxbearing.layers.cpu.barrier import unfused
from jaxbearing.layers.products import pointwise


def conv2d(
    x: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "tall wide inputs outputs"],
    strides: tuple[int, ...],
    padding: tuple[tuple[int, int], ...],
) -> Float[Array, "batch rows columns outputs"]:
    for axis in (1, 0):  # one axis at a time takes tall + wide slices, not tall x wide
        length, taps, stride = x.shape[axis + 1], kernel.shape[axis], strides[axis]
        before, after = padding[axis]
        last = (before + length + after - taps) // stride * stride
        # On a small map the outer taps meet only padding, and are left out.
        first_tap, stop_tap = max(0, before - last), min(taps, before + length)
        kernel = lax.slice_in_dim(kernel, first_tap, stop_tap, axis=axis)
        x = jnp.pad(x, [padding[axis] if a == axis + 1 else (0, 0) for a in range(4)])
        x = unfused(partial(_side_by_side, range(first_tap, stop_tap), last, stride, axis + 1), x)
    return pointwise(x, kernel)


def _side_by_side(taps: range, last: int, stride: int, axis: int, x: Array) -> Array:
    return jnp.concatenate([lax.slice_in_dim(x, tap, tap + last + 1, stride, axis) for tap in taps], axis=-1)
