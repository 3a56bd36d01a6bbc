"""Cut signals into overlapping frames, and add frames up again."""

import jax
import jax.numpy as jnp
from jax import Array


def frames(x: Array, size: int, hop: int) -> Array:
    """`[..., time]` to `[..., frame, size]`. Gathering whole slices is faster than gathering samples."""
    starts = hop * jnp.arange((x.shape[-1] - size) // hop + 1, dtype=jnp.int32)
    return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(x, start, size, -1), out_axes=-2)(starts)


def overlap_add(framed: Array, hop: int) -> Array:
    """`[..., frame, size]` to `[..., time]`, each frame added in its place: the transpose of `frames`."""
    *leading, count, size = framed.shape
    signals = jnp.zeros_like(framed, shape=(*leading, (count - 1) * hop + size))
    return jax.linear_transpose(lambda x: frames(x, size, hop), signals)(framed)[0]
