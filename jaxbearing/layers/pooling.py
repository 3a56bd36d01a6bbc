"""Pools with a cheaper form on a CPU, and `lax`'s own elsewhere."""

import math
from functools import reduce

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float


def moving_average(x: Float[Array, "batch time channels"], size: int) -> Float[Array, "batch time channels"]:
    """An average pool of stride 1 that keeps the length, with zeros beyond the ends."""

    def in_two_passes(x: Array) -> Array:
        # A box of a x b taps is a box of a, then b taps that lie a apart: a + b additions.
        near = max(a for a in range(1, math.isqrt(size) + 1) if size % a == 0)
        padding = ((0, 0), ((size - 1) // 2, size // 2), (0, 0))
        x = lax.reduce_window(x, 0.0, lax.add, (1, near, 1), (1, 1, 1), padding)
        far = (1, size // near, 1)
        return (
            lax.reduce_window(x, 0.0, lax.add, far, (1, 1, 1), "VALID", window_dilation=(1, near, 1)) / size
        )

    return lax.platform_dependent(
        x, cpu=in_two_passes, default=lambda x: nnx.avg_pool(x, (size,), (1,), "SAME")
    )


def max_pool(x: Float[Array, "batch *space channels"]) -> Float[Array, "batch *halved channels"]:
    """The largest of every two neighbours along each space axis; an odd last one is dropped."""
    space = range(1, x.ndim - 1)

    def by_pairs(x: Array) -> Array:
        # A select has an elementwise gradient, where lax's pool scatters. Last axis first, for lax's ties.
        for axis in reversed(space):
            pairs = x.shape[axis] // 2
            x = lax.slice_in_dim(x, 0, 2 * pairs, axis=axis)
            first, second = jnp.unstack(
                x.reshape(*x.shape[:axis], pairs, 2, *x.shape[axis + 1 :]), axis=axis + 1
            )
            x = _larger(first, second)
        return x

    two = (2,) * len(space)
    return lax.platform_dependent(x, cpu=by_pairs, default=lambda x: nnx.max_pool(x, two, two))


def overlapping_max_pool(
    x: Float[Array, "batch height width channels"],
) -> Float[Array, "batch rows columns channels"]:
    """The largest of 3x3 pixels, centred on every other one."""

    def by_triples(x: Array) -> Array:
        for axis in (2, 1):
            padded = jnp.pad(x, [(int(a == axis),) * 2 for a in range(4)], constant_values=-jnp.inf)
            thirds = [lax.slice_in_dim(padded, at, at + x.shape[axis], 2, axis) for at in range(3)]
            x = reduce(_larger, thirds)
        return x

    return lax.platform_dependent(
        x, cpu=by_triples, default=lambda x: nnx.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
    )


def _larger(first: Array, second: Array) -> Array:
    return jnp.where(first >= second, first, second)
