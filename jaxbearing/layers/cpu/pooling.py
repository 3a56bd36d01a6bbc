"""Two pools of `layers.pooling`, in forms that are cheaper on a CPU than `lax`'s."""

import math
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jaxbearing.derivatives import linear_map


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def moving_average(x: Array, size: int) -> Array:
    return _box(x, (size - 1) // 2, size // 2)


@moving_average.defjvp
def _derivative(size: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """The transpose is the mirrored box, which spares the pads and slices of JAX's own."""

    def forward(_: None, dx: Array) -> Array:
        return moving_average(dx, size)

    def backward(_: None, dy: ArrayLike) -> Array:
        return _box(jnp.asarray(dy), size // 2, (size - 1) // 2)

    y = moving_average(primals[0], size)
    return y, linear_map(forward, backward, None, tangents[0], like=y)


def _box(x: Array, before: int, after: int) -> Array:
    """A box of a x b taps is a box of a, then b taps that lie a apart: a + b additions."""
    size = before + 1 + after
    near = max(a for a in range(1, math.isqrt(size) + 1) if size % a == 0)
    x = lax.reduce_window(x, 0.0, lax.add, (1, near, 1), (1, 1, 1), ((0, 0), (before, after), (0, 0)))
    far = (1, size // near, 1)
    return lax.reduce_window(x, 0.0, lax.add, far, (1, 1, 1), "VALID", window_dilation=(1, near, 1)) / size


def overlapping_max_pool(x: Array) -> Array:
    """A select has an elementwise gradient, where lax's pool scatters."""
    for axis in (2, 1):
        padded = jnp.pad(x, [(int(a == axis),) * 2 for a in range(4)], constant_values=-jnp.inf)
        thirds = [lax.slice_in_dim(padded, at, at + x.shape[axis], 2, axis) for at in range(3)]
        x = reduce(lambda first, second: jnp.where(first >= second, first, second), thirds)
    return x
