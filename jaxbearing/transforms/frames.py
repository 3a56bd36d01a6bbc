"""Cut signals into overlapping frames."""

import jax
import jax.numpy as jnp
from jax import Array


def frames(x: Array, size: int, hop: int) -> Array:
    """`[..., time]` to `[..., frame, size]`. Gathering whole slices is faster than gathering samples."""
    starts = hop * jnp.arange((x.shape[-1] - size) // hop + 1, dtype=jnp.int32)
    return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(x, start, size, -1), out_axes=-2)(starts)
