"""Average and max pools, each in the form that is cheapest on the platform."""

from functools import partial

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from jaxbearing.backend import by_platform
from jaxbearing.layers.cpu import pooling as cpu


def moving_average(x: Float[Array, "batch time channels"], size: int) -> Float[Array, "batch time channels"]:
    """An average pool of stride 1 that keeps the length, with zeros beyond the ends."""
    stock = partial(nnx.avg_pool, window_shape=(size,), strides=(1,), padding="SAME")
    return by_platform(x, cpu=partial(cpu.moving_average, size=size), accelerator=stock)


def max_pool(x: Float[Array, "batch *space channels"]) -> Float[Array, "batch *halved channels"]:
    """The largest of every two neighbours along each space axis; an odd last one is dropped."""
    # A select has an elementwise gradient, where lax's pool scatters. Last axis first, for lax's ties.
    for axis in reversed(range(1, x.ndim - 1)):
        pairs = x.shape[axis] // 2
        x = lax.slice_in_dim(x, 0, 2 * pairs, axis=axis)
        first, second = jnp.unstack(x.reshape(*x.shape[:axis], pairs, 2, *x.shape[axis + 1 :]), axis=axis + 1)
        x = jnp.where(first >= second, first, second)
    return x


def overlapping_max_pool(
    x: Float[Array, "batch height width channels"],
) -> Float[Array, "batch rows columns channels"]:
    """The largest of 3x3 pixels, centred on every other one."""
    stock = partial(nnx.max_pool, window_shape=(3, 3), strides=(2, 2), padding=((1, 1), (1, 1)))
    return by_platform(x, cpu=cpu.overlapping_max_pool, accelerator=stock)
