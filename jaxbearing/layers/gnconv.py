"""Recursive gated convolution (Rao et al. 2022, HorNet, arXiv:2207.14284) and its residual block."""

from itertools import accumulate, pairwise

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxbearing.errors import ArgumentError
from jaxbearing.layers.channels import per_example
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.normalisation import LayerNorm

FeatureMap = Float[Array, "batch height width channels"]


def gelu(x: Array) -> Array:
    """Exact. `jax.nn.gelu` goes through erfc, which costs nearly twice as much."""
    return x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))


class GnConv(nnx.Module):
    """P[k+1] = project(P[k]) * depthwise(Q[k]) / 3, for k below `order`, doubling the width each time.

    >>> GnConv(64, order=4, rngs=nnx.Rngs(0))(jnp.ones((1, 8, 8, 64))).shape
    (1, 8, 8, 64)
    """

    def __init__(self, channels: int, *, order: int, rngs: nnx.Rngs) -> None:
        if order < 1 or channels % 2 ** (order - 1):
            highest = (channels & -channels).bit_length()
            raise ArgumentError(f"order must be from 1 to {highest} for {channels} channels, got {order}")
        self.widths = tuple(channels >> halvings for halvings in reversed(range(order)))
        gates = sum(self.widths)
        self.project_in = Conv(channels, 2 * channels, (1, 1), rngs=rngs)
        self.depthwise = Conv(gates, gates, (7, 7), feature_group_count=gates, rngs=rngs)
        self.widen = nnx.List(
            [Conv(narrow, wide, (1, 1), rngs=rngs) for narrow, wide in pairwise(self.widths)]
        )
        self.project_out = Conv(channels, channels, (1, 1), rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        p, q = jnp.split(self.project_in(x), [self.widths[0]], axis=-1)
        first, *gates = jnp.split(self.depthwise(q) / 3, list(accumulate(self.widths[:-1])), axis=-1)
        p = p * first
        for widen, gate in zip(self.widen, gates, strict=True):
            p = widen(p) * gate
        return self.project_out(p)


class GnBlock(nnx.Module):
    """Norm, gnConv, norm, MLP, as two residual branches with a learned scale per channel."""

    def __init__(self, channels: int, *, order: int, layer_scale: float = 1.0, rngs: nnx.Rngs) -> None:
        self.mix_norm = LayerNorm(channels, epsilon=1e-6, rngs=rngs)
        self.mix = GnConv(channels, order=order, rngs=rngs)
        self.mix_scale = nnx.Param(jnp.full(channels, layer_scale, jnp.float32))
        self.mlp_norm = LayerNorm(channels, epsilon=1e-6, rngs=rngs)
        self.expand = Conv(channels, 4 * channels, (1, 1), rngs=rngs)
        self.contract = Conv(4 * channels, channels, (1, 1), rngs=rngs)
        self.mlp_scale = nnx.Param(jnp.full(channels, layer_scale, jnp.float32))

    def __call__(self, x: FeatureMap) -> FeatureMap:
        x += per_example(self.mix_scale[...], x) * self.mix(self.mix_norm(x))
        hidden = gelu(self.expand(self.mlp_norm(x)))
        return x + per_example(self.mlp_scale[...], x) * self.contract(hidden)
