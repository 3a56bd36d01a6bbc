"""Two pools of `layers.pooling`, in forms that are cheaper on a CPU than `lax`'s."""

import math
from functools import reduce

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array


def moving_average(x: Array, size: int) -> Array:
    """A box of a x b taps is a box of a, then b taps that lie a apart: a + b additions."""
    near = max(a for a in range(1, math.isqrt(size) + 1) if size % a == 0)
    padding = ((0, 0), ((size - 1) // 2, size // 2), (0, 0))
    x = lax.reduce_window(x, 0.0, lax.add, (1, near, 1), (1, 1, 1), padding)
    far = (1, size // near, 1)
    return lax.reduce_window(x, 0.0, lax.add, far, (1, 1, 1), "VALID", window_dilation=(1, near, 1)) / size


def overlapping_max_pool(x: Array) -> Array:
    """A select has an elementwise gradient, where lax's pool scatters."""
    for axis in (2, 1):
        padded = jnp.pad(x, [(int(a == axis),) * 2 for a in range(4)], constant_values=-jnp.inf)
        thirds = [lax.slice_in_dim(padded, at, at + x.shape[axis], 2, axis) for at in range(3)]
        x = reduce(lambda first, second: jnp.where(first >= second, first, second), thirds)
    return x
