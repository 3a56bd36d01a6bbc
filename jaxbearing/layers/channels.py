"""Sums over all of a feature map but its channels, in one launch on an accelerator.

XLA takes two launches for a long sum. Here one launch sums each group of examples. The sum of the groups is
written out as additions, which XLA fuses into whatever reads the total.
"""

import math
import operator
from functools import reduce

import jax.numpy as jnp
from jaxtyping import Array

from jaxbearing import backend

MOST_GROUPS = 32


def group_count(x: Array) -> int:
    """Into how many equal groups the batch falls. A symbolic batch is one group."""
    return math.gcd(x.shape[0], MOST_GROUPS) if isinstance(x.shape[0], int) and x.size else 1


def channel_means(x: Array) -> Array:
    """`[batch, ..., channel]` to `[channel]`."""
    sums = x.reshape(group_count(x), -1, x.shape[-1]).sum(axis=1)
    return reduce(operator.add, jnp.unstack(sums)) / math.prod(x.shape[:-1])


def per_example(values: Array, x: Array) -> Array:
    """Repeat `[channel]` to `[batch, 1, ..., channel]`, to apply it to `x`. The gradient is such a sum."""
    shape = (x.shape[0], *[1] * (x.ndim - 2), len(values))

    def in_groups(values: Array) -> Array:
        copies = jnp.stack([values] * group_count(x))
        return jnp.repeat(copies, x.shape[0] // len(copies), axis=0).reshape(shape)

    return backend.by_platform(values, cpu=lambda v: jnp.broadcast_to(v, shape), accelerator=in_groups)
