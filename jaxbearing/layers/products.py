"""The convolutions that are one matrix product, on any platform."""

import math

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.layers.channels import copies, group_count


def pointwise(x: Array, kernel: Array, precision: lax.PrecisionLike = None) -> Array:
    """A kernel that covers one pixel."""
    matrix = lax.collapse(kernel, 0, kernel.ndim - 1)
    shape, pixels = (*x.shape[:-1], kernel.shape[-1]), math.prod(x.shape[:-1])

    def whole(x: Array, matrix: Array) -> Array:
        # Flattened, since XLA transposes for a gradient that sums over several axes.
        return jnp.matmul(lax.collapse(x, 0, x.ndim - 1), matrix, precision=precision).reshape(shape)

    def in_groups(x: Array, matrix: Array) -> Array:
        # The kernel's gradient is a sum over all pixels, and so is taken as `layers.channels` explains.
        groups = group_count(x)
        rows = x.reshape(groups, pixels // groups, x.shape[-1])
        return jnp.matmul(rows, copies(matrix, groups), precision=precision).reshape(shape)

    if not isinstance(pixels, int) or pixels <= backend.ACCELERATOR_SHORT_SUM:
        return whole(x, matrix)
    return backend.by_platform(x, matrix, cpu=whole, accelerator=in_groups)


def tiled(x: Array, kernel: Array, precision: lax.PrecisionLike = None) -> Array:
    """Patches that cover the image without overlap."""
    batch, height, width, channels = x.shape
    tall, wide = kernel.shape[:2]
    rows, columns = height // tall, width // wide
    patches = x[:, : rows * tall, : columns * wide].reshape(batch, rows, tall, columns, wide * channels)
    return pointwise(patches.swapaxes(2, 3).reshape(batch, rows, columns, -1), kernel, precision)
