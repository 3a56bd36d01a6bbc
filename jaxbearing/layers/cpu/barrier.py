"""A fence against XLA's fusion on a CPU."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array


def unfused(function: Callable[..., Any], *arrays: Array) -> Any:
    """Keep what made `arrays` out of `function`'s loop, where it would be redone one number at a time."""
    if jax.__version_info__ >= (0, 11) or arrays[-1].size == 0:
        return function(*jax.lax.optimization_barrier(arrays))

    # This XLA drops barriers before it fuses, but cannot see through a branch that is never taken.
    def never(*arrays: Array) -> Any:
        return jax.tree.map(jnp.zeros_like, function(*arrays))

    # XLA would know a corner that is padding, and drop the branch. A symbolic batch has no padding.
    middle = arrays[-1][tuple(size // 2 if isinstance(size, int) else 0 for size in arrays[-1].shape)]
    return jax.lax.cond(middle < middle, never, function, *arrays)
