"""SSA's lag covariance, one row at a time. XLA's cumulative sum is slow on a CPU."""

import jax.numpy as jnp
from jax import Array, lax


def row_by_row(first: Array, start: Array, end: Array) -> Array:
    """`trajectory.lag_covariance`, from its first row and the `window - 1` samples at each end."""

    def next_row(row: Array, entries: tuple[Array, ...]) -> tuple[Array, Array]:
        leftmost, lost, gained = (entry[:, None] for entry in entries)
        return jnp.concatenate([leftmost, row[:, :-1] + gained * end - lost * start], axis=1), row

    entries = tuple(jnp.pad(a, ((0, 0), (0, 1))).T for a in (first[:, 1:], start, end))
    return lax.scan(next_row, first, entries)[1].swapaxes(0, 1)
