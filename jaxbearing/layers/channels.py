"""Sums over all of a feature map but its channels, in one launch on an accelerator.

XLA takes two launches for a long sum. Here one launch sums each group of examples. The sum of the groups is
written out as additions, which XLA fuses into whatever reads the total.
"""

import math
import operator
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxbearing import backend

MOST_GROUPS = 32


def group_count(x: Array) -> int:
    """Into how many equal groups the batch falls. A symbolic batch is one group."""
    return math.gcd(x.shape[0], MOST_GROUPS) if isinstance(x.shape[0], int) and x.size else 1


def channel_means(x: Array) -> Array:
    """`[batch, ..., channel]` to `[channel]`."""

    def in_groups(x: Array) -> Array:
        sums = x.reshape(group_count(x), -1, x.shape[-1]).sum(axis=1)
        return _total(_fenced(sums)) / math.prod(x.shape[:-1])

    return backend.by_platform(x, cpu=lambda x: x.mean(axis=range(x.ndim - 1)), accelerator=in_groups)


@jax.custom_jvp
def _fenced(sums: Array) -> Array:
    """Without a barrier, XLA may sum each group in a launch of its own. The gradient needs none."""
    return jax.lax.optimization_barrier(sums)


_fenced.defjvp(lambda primals, tangents: (_fenced(primals[0]), tangents[0]))


def per_example(values: Array, x: Array) -> Array:
    """Repeat `[channel]` to `[batch, 1, ..., channel]`, to apply it to `x`. The gradient is such a sum."""
    shape = (x.shape[0], *[1] * (x.ndim - 2), len(values))

    def in_groups(values: Array) -> Array:
        groups = group_count(x)
        examples = (groups, x.shape[0] // groups, len(values))
        return jnp.broadcast_to(copies(values, groups)[:, None], examples).reshape(shape)

    return backend.by_platform(values, cpu=lambda v: jnp.broadcast_to(v, shape), accelerator=in_groups)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def copies(values: Array, groups: int) -> Array:
    """One for each group, on a new first axis. Unlike a plain broadcast, its gradient is additions."""
    return jnp.broadcast_to(values, (groups, *values.shape))


@copies.defjvp
def _copy_tangents(groups: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # Here it is the gradient that is a sum, and so needs the barrier.
    return copies(primals[0], groups), jax.lax.optimization_barrier(_stacked(tangents[0], groups))


# These two are jitted so that their many additions are traced once for each shape, and not for each layer.
@partial(jax.jit, static_argnums=1)
def _stacked(values: Array, groups: int) -> Array:
    wide = values.astype(jnp.promote_types(values.dtype, jnp.float32))  # so that bfloat16 rounds only once
    return jnp.stack([wide] * groups).astype(values.dtype)


@jax.jit
def _total(sums: Array) -> Array:
    return reduce(operator.add, jnp.unstack(sums))
