"""Singular spectrum analysis."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxbearing.transforms.arguments import as_integer, as_signal
from jaxbearing.transforms.chunking import map_chunks


def ssa(x: ArrayLike, *, window: int, rank: int, solver: str = "structured") -> Array:
    """The sum of the `rank` leading components of each signal, `[..., time]` to `[..., time]`."""
    x = as_signal(x)
    window = as_integer("window", window, 1, x.shape[-1], "the length of the signal")
    return _ssa(x, window, as_integer("rank", rank, 1, window, "the window"))


@partial(jax.jit, static_argnums=(1, 2))
def _ssa(x: Array, window: int, rank: int) -> Array:
    index = jnp.arange(window)[:, None] + jnp.arange(x.shape[-1] - window + 1)[None]

    def kernel(rows: Array) -> Array:
        matrix = rows[:, index]
        u = jnp.linalg.eigh(matrix @ matrix.mT)[1][..., -rank:]
        sums = jnp.zeros_like(rows).at[:, index].add(u @ (u.mT @ matrix))
        return sums / jnp.zeros_like(rows[:1]).at[:, index].add(1)

    return map_chunks(kernel, x, row_bytes=12 * window * x.shape[-1])
