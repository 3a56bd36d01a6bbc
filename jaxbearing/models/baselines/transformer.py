"""A Transformer's encoder (Vaswani et al. 2017, arXiv:1706.03762), with the norms before the branches."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxbearing.models.baselines.blocks import Encoder, Layer, Residual, mean_over_space

HEADS = 4


class Positions(nnx.Module):
    """Adds a learned vector to each token."""

    def __init__(self, tokens: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.vectors = nnx.Param(0.02 * jax.random.normal(rngs.params(), (1, tokens, width), jnp.float32))

    def __call__(self, x: Array) -> Array:
        return x + self.vectors[...]


def attend(x: Float[Array, "batch tokens three_widths"]) -> Float[Array, "batch tokens width"]:
    """softmax(Q K^T / sqrt(d)) V for each head, from the queries, keys and values side by side."""
    queries, keys, values = x.reshape(*x.shape[:2], 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
    weights = jax.nn.softmax(queries @ keys.mT * queries.shape[-1] ** -0.5)
    return jax.lax.collapse((weights @ values).swapaxes(1, 2), 2)


def transformer(tokens: int, channels: int, width: int, depth: int, *, rngs: nnx.Rngs) -> Encoder:
    linear, norm = partial(nnx.Linear, rngs=rngs), partial(nnx.LayerNorm, width, rngs=rngs)
    layers: list[Layer] = [linear(channels, width), Positions(tokens, width, rngs=rngs)]
    for _ in range(depth):
        layers += [
            Residual(norm(), linear(width, 3 * width), attend, linear(width, width)),
            Residual(norm(), linear(width, 4 * width), jax.nn.relu, linear(4 * width, width)),
        ]
    return Encoder(*layers, norm(), mean_over_space, width=width, rngs=rngs)
