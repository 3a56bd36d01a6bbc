"""The convolutions that are one matrix product, on any platform."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array


def pointwise(x: Array, kernel: Array, precision: lax.PrecisionLike = None) -> Array:
    """A kernel that covers one pixel."""
    # Flattened, since XLA transposes for a gradient that sums over several axes.
    product = jnp.matmul(
        lax.collapse(x, 0, x.ndim - 1), lax.collapse(kernel, 0, kernel.ndim - 1), precision=precision
    )
    return product.reshape(*x.shape[:-1], kernel.shape[-1])


def tiled(x: Array, kernel: Array, precision: lax.PrecisionLike = None) -> Array:
    """Patches that cover the image without overlap."""
    batch, height, width, channels = x.shape
    tall, wide = kernel.shape[:2]
    rows, columns = height // tall, width // wide
    patches = x[:, : rows * tall, : columns * wide].reshape(batch, rows, tall, columns, wide * channels)
    return pointwise(patches.swapaxes(2, 3).reshape(batch, rows, columns, -1), kernel, precision)
